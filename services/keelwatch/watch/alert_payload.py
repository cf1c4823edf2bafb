"""The JSON that a destination receives for an incident's record."""

from typing import Any

import orjson

from keelwatch.core.clock import now_us
from keelwatch.core.messages_pb2 import Event
from keelwatch.evidence.note import SigningKey
from keelwatch.report.headline import headline
from keelwatch.signer.stage import Signer

type Alert = dict[str, Any]


def build_alert(site_name: str | None, record: dict[str, Any], disclosures: bytes) -> Alert:
    """Build the alert for a parsed `incident.*` record."""
    body = dict(record["body"])
    positions = [orjson.loads(line)["position"] for line in disclosures.splitlines()]
    targets = [target | position for target, position in zip(body.pop("targets", ()), positions, strict=False)]
    return {
        "type": record["kind"],
        "site": site_name or record["origin"],
        "text": headline(record["kind"], record["sensor"], body),
        "kind": body.pop("kind"),
        "severity": body.pop("severity"),
        **{name: record[name] for name in ("id", "origin", "incident", "sensor", "observed_at")},
        "targets": targets,
        "details": body,
    }


def build_unsigned_alert(site_name: str | None, event: Event) -> Alert:
    """Build the alert that the event's record will give, less its targets' hashes, which need the site's key."""
    placeholder_key = SigningKey(event.at.origin, bytes(32))
    record = Signer(placeholder_key).record(event, now_us())
    alert = build_alert(site_name, orjson.loads(record.leaf), record.disclosures)
    for target in alert["targets"]:
        del target["hash"]
    return alert
