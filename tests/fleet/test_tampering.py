"""Someone who may do anything to the database and the pictures, ashore or aboard."""

import contextlib
import itertools
import shutil
import sqlite3

import pytest

from keelwatch.core.ids import sha256
from keelwatch.evidence.checkpoint import Checkpoint
from keelwatch.evidence.merkle import Frontier, leaf_hash
from keelwatch.evidence.note import SigningKey
from keelwatch.shore.holder import Publisher
from keelwatch.shore.settings import Holder
from keelwatch.store.outbox import waiting
from stack.servers import wait_until
from tests.fleet.support import ADMIN, Ship, Shore, on_postgres, picture
from tests.support import keelwatch

PICTURE = picture(size=(64, 36))
_COPIES = itertools.count()


class Scene:
    """A ship's 12 witnessed records, in batches of 6, 2 and 4. The seventh is a fire, which shore has closed."""

    def __init__(self, folder, postgres):
        self.folder, self.postgres, self.name = folder, postgres, f"tampering{next(_COPIES)}"
        database = on_postgres(postgres, self.name) if postgres else {}
        self.shore = shore = Shore(folder / "shore", **database).start()
        self.ship = ship = Ship(folder / "ship", shore, "aurora")
        ship.routine(6)
        ship.send()
        self.incident = ship.alarm(picture=PICTURE)
        ship.send()
        ship.routine(4)
        ship.send()
        shore.centre.actions.act(ADMIN, self.incident, "close", verdict="real")
        shore.invite("borealis")
        publisher = Publisher(shore.centre, Holder.model_construct(folder=folder))
        publisher.publish_if_due()
        (sent,) = waiting(shore.centre.database, publisher.couriers[0].destination)
        (folder / "kept.json").write_bytes(sent.payload)
        self.trust = shore.trust(folder / "trust.yaml", checkpoints=["kept.json"])
        shore.stop()


