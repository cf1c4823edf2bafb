"""The geometry around the network, with a stand-in that finds white blocks exactly."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from keelwatch.core.boxes import ious
from keelwatch.core.messages_pb2 import Frame, Report, Still
from keelwatch.core.picture import Picture
from keelwatch.detect.card import Card, Model
from keelwatch.detect.detector import Detector
from keelwatch.detect.far import search_far
from keelwatch.detect.found import without_repeats
from keelwatch.detect.second_look import SecondLook
from keelwatch.detect.stage import Detect
from keelwatch.detect.tiles import search_tiles, spans


class BlockFinder:
    def __init__(self):
        self.pixels_seen = 0

    def __call__(self, pixels):
        self.pixels_seen += pixels[..., 0].size
        blocks = cv2.connectedComponentsWithStats((pixels[..., 0] > 200).astype(np.uint8))[2][1:]
        rows = [[x, y, x + w, y + h, 0.9, 0] for x, y, w, h, area in blocks if area >= 12]
        return [np.array(rows, np.float32).reshape(-1, 6)]


def detector(engine=None, layout="keelwatch", size_wh=None, **card):
    return Detector(
        Model("blocks", Card(layout=layout, labels=("vessel",), thresholds={}, size_wh=size_wh, **card), b""),
        engine or BlockFinder(),
    )


def painted(size_wh, boxes):
    pixels = np.full((size_wh[1], size_wh[0], 3), 40, np.uint8)
    for x1, y1, x2, y2 in boxes:
        pixels[y1:y2, x1:x2] = 255
    return pixels


@pytest.mark.parametrize("size_wh", [(1920, 1080), (300, 900), (200, 150)])
@pytest.mark.parametrize("model", [{}, {"layout": "yolov10", "size_wh": (640, 640)}])
def test_boxes_come_back_in_the_pictures_own_pixels(size_wh, model):
    found = detector(**model).look(painted(size_wh, [(30, 40, 130, 100)]), 0.5)
    assert found[:, :4].tolist() == [pytest.approx([30, 40, 130, 100], abs=3)]


@given(st.integers(1, 30000), st.integers(100, 1300))
def test_tiles_cover_everything_with_overlap(length, tile):
    tiles = spans(length, tile)
    assert (tiles[0][0], tiles[-1][1]) == (0, length)
    assert all(end - start <= tile for start, end in tiles)
    assert all(tiles[n][1] - tiles[n + 1][0] >= tile // 5 - 1 for n in range(len(tiles) - 1))


@given(st.integers(0, 560), st.integers(0, 560), st.integers(6, 130), st.integers(6, 30))
def test_a_ship_is_counted_once_wherever_the_seams_fall(x, y, length, beam):
    box = (x, y, x + length, y + beam)
    pixels = painted((700, 600), [box])
    found = search_tiles(detector(size_wh=(256, 256)), lambda a, b, c, d: pixels[b:d, a:c], (700, 600), 0.5, 1)
    assert len(found) == 1
    assert ious(found[:, :4], np.array([box], np.float32)) > 0.7


@pytest.mark.parametrize("size_wh", [(1280, 720), (1920, 1080), (3840, 2160)])
def test_far_finds_a_speck_on_the_horizon_for_three_times_the_pixels(size_wh):
    horizon = size_wh[1] * 2 // 3
    speck, near = (900, horizon - 4, 907, horizon), (100, 50, 500, 200)
    pixels = painted(size_wh, [])
    pixels[:horizon] = 150
    pixels = np.maximum(pixels, painted(size_wh, [speck, near]))
    plain, far = BlockFinder(), BlockFinder()
    assert len(detector(plain).look(pixels, 0.5)) == 1
    found = search_far(detector(far), pixels, 0.5)
    assert sorted(found[:, :4].tolist()) == [pytest.approx(near, abs=6), pytest.approx(speck)]
    assert far.pixels_seen <= 3 * plain.pixels_seen


@given(st.lists(st.tuples(*[st.integers(0, 40)] * 2, *[st.integers(1, 30)] * 2, st.integers(0, 1)), max_size=25))
def test_repeats_are_dropped_as_plain_nms_would(boxes):
    found = np.array(
        [[x, y, x + w, y + h, 1 - n / 100, kind] for n, (x, y, w, h, kind) in enumerate(boxes)], np.float32
    ).reshape(-1, 6)
    kept = []
    for row in found:
        if not any(other[5] == row[5] and ious(row[None, :4], other[None, :4]) > 0.4 for other in kept):
            kept.append(row)
    assert without_repeats(found, 0.4).tolist() == [row.tolist() for row in kept]


@given(st.integers(0, 500), st.integers(0, 250), st.integers(20, 120))
def test_two_looks_that_agree_give_one_box_with_their_confidence(left, top, side):
    box, once = (left, top, left + side, top + side), detector()
    found = SecondLook(once.model, once.engine).look(painted((640, 384), [box]), 0.5)
    assert found.tolist() == [pytest.approx([*box, 0.9, 0], abs=1.5)]
    assert found[0, 4] == pytest.approx(0.9, abs=0.05)  # shrinking blurs a small target


def test_a_second_look_doubts_what_it_misses_unless_that_was_too_small_for_it():
    finder = BlockFinder()
    once = detector(lambda pixels: finder(pixels if pixels.shape[1] == 640 else pixels * 0))
    found = SecondLook(once.model, once.engine).look(painted((640, 384), [(9, 9, 17, 17), (99, 99, 199, 199)]), 0.1)
    assert found[:, [0, 4]].tolist() == [pytest.approx([9, 0.855]), pytest.approx([99, 0.45])]


@pytest.mark.parametrize(("what", "views"), [({"still": Still()}, 1.5), ({}, 1)])
def test_only_stills_get_the_second_look(what, views):
    finder = BlockFinder()
    picture = Picture(Report(frame=Frame(width=640, height=384), **what), painted((640, 384), []))
    Detect(detector(finder, second_look=True)).process(picture)
    assert finder.pixels_seen / (640 * 384) == pytest.approx(views, abs=0.05)
