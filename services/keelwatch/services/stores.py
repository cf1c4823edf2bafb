"""Opens the database and the blob stores that the configuration names."""

from keelwatch.services.config import Config
from keelwatch.store.blobs import Blobs
from keelwatch.store.database import Database


def open_database(config: Config) -> Database:
    return config.database.open()


def open_blobs(config: Config, area: str = "evidence") -> Blobs:
    return config.evidence.open(area)
