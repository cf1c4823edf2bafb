import json
import sqlite3
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from hypothesis import given
from hypothesis import strategies as st

from keelwatch.core.errors import StoreError
from keelwatch.evidence.checkpoint import Checkpoint
from keelwatch.evidence.merkle import Frontier, leaf_hash
from keelwatch.evidence.note import SigningKey
from keelwatch.runtime.site_store import SiteStore
from keelwatch.signer.stage import Signer
from keelwatch.store import console_schema, schema  # noqa: F401 - the first adds its tables to the second's
from keelwatch.store.log import LogWriter, head, stored_records
from tests.support import KEY, ORIGIN, event, seen


def records(numbers):
    return [Signer(KEY).record(event(n), logged_at_us=0) for n in numbers]


@pytest.fixture
def store(tmp_path):
    return SiteStore.open(tmp_path / "store", create=True)


def tamper(store, *statements):
    with sqlite3.connect(store.folder / "log.sqlite") as connection:
        for statement in statements:
            connection.execute(statement)


@given(batches=st.lists(st.lists(st.integers(0, 20), max_size=6), max_size=5))
def test_redelivery_adds_nothing_whichever_writer_gets_it(tmp_path_factory, batches):
    database = SiteStore.open(tmp_path_factory.mktemp("store"), create=True).database
    writers = [LogWriter(database, KEY), LogWriter(database, KEY)]
    added = sum(writers[n % 2].append(records(batch)) for n, batch in enumerate(batches))
    expected, tree = records(dict.fromkeys(n for batch in batches for n in batch)), Frontier()
    for record in expected:
        tree.append(leaf_hash(record.leaf))
    assert [stored.leaf for stored in stored_records(database, ORIGIN, added)] == [record.leaf for record in expected]
    assert Checkpoint.verified(head(database, ORIGIN).note, [KEY.verifier]) == Checkpoint(
        ORIGIN, len(expected), tree.root()
    )
    database.close()


def test_the_envelope_never_changes():
    """Stored records must open for ever, and a replay must give the same bytes."""
    record = Signer(KEY).record(
        event(3, "observation", targets=[seen("vessel", (1, 2.25, 30, 40))]), 1_800_000_000_000_000
    )
    assert record.leaf == (
        b'{"body":{"targets":[{"confidence":0.9,"hash":"627e461969a0000197bed99aabdb46df2832e5bd087247044e6867'
        b'd16b513441","label":"vessel"}]},"epoch":1,"evidence":[],"id":"ef1a6b7947c46c0be7a3e8ad9e6c4cd0","inc'
        b'ident":null,"kind":"observation","logged_at":"2027-01-15T08:00:00.000000Z","observed_at":"1970-01-01'
        b'T00:00:00.000000Z","origin":"test/ship","previous":null,"sensor":"bow","sequence":3,"v":1}'
    )
    assert json.loads(record.disclosures)["position"] == {"box": [1, 2.2, 30, 40]}


def test_a_targets_range_and_bearing_are_sealed_with_its_box():
    target = seen("vessel", (1, 2, 30, 40), sighting={"relative_deg": 12.5, "range_m": 900, "lon_lat": (2.5, 57.1)})
    record = Signer(KEY).record(event(3, "contact.started", targets=[target]), 0)
    sighting = json.loads(record.disclosures)["position"]["sighting"]
    assert (sighting["range_m"], sighting["lat"], b"57.1" in record.leaf) == (900, 57.1, False)


def test_the_migrations_build_the_declared_schema(store):
    with store.database.reading() as connection:
        assert compare_metadata(MigrationContext.configure(connection), [schema.metadata, schema.working]) == []
    assert store.database.revision() == schema.REVISION


@pytest.mark.parametrize(
    "statement", ["UPDATE records SET kind = 'x'", "DELETE FROM records", "DELETE FROM checkpoints"]
)
def test_rows_cannot_be_changed_by_accident(store, statement):
    LogWriter(store.database, KEY).append(records([0]))
    with pytest.raises(sqlite3.IntegrityError, match="append-only"):
        tamper(store, statement)


def test_a_forged_head_is_never_signed(store):
    writer = LogWriter(store.database, KEY)
    writer.append(records([0]))
    tamper(store, "DROP TRIGGER checkpoints_no_update", "UPDATE checkpoints SET frontier = zeroblob(32) WHERE size = 1")
    with pytest.raises(StoreError, match="was altered"):
        writer.append(records([1]))


def test_threads_can_make_several_stores_at_once(tmp_path):
    with ThreadPoolExecutor(3) as pool:
        stores = pool.map(lambda name: SiteStore.open(tmp_path / name, create=True), "abc")
    assert [store.database.revision() for store in stores] == [schema.REVISION] * 3


def test_a_log_keeps_its_key(store):
    LogWriter(store.database, store.key())
    assert stat.S_IMODE((store.folder / "signing.key").stat().st_mode) == 0o600
    with pytest.raises(StoreError, match="another key"):
        LogWriter(store.database, SigningKey(store.key().verifier.name, bytes(32)))
    (store.folder / "signing.key").unlink()
    with pytest.raises(StoreError, match="restore the signing key"):
        store.key()


def test_a_store_from_a_newer_release_is_left_alone(store):
    tamper(store, "UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(StoreError, match="newer Keelwatch"):
        SiteStore.open(store.folder, create=False)


def test_a_file_that_is_no_database_is_named(tmp_path):
    (tmp_path / "log.sqlite").write_bytes(b"not a database" * 100)
    with pytest.raises(StoreError, match="not a database"):
        SiteStore.open(tmp_path, create=False)


def test_a_digest_cannot_name_another_file(store):
    with pytest.raises(FileNotFoundError):
        store.blobs.open("../signing.key")
