"""Writes an event as the record that will be signed."""

import hmac

import orjson

from keelwatch.core.clock import utc_text
from keelwatch.core.errors import InputError
from keelwatch.core.ids import record_id
from keelwatch.core.messages_pb2 import Detection, Event
from keelwatch.core.plain import box_of, number, outline_of, sighting_of
from keelwatch.evidence.canonical import Json, canonical
from keelwatch.evidence.note import SigningKey
from keelwatch.evidence.record import (
    FORMAT_VERSION,
    MAX_RECORD_BYTES,
    Record,
    kind_and_severity,
    target_hash,
    target_salt,
)


class Signer:
    def __init__(self, key: SigningKey) -> None:
        self.key = key
        self._salt_secret = hmac.digest(key.seed, b"keelwatch target salts", "sha256")

    def record(self, event: Event, logged_at_us: int) -> Record:
        at = event.at
        if at.origin != self.key.verifier.name:
            raise InputError(f"an event of {at.origin} cannot enter the log of {self.key.verifier.name}")
        if not (at.sensor and event.kind) or "\0" in at.sensor + event.kind + event.incident:
            raise InputError("an event needs a sensor and a kind, without NUL characters")
        name = record_id(at.origin, at.sensor, at.epoch, event.sequence, event.kind)
        body = orjson.loads(event.body_json or b"{}")
        sealed = [self._seal(name, n, target) for n, target in enumerate(event.targets)]
        if sealed or "targets" in body:
            body["targets"] = [public for public, _ in sealed]
        leaf = canonical(
            {
                "v": FORMAT_VERSION,
                "origin": at.origin,
                "id": name,
                "sensor": at.sensor,
                "epoch": at.epoch,
                "sequence": event.sequence,
                "observed_at": utc_text(at.observed_at_us),
                "logged_at": utc_text(logged_at_us),
                "kind": event.kind,
                "incident": event.incident or None,
                "previous": event.previous or None,
                "evidence": list(event.evidence),
                "body": body,
            }
        )
        if len(leaf) > MAX_RECORD_BYTES:
            raise InputError(f"a record may take {MAX_RECORD_BYTES >> 20} MiB; this one has {len(sealed)} targets")
        disclosures = b"".join(line for _, line in sealed)
        alarm = kind_and_severity(event.kind, body)
        return Record(name, event.kind, at.sensor, at.observed_at_us, event.incident or None, *alarm, leaf, disclosures)

    def _seal(self, record: str, n: int, target: Detection) -> tuple[Json, bytes]:
        salt = target_salt(self._salt_secret, record, n)
        position: Json = {"box": box_of(target)}
        if target.outline_lon_lat:
            position["outline"] = outline_of(target)
        if target.HasField("sighting"):
            position["sighting"] = sighting_of(target.sighting)
        public: Json = {"label": target.label, "confidence": number(target.confidence, 3)}
        public["hash"] = target_hash(salt, position)
        if target.grade.level:
            public["grade"] = target.grade.level
        return public, canonical({"record": record, "target": n, "salt": salt.hex(), "position": position}) + b"\n"
