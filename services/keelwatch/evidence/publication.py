"""What an outside holder is sent: checkpoints, and perhaps an RFC 3161 time stamp over them."""

from base64 import b64decode, b64encode
from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import sha512
from typing import Self

import orjson
import rfc3161_client
from cryptography import x509

from keelwatch.core.errors import VerificationError
from keelwatch.evidence.record import MALFORMED, microseconds
from keelwatch.evidence.timestamp_response import decode_timestamp_response


@dataclass(frozen=True)
class Publication:
    notes: Sequence[bytes]
    stamp: bytes = b""
    """A TimeStampResp over the notes, joined."""

    def encoded(self) -> bytes:
        told = {"type": "checkpoints", "checkpoints": [note.decode() for note in self.notes]}
        stamp = {"timestamp": b64encode(self.stamp).decode()} if self.stamp else {}
        return orjson.dumps(told | stamp, option=orjson.OPT_APPEND_NEWLINE)

    @classmethod
    def parse(cls, content: bytes) -> Self:
        try:
            told = orjson.loads(content)
            return cls([note.encode() for note in told["checkpoints"]], b64decode(told.get("timestamp", "")))
        except MALFORMED:
            raise VerificationError("not a checkpoint, nor checkpoints as shore sends them") from None

    def stamp_request(self) -> bytes:
        request = rfc3161_client.TimestampRequestBuilder().hash_algorithm(rfc3161_client.HashAlgorithm.SHA512)
        return request.data(b"".join(self.notes)).build().as_bytes()

    def check_stamp(self) -> None:
        """That it was granted, for these notes. Whose it is, the auditor checks."""
        try:
            reply = decode_timestamp_response(self.stamp)
            if reply.status or reply.tst_info.message_imprint.message != sha512(b"".join(self.notes)).digest():
                raise ValueError("it was not granted")
        except ValueError as error:
            raise VerificationError(f"the time stamp is refused: {error}") from error

    def stamped_at_us(self, authorities: Sequence[x509.Certificate]) -> int:
        try:
            reply = decode_timestamp_response(self.stamp)
            verifier = rfc3161_client.VerifierBuilder(roots=list(authorities)).build()
            verifier.verify_message(reply, b"".join(self.notes))
            return microseconds(reply.tst_info.gen_time)
        except (ValueError, rfc3161_client.VerificationError) as error:
            raise VerificationError(f"its time stamp is refused: {error}") from error
