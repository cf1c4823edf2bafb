"""`keelwatch run`, whole."""

import contextlib
import json
import os
import signal
import socket
import subprocess
import threading
import time

import av
import pytest
from pyais import encode_dict

from keelwatch.core.earth import travelled
from keelwatch.core.picture import encoded
from keelwatch.core.settings import Mounting
from keelwatch.ingest.stills import read_still
from keelwatch.simulate.lookout import Lookout, Ship
from keelwatch.watch.embedded import sole_watch
from keelwatch.watch.settings import read_site
from stack.cameras import Footage
from stack.servers import HOST, free_port, wait_until
from tests.support import COMMAND, exported_records, keelwatch, nmea, seascape
from tests.watch.support import QUICK, footage

BURNING = {"fire_at_s": -5}


def test_a_fire_is_told_with_its_evidence_and_goes_on_after_kill_9(publish, watch, webhook, tmp_path):
    cameras = {name: {"url": publish(f"open-{name}", footage(**BURNING)).url(), "space": "Deck"} for name in "ab"}
    site = watch(name="Test <ship>", cameras=cameras, alerts={"bridge": {"webhook": {"url": webhook.url}}})
    opened = site.await_record(None, "incident.opened", space="Deck")
    picture = site.await_record(opened["sensor"], "evidence.stored", media="picture")
    assert (picture["previous"], read_still(site.evidence(picture)).shape) == (opened["id"], (360, 640, 3))
    (told,) = wait_until(lambda: webhook.alerts(type="incident.opened"), "the alert")
    assert (told["id"], told["site"], len(told["targets"][0]["box"])) == (opened["id"], "Test <ship>", 4)
    site.await_record(None, "incident.updated", also_seen_by=({"a", "b"} - {opened["sensor"]}).pop())

    site.kill()
    (killed,) = wait_until(lambda: webhook.alerts(sensor="watchdog"), "the watchdog's alert", 30)
    assert killed["text"] == "Fault (watchdog): not watching: the watch's process has exited unexpectedly"
    again = site.start().await_record(None, "incident.updated", seen_again=True)
    assert again["incident"] == opened["incident"]
    second = subprocess.run([*COMMAND, "run", site.file], capture_output=True, text=True, check=False, timeout=60)
    assert (second.returncode, "already running" in second.stderr) == (2, True)

    def clip_of_it():
        return [r for r in site.records(None, "evidence.stored", media="clip") if r["previous"] == again["id"]]

    (clip,) = wait_until(clip_of_it, "the clip")
    assert clip["body"]["to_s"] - again["body"]["time_s"] == pytest.approx(20, abs=0.11)
    with av.open(site.evidence(clip)) as container:
        assert sum(1 for _ in container.decode(video=0)) > 200
    assert site.stop() == 0
    records = exported_records(site.store, tmp_path / "bundle")
    fire, fault = (r for r in records if r["kind"] == "incident.opened")
    assert (fire["id"], fault["sensor"], fault["body"]["cause"]) == (opened["id"], "watchdog", "watch_stopped")
    assert fault["incident"] in [r["incident"] for r in records if r["kind"] == "incident.cleared"]
    assert {alert["id"] for alert in webhook.alerts()} == {r["id"] for r in records if r["kind"].startswith("incident")}


