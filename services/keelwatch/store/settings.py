"""Where a store is, when it is not one folder: a Postgres database, and a folder or bucket for the pictures."""

from typing import Annotated, Self
from urllib.parse import parse_qs, unquote, urlsplit

from pydantic import AfterValidator, Field, model_validator

from keelwatch.core.errors import InputError
from keelwatch.core.settings_file import Strict
from keelwatch.core.settings_types import File, read_secret
from keelwatch.store.blobs import Blobs, FolderBlobs
from keelwatch.store.database import Database
from keelwatch.store.roles import grant_append_only


def _without_password(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("postgresql", "postgres") or not parts.username:
        raise ValueError("expected postgresql://ROLE@HOST/DATABASE")
    if parts.password or "password" in parse_qs(parts.query):
        raise ValueError("put the password in a file, and name that in password_file")
    return url


class Login(Strict):
    url: Annotated[str, AfterValidator(_without_password)]
    password_file: File | None = None

    @property
    def role(self) -> str:
        return unquote(urlsplit(self.url).username or "")

    def open(self) -> Database:
        return Database.postgres(self.url, read_secret(self.password_file) if self.password_file else None)


class Postgres(Login):
    owner: Login | None = Field(default=None, description="The role that owns the tables. Only `setup` uses it.")

    def set_up(self) -> None:
        """Migrate as the owner, and let the application's role add to the evidence but never change it."""
        if not self.owner:
            raise InputError("database.owner: setup needs the role that may create tables")
        if self.role == self.owner.role:
            raise InputError("database.url must name another role than database.owner, or it could change records")
        owner = self.owner.open()
        owner.migrate()
        grant_append_only(owner, self.role)
        owner.close()


class Evidence(Strict):
    folder: File | None = None
    bucket: str | None = None
    endpoint: str | None = Field(default=None, description="For an S3 server that is not Amazon's.")

    @model_validator(mode="after")
    def _one_place(self) -> Self:
        if bool(self.folder) == bool(self.bucket):
            raise ValueError("give either folder or bucket")
        return self

    def open(self, area: str = "evidence") -> Blobs:
        if self.folder:
            return FolderBlobs(self.folder / area)
        from keelwatch.store.s3 import S3Blobs  # noqa: PLC0415 - boto3 is slow to import

        return S3Blobs(str(self.bucket), f"{area}/", self.endpoint)
