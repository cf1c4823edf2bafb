"""A log that has lost records which it had signed never forks silently."""

import json
import shutil

import pytest

from keelwatch.evidence.checkpoint import Checkpoint
from keelwatch.runtime.embedded import Recorder
from keelwatch.runtime.site_store import SiteStore
from keelwatch.store.log import LogWriter, head, stored_records
from tests.support import KEY, ORIGIN, event, keelwatch


def append_records(store, sequences):
    recorder = Recorder(store.database, KEY)
    for sequence in sequences:
        recorder.take([event(sequence)])
        recorder.flush()


def read_records(store):
    return [json.loads(row.leaf) for row in stored_records(store.database, ORIGIN, head(store.database, ORIGIN).size)]


@pytest.fixture
def crashed(tmp_path):
    """The files of a store with 12 records as kill -9 leaves them, and its last checkpoint."""
    store = SiteStore.open(tmp_path / "running", create=True)
    append_records(store, range(12))
    shutil.copytree(store.folder, tmp_path / "crashed", ignore=shutil.ignore_patterns("*-shm"))
    return tmp_path / "crashed", head(store.database, ORIGIN).note


@pytest.mark.parametrize("damage", ["4 bytes", "emptied"])
def test_a_damaged_wal_fails_the_audit_and_is_then_declared_once(crashed, tmp_path, damage):
    directory, lost_note = crashed
    wal = bytearray((directory / "log.sqlite-wal").read_bytes())
    middle = len(wal) * 3 // 4
    wal[middle : middle + 4] = b"\xde\xad\xbe\xef"
    (directory / "log.sqlite-wal").write_bytes(wal if damage == "4 bytes" else b"")
    audit = keelwatch("log", "audit", "--store", directory)
    assert (audit.status, "it had signed 12, and held" in audit.out) == (1, True)

    store = SiteStore.open(directory, create=False)
    LogWriter(store.database, KEY)  # a writer that records nothing must not erase the proof
    assert keelwatch("log", "audit", "--store", directory).status == 1
    append_records(store, range(100, 120))
    append_records(store, [120])
    records = read_records(store)
    (loss,) = [record["body"] for record in records if record["kind"] == "log.records_lost"]
    (fault,) = [record["body"] for record in records if record["kind"] == "incident.opened"]
    assert (loss["checkpoint"].encode(), loss["signed"], fault["cause"]) == (lost_note, 12, "records_lost")
    assert Checkpoint.verified(loss["checkpoint"].encode(), [KEY.verifier]).size > loss["remaining"]
    assert len(records) == loss["remaining"] + 2 + 21

    assert keelwatch("log", "export", "--store", directory, "--out", tmp_path / "bundle").status == 0
    verified = keelwatch("log", "verify", tmp_path / "bundle", "--key", KEY.verifier, "--json")
    assert (verified.status, "had signed 12 records when it found only" in verified.err) == (3, True)
    assert verified.lines()[0]["declared_losses"] == [{"signed_records": 12, "remaining_records": loss["remaining"]}]


@pytest.mark.parametrize("checkpoint_file", ["intact", "damaged", "missing"])
def test_a_crash_that_lost_nothing_declares_nothing(crashed, checkpoint_file):
    directory, _ = crashed
    (path,) = (directory / "checkpoints").iterdir()
    if checkpoint_file == "damaged":
        path.write_bytes(path.read_bytes()[:40])
    if checkpoint_file == "missing":
        path.unlink()
    store = SiteStore.open(directory, create=False)
    append_records(store, [12])
    assert {record["kind"] for record in read_records(store)} == {"heartbeat"}
    assert keelwatch("log", "audit", "--store", directory).status == 0
