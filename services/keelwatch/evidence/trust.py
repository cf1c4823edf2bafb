"""What an auditor trusts: the keys of sites and witnesses, and checkpoints kept from earlier."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from keelwatch.evidence.checkpoint import Checkpoint
from keelwatch.evidence.keyring import Keyring
from keelwatch.evidence.note import Note, VerifierKey, WitnessKey


class Kept(NamedTuple):
    checkpoint: Checkpoint
    note: bytes
    stamped_at_us: int | None = None


class Cosignature(NamedTuple):
    at_us: int
    witness: str


@dataclass(frozen=True)
class Trust:
    sites: tuple[VerifierKey, ...]
    witnesses: tuple[WitnessKey, ...] = ()
    revoked: Mapping[VerifierKey, int] = field(default_factory=dict)
    """From when on each may have been in other hands."""
    kept: Mapping[str, list[Kept]] = field(default_factory=dict)
    """By log."""

    def keyring(self, origin: str, notes: Iterable[bytes]) -> Keyring:
        """`notes` may hold handovers, and need not be trusted."""
        known = [*notes, *(one.note for one in self.kept.get(origin, ()))]
        return Keyring([key for key in self.sites if key.name == origin], known, self._void)

    def cosignature(self, note: bytes) -> Cosignature | None:
        """The earliest by a trusted witness."""
        parsed = Note.parse(note)
        times = ((witness.cosigned_at(parsed), witness.name) for witness in self.witnesses)
        return min((Cosignature(at_s * 10**6, name) for at_s, name in times if at_s is not None), default=None)

    def predates(self, note: bytes, at_us: int) -> bool:
        """By a witness's word; or, where none has signed, because the auditor chose to keep it."""
        if cosignature := self.cosignature(note):
            return cosignature.at_us < at_us
        kept = self.kept.get(Checkpoint.claimed(note).origin, ())
        return any(one.note == note and (one.stamped_at_us or 0) < at_us for one in kept)

    def _void(self, key: VerifierKey, note: bytes) -> bool:
        return key in self.revoked and not self.predates(note, self.revoked[key])
