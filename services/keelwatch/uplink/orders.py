"""The downlink: what a person ashore asks of a site, as a note signed with shore's witness key."""

import orjson

from keelwatch.core.errors import VerificationError
from keelwatch.core.ids import sha256
from keelwatch.core.messages_pb2 import Event, Position
from keelwatch.evidence.canonical import Json, canonical
from keelwatch.evidence.note import Note, SigningKey, VerifierKey, WitnessKey
from keelwatch.evidence.record import MALFORMED, parse_utc

ORDERS = ("acknowledge", "hold", "release", "request_clip")
_HEADER = "keelwatch/order/v1\n"


def signed_order(witness: SigningKey, order: Json) -> bytes:
    """Sign `order`, which has origin, incident, action, by, at, and two positions.

    `number` is that of its record in shore's log, and `shown` that of the incident's latest record that shore had.
    """
    return witness.sign(f"{_HEADER}{canonical(order).decode()}\n")


def order_id(note: bytes) -> str:
    return sha256(note)[:32]


def order_event(note: bytes, witness: WitnessKey, origin: str) -> Event:
    """The site's record of an order. Its id follows from the order, so one that is replayed adds nothing."""
    parsed = Note.parse(note)
    if not (parsed.text.startswith(_HEADER) and VerifierKey(witness.name, witness.public).has_signed(parsed)):
        raise VerificationError("an order is not signed by shore")
    try:
        order = orjson.loads(parsed.text.removeprefix(_HEADER))
        if order["origin"] != origin or order["action"] not in ORDERS:
            raise VerificationError("an order is for another site, or of a kind that this release does not know")
        at_us = parse_utc(order["at"])
        body = {"action": order["action"], "by": order["by"], "order": note.decode()}
        if "shown" in order:
            body["shown"] = int(order["shown"])
        return Event(
            at=Position(origin=origin, sensor="shore", epoch=at_us, observed_at_us=at_us),
            sequence=order["number"],
            kind="action",
            incident=order["incident"],
            body_json=orjson.dumps(body),
        )
    except MALFORMED:
        raise VerificationError("an order is malformed") from None
