import json
import os
import shutil
import time

import numpy as np
import pytest
from pydantic import TypeAdapter

from keelwatch.core.errors import InputError
from keelwatch.core.hold_layout import Layout
from keelwatch.core.hold_pb2 import Look
from keelwatch.core.hold_settings import HoldRules, HoldSettings
from keelwatch.core.messages_pb2 import End, Start
from keelwatch.incidents.holds import HoldsState, follow_hold
from keelwatch.incidents.journal import Journal
from keelwatch.ingest.hold_files import hold_message
from keelwatch.ingest.hold_watch import HoldWatch, check_hold
from keelwatch.report.bay import bay_svg
from keelwatch.simulate.hold_files import layout_yaml, write_hold
from keelwatch.thermal.stage import Thermal, ThermalState
from tests.support import report
from tests.thermal.support import BLIND, LAYOUT, TWO_REGIONS, changed, imager_of, saved, snapshots

HEADER = "time,imager,slot,temperature_c\n"
ABOVE = imager_of("060208")


class Stages:
    """Thermal and incidents, whose states go through JSON after every report if `restarting`."""

    def __init__(self, restarting=False):
        self.thermal, self.holds, self.step, self.restarting = ThermalState(), HoldsState(), 0, restarting
        self.events = []

    def send(self, time_s=None, **what):
        self.step += 1
        sent = report(self.step, self.step if time_s is None else time_s, "hold", **what)
        for judged in Thermal(self.thermal).process(sent):
            follow_hold(self.holds, judged, journal := Journal(judged))
            self.events += journal.events
        if self.restarting:
            codec = TypeAdapter(tuple[ThermalState, HoldsState])
            self.thermal, self.holds = codec.validate_json(codec.dump_json((self.thermal, self.holds)))

    def play(self, series, layout=LAYOUT):
        for looks in series:
            self.send(hold=hold_message(layout, HoldRules(), looks))
        return self

    def story(self, kind):
        bodies = [(event.kind, json.loads(event.body_json)) for event in self.events]
        return [(change.removeprefix("incident."), body) for change, body in bodies if body.get("kind") == kind]

    def changes(self, kind):
        return [change for change, _ in self.story(kind)]


def later(series, by_s):
    return [[Look(imager=o.imager, time_s=o.time_s + by_s, celsius=o.celsius) for o in looks] for looks in series]


def test_one_fire_is_one_incident_across_restarts():
    series = snapshots(24, slot=BLIND)
    stages = Stages().play(series)
    (_, opened), *updates = stages.story("hold_fire")
    assert (opened["slot"], opened["severity"]) == (BLIND, "critical")
    assert {change for change, _ in updates} == {"updated"}
    assert len(updates) <= 6
    assert len({event.incident for event in stages.events}) == 1
    assert Stages(restarting=True).play(series).events == stages.events
    stages.send(end=End(reason="stopped"))
    assert stages.story("hold_fire")[-1][1]["unwatched"] == "stopped"


def test_other_reports_pass_and_a_redelivery_does_not():
    thermal, start = Thermal(), report(1, start=Start())
    assert thermal.process(start) == thermal.process(start) == [start]
    again = [report(2, hold=hold_message(LAYOUT, HoldRules(), snapshots(1)[0])) for _ in range(2)]
    assert [len(thermal.process(each)) for each in again] == [1, 0]


def test_a_quiet_day_logs_nothing_and_keeps_little():
    stages = Stages().play(snapshots(96, every_s=900, weather_k=7, tank_k=30, tank_on_s=7200))
    assert not stages.events
    assert all(len(imager.looks) <= 14 for imager in stages.thermal.holds["hold"].history.imagers.values())


def test_a_slow_fire_is_not_taken_into_the_baseline():
    stages = Stages().play(snapshots(60, slot=BLIND, power_w=40e3, growth_s=4 * 3600))
    assert stages.story("hold_fire")[-1][1]["slot"] == BLIND


def test_warm_cargo_opens_nothing_while_the_baseline_is_learnt():
    assert not Stages().play(changed(snapshots(), lambda n, imager, slot, c: c + 18 * (slot == "060810"))).events


def test_one_wild_reading_opens_nothing():
    series = changed(snapshots(), lambda n, imager, slot, c: 300 if (n, slot) == (8, "060208") else c)
    assert not Stages().play(series).events


@pytest.mark.parametrize("witness_dies", [False, True])
def test_a_fire_clears_once_it_is_seen_to_be_over(witness_dies):
    stages, cool = Stages().play(snapshots(slot=BLIND)), later(snapshots(8), 8 * 3600)
    cool = changed(cool, lambda n, imager, slot, c: None if witness_dies and imager == ABOVE else c)
    assert "cleared" not in stages.play(cool[:2]).changes("hold_fire")
    assert ("cleared" in stages.play(cool[2:]).changes("hold_fire")) != witness_dies


