"""Checks a whole store in place: the signed bytes, every checkpoint, and all that queries rely on."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from sqlalchemy import Connection, Table, select

from keelwatch.core.errors import InputError, KeelwatchError, StoreError, VerificationError
from keelwatch.core.ids import digest_of
from keelwatch.evidence.checkpoint import Checkpoint
from keelwatch.evidence.contents import Contents
from keelwatch.evidence.history import History
from keelwatch.evidence.merkle import Frontier, leaf_hash
from keelwatch.evidence.record import MALFORMED, read_record
from keelwatch.evidence.trust import Trust
from keelwatch.evidence.verdict import Verdict
from keelwatch.store.blobs import Blobs
from keelwatch.store.database import Database
from keelwatch.store.links import checkpoint_and_links
from keelwatch.store.listings import listing_faults
from keelwatch.store.log import first_key, head_of, origins, record_count, stored_rows
from keelwatch.store.log_loss import describe_unrecorded_losses
from keelwatch.store.proving import stored_keyring, verify_jumped, verify_tail
from keelwatch.store.schema import checkpoints, jumped, logs, records, transfers, witnessed
from keelwatch.store.transfers import ASHORE, Need

_PAGE = 2000


def audit(database: Database, blobs: Blobs, trust: Trust | None, *, ashore: bool = False) -> Iterator[Verdict]:
    """Without `trust`, the store's own keys are believed, and whoever replaced those too is not caught."""
    misfiled = defaultdict(list)
    with database.snapshot() as connection:
        filed = set(connection.scalars(select(records.c.origin).distinct()))
        listed = set(connection.scalars(select(logs.c.origin)))
        for origin, fault in listing_faults(connection):
            misfiled[origin].append(fault)
    for origin, description in describe_unrecorded_losses(database).items():
        misfiled[origin].append(description)
    trusted = {key.name for key in trust.sites} if trust else set()
    # One ship's store may be held against the whole fleet's trust file.
    expected = trusted if ashore or not trusted & listed else set()
    for origin in sorted({*listed, *filed, *expected, *misfiled}):
        verdict = Verdict(origin)
        try:
            if origin not in listed:
                raise VerificationError("the log has been removed from the store's list of logs, or was never in it")
            _Audit(database, blobs, verdict).run(trust)
        except (VerificationError, InputError, StoreError, *MALFORMED) as error:
            origins(database)  # a database that has merely gone away must not look like a forgery
            named = isinstance(error, KeelwatchError)  # SQLite takes a value of any type in any column
            verdict.faults.insert(0, str(error) if named else f"a row holds what Keelwatch never writes: {error}")
        for fault in misfiled[origin]:
            verdict.fail(fault)
        yield verdict


class _Audit:
    def __init__(self, database: Database, blobs: Blobs, verdict: Verdict) -> None:
        self._database, self._blobs, self._verdict, self._origin = database, blobs, verdict, verdict.origin
        self._contents = Contents(verdict, self._digest_of, "record {}")

    def run(self, trust: Trust | None) -> None:
        origin, verdict = self._origin, self._verdict
        with self._database.snapshot() as connection:
            latest, count = head_of(connection, origin), record_count(connection, origin)
            note, links = checkpoint_and_links(connection, origin, latest)
            history = History(note, links, trust or Trust((first_key(connection, origin),)))
            if (history.checkpoint.origin, history.checkpoint.size) != (origin, latest.size):
                raise VerificationError("its checkpoint is filed under another log or size than its signed one")
            verdict.signed_records = history.checkpoint.size
            if count < verdict.signed_records:
                raise VerificationError(f"the store holds {count} records, but {verdict.signed_records} were signed")
            verify_tail(connection, history.keyring, origin)
            self._check_jumped(connection)
            coming = (transfers.c.origin == origin) & transfers.c.need.not_in((*ASHORE, Need.GONE))
            awaited = set(connection.scalars(select(transfers.c.digest).where(coming)))
        self._replay(history, count)
        history.judge(verdict)
        self._contents.finish(awaited, withheld=False)

    def _replay(self, history: History, count: int) -> None:
        signed, seen = (_Notes(self._database, table, self._origin) for table in (checkpoints, witnessed))
        tree, size, agreed = Frontier(), history.checkpoint.size, 0
        rows = stored_rows(self._database, self._origin, count)
        while True:
            stops = [stop for stop in (signed.size, seen.size) if stop >= tree.size]
            end = min(count, tree.size + _PAGE, *stops)
            history.grow(tree, [self._leaf(next(rows, None), position) for position in range(tree.size, end)])
            here = Checkpoint(self._origin, tree.size, tree.root())
            if tree.size == signed.size:
                stored = signed.take()
                # The head's signature vouches for every root before it, so theirs need no checking.
                if Checkpoint.claimed(stored.note) != here or (tree.size == size and here != history.checkpoint):
                    raise _changed(agreed, tree.size)
                if stored.frontier != tree.packed():
                    self._verdict.fail(f"the stored edge of the tree at {tree.size} records was changed")
                agreed = tree.size
            if tree.size == seen.size and Checkpoint.claimed(seen.take().note) != here:
                raise VerificationError(f"the first {tree.size} records are not those that shore saw")
            if tree.size == count:
                break
        if agreed < size:
            raise VerificationError("its checkpoint was removed during the audit")

    def _leaf(self, row: Any, position: int) -> bytes:
        if row is None or row.position != position:
            raise VerificationError(f"record {position + 1} was deleted")
        self._check_row(row)
        self._contents.check(row.leaf)
        return leaf_hash(row.leaf)

    def _check_jumped(self, connection: Connection) -> None:
        keyring = stored_keyring(connection, self._origin)
        for row in connection.execute(select(jumped).where(jumped.c.origin == self._origin)).all():
            try:
                verify_jumped(connection, keyring, row)
            except VerificationError as error:
                self._contents.fail(f"came ahead of the backlog, and was changed: {error}", row.position + 1)
            self._check_row(row)

    def _check_row(self, row: Any) -> None:
        try:
            record = read_record(self._origin, row.leaf, row.disclosures)
        except VerificationError as error:
            self._contents.fail(str(error), row.position + 1)
            return
        if record != row[2 : 2 + len(record)]:
            differing = " and ".join(name for name, signed in record._asdict().items() if signed != getattr(row, name))
            self._contents.fail(f"is filed under another {differing} than its signed one", row.position + 1)
        self._verdict.positions += row.disclosures.count(b"\n")

    def _digest_of(self, digest: str) -> str | None:
        try:
            with self._blobs.open(digest) as file:
                return digest_of(file)
        except FileNotFoundError:
            return None


class _Notes:
    """A log's rows of one table, by rising size, a page at a time."""

    def __init__(self, database: Database, table: Table, origin: str) -> None:
        self._database, self._table = database, table
        self._rows = select(table).where(table.c.origin == origin).order_by(table.c.size).limit(_PAGE)
        self._load(-1)

    def take(self) -> Any:
        row = self._page.pop()
        if self._page:
            self.size = self._page[-1].size
        else:
            self._load(row.size)
        return row

    def _load(self, after: int) -> None:
        with self._database.reading() as connection:
            self._page = list(connection.execute(self._rows.where(self._table.c.size > after)))[::-1]
        self.size = self._page[-1].size if self._page else -1


def _changed(agreed: int, size: int) -> VerificationError:
    which = f"record {size}" if size == agreed + 1 else f"one of records {agreed + 1} to {size}"
    return VerificationError(f"{which} was edited or moved: the records do not give the signed root")
