"""One camera against a real RTSP server, short of the detector."""

import io
import threading
import time
from itertools import islice, pairwise

import av
import numpy as np
import pytest

from keelwatch.core.errors import InputError
from keelwatch.core.settings import InForce
from keelwatch.ingest.archive import Archive
from keelwatch.ingest.camera import Camera, shots
from keelwatch.ingest.camera_settings import CameraSettings
from keelwatch.ingest.reel import Reel
from keelwatch.ingest.run import Run
from keelwatch.ingest.shots import Shot, Spoilt
from keelwatch.ingest.stills import decode_still
from stack.cameras import Footage
from tests.support import ORIGIN, keelwatch, seascape
from tests.watch.support import PASSWORDS, QUICK, footage


def camera(url, **settings):
    return CameraSettings(url=url, **QUICK | {"fps": "all"} | settings)


def reports(settings):
    archive = Archive(None)
    source = Camera(settings, lambda: Run(ORIGIN, "bow", InForce(), archive.files), archive, 640)
    return (picture.report for picture in source.pictures(threading.Event()))


def until(stream, check):
    deadline = time.monotonic() + 40
    return next(item for item in stream if check(item) or time.monotonic() > deadline)


@pytest.mark.parametrize("codec", ["h264", "h264-b", "hevc"])
def test_pictures_and_clips_come_from_the_cameras_own_packets(publish, codec):
    film, reel = footage(codec), Reel()
    taken = list(islice(shots(camera(publish(f"open-{codec}", film).url()), reel, None), 25))
    assert {shot.size_wh for shot in taken} == {(640, 360)}
    assert [b.time_s - a.time_s for a, b in pairwise(taken[12:])] == pytest.approx([0.1] * 12, abs=1e-3)
    assert np.abs(decode_still(reel.picture(taken[15].time_s)).astype(int) - taken[15].pixels).mean() < 2.5

    clip, _, _ = reel.clip(taken[15].time_s, (640, 360))
    with av.open(io.BytesIO(clip)) as container:
        frames = [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]
    assert len(frames) >= 24
    # Bit for bit, which no second encoding would be.
    again = [shot for shot in taken if any(np.abs(f.astype(int) - shot.pixels).max() == 0 for f in frames)]
    assert len(again) >= 24


def test_a_silent_stream_is_a_fault_and_is_opened_again(publish):
    publisher = publish("open-silent", footage())
    stream = reports(camera(publisher.url()))
    first = until(stream, lambda report: report.HasField("frame"))
    publisher.silent = True
    assert until(stream, lambda report: report.HasField("end")).end.reason == "it fell silent"
    assert until(stream, lambda report: report.gap.fault).gap.reason == "offline: it fell silent"
    publisher.silent = False
    back = until(stream, lambda report: report.HasField("frame"))
    assert back.HasField("frame")
    assert back.at.epoch != first.at.epoch


def test_the_resolution_may_change_after_a_reconnect(publish):
    publisher = publish("open-resized", footage())
    stream = reports(camera(publisher.url()))
    assert until(stream, lambda report: report.HasField("frame")).frame.width == 640
    publisher.stop()
    publish("open-resized", footage("hevc", (320, 240), 2))
    until(stream, lambda report: not report.HasField("frame"))
    frame = until(stream, lambda report: report.HasField("frame")).frame
    assert (frame.width, frame.height) == (320, 240)


def test_after_a_lost_h265_packet_nothing_is_shown_until_the_next_keyframe(publish):
    film, originals = footage("hevc"), []
    decoder = av.CodecContext.create("hevc", "r")
    for packet in [*film.packets, None]:
        originals += [frame.to_ndarray(format="rgb24") for frame in decoder.decode(packet)]
    stream, seen = shots(camera(publish("open-lossy", film, lose={33}).url()), Reel(), None), []
    while sum(isinstance(shot, Shot) for shot in seen) < 40:
        seen.append(next(stream))
    assert sum(shot.frames for shot in seen if isinstance(shot, Spoilt)) == 6
    numbers = [
        next((n for n, original in enumerate(originals) if np.array_equal(original, shot.pixels)), None)
        for shot in seen
        if isinstance(shot, Shot)
    ]
    assert None not in numbers
    assert numbers[numbers.index(32) + 1] == 0


def test_the_same_picture_again_and_again_is_frozen_and_a_live_one_is_not(publish):
    frozen = publish("open-frozen", Footage([seascape()] * 20, 10))
    live = reports(camera(publish("open-live", footage(seconds=8)).url(), frozen_s=5, fps=5))
    troubles = []
    watcher = threading.Thread(target=lambda: troubles.extend(report.frame.trouble for report in islice(live, 35)))
    watcher.start()
    assert until(reports(camera(frozen.url(), frozen_s=5)), lambda r: r.frame.trouble).frame.trouble == "frozen"
    watcher.join()
    assert set(troubles) == {""}


@pytest.mark.parametrize("user", PASSWORDS)
def test_a_password_is_encoded_exactly_once(publish, user):
    publisher, password = publish(f"locked-{user}", footage()), PASSWORDS[user]
    ways = [camera(publisher.url(), username=user, password=password), camera(publisher.url(user, password))]
    if "%" not in password:  # pasted as it is
        ways.append(camera(publisher.url().replace("//", f"//{user}:{password}@")))
    for settings in ways:
        assert next(shots(settings, Reel(), None)).size_wh == (640, 360)
        assert "sec" not in repr(settings) + settings.on_record.model_dump_json()


def test_a_refused_password_appears_nowhere(publish, tmp_path, capfd):
    url = publish("locked", footage()).url("hash", "wr#ng-secret")
    with pytest.raises(InputError, match="refused the username or password") as refusal:
        next(shots(camera(url, timeout_s=15), Reel(), None))
    assert refusal.value.__suppress_context__
    (tmp_path / "site.yaml").write_text(f"cameras: {{bow: {{url: '{url}'}}}}")
    checked = keelwatch("check", tmp_path / "site.yaml")
    assert (checked.status, "FAILED camera bow: it refused" in checked.out) == (2, True)
    assert "secret" not in checked.out + checked.err + "".join(capfd.readouterr())
