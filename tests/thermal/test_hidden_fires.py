"""Fires that a short baseline or a stronger fire would hide, and quiet holds that resemble them."""

import json

import pytest

from keelwatch.core.hold_layout import Layout
from keelwatch.ingest.hold_files import read_bay
from keelwatch.simulate.hold import random_bay
from keelwatch.simulate.hold_files import layout_yaml, readings_csv, write_hold
from tests.support import keelwatch
from tests.thermal.support import BLIND, LAYOUT, changed, snapshots, verdict
from tests.thermal.test_watch import Stages

SEEN = "060406"
DISTANT = "060304"
LONG_AGO_S = -11 * 3600
SMALL_FIRES = [(BLIND, 18e3), (SEEN, 13e3)]
HEATERS = (("060208", 6e3), ("060408", 8e3), ("060406", 4e3), ("060504", 7e3))


def get_max_excess_k(looks):
    celsius = sorted(value for look in looks for value in look.celsius.values())
    return celsius[-1] - celsius[len(celsius) // 4]


def get_slots(body):
    return {fire["slot"] for fire in (body, *body.get("other_fires", ())) if fire["confirmed"]}


def write_readings(path, series):
    path.write_text(readings_csv([look for looks in series for look in looks]))
    return path


@pytest.mark.parametrize(("slot", "power_w"), SMALL_FIRES)
def test_a_container_that_already_smoulders_alarms_within_a_quarter_of_an_hour(slot, power_w):
    series = snapshots(4, slot=slot, power_w=power_w, ignition_s=LONG_AGO_S)
    assert get_max_excess_k(series[-1]) < 25
    change, body = Stages().play(series).story("hold_fire")[0]
    assert (change, get_slots(body)) == ("opened", {slot})


@pytest.mark.parametrize(("slot", "power_w"), SMALL_FIRES)
def test_a_rise_under_half_a_kelvin_an_hour_alarms_across_restarts(slot, power_w):
    series = snapshots(30, slot=slot, ignition_s=0, power_w=power_w, growth_s=48 * 3600, every_s=7200)
    stages = Stages(restarting=True)
    for index, looks in enumerate(series):
        if stages.play([looks]).events:
            assert get_max_excess_k(looks) < min(16, 0.5 * 2 * index)
            break
    change, body = stages.story("hold_fire")[0]
    assert (change, get_slots(body)) == ("opened", {slot})


def test_one_container_that_warms_for_days_is_located_from_a_file(tmp_path):
    def add_rise(index, imager, slot, celsius):
        return celsius + 0.3 * index * (slot == SEEN)

    (tmp_path / "layout.yaml").write_text(layout_yaml(LAYOUT))
    readings = write_readings(tmp_path / "readings.csv", changed(snapshots(40, every_s=3600), add_rise))
    (answer,) = keelwatch("hold", "locate", "--layout", tmp_path / "layout.yaml", readings, "--json").lines()
    assert get_slots(answer) == {SEEN}


@pytest.mark.parametrize("hottest_only", [False, True])
def test_a_second_fire_is_reported_beside_a_stronger_one(hottest_only):
    series = snapshots(15, slot="060606", other_fires=((DISTANT, 3000),), hottest_only=hottest_only, every_s=600)
    story = Stages().play(series).story("hold_fire")
    assert get_slots(story[0][1]) == {"060606"}
    (spread,) = (body for _, body in story if body.get("spread"))
    assert get_slots(spread) == {"060606", DISTANT}
    assert f"Fire in slot {DISTANT}" in spread["summary"]


@pytest.mark.parametrize("seed", range(3))
def test_one_large_fire_keeps_its_slot_and_is_not_taken_for_two_after_the_baseline_has_passed(seed):
    layout = random_bay(2 * seed + 1)
    slot = layout.blind()[len(layout.blind()) // 2]
    series = snapshots(20, layout, slot=slot, every_s=1800, seed=seed)
    for count in (4, 12, 16, 20):
        found = verdict(series[:count], layout)
        assert (found.candidates[0].slot, len(found.other_fires)) == (slot, 0)


@pytest.mark.parametrize(
    "scenario",
    [{"sun_k": 30, "weather_k": 7}, {"tank_k": 35, "tank_on_s": 6 * 3600, "hottest_only": True}],
    ids=["sun and weather", "a tank"],
)
def test_a_quiet_hold_opens_nothing_in_two_days(scenario):
    assert not Stages().play(snapshots(32, every_s=5400, **scenario)).events


@pytest.mark.parametrize("period_s", [None, 3600], ids=["constant", "thermostat"])
def test_declared_reefers_are_no_fire_and_hide_none(period_s):
    layout = Layout(**LAYOUT.model_dump() | {"heated": [slot for slot, _ in HEATERS]})
    scenario = {"heaters": HEATERS, "heater_period_s": period_s, "every_s": 600}
    assert not Stages().play(snapshots(18, **scenario), layout).events
    burning = Stages().play(snapshots(10, slot="060208", **scenario), layout)
    assert burning.story("hold_fire")[-1][1]["slot"] == "060208"


def test_a_temperature_setting_in_the_stowage_plan_declares_a_heated_slot(tmp_path):
    files = write_hold(tmp_path)
    plan = files.stowage.read_text()
    plan = plan.replace("LOC+147+0220104::5'", "LOC+147+0220104::5'TMP+2+-18:CEL'")
    plan = plan.replace("SIMU0220202+42G1+++5'", "SIMU0220202+42G1+++5'TMP+2+060:CEL'")
    files.stowage.write_text(plan)
    files.layout.write_text(files.layout.read_text().replace("heated: []", "heated: [220306]"))
    layout, _ = read_bay(files.layout, files.stowage)
    assert set(layout.heated) == {"220104", "220202", "220306"}


def test_a_layout_without_heated_slots_keeps_its_saved_baseline():
    assert list(json.loads(LAYOUT.json_text)) == ["bay", "rows", "tiers", "empty", "imagers"]
