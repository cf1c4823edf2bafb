from pathlib import Path

import pytest

from keelwatch.evidence.checkpoint import Checkpoint
from keelwatch.runtime.site_store import SiteStore
from keelwatch.signer.stage import Signer
from keelwatch.store.log import LogWriter, head
from tests.support import KEY, ORIGIN, event, keelwatch


@pytest.fixture
def store(released):
    return SiteStore.open(released / "store", create=False)


def append(writer, sequence):
    writer.append([Signer(KEY).record(event(sequence), 0)])


def rotate(store, *options):
    return keelwatch("log", "rotate", "--store", store.folder, *options)


def verified(store, bundle):
    keelwatch("log", "export", "--store", store.folder, "--out", bundle)
    (verdict,) = keelwatch("log", "verify", bundle, "--key", KEY.verifier, "--json").lines()
    return verdict["status"], verdict["records"], verdict["key_changes"]


def test_a_running_writer_follows_and_the_old_key_signs_nothing_more(store, tmp_path):
    running = LogWriter(store.database, store.key())
    new = rotate(store).out.strip()
    append(running, 1)
    assert (str(running.key.verifier), verified(store, tmp_path / "after")) == (new, ("verified", 12, 1))
    (checkpoint,) = tmp_path.glob("after/*/checkpoint")
    checkpoint.write_bytes(Checkpoint.claimed(head(store.database, ORIGIN).note).signed(KEY))
    assert "did not hold this log" in keelwatch("log", "verify", tmp_path / "after", "--key", KEY.verifier).out


@pytest.mark.parametrize(("owner", "step"), [(LogWriter, "hand_over"), (Path, "replace")])
def test_a_rotation_that_breaks_off_loses_nothing_and_can_be_finished(store, tmp_path, monkeypatch, owner, step):
    def power_cut(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(owner, step, power_cut)
        assert rotate(store).status == 130
    append(LogWriter(store.database, store.key()), 1)
    assert rotate(store).out.strip() == str(store.key().verifier)
    assert verified(store, tmp_path / "after") == ("verified", 12, 1)


def test_a_key_that_is_read_only_is_rotated_to_one_put_beside_it(store, tmp_path, monkeypatch):
    assert rotate(store, "--prepare", store.folder / "signing.key.next").status == 0
    monkeypatch.setattr("os.access", lambda *_, **__: False)  # modes do not bind root
    result = rotate(store)
    assert (result.status, "replace it with signing.key.next" in result.err) == (0, True)
    assert store.key().verifier == KEY.verifier
    append(LogWriter(store.database, store.key()), 1)
    assert verified(store, tmp_path / "after") == ("verified", 12, 1)
