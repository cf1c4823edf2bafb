"""Copies logs out of a store into a bundle. Appends may go on meanwhile."""

import contextlib
import shutil
from base64 import b64encode
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import orjson
from sqlalchemy import Connection, Select, Table, select

from keelwatch.core.errors import InputError, StoreError
from keelwatch.evidence import bundle
from keelwatch.evidence.checkpoint import Checkpoint
from keelwatch.evidence.history import Link
from keelwatch.evidence.merkle import Proofs, Tree, leaf_hash, unpacked
from keelwatch.store.blobs import Blobs
from keelwatch.store.database import Database
from keelwatch.store.links import checkpoint_and_links
from keelwatch.store.log import handover_notes, head_of, named_evidence, origins, removed_evidence, stored_rows
from keelwatch.store.proving import witnessed_at
from keelwatch.store.schema import jumped, records
from keelwatch.store.transfers import ASHORE, Need, need_of
from keelwatch.store.tree import StoredTree

_PAGE = 500
_RECORDS_A_PROOF = 500
"""Hashing this many records costs about as much as one proof from the stored tree."""


@dataclass(frozen=True)
class Selection:
    incidents: Collection[str] = ()
    since_us: int | None = None
    until_us: int | None = None
    withhold_positions: bool = False
    kept: Sequence[bytes] = ()
    """Checkpoints that the auditor holds. A bundle of some records then proves that the log only grew since."""

    @property
    def whole(self) -> bool:
        return not self.incidents and self.since_us is None and self.until_us is None


@dataclass
class Exported:
    logs: int = 0
    records: int = 0
    pictures: int = 0
    missing_pictures: list[str] = field(default_factory=list)


def export(database: Database, blobs: Blobs, out: Path, selection: Selection, logs: Sequence[str] = ()) -> Exported:
    """Without `logs`, all of them."""
    exporter = _Exporter(database, blobs, selection)
    with bundle.write_bundle(out) as root:
        for origin in logs or origins(database):
            exporter.write(origin, root / bundle.folder_name(origin))
        if unknown := set(selection.incidents) - exporter.found:
            raise InputError(f"the store has no incident {', '.join(sorted(unknown))}")
        if not exporter.totals.logs:
            raise InputError("the store has no such records")
    return exporter.totals


@dataclass
class _Exporter:
    database: Database
    blobs: Blobs
    selection: Selection
    totals: Exported = field(default_factory=Exported)
    found: set[str | None] = field(default_factory=set)

    def write(self, origin: str, folder: Path) -> None:
        with self.database.snapshot() as connection:
            ahead, latest = connection.execute(self._selected(jumped, origin)).all(), head_of(connection, origin)
            note, links = checkpoint_and_links(connection, origin, latest, self.selection.kept)
        if self.selection.whole:
            self._write(folder, note, links, ((row, None) for row in stored_rows(self.database, origin, latest.size)))
        elif positions := self._positions(origin, latest.size):
            many = len(positions) * _RECORDS_A_PROOF > latest.size
            rows = stored_rows(self.database, origin, latest.size) if many else ()
            leaves = b"".join(leaf_hash(row.leaf) for row in rows)
            with self.database.reading() as connection:
                tree: Proofs = Tree(leaves) if many else StoredTree(connection, origin, latest.size)
                links = [_proven(link, tree) for link in links]
                proofs = map(tree.inclusion_proof, positions) if many else [*map(tree.inclusion_proof, positions)]
            self._write(folder, note, links, zip(self._rows(origin, positions), proofs, strict=False))
        by_checkpoint = defaultdict(list)
        for row in (row for row in ahead if row.position >= latest.size):
            by_checkpoint[row.size].append((row, unpacked(row.proof)))
        for size, proven in by_checkpoint.items():
            with self.database.reading() as connection:
                if not (cosigned := witnessed_at(connection, origin, size)):
                    raise StoreError(f"the log {origin} has lost a checkpoint; run `keelwatch log audit`")
                links = [Link(note) for at, note in handover_notes(connection, origin).items() if at < size]
            self._write(folder.with_name(f"{folder.name}-ahead-{size}"), cosigned, links, proven, excerpt=True)

    def _selected(self, table: Table, origin: str) -> Select[Any]:
        rows, selection = select(table).where(table.c.origin == origin), self.selection
        if selection.incidents:
            rows = rows.where(table.c.incident.in_(selection.incidents))
        if selection.since_us is not None:
            rows = rows.where(table.c.observed_at_us >= selection.since_us)
        if selection.until_us is not None:
            rows = rows.where(table.c.observed_at_us < selection.until_us)
        return rows.order_by(table.c.position)

    def _positions(self, origin: str, size: int) -> list[int]:
        """The chosen records, and those that account for their absent pictures."""
        with self.database.reading() as connection:
            chosen = self._selected(records, origin).with_only_columns(records.c.position).order_by(None)
            positions = sorted(position for position in connection.scalars(chosen) if position < size)
        named = {digest for row in self._rows(origin, positions) for digest in named_evidence(row.leaf)}
        if not self.selection.withhold_positions and (absent := {d for d in named if not self.blobs.size(d)}):
            removals = select(records).where(records.c.origin == origin, records.c.kind == "evidence.removed")
            with self.database.reading() as connection:
                rows = connection.execute(removals)
                positions += [
                    row.position for row in rows if row.position < size and absent & removed_evidence(row.leaf)
                ]
        return sorted(set(positions))

    def _rows(self, origin: str, positions: Sequence[int]) -> Iterator[Any]:
        rows = select(records).where(records.c.origin == origin).order_by(records.c.position)
        for start in range(0, len(positions), _PAGE):
            with self.database.reading() as connection:
                page = connection.execute(rows.where(records.c.position.in_(positions[start : start + _PAGE]))).all()
            yield from page

    def _write(
        self,
        folder: Path,
        note: bytes,
        links: list[Link],
        proven: Iterable[tuple[Any, list[bytes] | None]],
        *,
        excerpt: bool = False,
    ) -> None:
        (folder / bundle.EVIDENCE).mkdir(parents=True)
        (folder / bundle.CHECKPOINT).write_bytes(note)
        if links:
            (folder / bundle.LINKS).write_bytes(
                b"".join(_line({"checkpoint": link.note.decode()}, link.proof) for link in links)
            )
        withhold = self.selection.withhold_positions
        pictures = _Pictures(self.database, self.blobs, Checkpoint.claimed(note).origin, folder / bundle.EVIDENCE)
        with contextlib.ExitStack() as stack:
            names = [bundle.RECORDS, bundle.PROOFS if excerpt or not self.selection.whole else bundle.LEAVES]
            names += [] if withhold else [bundle.DISCLOSURES]
            files = {name: stack.enter_context((folder / name).open("wb")) for name in names}
            for row, proof in proven:
                files[bundle.RECORDS].write(row.leaf + b"\n")
                if proof is None:
                    files[bundle.LEAVES].write(leaf_hash(row.leaf).hex().encode() + b"\n")
                else:
                    files[bundle.PROOFS].write(_line({"index": row.position}, proof))
                    self.found.add(row.incident)
                self.totals.records += 1
                if not withhold:  # a picture shows the positions too
                    files[bundle.DISCLOSURES].write(row.disclosures)
                    pictures.take(row)
        if pictures.awaited:
            (folder / bundle.AWAITED).write_text("".join(f"{digest}\n" for digest in sorted(pictures.awaited)))
        self.totals.logs += 1
        self.totals.pictures += len(pictures.copied)
        self.totals.missing_pictures += sorted(pictures.missing)


