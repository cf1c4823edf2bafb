"""Countersigns a site's checkpoints, each only if it extends the last."""

from dataclasses import dataclass

from sqlalchemy import Connection, insert, select

from keelwatch.core.clock import now_us
from keelwatch.core.errors import VerificationError
from keelwatch.evidence.checkpoint import Checkpoint
from keelwatch.evidence.merkle import unpacked
from keelwatch.evidence.note import Note, SigningKey
from keelwatch.store.database import add_once
from keelwatch.store.log import current_key, last_witnessed
from keelwatch.store.proving import stored_keyring, witnessed_at
from keelwatch.store.schema import bridges, handovers, revoked_keys, witnessed
from keelwatch.uplink.wire_pb2 import Offer

_LONGEST_NOTE = 4096


@dataclass
class Conflict(Exception):
    """The site has shown something that cannot be true of the log that shore saw."""

    kind: str
    reason: str
    offered: bytes = b""
    signed: Checkpoint | None = None
    """The refused checkpoint, if the site's key did sign it."""


class Witness:
    """One log, within one transaction."""

    def __init__(self, connection: Connection, key: SigningKey, origin: str) -> None:
        self._connection, self._key, self._origin = connection, key, origin
        self.note = last_witnessed(connection, origin) or b""
        self.latest = Checkpoint.claimed(self.note) if self.note else None

    def take(self, offer: Offer, copied: int) -> bytes:
        """Returns the cosignature; nothing if the site must first learn where shore stands."""
        if (old := self.latest) and offer.since != old.size:
            return b""  # also a call that was overtaken by a later one, which is no rollback
        new = self._signed(offer.note) if offer.note != _without_cosignature(self.note) or not old else old
        if old and new.size < old.size:
            raise Conflict("rollback", f"the log has {new.size} records, but shore saw {old.size}", offer.note, new)
        if old:
            try:
                new.verify_extends(old, [] if new.size == old.size else unpacked(offer.proof))
            except VerificationError:
                reason = f"its first {old.size} records are not those that shore saw"
                raise Conflict("fork", reason, offer.note, new) from None
            if old.size == copied < new.size:
                self.bridge(copied, new.size, offer.proof)
        if new != old:
            self._countersign(new, offer.note)
        return self.note.removeprefix(_without_cosignature(self.note))

    def checkpoint(self, size: int) -> tuple[Checkpoint, bytes] | None:
        """One that was witnessed, with its note as the site signed it."""
        note = (
            self.note
            if self.latest and self.latest.size == size
            else witnessed_at(self._connection, self._origin, size)
        )
        return (Checkpoint.claimed(note), _without_cosignature(note)) if note else None

    def bridge(self, size: int, to_size: int, proof: bytes) -> None:
        add_once(self._connection, bridges, {"origin": self._origin, "size": size, "to_size": to_size, "proof": proof})

    def _signed(self, note: bytes) -> Checkpoint:
        key = current_key(self._connection, self._origin)
        if self._connection.scalar(select(revoked_keys.c.key).where(revoked_keys.c.key == str(key))):
            raise Conflict("revoked_key", "the log's key is revoked", note[:_LONGEST_NOTE])
        try:
            claim = Checkpoint.claimed(note[:_LONGEST_NOTE])
            if claim.origin != self._origin or len(note) > _LONGEST_NOTE:
                raise VerificationError("it is not of this site's log")
            if self.latest and claim.size < self.latest.size:  # perhaps from before a handover
                return stored_keyring(self._connection, self._origin).verified(note)
            if claim.successor and not claim.successor.has_signed(Note.parse(note)):
                raise VerificationError("the key that it names as successor has not signed it")
            return Checkpoint.verified(note, [key])
        except VerificationError as error:
            raise Conflict("bad_signature", f"a checkpoint is refused: {error}", note[:_LONGEST_NOTE]) from error

    def _countersign(self, new: Checkpoint, note: bytes) -> None:
        self.latest, self.note = new, note + self._key.cosignature_line(Note.parse(note).text, now_us() // 10**6)
        row = {"origin": self._origin, "size": new.size, "note": self.note}
        for table in (witnessed, handovers) if new.successor else (witnessed,):
            self._connection.execute(insert(table), row)


def _without_cosignature(note: bytes) -> bytes:
    return note[: note.rfind(b"\n", 0, -1) + 1]
