"""Calls to shore over a link that is thin, slow and often down."""

import re
import time
from datetime import UTC, datetime
from typing import Any

import grpc
from cryptography import x509
from google.protobuf.message import Message

from keelwatch.core.errors import KeelwatchError
from keelwatch.uplink.identity import Identity
from keelwatch.uplink.parcels import SERVICE

_OPTIONS = (
    ("grpc.use_local_subchannel_pool", 1),  # or a new channel would take over the stalled connection
    ("grpc.enable_retries", 0),
    ("grpc.http2.bdp_probe", 0),
)
_REFUSALS = (grpc.StatusCode.UNAUTHENTICATED, grpc.StatusCode.PERMISSION_DENIED, grpc.StatusCode.INVALID_ARGUMENT)
_MISTRUST = re.compile(r"CERTIFICATE_VERIFY|BAD_SIGNATURE|Hostname Verification|Peer name|ALERT_", re.IGNORECASE)


class Unreachable(KeelwatchError):
    """Shore did not answer. It may at any moment."""


class Refused(KeelwatchError):
    """Shore will not have this site, or this site will not have that shore. Someone must act."""


class Link:
    def __init__(self, address: str, identity: Identity, patience_s: float) -> None:
        self._address, self._identity, self._patience_s = address, identity, patience_s
        pem = (text.encode() for text in (identity.authority, identity.key, identity.certificate))
        self._channel: Any = grpc.secure_channel(address, grpc.ssl_channel_credentials(*pem), _OPTIONS)
        self.took_s = 0.0

    def call[Reply: Message](self, method: str, request: Message, reply: type[Reply]) -> Reply:
        """After a failure, make a new link: TCP backs off during a stall, and would be slow to notice its end."""
        stub = self._channel.unary_unary(f"/{SERVICE}/{method}", type(request).SerializeToString, reply.FromString)
        began = time.monotonic()
        try:
            answer: Reply = stub(request, timeout=self._patience_s)
        except grpc.RpcError as error:
            raise self._failure(error.code(), error.details() or "") from None
        self.took_s = time.monotonic() - began
        return answer

    def close(self) -> None:
        self._channel.close()

    def _failure(self, status: Any, details: str) -> KeelwatchError:
        if status in _REFUSALS:
            return Refused(f"shore refuses: {details}")
        until = x509.load_pem_x509_certificate(self._identity.certificate.encode()).not_valid_after_utc
        if until < datetime.now(UTC):
            return Refused(f"the certificate or invitation expired on {until:%Y-%m-%d}; ask shore for a new invitation")
        if _MISTRUST.search(details):
            return Refused(f"{self._address} is not the shore that invited this site, or not among its uplink.names")
        return Unreachable(f"shore cannot be reached at {self._address} ({status.name.lower().replace('_', ' ')})")