def test_a_fire_that_smoulders_evenly_is_not_cleared_until_it_cools():
    def warmed(n, imager, slot, c):
        return c + {"060208": 1, "060406": 0.7, "060204": 0.6}.get(slot, 0) * min(2.0 * max(n - 2, 0), 16) * (n < 36)

    series = changed(snapshots(42, every_s=900), warmed)
    stages = Stages().play(series[:36])
    assert set(stages.changes("hold_fire")) - {"updated"} == {"opened"}
    assert stages.play(series[36:]).changes("hold_fire")[-1] == "cleared"


def test_a_clock_that_steps_back_blinds_nothing():
    series = snapshots(slot=BLIND, ignition_s=1500)
    stages = Stages().play(series[:5] + later(series[5:], -3600))
    assert stages.story("hold_fire")[-1][1]["slot"] == BLIND
    assert not stages.story("sensor_fault")


def test_an_imager_that_stops_is_one_fault_until_it_is_back():
    series = changed(snapshots(16), lambda n, imager, slot, c: None if imager == ABOVE and 3 < n < 12 else c)
    story = Stages().play([[look for look in looks if look.celsius] for looks in series]).story("sensor_fault")
    assert [(change, body["imagers"]) for change, body in story] == [("opened", [ABOVE]), ("cleared", [ABOVE])]


def test_a_hold_that_falls_silent_is_never_calm():
    stages = Stages().play(snapshots(2))
    stages.send(600, hold=hold_message(LAYOUT, HoldRules(), []))
    assert not stages.events
    stages.send(700, hold=hold_message(LAYOUT, HoldRules(), []))
    ((change, body),) = stages.story("sensor_fault")
    assert (change, set(body["imagers"])) == ("opened", set(LAYOUT.imagers))

    back = snapshots(9)
    stages.play([[look for look in looks if look.imager != ABOVE] for looks in back[5:7]])
    assert stages.story("sensor_fault")[-1][1]["reason"] == f"imager {ABOVE}: its readings have stopped"
    assert stages.play(back[7:]).changes("sensor_fault") == ["opened", "updated", "cleared"]


def test_a_hold_that_is_taken_out_of_the_site_leaves_nothing_open():
    series = snapshots(slot=BLIND)
    stages = Stages().play(series[:8] + [[look for look in looks if look.imager != "ir1"] for looks in series[8:]])
    stages.send(end=End(reason="removed", final=True, retired=True))
    for kind in ("hold_fire", "sensor_fault"):
        change, body = stages.story(kind)[-1]
        assert (change, body["unwatched"]) == ("cleared", "removed")
    assert (stages.holds, stages.thermal.holds) == (HoldsState(), {})


@pytest.mark.parametrize("astray", [lambda n: 8 * 3600, lambda n: -3600, lambda n: 3e8 * (n == 6)])
@pytest.mark.parametrize("apart", [False, True])
def test_one_imagers_wrong_clock_blinds_nothing(astray, apart):
    stages = Stages()
    for n, looks in enumerate(snapshots(slot=BLIND, ignition_s=900)):
        timed = [later([[look]], astray(n) * (look.imager == ABOVE))[0][0] for look in looks]
        for part in [[look] for look in timed] if apart else [timed]:
            hold = hold_message(LAYOUT, HoldRules(), part)
            hold.backlog = n < 2 and astray(n) >= 0
            stages.send(300 * n, hold=hold)
    assert stages.story("hold_fire")[-1][1]["slot"] == BLIND
    assert not stages.story("sensor_fault")


def test_a_recalibration_opens_nothing():
    assert (
        not Stages().play(changed(snapshots(), lambda n, imager, slot, c: c + 8 * (imager == ABOVE and n > 6))).events
    )


class Watching:
    def __init__(self, **settings):
        self.watch, self.now_s = HoldWatch(HoldSettings(**settings)), 0

    def wait(self, seconds=2):
        self.holds = []
        for _ in range(seconds):
            self.now_s += 1
            self.holds += self.watch.poll(self.now_s)
        self.problems = [problem for hold in self.holds for problem in hold.problems]
        return [celsius for hold in self.holds for look in hold.looks for _, celsius in sorted(look.celsius.items())]


@pytest.fixture
def files(tmp_path):
    return write_hold(tmp_path)


@pytest.fixture
def watching(files):
    watching = Watching(layout=files.layout, readings=files.readings, stowage=files.stowage)
    watching.wait()
    return watching


def row(minute, celsius):
    return f"2026-01-01T00:{minute:02d}:00Z,ir1,221012,{celsius}"


