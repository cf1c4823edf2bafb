"""Draws training crops: one picture or a mosaic of several, with all that the loss needs to know of each cell."""

from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np

from keelwatch.core.arrays import Floats, Pixels
from keelwatch.core.boxes import areas
from keelwatch.detect.view import view_scale
from keelwatch.training import weather
from keelwatch.training.arson import Arsonist
from keelwatch.training.corpus import Corpus, Part
from keelwatch.training.flotilla import Flotilla
from keelwatch.training.labelled import LabelledPicture
from keelwatch.training.lamps import with_lamps

COARSE_STRIDE = 16
_TILE_COUNT = 4
TEACHER_WIDTH = 64
BURNING = ("fire", "smoke")
_PADDING = (114, 114, 114)


@dataclass
class Crop:
    """A mosaic of up to four tiles: top left, top right, bottom left, bottom right."""

    pixels: Pixels
    split_xy: tuple[int, int]
    """The point at which the tiles meet. A coordinate equal to the crop's side leaves that axis undivided."""
    background_weights: Floats
    """(tiles, classes): the loss weight of an anchor that no box claims."""
    teacher: Floats
    """(rows, columns, features) at the coarse stride; zero where unknown."""
    presence: Floats
    """(tiles, 2): whether the tile shows fire or smoke, and the reliability of that label."""
    boxes: list[tuple[float, ...]] = field(default_factory=list)
    """Each x1, y1, x2, y2, class id, is_ignored."""


