"""Reads a georeferenced or many-banded overhead scene by window."""

import contextlib
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import rasterio
from rasterio import warp
from rasterio.enums import ColorInterp
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.windows import Window

from keelwatch.core.arrays import Floats, Pixels
from keelwatch.core.errors import InputError
from keelwatch.core.picture import size_within

MAX_SIDE = 100_000
_BLOCK_CACHE_BYTES = 400 * 2**20
_SAMPLE_SIDE = 1500
_COLOUR_NAMES = (("red", "b04", "b4"), ("green", "b03", "b3"), ("blue", "b02", "b2"))


class RasterScene:
    """Any depth and band count becomes 8-bit RGB, by one stretch for the whole scene so that windows agree."""

    def __init__(self, raster: rasterio.DatasetReader) -> None:
        self._raster, self.path = raster, Path(raster.name)
        self.width: int = raster.width
        self.height: int = raster.height
        if max(self.width, self.height) > MAX_SIDE:
            raise InputError(f"the scene's side is over {MAX_SIDE:,} pixels; cut it into parts")
        self._bands = _visible_bands(raster)
        columns, rows = size_within(self.width, self.height, _SAMPLE_SIDE)
        sample = self._read(out_shape=(len(self._bands), rows, columns))
        self._palette = _palette(raster)
        self._curve = None if sample.dtype == np.uint8 else _stretch(sample, raster.nodata)
        self.overview = self._to_rgb(sample)

    def window(self, left: int, top: int, right: int, bottom: int) -> Pixels:
        return self._to_rgb(self._read(window=Window(left, top, right - left, bottom - top)))

    def outlines_lon_lat(self, xyxy: Floats) -> list[list[float]]:
        points, points_crs = self._raster.gcps  # radar products are often tied down by points alone
        crs, mapping = (self._raster.crs, self._raster.transform) if self._raster.crs else (points_crs, points)
        if not crs or not len(xyxy) or not (crs.is_geographic or crs.is_projected):
            return [[] for _ in xyxy]
        columns, rows = xyxy[:, (0, 0, 2, 2)].ravel().tolist(), xyxy[:, (1, 3, 3, 1)].ravel().tolist()
        east, north = rasterio.transform.xy(mapping, rows, columns, offset="ul")
        lon, lat = warp.transform(crs, "EPSG:4326", east, north)
        outlines: list[list[float]] = np.column_stack([(np.array(lon) + 180) % 360 - 180, lat]).reshape(-1, 8).tolist()
        return [outline if np.isfinite(outline).all() else [] for outline in outlines]

    def _read(self, **part: object) -> np.ndarray:
        try:
            values: np.ndarray = self._raster.read(self._bands, **part)
        except RasterioError as error:
            raise InputError("the scene is damaged or cut short") from error
        return np.abs(values) if values.dtype.kind == "c" else values

    def _to_rgb(self, values: np.ndarray) -> Pixels:
        if self._palette is not None:
            return np.asarray(self._palette[values[0]], np.uint8)
        if self._curve is not None:
            values = self._curve.apply(values)
        return np.ascontiguousarray(np.broadcast_to(values, (3, *values.shape[1:])).transpose(1, 2, 0), np.uint8)


class _Curve:
    def __init__(self, black: float, white: float, gamma: float, *, decibels: bool, nodata: float | None) -> None:
        self._black, self._span, self._gamma = black, max(white - black, 1e-12), gamma
        self._decibels, self._nodata = decibels, nodata

    def apply(self, values: np.ndarray) -> np.ndarray:
        level = (_amplitude(values, decibels=self._decibels) - self._black) / self._span
        level = np.where(_known(values, self._nodata), level, 0).clip(0, 1)
        return np.asarray(level**self._gamma * 255 + 0.5, np.uint8)


def _known(values: np.ndarray, nodata: float | None) -> np.ndarray:
    return np.asarray(np.isfinite(values) & (values != (0 if nodata is None else nodata)))


def _amplitude(values: np.ndarray, *, decibels: bool) -> np.ndarray:
    return 10 ** (values.astype(np.float32).clip(-200, 200) / 20) if decibels else values.astype(np.float32)


def _stretch(sample: np.ndarray, nodata: float | None) -> _Curve:
    known = sample[_known(sample, nodata)]
    if not known.size:
        return _Curve(0, 1, 1, decibels=False, nodata=nodata)
    decibels = bool(np.median(known) < 0)
    values = _amplitude(known, decibels=decibels)
    low, middle, high = np.percentile(values, (0.1, 50, 99.8)).tolist()
    black = max(0, low - (middle - low))
    # Ships are too few to move a percentile of open sea, so leave headroom or the waves would fill the range.
    white = max(high, black + 4 * (middle - black))
    dim = (middle - black) / max(white - black, 1e-12) < 0.04  # radar power, or sea beside bright cloud
    return _Curve(black, white, 0.55 if dim else 1, decibels=decibels, nodata=nodata)


def _visible_bands(raster: rasterio.DatasetReader) -> list[int]:
    """Red, green and blue where the file says which they are; else the first three, or the first alone."""
    names = [(name or "").lower() for name in raster.descriptions]
    tags = [colour.name for colour in raster.colorinterp]
    for labels in (names, tags):
        found = [[n for n, label in enumerate(labels, 1) if label in colour] for colour in _COLOUR_NAMES]
        if all(found):
            return [bands[0] for bands in found]
    if raster.count in (12, 13):  # a Sentinel-2 stack, in the order of its bands
        return [4, 3, 2]
    return [1, 2, 3] if raster.count >= 3 else [1]


def _palette(raster: rasterio.DatasetReader) -> Pixels | None:
    if raster.colorinterp[0] != ColorInterp.palette:
        return None
    return np.array([colour[:3] for _, colour in sorted(raster.colormap(1).items())], np.uint8)


def decode_scene(encoded: bytes, max_pixels: int) -> Pixels:
    with rasterio.MemoryFile(encoded) as file, open_scene(Path(file.name)) as scene:
        if scene.width * scene.height > max_pixels:
            raise InputError(f"the picture has more than {max_pixels // 10**6} megapixels; use --sensor satellite")
        return scene.window(0, 0, scene.width, scene.height)


@contextlib.contextmanager
def open_scene(path: Path) -> Iterator[RasterScene]:
    with rasterio.Env(GDAL_CACHEMAX=_BLOCK_CACHE_BYTES):
        try:
            with warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning):
                # These drivers alone: others, such as VRT, would follow references to other files and hosts.
                raster = rasterio.DatasetReader(str(path.resolve()), driver=["GTiff", "JP2OpenJPEG"])
        except (RasterioError, UnicodeError) as error:
            raise InputError("not a readable GeoTIFF or JPEG 2000 scene") from error
        with raster:
            yield RasterScene(raster)
