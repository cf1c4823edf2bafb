"""Measures the hold locator on our own simulator, and prints the tables of docs/holds.md.

python benchmarks/holds.py [--fires N] [--only accuracy|warning|quiet|speed|plan]
"""

import argparse
import os
import time
from itertools import islice

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # as the command does

import numpy as np

from keelwatch.core.hold_settings import HoldRules
from keelwatch.ingest.hold_files import hold_message
from keelwatch.simulate.hold import Scenario, bay, random_bay, simulate
from keelwatch.thermal.history import History
from keelwatch.thermal.judge import judge, judge_alone
from keelwatch.thermal.plan import review

SMALL, LARGE, SPARSE = bay(22, 8, 5, run=4, gap=5), bay(42, 24, 12), bay(10, 13, 8, run=2, gap=5)
THRESHOLD_C = 57


def scenario(layout, seed, hottest_only, *, burning=True, **fixed):
    random = np.random.default_rng([seed, 1])
    drawn = {
        "slot": str(random.choice(layout.blind())) if burning else None,
        "ignition_s": random.uniform(0, 3600),
        "power_w": random.uniform(50e3, 250e3),
        "growth_s": random.uniform(600, 3600),
        "ambient_c": random.uniform(0, 38),
        "weather_k": random.uniform(0, 8),
        "tank_k": random.choice([0, 0, random.uniform(10, 35)]),
        "tank_on_s": random.choice([None, random.uniform(-7200, 3600)]),
    }
    return Scenario(**drawn | fixed, hottest_only=hottest_only, seed=seed)


def burnt(layout, fire, looks):
    """The last snapshots until the source passes a drawn temperature, and what it then is."""
    stop_c, snapshots = np.random.default_rng([fire.seed, 2]).uniform(90, 250), []
    for snapshot in islice(simulate(layout, fire), 48):
        snapshots.append(snapshot)
        if (true_c := snapshot.true_c[layout.places[fire.slot]]) >= stop_c:
            break
    return [look for snapshot in snapshots[-looks:] for look in snapshot.looks], true_c


def accuracy(fires):
    print("| Bay | Imagers report | Given | Method | Alarmed | Exact slot | Stated | Temperature error | In interval |")
    for fixed, hottest_only, looks, method in (
        (SMALL, True, 13, "fit"),
        (SMALL, True, 13, "mlp"),
        (SMALL, True, 1, "fit"),
        (SMALL, True, 1, "mlp"),
        (SMALL, False, 13, "fit"),
        (SPARSE, False, 13, "fit"),
        (LARGE, False, 13, "fit"),
        (LARGE, False, 13, "mlp"),
        (None, False, 13, "fit"),
        (None, True, 13, "fit"),
        (None, True, 1, "fit"),
    ):
        rows = []
        for seed in range(fires):
            layout = fixed or random_bay(seed)
            fire = scenario(layout, seed, hottest_only)
            seen, true_c = burnt(layout, fire, looks)
            if (verdict := judge_alone(hold_message(layout, HoldRules(method=method), seen))).fire:
                best, error = verdict.candidates[0], abs(verdict.temperature_c / true_c - 1)
                rows.append(
                    (best.slot == fire.slot, best.probability, error, verdict.low_c <= true_c <= verdict.high_c)
                )
        exact, stated, error, inside = np.array(rows).T
        name = f"{len(fixed.rows)} x {len(fixed.tiers)}, {len(fixed.imagers)} imagers" if fixed else "Random"
        print(
            f"| {name} "
            f"| {'hottest' if hottest_only else 'each'} | {'an hour' if looks > 1 else 'a snapshot'} | `{method}` "
            f"| {len(rows) / fires:.1%} | {exact.mean():.1%} | {stated.mean():.1%} | {np.median(error):.0%} "
            f"| {inside.mean():.0%} |"
        )


def watched(layout, case, hours):
    """Each snapshot, with a function that gives the verdict of a live watch at that time."""
    history, hold = History(), hold_message(layout, HoldRules(), [])
    for snapshot in islice(simulate(layout, case), int(hours * 3600 / case.every_s)):
        history.add(layout, snapshot.looks)
        yield snapshot, lambda: judge(hold, history)


