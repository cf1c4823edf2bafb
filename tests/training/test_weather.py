"""Changes to a training picture must leave its vessel where its box says."""

import numpy as np
import pytest

from keelwatch.training import weather

SHIP = np.s_[60:80, 50:110]


def sea_with_ship():
    pixels = np.full((128, 160, 3), (40, 70, 110), np.uint8)
    pixels[SHIP] = 230
    return pixels


def stands_out(pixels):
    """By how many levels the ship differs from the sea beside it."""
    return pixels[SHIP].mean() - pixels[60:80, :40].mean()


def test_the_thermal_look_is_grey_and_comes_in_both_polarities():
    looks = [weather.thermal(sea_with_ship(), np.random.default_rng(seed), 4) for seed in range(20)]
    assert all(look.shape == (128, 160, 3) and not np.ptp(look, axis=2).any() for look in looks)
    contrasts = np.array([stands_out(look) for look in looks])
    assert contrasts.min() < 0 < contrasts.max()
    assert abs(contrasts).min() > 20


@pytest.mark.parametrize("seed", range(6))
def test_softening_moves_nothing(seed):
    rows, columns = np.nonzero(weather.softened(sea_with_ship(), np.random.default_rng(seed), 4)[..., 0] > 135)
    assert (rows.mean(), columns.mean()) == pytest.approx((69.5, 79.5), abs=1)


@pytest.mark.parametrize("seed", range(6))
def test_fog_leaves_a_ship_visible(seed):
    assert stands_out(weather.fog(sea_with_ship(), np.random.default_rng(seed))) > 10