class _Pictures:
    def __init__(self, database: Database, blobs: Blobs, origin: str, folder: Path) -> None:
        self._database, self._blobs, self._origin, self._folder = database, blobs, origin, folder
        self.copied: set[str] = set()
        self.awaited: set[str] = set()
        self.missing: set[str] = set()

    def take(self, row: Any) -> None:
        if row.kind == "evidence.removed":
            self.missing -= removed_evidence(row.leaf)
        for digest in set(named_evidence(row.leaf)) - self.copied - self.awaited:
            with self._database.reading() as connection:
                need = need_of(connection, self._origin, digest)
            if need in (None, *ASHORE):  # ashore, a site's log gets only the pictures that this site delivered
                self._copy(digest)
            else:
                (self.missing if need == Need.GONE else self.awaited).add(digest)

    def _copy(self, digest: str) -> None:
        try:
            with self._blobs.open(digest) as source, (self._folder / digest).open("xb") as copy:
                shutil.copyfileobj(source, copy)
            self.copied.add(digest)
        except FileNotFoundError:
            self.missing.add(digest)


def disclosures_of(database: Database, record_ids: Collection[str], incidents: Collection[str]) -> bytes:
    """The salts and positions that a bundle withheld, for some records or incidents."""
    with database.reading() as connection:
        rows = [row for table in (jumped, records) for row in _named(connection, table, record_ids, incidents)]
    if unknown := {*record_ids, *incidents} - {name for row in rows for name in (row.id, row.incident)}:
        raise InputError(f"the store has no record or incident {', '.join(sorted(unknown))}")
    return b"".join({row.id: row.disclosures for row in rows}.values())


def _named(
    connection: Connection, table: Table, record_ids: Collection[str], incidents: Collection[str]
) -> Iterable[Any]:
    return connection.execute(select(table).where(table.c.id.in_(record_ids) | table.c.incident.in_(incidents)))


def _proven(link: Link, tree: Proofs) -> Link:
    size = Checkpoint.claimed(link.note).size
    return Link(link.note, tree.consistency_proof(size)) if size <= tree.size else link


def _line(fields: dict[str, object], proof: Sequence[bytes] | None) -> bytes:
    proven = {} if proof is None else {"proof": [b64encode(node).decode() for node in proof]}
    return orjson.dumps(fields | proven, option=orjson.OPT_APPEND_NEWLINE)