def warning(fires):
    print("| Bay | Fire | Alarm, minutes after ignition | Minutes gained: median | 10th percentile | Never at 57 C |")
    for layout, hottest_only in ((SMALL, True), (LARGE, False)):
        for name, fixed in (("50 to 250 kW", {}), ("smouldering, 25 kW", {"power_w": 25e3})):
            rows = []
            for seed in range(fires // 4):
                fire, ours, theirs = scenario(layout, seed, hottest_only, every_s=60, **fixed), np.inf, np.inf
                for snapshot, verdict in watched(layout, fire, 7):
                    minutes = (snapshot.time_s - fire.ignition_s) / 60
                    if ours == np.inf and (said := verdict()).fire and said.confirmed:
                        ours = minutes
                    if max(c for look in snapshot.looks for c in look.celsius.values()) >= THRESHOLD_C:
                        theirs = min(theirs, minutes)
                    if max(ours, theirs) < np.inf:
                        break
                rows.append((ours, theirs))
            ours, theirs = np.array(rows).T
            gained = theirs[theirs < np.inf] - ours[theirs < np.inf]
            figures = f"{np.median(gained):.0f} | {np.quantile(gained, 0.1):.0f}" if len(gained) else "- | -"
            print(
                f"| {len(layout.rows)} x {len(layout.tiers)} | {name} | {np.median(ours):.0f} "
                f"({np.isinf(ours).sum()} missed) | {figures} | {np.isinf(theirs).sum()} of {len(rows)} |"
            )


def quiet(fires):
    for layout, hottest_only, days in (
        (SMALL, True, fires // 4),
        (SMALL, False, fires // 4),
        (LARGE, False, fires // 20),
    ):
        alarms = faults = 0
        for seed in range(days):
            said = [
                verdict() for _, verdict in watched(layout, scenario(layout, seed, hottest_only, burning=False), 24)
            ]
            alarms += any(verdict.fire for verdict in said)
            faults += any(verdict.faults for verdict in said)
        print(
            f"{len(layout.rows)} x {len(layout.tiers)}: of {days} quiet days, {alarms} had an alarm, {faults} a fault"
        )
        alone = sum(
            judge_alone(hold_message(layout, HoldRules(), next(simulate(layout, case)).looks)).fire
            for case in (scenario(layout, seed, hottest_only, burning=False) for seed in range(fires))
        )
        print(f"  and {alone} of {fires} quiet snapshots alarmed, each judged alone")


def speed(fires):
    for layout, hottest_only in ((LARGE, False), (LARGE, True), (bay(42, 24, 12, run=4, gap=0), False)):
        times = []
        for seed in range(fires // 4):
            fire = scenario(LARGE, seed, hottest_only)
            hold = hold_message(layout, HoldRules(), burnt(layout, fire, 13)[0])
            began = time.perf_counter(), time.process_time()
            judge_alone(hold)
            times.append((time.perf_counter() - began[0], time.process_time() - began[1]))
        (wall, cpu), (_, slowest) = np.quantile(times, (0.5, 1), axis=0) * 1000
        print(
            f"24 x 12, {len(hold.looks) // 13} imagers, {sum(len(look.celsius) for look in hold.looks)} readings: "
            f"median {wall:.0f} ms; CPU median {cpu:.0f} ms, slowest {slowest:.0f} ms"
        )


def plan(fires):
    for layout, hottest_only in ((SMALL, True), (SPARSE, False)):
        weak, hits = review(layout, hottest_only).weak, {True: [], False: []}
        for seed in range(fires):
            fire = scenario(layout, seed, hottest_only)
            verdict = judge_alone(hold_message(layout, HoldRules(), burnt(layout, fire, 13)[0]))
            hits[fire.slot in weak].append(verdict.fire and verdict.candidates[0].slot == fire.slot)
        print(
            f"{len(layout.rows)} x {len(layout.tiers)}: placed {np.mean(hits[True]):.0%} of {len(hits[True])} fires in "
            f"slots that the plan calls weak, and {np.mean(hits[False]):.0%} of {len(hits[False])} in the others"
        )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (accuracy, warning, quiet, speed, plan)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fires", type=int, default=200)
    parser.add_argument("--only", choices=parts)
    options = parser.parse_args()
    for name, part in parts.items():
        if options.only in (None, name):
            part(options.fires)
