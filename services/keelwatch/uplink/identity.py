"""What a site shows shore: first an invitation, then a certificate of its own."""

import base64
import zlib
from dataclasses import asdict, dataclass
from typing import Self

import orjson
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from keelwatch.core.errors import InputError
from keelwatch.store.database import Database
from keelwatch.store.marks import read_mark, write_mark

_PREFIX, _MARK = "kw-invitation-", "uplink identity"
_LONGEST_TOKEN = 2**14


@dataclass(frozen=True, repr=False)
class Identity:
    """The first three are PEM. The key opens the link and can sign no record."""

    authority: str
    certificate: str
    key: str
    witness: str = ""
    invitation: str = ""
    """The hash of the token that it came from, so that a token left in place is not used again."""

    def token(self) -> str:
        return _PREFIX + base64.urlsafe_b64encode(zlib.compress(orjson.dumps(asdict(self)))).decode().rstrip("=")

    @classmethod
    def from_token(cls, token: str) -> Self:
        text = "".join(token.split()).strip("\"'").removeprefix(_PREFIX)  # mail programs wrap long lines
        try:
            content = zlib.decompressobj().decompress(base64.urlsafe_b64decode(text + "=="), _LONGEST_TOKEN)
            return cls(**orjson.loads(content))
        except ValueError, TypeError, zlib.error:
            raise InputError(
                "not an invitation, or one that is cut short: copy all of `keelwatch shore invite`"
            ) from None

    @classmethod
    def read(cls, database: Database, origin: str) -> Self | None:
        with database.reading() as connection:
            stored = read_mark(connection, origin, _MARK)
        return cls(**orjson.loads(stored)) if stored else None

    def save(self, database: Database, origin: str) -> None:
        with database.writing(f"uplink {origin}") as connection:
            write_mark(connection, origin, _MARK, orjson.dumps(asdict(self)))


def new_key() -> str:
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    return ec.generate_private_key(ec.SECP256R1()).private_bytes(pem, serialization.PrivateFormat.PKCS8, plain).decode()


def public_key(key: str) -> bytes:
    public = serialization.load_pem_private_key(key.encode(), None).public_key()
    return public.public_bytes(serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo)
