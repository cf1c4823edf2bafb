import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from keelwatch.core.areas import Area
from keelwatch.core.earth import bearing_and_range, travelled, turn

share = st.integers(0, 100).map(lambda n: n / 100)


@given(st.lists(st.tuples(share, share), min_size=3, max_size=8), share, share)
def test_a_polygon_holds_what_opencv_says(corners, x, y):
    inside = cv2.pointPolygonTest(np.array(corners, np.float32), (x, y), measureDist=True)
    if abs(inside) > 1e-3:
        assert Area(polygon=corners).holds(np.array([[x, y]]))[0] == (inside > 0)


@pytest.mark.parametrize("size_wh", [(640, 360), (1920, 1080)])
def test_an_area_follows_the_resolution(size_wh):
    box = np.multiply((0.25, 0.5, 0.75, 1), size_wh * 2)
    assert Area(box=(0, 0, 0.5, 1)).share_of(box, size_wh) == pytest.approx(0.5, abs=0.08)
    assert [Area(box=(0, top, 1, top + 0.5)).holds_foot(box, size_wh) for top in (0, 0.5)] == [False, True]


def test_a_minute_of_latitude_is_a_nautical_mile():
    assert bearing_and_range(50, 8, 50 + 1 / 60, 8) == pytest.approx((0, 1853), abs=1)


@given(st.floats(-85, 85), st.sampled_from([-180, -8, 179.999]), st.floats(0, 360), st.floats(10, 50_000))
def test_travelling_and_taking_a_bearing_agree(lat, lon, bearing, distance):
    there = travelled(lat, lon, bearing, distance)
    taken, measured = bearing_and_range(lat, lon, *there)
    assert (turn(bearing, taken), measured) == pytest.approx((0, distance), abs=1e-3)
    assert abs(there[1]) <= 180
