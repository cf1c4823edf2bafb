"""Simulated ships on one shore: how long from an alarm aboard until a query ashore shows it.

Each ship has its own store, certificate and uplink, at the default settings, behind a 600 ms round trip. It writes
two routine records and its position every 10 s. Alarms come at random, each with a picture; then all ships at once.
"""

import argparse
import contextlib
import multiprocessing
import random
import statistics
import tempfile
import time
from pathlib import Path

import orjson

from benchmarks.timing import postgres_server
from keelwatch.core.clock import now_us
from keelwatch.evidence.record import microseconds
from keelwatch.store.marks import SITUATION, Mark
from stack.servers import wait_until
from tests.fleet.support import ADMIN, Ship, Shore, on_postgres, picture
from tests.fleet.thin_link import ThinLink

PROCESSES, ALARMS_A_SECOND, ROUTINE_EVERY_S, CALM_S = 4, 4, 10, 5


def sail(folders, port, seconds, together):
    """One process's ships. `together` is passed when all are enrolled, before the storm, and at the end."""
    link, draw, jpeg = ThinLink(port, delay_s=0.3), random.Random(folders[0].name), picture(size=(640, 360))
    ships = [Ship(folder, link, invited=False) for folder in folders]

    def alarm(ship):
        ship.alarm(picture=jpeg + draw.randbytes(8))

    def routine(ship):
        ship.routine(2)
        Mark(ship.database, ship.origin, SITUATION).save(orjson.dumps({"position": {"lat": draw.uniform(-60, 60)}}))

    counts = {alarm: seconds * ALARMS_A_SECOND // PROCESSES, routine: seconds * len(ships) // ROUTINE_EVERY_S}
    plan = [(draw.uniform(0, seconds), deed, draw.choice(ships)) for deed, n in counts.items() for _ in range(n)]
    with contextlib.ExitStack() as running:
        defaults = {"kbit_s": None, "patience_s": None, "contact_every_s": None}
        uplinks = [running.enter_context(ship.sending(**defaults)) for ship in ships]
        wait_until(lambda: all(uplink.idle for uplink in uplinks), "the ships to enrol")
        together.wait()
        began = time.monotonic()
        for at_s, deed, ship in sorted(plan, key=lambda step: step[0]):
            time.sleep(max(began + at_s - time.monotonic(), 0))
            deed(ship)
        together.wait()
        for ship in ships:
            alarm(ship)
        together.wait()


def latencies(shore, after, count):
    """By asking every 20 ms, so a record counts only once it is committed."""
    found, deadline = {}, time.monotonic() + 600
    while len(found) < count and time.monotonic() < deadline:
        for incident in shore.archive.changes(ADMIN, after):
            found.setdefault(incident.id, (now_us() - microseconds(incident.opened_at)) / 1e6)
            after = incident.change
        time.sleep(0.02)
    assert len(found) == count, "alarms were lost"
    return list(found.values())


def measure(name, folder, ships, seconds, **database):
    shore, context = Shore(folder / "shore", **database), multiprocessing.get_context("spawn")
    folders = [folder / f"ship{n}" for n in range(ships)]
    for one in folders:
        one.mkdir()
        (one / "invitation").write_text(shore.invite(one.name))
    together, server = context.Barrier(PROCESSES + 1, timeout=600), shore.process()
    with contextlib.ExitStack() as running:
        running.callback(server.start().stop)
        server.wait()
        for n in range(PROCESSES):
            (crew := context.Process(target=sail, args=(folders[n::PROCESSES], shore.port, seconds, together))).start()
            running.callback(crew.kill)
        for title, count in (("at random", seconds * ALARMS_A_SECOND // PROCESSES * PROCESSES), ("at once", ships)):
            after = shore.archive.last_change()
            together.wait()
            took = latencies(shore, after, count)
            cuts = statistics.quantiles(took, n=100, method="inclusive")
            print(
                f"{name}, {ships} ships, {count} alarms {title}: median {cuts[49]:.2f} s, p99 {cuts[98]:.2f} s", end=""
            )
            print(f", worst {max(took):.2f} s", flush=True)
            time.sleep(CALM_S)
        assert {site.state for site in shore.archive.sites(ADMIN)} == {"reporting"}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ships", type=int, default=200)
    parser.add_argument("--seconds", type=int, default=75)
    parser.add_argument("--only", choices=("SQLite", "Postgres"))
    options = parser.parse_args()
    for kind in [options.only] if options.only else ["SQLite", "Postgres"]:
        with tempfile.TemporaryDirectory() as scratch, contextlib.ExitStack() as stack:
            store = on_postgres(stack.enter_context(postgres_server()), "fleet") if kind == "Postgres" else {}
            measure(kind, Path(scratch), options.ships, options.seconds, **store)
