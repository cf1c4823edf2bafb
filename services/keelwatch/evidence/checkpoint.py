"""C2SP checkpoints: a log's name, size and root, as the text of a signed note."""

import re
from base64 import b64decode, b64encode
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

from keelwatch.core.errors import InputError, VerificationError
from keelwatch.evidence.merkle import EMPTY_ROOT, verify_consistency
from keelwatch.evidence.note import Note, SigningKey, VerifierKey

_BODY = re.compile(r"(.+)\n(0|[1-9][0-9]{0,17})\n([A-Za-z0-9+/]{43}=)\n(?:successor (.+)\n)?(?:.+\n)*")


@dataclass(frozen=True)
class Checkpoint:
    origin: str
    size: int
    root: bytes
    successor: VerifierKey | None = field(default=None, compare=False)
    """Set in a handover: the key that signs from this size on."""

    @property
    def text(self) -> str:
        extension = f"successor {self.successor}\n" if self.successor else ""
        return f"{self.origin}\n{self.size}\n{b64encode(self.root).decode()}\n{extension}"

    def signed(self, key: SigningKey) -> bytes:
        return key.sign(self.text)

    def verify_extends(self, earlier: Checkpoint, proof: Sequence[bytes]) -> None:
        if (earlier.size, earlier.root) != (0, EMPTY_ROOT):  # every log extends the empty one
            verify_consistency(earlier.size, earlier.root, self.size, self.root, proof)

    @classmethod
    def claimed(cls, signed: bytes) -> Self:
        """What a note says, whoever signed it."""
        if not (body := _BODY.fullmatch(Note.parse(signed).text)):
            raise VerificationError("not a checkpoint: expected a log's name, size and root")
        try:
            successor = VerifierKey.parse(body[4]) if body[4] else None
        except InputError as error:
            raise VerificationError(f"the checkpoint's successor is {error}") from error
        if successor and successor.name != body[1]:
            raise VerificationError("the checkpoint hands its log over to the key of another log")
        return cls(body[1], int(body[2]), b64decode(body[3]), successor)

    @classmethod
    def verified(cls, signed: bytes, keys: Sequence[VerifierKey]) -> Self:
        """A key vouches only for the log that bears its name, so one site cannot sign as another."""
        checkpoint, note = cls.claimed(signed), Note.parse(signed)
        if not any(key.has_signed(note) for key in keys if key.name == checkpoint.origin):
            signers = ", ".join(f"{name}+{signature[:4].hex()}" for name, signature in note.signatures[:5])
            raise VerificationError(f"it is signed by another key ({signers}) than the one trusted for this log")
        return checkpoint
