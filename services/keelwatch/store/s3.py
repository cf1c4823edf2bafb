"""Blobs in an S3 bucket. Credentials come from the AWS_* variables, a profile or a role."""

import contextlib
import math
import tempfile
import time
from collections.abc import Iterator
from typing import IO

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from keelwatch.core.errors import StoreError
from keelwatch.core.ids import digest_of
from keelwatch.store.blobs import blob_path


class S3Blobs:
    def __init__(self, bucket: str, prefix: str, endpoint: str | None) -> None:
        self._bucket, self._prefix = bucket, prefix
        limits = Config(connect_timeout=5, read_timeout=60, retries={"mode": "standard"})
        self._client = boto3.Session().client("s3", endpoint_url=endpoint, config=limits)

    def put(self, content: IO[bytes]) -> str:
        digest = digest_of(content)
        with self._asking():
            self._client.put_object(Bucket=self._bucket, Key=self._prefix + blob_path(digest), Body=content)
        return digest

    def open(self, digest: str) -> IO[bytes]:
        copy = tempfile.NamedTemporaryFile()  # noqa: SIM115 - the caller closes it; GDAL needs a name
        with self._asking():
            self._client.download_fileobj(self._bucket, self._prefix + blob_path(digest), copy)
        copy.seek(0)
        return copy

    def size(self, digest: str) -> int:
        with contextlib.suppress(FileNotFoundError), self._asking():
            return int(
                self._client.head_object(Bucket=self._bucket, Key=self._prefix + blob_path(digest))["ContentLength"]
            )
        return 0

    def remove(self, digest: str) -> None:
        with self._asking():
            self._client.delete_object(Bucket=self._bucket, Key=self._prefix + blob_path(digest))

    def free_bytes(self) -> float:
        return math.inf

    def sweep(self, older_than_s: float) -> None:
        with self._asking():
            for page in self._client.get_paginator("list_objects_v2").paginate(
                Bucket=self._bucket, Prefix=self._prefix
            ):
                listed = page.get("Contents", ())  # at most 1,000, which is also the most that one call deletes
                if old := [
                    {"Key": o["Key"]} for o in listed if time.time() - o["LastModified"].timestamp() > older_than_s
                ]:
                    self._client.delete_objects(Bucket=self._bucket, Delete={"Objects": old, "Quiet": True})

    @contextlib.contextmanager
    def _asking(self) -> Iterator[None]:
        try:
            yield
        except (BotoCoreError, ClientError) as error:
            if isinstance(error, ClientError) and error.response["Error"]["Code"] in ("404", "NoSuchKey"):
                raise FileNotFoundError(f"not in the bucket {self._bucket}") from error
            raise StoreError(f"the bucket {self._bucket} failed: {error}") from error
