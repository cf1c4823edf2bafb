"""The files of a bundle, as a folder or a zip archive."""

import contextlib
import re
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path, PurePosixPath
from typing import IO

from keelwatch.core.errors import InputError, VerificationError
from keelwatch.core.ids import sha256
from keelwatch.evidence.record import MAX_RECORD_BYTES

CHECKPOINT, RECORDS, PROOFS, DISCLOSURES = "checkpoint", "records.jsonl", "proofs.jsonl", "disclosures.jsonl"
LINKS, AWAITED, LEAVES, EVIDENCE = "links.jsonl", "awaited.txt", "leaves.txt", "evidence"
_MAX_CHECKPOINT_BYTES, _PAGE_BYTES = 2**16, 2**17
_LITTER = re.compile(r"(^|/)(\.DS_Store|Thumbs\.db|desktop\.ini|\._[^/]*)$|^__MACOSX/")


def folder_name(origin: str) -> str:
    return f"{re.sub(r'[^A-Za-z0-9-]+', '_', origin)[:80]}-{sha256(origin.encode())[:8]}"


@dataclass(frozen=True)
class LogFolder:
    """One log's files within a bundle."""

    source: Path | zipfile.ZipFile
    prefix: str
    names: frozenset[str]

    @contextlib.contextmanager
    def open(self, name: str) -> Iterator[IO[bytes]]:
        if name not in self.names:
            raise VerificationError(f"{name} is missing")
        member = self.prefix + name
        try:
            with (
                (self.source / member).open("rb") if isinstance(self.source, Path) else self.source.open(member) as file
            ):
                yield file
        except (OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
            raise VerificationError(f"{name} cannot be read: {error}") from error

    def checkpoint(self) -> bytes:
        with self.open(CHECKPOINT) as file:
            return file.read(_MAX_CHECKPOINT_BYTES)

    def lines(self, name: str) -> Iterator[bytes]:
        return chain.from_iterable(self.pages(name))

    def pages(self, name: str) -> Iterator[list[bytes]]:
        """Its lines, some hundreds at a time."""
        with self.open(name) as file:
            count = 0
            while page := file.read(_PAGE_BYTES):
                *lines, rest = (page + file.readline(MAX_RECORD_BYTES + 1)).split(b"\n")
                count += len(lines)
                yield lines
                if rest:
                    fault = "is longer than any record" if len(rest) > MAX_RECORD_BYTES else "is cut short"
                    raise VerificationError(f"line {count + 1} of {name} {fault}")


@contextlib.contextmanager
def read_bundle(path: Path) -> Iterator[list[LogFolder]]:
    with contextlib.ExitStack() as stack:
        source: Path | zipfile.ZipFile = path
        if path.is_dir():
            names = [file.relative_to(path).as_posix() for file in path.rglob("*") if file.is_file()]
        else:
            try:
                source = stack.enter_context(zipfile.ZipFile(path))
            except OSError as error:
                raise InputError(f"{path}: {error.strerror}") from error
            except zipfile.BadZipFile as error:
                fault = VerificationError if path.suffix.lower() == ".zip" else InputError
                raise fault(f"{path}: not a bundle, or one that is cut short") from error
            names = [name for name in source.namelist() if not name.endswith("/")]
            if len(set(names)) < len(names):  # another tool might show the copy that was not checked
                raise VerificationError(f"{path}: the archive holds two files of one name")
        names = [name for name in names if not _LITTER.search(name)]
        prefixes = {name[: name.rfind("/") + 1] for name in names if PurePosixPath(name).name in (CHECKPOINT, RECORDS)}
        if not prefixes:
            raise InputError(f"{path}: not a bundle: it holds no {CHECKPOINT} or {RECORDS}")
        yield [
            LogFolder(source, prefix, frozenset(name[len(prefix) :] for name in names if name.startswith(prefix)))
            for prefix in sorted(prefixes)
        ]


@contextlib.contextmanager
def write_bundle(out: Path) -> Iterator[Path]:
    """Yields a folder to fill. The bundle appears only once it is whole."""
    zipped = out.suffix.lower() == ".zip"
    if out.exists() and (zipped or not out.is_dir() or any(out.iterdir())):
        raise InputError(f"{out} exists already; an export never overwrites")
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out.parent, prefix=".export-") as scratch:
        draft = Path(scratch) / "bundle"
        draft.mkdir()
        yield draft
        Path(shutil.make_archive(str(draft), "zip", draft) if zipped else draft).replace(out)
