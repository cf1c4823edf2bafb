"""How quickly the console answers, with 200 ships and a million signed records on Postgres.

Each ship has eight sensors, 40 contacts, 40 AIS targets and 50 incidents, of which 2% are still open. Her records
are written straight into shore's database. One person asks, of a replica that runs as its own process. A page's time
is taken in Chromium, from the click until its data is in the document and laid out.
"""

import argparse
import contextlib
import io
import random
import statistics
import tempfile
import time
from pathlib import Path

import orjson
from sqlalchemy import insert, select, update

from benchmarks.timing import postgres_server
from keelwatch.console import rates
from keelwatch.core.clock import now_us, utc_text
from keelwatch.core.dated_jpeg import dated
from keelwatch.core.ids import incident_id, record_id
from keelwatch.evidence.note import SigningKey
from keelwatch.evidence.record import Record, kind_and_severity
from keelwatch.shore.sites import register_local
from keelwatch.store.console_schema import camera_days
from keelwatch.store.log import LogWriter
from keelwatch.store.marks import GLIMPSE, SITUATION, write_mark
from keelwatch.store.schema import incidents, sites, transfers
from keelwatch.store.transfers import Need
from stack.servers import HOST
from tests.console.support import Office, chromium, footage
from tests.fleet.support import on_postgres

SENSORS, INCIDENTS, DAY_US = [f"camera-{n}" for n in range(8)], 50, 86400 * 10**6
HASHES = {"settings": "5e" * 32, "model": "0d" * 32, "width": 960, "height": 540}
NAVIGATE = """async ([address, sign]) => {
    const began = performance.now(), before = document.querySelector("main");
    location.hash = address;
    await new Promise((resolve) => new MutationObserver((_, watcher) => {
        if (!before.isConnected && document.querySelector(sign)) resolve(watcher.disconnect());
    }).observe(document.body, { childList: true, subtree: true }));
    return document.body.offsetHeight && performance.now() - began;
}"""


def history(origin, count, picture, draw):
    """As the signer would write them, but faster."""
    made, now = [], now_us()

    def add(kind, sensor, at_us, body, incident=None, previous=None, evidence=()):
        name = record_id(origin, sensor, 1, len(made), kind)
        incident = incident_id(origin, name) if kind == "incident.opened" else incident
        fields = {"v": 1, "origin": origin, "id": name, "sensor": sensor, "epoch": 1, "sequence": len(made)}
        fields |= {"observed_at": (at := utc_text(at_us)), "logged_at": at, "kind": kind, "incident": incident}
        fields |= {"previous": previous, "evidence": evidence, "body": body | HASHES}
        leaf = orjson.dumps(fields, option=orjson.OPT_SORT_KEYS)
        made.append(Record(name, kind, sensor, at_us, incident, *kind_and_severity(kind, body), leaf, b""))
        return made[-1]

    for _ in range(INCIDENTS):
        kind = draw.choices(("fire", "smoke", "contact", "sensor_fault"), (1, 4, 8, 7))[0]
        at_us, sensor = now - draw.randrange(30 * DAY_US), draw.choice(SENSORS)
        body = {"kind": kind, "severity": "critical" if kind == "fire" else "warning"}
        opened = add("incident.opened", sensor, at_us, body)
        add("evidence.stored", sensor, at_us + 1, {"media": "picture"}, opened.incident, opened.id, [picture])
        if draw.random() > 0.02:
            add("incident.cleared", sensor, at_us + 10**8, body, opened.incident, opened.id)
            verdict = {"action": "close", "by": "crew", "verdict": draw.choice(("real", "false"))}
            add("action", "desk", at_us + 10**9, verdict, opened.incident)
    for n in range(count - len(made)):
        kind, body = ("heartbeat", {"state": "watching", "every_s": 300}) if n % 3 else ("contact.ended", {"track": n})
        add(kind, SENSORS[n % 8], now - n * 25 * 10**6, body)
    return sorted(made, key=lambda record: record.observed_at_us)


def situation(draw):
    lat, lon, at = draw.uniform(-50, 55), draw.uniform(-180, 180), utc_text(now_us())
    sensor = {"kind": "visible", "role": "deck", "state": "watching", "reason": "", "seen_at": at, "glimpse_at": at}
    contact = {"sensor": SENSORS[0], "grade": "recognition", "flags": [], "box": [1, 2, 3, 4], "lat": lat, "lon": lon}
    return {
        "at": at,
        "position": {"lat": lat, "lon": lon, "heading_deg": draw.randrange(360), "speed_kn": 15},
        "sensors": dict.fromkeys(SENSORS, sensor),
        "contacts": [contact | {"bearing_deg": 9 * n, "range_m": 500 + 50 * n} for n in range(40)],
        "ais": [{"mmsi": n, "name": f"SIM {n}", "lat": lat + n / 500, "lon": lon, "course_deg": 9} for n in range(40)],
    }


