"""The pictures of a recipe, split and ready to draw from."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np

from keelwatch.core.arrays import Floats, Pixels
from keelwatch.core.errors import InputError
from keelwatch.detect.view import view_scale
from keelwatch.training.formats.any_format import read_set
from keelwatch.training.formats.common import read_json
from keelwatch.training.labelled import LabelledPicture
from keelwatch.training.recipe import Recipe, SetRecipe
from keelwatch.training.split import families, fingerprint, hold_out

SPLIT = "split.json"
_CACHE_BYTES = 5 * 2**30


@dataclass
class Part:
    """One set's share of the corpus."""

    recipe: SetRecipe
    background: Floats
    labels: frozenset[str]
    training: list[LabelledPicture] = field(default_factory=list)
    held_out: list[LabelledPicture] = field(default_factory=list)


class Corpus:
    def __init__(self, recipe: Recipe, roots: Sequence[Path], run_directory: Path | None = None) -> None:
        """The split that `save_split` wrote to `run_directory` is reused while the sets hold the same images."""
        self.recipe = recipe
        self.parts: list[Part] = []
        self._cache: dict[Path, Pixels] = {}
        self._cached_bytes = 0
        members: list[tuple[Part, LabelledPicture]] = []
        for entry in recipe.sets:
            found = read_set(_locate(entry.path, roots), recipe.renames, unlabelled=entry.unlabelled)
            weights = [entry.background.get(label, float(label in found.labels)) for label in recipe.classes]
            part = Part(entry, np.array(weights, np.float32), found.labels)
            self.parts.append(part)
            members += [
                (part, picture)
                for picture in found.pictures
                if not (entry.leave_out and re.search(entry.leave_out, picture.path.name))
            ]
        if not members:
            raise InputError("the recipe's sets hold no pictures")
        names = [f"{Path(part.recipe.path).name}/{picture.path.name}" for part, picture in members]
        self._split = _read_split(run_directory)
        if [name for name, _ in self._split] != names:
            fingerprints = np.stack([fingerprint(self.pixels(part, picture)) for part, picture in members])
            family_of = families(fingerprints, [picture.source for _, picture in members])
            self._split = list(zip(names, hold_out(family_of, names, recipe.held_out), strict=True))
        for (part, picture), (_, held) in zip(members, self._split, strict=True):
            (part.held_out if held else part.training).append(picture)
        if not any(picture.boxes for part in self.parts for picture in part.training):
            raise InputError("no picture with a box is left to train on")

    def save_split(self, run_directory: Path) -> None:
        """Record which images are held out. Finding near-copies again would decode every image."""
        temporary_path = run_directory / f"{SPLIT}.partial"
        temporary_path.write_text(json.dumps(self._split))
        temporary_path.replace(run_directory / SPLIT)

    def unlabelled_classes(self) -> set[str]:
        """Those of which no set says where they are, or that they are absent."""
        absent_somewhere = np.any([part.background > 0 for part in self.parts], axis=0)
        labelled = frozenset().union(*(part.labels for part in self.parts))
        return {
            label for label, known in zip(self.recipe.classes, absent_somewhere, strict=True) if not known
        } - labelled

    def pixels(self, part: Part, picture: LabelledPicture) -> Pixels:
        """The picture, no larger than its set's strongest zoom needs."""
        if (pixels := self._cache.get(picture.path)) is None:
            pixels = picture.pixels()
            scale = view_scale(pixels.shape[1], pixels.shape[0]) * part.recipe.scale[1]
            if scale < 1 and not part.recipe.native:
                pixels = np.asarray(
                    cv2.resize(pixels, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA), np.uint8
                )
            if self._cached_bytes < _CACHE_BYTES:
                self._cache[picture.path] = pixels
                self._cached_bytes += pixels.nbytes
        return pixels


def _read_split(run_directory: Path | None) -> list[tuple[str, bool]]:
    if run_directory is None or not (run_directory / SPLIT).exists():
        return []
    return [(name, is_held_out) for name, is_held_out in read_json(run_directory / SPLIT)]


def _locate(path: str, roots: Sequence[Path]) -> Path:
    for root in roots:
        if (root / path).exists():
            return root / path
    raise InputError(f"the recipe's set {path} is in none of the data folders: {', '.join(map(str, roots))}")