def test_from_a_folder_to_an_incident(files, watching):
    stages = Stages()
    for _ in files.play():
        assert watching.wait()
        for hold in watching.holds:
            stages.send(hold=hold)
    _, body = stages.story("hold_fire")[-1]
    assert body["containers"][0]["number"] == files.container
    assert "class 5.1" in body["summary"]
    assert "DG 5.1" in bay_svg(body)

    # After a restart the same files come again, and change nothing.
    restarted, before = (
        Watching(layout=files.layout, readings=files.readings, stowage=files.stowage),
        len(stages.events),
    )
    assert restarted.wait()
    assert restarted.holds[-1].backlog
    stages.send(hold=restarted.holds[-1])
    assert len(stages.events) == before


def test_a_half_written_line_is_waited_for(files, watching):
    (files.readings / "a.csv").write_text(HEADER + row(0, 14))
    assert watching.wait(5) == []
    (files.readings / "a.csv").write_text(HEADER + row(0, 145.2))
    assert watching.wait(12) == [145.2]
    assert watching.wait(60) == []
    assert len(watching.holds) == 2


def test_a_log_that_grows_or_is_replaced(files, watching):
    log, seen = files.readings / "log.CSV", []
    log.write_text(HEADER)
    for minute in range(30):
        with log.open("a") as file:
            file.write(row(minute, minute) + "\n")
        seen += watching.wait(1)
    assert len(seen) > 10
    assert seen + watching.wait() == list(range(30))
    log.write_text(HEADER + row(40, 99) + "\n")
    assert watching.wait() == [99]


def test_bad_files_are_named_once_and_good_rows_count(files, watching):
    (files.readings / "Thumbs.db").write_text("x")
    (files.readings / "empty.csv").touch()
    (files.readings / "mixed.csv").write_text(f"{HEADER}{row(0, 20).replace('ir1', 'ir99')}\n{row(0, 80)}\n")
    assert watching.wait(40) == [80]
    assert [problem.split("/")[-1] for problem in watching.problems] == [
        "mixed.csv: line 2: unknown imager 'ir99'",
        "empty.csv: the file is empty",
    ]
    shutil.rmtree(files.readings)
    watching.wait(40)
    assert len(watching.problems) == 1
    files.readings.mkdir()
    (files.readings / "new.csv").write_text(HEADER + row(1, 21) + "\n")
    assert watching.wait() == [21]


def test_a_new_stowage_plan_is_taken_up_and_a_broken_one_is_not(files, watching):
    plan = files.stowage.read_text()
    files.stowage.write_text(plan[:500])
    watching.wait(1)
    assert "cut short" in watching.problems[0]
    assert len(watching.holds[0].cargo) == 60
    files.stowage.write_text(plan.replace("SIMU", "NEXU"))
    watching.wait(31)
    assert watching.holds[0].cargo[0].number.startswith("NEXU")


def test_a_pile_of_files_gives_a_small_message(files, watching):
    for n in range(600):
        (files.readings / f"{n}.csv").write_text(f"{HEADER}{1767225600 + n},ir1,221012,{n / 10}\n")
        os.utime(files.readings / f"{n}.csv", (n, n))
    read = watching.wait(4)
    assert (len(read), read[-1]) == (24, 59.9)


def test_frames_become_looks(tmp_path):
    (tmp_path / "l.yaml").write_text(layout_yaml(Layout(**TWO_REGIONS)))
    frame = saved(np.repeat([[29315, 35315]], 4, 1).repeat(6, 0).astype(np.uint16))
    (tmp_path / "old.png").write_bytes(frame)
    os.utime(tmp_path / "old.png", (0, time.time() - 86400))
    watching = Watching(layout=tmp_path / "l.yaml", frames={"ir": {"folder": tmp_path, "scale": "centikelvin"}})
    (tmp_path / "a.png").write_bytes(frame[:45])
    assert watching.wait(4) == []
    (tmp_path / "a.png").write_bytes(frame)
    assert watching.wait() == [80, 20]
    assert not watching.problems


def test_the_check_names_what_is_wrong(files, tmp_path):
    assert "see 36 of 60" in check_hold(HoldSettings(layout=files.layout, readings=files.readings))
    for settings, named in (
        ({"readings": tmp_path / "nowhere"}, "nowhere: no such file"),
        ({"frames": {"aft": {"folder": tmp_path}}}, "unknown imager 'aft'"),
        ({"frames": {"ir1": {"folder": tmp_path}}}, "no `regions` for ir1"),
        ({"readings": tmp_path, "stowage": files.layout}, "not a BAPLIE"),
    ):
        with pytest.raises(InputError, match=named):
            check_hold(HoldSettings(layout=files.layout, **settings))
