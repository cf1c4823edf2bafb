"""Makes whatever is missing before the services start. It changes nothing that exists."""

import io
import secrets

from keelwatch.core.errors import StoreError
from keelwatch.core.files import write_once
from keelwatch.evidence.note import VerifierKey
from keelwatch.services.bus import Bus
from keelwatch.services.config import Config
from keelwatch.services.signing import site_key
from keelwatch.services.stores import open_database
from keelwatch.signer.keys import create_key
from keelwatch.store.database import Database
from keelwatch.store.log import LogWriter, verifier_keys
from keelwatch.store.roles import require_append_only


def set_up(config: Config, *, with_keys: bool) -> list[VerifierKey]:
    config.database.set_up()
    database = open_database(config)
    require_append_only(database)
    if with_keys:
        _make_keys(config, database)
    keys = verifier_keys(database)
    database.close()
    bus = Bus(config.kafka, "setup")
    bus.create_topics()
    bus.require_topics()
    bus.close()
    return keys


def _make_keys(config: Config, database: Database) -> None:
    begun = {key.name for key in verifier_keys(database)}
    for site in config.sites:
        if site.origin in begun and not site.key_file.exists():
            raise StoreError(f"{site.key_file} is missing, and the log {site.origin} was begun with it; restore it")
        if not site.key_file.exists():
            create_key(site.key_file, site.origin)
        LogWriter(database, site_key(site))
        if not site.token_file.exists():
            site.token_file.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            write_once(site.token_file, io.BytesIO(f"{secrets.token_urlsafe(32)}\n".encode()))
