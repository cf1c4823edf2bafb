"""Kills and stops each process in turn as a fire starts, and times the crew's alerts.

`python -m benchmarks.liveness [NAME...]`, where a name is a service, `kafka`, `postgres`, `triton` or `embedded`.
It fails unless a fault reaches the webhook within 30 s each time, and the fire and the clearing follow on recovery.
"""

import contextlib
import itertools
import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import grpc
import yaml

from keelwatch.cli.arguments.service import SERVICES, WATCH_SERVICES, WATCHDOG_SERVICE
from keelwatch.services.wire_pb2 import Source
from keelwatch.simulate.hold_files import write_hold
from stack import servers
from stack.cameras import WebhookReceiver
from stack.servers import HOST, wait_until
from stack.watch import RunningWatch
from tests.services.support import Site, brightness_model
from tests.support import exported_records
from tests.watch.fire_camera import FireCamera

MAX_ALERT_DELAY_S = 30
RECOVERY_TIMEOUT_S = 240
ANALYSIS = {"dehaze": "off", "clear_s": 3, "recover_s": 2}
SERVICE_NAMES = tuple(dict.fromkeys((*SERVICES, *WATCH_SERVICES, WATCHDOG_SERVICE)))
TARGET_NAMES = (*SERVICE_NAMES, "kafka", "postgres", "triton", "embedded")


def list_process_tree(pid):
    children = subprocess.run(["pgrep", "-P", str(pid)], capture_output=True, check=False).stdout.split()
    return [pid, *itertools.chain.from_iterable(list_process_tree(int(child)) for child in children)]


def send_signal(pids, signal_number):
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal_number)


def find_delay_s(webhook, started_at, kind):
    """Return the time from `started_at` to the first alert that opens an incident of `kind`, or None."""
    seen_ids = set()
    for received_at, _, body in webhook.received:
        alert = json.loads(body)
        is_new = alert["id"] not in seen_ids and received_at > started_at
        if is_new and (alert["type"], alert["kind"]) == ("incident.opened", kind):
            return received_at - started_at
        seen_ids.add(alert["id"])
    return None


def list_open_incidents(webhook):
    cleared = {alert["incident"] for alert in webhook.alerts(type="incident.cleared")}
    return [alert for alert in webhook.alerts(type="incident.opened") if alert["incident"] not in cleared]


def run_trial(process, signal_number, camera, webhook):
    """Return whether the fault came in time."""
    # The embedded watch's child is its watchdog.
    pids = [process.pid] if isinstance(process, RunningWatch) else list_process_tree(process.pid)
    started_at = time.monotonic()
    send_signal(pids, signal_number)
    camera.is_burning = True
    try:
        with contextlib.suppress(TimeoutError):
            wait_until(lambda: find_delay_s(webhook, started_at, "sensor_fault"), "the fault", 2 * MAX_ALERT_DELAY_S)
        fault_delay_s = find_delay_s(webhook, started_at, "sensor_fault")
        fire_delay_s = find_delay_s(webhook, started_at, "fire")
        reasons = [alert["text"] for alert in list_open_incidents(webhook) if alert["kind"] == "sensor_fault"]
    finally:
        send_signal(pids, signal.SIGCONT)
    fault_text = f"{fault_delay_s:.1f} s" if fault_delay_s else "NONE"
    fire_text = f"{fire_delay_s:.1f} s" if fire_delay_s else "after recovery"
    print(f"{process.name:10} {signal_number.name}  fault {fault_text:7} fire {fire_text:14} {reasons[:1]}", flush=True)
    if signal_number == signal.SIGKILL:
        process.kill()
        process.start().wait()
    wait_until(lambda: find_delay_s(webhook, started_at, "fire"), "the fire alarm", RECOVERY_TIMEOUT_S)
    extinguish_fire(camera, webhook)
    return fault_delay_s is not None and fault_delay_s <= MAX_ALERT_DELAY_S


def extinguish_fire(camera, webhook):
    camera.is_burning = False
    try:
        wait_until(lambda: not list_open_incidents(webhook), "every incident to clear", RECOVERY_TIMEOUT_S)
    except TimeoutError:
        print(list_open_incidents(webhook))
        raise


def run_trials(processes, camera, webhook):
    """Return the number of trials that failed."""
    camera.is_burning = True
    started_at = time.monotonic()
    wait_until(lambda: find_delay_s(webhook, started_at, "fire"), "the first fire alarm", RECOVERY_TIMEOUT_S)
    extinguish_fire(camera, webhook)
    trials = itertools.product(processes, (signal.SIGKILL, signal.SIGSTOP))
    return [run_trial(process, signal_number, camera, webhook) for process, signal_number in trials].count(False)


