import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from keelwatch.core.areas import Area
from keelwatch.core.earth import travelled
from keelwatch.core.messages_pb2 import AisTarget, Frame, Horizon, Navigation, Own
from keelwatch.core.settings import Analysis, Mounting
from keelwatch.dri.plot import Plot
from keelwatch.dri.ranging import Lens, dip, range_m
from keelwatch.dri.stage import Dri
from keelwatch.ingest.horizon import find_horizon
from keelwatch.simulate.lookout import Lookout, Ship
from tests.support import report, seen, settings_of

MOUNTING = Mounting(height_m=30, fov_deg=60, facing_deg=20, tilt_deg=3)
LEVEL = Mounting(height_m=30, fov_deg=60)
FOCAL = 640 / math.tan(math.radians(30))


def sighted(mounting, frame, box):
    (plot := Plot()).take(Lens(mounting, frame).angles(box), 0)
    return plot.sighting(mounting, None)


@pytest.fixture(scope="module")
def scene():
    return Lookout(MOUNTING, (1280, 720))


@pytest.mark.parametrize(("roll", "pitch"), [(0, 0), (5, 2), (-5, -2)])
@pytest.mark.parametrize("ship", [Ship(250, -12, 40), Ship(500, 20), Ship(1000, -22), Ship(1000, 3, 30)])
def test_range_and_bearing_on_a_rolling_ship(scene, ship, roll, pitch):
    pixels, (box,) = scene.frame([ship], roll, pitch)
    found = sighted(MOUNTING, Frame(width=1280, height=720, horizon=find_horizon(pixels, MOUNTING)), box)
    assert found.range_m == pytest.approx(ship.range_m, rel=0.07)
    assert found.nearest_m < ship.range_m < found.farthest_m
    assert found.relative_deg == pytest.approx((20 + ship.azimuth_deg) % 360, abs=0.5)


def test_without_a_horizon_a_ship_gives_no_range_and_a_mast_ashore_does(scene):
    _, (box,) = scene.frame([Ship(500, 0)])
    fog, _ = Lookout(MOUNTING, (640, 360), visibility_m=600).frame([])
    assert find_horizon(fog, MOUNTING) is None
    assert not sighted(MOUNTING, Frame(width=1280, height=720), box).HasField("range_m")
    ashore = MOUNTING.model_copy(update={"sway_deg": 0})
    assert sighted(ashore, Frame(width=1280, height=720), box).range_m == pytest.approx(500, rel=0.05)


def test_the_ships_own_rail_is_not_the_horizon(scene):
    pixels, _ = scene.frame([], 3)
    true = find_horizon(pixels, MOUNTING)
    pixels[400:] = 250
    assert find_horizon(pixels, MOUNTING).left == pytest.approx(true.left, abs=0.002)
    pixels[:200] = 20  # and an awning, which needs a mask
    assert find_horizon(pixels, MOUNTING, [Area(box=(0, 0, 1, 0.3))]).left == pytest.approx(true.left, abs=0.002)


def test_the_horizon_of_thirty_metres_is_where_the_almanac_has_it():
    assert math.degrees(dip(30)) * 60 == pytest.approx(1.76 * math.sqrt(30), rel=0.02)
    assert range_m(0, 30) / 1852 == pytest.approx(2.08 * math.sqrt(30), rel=0.01)


@given(st.floats(2, 100), st.floats(20, 5000))
def test_range_allows_for_the_curve_of_the_earth(height, distance):
    assert range_m(math.atan((height + distance**2 / 2 / 7_432_833) / distance), height) == pytest.approx(
        distance, rel=1e-3
    )


def flags_after(seconds, place, targets=(), complete=True, **camera):
    """Follows a vessel whose bearing and range at each time are given, from a ship heading north."""
    stage, flags = Dri(Analysis()), []
    for step in range(1, seconds + 1):
        own = Own(lat=50, lon=179.999, heading_deg=0)
        heard = [
            AisTarget(mmsi=n, name="A", **dict(zip(("lat", "lon"), travelled(50, 179.999, *t), strict=True)))
            for n, t in enumerate(targets, 1)
        ]
        stage.process(
            report(step, step, "navigation", navigation=Navigation(own=own, targets=heard, ais_complete=complete))
        )
        bearing, distance = place(step)
        x, jitter = 640 + FOCAL * math.tan(math.radians(bearing)), np.random.default_rng(step).normal(0, 0.7, 2)
        y = 360 + FOCAL * (30 / distance + distance / 14.9e6) / math.cos(math.radians(bearing))
        horizon = Horizon(left=0.5 + FOCAL * dip(30) / 720, right=0.5 + FOCAL * dip(30) / 720, error=0.001)
        frame = Frame(
            width=1280,
            height=720,
            horizon=horizon,
            detections=[seen("vessel", np.add((x - 30, y - 15, x + 30, y), [*jitter] * 2))],
        )
        (out,) = stage.process(
            report(step, step, frame=frame, settings_json=settings_of(role="lookout", mounting=LEVEL, **camera))
        )
        flags = [(list(track.flags), track.sighting.mmsi) for track in out.frame.tracks]
    return flags


@pytest.mark.parametrize(
    ("seconds", "targets", "complete", "expected"),
    [
        (40, [(10, 800)], True, ([], 1)),
        (40, [(14, 900), (10.5, 780)], True, ([], 2)),
        (40, [], True, (["no_ais"], 0)),
        (40, [(10, 4000)], True, (["no_ais"], 0)),
        (40, [(350, 800)], True, (["no_ais"], 0)),
        (20, [], True, ([], 0)),
        (40, [], False, ([], 0)),
    ],
    ids=["hers", "the likelier", "none", "one far behind her", "one elsewhere", "not yet steady", "no receiver"],
)
def test_contacts_are_matched_to_ais(seconds, targets, complete, expected):
    assert flags_after(seconds, lambda _: (10, 800), targets, complete) == [expected]


@pytest.mark.parametrize(
    ("place", "closing"),
    [
        (lambda t: (-8, 1200 - 6 * t), True),
        (lambda t: (math.degrees(math.atan2(350, 1200 - 6 * t)), math.hypot(350, 1200 - 6 * t)), False),
        (lambda t: (-8, 800 + 6 * t), False),
        (lambda t: (-8, 900), False),
    ],
    ids=["on a collision course", "passing clear", "opening", "keeping station"],
)
def test_closing_on_a_constant_bearing(place, closing):
    assert flags_after(60, place, complete=False) == [(["closing"] * closing, 0)]


@pytest.mark.parametrize(
    ("camera", "expected"),
    [
        ({"guard_m": 900}, [(["guard_zone"], 0)]),
        ({"guard_m": 700}, [([], 0)]),
        ({"zones": {"z": {"box": (0.5, 0.5, 1, 1), "guard": True}}}, [(["guard_zone"], 0)]),
        ({"zones": {"z": {"box": (0, 0.5, 0.5, 1), "guard": True}}}, [([], 0)]),
        ({"masks": {"m": {"box": (0.5, 0, 1, 1)}}}, []),
        ({"masks": {"m": {"box": (0.5, 0, 1, 1), "labels": ["smoke"]}}}, [([], 0)]),
    ],
)
def test_guard_zones_and_masks(camera, expected):
    assert flags_after(4, lambda _: (10, 800), **camera) == expected
