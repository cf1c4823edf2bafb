from unittest.mock import Mock

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image

from keelwatch.core.messages_pb2 import THERMAL, Frame, Still
from keelwatch.core.picture import Picture
from keelwatch.dehaze import quality, temporal
from keelwatch.dehaze.stage import Dehaze, dehazed
from keelwatch.dehaze.veil import recover
from keelwatch.simulate.plumes import smoke, turbulence
from tests.support import keelwatch, report, seascape

CLEAR = seascape()
PICTURES = arrays(np.uint8, st.tuples(st.integers(1, 12), st.integers(1, 12), st.just(3)))


def veiled(pixels, passed, light=215):
    return (pixels * passed + light * (1 - passed)).astype(np.uint8)


def test_a_clear_picture_is_left_alone():
    assert dehazed(CLEAR) is CLEAR


@pytest.mark.parametrize("haze", [0.3, 0.5, 0.7])
def test_haze_is_lifted_without_blowing_out_the_sky(haze):
    hazy = seascape(haze=haze)
    assert quality.psnr(dehazed(hazy), CLEAR) > quality.psnr(hazy, CLEAR) + 6
    assert np.isin(dehazed(hazy)[:80], (0, 255)).mean() < 0.01


@pytest.mark.parametrize("passed", [1, 0.7, 0.4])
@pytest.mark.parametrize("shade", [60, 170, 225])
def test_smoke_is_never_erased(passed, shade):
    smoky = CLEAR.copy()
    smoke(turbulence(np.random.default_rng(1)), (200, 160), 0, shade=shade, lean=0).draw(smoky, 400, 195)
    with_smoke, without = veiled(smoky, passed), veiled(CLEAR, passed)
    plume = np.s_[220:320, 460:540]
    before, after = (cv2.absdiff(change(with_smoke), change(without))[plume].mean() for change in (np.asarray, dehazed))
    assert after >= 0.95 * before


def test_letterbox_bars_do_not_pass_for_clear_air():
    hazy = np.pad(veiled(CLEAR, 0.4), ((60, 60), (0, 0), (0, 0)))
    assert quality.psnr(dehazed(hazy)[60:-60], CLEAR) > quality.psnr(hazy[60:-60], CLEAR) + 6


def test_a_dark_thing_passing_does_not_make_the_video_flicker():
    stage, sky_levels = Dehaze("auto"), []
    for n in range(20):
        pixels = veiled(CLEAR, 0.5)
        pixels[300:340, :60] -= 25 * np.uint8(n % 2)
        sky_levels.append(stage.process(Picture(report(n + 1, n / 10, frame=Frame()), pixels)).pixels[:100].mean())
    # Unsmoothed, each step is 3.4 levels. Rounding the airlight to bytes can alone make one step of 1.1.
    assert np.abs(np.diff(sky_levels)).max() < 1.3
    assert np.abs(np.diff(sky_levels)).mean() < 0.2


def measure_haze(stage, pixels, time_s, **what):
    return stage.process(Picture(report(1, time_s, frame=Frame(), **what), pixels)).report.frame.haze


def test_a_fast_video_is_estimated_twice_a_second_and_follows_thickening_haze(monkeypatch):
    monkeypatch.setattr(temporal, "estimate", estimate := Mock(wraps=temporal.estimate))
    fast, slow = Dehaze("auto"), Dehaze("auto")
    frames = [veiled(CLEAR, 0.7 - index / 1000) for index in range(101)]
    fast_haze = [measure_haze(fast, pixels, index / 20) for index, pixels in enumerate(frames)]
    assert estimate.call_count == 12
    slow_haze = [measure_haze(slow, pixels, index / 2) for index, pixels in enumerate(frames[::10])]
    assert estimate.call_count == 12 + len(slow_haze)
    assert fast_haze[-1] > fast_haze[0] + 0.03
    assert fast_haze[::10] == pytest.approx(slow_haze, abs=0.01)


