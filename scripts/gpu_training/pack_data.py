"""Writes the training images of the camera and satellite recipes in a form that needs only Pillow to read.

Public sets hold almost no burning ships, few lamps and few thermal images, so this also renders such images. On a CPU
the cropper renders them for each crop instead.
"""

import argparse
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from keelwatch.core.arrays import Floats, Pixels
from keelwatch.detect.card import LABELS
from keelwatch.detect.view import LONG_SIDE, SHORT_SIDE, view_scale
from keelwatch.training.arson import Arsonist
from keelwatch.training.corpus import Corpus, Part
from keelwatch.training.flotilla import Flotilla
from keelwatch.training.labelled import LabelledPicture
from keelwatch.training.lamps import with_lamps
from keelwatch.training.plan import make_plan
from keelwatch.training.weather import thermal

VESSEL = LABELS.index("vessel")
VESSEL_INVERSION_PROBABILITY = 0.08
WEBP_QUALITY = 60

type Renderer = Callable[[Pixels, Floats], tuple[Pixels, Floats]]
"""Takes and returns an image and its (N, 6) boxes: x1, y1, x2, y2, class id, is_ignored."""
type PackedImage = tuple[bytes, dict[str, object]]


@dataclass(frozen=True)
class SyntheticSet:
    render: Renderer
    share: float
    image_counts: dict[str, int]
    """By the name of the set that gives the backgrounds."""


def get_boxes(picture: LabelledPicture, width: int, height: int) -> Floats:
    attributes = np.reshape([(LABELS.index(box.label), box.ignored) for box in picture.boxes], (-1, 2))
    return np.column_stack([picture.xyxy(width, height), attributes]).astype(np.float32)


def describe_image(corpus: Corpus, part: Part, size_wh: tuple[int, int], boxes: Floats) -> dict[str, object]:
    base_scale = 1.0 if part.recipe.native else view_scale(*size_wh)
    background = dict(zip(corpus.recipe.classes, part.background.tolist(), strict=True))
    is_invertible = "vessel" in part.labels and not corpus.recipe.overhead and bool((boxes[:, 4] == VESSEL).all())
    return {
        "size_wh": size_wh,
        "boxes": boxes.astype(float).round(1).tolist(),
        "scale": [base_scale * scale for scale in part.recipe.scale],
        "background": [background.get(label, 1.0) for label in LABELS],
        "is_overhead": corpus.recipe.overhead,
        "inversion_probability": VESSEL_INVERSION_PROBABILITY if is_invertible else 0.0,
    }


def pack_real_images(corpus: Corpus) -> Iterator[PackedImage]:
    for part in corpus.parts:
        for pictures, is_held_out in ((part.training, False), (part.held_out, True)):
            for picture in pictures:
                with Image.open(picture.path) as image:
                    size_wh = image.size
                fields = describe_image(corpus, part, size_wh, get_boxes(picture, *size_wh))
                fields |= {"weight": part.recipe.share / len(pictures), "is_held_out": is_held_out}
                yield picture.path.read_bytes(), fields


def define_synthetic_sets(corpus: Corpus, rng: np.random.Generator) -> list[SyntheticSet]:
    fire_renderer = Arsonist(corpus)
    vessel_renderer = Flotilla(corpus)

    def append_boxes(boxes: Floats, labelled_boxes: list[tuple[str, Floats]]) -> Floats:
        rows = [[*xyxy, LABELS.index(label), 0] for label, xyxy in labelled_boxes]
        return np.concatenate([boxes, np.reshape(rows, (-1, 6))]).astype(np.float32)

    def add_fire(pixels: Pixels, boxes: Floats) -> tuple[Pixels, Floats]:
        height, width = pixels.shape[:2]
        region = rng.choice(boxes)[:4] if len(boxes) else np.array([0.1 * width, 0.4 * height, 0.9 * width, height])
        return pixels, append_boxes(boxes, fire_renderer.ignite(pixels, region, rng))

    def add_lamps(pixels: Pixels, boxes: Floats) -> tuple[Pixels, Floats]:
        return with_lamps(pixels, rng, darken=rng.random() < 0.7), boxes

    def add_vessels(pixels: Pixels, boxes: Floats) -> tuple[Pixels, Floats]:
        added = vessel_renderer.launch(pixels, boxes[:, :4], rng)
        return pixels, append_boxes(boxes, [("vessel", xyxy) for xyxy in added])

    def make_thermal(pixels: Pixels, boxes: Floats) -> tuple[Pixels, Floats]:
        smallest_side = (boxes[:, 2:4] - boxes[:, :2]).min(initial=40)
        return thermal(pixels, rng, float(np.clip(smallest_side / 10, 1.01, 4))), boxes

    vessel_counts = {"ship-portraits": 600, "pixabay-boats": 350, "seaships": 200, "shore-cameras": 200}
    return [
        SyntheticSet(add_fire, 4, vessel_counts | {"no-fire": 200, "everyday-coco": 150}),
        SyntheticSet(add_lamps, 2, {"ship-portraits": 250, "pixabay-boats": 100, "shore-cameras": 100, "no-fire": 350}),
        SyntheticSet(add_vessels, 2, {"shore-cameras": 300, "sooke-tiny-boats": 200}),
        SyntheticSet(make_thermal, 4, vessel_counts | {"sooke-tiny-boats": 100, "no-fire-weather": 150}),
    ]


