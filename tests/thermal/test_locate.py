import csv
from itertools import islice

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from keelwatch.core.hold_layout import Layout
from keelwatch.core.hold_pb2 import Look
from keelwatch.simulate.hold import Scenario, bay, random_bay, simulate
from keelwatch.thermal import mlp
from keelwatch.thermal.plan import review
from keelwatch.thermal.spread import UNKNOWNS, Stack
from tests.support import keelwatch
from tests.thermal.support import BLIND, LAYOUT, changed, imager_of, snapshots, verdict

ABOVE = imager_of("060208")


def probability(found, slot):
    return sum(candidate.probability for candidate in found.candidates if candidate.slot == slot)


@pytest.mark.parametrize("hottest_only", [False, True])
def test_a_fire_in_any_slot_is_placed(hottest_only):
    assert BLIND in LAYOUT.blind()
    placed, errors, covered = [], [], []
    for seed, (slot, place) in enumerate(LAYOUT.stowed.items()):
        fire = Scenario(slot, 600, growth_s=1200, tank_k=20 * (seed % 2), hottest_only=hottest_only, seed=seed)
        series = list(islice(simulate(LAYOUT, fire), 13))
        found, true_c = verdict([snapshot.looks for snapshot in series]), series[-1].true_c[place]
        placed.append(found.fire and found.candidates[0].slot == slot)
        errors.append(abs(found.temperature_c / true_c - 1))
        covered.append(found.low_c <= true_c <= found.high_c)
    assert np.mean(placed) >= 0.95
    assert np.median(errors) <= 0.15
    assert np.mean(covered) >= 0.75


def test_fires_are_placed_and_quiet_holds_are_quiet_in_any_layout():
    placed = []
    for seed in range(24):
        layout, case = random_bay(seed), {"hottest_only": seed % 2, "tank_k": 10 * (seed % 3), "seed": seed}
        slot = np.random.default_rng(seed).choice(layout.blind()).item()
        found = verdict(snapshots(16, layout, slot=slot, power_w=200e3, **case), layout)
        placed.append(found.fire and found.candidates[0].slot == slot)
        assert not verdict(snapshots(layout=layout, **case), layout).fire
    assert np.mean(placed) >= 0.95


def test_a_blind_fire_in_the_largest_bay_is_located():
    layout = bay(42, 24, 12)
    slot = layout.blind()[50]
    assert verdict(snapshots(layout=layout, slot=slot), layout).candidates[0].slot == slot


def test_heat_in_a_slot_that_should_be_empty_is_never_calm():
    layout = Layout(**LAYOUT.model_dump() | {"empty": ["060810"]})
    found = verdict(changed(snapshots(), lambda n, imager, slot, c: c + 9 * n * (slot == "060810")), layout)
    assert found.faults == {"ir1": "it finds slot 060810 hot, which the layout calls empty"}


def test_one_snapshot_from_three_imagers_is_enough():
    around = {imager_of(slot) for slot in ("060208", "060204", "060406")}
    last = [look for look in snapshots(19, slot=BLIND, power_w=250e3, hottest_only=True)[-1] if look.imager in around]
    found = verdict([last])
    assert len(last) == 3
    assert found.candidates[0].slot == BLIND
    assert set(found.faults) == set(LAYOUT.imagers) - around


def test_the_alarm_comes_long_before_a_fixed_threshold():
    series = snapshots(24, slot=BLIND, power_w=250e3)
    ours = next(n for n in range(1, 25) if verdict(series[:n]).fire)
    fixed = next(n for n in range(1, 25) if max(c for look in series[n - 1] for c in look.celsius.values()) >= 57)
    assert ours > 3
    assert fixed - ours >= 4


QUIET = {
    "nothing": lambda n, imager, slot, c: c,
    "a warm front": lambda n, imager, slot, c: c + 0.45 * n,
    "a cold front": lambda n, imager, slot, c: c - 0.45 * n,
    "sun on the hatch": lambda n, imager, slot, c: c + 0.45 * n * slot.endswith("10"),
    "a biased imager": lambda n, imager, slot, c: c + 6 * (imager == ABOVE),
    "a recalibration": lambda n, imager, slot, c: c + 2 * (imager == ABOVE and n > 8),
    "a large recalibration": lambda n, imager, slot, c: c + 6 * (imager == ABOVE and n > 8),
    "sun on the ship's side": lambda n, imager, slot, c: c + n * {"08": 0.5, "06": 0.2}.get(slot[2:4], 0),
    "the fans stopping": lambda n, imager, slot, c: c + 5 * (n > 8),
    "warm cargo": lambda n, imager, slot, c: c + 12 * (slot == "060208"),
    "one reading of zero": lambda n, imager, slot, c: 0 if imager == ABOVE and n == 5 else c,
    "whole degrees": lambda n, imager, slot, c: round(c),
}


@pytest.mark.parametrize("hottest_only", [False, True])
@pytest.mark.parametrize("disturbance", QUIET)
def test_disturbances_are_no_fire_and_hide_none(disturbance, hottest_only):
    for seed, tank in enumerate([{}, {"tank_k": 30}, {"tank_k": 35, "tank_on_s": 0}]):
        found = verdict(changed(snapshots(hottest_only=hottest_only, seed=seed, **tank), QUIET[disturbance]))
        assert not found.fire
        assert not found.faults
    burning = verdict(changed(snapshots(slot=BLIND, hottest_only=hottest_only), QUIET[disturbance]))
    assert burning.candidates[0].slot == BLIND


def test_an_imager_that_freezes_to_recalibrate_is_no_fault_and_no_alarm():
    series = snapshots(120, every_s=1)
    frozen = {slot: c for look in series[60] for slot, c in look.celsius.items()}
    found = verdict(changed(series, lambda n, i, s, c: c if i != ABOVE or n < 60 else frozen[s] if n < 64 else c + 2))
    assert not found.fire
    assert not found.faults


