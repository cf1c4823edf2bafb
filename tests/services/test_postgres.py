import json
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from keelwatch.core.errors import StoreError
from keelwatch.services.signing import site_key
from keelwatch.services.stores import open_database
from keelwatch.signer.stage import Signer
from keelwatch.store.log import LogWriter
from keelwatch.store.roles import require_append_only
from tests.support import event, keelwatch


@pytest.fixture(scope="module")
def site(deploy):
    return deploy("roles")


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE records SET kind = 'x'",
        "DELETE FROM records",
        "TRUNCATE records",
        "DROP TABLE records",
        "DELETE FROM checkpoints",
        "UPDATE logs SET verifier_key = 'x'",
        "DELETE FROM alembic_version",
    ],
)
def test_the_applications_role_cannot_change_what_is_written(site, postgres, statement):
    with postgres.connect("keelwatch", site.name) as connection, pytest.raises(psycopg.errors.InsufficientPrivilege):
        connection.execute(statement)


def test_a_signer_refuses_a_role_that_could(site):
    with pytest.raises(StoreError, match="can change records"):
        require_append_only(site.config.database.owner.open())


def test_rival_signers_never_fork_the_log(site, postgres):
    key = site_key(site.config.sites[0])

    def sign(offset):
        database = open_database(site.config)
        writer, added = LogWriter(database, key), 0
        for batch in range(20):
            events = [event(batch * 10 + offset + n) for n in range(10)]
            for one in events:
                one.at.origin = key.verifier.name
            added += writer.append([Signer(key).record(one, offset) for one in events])
        database.close()
        return added

    with ThreadPoolExecutor() as pool:
        assert sum(pool.map(sign, (0, 3, 7))) == 207
    assert sorted(record["sequence"] for record in site.verified_records()) == list(range(207))
    rival = "INSERT INTO records SELECT origin, position, 'rival', kind, sensor, 0, NULL, leaf, '' FROM records LIMIT 1"
    with postgres.connect("keelwatch", site.name) as connection, pytest.raises(psycopg.errors.UniqueViolation):
        connection.execute(rival)


def test_setup_again_changes_no_key_and_replaces_no_lost_one(site):
    key_file = site.config.sites[1].key_file
    before = key_file.read_text()
    assert keelwatch("service", "setup", "--config", site.file).status == 0
    assert key_file.read_text() == before
    key_file.unlink()
    result = keelwatch("service", "setup", "--config", site.file)
    assert (result.status, "restore it" in result.err, key_file.exists()) == (2, True, False)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"ingest": {"listen": "0.0.0.0:7070"}}, "needs tls"),
        ({"database": {"url": "postgresql://app:hunter2@127.0.0.1/x"}}, "password_file"),
        ({"kafka": {"sasl": {"mechanism": "PLAIN", "username": "a", "password_file": "p"}}}, "unencrypted"),
        ({"stale_seconds": 3}, "stale_seconds"),
        ({"evidence": {}}, "either folder or bucket"),
    ],
)
def test_unsafe_or_misspelt_settings_are_refused_by_name(site, tmp_path, change, message):
    (tmp_path / "services.yaml").write_text(json.dumps(site.settings | change))
    result = keelwatch("service", "setup", "--config", tmp_path / "services.yaml")
    assert (result.status, message in result.err, "hunter2" in result.err) == (2, True, False)
