"""The one file that configures a shore centre. It holds no secret, only the names of files that do."""

from typing import Annotated, Self

from pydantic import Field, HttpUrl, model_validator

from keelwatch.alerts.settings import Webhook
from keelwatch.core.settings_types import Address, File, PinnableTls, SecretUrl, Section, ServerTls, is_loopback
from keelwatch.shore.console_settings import ConsoleSettings
from keelwatch.store.settings import Evidence, Postgres


class UplinkListener(Section):
    listen: Address = "127.0.0.1:7443"
    names: tuple[Annotated[str, Field(pattern=r"^[A-Za-z0-9.:*-]{1,253}$")], ...] = Field(
        default=("localhost", "127.0.0.1"), min_length=1, description="The host names or addresses that sites dial."
    )
    certificate_days: float = Field(default=90, gt=0, le=825, description="A site renews after a third of this.")


class ApiListener(Section):
    listen: Address = Field(default="127.0.0.1:8080", description="For REST, health and metrics.")
    grpc_listen: Address | None = Field(default=None, description="For audit queries over gRPC.")
    tls: ServerTls | None = None
    behind_proxy: bool = Field(default=False, description="A proxy in front ends TLS, and nothing else can connect.")

    @model_validator(mode="after")
    def _no_token_in_the_clear(self) -> Self:
        if not (self.tls or self.behind_proxy or all(map(is_loopback, filter(None, (self.listen, self.grpc_listen))))):
            raise ValueError("listening beyond loopback needs tls or behind_proxy, or tokens would travel unencrypted")
        return self


class Holder(Section):
    """Someone outside shore's control, who keeps the checkpoints."""

    folder: File | None = None
    webhook: Webhook | None = None
    every_s: float = Field(default=3600, ge=0.1, le=7 * 86400)
    timestamp_url: HttpUrl | None = Field(default=None, description="An RFC 3161 time-stamping authority.")
    timestamp_tls: PinnableTls = PinnableTls()
    timestamp_proxy: SecretUrl | None = Field(default=None, description="An outbound HTTP proxy.")

    @model_validator(mode="after")
    def _somewhere(self) -> Self:
        if not (self.folder or self.webhook):
            raise ValueError("give a folder, a webhook or both")
        return self


class ShoreSettings(Section):
    keys: File = Field(description="A folder, which `setup` fills. It may be read-only after that.")
    store: File | None = Field(default=None, description="A folder for SQLite and the pictures.")
    database: Postgres | None = None
    evidence: Evidence | None = None
    uplink: UplinkListener = UplinkListener()
    api: ApiListener = ApiListener()
    console: ConsoleSettings = ConsoleSettings()
    holder: Holder | None = None
    silent_after_s: float = Field(default=300, ge=0.5, le=30 * 86400)

    @model_validator(mode="after")
    def _one_store(self) -> Self:
        if bool(self.store) == bool(self.database) or bool(self.database) != bool(self.evidence):
            raise ValueError("give either store, or both database and evidence")
        return self