@pytest.mark.parametrize(("before", "after"), [(1, 0.4), (0.4, 1)])
def test_a_scene_cut_is_estimated_in_its_first_frame(before, after):
    stage = Dehaze("auto")
    measure_haze(stage, veiled(CLEAR, before), 0)
    assert measure_haze(stage, veiled(CLEAR, after), 0.04) == measure_haze(Dehaze("auto"), veiled(CLEAR, after), 0)


def test_a_still_never_reuses_an_estimate():
    stage = Dehaze("auto")
    first, second = (measure_haze(stage, veiled(CLEAR, passed), 0, still=Still()) for passed in (0.6, 0.57))
    assert second > first + 0.02


@pytest.mark.parametrize(
    ("mode", "frame", "expected"),
    [
        ("auto", {}, True),
        ("off", {}, False),
        ("auto", {"modality": THERMAL}, False),
        ("on", {"modality": THERMAL}, True),
        ("auto", {"indoor": True}, False),
        ("on", {"indoor": True}, True),
    ],
)
def test_modes(mode, frame, expected):
    hazy = veiled(CLEAR, 0.5)
    result = Dehaze(mode).process(Picture(report(1, frame=Frame(**frame)), hazy))
    assert (result.report.frame.dehazed, result.pixels is not hazy) == (expected, expected)
    assert np.array_equal(hazy, veiled(CLEAR, 0.5))


@given(PICTURES, st.floats(0.2, 1))
def test_recovery_in_bytes_matches_the_formula(pixels, passed):
    light = np.array([200, 210, 220])
    found = recover(pixels, np.full((2, 2), passed, np.float32), light)
    assert np.abs(found - ((pixels - light) / passed + light).clip(0, 255)).max() <= 1


@pytest.mark.parametrize("height", [61, 62, 63, 124, 130])
def test_recovery_covers_every_row_whatever_the_strips(height):
    pixels = np.random.default_rng(height).integers(0, 256, (height, 640, 3), np.uint8)
    light = np.array([200, 210, 220])
    recovered = recover(pixels, np.full((2, 2), 0.6, np.float32), light)
    assert np.abs(recovered - ((pixels - light) / 0.6 + light).clip(0, 255)).max() <= 1


@given(PICTURES)
def test_any_picture_keeps_its_shape(pixels):
    assert dehazed(pixels, "on").shape == pixels.shape


@given(arrays(np.uint8, (2, 5, 6, 3)))
def test_lightness_order_error_is_its_definition(pair):
    x, y = (picture.max(axis=2).ravel() for picture in pair)
    swaps = (x[:, None] >= x) ^ (y[:, None] >= y)
    assert quality.lightness_order_error(*pair) == pytest.approx(swaps.sum(axis=1).mean())


def test_ssim_of_flat_pictures_is_their_luminance_term():
    a, b = np.full((9, 9, 3), 100, np.uint8), np.full((9, 9, 3), 50, np.uint8)
    assert quality.ssim(a, b) == pytest.approx((10000 + 6.5025) / (12500 + 6.5025))


def test_the_command_reports_quality_and_overwrites_no_input(tmp_path):
    for name, pixels in {"hazy/a.png": veiled(CLEAR, 0.5), "hazy/a.bmp": CLEAR, "clear/a.png": CLEAR}.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        Image.fromarray(pixels).save(tmp_path / name)
    hazy = [tmp_path / "hazy/a.png", tmp_path / "hazy/a.bmp"]
    result = keelwatch("dehaze", *hazy, "--out", tmp_path / "out", "--reference", tmp_path / "clear", "--json")
    (line,) = result.lines()
    assert line["psnr_db"] == pytest.approx(quality.psnr(np.asarray(Image.open(line["out"])), CLEAR), abs=0.01)
    assert (result.status, "a.bmp: its result would overwrite" in result.err) == (2, True)
    assert "would overwrite the input" in keelwatch("dehaze", hazy[0], "--out", tmp_path / "hazy").err
