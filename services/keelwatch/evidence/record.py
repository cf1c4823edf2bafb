"""A record of the log, and the disclosures that open its salted hashes."""

import hmac
from datetime import UTC, datetime, timedelta
from hashlib import sha256
from typing import NamedTuple

import orjson

from keelwatch.core.errors import VerificationError
from keelwatch.core.ids import record_id
from keelwatch.evidence.canonical import Json, canonical

FORMAT_VERSION = 1
MAX_RECORD_BYTES = 16 * 2**20
RECORDS_LOST = "log.records_lost"
"""The kind of record with which a log declares that it has lost records that it had signed."""
MALFORMED = (ValueError, KeyError, TypeError, AttributeError, OverflowError)
"""What reading JSON of the wrong shape raises."""
SEVERITIES = ("info", "warning", "critical")
_LONGEST_INDEXED_BYTES = 1000
_SALT_BYTES = 16
_ZERO, _MICROSECOND = datetime(1970, 1, 1, tzinfo=UTC), timedelta(microseconds=1)


class Record(NamedTuple):
    """The signed bytes, with the fields that a store is searched by, in the order of its columns."""

    id: str
    kind: str
    sensor: str
    observed_at_us: int
    incident: str | None
    incident_kind: str | None
    severity: str | None
    leaf: bytes
    disclosures: bytes
    """JSON Lines, one for each target."""


def kind_and_severity(record_kind: str, body: Json) -> tuple[str | None, str | None]:
    """Only the `incident.*` records have them. A severity that is not known must not be taken lightly."""
    if not record_kind.startswith("incident."):
        return None, None
    return str(body.get("kind", "unknown")), body["severity"] if body.get("severity") in SEVERITIES else "warning"


def read_record(origin: str, leaf: bytes, disclosures: bytes) -> Record:
    """The searchable fields as the signed bytes give them, for a record that comes from elsewhere."""
    try:
        fields = orjson.loads(leaf)
        kind, sensor, incident, body = fields["kind"], fields["sensor"], fields["incident"], fields["body"]
        if fields["origin"] != origin:
            raise VerificationError("belongs to another log")
        if fields["id"] != record_id(origin, sensor, fields["epoch"], fields["sequence"], kind):
            raise VerificationError("has an id that does not follow from its fields")
        incident_kind, severity = kind_and_severity(kind, body)
        indexed = (kind + ("" if incident is None else incident) + (incident_kind or "")).encode()
        if len(indexed) > _LONGEST_INDEXED_BYTES or b"\0" in indexed + sensor.encode() or b"\n" in leaf:
            raise ValueError
        if len(leaf) > MAX_RECORD_BYTES or not all(isinstance(digest, str) for digest in fields["evidence"]):
            raise ValueError
        *told, rest = disclosures.split(b"\n")
        targets = body.get("targets", ())
        if rest or len(told) != len(targets):
            raise VerificationError("has positions that were added or removed")
        if not all(discloses(line, fields["id"], n, targets[n]) for n, line in enumerate(told)):
            raise VerificationError("has a position that was changed")
        observed_at_us = parse_utc(fields["observed_at"])
    except MALFORMED:
        raise VerificationError("is not a Keelwatch record") from None
    return Record(fields["id"], kind, sensor, observed_at_us, incident, incident_kind, severity, leaf, disclosures)


def parse_utc(text: str) -> int:
    """ISO 8601 as microseconds since 1970. Without a zone, it is UTC."""
    return microseconds(datetime.fromisoformat(text))


def microseconds(moment: datetime) -> int:
    return ((moment if moment.tzinfo else moment.replace(tzinfo=UTC)) - _ZERO) // _MICROSECOND


def target_salt(secret: bytes, record_id: str, number: int) -> bytes:
    return hmac.digest(secret, f"{record_id}\n{number}".encode(), "sha256")[:_SALT_BYTES]


def target_hash(salt: bytes, position: Json) -> str:
    return sha256(salt + canonical(position)).hexdigest()


def discloses(line: bytes, record_id: str, number: int, target: Json) -> bool:
    try:
        told = orjson.loads(line)
        salt = bytes.fromhex(told["salt"])
        claim = (told["record"], told["target"], len(salt), target_hash(salt, told["position"]))
        return claim == (record_id, number, _SALT_BYTES, target["hash"])
    except MALFORMED:
        return False
