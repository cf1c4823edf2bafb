import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from keelwatch.core.messages_pb2 import Horizon
from keelwatch.detect.level import search_levelled


@given(st.floats(-0.2, 0.2), st.integers(0, 400), st.integers(60, 260))
def test_a_slanting_hull_is_seen_level_and_boxed_where_it_lies(slope, left, top):
    pixels, seen_heights = np.zeros((360, 640, 3), np.uint8), []
    hull = [(left, top), (left + 200, top + 200 * slope), (left + 200, top + 200 * slope + 30), (left, top + 30)]
    cv2.fillPoly(pixels, [np.round(hull).astype(np.int32)], (255, 255, 255))

    def box(picture):
        x, y, width, height = cv2.boundingRect((picture[..., 0] > 127).view(np.uint8))
        seen_heights.append(height)
        return np.array([[x, y, x + width, y + height, 1, 0]], np.float32)

    found = search_levelled(box, pixels, Horizon(left=0.5, right=0.5 + slope * 640 / 360))
    assert seen_heights == [pytest.approx(31, abs=2)]
    assert found == pytest.approx(box(pixels), abs=2)
