"""Kinds of setting that several files have: paths, addresses, secrets and TLS."""

import ipaddress
import re
import ssl
from pathlib import Path
from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, ValidationInfo, model_validator

from keelwatch.core.errors import InputError
from keelwatch.core.settings_file import Strict
from keelwatch.core.tls import create_pinned_context, create_verifying_context


def beside_the_file(path: Path, info: ValidationInfo) -> Path:
    return Path(info.context["folder"] if info.context else ".") / path.expanduser()


def host_and_port(address: str) -> tuple[str, int]:
    host, _, port = address.rpartition(":")
    if not host or not port.isdecimal() or int(port) > 65535:
        raise ValueError(f"expected HOST:PORT, not {address}")
    return host.strip("[]"), int(port)


def is_loopback(address: str) -> bool:
    host = host_and_port(address)[0]
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _checked_address(address: str) -> str:
    host_and_port(address)
    return address


def _check_http_url(url: SecretStr) -> SecretStr:
    parts = urlsplit(url.get_secret_value())
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError("expected an address that starts with http:// or https://")
    return url


def _normalize_fingerprint(text: str) -> str:
    digits = re.sub(r"[:\s]", "", text).lower()
    if not re.fullmatch("[0-9a-f]{64}", digits):
        raise ValueError("expected a SHA-256 of 64 hex digits, as `openssl x509 -fingerprint -sha256` prints")
    return digits


SecretUrl = Annotated[SecretStr, AfterValidator(_check_http_url)]
"""An HTTP or HTTPS URL, which may hold a password or token."""
File = Annotated[Path, AfterValidator(beside_the_file)]
Address = Annotated[str, AfterValidator(_checked_address)]
Spelling = BeforeValidator(lambda word: re.sub("[ -]", "_", word.strip().lower()) if isinstance(word, str) else word)
"""Lets `Car deck` stand for the choice `car_deck`."""
Name = Annotated[str, Field(pattern=r"^[^\x00-\x1f\x7f]{1,100}$")]


def read_secret(path: Path) -> str:
    if not (secret := path.read_text("utf-8-sig").strip()):
        raise InputError(f"{path} is empty")
    return secret


class ClientTls(Strict):
    ca: File | None = Field(default=None, description="The authority to trust; by default the system's.")
    certificate: File | None = None
    key: File | None = None

    def context(self) -> ssl.SSLContext:
        """Return the client's TLS context. Raise InputError, naming the file, if one cannot be loaded."""
        try:
            context = self._create_context()
        except OSError as error:
            raise InputError(f"tls.ca {self.ca} cannot be loaded as PEM certificates: {error.strerror}") from error
        if self.certificate:
            try:
                context.load_cert_chain(self.certificate, self.key, password="")  # OpenSSL would prompt for one
            except OSError as error:
                files = f"tls.certificate {self.certificate} and its key {self.key or self.certificate}"
                raise InputError(f"{files} cannot be loaded as unencrypted PEM: {error.strerror}") from error
        return context

    def _create_context(self) -> ssl.SSLContext:
        return create_verifying_context(self.ca)


class PinnableTls(ClientTls):
    """For the clients that use Python's ssl module alone. librdkafka and gRPC cannot pin a certificate."""

    fingerprint: Annotated[str, AfterValidator(_normalize_fingerprint)] | None = Field(
        default=None, description="Instead of ca: the SHA-256 of the only certificate to accept."
    )

    @model_validator(mode="after")
    def _check_one_trust_source(self) -> Self:
        if self.ca and self.fingerprint:
            raise ValueError("give ca or fingerprint, not both")
        return self

    def _create_context(self) -> ssl.SSLContext:
        return create_pinned_context(self.fingerprint) if self.fingerprint else super()._create_context()


class ServerTls(Strict):
    certificate: File
    key: File


class Section(Strict):
    """A setting left empty, or a heading with all its lines commented out, is as good as absent."""

    @model_validator(mode="before")
    @classmethod
    def _without_empty(cls, values: object) -> object:
        if not isinstance(values, dict):
            return values
        return {name: value for name, value in values.items() if value is not None or name not in cls.model_fields}


class Password(Section):
    """Taken letter for letter."""

    username: str = ""
    password: SecretStr | None = None
    password_file: File | None = None

    @model_validator(mode="after")
    def _one_password(self) -> Self:
        if self.password and self.password_file:
            raise ValueError("give password or password_file, not both")
        if (self.password or self.password_file) and not self.username:
            raise ValueError("a password needs a username")
        return self

    def login(self) -> tuple[str, str] | None:
        if self.password_file:
            return self.username, read_secret(self.password_file)
        return (self.username, self.password.get_secret_value() if self.password else "") if self.username else None
