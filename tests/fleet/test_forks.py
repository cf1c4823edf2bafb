"""A site that contradicts itself, and the honest ways back."""

import os
import shutil
import sqlite3
import subprocess

import pytest

from keelwatch.core.clock import now_us, utc_text
from keelwatch.core.errors import VerificationError
from keelwatch.evidence.checkpoint import Checkpoint
from keelwatch.shore import conflicts
from keelwatch.store.log import head, last_witnessed
from keelwatch.uplink.identity import Identity
from keelwatch.uplink.link import Refused
from stack.servers import HOST, wait_until
from tests.fleet.support import ADMIN, Ship, on_postgres, picture
from tests.support import keelwatch, records_in


def backed_up(ship, shore, folder):
    assert keelwatch("log", "backup", "--store", ship.folder, "--out", folder).status == 0
    return Ship(folder, shore, ship.site, invited=False)


def verified(shore, ship, folder):
    folder.mkdir()
    bundle = shore.export(folder / "bundle", "--site", ship.site)
    return keelwatch("log", "verify", bundle, "--trust", shore.trust(folder / "trust.yaml"))


@pytest.mark.parametrize(("count", "kind"), [(4, "rollback"), (10, "fork"), (30, "fork")])
def test_a_site_that_re_signs_its_history_is_refused_kept_as_evidence_and_alarmed(shore, ship, tmp_path, count, kind):
    ship.routine(10)
    ship.send()
    (tmp_path / "rewritten").mkdir()
    shutil.copy(ship.folder / "signing.key", tmp_path / "rewritten")
    rewritten = Ship(tmp_path / "rewritten", shore, ship.site, invited=False)
    Identity.read(ship.database, ship.origin).save(rewritten.database, ship.origin)
    rewritten.routine(count)
    for _ in range(2):
        with pytest.raises(VerificationError, match="shore refuses the log"):
            rewritten.send()
    (alarm,) = shore.incidents(ship.site)
    (record,) = shore.archive.story(ADMIN, alarm.id).records
    body = record.record["body"]
    assert (alarm.kind, alarm.severity, alarm.active, body["conflict"]) == ("log_conflict", "critical", True, kind)
    offered, seen = (Checkpoint.verified(body[name].encode(), [ship.key.verifier]) for name in ("offered", "witnessed"))
    assert (offered.size, seen.size, offered.root != seen.root) == (count, 10, True)
    assert head(shore.centre.database, ship.origin).note == head(ship.database, ship.origin).note
    assert shore.archive.site(ADMIN, ship.site).state == "conflict"


def test_a_forked_ship_can_still_cry_fire_and_the_right_store_clears_the_conflict(shore, ship, tmp_path, monkeypatch):
    ship.send()
    restored = backed_up(ship, shore, tmp_path / "backup")
    ship.routine(5)
    ship.send()
    incident = restored.alarm()
    with restored.sending():
        (fire,) = wait_until(lambda: shore.incidents(ship.site, kind=["fire"]), "the alarm")
    assert shore.archive.story(ADMIN, fire.id).records[0].record["body"]["disputed"]["incident"] == incident
    ship.send()
    assert shore.archive.site(ADMIN, ship.site).state == "conflict"
    monkeypatch.setattr(conflicts, "_CALM_US", 0)
    ship.send()
    assert [one.kind for one in shore.incidents(ship.site, active=True)] == ["fire"]


def test_records_altered_aboard_before_shore_saw_them_are_refused(shore, ship):
    ship.routine(6)
    with sqlite3.connect(ship.folder / "log.sqlite") as connection:
        connection.execute("DROP TRIGGER records_no_update")
        connection.execute("UPDATE records SET leaf = CAST(replace(leaf, '1500', '1501') AS BLOB) WHERE position = 2")
    with pytest.raises(VerificationError, match="not those that the site signed"):
        ship.send()
    assert (shore.archive.site(ADMIN, ship.site).copied, shore.incidents(ship.site)[0].kind) == (0, "log_conflict")


def test_a_backup_that_is_no_older_than_shores_copy_simply_goes_on(shore, ship, tmp_path):
    ship.alarm(picture=picture(size=(64, 36)))
    ship.send()
    ship.routine(4)
    restored = backed_up(ship, shore, tmp_path / "backup")
    assert keelwatch("log", "audit", "--store", restored.folder).status == 0
    assert {path.stat().st_mode & 0o077 for path in (restored.folder, restored.folder / "signing.key")} == {0}
    restored.routine(4)
    assert restored.send().standing.copied == 10
    assert verified(shore, ship, tmp_path / "check").status == 0


@pytest.mark.parametrize("mishap", ["restored", "new PC"])
def test_a_new_log_succeeds_the_old_and_hides_nothing(shore, ship, tmp_path, mishap):
    ship.routine(4)
    ship.send()
    folder = tmp_path / "next"
    restored = backed_up(ship, shore, folder) if mishap == "restored" else None
    ship.routine(6)
    ship.send()
    if restored:
        restored.routine(1)
        with pytest.raises(VerificationError):
            restored.send()
    (tmp_path / "token").write_text(shore.command("invite", ship.site).out)
    enrol = ("uplink", "enrol", "--store", folder, "--shore", shore.address, "--token-file", tmp_path / "token")
    assert "of which shore saw 10 records" in keelwatch(*enrol, "--new-log").out
    successor = Ship(folder, shore, ship.site, invited=False)
    successor.routine(2)
    successor.send()
    result = verified(shore, ship, tmp_path / "check")
    assert (result.status, result.out.count("VERIFIED"), f"took over from {ship.origin}" in result.out) == (0, 2, True)
    (told,) = (record["body"] for record in records_in(tmp_path / "check/bundle") if record["kind"] == "log.succeeded")
    assert Checkpoint.claimed(told["witnessed"].encode()).size == 10
    assert (told["local"] and Checkpoint.claimed(told["local"].encode()).size) == (5 if restored else None)
    assert shore.incidents(ship.site, active=True) == []
    assert [one.state for one in shore.incidents(ship.site, kind=["log_succeeded"])] == ["new"]
    with pytest.raises(Refused, match="replaced"):
        ship.send()


