"""A ship's store of schema 0004, with three open fires and its saved state, goes on after the migration."""

import contextlib
import shutil
import sqlite3
from pathlib import Path

import orjson
import pytest
from pydantic import TypeAdapter
from sqlalchemy import MetaData, insert, select

from keelwatch.core.messages_pb2 import Frame, Start
from keelwatch.core.settings import Analysis
from keelwatch.dri.stage import Dri
from keelwatch.incidents.stage import Incidents, IncidentsState
from keelwatch.runtime.embedded import Recorder
from keelwatch.store.database import Database
from keelwatch.store.listings import listing_faults
from keelwatch.store.marks import Mark
from keelwatch.store.schema import REVISION, incidents
from keelwatch.store.settings import Postgres
from keelwatch.store.suppressions import Target, read_suppressions
from tests.fleet.support import on_postgres
from tests.incidents.outbox import build_dispatch, take_alerts
from tests.support import KEY, ORIGIN, report, seen, settings_of


def copy_rows(path, target):
    with contextlib.closing(sqlite3.connect(path)) as source, target.writing("copy") as connection:
        source.row_factory = sqlite3.Row
        metadata = MetaData()
        metadata.reflect(connection)
        for name in metadata.tables.keys() - {"alembic_version"}:
            for row in source.execute(f"SELECT * FROM {name}"):
                connection.execute(insert(metadata.tables[name]), dict(row))


@pytest.fixture(params=["sqlite", "postgres"])
def database(request, tmp_path):
    """As commit d432624 left it: `port` closed as false, `deck` escalated after that, `bow` acknowledged ashore."""
    shutil.unpack_archive(Path(__file__).with_name("schema-0004.zip"), tmp_path)
    if request.param == "sqlite":
        migrated = Database.sqlite(tmp_path / "log.sqlite")
    else:
        settings = Postgres.model_validate(on_postgres(request.getfixturevalue("postgres"), "upgrade")["database"])
        with contextlib.closing(settings.owner.open()) as owner:
            owner.migrate("0004")
            copy_rows(tmp_path / "log.sqlite", owner)
        settings.set_up()
        migrated = settings.open()
    with contextlib.closing(migrated):
        yield migrated


def read_states(database):
    with database.reading() as connection:
        assert list(listing_faults(connection)) == []
        return {row.sensor: (row.id, row.state, row.verdict) for row in connection.execute(select(incidents))}


def test_open_fires_go_on_and_alarm_once(database):
    before = read_states(database)
    assert database.revision() == REVISION
    assert {sensor: state[1:] for sensor, state in before.items()} == {
        "port": ("closed", "false"),
        "deck": ("new", None),
        "bow": ("acknowledged", None),
    }
    with database.reading() as connection:
        (suppression,) = read_suppressions(connection, ORIGIN)
    assert (suppression.targets, suppression.reason) == ((Target("deck", "left"),), "permit 7")

    saved = orjson.loads(Mark(database, ORIGIN, "state").load())["incidents"]
    stage = Incidents(Analysis(), TypeAdapter(IncidentsState).validate_json(orjson.dumps(saved)))
    dri = Dri(Analysis())
    recorder = Recorder(database, KEY)
    dispatch = build_dispatch(ORIGIN, database)
    flame = Frame(width=1000, height=500, detections=[seen("fire", (100, 360, 140, 400))])
    reports = [
        report(1, sensor="port", epoch=2**52, start=Start(), settings_json=settings_of(role="deck", space="Engine"))
    ]
    reports += [report(step, step, "port", 2**52, frame=flame) for step in range(2, 30)]
    for sent in reports:
        recorder.take([event for tracked in dri.process(sent) for event in stage.process(tracked)])
    recorder.flush()
    dispatch.catch_up()

    # The saved state does not say which regions the verdict covered.
    incident = before["port"][0]
    assert [(alert["type"], alert["incident"]) for alert in take_alerts(database)] == [("incident.updated", incident)]
    assert read_states(database) == before | {"port": (incident, "new", None)}
