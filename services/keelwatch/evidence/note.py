"""C2SP signed notes with Ed25519 keys, and C2SP cosignatures on them."""

import re
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from hashlib import sha256
from typing import ClassVar, Self

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from keelwatch.core.errors import InputError, VerificationError

_NAME = r"[^\s+\x00-\x1f]+"
_KEY = re.compile(rf"({_NAME})\+([0-9a-f]{{8}})\+([A-Za-z0-9+/]{{44}})")
_SIGNATURE = re.compile(rf"— ({_NAME}) ((?:[A-Za-z0-9+/]{{4}})+(?:[A-Za-z0-9+/]{{2}}==|[A-Za-z0-9+/]{{3}}=)?)")
_PRIVATE = "PRIVATE+KEY+"
_MAX_SIGNATURES = 100


@dataclass(frozen=True)
class _PublicKey:
    name: str
    public: bytes
    algorithm: ClassVar[bytes]
    role: ClassVar[str]

    @classmethod
    def parse(cls, text: str) -> Self:
        if not (parts := _KEY.fullmatch(text.strip())) or b64decode(parts[3])[:1] != cls.algorithm:
            raise InputError(f"not {cls.role}")
        key = cls(parts[1], b64decode(parts[3])[1:])
        if key.id.hex() != parts[2]:
            raise InputError("the verifier key's id does not match the rest of it: copy the key again")
        return key

    @property
    def id(self) -> bytes:
        return sha256(self.name.encode() + b"\n" + self.algorithm + self.public).digest()[:4]

    def __str__(self) -> str:
        return f"{self.name}+{self.id.hex()}+{b64encode(self.algorithm + self.public).decode()}"

    def line(self, signature: bytes) -> bytes:
        return f"— {self.name} {b64encode(self.id + signature).decode()}\n".encode()

    def _signatures(self, note: Note) -> Iterator[bytes]:
        return (signature[4:] for name, signature in note.signatures if (name, signature[:4]) == (self.name, self.id))

    def _verify(self, signature: bytes, message: str) -> None:
        try:
            Ed25519PublicKey.from_public_bytes(self.public).verify(signature, message.encode())
        except InvalidSignature:
            raise VerificationError("the signature does not match the text: one of them was changed") from None


class VerifierKey(_PublicKey):
    algorithm = b"\1"
    role = "a verifier key: expected name+id+base64, as `keelwatch log key` prints it"

    def has_signed(self, note: Note) -> bool:
        """False if the note has no signature by this key; an error if it has one that is wrong."""
        ours = list(self._signatures(note))
        for signature in ours:
            self._verify(signature, note.text)
        return bool(ours)


class WitnessKey(_PublicKey):
    algorithm = b"\4"
    role = "a witness's key: expected name+id+base64, as `keelwatch shore trust` prints it"

    def cosigned_at(self, note: Note) -> int | None:
        """The time of this witness's cosignature in seconds since 1970, or None; an error if it is wrong."""
        times = []
        for stamped in self._signatures(note):
            times.append(int.from_bytes(stamped[:8]))
            self._verify(stamped[8:], _cosigned_message(times[-1], note.text))
        return min(times, default=None)


class SigningKey:
    def __init__(self, name: str, seed: bytes) -> None:
        if not re.fullmatch(_NAME, name):
            raise InputError(f"a log's name can hold no space or plus sign: {name!r}")
        self.seed = seed
        self._private = Ed25519PrivateKey.from_private_bytes(seed)
        self.verifier = VerifierKey(name, self._private.public_key().public_bytes_raw())
        self.witness = WitnessKey(name, self.verifier.public)
        self.find_successor: Callable[[VerifierKey], SigningKey | None] = lambda _: None
        """Where a running writer gets the new key once the log has been handed over to it."""

    @classmethod
    def parse(cls, text: str) -> Self:
        parts = _KEY.fullmatch(text.strip().removeprefix(_PRIVATE))
        if not parts or (key := cls(parts[1], b64decode(parts[3])[1:])).verifier.id.hex() != parts[2]:
            raise InputError("not a signing key, or a damaged one")
        return key

    def secret_text(self) -> str:
        secret = b64encode(VerifierKey.algorithm + self.seed).decode()
        return f"{_PRIVATE}{self.verifier.name}+{self.verifier.id.hex()}+{secret}\n"

    def sign(self, text: str) -> bytes:
        return text.encode() + b"\n" + self.signature_line(text)

    def signature_line(self, text: str) -> bytes:
        return self.verifier.line(self._private.sign(text.encode()))

    def cosignature_line(self, text: str, at_s: int) -> bytes:
        return self.witness.line(at_s.to_bytes(8) + self._private.sign(_cosigned_message(at_s, text).encode()))


@dataclass(frozen=True)
class Note:
    text: str
    signatures: tuple[tuple[str, bytes], ...]

    @classmethod
    def parse(cls, signed: bytes) -> Self:
        try:
            text, blank, block = signed.decode().rpartition("\n\n")
        except UnicodeDecodeError:
            raise VerificationError("not a signed note: it is not UTF-8") from None
        lines = [_SIGNATURE.fullmatch(line) for line in block.removesuffix("\n").split("\n", _MAX_SIGNATURES - 1)]
        if not blank or not block.endswith("\n") or not all(lines) or re.search(r"[\x00-\x09\x0b-\x1f]", text):
            raise VerificationError("not a signed note: expected text, a blank line and signature lines")
        return cls(text + "\n", tuple((line[1], b64decode(line[2])) for line in lines if line))


def _cosigned_message(at_s: int, text: str) -> str:
    return f"cosignature/v1\ntime {at_s}\n{text}"