def crop_around_box(pixels: Pixels, boxes: Floats, rng: np.random.Generator) -> tuple[Pixels, Floats]:
    """Return a copy of at most the network's input size. Boxes that the crop cuts are ignored."""
    size_wh = np.array(pixels.shape[1::-1])
    crop_wh = np.minimum(size_wh, (LONG_SIDE, SHORT_SIDE + 64))
    center = rng.choice(boxes)[:2] if len(boxes) else rng.uniform(0, size_wh)
    left, top = np.clip(center - crop_wh * rng.uniform(0.2, 0.8, 2), 0, size_wh - crop_wh).astype(int)
    shifted = boxes[:, :4] - (left, top, left, top)
    clipped = shifted.clip(0, np.tile(crop_wh, 2))
    is_ignored = (boxes[:, 5] > 0) | (abs(clipped - shifted) > 2).any(axis=1)
    is_visible = (clipped[:, 2:] > clipped[:, :2]).all(axis=1)
    cropped_boxes = np.column_stack([clipped, boxes[:, 4], is_ignored]).astype(np.float32)
    return pixels[top : top + crop_wh[1], left : left + crop_wh[0]].copy(), cropped_boxes[is_visible]


def pack_synthetic_images(corpus: Corpus) -> Iterator[PackedImage]:
    rng = np.random.default_rng(corpus.recipe.seed)
    parts = {part.recipe.path: part for part in corpus.parts}
    for synthetic_set in define_synthetic_sets(corpus, rng):
        weight = synthetic_set.share / sum(synthetic_set.image_counts.values())
        for name, image_count in synthetic_set.image_counts.items():
            part = parts[name]
            for index in rng.integers(len(part.training), size=image_count):
                source = part.training[index].pixels()
                source_boxes = get_boxes(part.training[index], source.shape[1], source.shape[0])
                pixels, boxes = synthetic_set.render(*crop_around_box(source, source_boxes, rng))
                encoded = cv2.imencode(".webp", pixels[..., ::-1], [cv2.IMWRITE_WEBP_QUALITY, WEBP_QUALITY])[1]
                fields = describe_image(corpus, part, pixels.shape[1::-1], boxes)
                yield encoded.tobytes(), fields | {"weight": weight, "is_held_out": False}


def pack_recipe(name: str, data_directory: Path, work_directory: Path) -> Iterator[PackedImage]:
    """Also create the run directory from which `keelwatch model export` will read the trained weights."""
    plan = make_plan([data_directory], name, None, None, {})
    run_directory = work_directory / name
    corpus = Corpus(plan.recipe, plan.roots, run_directory)
    plan.keep_in(run_directory)
    corpus.save_split(run_directory)
    yield from pack_real_images(corpus)
    if not plan.recipe.overhead:
        yield from pack_synthetic_images(corpus)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_directory", type=Path, help="holds the sets that the recipes name")
    parser.add_argument("work_directory", type=Path)
    options = parser.parse_args()
    options.work_directory.mkdir(parents=True, exist_ok=True)
    index = []
    with (options.work_directory / "images.bin").open("wb") as file:
        for name in ("watch", "satellite"):
            for encoded, fields in pack_recipe(name, options.data_directory, options.work_directory):
                index.append(fields | {"offset": file.tell(), "length": len(encoded)})
                file.write(encoded)
    (options.work_directory / "index.json").write_text(json.dumps(index))


if __name__ == "__main__":
    main()
