"""The signed log beside its bare parts, and each of its commands on a usual input and on ten times that.

python -m benchmarks.log [appends] [verify] [commands] [--keep FOLDER]
"""

import argparse
import contextlib
import sqlite3
import statistics
import tempfile
import time
import timeit
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from benchmarks.timing import postgres_server, timed
from keelwatch.core.clock import now_us
from keelwatch.signer.stage import Signer
from keelwatch.store.log import LogWriter
from tests.fleet.support import Ship, Shore, by_grpc, by_rest, on_postgres

ALREADY_STORED, ROUNDS, MILLION = 20_000, 60, 1_000_000


def seconds(work, *arguments):
    began = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - began


@contextlib.contextmanager
def bare_sqlite(folder):
    def insert(batch):
        with connection:
            connection.executemany("INSERT INTO bare VALUES (?, ?)", [(one.leaf, one.disclosures) for one in batch])

    with contextlib.closing(sqlite3.connect(folder / "bare.sqlite")) as connection:
        connection.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; CREATE TABLE bare (leaf, told)")
        yield insert


@contextlib.contextmanager
def bare_postgres(postgres):
    def insert(batch):
        with connection.transaction(), connection.cursor() as cursor:
            cursor.executemany("INSERT INTO bare VALUES (%s, %s)", [(one.leaf, one.disclosures) for one in batch])

    with postgres.connect() as connection:
        connection.execute("CREATE TABLE bare (leaf bytea, told bytea)")
        yield insert


def appends(_):
    """In turns, so that both meet the same disk. The bare table has no key and no index."""
    with tempfile.TemporaryDirectory() as scratch, postgres_server() as postgres:
        shore = Shore(Path(scratch) / "shore", **on_postgres(postgres, "appends"))
        ship = Ship(Path(scratch) / "ship", shore, invited=False)
        signer = Signer(ship.key)

        def records(count):
            return [signer.record(event, now_us()) for event in ship.routine_events(range(count))]

        events = ship.routine_events(range(ALREADY_STORED))
        encoding_s = seconds(lambda: [signer.record(event, 0) for event in events]) / len(events)
        print(f"encoding an event as a record, beforehand: {encoding_s * 1e6:.0f} us")
        stores = {"SQLite": (ship.database, bare_sqlite(ship.folder))}
        stores["Postgres"] = shore.centre.database, bare_postgres(postgres)
        for name, (database, opening) in stores.items():
            with opening as insert:
                sides = insert, LogWriter(database, ship.key).append
                for side in sides:
                    side(records(ALREADY_STORED))
                for size in (1, 10, 100, 1000):
                    took = [[seconds(side, batch) for side in sides] for batch in map(records, [size] * ROUNDS)]
                    bare, ours = (size / statistics.fmean(column) for column in zip(*took, strict=True))
                    print(f"{name}, batches of {size}: {ours:,.0f} a second, bare {bare:,.0f}: {ours / bare:.2f}x")


def stocked(folder, count):
    """A ship with one fire among so many records, and its shore. They are made once."""
    folder = folder / str(count)
    folder.mkdir(exist_ok=True)
    shore = Shore(folder / "shore")
    ship = Ship(folder / "ship", shore, "aurora", invited=not (folder / "ship").exists())
    if not ship.size:
        (folder / "incident").write_text(ship.alarm(picture=b"picture"))
        ship.routine(count - 2)
    return shore, ship, (folder / "incident").read_text()


def verify(folder):
    private = Ed25519PrivateKey.generate()
    public, signed = private.public_key(), (private.sign(bytes(600)), bytes(600))
    for count in (MILLION // 10, MILLION):
        _, ship, _ = stocked(folder, count)
        if not (bundle := folder / f"bundle{count}").exists():
            timed(f"log export, {count:,}", "log", "export", "--store", ship.folder, "--out", bundle)
        check_s = timeit.timeit(lambda: public.verify(*signed), timer=time.process_time, number=2000) / 2000
        _, took_s = timed(f"log verify, {count:,}", "log", "verify", bundle, "--key", ship.key.verifier)
        each_s = took_s / count
        print(f"  {each_s * 1e6:.1f} CPU us a record, an Ed25519 check {check_s * 1e6:.0f}: {check_s / each_s:.1f}x")


def commands(folder):
    for count in (10_000, 100_000):
        print(f"{count:,} records")
        shore, ship, incident = stocked(folder, count)
        with contextlib.ExitStack() as stack:
            out, process = Path(stack.enter_context(tempfile.TemporaryDirectory())), shore.process()
            stack.callback(process.start().stop)
            process.wait()
            link = ("--shore", shore.address, "--token-file", ship.token_file, "--kbit-s", 10**6, "--until-sent")
            timed("uplink run --until-sent", "uplink", "run", "--store", ship.folder, *link)
            ashore, trust = ("--shore", shore.file), ("--trust", shore.trust(out / "trust.yaml"))
            for title, *arguments in (
                ("log export", *ashore, "--out", out / "all"),
                ("log export --incident", incident, *ashore, "--out", out / "one"),
                ("log verify", out / "all", *trust),
                ("log audit", *ashore, *trust),
                ("log disclose --incident", incident, *ashore, "--out", out / "told"),
                ("log backup", "--store", ship.folder, "--out", out / "backup"),
                ("log rotate", "--store", out / "backup"),
                ("shore sites", "--config", shore.file),
                ("shore records", "--config", shore.file, "--site", ship.site),
                ("shore records --csv", out / "all.csv", "--config", shore.file),
            ):
                timed(title, *title.split(), *arguments)
            token = shore.token()
            for query in ({}, {"kind": ["heartbeat", "gap"]}, {"kind": ["fire", "gap"]}, {"severity": ["critical"]}):
                for sites in ({}, {"site": [ship.site]}):
                    rest, grpc = (
                        1000 * statistics.median(seconds(ask, shore, token, query | sites) for _ in range(5))
                        for ask in (by_rest, by_grpc)
                    )
                    print(f"a page of {query | sites}: REST {rest:.0f} ms, gRPC {grpc:.0f} ms")


if __name__ == "__main__":
    parts, parser = {part.__name__: part for part in (appends, verify, commands)}, argparse.ArgumentParser()
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="build the stores here, or use those that are here")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        for part in options.parts:
            parts[part]((options.keep or Path(temporary)).resolve())