def test_an_unplugged_camera_is_one_fault_and_the_other_keeps_its_rate(publish, watch):
    bow, stern = publish("open-bow", footage()), publish("open-stern", footage(ship=False))
    cameras = {"bow": {"url": bow.url(), "role": "lookout", "far": False} | QUICK, "stern": {"url": stern.url()}}
    site = watch(cameras=cameras, analysis={"heartbeat_s": 3, "recover_s": 1})
    started = site.await_record("bow", "contact.started")
    assert started["body"]["grade"]["rules"]
    bow.stop()
    assert site.await_record("bow", "contact.ended")["body"]["reason"].startswith("lost")
    assert site.await_record("bow", "incident.opened")["body"]["reason"].startswith("offline")
    beats, so_far, log = len(site.records("stern", "heartbeat")), site.records("bow"), site.log.stat().st_size
    site.await_record("stern", "heartbeat", beats + 3)
    wait_until(lambda: site.records("stern", "heartbeat")[-1]["body"]["frames"] in (6, 7), "a beat at the full rate")
    assert (site.records("bow"), site.log.stat().st_size - log < 300) == (so_far, True)
    shown = site.situation()["sensors"]
    assert (shown["bow"]["state"], shown["stern"]["state"]) == ("offline", "watching")
    assert shown["bow"]["glimpse_at"] <= shown["bow"]["seen_at"] < shown["stern"]["seen_at"]
    bow.start()
    site.await_record("bow", "incident.cleared")
    assert len(site.records(None, "incident.opened", kind="sensor_fault")) == 1


def test_hot_work_is_recorded_without_an_alarm_until_its_suppression_expires(publish, watch, tmp_path):
    camera = publish("open-welding", footage(**BURNING))
    camera.silent = True
    site = watch(cameras={"deck": {"url": camera.url(), "zones": {"hatch": {"box": [0, 0, 1, 1]}}, "offline_s": 60}})
    order = ("suppress", site.file, "--camera", "deck", "--by", "Bosun", "--reason", "permit 7", "--for")
    assert "it has: hatch" in keelwatch(*order, "1h", "--zone", "bow").err
    assert "12 hours" in keelwatch(*order, "2 days", "--zone", "hatch").err
    assert keelwatch(*order, "1h", "--zone", "hatch").status == 0
    wait_until(lambda: site.situation().get("suppressions"), "the order to be read")
    camera.silent = False
    assert site.await_record("deck", "suppressed")["body"]["zones"] == ["hatch"]
    assert site.await_record("deck", "evidence.stored")["evidence"]
    assert not site.records(None, "incident.opened")
    assert keelwatch(*order, "2s", "--zone", "hatch").status == 0
    longer = keelwatch("suppressions", site.file, "--json").lines()[0]
    assert keelwatch("resume", site.file, "--id", longer["id"], "--by", "Bosun").status == 0
    assert site.await_record("deck", "incident.opened")["body"]["zones"] == ["hatch"]
    site.await_record("crew", "action", action="resume", reason="expired")


def test_of_two_ships_the_one_without_ais_is_flagged(publish, watch, webhook):
    mounting, port = {"height_m": 30, "fov_deg": 40}, free_port()
    scene, ships = Lookout(Mounting(**mounting), (640, 360)), [Ship(700, -10), Ship(600, 9)]
    camera = publish("open-lookout", Footage((scene.frame(ships, time_s=n / 5)[0] for n in range(20)), 5))
    lat, lon = travelled(50, -8, 80, 700)
    lines = [nmea("GPRMC,120000,A,5000.000,N,00800.000,W,0.0,,020107,,,A"), nmea("HEHDT,90.0,T")]
    lines += [
        line.encode() for line in encode_dict({"type": 1, "mmsi": 244000001, "lat": lat, "lon": lon}, "AI", "VDM")
    ]
    site = watch(
        cameras={"bow": {"url": camera.url(), "role": "lookout", "far": False, "mounting": mounting}},
        navigation={"sources": [{"udp": f"{HOST}:{port}"}], "ais_listen_s": 0},
        analysis={"steady_s": 3},
        alerts={"bridge": {"webhook": {"url": webhook.url}}},
    )

    def flagged():
        with socket.socket(type=socket.SOCK_DGRAM) as link:
            link.sendto(b"\r\n".join(lines), (HOST, port))
        return site.situation().get("ais") and site.situation()["contacts"] and webhook.alerts(kind="contact")

    (alert,) = wait_until(flagged, "the contact")
    (target,) = (target["sighting"] for target in alert["targets"])
    assert (alert["text"], alert["severity"]) == ("Contact without AIS (bow)", "warning")
    assert (target["range_m"], target["bearing_deg"]) == (pytest.approx(600, rel=0.12), pytest.approx(99, abs=1))
    assert 244000001 in [contact.get("mmsi") for contact in site.situation()["contacts"]]
    assert site.records("navigation", "heartbeat")[0]["body"]["suspect_date"] == "2007-01-02"


