"""Damaged state in Kafka, and records that Postgres has lost."""

import contextlib
import zlib

import pytest

from keelwatch.core.messages_pb2 import Alive, Event, Position, Report
from keelwatch.services import topics
from keelwatch.services.bus import Bus, Letter
from keelwatch.services.parcels import report_letter, send_events
from tests.support import keelwatch

ORIGIN = "port/north"


@pytest.fixture(scope="module")
def site(deploy):
    return deploy("damage", {"partitions": 1}).start(["incidents", "signer"])


@pytest.fixture
def bus(site):
    with contextlib.closing(Bus(site.config.kafka, "test")) as kafka_client:
        yield kafka_client


def test_a_damaged_snapshot_is_kept_aside_and_raises_a_fault_and_the_stage_goes_on(site, bus):
    bus.send([Letter(topics.INCIDENTS_STATE, b"snapshot", zlib.compress(b'{"offset": 7, "sit'), 0)])
    bus.send([report_letter(topics.TRACKS, Report(at=Position(origin=ORIGIN, sensor="gps", step=1), alive=Alive()))])
    site.await_record("gps", "heartbeat")
    site.await_record("watchdog", "incident.opened", cause="damaged_state", state="incidents")
    (dead_letter,) = keelwatch("service", "dead-letters", "--config", site.file, "--json").lines()
    assert dead_letter["topic"] == "incidents-state"


def test_a_signer_notices_records_that_the_database_lost_while_it_was_stopped(site, bus, postgres):
    def write_record(sensor):
        send_events(bus, [Event(at=Position(origin=ORIGIN, sensor=sensor), kind="heartbeat")])
        site.await_record(sensor, "heartbeat")

    write_record("kept")
    kept_count = len(site.records())
    write_record("lost")
    assert site.services["signer"].stop() == 0
    with postgres.connect(database=site.name) as connection:  # as a restore from a backup would
        connection.execute("DELETE FROM records WHERE position >= %s", [kept_count])
        connection.execute("DELETE FROM checkpoints WHERE size > %s", [kept_count])
    site.services["signer"].start()
    write_record("later")
    write_record("last")
    loss, fault, *later = site.records()[kept_count:]
    assert (loss["kind"], loss["body"]["signed"], loss["body"]["remaining"]) == (
        "log.records_lost",
        kept_count + 1,
        kept_count,
    )
    assert (fault["body"]["cause"], [record["sensor"] for record in later]) == ("records_lost", ["later", "last"])