def push_frames(site, camera, stopping):
    """Keep a live stream open to ingest, as a camera would."""

    def generate_frames():
        started_at = time.monotonic()
        while not stopping.wait(0.5):
            yield time.monotonic() - started_at, camera.render_image()

    client = site.client()
    while not stopping.wait(0.5):
        with contextlib.suppress(grpc.RpcError):
            list(client.push_frames(Source(sensor="pushed"), generate_frames()))


def print_logs(site):
    for worker in site.services.values():
        print(f"{worker.name}:\n{worker.log.read_text()[-1500:]}")


def run_services(directory, names, models):
    with contextlib.ExitStack() as running:
        camera = running.enter_context(contextlib.closing(FireCamera()))
        webhook = running.enter_context(contextlib.closing(WebhookReceiver()))
        kafka = servers.kafka(directory, servers.free_port())
        postgres = servers.Postgres(directory, servers.free_port())
        for server in (kafka, postgres):
            running.callback(server.start().kill)
            server.wait()
        triton_port = servers.free_port()
        settings = {"triton": {"url": f"{HOST}:{triton_port}"}, "models": models, "analysis": ANALYSIS}
        site = Site(
            directory / "site",
            "liveness",
            kafka,
            postgres,
            ["port/north"],
            kafka_settings={"partitions": 1},
            **settings,
        )
        running.callback(site.kill)
        running.push(lambda error_type, *_: print_logs(site) if error_type else None)
        hold = write_hold(directory / "hold")
        site.settings["sites"][0] |= {
            "cameras": {"deck": {"url": camera.url}},
            "holds": {"bay": {"layout": str(hold.layout), "readings": str(hold.readings), "silent_s": 86400}},
            "alerts": {"bridge": {"webhook": {"url": webhook.url}}},
        }
        site.file.write_text(yaml.safe_dump(site.settings))
        site.command("triton-models", "--backend", "python", "--out", site.folder / "models")
        triton = servers.triton(site.folder, site.folder / "models", triton_port)
        running.callback(triton.start().kill)
        triton.wait()
        site.start(SERVICE_NAMES)
        stopping = threading.Event()
        running.callback(stopping.set)
        threading.Thread(target=push_frames, args=(site, camera, stopping), daemon=True).start()
        processes = site.services | {"kafka": kafka, "postgres": postgres, "triton": triton}
        failure_count = run_trials([processes[name] for name in names], camera, webhook)
        check_recorded(site.verified_records(), webhook)
        return failure_count


def run_embedded(directory, models):
    with contextlib.ExitStack() as running:
        camera = running.enter_context(contextlib.closing(FireCamera()))
        webhook = running.enter_context(contextlib.closing(WebhookReceiver()))
        alerts = {"bridge": {"webhook": {"url": webhook.url}}}
        site = RunningWatch(
            directory, cameras={"deck": {"url": camera.url}}, alerts=alerts, models=models, analysis=ANALYSIS
        )
        running.callback(site.start().stop)
        failure_count = run_trials([site], camera, webhook)
        site.stop()
        check_recorded(exported_records(site.store, directory / "bundle"), webhook)
        return failure_count


def check_recorded(records, webhook):
    unrecorded_ids = {alert["id"] for alert in webhook.alerts()} - {record["id"] for record in records}
    assert not unrecorded_ids, f"alerts that are not in the verified log: {unrecorded_ids}"
    print(f"{len(webhook.alerts())} alerts, each of a record in the verified log", flush=True)


def main(names):
    if unknown_names := set(names) - set(TARGET_NAMES):
        sys.exit(f"unknown names {sorted(unknown_names)}; expected any of {', '.join(TARGET_NAMES)}")
    with tempfile.TemporaryDirectory(prefix="keelwatch-liveness-") as directory_name:
        directory = Path(directory_name)
        directory.chmod(0o711)  # for Postgres's user
        models = dict.fromkeys(("visible", "thermal", "satellite"), brightness_model(directory))
        failure_count = run_embedded(directory, models) if "embedded" in names else 0
        if service_names := [name for name in names if name != "embedded"]:
            failure_count += run_services(directory, service_names, models)
    print(f"{failure_count} of {2 * len(names)} trials gave no fault within {MAX_ALERT_DELAY_S} s")
    return 1 if failure_count else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:] or TARGET_NAMES))