@pytest.mark.parametrize(("reading", "reason"), [(None, "no reading"), (21.3, "stuck"), (0.0, "stuck")])
def test_a_broken_imager_is_a_fault_and_widens_the_answer(reading, reason):
    layout, slot = bay(6, 8, 5, run=4, gap=5), "060404"
    series = snapshots(layout=layout, slot=slot, power_w=200e3, hottest_only=True)
    whole = verdict(series, layout)
    broken = max(series[-1], key=lambda look: max(look.celsius.values())).imager
    first = layout.watched[broken][0]
    series = [
        [
            Look(imager=broken, time_s=o.time_s, celsius={first: reading} if reading is not None else {})
            if o.imager == broken
            else o
            for o in looks
        ]
        for looks in series
    ]
    found = verdict(series, layout)
    assert reason in found.faults.pop(broken)
    assert not found.faults
    assert set(found.blind) - set(whole.blind) == set(layout.watched[broken])
    assert 0.05 < probability(found, slot) < probability(whole, slot)


def test_an_imager_that_the_fire_destroys_still_counts():
    series = snapshots(18, slot=BLIND)
    found = verdict(changed(series, lambda n, imager, slot, c: None if imager == ABOVE and n > 11 else c))
    assert found.faults == {ABOVE: "its readings have stopped"}
    assert found.candidates[0].slot == BLIND


def test_heat_does_not_cross_an_empty_slot():
    layout = Layout(**LAYOUT.model_dump() | {"empty": ["060210", "060208", "060110"]})
    found = verdict(snapshots(layout=layout, slot=BLIND), layout)
    assert found.candidates[0].slot == BLIND
    assert not {"060210", "060208"} & {*found.celsius, *found.blind}


@settings(max_examples=40)
@given(st.data())
def test_any_readings_give_a_coherent_verdict(data):
    layout = bay(1, data.draw(st.integers(1, 6)), data.draw(st.integers(1, 4)), run=data.draw(st.integers(1, 3)))
    pairs = [(name, slot) for name, slots in layout.watched.items() for slot in slots]
    rows = data.draw(st.lists(st.tuples(st.sampled_from(pairs), st.integers(0, 9), st.floats(-90, 2000)), max_size=30))
    step_s = data.draw(st.sampled_from([0.001, 60, 3600]))
    found = verdict([[Look(imager=i, time_s=t * step_s, celsius={s: c}) for (i, s), t, c in rows]], layout)
    shares = [candidate.probability for candidate in found.candidates]
    assert found.fire == bool(shares)
    assert shares == sorted(shares, reverse=True)
    assert 0 <= sum(shares) <= 1
    assert found.low_c <= found.temperature_c <= found.high_c < np.inf


@given(st.lists(st.floats(-4, 4), min_size=UNKNOWNS, max_size=UNKNOWNS), st.sampled_from(list(LAYOUT.stowed.values())))
def test_nothing_gets_hotter_than_the_source_or_colder_than_the_hold(guess, place):
    stack = Stack(LAYOUT, np.array([place]), 9)
    source = stack.cells(np.array([place]))
    field = stack.warming(source, np.array([guess]))
    assert field.min() >= 0
    assert field.max() <= field[-1, source[0], 0] * 1.001


def test_the_papers_network_has_its_shape_and_learns():
    layout = bay(14, 8, 5, run=4, gap=2)
    layout = Layout(**layout.model_dump() | {"imagers": dict(list(layout.imagers.items())[:7])})
    found = verdict(snapshots(layout=layout, slot="140308", hottest_only=True), layout, method="mlp")
    network = mlp.trained(layout.json_text)
    assert [len(layer) - 1 for layer in network.layers] == [14, *mlp.HIDDEN]
    assert len(mlp.HIDDEN) == 4
    assert network.layers[-1].shape[1] == 2
    assert network.hit_rate > 0.6
    assert found.candidates[0].slot == "140308"


def test_the_plan_finds_weak_slots_and_an_imager_that_mends_them():
    assert not review(bay(2, 6, 4, run=3, gap=0), hottest_only=False).weak
    layout = Layout(**LAYOUT.model_dump() | {"imagers": {"one": ["060808", "060608"], "two": ["060804", "060604"]}})
    before = review(layout, hottest_only=False)
    assert "060702" in before.unnoticed
    assert "060808" not in before.weak
    assert before.confused
    best = before.additions[0]
    after = review(Layout(**layout.model_dump() | {"imagers": layout.imagers | {"new": best.sees}}), hottest_only=False)
    assert before.weak - after.weak == set(best.mends)
    assert len(best.mends) == max(len(addition.mends) for addition in before.additions) > 2
    assert review(layout, hottest_only=True).weak >= before.weak


@pytest.mark.parametrize(("name", "least"), [("published", 0.8), ("bay30", 0.95)])
def test_holds_from_elsewhere(data, tmp_path, name, least):
    folder = data / "holds" / name
    header, *rows = (line.split(",", 1) for line in (folder / "readings.csv").read_text().splitlines())
    truth = list(csv.DictReader((folder / "truth.csv").read_text().splitlines()))
    for case in truth:
        own = (row for number, row in rows if number == case["case"])
        (tmp_path / f"{case['case']}.csv").write_text("\n".join([header[1], *own]))
    answers = keelwatch("hold", "locate", "--layout", folder / "layout.yaml", tmp_path, "--json").lines()
    pairs = list(zip(truth, answers, strict=True))
    assert np.mean([answer["slot"] == case["slot"] for case, answer in pairs if case["slot"]]) >= least
    assert not any(answer["fire"] for case, answer in pairs if not case["slot"])
