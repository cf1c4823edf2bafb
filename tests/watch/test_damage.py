"""A failing frame, damaged state and lost records, from the camera to the webhook."""

import contextlib
import itertools
import sqlite3
import threading

import pytest
import yaml

from keelwatch.dehaze.stage import Dehaze
from keelwatch.ingest.stills import decode_still
from keelwatch.simulate.hold_files import write_hold
from keelwatch.watch.embedded import sole_watch
from keelwatch.watch.saved_state import find_store_damage
from keelwatch.watch.settings import read_site
from stack.servers import wait_until
from stack.watch import RunningWatch
from tests.services.support import brightness_model
from tests.support import exported_records, keelwatch, write_video
from tests.watch.fire_camera import FireCamera


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return brightness_model(tmp_path_factory.mktemp("model"))


@pytest.fixture
def camera():
    with contextlib.closing(FireCamera()) as fire_camera:
        yield fire_camera


@pytest.fixture
def site(tmp_path, model, camera, webhook):
    """Not started."""
    return RunningWatch(
        tmp_path,
        cameras={"deck": {"url": camera.url, "fps": 5}},
        models=dict.fromkeys(("visible", "thermal", "satellite"), model),
        analysis={"dehaze": "off", "recover_s": 0.1, "clear_s": 0.5, "confirm_s": {"fire": 0.3}},
        alerts={"bridge": {"webhook": {"url": webhook.url}}},
    )


@contextlib.contextmanager
def run_in_thread(site):
    stopping = threading.Event()
    with sole_watch(read_site(site.file), lambda _: None) as watch:
        thread = threading.Thread(target=watch.station.run, args=(watch, stopping))
        thread.start()
        try:
            yield
        finally:
            stopping.set()
            thread.join()


def wait_for_alerts(webhook, count=1, **fields):
    wait_until(lambda: len(webhook.alerts(**fields)) >= count, f"{count} alerts with {fields}", 60)
    return webhook.alerts(**fields)


def inject_failures(monkeypatch, failures):
    """Have a stage raise on each frame for which the iterator `failures` gives True."""
    process = Dehaze.process

    def process_or_fail(stage, picture):
        if picture.pixels is not None and next(failures, False):
            raise IndexError
        return process(stage, picture)

    monkeypatch.setattr(Dehaze, "process", process_or_fail)


def test_scan_goes_on_after_a_failing_frame_and_names_a_still_image_that_failed(model, camera, tmp_path, monkeypatch):
    camera.is_burning = True
    (tmp_path / "a.jpg").write_bytes(camera.render_image())
    write_video(tmp_path / "b.mp4", [decode_still(camera.render_image()) for _ in range(30)])
    inject_failures(monkeypatch, iter([True, False, True]))
    options = ("--model", model, "--fps", "all", "--store", tmp_path / "store", "--json")
    result = keelwatch("scan", tmp_path / "a.jpg", tmp_path / "b.mp4", *options)
    assert (result.status, len(result.lines("frame"))) == (2, 29)
    assert [line["message"] for line in result.lines("error")] == ["the analysis failed: IndexError"]
    assert [line["kind"] for line in result.lines("incident")] == ["fire"]
    records = exported_records(tmp_path / "store", tmp_path / "bundle")
    assert [record["sensor"] for record in records if record["kind"] == "gap"] == ["a.jpg", "b.mp4"]


def test_one_failing_frame_is_a_gap_and_repeats_are_a_fault(site, camera, webhook, monkeypatch):
    inject_failures(monkeypatch, iter([True]))
    camera.is_burning = True
    with run_in_thread(site):
        assert [alert["kind"] for alert in wait_for_alerts(webhook, type="incident.opened")] == ["fire"]
        (gap,) = site.records("deck", "gap", reason="the analysis failed: IndexError")
        assert gap["body"]["frames"] == 1
        inject_failures(monkeypatch, itertools.cycle([True, False]))
        (fault,) = wait_for_alerts(webhook, type="incident.opened", kind="sensor_fault")
    assert fault["text"] == "Fault (deck): the analysis failed: IndexError"


