"""Where alerts go."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from keelwatch.core.settings_types import File, Name, Password, PinnableTls, SecretUrl, Section, Spelling, is_loopback

SEVERITIES = ("info", "warning", "critical")
OneOrMore = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
_Mailbox = Annotated[str, Field(pattern=r"^[A-Za-z0-9.!#$%&'*+/^_`{|}~-]+@[A-Za-z0-9.-]+$", max_length=254)]


class Webhook(Section):
    url: SecretUrl
    secret_file: File | None = Field(None, description="Signs each request, as Standard Webhooks describes.")
    proxy: SecretUrl | None = Field(None, description="An outbound HTTP proxy.")
    tls: PinnableTls = PinnableTls()


class Mqtt(Password):
    host: str = Field(pattern=r"^[\w.:-]+$")
    port: int | None = Field(None, ge=1, le=65535, description="By default 1883, or 8883 with tls.")
    topic: str = Field("keelwatch/alerts", pattern=r"^[^#+\x00]{1,500}$")
    tls: PinnableTls | None = None


class Email(Password):
    host: str = Field(pattern=r"^[\w.:-]+$")
    port: int | None = Field(None, ge=1, le=65535, description="By default 587, 465 or 25, as security has it.")
    security: Annotated[Literal["starttls", "tls", "none"], Spelling] = "starttls"
    tls: PinnableTls = PinnableTls()
    sender: _Mailbox
    to: Annotated[tuple[_Mailbox, ...], OneOrMore] = Field(min_length=1, max_length=50)

    @model_validator(mode="after")
    def _no_password_in_the_clear(self) -> Self:
        if self.username and self.security == "none" and not is_loopback(f"{self.host}:0"):
            raise ValueError("a login needs security starttls or tls")
        return self


class Destination(Section):
    webhook: Webhook | None = None
    mqtt: Mqtt | None = None
    email: Email | None = None
    escalated_only: bool = Field(False, description="Only the alarms that nobody answered at the console.")
    fleets: Annotated[tuple[Name, ...], OneOrMore] = Field((), description="Ashore; by default, every fleet.")
    severity: Annotated[Literal["info", "warning", "critical"], Spelling] = Field("info", description="The least sent.")

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if sum(map(bool, (self.webhook, self.mqtt, self.email))) != 1:
            raise ValueError("give one of webhook, mqtt and email")
        return self

    def wants(self, severity: str, *, escalated: bool = False, delivery_fault: bool = False) -> bool:
        """Return whether to send an alert here. A `delivery_fault` passes every filter, as it may hide any alarm."""
        if delivery_fault:
            return True
        grave = SEVERITIES.index(severity) >= SEVERITIES.index(self.severity)
        return grave and (escalated or not self.escalated_only)
