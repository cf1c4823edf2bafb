"""Appends to a log and reads it back. Records and their checkpoint commit together or not at all."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import orjson
from sqlalchemy import Connection, Table, bindparam, func, insert, select, text

from keelwatch.core.errors import StoreError, VerificationError
from keelwatch.evidence.checkpoint import Checkpoint
from keelwatch.evidence.keyring import Keyring
from keelwatch.evidence.merkle import Frontier, leaf_hash
from keelwatch.evidence.note import SigningKey, VerifierKey
from keelwatch.evidence.record import MALFORMED, Record
from keelwatch.store.database import Database, call_after_commit, insert_rows
from keelwatch.store.incidents import index_incidents
from keelwatch.store.schema import checkpoints, handovers, logs, records, witnessed

_PAGE = 2000
_LONGEST_BATCH = 500
"""A proof rehashes the records since the nearest checkpoint, so none may be far off."""
# These run for every batch and every call from a site, and building one costs more than running it.
_AMONG = {
    "sqlite": text("SELECT id FROM records WHERE id IN (SELECT value FROM json_each(:ids))"),
    "postgresql": text(
        "SELECT id FROM records WHERE id = ANY(ARRAY(SELECT json_array_elements_text(CAST(:ids AS json))))"
    ),
}
_LAST_POSITION = select(func.max(records.c.position)).where(records.c.origin == bindparam("origin"))
_LATEST = {
    table: select(table)
    .where(table.c.origin == bindparam("origin"), table.c.size <= bindparam("at_most"))
    .order_by(table.c.size.desc())
    .limit(1)
    for table in (checkpoints, witnessed)
}
_FIRST_KEY = select(logs.c.verifier_key).where(logs.c.origin == bindparam("origin"))
_HANDOVERS = select(handovers).where(handovers.c.origin == bindparam("origin")).order_by(handovers.c.size)
_ADD_CHECKPOINT = insert(checkpoints)


@dataclass(frozen=True)
class Head:
    size: int
    note: bytes
    frontier: bytes


class Stored(NamedTuple):
    position: int
    incident: str | None
    leaf: bytes
    disclosures: bytes


class LogWriter:
    """Any number of writers may share a log: each extends the head that it finds under the lock."""

    def __init__(self, database: Database, key: SigningKey) -> None:
        self._database, self.key, self._origin = database, key, key.verifier.name
        self._own_head: Head | None = None
        with database.writing(self._origin) as connection:
            self._keep_lost_checkpoint(connection)
            if connection.scalar(select(logs.c.origin).where(logs.c.origin == self._origin)):
                self._take_current_key(connection)
            else:
                connection.execute(insert(logs), {"origin": self._origin, "verifier_key": str(key.verifier)})
                self._sign(connection, Frontier())

    def append(self, batch: Sequence[Record]) -> int:
        """Make the records durable, passing over those already there, and return how many were new."""
        with self._database.writing(self._origin) as connection:
            return self.append_within(connection, batch)

    def append_within(self, connection: Connection, batch: Sequence[Record]) -> int:
        """As part of a transaction that the caller began with `database.writing(origin)`."""
        fresh = {record.id: record for record in reversed(batch)}
        order = list(dict.fromkeys(record.id for record in batch))
        known = known_ids(connection, order)
        if new := [fresh[name] for name in order if name not in known]:
            tree = self._genuine_tree(connection)
            for start in range(0, len(new), _LONGEST_BATCH):
                self._extend(connection, tree, new[start : start + _LONGEST_BATCH])
                self._sign(connection, tree)
        return len(new)

    def get_latest_note(self) -> bytes | None:
        """Return the checkpoint that this writer signed last, if it has signed any."""
        return self._own_head.note if self._own_head else None

    def hand_over(self, successor: SigningKey, announcement: Record) -> None:
        """Add the old key's last record, and a checkpoint that both keys sign."""
        with self._database.writing(self._origin) as connection:
            tree = self._genuine_tree(connection)
            self._extend(connection, tree, [announcement])
            handover = Checkpoint(self._origin, tree.size, tree.root(), successor.verifier).text
            row = {"origin": self._origin, "size": tree.size}
            row["note"] = self.key.sign(handover) + successor.signature_line(handover)
            connection.execute(insert(handovers), row)
            connection.execute(insert(checkpoints), row | {"frontier": tree.packed()})

    def _keep_lost_checkpoint(self, connection: Connection) -> None:
        """Before anything is signed, which would replace the only proof of the loss. See `log_loss`."""
        files = self._database.checkpoint_files
        note = files.read_latest(self._origin) if files else None
        if files and note and not contains_checkpoint(connection, note):
            files.keep_as_lost(self._origin, record_count(connection, self._origin))

    def _extend(self, connection: Connection, tree: Frontier, batch: Sequence[Record]) -> None:
        placed = list(enumerate(batch, tree.size))
        insert_records(connection, self._origin, placed)
        index_incidents(connection, self._origin, placed, own=True)
        tree.extend([leaf_hash(record.leaf) for record in batch])

    def _take_current_key(self, connection: Connection) -> None:
        if (current := current_key(connection, self._origin)) != self.key.verifier:
            if not (successor := self.key.find_successor(current)):
                raise StoreError(f"the log {self._origin} is signed with another key, {current}; restore that key")
            self.key = successor

    def _genuine_tree(self, connection: Connection) -> Frontier:
        """Never build on a head that this key did not sign: that would launder a forgery."""
        latest = head_of(connection, self._origin)
        try:
            tree = Frontier(latest.size, latest.frontier)
            if latest != self._own_head:
                self._take_current_key(connection)
                signed = Checkpoint.verified(latest.note, [self.key.verifier])
                if signed != Checkpoint(self._origin, tree.size, tree.root()):
                    raise VerificationError("its tree does not match its checkpoint")
        except VerificationError as error:
            raise StoreError(f"the log {self._origin} was altered, so nothing more is signed: {error}") from error
        return tree

    def _sign(self, connection: Connection, tree: Frontier) -> None:
        note = Checkpoint(self._origin, tree.size, tree.root()).signed(self.key)
        self._own_head = Head(tree.size, note, tree.packed())
        connection.execute(_ADD_CHECKPOINT, {"origin": self._origin} | vars(self._own_head))
        if files := self._database.checkpoint_files:
            call_after_commit(connection, partial(files.save_latest, self._origin, note))


