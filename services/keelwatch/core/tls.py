"""TLS contexts for clients, and descriptions of why a connection failed."""

import hashlib
import ssl
from pathlib import Path


def create_verifying_context(ca_file: Path | None) -> ssl.SSLContext:
    """Return a context that verifies the chain, dates and host name against `ca_file`, or the system's CAs if None."""
    context = ssl.create_default_context(cafile=ca_file)
    # This flag demands optional extensions, such as keyUsage, which `openssl req -x509` omits from a private CA.
    # librdkafka, gRPC, libpq and botocore do not set it, so one CA file serves every client.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return context


def create_pinned_context(fingerprint: str) -> ssl.SSLContext:
    """Return a context that accepts only the certificate with this SHA-256, whatever its issuer, names and dates.

    `fingerprint` is lower-case hexadecimal without separators.
    """

    class PinnedSocket(ssl.SSLSocket):
        def do_handshake(self, block: bool = False) -> None:
            super().do_handshake(block)
            _check_fingerprint(self.getpeercert(binary_form=True), fingerprint)

    class PinnedObject(ssl.SSLObject):
        """Used instead of a socket by asyncio, and inside the tunnel of an HTTPS proxy."""

        def do_handshake(self) -> None:
            super().do_handshake()
            _check_fingerprint(self.getpeercert(binary_form=True), fingerprint)

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.verify_mode = ssl.CERT_NONE
    context.sslsocket_class = PinnedSocket
    context.sslobject_class = PinnedObject
    return context


def _check_fingerprint(certificate_der: bytes | None, expected: str) -> None:
    actual = hashlib.sha256(certificate_der or b"").hexdigest()
    if actual != expected:
        reason = f"its SHA-256 is {actual}, but tls.fingerprint is {expected}"
        error = ssl.SSLCertVerificationError(ssl.SSL_ERROR_SSL, f"certificate verify failed: {reason}")
        error.verify_message = reason
        raise error


def describe_connection_error(error: BaseException) -> str:
    """Return the TLS or socket error behind `error`, or else its type. The text has no URL, which may hold a secret."""
    cause: BaseException | None = error
    while cause:
        match cause:
            case ssl.SSLCertVerificationError():
                return f"TLS certificate verification failed: {cause.verify_message.rstrip('.')}"
            case ssl.SSLError(reason=str(reason)):
                return f"TLS failed: {reason.lower().replace('_', ' ')}"
            case OSError(strerror=str(description)):
                return description
        cause = cause.__cause__ or cause.__context__
    return type(error).__name__
