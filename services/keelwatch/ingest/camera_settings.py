"""A camera in the site file: how to reach it, beside the settings that go on record."""

import re
from functools import cached_property
from typing import Annotated, Literal, Self
from urllib.parse import unquote, urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, model_validator

from keelwatch.core.settings import Role, SensorSettings
from keelwatch.core.settings_types import File, Password, PinnableTls

# Up to the last @, as people paste passwords unescaped; but a user's name has no slash, so /a@b is a path.
_ADDRESS = re.compile(
    r"(?P<scheme>rtsp|https?)://(?:(?P<user>[^:/]*)(?::(?P<password>.*))?@)?(?P<place>[^\s@]+)", re.IGNORECASE
)
_LOOKS_LIKE_A_PORT = re.compile(r"\d+/")
_CAMERA_QUIET_S = 600
_SATELLITE_QUIET_S = 2 * 86400


def _split(url: SecretStr) -> tuple[str, tuple[str, str] | None]:
    """The address without its login, and the login as the camera knows it."""
    text = url.get_secret_value().strip()
    if not (parts := _ADDRESS.fullmatch(text)):
        raise ValueError("expected rtsp://HOST/PATH, http://HOST/PATH or https://HOST/PATH; write @ in a path as %40")
    if _LOOKS_LIKE_A_PORT.match(parts["password"] or ""):
        raise ValueError("an @ could end a password or be part of the path; use `password`, or write it as %40")
    address = f"{parts['scheme'].lower()}://{parts['place']}"
    try:
        if not urlsplit(address).hostname or urlsplit(address).port == 0:
            raise ValueError
    except ValueError:
        raise ValueError("the address has no proper host and port") from None
    return address, (unquote(parts["user"]), unquote(parts["password"] or "")) if parts["user"] else None


def _checked(url: SecretStr) -> SecretStr:
    _split(url)
    return url


def _parse_never(value: object) -> object:
    return None if str(value).strip().lower() == "never" else value


class CameraSettings(SensorSettings, Password):
    url: Annotated[SecretStr, AfterValidator(_checked)] | None = None
    tls: PinnableTls = PinnableTls()
    folder: File | None = Field(None, description="Pictures, scenes and videos that appear here are analysed once.")
    role: Role = "deck"
    fps: Annotated[float, Field(gt=0, le=60)] | Literal["all"] = 2.0
    timeout_s: float = Field(8, ge=1, le=120, description="How long it may be silent before it is opened afresh.")
    offline_s: float = Field(10, ge=0, le=3600, description="How long it may be away before that is a fault.")
    frozen_s: float = Field(60, ge=5, le=86400, description="How long its picture may stay the same.")
    obscured_s: float = Field(20, ge=4, le=86400, description="How long it may be covered or blinded.")
    quiet_s: Annotated[float | None, BeforeValidator(_parse_never)] = Field(
        None, ge=5, description="How long a folder may get no file before that is a fault, or never."
    )

    @model_validator(mode="before")
    @classmethod
    def _fill_default_quiet_s(cls, values: object) -> object:
        if not isinstance(values, dict) or not values.get("folder") or values.get("quiet_s") is not None:
            return values
        is_satellite = str(values.get("kind")).strip().lower() == "satellite"
        return values | {"quiet_s": _SATELLITE_QUIET_S if is_satellite else _CAMERA_QUIET_S}

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if bool(self.url) == bool(self.folder):
            raise ValueError("give either url or folder")
        if self.url and self.username and _split(self.url)[1]:
            raise ValueError("give the login either in url or as username and password")
        if self.url and self.kind == "satellite":
            raise ValueError("satellite scenes come by folder")
        if self.guard_m and not self.mounting:
            raise ValueError("guard_m needs mounting, from which range is measured")
        if self.indoor and (self.guard_m or any(zone.guard for zone in self.zones.values())):
            raise ValueError(f"a {self.role} camera looks for no vessels, so it cannot keep a guard zone")
        return self

    @cached_property
    def on_record(self) -> SensorSettings:
        """Without anything that says how to reach the camera."""
        values = {name: getattr(self, name) for name in SensorSettings.model_fields}
        return SensorSettings(**values | ({} if "far" in self.model_fields_set else {"far": self.role == "lookout"}))

    def address(self) -> tuple[str, tuple[str, str] | None]:
        assert self.url
        address, login = _split(self.url)
        return address, login or self.login()