def test_shore_follows_rotations_and_the_first_key_still_verifies_everything(shore, ship, tmp_path):
    ship.routine(3)
    ship.send()
    for _ in range(2):
        newest = keelwatch("log", "rotate", "--store", ship.folder).out
        ship.routine(700)
    ship.alarm()
    assert ship.send().standing.copied == 1406
    result = verified(shore, ship, tmp_path / "check")
    assert (result.status, "changed 2 times" in result.out) == (0, True)
    assert keelwatch("log", "verify", tmp_path / "check/bundle", "--key", newest).status == 0


def test_a_stolen_key_is_revoked_and_what_was_witnessed_before_still_verifies(shore, ship, tmp_path, monkeypatch):
    ship.routine(4)
    ship.send()
    stolen_us = now_us() + 3600 * 10**6
    before = shore.export(tmp_path / "before", "--site", ship.site)
    monkeypatch.setattr("keelwatch.shore.witness.now_us", lambda: stolen_us + 10**7)
    ship.routine(3)
    ship.send()
    assert shore.command("revoke", ship.site, "--reason", "theft", "--key-stolen", utc_text(stolen_us)).status == 0
    result = verified(shore, ship, tmp_path / "check")
    assert (result.status, "The first 4 records are known to be from before" in result.out) == (1, True)
    assert keelwatch("log", "verify", before, "--trust", tmp_path / "check/trust.yaml").status == 0
    ship.token_file.write_text(shore.invite(ship.site))
    keelwatch("log", "rotate", "--store", ship.folder)
    with pytest.raises(VerificationError, match="key is revoked"):
        ship.send()


def test_a_shore_restored_from_backup_is_filled_again_and_the_ship_says_so(new_shore, tmp_path):
    shore = new_shore()
    ship = Ship(tmp_path / "ship", shore)
    ship.routine(3)
    ship.send()
    assert keelwatch("log", "backup", "--shore", shore.file, "--out", tmp_path / "backup").status == 0
    keelwatch("log", "rotate", "--store", ship.folder)
    ship.alarm(picture=picture(size=(64, 36)))
    ship.send()
    restored = new_shore("restored", store=str(tmp_path / "backup"), keys=str(tmp_path / "backup/keys"))
    assert ship.send(shore=restored.address).standing.copied == 7
    assert verified(restored, ship, tmp_path / "check").status == 0
    assert records_in(tmp_path / "check/bundle")[-1]["kind"] == "shore.rewound"
    assert [one.kind for one in restored.incidents(ship.site, state=["new"])] == ["log_conflict", "fire"]


def test_a_shore_on_postgres_is_restored_from_a_dump(postgres, new_shore, tmp_path):
    shore = new_shore(**on_postgres(postgres, "dumped"))
    ship = Ship(tmp_path / "ship", shore)
    ship.alarm(picture=picture(size=(64, 36)))
    ship.send()
    database = on_postgres(postgres, "restored")
    login = ["-h", HOST, "-p", str(postgres.port), "-U", "owner"]
    environment = os.environ | {"PGPASSWORD": postgres.passwords["owner"].read_text()}
    dump = subprocess.check_output(["pg_dump", *login, "--format=custom", "dumped"], env=environment)
    subprocess.run(["pg_restore", *login, "-d", "restored"], input=dump, env=environment, check=True)
    shutil.copytree(shore.folder, tmp_path / "restored")
    restored = new_shore("restored", **database)
    ship.routine(3)
    assert ship.send(shore=restored.address).standing.copied == 5
    audited = keelwatch("log", "audit", "--shore", restored.file, "--trust", shore.trust(tmp_path / "trust.yaml"))
    assert (audited.status, "5 records (1 incident), 1 picture" in audited.out) == (0, True)
    assert "pg_dump" in keelwatch("log", "backup", "--shore", shore.file, "--out", tmp_path / "x").err


def test_shores_own_keys_can_be_replaced(new_shore, tmp_path):
    shore = new_shore()
    ship = Ship(tmp_path / "ship", shore)
    incident = ship.alarm()
    ship.send()
    assert keelwatch("log", "rotate", "--shore", shore.file).status == 0
    (shore.folder / "keys/witness.key").unlink()
    renewed = new_shore(file="renewed.yaml")
    renewed.centre.actions.act(ADMIN, incident, "acknowledge")
    assert ship.send(shore=renewed.address, contact_every_s=0.5).standing.copied == 2
    with ship.database.reading() as connection:
        assert Checkpoint.claimed(last_witnessed(connection, ship.origin)).size == 2
    trust = renewed.trust(tmp_path / "trust.yaml")
    assert keelwatch("log", "audit", "--shore", shore.file, "--trust", trust).status == 0
    (shore.folder / "keys/signing.key").unlink()
    assert "restore them" in shore.command("setup").err
