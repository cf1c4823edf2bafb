"""Reads a trust file, and the checkpoints that it names."""

import codecs
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime
from pathlib import Path

from cryptography import x509
from pydantic import Field

from keelwatch.core.errors import InputError, KeelwatchError
from keelwatch.core.settings_file import read_settings
from keelwatch.core.settings_types import File, Section
from keelwatch.evidence.checkpoint import Checkpoint
from keelwatch.evidence.note import VerifierKey, WitnessKey
from keelwatch.evidence.publication import Publication
from keelwatch.evidence.record import microseconds
from keelwatch.evidence.trust import Kept, Trust

_MAX_KEPT_BYTES = 16 * 2**20


class _Revoked(Section):
    key: str
    at: datetime


class _TrustFile(Section):
    sites: tuple[str, ...] = Field(min_length=1)
    witnesses: tuple[str, ...] = ()
    revoked: tuple[_Revoked, ...] = ()
    checkpoints: tuple[File, ...] = ()
    timestamp_authorities: tuple[File, ...] = ()


def read_trust(path: Path) -> Trust:
    listed = read_settings(path, _TrustFile)
    kept, item = defaultdict(list), "sites"
    try:
        sites = tuple(_keys(VerifierKey, listed.sites))
        item = "witnesses"
        witnesses = tuple(_keys(WitnessKey, listed.witnesses))
        item = "revoked"
        revoked = {VerifierKey.parse(one.key): microseconds(one.at) for one in listed.revoked}
        authorities = []
        for file in listed.timestamp_authorities:
            item = str(file)
            authorities += x509.load_pem_x509_certificates(file.read_bytes())
        for file in kept_files(listed.checkpoints):
            item = str(file)
            for one in read_kept(file, authorities):
                kept[one.checkpoint.origin].append(one)
    except (KeelwatchError, OSError, ValueError) as error:
        raise InputError(f"{path}: {item}: {error}") from error
    return Trust(sites, witnesses, revoked, dict(kept))


def kept_files(paths: Iterable[Path]) -> Iterator[Path]:
    for path in paths:
        inside = (file for file in path.rglob("*") if file.suffix == ".json" or file.name == "checkpoint")
        yield from sorted(file for file in inside if not file.name.startswith(".")) if path.is_dir() else [path]


def read_kept(file: Path, authorities: list[x509.Certificate]) -> list[Kept]:
    with file.open("rb") as opened:  # an editor or a mail program may have changed how lines end
        content = opened.read(_MAX_KEPT_BYTES).removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n").strip() + b"\n"
    sent = Publication.parse(content) if content.startswith(b"{") else Publication([content])
    stamped_at_us = sent.stamped_at_us(authorities) if sent.stamp and authorities else None
    return [Kept(Checkpoint.claimed(note), note, stamped_at_us) for note in sent.notes]


def _keys[Key: (VerifierKey, WitnessKey)](kind: type[Key], texts: Iterable[str]) -> Iterator[Key]:
    for number, text in enumerate(texts, 1):
        try:
            yield kind.parse(text)
        except InputError as error:
            raise InputError(f"entry {number}: {error}") from error