def contains_checkpoint(connection: Connection, note: bytes) -> bool:
    """Return whether the log still has the checkpoint, and as many records as that covers."""
    expected = Checkpoint.claimed(note)
    if expected.size == 0:
        return True
    row = latest_row(connection, checkpoints, expected.origin, expected.size)
    return row is not None and row.note == note and record_count(connection, expected.origin) >= expected.size


def insert_records(connection: Connection, origin: str, placed: Iterable[tuple[int, Record]]) -> None:
    insert_rows(connection, records, ((origin, position, *record) for position, record in placed))


def known_ids(connection: Connection, ids: Sequence[str]) -> set[str]:
    return set(connection.scalars(_AMONG[connection.dialect.name], {"ids": orjson.dumps(ids).decode()}))


def named_evidence(leaf: bytes) -> list[str]:
    try:
        return [str(digest) for digest in orjson.loads(leaf)["evidence"]]
    except MALFORMED:
        return []  # a damaged record is for the verifier to name


def removed_evidence(leaf: bytes) -> set[str]:
    """Of an `evidence.removed` record."""
    try:
        return set(orjson.loads(leaf)["body"]["removed"])
    except MALFORMED:
        return set()


def first_key(connection: Connection, origin: str) -> VerifierKey:
    return VerifierKey.parse(connection.scalar(_FIRST_KEY, {"origin": origin}) or "")


def handover_notes(connection: Connection, origin: str) -> dict[int, bytes]:
    """By size, rising."""
    return {row.size: row.note for row in connection.execute(_HANDOVERS, {"origin": origin})}


def current_key(connection: Connection, origin: str) -> VerifierKey:
    first = first_key(connection, origin)
    followed = Keyring([first], handover_notes(connection, origin).values()).handovers
    return (followed[-1].successor if followed else None) or first


def origins(database: Database) -> list[str]:
    with database.reading() as connection:
        return list(connection.scalars(select(logs.c.origin).order_by(logs.c.origin)))


def verifier_keys(database: Database) -> list[VerifierKey]:
    """Each log's key as of now."""
    names = origins(database)
    with database.reading() as connection:
        return [current_key(connection, origin) for origin in names]


def head(database: Database, origin: str) -> Head:
    with database.reading() as connection:
        return head_of(connection, origin)


def head_of(connection: Connection, origin: str, at_most: int | None = None) -> Head:
    if (row := latest_row(connection, checkpoints, origin, at_most)) is None:
        raise StoreError(f"the log {origin} has lost its checkpoints; restore the database from a backup")
    return Head(row.size, row.note, row.frontier)


def last_witnessed(connection: Connection, origin: str, at_most: int | None = None) -> bytes | None:
    """The largest checkpoint that shore has countersigned, with that cosignature."""
    row = latest_row(connection, witnessed, origin, at_most)
    return row.note if row else None


def record_count(connection: Connection, origin: str) -> int:
    """Ashore this can pass the head, while the rest of a site's batch is on its way."""
    last: int | None = connection.scalar(_LAST_POSITION, {"origin": origin})
    return 0 if last is None else last + 1


def stored_rows(database: Database, origin: str, size: int) -> Iterator[Any]:
    """The rows of the first `size` records, a page at a time, so that no transaction stays open."""
    rows = select(records).where(records.c.origin == origin, records.c.position < size).order_by(records.c.position)
    page: Sequence[Any] = ()
    while True:
        with database.reading() as connection:
            rest = rows.where(records.c.position > page[-1].position) if page else rows
            page = connection.execute(rest.limit(_PAGE)).all()
        yield from page
        if len(page) < _PAGE:
            return


def stored_records(database: Database, origin: str, size: int) -> Iterator[Stored]:
    return (Stored(r.position, r.incident, r.leaf, r.disclosures) for r in stored_rows(database, origin, size))


def latest_row(connection: Connection, table: Table, origin: str, at_most: int | None) -> Any:
    return connection.execute(
        _LATEST[table], {"origin": origin, "at_most": 2**62 if at_most is None else at_most}
    ).first()
