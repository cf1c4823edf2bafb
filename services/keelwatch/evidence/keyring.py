"""Which key may sign which of a log's checkpoints, as the log is handed from key to key."""

import math
from collections.abc import Callable, Iterable

from keelwatch.core.errors import VerificationError
from keelwatch.evidence.checkpoint import Checkpoint
from keelwatch.evidence.note import Note, VerifierKey


class Keyring:
    def __init__(
        self,
        trusted: Iterable[VerifierKey],
        notes: Iterable[bytes] = (),
        void: Callable[[VerifierKey, bytes], bool] = lambda key, note: False,
    ) -> None:
        """Follows the handovers among `notes`, except where a key's signature is `void`."""
        self._sizes: dict[VerifierKey, tuple[float, float]] = dict.fromkeys(trusted, (0, math.inf))
        self.handovers: list[Checkpoint] = []
        claims = [(Checkpoint.claimed(note), note) for note in notes if b"\nsuccessor " in note]
        for claim, note in sorted(claims, key=lambda pair: pair[0].size):
            signers = [key for key in self.signers(note) if not void(key, note)]
            if claim.successor and signers and claim not in self.handovers:
                for old in set(signers) - {claim.successor}:
                    self._sizes[old] = (self._sizes[old][0], claim.size)
                self._sizes.setdefault(claim.successor, (claim.size, math.inf))
                self.handovers.append(claim)

    def verified(self, note: bytes) -> Checkpoint:
        if not self.signers(note):
            claim = Checkpoint.verified(note, list(self._sizes))
            raise VerificationError(f"it is signed by a key that did not hold this log at {claim.size} records")
        return Checkpoint.claimed(note)

    def signers(self, note: bytes) -> list[VerifierKey]:
        claim, parsed = Checkpoint.claimed(note), Note.parse(note)
        return [
            key
            for key, (first, last) in self._sizes.items()
            if key.name == claim.origin and first <= claim.size <= last and key.has_signed(parsed)
        ]
