"""10,000 records flow while everything is killed in turn."""

import io
import itertools
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import grpc

from keelwatch.cli.arguments.service import SERVICES
from keelwatch.services.wire_pb2 import Source
from stack.servers import fetch, wait_until
from tests.services.support import WHITE, brightness_model

STILLS = 5000
"""Each gives two records: what was seen, and its incident."""


def test_nothing_acknowledged_is_lost_or_doubled(deploy, home, kafka, postgres):  # noqa: C901 - one story
    model = brightness_model(home)
    site = deploy(
        "crashes", models=dict.fromkeys(("visible", "thermal", "satellite"), model), analysis={"dehaze": "off"}
    ).start()
    clients, done = [site.client(0), site.client(1)], threading.Event()
    acknowledged, allowed, numbers = [], threading.Semaphore(0), itertools.count()

    def push_stills():
        while (number := next(numbers)) < STILLS:
            allowed.acquire()
            while not done.is_set():
                try:
                    receipt = clients[number % 2].push_still(Source(sensor="quay"), io.BytesIO(WHITE), str(number))
                    acknowledged.append(receipt.record)
                    break
                except grpc.RpcError:
                    time.sleep(0.3)

    def burning_deck():
        frames = ((n / 4, WHITE) for n in itertools.count() if not time.sleep(0.25))
        return itertools.takewhile(lambda _: not done.is_set(), frames)

    def push_camera():
        while not done.wait(0.3):
            try:
                list(clients[0].push_frames(Source(sensor="deck"), burning_deck()))
            except grpc.RpcError:
                continue

    def restart(process):
        process.kill()
        process.start().wait()

    def second_workers():
        for worker in [site.worker(name, f"{name}-2") for name in SERVICES[1:]]:
            worker.wait()
        for name in SERVICES[1:]:
            port = site.services[f"{name}-2"].port
            wait_until(lambda: "keelwatch_lag_messages{" in fetch(port, "/metrics")[1], f"{name}'s rebalance")  # noqa: B023

    victims = [*site.services.values(), kafka, postgres]
    blows = [*(lambda victim=victim: restart(victim) for victim in victims), second_workers]
    share = STILLS // len(blows)
    with ThreadPoolExecutor(5) as pool:
        try:
            jobs = [pool.submit(push_camera), *(pool.submit(push_stills) for _ in range(4))]
            opened = site.await_record("deck", "incident.opened", kind="fire")
            for number, blow in enumerate(blows):
                allowed.release(share)
                wait_until(lambda: len(acknowledged) >= (number + 0.4) * share, "stills to be in flight")  # noqa: B023
                blow()
            allowed.release(STILLS)
            wait_until(lambda: len(acknowledged) == STILLS, "the last stills")
        finally:
            done.set()
            allowed.release(STILLS)
        for job in jobs:
            job.result()

    def drained():
        with postgres.connect(database=site.name) as connection:
            return connection.execute("SELECT count(*) FROM records WHERE sensor = 'quay'").fetchone()[0] >= 2 * STILLS

    wait_until(drained, "every record", 240)
    last = site.await_record("deck", "incident.updated", unwatched="the camera's stream ended")
    records = site.verified_records()
    quay = [record for record in records if record["sensor"] == "quay" and record["kind"] != "settings"]
    assert Counter(record["kind"] for record in quay) == {"observation": STILLS, "incident.opened": STILLS}
    assert sorted(record["id"] for record in quay if record["kind"] == "observation") == sorted(acknowledged)
    assert len({record["id"] for record in records}) == len(records)

    fire = [
        r for r in records if r["sensor"] == "deck" and r["kind"].startswith("incident") and r["body"]["kind"] == "fire"
    ]
    assert [record["kind"] for record in fire if record["kind"] != "incident.updated"] == ["incident.opened"]
    assert {record["incident"] for record in fire} == {opened["incident"]}
    assert [record["previous"] for record in fire] == [None, *(record["id"] for record in fire[:-1])]
    assert last["epoch"] != opened["epoch"]
    assert not any(worker.exited() for worker in site.services.values())
