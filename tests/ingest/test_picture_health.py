from fractions import Fraction

import av
import cv2
import numpy as np
import pytest

from keelwatch.core.picture import encoded
from keelwatch.ingest.camera_settings import CameraSettings
from keelwatch.ingest.picture_health import PictureHealth
from keelwatch.ingest.reel import Piece, Reel
from keelwatch.ingest.stills import decode_still
from tests.support import seascape

SEA = seascape(size_wh=(320, 180))
FONT = (cv2.FONT_HERSHEY_SIMPLEX, 0.4, (255, 255, 255))
rng = np.random.default_rng(0)


def noisy(pixels, sigma=1.5):
    return (pixels + rng.normal(0, sigma, (*SEA.shape[:2], 1))).clip(0, 255).astype(np.uint8)


def with_clock(pixels, second):
    return cv2.putText(pixels.copy(), str(second), (5, 15), 0, 0.5, (255, 255, 255))


def troubles(picture_at, seconds=70, **settings):
    health = PictureHealth(CameraSettings(folder="x", **settings))
    return [health.judge(picture_at(second), second)[0] for second in range(seconds)]


@pytest.mark.parametrize(
    ("picture_at", "trouble", "at_s"),
    [
        (lambda _: noisy(SEA), "", 0),
        (lambda _: noisy(SEA // 4, 3), "", 0),
        (lambda _: SEA, "frozen", 61),
        (lambda _: noisy(np.full_like(SEA, 12), 4), "covered", 20),
        (lambda _: noisy(np.broadcast_to(np.linspace(60, 150, 320)[:, None], SEA.shape)), "covered", 20),
        (lambda _: noisy(SEA * 9.0), "blinded", 20),
        (lambda t: noisy(SEA * (t % 20 > 5)), "", 0),
    ],
    ids=["a still scene", "dusk", "frozen", "a cap", "a cloth", "glare", "someone passing"],
)
def test_troubles(picture_at, trouble, at_s):
    assert troubles(picture_at) == [""] * at_s + [trouble] * (70 - at_s)


def test_a_masked_clock_does_not_hide_a_frozen_picture():
    assert troubles(lambda t: with_clock(SEA, t), masks={"clock": {"box": (0, 0, 0.2, 0.15)}})[-1] == "frozen"


@pytest.mark.parametrize("baseline_y", [15, 172], ids=["top", "bottom"])
@pytest.mark.parametrize(
    ("render_scene", "expected"),
    [
        (lambda _: SEA, "frozen"),
        (lambda _: noisy(np.full_like(SEA, 12), 4), "covered"),
        (lambda _: noisy(SEA), ""),
        (lambda second: cv2.circle(SEA.copy(), (100 + second, 90), 4, (255, 120, 0), -1), ""),
        (lambda _: noisy(np.repeat([200, 90], [20, 160])[:, None, None] + np.zeros_like(SEA)), ""),
    ],
    ids=["frozen", "covered", "a still scene", "one small moving object", "only a high horizon"],
)
def test_a_printed_clock_hides_no_fault_and_causes_none(render_scene, expected, baseline_y):
    def render_frame(second):
        pixels = cv2.putText(render_scene(second).copy(), f"2027-01-10 04:55:{second:02d}", (5, baseline_y), *FONT)
        return decode_still(encoded(cv2.putText(pixels, "Deck 2", (260, 187 - baseline_y), *FONT), ".jpg"))

    results = troubles(render_frame, seconds=14, frozen_s=10, obscured_s=10)
    assert results[:10] == [""] * 10
    assert results[11:] == [expected] * 3


@pytest.mark.parametrize("rate_control", [{"crf": "28"}, {"b": "80k", "maxrate": "80k", "bufsize": "80k"}])
@pytest.mark.parametrize(("noise_levels", "expected"), [(0, "frozen"), (0.7, "")], ids=["frozen", "a still scene"])
def test_requantized_h264_under_a_clock_is_frozen_and_faint_sensor_noise_is_not(noise_levels, expected, rate_control):
    encoder = av.CodecContext.create("libx264", "w")
    encoder.height, encoder.width = SEA.shape[:2]
    encoder.pix_fmt = "yuv420p"
    encoder.time_base = Fraction(1, 2)
    encoder.framerate = Fraction(2)
    encoder.gop_size = 2
    encoder.thread_count = 1
    encoder.options = {"preset": "veryfast", "tune": "zerolatency"} | rate_control
    decoder = av.CodecContext.create("h264", "r")
    health = PictureHealth(CameraSettings(folder="x", frozen_s=20))
    results = []
    for index in range(90):
        pixels = cv2.putText(noisy(SEA, noise_levels), f"2027-01-10 04:55:{index // 2:02d}", (5, 15), *FONT)
        frame = av.VideoFrame.from_ndarray(pixels, "rgb24")
        frame.pts = index
        (packet,) = encoder.encode(frame)
        (decoded,) = decoder.decode(packet)
        results.append(health.judge(decoded.to_ndarray(format="rgb24"), index / 2, intra_only=False)[0])
    assert set(results[-20:]) == {expected}


def test_a_mask_over_the_whole_image_is_no_fault():
    masks = {"no vessels": {"box": (0, 0, 1, 1), "labels": ["vessel"]}}
    assert set(troubles(lambda _: noisy(SEA), masks=masks)) == {""}


def test_a_thermal_imagers_recalibration_is_no_fault():
    scene = 29315 + SEA[..., 0].astype(float) * 4  # centikelvin
    frames = [(scene + rng.normal(0, 5, scene.shape) + 200 * (t > 33)).astype(np.uint16) for t in range(70)]
    frames[31:34] = [frames[30]] * 3
    assert set(troubles(lambda t: decode_still(cv2.imencode(".png", frames[t])[1].tobytes()), kind="thermal")) == {""}


def test_a_reel_holds_ten_seconds_before_a_pin_and_otherwise_stays_small():
    reel, picture = Reel(), encoded(SEA, ".jpg")
    for second in range(200):
        reel.pins = [100] * (100 <= second < 150)
        reel.add(Piece(second * 10**6, True, picture))
        if second == 149:
            assert reel.clip(100, (320, 180))[1:] == (90, 120)
    assert (reel.picture(170), reel.picture(175)) == (None, picture)


def test_a_clip_spans_reconnects():
    reel, picture = Reel(), encoded(SEA, ".jpg")
    for connection_index in range(5):
        assert reel.start_connection(3 * connection_index) == 3 * connection_index
        reel.add(Piece(0, True, picture))
        reel.add(Piece(10**6, True, picture))
    assert reel.clip(7, (320, 180))[1:] == (0, 13)
    assert reel.picture(7) == picture


def test_a_codec_change_at_a_reconnect_keeps_the_earlier_evidence():
    reel, picture = Reel(), encoded(SEA, ".jpg")
    reel.add(Piece(0, True, picture))
    reel.add(Piece(10**6, True, picture))
    reel.start_connection(0)
    reel.codec = "h264"
    reel.add(Piece(0, False, b"no keyframe yet"))
    reel.add(Piece(10**5, True, b"another codec"))
    assert reel.picture(1) == picture
    assert reel.get_codec(1) == "mjpeg"
    assert reel.clip(1, (320, 180))[1:] == (0, 1)
