"""Cameras that drop, repeat, freeze or refuse the login, from the camera to the webhook."""

import base64
import contextlib
import threading
from itertools import pairwise

import av
import cv2
import numpy as np
import pytest

from keelwatch.core.picture import encoded
from keelwatch.core.settings import InForce, Mounting
from keelwatch.dri.ranging import compute_depression
from keelwatch.ingest import camera as camera_module
from keelwatch.ingest.archive import Archive
from keelwatch.ingest.camera_settings import CameraSettings
from keelwatch.ingest.run import Run
from keelwatch.simulate.seascape import Seascape, Voyage
from stack.cameras import Footage
from stack.servers import wait_until
from tests.support import ORIGIN, keelwatch, seascape
from tests.watch.camera_support import FIRE_BOX, SnapshotCamera, render_fire, write_fixed_model
from tests.watch.support import footage

TRUNCATED_SEI = b"\0\0\0\1\x06\x05\x40abc"
MOUNTING = {"height_m": 30, "fov_deg": 60, "tilt_deg": 10}


@pytest.fixture
def start_camera():
    with contextlib.ExitStack() as running:
        yield lambda respond: running.enter_context(contextlib.closing(SnapshotCamera(respond)))


def wait_for_alert(webhook, sensor, kind):
    def find_alerts():
        return webhook.alerts(type="incident.opened", sensor=sensor, kind=kind)

    return wait_until(find_alerts, f"{kind} on {sensor}", 60)[0]


def print_clock(pixels, elapsed_s):
    text = f"2027-01-10 04:55:{int(elapsed_s):02d}"
    return encoded(cv2.putText(pixels.copy(), text, (8, 20), 0, 0.6, (255, 255, 255), 2), ".jpg")


def render_noise(index):
    """Return a JPEG with detail everywhere, and no horizon."""
    coarse = np.random.default_rng(index).integers(40, 200, (18, 32, 3), np.uint8)
    return encoded(cv2.resize(coarse, (640, 360)), ".jpg")


def read_reports(settings):
    archive = Archive(None)
    camera = camera_module.Camera(settings, lambda: Run(ORIGIN, "bow", InForce(), archive.files), archive, 640)
    return (picture.report for picture in camera.pictures(threading.Event()))


def test_fires_alarm_and_faults_are_raised_on_unreliable_cameras(start_camera, publish, watch, webhook, tmp_path):
    sea = seascape()
    responders = {
        "failing": lambda index, *_: 503 if index % 3 == 2 else render_fire(index),
        "repeating": lambda _, elapsed_s, __: render_fire(int(elapsed_s / 4)),
        "frozen": lambda _, elapsed_s, __: print_clock(sea, elapsed_s),
        "covered": lambda _, elapsed_s, __: print_clock(np.full_like(sea, 20), elapsed_s),
    }
    cameras = {name: {"url": start_camera(respond).url} for name, respond in responders.items()}
    cameras["failing"] |= {"offline_s": 3}
    cameras["frozen"] |= {"frozen_s": 5}
    cameras["covered"] |= {"obscured_s": 4}
    flames = Seascape(Voyage((640, 360), seconds=600, fire_at_s=-9, haze=0.1))
    malformed = Footage((flames.frame(index / 5) for index in range(10)), 5)
    malformed.packets = [add_truncated_sei(packet) for packet in malformed.packets]
    cameras["malformed"] = {"url": publish("open-sei", malformed).url()}
    site = watch(
        cameras=cameras,
        models={"visible": write_fixed_model(tmp_path / "model", [("fire", FIRE_BOX, 0.5)])},
        alerts={"bridge": {"webhook": {"url": webhook.url}}},
    )

    for name in ("failing", "repeating", "malformed"):
        wait_for_alert(webhook, name, "fire")
    for name, cause in {"failing": "unstable", "frozen": "frozen", "covered": "covered"}.items():
        assert cause in wait_for_alert(webhook, name, "sensor_fault")["text"]
    assert site.await_record("failing", "evidence.stored", media="picture")["evidence"]
    assert "503" in site.await_record("failing", "gap")["body"]["reason"]
    assert len({record["epoch"] for record in site.records("failing")}) == 1
    assert not site.records("malformed", "incident.opened", kind="sensor_fault")
    assert not site.records("repeating", "incident.opened", kind="sensor_fault")
    assert not webhook.alerts(sensor="frozen", kind="fire"), "a detection that keeps its shape is no fire"


