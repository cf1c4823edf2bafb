import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from keelwatch.core.messages_pb2 import Frame, Horizon
from keelwatch.core.settings import Analysis, Mounting
from keelwatch.dri.guard import find_guard_problem
from keelwatch.dri.ranging import compute_depression, range_m
from keelwatch.dri.stage import Dri
from tests.support import report, seen, settings_of

MOUNTING = {"height_m": 30, "fov_deg": 60}
HORIZON = Horizon(left=0.504, right=0.504, error=0.001)
FOCAL = 320 / math.tan(math.radians(30))


def process_frames(horizons, detections=(), guard_m=500):
    """Return the frames that the stage gives, one a second."""
    dri = Dri(Analysis())
    settings_json = settings_of(role="lookout", mounting=MOUNTING, guard_m=guard_m)
    frames = []
    for step, horizon in enumerate(horizons, 1):
        frame = Frame(width=640, height=360, horizon=horizon, detections=detections)
        frames += [result.frame for result in dri.process(report(step, step, frame=frame, settings_json=settings_json))]
    return frames


@given(st.floats(1, 3000), st.floats(2, 500))
def test_depression_is_the_inverse_of_range(distance_m, height_m):
    assert range_m(compute_depression(distance_m, height_m), height_m) == pytest.approx(distance_m, rel=1e-3)


@pytest.mark.parametrize("horizon", [None, HORIZON], ids=["no horizon", "horizon"])
@pytest.mark.parametrize(("distance_m", "expected"), [(40, ["guard_zone"]), (100, ["guard_zone"]), (800, [])])
def test_a_near_vessel_is_flagged_even_if_her_waterline_is_below_the_image(distance_m, expected, horizon):
    waterline = min(180 + FOCAL * math.tan(compute_depression(distance_m, 30)), 360)
    frames = process_frames([horizon] * 5, [seen("vessel", (300, waterline - 20, 340, waterline))])
    assert frames[-1].tracks[0].flags == expected


def test_a_lost_horizon_is_one_fault_and_a_moments_loss_is_none():
    horizons = [HORIZON] * 30 + [None] * 10 + [HORIZON] * 20 + [None] * 30 + [HORIZON, None] * 10 + [HORIZON] * 30
    troubles = [frame.trouble for frame in process_frames(horizons)]
    assert troubles == [""] * 79 + ["unranged"] * 50 + [""] * 11


@pytest.mark.parametrize(
    ("mounting", "guard_m", "horizon", "expected"),
    [
        (MOUNTING, 500, HORIZON, ""),
        (MOUNTING | {"sway_deg": 0}, 500, None, ""),
        (MOUNTING, 500, None, "guard_m=500 cannot be measured without a horizon at sway_deg=8"),
        (MOUNTING, 9000, HORIZON, "guard_m=9000 is too far to measure from height_m=30 at this fov_deg"),
        (MOUNTING, 50, HORIZON, "a waterline at guard_m=50 lies below the image; increase tilt_deg or guard_m"),
    ],
)
def test_a_guard_that_cannot_be_kept_is_explained(mounting, guard_m, horizon, expected):
    assert find_guard_problem(Mounting(**mounting), guard_m, Frame(width=640, height=360, horizon=horizon)) == expected
