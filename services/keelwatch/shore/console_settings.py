"""How people sign in to the console, and whom it tells of alarms. The same ashore and aboard."""

from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, model_validator

from keelwatch.alerts.settings import Destination, OneOrMore
from keelwatch.core.settings_types import File, Name, PinnableTls, SecretUrl, Section, Spelling, is_loopback
from keelwatch.shore.access import Role


def protected_address(url: str) -> str:
    parts = urlsplit(url)
    local = parts.scheme == "http" and is_loopback(f"{parts.hostname}:{parts.port or 80}")
    if not (parts.hostname and (local or parts.scheme == "https")) or parts.username or parts.query or parts.fragment:
        raise ValueError("expected https://HOST, or http:// on loopback")
    return url


def _without_path(url: str) -> str:
    if urlsplit(protected_address(url)).path.strip("/"):
        raise ValueError("the console needs a host or port of its own, with no path")
    return url.rstrip("/")


class Grant(Section):
    role: Annotated[Role, Spelling]
    fleets: Annotated[frozenset[Name], OneOrMore] | None = Field(
        default=None, min_length=1, description="By default, every fleet."
    )


class Oidc(Section):
    issuer: Annotated[str, AfterValidator(protected_address)]
    client_id: str
    client_secret_file: File
    label: Name = Field(default="single sign-on", description="On the button, after `Sign in with`.")
    scopes: tuple[str, ...] = ("openid", "profile", "email")
    claim: str = Field(default="groups", description="The ID token's claim whose values `grants` lists.")
    grants: dict[str, Grant] = Field(min_length=1, description="Anyone who has none of these is refused.")
    tls: PinnableTls = PinnableTls()
    proxy: SecretUrl | None = Field(default=None, description="An outbound HTTP proxy.")


class Escalation(Section):
    """For how long an alarm may go unanswered."""

    critical_s: float = Field(default=120, ge=1, le=86400)
    warning_s: float = Field(default=900, ge=1, le=7 * 86400)
    times: int = Field(default=3, ge=0, le=100)


class ConsoleSettings(Section):
    url: Annotated[str, AfterValidator(_without_path)] | None = Field(
        default=None, description="Where people's browsers find it; by default, the address that it listens on."
    )
    session_hours: float = Field(default=16, gt=0, le=24 * 30)
    oidc: Oidc | None = None
    alerts: dict[Name, Destination] = Field(default_factory=dict, max_length=32)
    escalation: Escalation = Escalation()
    stale_s: float = Field(default=60, ge=1, le=86400, description="A site's data looks stale after this long.")
    scene_mib: int = Field(default=2048, ge=1, le=10**5, description="The largest satellite scene that is taken.")

    @model_validator(mode="after")
    def _findable(self) -> Self:
        if self.oidc and not self.url:
            raise ValueError("oidc needs url, to which the provider sends people back")
        return self