def add_truncated_sei(original):
    if not original.is_keyframe:
        return original
    packet = av.Packet(TRUNCATED_SEI + bytes(original))
    packet.pts = original.pts
    packet.is_keyframe = True
    return packet


def test_an_rtsp_reconnect_continues_the_run(publish):
    publisher = publish("open-dropping", footage())
    reports = read_reports(CameraSettings(url=publisher.url(), fps=5, timeout_s=30))
    received = [next(reports), next(reports)]
    publisher.stop()
    publisher.start()
    while not received[-1].gap.reason.startswith("the connection dropped"):
        received.append(next(reports))
        assert not received[-1].HasField("end")
    received.append(next(reports))

    frames = [report for report in received if report.HasField("frame")]
    assert frames[-1] is received[-1]
    assert len({report.at.epoch for report in received}) == 1
    assert all(later.at.time_s > earlier.at.time_s for earlier, later in pairwise(frames))


def test_a_refused_password_is_a_fault_at_once_and_is_not_sent_again_until_it_changes(start_camera, tmp_path):
    expected = "Basic " + base64.b64encode(b"viewer:right").decode()
    camera = start_camera(lambda index, _, headers: render_fire(0) if headers["authorization"] == expected else 401)
    password_file = tmp_path / "password"
    password_file.write_text("wrong")
    reports = read_reports(CameraSettings(url=camera.url, username="viewer", password_file=password_file))

    assert next(reports).HasField("start")
    for _ in range(4):  # one a second: the usual backoff would have made three more attempts
        gap = next(reports).gap
        assert (gap.fault, gap.reason) == (True, "offline: it refused the username or password")
    assert sum("authorization" in headers for headers in camera.request_headers) == 1
    password_file.write_text("right")
    assert next(reports).HasField("frame")


def test_a_refused_rtsp_password_is_tried_once(publish, monkeypatch):
    attempts = []
    open_container = av.open
    url = publish("locked-retries", footage()).url("hash", "wrong")
    monkeypatch.setattr(av, "open", lambda *args, **kwargs: attempts.append(args) or open_container(*args, **kwargs))
    reports = read_reports(CameraSettings(url=url, timeout_s=15))
    assert [next(reports).gap.fault for _ in range(4)] == [False, True, True, True]
    assert len(attempts) == 1


def test_a_vessel_inside_the_guard_is_flagged_without_a_horizon(start_camera, watch, webhook, tmp_path):
    focal = 320 / np.tan(np.radians(Mounting(**MOUNTING).fov_deg / 2))
    waterline = 180 + focal * np.tan(compute_depression(100, 30) - np.radians(10))
    vessel = ("vessel", (280, waterline - 30, 360, waterline), 0.9)
    url = start_camera(lambda index, *_: render_noise(index)).url
    site = watch(
        cameras={"bow": {"url": url, "role": "lookout", "far": False, "mounting": MOUNTING, "guard_m": 500}},
        models={"visible": write_fixed_model(tmp_path / "model", [vessel])},
        alerts={"bridge": {"webhook": {"url": webhook.url}}},
    )
    checked = keelwatch("check", site.file)
    assert checked.status == 0
    assert "WARN   camera bow" in checked.out
    assert "guard_m=500 cannot be measured without a horizon" in checked.out

    (target,) = wait_for_alert(webhook, "bow", "contact")["targets"]
    assert "range_m" not in target["sighting"]
    assert 100 < target["sighting"]["farthest_m"] < 500
    assert site.await_record("bow", "incident.opened", kind="contact")["body"]["flags"] == ["guard_zone"]
    assert "guard_m cannot be kept" in wait_for_alert(webhook, "bow", "sensor_fault")["text"]
