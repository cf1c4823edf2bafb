"""Shore's own certificate authority, which names itself, its sites and its invitations."""

import io
import ipaddress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from keelwatch.core.errors import InputError, StoreError
from keelwatch.core.files import write_once
from keelwatch.uplink.identity import new_key, public_key

SITE, INVITATION = "site", "invitation"
_LIFE = timedelta(days=30 * 365)
_SLOW_CLOCK = timedelta(days=20 * 366)
"""A ship checks shore's certificate by its own clock, which a GPS week rollover can put 19.6 years back."""
_SKEW = timedelta(hours=1)
_SUBJECT = (NameOID.ORGANIZATIONAL_UNIT_NAME, NameOID.COMMON_NAME, NameOID.SERIAL_NUMBER)


class Peer(NamedTuple):
    """Who a certificate says that a caller is."""

    role: str
    site: str
    enrolment: str
    since: datetime
    until: datetime

    @classmethod
    def of(cls, pem: bytes) -> Peer:
        certificate = x509.load_pem_x509_certificate(pem)
        role, site, enrolment = (str(certificate.subject.get_attributes_for_oid(oid)[0].value) for oid in _SUBJECT)
        return cls(role, site, enrolment, certificate.not_valid_before_utc + _SKEW, certificate.not_valid_after_utc)


class Authority:
    def __init__(self, file: Path) -> None:
        try:
            content = file.read_bytes()
            key, self._certificate = _private(content), x509.load_pem_x509_certificate(content)
        except (OSError, ValueError) as error:
            raise StoreError(f"{file} is missing or damaged; restore it, or run `keelwatch shore setup`") from error
        self._key, self.pem = key, _pem(self._certificate)

    @staticmethod
    def create(file: Path) -> None:
        """The key and its certificate share a file, so that both are there or neither."""
        pem, now = new_key(), datetime.now(UTC)
        key = _private(pem.encode())
        name = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, "Keelwatch shore")])
        draft = x509.CertificateBuilder(
            name, name, key.public_key(), x509.random_serial_number(), now - _SLOW_CLOCK, now + _LIFE
        ).add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        write_once(file, io.BytesIO((pem + _pem(draft.sign(key, hashes.SHA256()))).encode()))

    def server_identity(self, names: tuple[str, ...]) -> tuple[str, str]:
        """A key that never leaves this process, and its certificate."""
        key, own = new_key(), self._certificate
        subject = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, "uplink")])
        draft = self._draft(subject, public_key(key), own.not_valid_before_utc, own.not_valid_after_utc)
        draft = draft.add_extension(x509.SubjectAlternativeName(map(_alternative_name, names)), critical=False)
        return key, self._signed(draft, ExtendedKeyUsageOID.SERVER_AUTH)

    def certify(self, public: bytes, peer: Peer) -> str:
        subject = x509.Name([x509.NameAttribute(oid, value) for oid, value in zip(_SUBJECT, peer[:3], strict=True)])
        return self._signed(
            self._draft(subject, public, peer.since - _SKEW, peer.until), ExtendedKeyUsageOID.CLIENT_AUTH
        )

    def _draft(self, subject: x509.Name, public: bytes, since: datetime, until: datetime) -> x509.CertificateBuilder:
        try:
            key = serialization.load_der_public_key(public)
        except ValueError, UnsupportedAlgorithm:
            key = None
        if not (isinstance(key, ec.EllipticCurvePublicKey) and isinstance(key.curve, ec.SECP256R1)):
            raise InputError("expected a P-256 public key")
        return x509.CertificateBuilder(
            self._certificate.subject, subject, key, x509.random_serial_number(), since, until
        )

    def _signed(self, draft: x509.CertificateBuilder, use: x509.ObjectIdentifier) -> str:
        return _pem(draft.add_extension(x509.ExtendedKeyUsage([use]), critical=False).sign(self._key, hashes.SHA256()))


def _private(pem: bytes) -> ec.EllipticCurvePrivateKey:
    if not isinstance(key := serialization.load_pem_private_key(pem, None), ec.EllipticCurvePrivateKey):
        raise ValueError("not an elliptic curve key")
    return key


def _pem(certificate: x509.Certificate) -> str:
    return certificate.public_bytes(serialization.Encoding.PEM).decode()


def _alternative_name(name: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(name))
    except ValueError:
        return x509.DNSName(name)