def fill(centre, ships, records):
    draw, jpeg, database = random.Random(0), footage()[0], centre.database
    picture, today = centre.blobs.put(io.BytesIO(jpeg)), now_us() // DAY_US
    for n in range(ships):
        key = SigningKey(origin := f"keelwatch/{n:016x}", draw.randbytes(32))
        register_local(database, origin, f"Ship {n}", f"ship{n}")
        writer, written = LogWriter(database, key), history(origin, records // ships, picture, draw)
        writer.append(written)
        with database.writing(origin) as connection:
            connection.execute(update(sites).where(sites.c.origin == origin).values(fleet=f"fleet{n % 4}"))
            held = {"origin": origin, "digest": picture, "need": Need.SETTLED, "position": 0, "clip": False}
            connection.execute(insert(transfers), held)
            write_mark(connection, origin, SITUATION, orjson.dumps(situation(draw)))
            write_mark(connection, origin, GLIMPSE + SENSORS[0], dated(jpeg, utc_text(now_us())))
            # The month before those heartbeats, as it would have been counted.
            days = [{"day": today - back, "sensor": name} for back in range(3, 30) for name in SENSORS]
            connection.execute(insert(camera_days).values(origin=origin, watched_s=86400), days)
    rates.count_watching(database)


def report(title, times_ms):
    p95 = statistics.quantiles(times_ms, n=20, method="inclusive")[-1]
    print(f"{title:44}{statistics.median(times_ms):7.0f}{p95:7.0f}{'  over 200 ms' * (p95 > 200)}", flush=True)
    return p95


def queries(visitor, choices, rounds):
    def ask(path):
        began = time.perf_counter()
        visitor.get(f"/api/v1/{path.format(**choices())}").raise_for_status()
        return (time.perf_counter() - began) * 1000

    paths = [
        "queue",
        "fleet",
        "sites",
        "sites/{site}",
        "sites/{site}/watches",
        "sites/{site}/camera.jpg?camera=camera-0",
    ]
    paths += ["incidents", "incidents?site={site}&kind=smoke", "incidents?state=new&severity=critical"]
    paths += ["incident?id={id}", "incident/proof?id={id}", "incident/small.jpg?id={id}", "bundle.zip?incident={id}"]
    paths += [f"sites/{{site}}/evidence/{{picture}}/picture.jpg?dehazed={way}" for way in ("false", "true")]
    paths += ["records", "records?site={site}", "records?kind=fire", "records?severity=critical&site={site}"]
    paths += ["records?kind=heartbeat&until={until}", "records?kind=action", "false-alarms", "false-alarms?site={site}"]
    return [report(path[-44:], [ask(path) for _ in range(rounds + 1)][1:]) for path in paths]


def pages(visitor, choices, rounds):
    signs = {"": ".ships tbody", "ship?id={site}": ".contacts", "incident?id={id}": ".timeline", "incidents": "tbody"}
    signs |= {"audit": "tbody", "trends": ".bars", "satellite": ".sided", "admin": "tbody"}
    times_ms = {address: [] for address in signs}
    with chromium() as browser:
        headers = {"authorization": visitor.headers["authorization"]}
        page = browser.new_page(viewport={"width": 1440, "height": 900}, extra_http_headers=headers)
        page.goto(f"{visitor.base_url}/#/admin")
        page.wait_for_selector("tbody")
        for _ in range(rounds + 1):
            for address, sign in signs.items():
                times_ms[address].append(page.evaluate(NAVIGATE, [f"#/{address.format(**choices())}", sign]))
                page.wait_for_timeout(300)  # for its pictures
    return [report(f"page {address.partition('?')[0] or 'fleet'}", times[1:]) for address, times in times_ms.items()]


def measure(office, rounds):
    with office.centre.database.writing("benchmark") as connection:
        connection.execute(update(sites).values(seen_at_us=now_us()))
        known = select(incidents.c.id, sites.c.id).join(sites, sites.c.origin == incidents.c.origin)
        cases = connection.execute(known.where(sites.c.fleet == "fleet0")).all()
        picture = connection.scalar(select(transfers.c.digest))
    draw, server = random.Random(1), office.process()

    def choices():
        (incident, site), until = draw.choice(cases), utc_text(now_us() - draw.randrange(DAY_US))
        return {"id": incident, "site": site, "picture": picture, "until": until}

    with contextlib.ExitStack() as running:
        running.callback(server.start().stop)
        server.wait()
        office.url, worst = f"http://{HOST}:{office.web_port}", []
        for title, visitor in (
            ("Every fleet", office.program("admin")),
            ("One of four", office.program("admin", "fleet0")),
        ):
            print(f"\n{title + ', ms':44}{'median':>7}{'p95':>7}")
            worst += queries(visitor, choices, rounds)
        print()
        worst += pages(office.program("admin"), choices, rounds // 2)
    print(f"\nThe worst p95 is {max(worst):.0f} ms.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in (("ships", 200), ("records", 1_000_000), ("rounds", 40)):
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    with postgres_server() as postgres, tempfile.TemporaryDirectory() as scratch:
        settings = {"silent_after_s": 86400, "console": {"stale_s": 86400}}
        office = Office(Path(scratch), **on_postgres(postgres, "console"), **settings)
        fill(office.centre, options.ships, options.records)
        with postgres.connect(database="console") as connection:
            connection.execute("VACUUM ANALYZE")  # as autovacuum would have
        measure(office, options.rounds)


if __name__ == "__main__":
    main()
