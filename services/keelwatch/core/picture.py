"""A report together with its pixels, for the stages up to detect."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, runtime_checkable

import cv2
import numpy as np

from keelwatch.core.arrays import Floats, Pixels
from keelwatch.core.messages_pb2 import Report


@runtime_checkable
class Scene(Protocol):
    """An overhead picture that may be too large to hold, and so is read by window."""

    @property
    def path(self) -> Path: ...

    def window(self, left: int, top: int, right: int, bottom: int) -> Pixels: ...

    def outlines_lon_lat(self, xyxy: Floats) -> list[list[float]]:
        """Each box's corners in WGS84; empty lists if the scene does not say where it lies."""


@dataclass(frozen=True)
class Picture:
    report: Report
    pixels: Pixels | Scene | None = None
    """The frame, upright and no larger than the search needs. Other reports have none."""


def resized(pixels: Pixels, size_wh: tuple[int, int]) -> Pixels:
    if size_wh == pixels.shape[1::-1]:
        return pixels
    # Area averaging is slow at odd ratios, and needed only where bilinear sampling would skip pixels.
    smooth = cv2.INTER_AREA if pixels.shape[1] > 1.6 * size_wh[0] else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(pixels, size_wh, interpolation=smooth), np.uint8)


def scaled_size(width: int, height: int, scale: float) -> tuple[int, int]:
    return max(1, round(width * scale)), max(1, round(height * scale))


def size_within(width: int, height: int, longest_side: int | None) -> tuple[int, int]:
    return scaled_size(width, height, min(1, longest_side / max(width, height)) if longest_side else 1)


def shrunk(pixels: Pixels, longest_side: int | None) -> Pixels:
    return resized(pixels, size_within(pixels.shape[1], pixels.shape[0], longest_side))


def encoded(pixels: Pixels, suffix: str, quality: int = 92, *, full_colour: bool = False) -> bytes:
    """`full_colour` keeps a JPEG's colour at full resolution: a small flame is little more than its colour."""
    sampling = cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444 if full_colour else cv2.IMWRITE_JPEG_SAMPLING_FACTOR_420
    options = (
        (cv2.IMWRITE_JPEG_QUALITY, quality, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, sampling) if suffix == ".jpg" else ()
    )
    return cv2.imencode(suffix, cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR), options)[1].tobytes()