def test_a_directory_without_files_is_a_fault_and_never_watched(site, webhook, tmp_path):
    (tmp_path / "inbox").mkdir()
    settings = yaml.safe_load(site.file.read_text()) | {"cameras": {"inbox": {"folder": "inbox", "quiet_s": 5}}}
    site.file.write_text(yaml.safe_dump(settings))
    with run_in_thread(site):
        (fault,) = wait_for_alerts(webhook, type="incident.opened")
    assert (fault["sensor"], fault["kind"]) == ("inbox", "sensor_fault")
    assert site.records("inbox", "heartbeat") == []


def test_a_hold_without_readings_is_a_fault_and_never_watched(site, webhook, tmp_path):
    hold = write_hold(tmp_path / "hold")
    holds = {"bay": {"layout": str(hold.layout), "readings": str(hold.readings), "silent_s": 1}}
    site.file.write_text(yaml.safe_dump(yaml.safe_load(site.file.read_text()) | {"holds": holds}))
    with run_in_thread(site):
        fault, *_ = wait_for_alerts(webhook, type="incident.opened", sensor="bay")
    assert fault["kind"] == "sensor_fault"
    assert site.records("bay", "heartbeat") == []


def test_damaged_state_is_kept_aside_and_alarmed_and_the_fire_alarms_again(site, camera, webhook, tmp_path):
    camera.is_burning = True
    with run_in_thread(site):
        (first_fire,) = wait_for_alerts(webhook, type="incident.opened")
    is_damaged = "name IN ('state', 'situation', 'orders')"
    with contextlib.closing(sqlite3.connect(site.store / "log.sqlite")) as database, database:
        database.execute(f"UPDATE marks SET value = substr(value, 1, length(value) / 2) WHERE {is_damaged}")
    damaged_values = site.query(f"SELECT value FROM marks WHERE {is_damaged}")
    assert len(find_store_damage(site.store)) == 3

    with run_in_thread(site):
        wait_for_alerts(webhook, 3, type="incident.cleared", sensor="watchdog")
        (superseded,) = wait_for_alerts(webhook, type="incident.cleared", kind="fire")
        fires = wait_for_alerts(webhook, 2, type="incident.opened", kind="fire")
    faults = webhook.alerts(type="incident.opened", sensor="watchdog")
    assert [fault["details"]["state"] for fault in faults] == ["incidents", "situation", "orders"]
    assert (superseded["incident"], len(fires)) == (first_fire["incident"], 2)
    assert sorted(site.query("SELECT value FROM marks WHERE name LIKE 'damaged %'")) == sorted(damaged_values)
    assert find_store_damage(site.store) == []
    records = exported_records(site.store, tmp_path / "bundle")
    recorded_ids = [record["id"] for record in records if record["kind"].startswith("incident.")]
    assert sorted(alert["id"] for alert in webhook.alerts()) == sorted(recorded_ids)


def test_records_lost_from_the_wal_are_recorded_and_alarmed_and_the_watch_goes_on(site, camera, webhook, tmp_path):
    with sole_watch(read_site(site.file), lambda _: None):
        pass  # closing the new store moves its tables out of the WAL
    camera.is_burning = True
    try:
        site.start()
        wait_for_alerts(webhook, type="incident.opened", kind="fire")
    finally:
        site.kill()
    with (site.store / "log.sqlite-wal").open("r+b") as wal:
        wal.truncate()
    audit = keelwatch("log", "audit", "--store", site.store)
    assert (audit.status, "has lost signed records" in audit.out) == (1, True)

    with run_in_thread(site):
        wait_for_alerts(webhook, 2, type="incident.opened", kind="fire")
    (loss,) = site.records("watchdog", "log.records_lost")
    (alert,) = [alert for alert in webhook.alerts(type="incident.opened") if "lost signed records" in alert["text"]]
    assert (alert["severity"], loss["body"]["remaining"]) == ("critical", 0)
    assert keelwatch("log", "audit", "--store", site.store).status == 3
