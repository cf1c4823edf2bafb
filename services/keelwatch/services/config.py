"""The one file that configures every service. It holds no secret, only the names of files that do."""

from pathlib import Path
from typing import Literal, Self

from pydantic import Field, model_validator

from keelwatch.core.errors import InputError
from keelwatch.core.settings import Analysis
from keelwatch.core.settings_file import Strict, read_settings
from keelwatch.core.settings_types import Address, ClientTls, File, ServerTls, is_loopback
from keelwatch.runtime.models import Models
from keelwatch.store.settings import Evidence, Postgres
from keelwatch.watch.settings import Watched


class Sasl(Strict):
    mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = "SCRAM-SHA-512"
    username: str
    password_file: File


class Kafka(Strict):
    servers: tuple[Address, ...] = Field(("127.0.0.1:9092",), min_length=1)
    prefix: str = Field("keelwatch", pattern=r"^[A-Za-z0-9-]{1,100}$", description="Of topics and consumer groups.")
    partitions: int = Field(6, ge=1, le=1000, description="The most workers of each service. Fixed once set up.")
    replicas: int | None = Field(None, ge=1, le=9, description="By default three, or as many as there are brokers.")
    session_timeout_s: float = Field(10, ge=3, le=30, description="How long a dead worker keeps its partitions.")
    tls: ClientTls | None = None
    sasl: Sasl | None = None

    @model_validator(mode="after")
    def _no_password_in_the_clear(self) -> Self:
        if self.sasl and self.sasl.mechanism == "PLAIN" and not self.tls:
            raise ValueError("SASL PLAIN would send the password unencrypted: add tls, or use SCRAM")
        return self


class Triton(Strict):
    url: Address = "127.0.0.1:8001"
    tls: ClientTls | None = None
    shared_memory: bool = Field(True, description="Used if Triton is on loopback and can see it.")
    timeout_s: float = Field(10, gt=0, le=600)


class IngestSettings(Strict):
    listen: Address = "127.0.0.1:7070"
    tls: ServerTls | None = None
    max_calls: int = Field(256, ge=1, le=10_000, description="Cameras and uploads at once.")
    silent_s: float = Field(60, ge=1, le=86400, description="A live stream without a frame for this long is a fault.")
    originals_mib: int = Field(512, ge=1, description="Memory for recent frames, from which incidents get pictures.")

    @model_validator(mode="after")
    def _no_token_in_the_clear(self) -> Self:
        if not self.tls and not is_loopback(self.listen):
            raise ValueError("listening beyond loopback needs tls, or the sites' tokens would travel unencrypted")
        return self


class Site(Watched):
    origin: str = Field(pattern=r"^[^\s+\x00-\x1f]{1,200}$", description="The name of the site's log.")
    key_file: File = Field(description="Read by the signer alone.")
    token_file: File = Field(description="Read by ingest alone.")


class Config(Strict):
    sites: tuple[Site, ...] = Field(min_length=1)
    database: Postgres
    evidence: Evidence
    kafka: Kafka = Kafka()
    triton: Triton | None = Field(None, description="Without it, detect runs the models in its own process.")
    models: Models = Models()
    ingest: IngestSettings = IngestSettings()
    analysis: Analysis = Analysis()
    stale_s: float = Field(10, gt=0, le=3600, description="A live frame older than this is skipped, on the record.")

    @model_validator(mode="after")
    def _sites_differ(self) -> Self:
        for field in ("origin", "key_file", "token_file"):
            if len({getattr(site, field) for site in self.sites}) < len(self.sites):
                raise ValueError(f"two sites have the same {field}")
        return self

    def site(self, origin: str) -> Site:
        if not (found := next((site for site in self.sites if site.origin == origin), None)):
            raise InputError(f"there is no site {origin}; there are: {', '.join(site.origin for site in self.sites)}")
        return found


def read_config(path: Path) -> Config:
    return read_settings(path, Config)
