"""A site's store in one folder: the database, the pictures and the signing key."""

import secrets
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from keelwatch.evidence.note import SigningKey
from keelwatch.signer.keys import create_key, read_key
from keelwatch.store.blobs import FolderBlobs
from keelwatch.store.checkpoint_files import CheckpointFiles
from keelwatch.store.database import Database
from keelwatch.store.folder import open_folder
from keelwatch.store.log import origins

KEY = "signing.key"
_CHECKPOINT_DIRECTORY = "checkpoints"


@dataclass(frozen=True)
class SiteStore:
    folder: Path
    database: Database
    blobs: FolderBlobs

    @classmethod
    def open(cls, folder: Path, *, create: bool) -> Self:
        database, blobs = open_folder(folder, create=create, maker="keelwatch scan --store")
        database.checkpoint_files = CheckpointFiles(folder / _CHECKPOINT_DIRECTORY)
        return cls(folder, database, blobs)

    def key(self) -> SigningKey:
        """Made on first use. A store that has lost its key gets no new one, which would hide the loss."""
        if not (self.folder / KEY).exists() and not origins(self.database):
            create_key(self.folder / KEY)
        return read_key(self.folder / KEY)

    def new_log_key(self) -> SigningKey:
        """Sets the present key aside, if there is one. Its log stays in the store."""
        if (self.folder / KEY).exists():
            (self.folder / KEY).rename(self.folder / f"{KEY}.retired-{secrets.token_hex(4)}")
        create_key(self.folder / KEY)
        return self.key()
