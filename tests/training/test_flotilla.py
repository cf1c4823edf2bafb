"""Small vessels pasted beside a picture's own."""

from types import SimpleNamespace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from keelwatch.core.boxes import ious
from keelwatch.training.flotilla import Flotilla
from keelwatch.training.labelled import Box, LabelledPicture

AFLOAT = np.array([[100, 90, 130, 100]], np.float32)


def flotilla():
    portrait = np.full((100, 200, 3), 160, np.uint8)
    portrait[50:80, 20:180] = 20
    picture = LabelledPicture("portrait.png", (Box("vessel", (0.1, 0.3, 0.9, 0.8)),))
    return Flotilla(SimpleNamespace(parts=[SimpleNamespace(training=[picture])], pixels=lambda *_: portrait))


@given(st.integers(0, 10**6))
def test_exactly_what_is_drawn_is_boxed_and_nothing_overlaps(seed):
    sea = np.full((256, 320, 3), 120, np.uint8)
    boxes = np.array(flotilla().launch(sea, AFLOAT, np.random.default_rng(seed)))
    everything = np.concatenate([AFLOAT, boxes])
    assert np.count_nonzero(ious(everything, everything)) == len(everything)
    for x1, y1, x2, y2 in boxes.astype(int):
        assert y2 >= AFLOAT[0, 3]
        assert sea[y1:y2, x1:x2].min() < 100
        sea[y1:y2, x1:x2] = 120
    assert (sea == 120).all()


def test_nothing_is_launched_on_land_or_where_the_waterline_is_unknown():
    rng = np.random.default_rng(0)
    assert not flotilla().launch(rng.integers(0, 256, (256, 320, 3), np.uint8), AFLOAT, rng)
    assert not flotilla().launch(np.full((256, 320, 3), 120, np.uint8), AFLOAT[:0], rng)
