import contextlib
import sqlite3

from keelwatch.evidence.trust import Trust
from keelwatch.signer.stage import Signer
from keelwatch.store.audit import audit
from keelwatch.store.blobs import FolderBlobs
from keelwatch.store.log import LogWriter
from keelwatch.store.settings import Postgres
from stack.deployment import KEELWATCH
from stack.servers import HOST, Process, fetch, free_port
from tests.fleet.support import Shore, on_postgres
from tests.store.conftest import released  # noqa: F401 - a fixture
from tests.support import KEY, event, keelwatch


def test_the_tables_and_the_keys_can_be_made_apart(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "`keelwatch shore setup` writes one" in keelwatch("shore", "check").err
    assert keelwatch("shore", "setup", "--no-keys").status == keelwatch("shore", "check").status == 0
    assert "holds no keys" in keelwatch("shore", "sites").err
    assert keelwatch("shore", "keys", "--out", "shore-keys").status == keelwatch("shore", "sites").status == 0
    assert {file.stat().st_mode & 0o777 for file in tmp_path.glob("shore-keys/*")} == {0o600}
    (tmp_path / "shore.yaml").write_text("keys: k\nstore: s\napi: {listen: '0.0.0.0:8080'}\n")
    assert "tokens would travel unencrypted" in keelwatch("shore", "check").err


def test_metrics_can_be_kept_off_the_public_port(tmp_path):
    shore, port = Shore(tmp_path / "shore"), free_port()
    run = [*KEELWATCH, "shore", "run", "--config", shore.file, "--health", f"{HOST}:{port}"]
    server = Process("shore", tmp_path, run, shore.web_port, "/readyz").start()
    try:
        server.wait()
        metrics, public = fetch(port, "/metrics")[1], fetch(shore.web_port, "/metrics")[1]
    finally:
        assert server.stop() == 0
    assert {'keelwatch_shore_conflicts_total{kind="fork"} 0.0', "keelwatch_shore_ready 1.0"} <= {*metrics.splitlines()}
    assert "keelwatch_shore" not in public


def test_a_database_of_the_first_release_migrates_on_postgres(postgres, released):  # noqa: F811
    settings = Postgres.model_validate(on_postgres(postgres, "released")["database"], context={"folder": released})
    with contextlib.closing(settings.owner.open()) as owner:
        owner.migrate("0001")
        with contextlib.closing(sqlite3.connect(released / "store/log.sqlite")) as old, owner.reading() as connection:
            for table in ("logs", "records", "checkpoints"):
                rows = old.execute(f"SELECT * FROM {table}").fetchall()
                connection.exec_driver_sql(f"INSERT INTO {table} VALUES ({', '.join(['%s'] * len(rows[0]))})", rows)
    settings.set_up()
    with contextlib.closing(settings.open()) as database:
        LogWriter(database, KEY).append([Signer(KEY).record(event(1), 0)])
        (verdict,) = audit(database, FolderBlobs(released / "store/evidence"), Trust((KEY.verifier,)))
    assert (verdict.status, verdict.records, verdict.incidents) == ("verified", 11, {"vessel_fire": 2})
