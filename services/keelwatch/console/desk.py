"""What a console works with, which is all that differs between shore and a ship."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self
from urllib.parse import quote

from keelwatch.alerts.settings import Destination
from keelwatch.console.settings import AboardSettings
from keelwatch.core.settings import SensorSettings
from keelwatch.core.settings_types import host_and_port
from keelwatch.evidence.note import SigningKey
from keelwatch.shore.actions import Actions
from keelwatch.shore.archive import Archive
from keelwatch.shore.authority import Authority
from keelwatch.shore.centre import SIGNING_KEY, Centre
from keelwatch.shore.console_settings import ConsoleSettings
from keelwatch.shore.journal import Journal
from keelwatch.shore.settings import ApiListener
from keelwatch.shore.sites import register_local
from keelwatch.signer.keys import read_key
from keelwatch.store.blobs import Blobs
from keelwatch.store.database import Database


@dataclass(frozen=True)
class Desk:
    settings: ConsoleSettings
    listener: ApiListener
    database: Database
    blobs: Blobs
    key: SigningKey
    journal: Journal
    archive: Archive
    actions: Actions
    destinations: Mapping[str, Destination]
    """By their names in the outbox."""
    authority: Authority | None = None
    """A ship has none."""
    cameras: Mapping[str, SensorSettings] = field(default_factory=dict)
    """Aboard, the site's cameras by name."""

    @classmethod
    def ashore(cls, centre: Centre) -> Self:
        settings, key = centre.settings, read_key(centre.settings.keys / SIGNING_KEY)
        destinations = {f"console {name}": to for name, to in settings.console.alerts.items()}
        parts = (centre.database, centre.blobs, key, centre.journal, centre.archive, centre.actions)
        return cls(settings.console, settings.api, *parts, destinations, centre.authority)

    @classmethod
    def on_site(
        cls,
        settings: AboardSettings,
        name: str | None,
        database: Database,
        blobs: Blobs,
        key: SigningKey,
        destinations: Mapping[str, Destination],
    ) -> Self:
        journal = Journal(database, key)
        register_local(database, journal.origin, name or "This site")
        archive = Archive(database, blobs, journal.origin, settings.stale_s)
        return cls(settings, settings, database, blobs, key, journal, archive, Actions(journal), destinations)

    @property
    def aboard(self) -> bool:
        return self.authority is None

    @property
    def url(self) -> str:
        host, port = host_and_port(self.listener.listen)
        host = "localhost" if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
        return self.settings.url or f"{'https' if self.listener.tls else 'http'}://{host}:{port}"

    def incident_url(self, incident: str) -> str:
        return f"{self.url}/#/incident?id={quote(incident, safe='')}"
