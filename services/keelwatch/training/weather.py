"""Changes to a training picture that move no box: light, fog, lenses and thermal looks."""

import cv2
import numpy as np

from keelwatch.core.arrays import Pixels
from keelwatch.core.picture import resized, scaled_size
from keelwatch.dehaze.stage import dehazed


def relight(pixels: Pixels, rng: np.random.Generator) -> Pixels:
    """Saturation, white balance, exposure and gamma. Hue stays, as it tells flame from foliage."""
    saturation = rng.uniform(0.6, 1.35)
    mix = np.eye(3) * saturation + (1 - saturation) / 3
    mix *= rng.uniform(0.93, 1.07, (3, 1)) * rng.uniform(0.7, 1.25)
    curve = (np.linspace(0, 1, 256) ** np.exp(rng.normal(0, 0.17)) * 255).astype(np.uint8)
    return np.asarray(cv2.LUT(cv2.transform(pixels, mix), curve), np.uint8)


def fog(pixels: Pixels, rng: np.random.Generator) -> Pixels:
    """Uneven fog and sensor noise; more often than not then dehazed, as the pipeline would."""
    height, width = pixels.shape[:2]
    passed = float(np.exp(rng.uniform(*np.log((0.17, 0.7)))))
    unevenness = cv2.resize(rng.normal(1, 0.1, (3, 3)).astype(np.float32), (width, height))[..., None]
    airlight = (rng.uniform(150, 240) + rng.normal(0, 4, 3)).astype(np.float32)
    noise = rng.standard_normal((height, width, rng.choice((1, 3))), np.float32) * rng.uniform(0.5, 2)
    veiled = np.asarray(((pixels - airlight) * (unevenness * passed) + airlight + noise).clip(0, 255), np.uint8)
    return dehazed(veiled) if rng.random() < 0.65 else veiled


def monochrome(pixels: Pixels, rng: np.random.Generator, *, inverted: bool) -> Pixels:
    grey = cv2.transform(pixels, rng.dirichlet((3, 3, 3))[None])
    return np.asarray(cv2.cvtColor(255 - grey if inverted else grey, cv2.COLOR_GRAY2RGB), np.uint8)


def white_hot(pixels: Pixels, rng: np.random.Generator) -> Pixels:
    """A thermal look: whatever differs from the sea or sky of its row glows, whether it was light or dark."""
    colours = pixels.astype(np.float32)
    rows = cv2.blur(np.median(colours[:, ::4], axis=1, keepdims=True), (1, 5))
    difference = cv2.GaussianBlur(abs(colours - rows).mean(axis=2), (0, 0), rng.uniform(0.6, 1.6))
    heat = rows.mean(axis=2) * rng.uniform(0.15, 0.6) + rng.uniform(0, 40) + difference * rng.uniform(1, 3.5)
    return np.asarray(cv2.cvtColor(heat.clip(0, 255).astype(np.uint8), cv2.COLOR_GRAY2RGB), np.uint8)


def thermal(pixels: Pixels, rng: np.random.Generator, coarsest: float) -> Pixels:
    """As a thermal imager shows it: either polarity, few pixels, little contrast, and noise that runs in columns."""
    grey = (white_hot(pixels, rng) if rng.random() < 0.55 else monochrome(pixels, rng, inverted=False))[..., 0]
    heat = softened(np.ascontiguousarray(grey), rng, coarsest).astype(np.float32)
    gain = rng.uniform(0.35, 1.3) * (-1 if rng.random() < 0.35 else 1)
    noise = rng.standard_normal(heat.shape, np.float32) + rng.normal(0, rng.uniform(0, 0.6), heat.shape[1])
    shown = (heat - heat.mean()) * gain + rng.uniform(50, 160) + noise * rng.uniform(0, 4) * abs(gain)
    return np.asarray(cv2.cvtColor(shown.clip(0, 255).astype(np.uint8), cv2.COLOR_GRAY2RGB), np.uint8)


def softened(pixels: Pixels, rng: np.random.Generator, coarsest: float) -> Pixels:
    """From a sensor whose pixels are up to `coarsest` times as large, or through a wet window."""
    height, width = pixels.shape[:2]
    small = resized(pixels, scaled_size(width, height, 1 / rng.uniform(1, coarsest)))
    return resized(np.asarray(cv2.GaussianBlur(small, (0, 0), rng.uniform(0.3, 0.8)), np.uint8), (width, height))


def degrade(pixels: Pixels, rng: np.random.Generator) -> Pixels:
    """A soft lens, sharpening, noise or heavy compression."""
    match rng.integers(4):
        case 0:
            worse = cv2.GaussianBlur(pixels, (0, 0), rng.uniform(0.5, 1.2))
        case 1:
            worse = cv2.addWeighted(pixels, 1.8, cv2.GaussianBlur(pixels, (0, 0), 1), -0.8, 0)
        case 2:
            worse = (pixels + rng.standard_normal(pixels.shape, np.float32) * rng.uniform(2, 8)).clip(0, 255)
        case _:
            encoded = cv2.imencode(".jpg", pixels, (cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(25, 70))))[1]
            worse = np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR))
    return np.asarray(worse, np.uint8)