def test_a_watched_folder_takes_each_whole_file_once(watch, tmp_path, fire_clip):
    (inbox := tmp_path / "inbox").mkdir()
    fire, sea = (encoded(seascape(9, **scene), ".jpg") for scene in (BURNING, {}))
    (inbox / "Thumbs.db").write_bytes(b"stray")
    (inbox / "火 é.JPG").write_bytes(fire[: len(fire) // 2])
    (inbox / "empty.jpg").touch()
    site = watch(cameras={"inbox": {"folder": "inbox"}}, analysis={"clear_s": 0.01})
    site.await_record("storage", "heartbeat")
    (inbox / "火 é.JPG").write_bytes(fire)
    (inbox / "again.jpg").write_bytes(fire)
    assert site.await_record("inbox", "incident.opened")["evidence"]
    assert site.await_record("inbox", "gap")["body"]["reason"] == "empty.jpg: the file is empty"
    assert site.stop() == 0
    for name in "ab":
        (inbox / f"{name}.jpg").write_bytes(sea)
    site.start().await_record("inbox", "incident.cleared")
    assert (len(site.records("inbox", "observation")), len(site.records(None, "incident.opened"))) == (4, 1)

    (inbox / "clip.mp4").write_bytes(fire_clip.read_bytes())
    second = site.await_record("inbox", "incident.opened", 2)
    wait_until(lambda: any(r["previous"] == second["id"] and r["evidence"] for r in site.records()), "its picture")
    inbox.rename(tmp_path / "gone")
    assert "cannot be read" in site.await_record("inbox", "incident.opened", kind="sensor_fault")["body"]["reason"]

    site.stop()
    site.file.write_text("cameras: {other: {folder: gone}}")
    site.start().await_record("inbox", "incident.cleared", kind="sensor_fault")


def test_a_step_of_the_clock_is_recorded_and_disturbs_no_order(tmp_path, monkeypatch):
    assert keelwatch("init", tmp_path).status == 0
    stopping, alerts, true_time = threading.Event(), [], time.time_ns
    with sole_watch(read_site(tmp_path / "site.yaml"), alerts.append) as running:
        (thread := threading.Thread(target=running.station.run, args=(running, stopping))).start()
        try:
            (tmp_path / "inbox/before.jpg").write_bytes(encoded(seascape(9, **BURNING), ".jpg"))
            wait_until(lambda: alerts, "the alarm")
            monkeypatch.setattr(time, "time_ns", lambda: true_time() - 3600 * 10**9)
            (tmp_path / "inbox/after.jpg").write_bytes(encoded(seascape(), ".jpg"))
            wait_until(lambda: len(list(tmp_path.glob("store/evidence/*/*"))) == 2, "the second picture")
        finally:
            stopping.set()
            thread.join()
    records = exported_records(tmp_path / "store", tmp_path / "bundle")
    before, step, after = (r for r in records if r["kind"] in ("observation", "clock.stepped"))
    assert step["body"]["by_s"] == pytest.approx(-3600, abs=1)
    assert after["observed_at"] < before["observed_at"]
    assert [alert["type"] for alert in alerts] == ["incident.opened", "incident.updated"]  # the last, as it stops


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can mount a small disk")
def test_a_full_disk_takes_routine_pictures_first_shows_a_fault_and_silences_no_alarm(
    publish, watch, webhook, tmp_path
):
    (disk := tmp_path / "disk").mkdir()
    (inbox := tmp_path / "inbox").mkdir()
    (inbox / "sea.jpg").write_bytes(encoded(seascape(), ".jpg"))
    (inbox / "fire.jpg").write_bytes(encoded(seascape(9, **BURNING), ".jpg"))
    camera = publish("open-full", footage(**BURNING))
    camera.silent = True

    def fill():
        """With the watch halted: a filler that was still growing would take the ballast's room too."""
        os.kill(site.pid, signal.SIGSTOP)
        with (disk / "filler").open("ab", 0) as filler, contextlib.suppress(OSError):
            while filler.write(bytes(2**16)):
                pass
        os.kill(site.pid, signal.SIGCONT)

    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=64m", "tmpfs", disk], check=True)
    try:
        site = watch(
            store="disk/store",
            cameras={"inbox": {"folder": "inbox"}, "deck": {"url": camera.url(), "offline_s": 600}},
            retention={"reserve_gb": 0.02},
            alerts={"bridge": {"webhook": {"url": webhook.url}}},
        )
        site.await_record("inbox", "observation", 2)
        kept = site.await_record("inbox", "incident.opened")
        wait_until((site.store / "ballast").exists, "the ballast")
        fill()
        removed = site.await_record("storage", "evidence.removed")["body"]["removed"]
        assert (len(removed), site.evidence(kept).exists(), kept["evidence"][0] in removed) == (1, True, False)
        wait_until(lambda: webhook.alerts(kind="sensor_fault", sensor="storage"), "the fault")
        fill()  # and what the ballast gave up
        camera.silent = False
        (alarm,) = wait_until(lambda: webhook.alerts(type="incident.opened", sensor="deck"), "the alarm")
        wait_until(lambda: f"[{alarm['incident']}]" in site.log.read_text(), "the printed alarm", 10)
        assert not site.records("deck", "incident.opened")
        (disk / "filler").unlink()
        site.await_record("storage", "incident.cleared")
        assert site.await_record("deck", "incident.opened")["id"] == alarm["id"]
        assert site.evidence(site.await_record("deck", "evidence.stored", media="picture")).exists()
        assert site.stop() == 0
        assert len(webhook.alerts(id=alarm["id"])) == 1
        assert site.log.read_text().count(f"{alarm['text']} [{alarm['incident']}]") == 1
        assert exported_records(site.store, tmp_path / "bundle")
    finally:
        subprocess.run(["umount", "--lazy", disk], check=True)


def test_check_tries_each_part_and_saves_a_picture(publish, webhook, tmp_path):
    (tmp_path / "old.log").write_bytes(nmea("GPGLL,5000.0,N,00800.0,W,120000,A,A") + b"\n")
    bow = {"url": publish("open-check", footage()).url(), "mounting": {"height_m": 9, "fov_deg": 60}}
    site = {
        "cameras": {
            "bow/1": bow | {"zones": {"z": {"box": [0, 0, 0.5, 0.5]}}},
            "lost": {"url": f"rtsp://{HOST}:{free_port()}/x"},
        },
        "navigation": {"sources": [{"file": "old.log", "replay": True}]},
        "alerts": {"bridge": {"webhook": {"url": webhook.url}}},
    }
    (tmp_path / "site.yaml").write_text(json.dumps(site))
    checked = keelwatch("check", tmp_path / "site.yaml", "--json", "--send-alerts", "--pictures", tmp_path / "out")
    assert {line["part"]: line["text"] for line in checked.lines()} == {
        "file": "valid",
        "camera bow/1": "640x360, h264; the horizon is found",
        "camera lost": "connection refused",
        "navigation old.log": "position 50.00000, -8.00000; no heading; AIS stations: 0; bad lines: 0",
        "alerts bridge": "it took a test message",
    }
    assert (checked.status, len(webhook.alerts(type="test"))) == (2, 1)
    assert read_still(tmp_path / "out/bow%2F1.jpg").shape == (360, 640, 3)
