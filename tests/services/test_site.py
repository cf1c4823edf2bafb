"""A site's live watch as services: camera, hold, orders, alerts and uplink."""

import contextlib
import os
import signal

import av
import pytest
import yaml

from keelwatch.cli.arguments.service import SERVICES, WATCH_SERVICES, WATCHDOG_SERVICE
from keelwatch.simulate.hold_files import write_hold
from stack.cameras import Publisher, WebhookReceiver, mediamtx
from stack.servers import wait_until
from tests.fleet.support import Shore
from tests.support import keelwatch
from tests.watch.support import footage


@pytest.fixture
def running():
    with contextlib.ExitStack() as stack:
        yield stack


def test_a_deck_fire_and_a_hold_fire_and_each_stopped_service_reach_the_crew(deploy, running, tmp_path):
    running.callback((rtsp := mediamtx(tmp_path)).start().kill)
    running.callback((camera := Publisher(rtsp.wait(), "open-deck", footage(fire_at_s=-5))).stop)
    running.callback((webhook := WebhookReceiver()).close)
    running.callback((shore := Shore(tmp_path / "shore")).stop)
    (tmp_path / "invitation").write_text(shore.start().invite("ship"))
    hold, site = write_hold(tmp_path / "hold"), deploy("watch")
    site.settings["sites"][0] |= {
        "cameras": {"deck": {"url": camera.start().url(), "zones": {"hatch": {"box": [0, 0, 1, 1]}}}},
        "holds": {"bay": {"layout": str(hold.layout), "readings": str(hold.readings)}},
        "alerts": {"bridge": {"webhook": {"url": webhook.url}}},
        "uplink": {"shore": shore.address, "token_file": str(tmp_path / "invitation"), "kbit_s": 10_000},
    }
    site.file.write_text(yaml.safe_dump(site.settings))
    order = (site.file, "--site", "port/north", "--camera", "deck", "--zone", "hatch", "--by", "Bosun")
    assert keelwatch("suppress", *order, "--for", "1h", "--reason", "drill").status == 0
    site.start({*SERVICES, *WATCH_SERVICES, WATCHDOG_SERVICE} - {"ingest"})

    site.await_record("deck", "suppressed")
    assert keelwatch("resume", *order).status == 0
    opened = site.await_record("deck", "incident.opened", zones=["hatch"])
    list(hold.play())
    in_hold = site.await_record("bay", "incident.opened", kind="hold_fire", slot=hold.slot)
    both = {opened["incident"], in_hold["incident"]}
    wait_until(lambda: {alert["incident"] for alert in webhook.alerts()} >= both, "the alerts")
    wait_until(lambda: {incident.id for incident in shore.incidents("ship")} >= both, "the alarms ashore")

    def list_open_faults(cause):
        cleared = {alert["incident"] for alert in webhook.alerts(type="incident.cleared")}
        faults = webhook.alerts(type="incident.opened", sensor="watchdog")
        return [alert for alert in faults if alert["details"]["cause"] == cause and alert["incident"] not in cleared]

    wait_until(lambda: not list_open_faults("analysis_stalled"), "the end of a slow start")
    os.kill(site.services["detect"].pid, signal.SIGSTOP)
    (stalled,) = wait_until(lambda: list_open_faults("analysis_stalled"), "the fault for detect", 30)
    assert (stalled["severity"], stalled["details"]["sensors"]) == ("critical", ["deck"])
    wait_until(lambda: site.read_situation()["sensors"]["deck"]["state"] == "offline", "the camera's state", 10)
    assert site.read_situation()["sensors"]["storage"]["state"] == "watching"
    wait_until(lambda: stalled["incident"] in {incident.id for incident in shore.incidents("ship")}, "the fault ashore")
    os.kill(site.services["detect"].pid, signal.SIGCONT)

    def clips():
        return [r for r in site.records("deck") if r["body"].get("media") == "clip" and r["incident"] in both]

    (digest,) = wait_until(clips, "the clip")[0]["evidence"]
    with av.open(site.folder / "blobs/evidence" / digest[:2] / digest) as clip:
        assert sum(1 for _ in clip.decode(video=0)) > 200
    assert site.services["site"].stop() == 0
    (stopped,) = wait_until(lambda: list_open_faults("watch_stopped"), "the watchdog's alert", 30)
    assert site.await_record("watchdog", "incident.opened", cause="watch_stopped")["id"] == stopped["id"]
    site.await_record("deck", "heartbeat", state="ended")
    assert opened in site.verified_records()