class Copy:
    """Of the scene's store, to spoil."""

    def __init__(self, scene, folder, aboard):
        self.scene, self.folder, self._name = scene, folder / "copy", None
        shutil.copytree(scene.ship.folder if aboard else scene.shore.folder, self.folder)
        self.where = ("--store", self.folder) if aboard else ("--shore", self.folder / "shore.yaml")
        if scene.postgres:
            self._name = f"spoilt{next(_COPIES)}"
            with scene.postgres.connect() as connection:
                connection.execute(
                    "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = %s", [scene.name]
                )
                connection.execute(f"CREATE DATABASE {self._name} TEMPLATE {scene.name}")
            self.where[1].write_text(self.where[1].read_text().replace(f"/{scene.name}", f"/{self._name}"))

    def close(self):
        if self._name:
            with self.scene.postgres.connect() as connection:
                connection.execute(f"DROP DATABASE {self._name} WITH (FORCE)")

    def sql(self, statement, *values):
        """$log stands for the condition that picks the ship's rows."""
        statement = statement.replace("$log", f"origin = '{self.scene.ship.origin}'")
        if self._name:
            with self.scene.postgres.connect(database=self._name) as connection:
                done = connection.execute(statement.replace("?", "%s"), values or None)
                return done.fetchall() if done.description else done.rowcount
        with contextlib.closing(sqlite3.connect(next(self.folder.rglob("log.sqlite")))) as connection, connection:
            for (guard,) in connection.execute("SELECT name FROM sqlite_master WHERE type = 'trigger'").fetchall():
                connection.execute(f"DROP TRIGGER {guard}")
            done = connection.execute(statement, values)
            return done.fetchall() if done.description else done.rowcount

    def edit(self, position, old, new, column="leaf"):
        ((before,),) = self.sql(f"SELECT {column} FROM records WHERE $log AND position = {position}")
        assert old in before
        self.sql(f"UPDATE records SET {column} = ? WHERE $log AND position = {position}", before.replace(old, new))

    def swap(self, one, other):
        for old, new in ((one, 99), (other, one), (99, other)):
            self.sql(f"UPDATE records SET position = {new} WHERE $log AND position = {old}")

    def backdate(self):
        self.edit(2, b'"observed_at":"2', b'"observed_at":"1')
        self.sql("UPDATE records SET observed_at_us = 0 WHERE $log AND position = 2")

    def truncate(self, *tables):
        self.sql("DELETE FROM records WHERE $log AND position >= 8")
        for table in tables:
            self.sql(f"DELETE FROM {table} WHERE $log AND size > 8")
        self.sql("DELETE FROM marks WHERE name = 'published'")

    def erase(self):
        for table in ("records", "checkpoints", "witnessed", "incidents", "site_logs", "sites", "logs"):
            self.sql(f"DELETE FROM {table} WHERE $log")

    def re_sign(self, key, witness=None):
        """An edit, and all that is derived from it."""
        self.edit(2, b"1500", b"1501")
        tree = Frontier()
        tree.extend([leaf_hash(leaf) for (leaf,) in self.sql("SELECT leaf FROM records WHERE $log ORDER BY position")])
        checkpoint = Checkpoint(key.verifier.name, 12, tree.root())
        for table in ("checkpoints", "witnessed"):
            self.sql(f"DELETE FROM {table} WHERE $log")
        self.sql("DELETE FROM marks WHERE name = 'published'")
        self.sql("UPDATE logs SET verifier_key = ? WHERE $log", str(key.verifier))
        self.sql(
            "INSERT INTO checkpoints VALUES (?, 12, ?, ?)", checkpoint.origin, checkpoint.signed(key), tree.packed()
        )
        if witness:
            cosigned = checkpoint.signed(key) + witness.cosignature_line(checkpoint.text, 1)
            self.sql("INSERT INTO witnessed VALUES (?, 12, ?)", checkpoint.origin, cosigned)

    def picture(self):
        return next(self.folder.rglob(sha256(PICTURE)))

    def audit(self, *options):
        return keelwatch("log", "audit", *self.where, *options)


@pytest.fixture(scope="module")
def scenes(request, tmp_path_factory):
    made = {}

    def scene(on_postgres):
        if on_postgres not in made:
            postgres = on_postgres and request.getfixturevalue("postgres")
            made[on_postgres] = Scene(tmp_path_factory.mktemp("scene"), postgres)
        return made[on_postgres]

    return scene


@pytest.fixture(params=["aboard", "sqlite", "postgres"])
def copy(request, scenes, tmp_path):
    with contextlib.closing(Copy(scenes(request.param == "postgres"), tmp_path, request.param == "aboard")) as made:
        yield made


def test_an_untouched_store_passes(copy):
    result = copy.audit("--trust", copy.scene.trust)
    assert (result.status, "countersigned the first 12 records" in result.out) == (0, True), result.out


EVIDENCE = {
    "edited": (lambda copy: copy.edit(6, b"critical", b"warning"), "records 7 to 8 was edited"),
    "deleted": (lambda copy: copy.sql("DELETE FROM records WHERE $log AND position = 3"), "ecord 4 was deleted"),
    "reordered": (lambda copy: copy.swap(8, 10), "records 9 to 12 was edited or moved"),
    "backdated": (Copy.backdate, "records 1 to 6 was edited"),
    "truncated": (Copy.truncate, "holds 8 records, but 12 were signed"),
    "truncated with its checkpoints": (lambda copy: copy.truncate("checkpoints"), "cut short"),
    "truncated without a trace": (lambda copy: copy.truncate("checkpoints", "witnessed"), "kept checkpoint shows 12"),
    "erased": (Copy.erase, "has been removed"),
    "position moved": (lambda copy: copy.edit(6, b"[7,7,", b"[8,7,", "disclosures"), "position that was changed"),
    "picture swapped": (lambda copy: copy.picture().write_bytes(picture(1, (64, 36))), "was swapped"),
    "picture deleted": (lambda copy: copy.picture().unlink(), "is missing"),
    "signed with a new key": (
        lambda copy: copy.re_sign(SigningKey(copy.scene.ship.origin, bytes(32))),
        "signed by another key",
    ),
    "signed by site and shore together": (
        lambda copy: copy.re_sign(copy.scene.ship.key, copy.scene.shore.centre.witness),
        "history was rewritten",
    ),
}