class Cropper:
    def __init__(self, corpus: Corpus, teacher: dict[Path, Floats]) -> None:
        self._corpus, self._recipe, self._teacher = corpus, corpus.recipe, teacher
        self._parts = [part for part in corpus.parts if part.training]
        shares = np.array([part.recipe.share for part in self._parts])
        self._shares = shares / shares.sum()
        self._arsonist = Arsonist(corpus) if set(BURNING) <= set(self._recipe.classes) else None
        self._flotilla = Flotilla(corpus) if any(part.recipe.flotilla for part in self._parts) else None

    def draw_batch(self, step: int, mosaic_probability: float) -> list[Crop]:
        """Return the recipe's number of crops. They depend only on the arguments and the recipe's seed."""
        rng = np.random.default_rng((self._recipe.seed, step))
        return [self.draw(rng, mosaic_probability) for _ in range(self._recipe.batch)]

    def draw(self, rng: np.random.Generator, mosaic_probability: float) -> Crop:
        side = self._recipe.side
        cell_count = side // COARSE_STRIDE
        x, y = (rng.integers(round(cell_count * 0.35), round(cell_count * 0.65) + 1, 2) * COARSE_STRIDE).tolist()
        if rng.random() >= mosaic_probability:
            x = y = side
        elif rng.random() >= 0.6:
            x = side
        crop = Crop(
            np.empty((side, side, 3), np.uint8),
            (x, y),
            np.zeros((_TILE_COUNT, len(self._recipe.classes)), np.float32),
            np.zeros((cell_count, cell_count, TEACHER_WIDTH), np.float32),
            np.zeros((_TILE_COUNT, 2), np.float32),
        )
        for number, tile in enumerate([(0, 0, x, y), (x, 0, side, y), (0, y, x, side), (x, y, side, side)]):
            if tile[0] < side and tile[1] < side:
                self._fill(crop, number, tile, rng)
        return crop

    def _fill(self, crop: Crop, number: int, tile: tuple[int, int, int, int], rng: np.random.Generator) -> None:
        left, top, right, bottom = tile
        size = (right - left, bottom - top)
        part = self._parts[rng.choice(len(self._parts), p=self._shares)]
        picture = part.training[rng.integers(len(part.training))]
        source = self._corpus.pixels(part, picture)
        whole = picture.xyxy(source.shape[1], source.shape[0])
        placement = self._place(part, source, whole, size, rng)
        pixels = _warp(source, placement, size)
        corners = whole.reshape(-1, 2, 2) @ placement[:, :2].T + placement[:, 2]
        moved = np.concatenate([corners.min(axis=1), corners.max(axis=1)], axis=1).astype(np.float32)
        visible = moved.clip(0, size * 2).astype(np.float32)

        crop.background_weights[number] = part.background
        kept = []
        for box, xyxy, share in zip(picture.boxes, visible, areas(visible) / (areas(moved) + 1e-6), strict=True):
            if box.label not in self._recipe.classes or share == 0:
                continue
            if box.ignored or share < 0.3 or min(xyxy[2:] - xyxy[:2]) < 2.5:
                crop.boxes.append((*(xyxy + (left, top) * 2), self._recipe.classes.index(box.label), True))
            else:
                kept.append((box.label, xyxy))

        if self._flotilla and part.recipe.flotilla and rng.random() < 0.7:
            afloat = np.array([xyxy for label, xyxy in kept if label == "vessel"])
            kept += [("vessel", xyxy) for xyxy in self._flotilla.launch(pixels, afloat, rng)]

        cells = np.s_[top // COARSE_STRIDE : bottom // COARSE_STRIDE, left // COARSE_STRIDE : right // COARSE_STRIDE]
        lit = self._ignite(picture, pixels, kept, rng)
        if not lit and (features := self._teacher.get(picture.path)) is not None:
            crop.teacher[cells] = _warp_features(features, source, placement, size)
        burning = any(label in BURNING for label, _ in kept + lit)
        if burning:
            crop.presence[number] = (1, 1)
        elif not _burns(picture):
            weights = zip(self._recipe.classes, part.background, strict=True)
            crop.presence[number] = (0, max((weight for label, weight in weights if label in BURNING), default=0))
        crop.boxes += [
            (*(xyxy + (left, top) * 2), self._recipe.classes.index(label), False) for label, xyxy in kept + lit
        ]
        crop.pixels[top:bottom, left:right] = self._weather(pixels, kept + lit, rng)

    def _place(
        self, part: Part, source: Pixels, boxes: Floats, size: tuple[int, int], rng: np.random.Generator
    ) -> Floats:
        """The 2x3 matrix from the picture to the tile."""
        extent = np.array(source.shape[1::-1])
        scale = np.exp(rng.uniform(*np.log(part.recipe.scale)))
        if not part.recipe.native:
            scale *= view_scale(*extent) * (size[0] * size[1] / self._recipe.side**2) ** 0.3
        stretch = np.exp(rng.normal(0, 0.04 if part.recipe.native else 0.13))
        linear = np.diag([scale * stretch * rng.choice((-1, 1)), scale / stretch])
        if self._recipe.overhead:
            linear = np.linalg.matrix_power(np.array([[0, -1], [1, 0]]), int(rng.integers(4))) @ linear
        half = abs(np.linalg.inv(linear) @ size) / 2
        centre = rng.uniform(0, extent)
        if len(boxes) and rng.random() < 0.8:
            centre = boxes[rng.integers(len(boxes))].reshape(2, 2).mean(axis=0) + rng.uniform(-0.7, 0.7, 2) * half
        centre = centre.clip(np.minimum(half, extent - half), np.maximum(half, extent - half))
        return np.column_stack([linear, np.array(size) / 2 - linear @ centre]).astype(np.float32)

    def _ignite(
        self, picture: LabelledPicture, pixels: Pixels, kept: list[tuple[str, Floats]], rng: np.random.Generator
    ) -> list[tuple[str, Floats]]:
        if not self._arsonist or _burns(picture) or rng.random() > 0.17:
            return []
        height, width = pixels.shape[:2]
        fuel = kept[rng.integers(len(kept))][1] if kept else np.array([0.2, 0.4, 0.8, 1]) * ((width, height) * 2)
        return self._arsonist.ignite(pixels, fuel, rng)

    def _weather(self, pixels: Pixels, shown: list[tuple[str, Floats]], rng: np.random.Generator) -> Pixels:
        labels = {label for label, _ in shown}
        burning, vessels = bool(labels & set(BURNING)), "vessel" in labels
        # A box over something that blur has wiped out would teach guessing.
        narrowest = min((min(xyxy[2:] - xyxy[:2]) for _, xyxy in shown), default=np.inf)
        coarsest = float(np.clip(narrowest / 6, 1, 4))
        if self._arsonist and not burning and rng.random() < (0.2 if vessels else 0.08):
            return weather.thermal(pixels, rng, coarsest)
        if self._arsonist and rng.random() < 0.08:
            pixels = weather.softened(pixels, rng, coarsest)
        if self._arsonist and rng.random() < (0.05 if burning or vessels else 0.3):
            pixels = with_lamps(pixels, rng, darken=not burning and rng.random() < 0.8)
        pixels = weather.relight(pixels, rng)
        if rng.random() < (0.02 if burning else 0.12):
            upright = burning or self._recipe.overhead
            pixels = weather.monochrome(pixels, rng, inverted=not upright and rng.random() < 0.4)
        if rng.random() < (0.08 if self._recipe.overhead else 0.3 if vessels else 0.17):
            pixels = weather.fog(pixels, rng)
        return weather.degrade(pixels, rng) if rng.random() < 0.25 else pixels


def _burns(picture: LabelledPicture) -> bool:
    return any(box.label in BURNING for box in picture.boxes)


def _between_pixel_centres(placement: Floats) -> Floats:
    """OpenCV puts a pixel's centre at a whole number; boxes put its corner there."""
    return np.column_stack([placement[:, :2], placement[:, 2] + placement[:, :2].sum(axis=1) / 2 - 0.5])


def _warp(source: Pixels, placement: Floats, size: tuple[int, int]) -> Pixels:
    if (scale := np.sqrt(abs(np.linalg.det(placement[:, :2])))) < 0.6:  # bilinear sampling alone would alias
        source = np.asarray(cv2.GaussianBlur(source, (3, 3), 0.35 / scale), np.uint8)
    return np.asarray(cv2.warpAffine(source, _between_pixel_centres(placement), size, borderValue=_PADDING), np.uint8)


def _warp_features(features: Floats, source: Pixels, placement: Floats, size: tuple[int, int]) -> Floats:
    patch = np.array([source.shape[1] / features.shape[1], source.shape[0] / features.shape[0], 1], np.float32)
    matrix = _between_pixel_centres(placement * patch / COARSE_STRIDE)
    cells = (size[0] // COARSE_STRIDE, size[1] // COARSE_STRIDE)
    return np.asarray(cv2.warpAffine(features.astype(np.float32), matrix, cells), np.float32)