@pytest.mark.parametrize("deed", EVIDENCE)
def test_changed_evidence_is_caught_in_the_store_and_in_its_bundle(copy, deed, tmp_path):
    spoil, fault = EVIDENCE[deed]
    spoil(copy)
    result = copy.audit("--trust", copy.scene.trust)
    assert (result.status, fault in result.out) == (1, True), result.out
    if (
        keelwatch("log", "export", *copy.where, "--site", copy.scene.ship.origin, "--out", tmp_path / "bundle").status
        < 2
    ):
        assert keelwatch("log", "verify", tmp_path / "bundle", "--trust", copy.scene.trust).status == 1
    else:
        assert deed == "erased"


def caught(copy, statement, fault):
    assert copy.sql(statement)
    result = copy.audit()
    assert (result.status, fault in result.out) == (1, True), result.out


def test_a_changed_query_column_is_caught_even_without_a_trust_file(copy):
    """The faults add up, and each is named."""
    columns = {"id": "'x'", "kind": "'gap'", "sensor": "'x'", "observed_at_us": 1, "incident": "'x'"}
    for position, (column, value) in enumerate((columns | {"incident_kind": "'fire'", "severity": "'info'"}).items()):
        statement = f"UPDATE records SET {column} = {value} WHERE $log AND position = {position}"
        caught(copy, statement, f"Record {position + 1} is filed under another {column} than")


@pytest.mark.parametrize(
    ("statement", "fault"),
    [
        ("UPDATE incidents SET severity = 'info', active = false", "another severity and active"),
        ("UPDATE incidents SET origin = 'x', state = 'shelved', verdict = 'false'", "origin and verdict and state"),
        ("DELETE FROM incidents", "taken off its list"),
    ],
)
def test_a_changed_list_of_incidents_is_caught(copy, statement, fault):
    caught(copy, statement, fault)


@pytest.mark.parametrize("copy", ["sqlite", "postgres"], indirect=True)
def test_a_changed_list_of_sites_is_caught(copy):
    caught(copy, "UPDATE site_logs SET site = 'borealis'", "listed with another site")
    caught(copy, "UPDATE sites SET fleet = 'hidden'", "site aurora is listed with another fleet")
    caught(copy, "INSERT INTO revoked_keys VALUES ('x', 1)", "key x is listed, but no record")


def test_without_any_holder_the_ship_catches_a_shore_that_cuts_its_copy(new_shore, tmp_path):
    shore = new_shore()
    ship = Ship(tmp_path / "ship", shore)
    ship.routine(5)
    with ship.sending() as uplink:
        wait_until(lambda: uplink.standing.copied == 5, "the records")
        with shore.centre.database.writing(ship.origin) as connection:
            for table, rows in (("records", "true"), ("checkpoints", "size > 0"), ("witnessed", "size > 0")):
                connection.exec_driver_sql(f"DROP TRIGGER {table}_no_delete")
                connection.exec_driver_sql(f"DELETE FROM {table} WHERE origin = ? AND {rows}", (ship.origin,))
        (alarm,) = wait_until(lambda: shore.incidents(ship.site), "the alarm")
    assert (alarm.kind, alarm.severity, shore.archive.site(ADMIN, ship.site).copied) == ("log_conflict", "critical", 6)
    assert "Shore lost records 1 time" in keelwatch("log", "audit", "--shore", shore.file).out
