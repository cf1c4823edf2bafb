"""What a run was asked to do, kept in its folder so that it can be resumed and exported."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import yaml

from keelwatch.core.errors import InputError, ModelError
from keelwatch.core.settings_file import Strict, read_settings
from keelwatch.detect.card import CARD, LABELS, WEIGHTS, Model, model_folder
from keelwatch.training.formats.any_format import read_set
from keelwatch.training.labelled import LabelledSet
from keelwatch.training.recipe import RECIPES, Recipe, SetRecipe

PLAN = "plan.yaml"
FROM_SCRATCH = "imagenet"
_FINE_TUNING_PASSES, _FEWEST_STEPS, _MOST_STEPS = 30, 150, 6000
_FEW_PICTURES = 500
_DISTANT_SHARE, _FAR_ZOOMS = 1 / 25, (1.0, 3.0)


class Plan(Strict):
    recipe: Recipe
    roots: tuple[Path, ...]
    start: Path | None
    """The folder of the model to start from."""

    def inherited_thresholds(self) -> dict[str, float]:
        return Model.read(self.start).card.thresholds if self.start else {}

    def keep_in(self, run: Path) -> None:
        """Only the number of steps may change when a run goes on."""
        if (run / CARD).exists():
            raise InputError(f"{run} holds a model, whose weights a run would overwrite; choose another --out")
        if (run / PLAN).exists():
            earlier = read_settings(run / PLAN, Plan)
            if (
                earlier.model_copy(update={"recipe": earlier.recipe.model_copy(update={"steps": self.recipe.steps})})
                != self
            ):
                raise InputError(
                    f"{run} holds a run with other data or settings; repeat those, or choose another --out"
                )
        run.mkdir(parents=True, exist_ok=True)
        (run / PLAN).write_text(yaml.safe_dump(self.model_dump(mode="json"), sort_keys=False))


def make_plan(
    data: Sequence[Path], named: str | None, start: str | None, steps: int | None, renames: Mapping[str, str]
) -> Plan:
    start = start or (FROM_SCRATCH if named else "watch")
    folder = None if start == FROM_SCRATCH else model_folder(start).resolve()
    if folder and not (folder / WEIGHTS).exists():
        raise ModelError(f"{start} has no {WEIGHTS}, so it cannot be trained here")
    base, roots = Model.read(folder) if folder else None, tuple(path.resolve() for path in data)
    if named:
        shipped = RECIPES / f"{named}.yaml"
        recipe = read_settings(shipped if shipped.exists() else Path(named), Recipe)
        if fault := next(_faults(recipe), None):
            raise InputError(f"{named}: {fault}")
        if base and base.card.labels != recipe.classes:
            raise ModelError(f"{start} has other classes than the recipe")
        if base and base.card.layout != recipe.layout:
            raise ModelError(f"{start} has the layout {base.card.layout}, but the recipe has {recipe.layout}")
    else:
        recipe = _recipe_for(roots, base, renames)
    changes = {"steps": steps or recipe.steps, "renames": recipe.renames | dict(renames)}
    return Plan(recipe=recipe.model_copy(update=changes), roots=roots, start=folder)


def _faults(recipe: Recipe) -> Iterator[str]:
    if not recipe.classes or not set(recipe.classes) <= set(LABELS):
        yield f"its classes must be among {', '.join(LABELS)}; `renames` maps other names to these"
    if recipe.layout == "efficientdet" and (recipe.side % 128 or recipe.distil):
        yield "an EfficientDet needs a side that is a multiple of 128, and cannot distil"
    for entry in recipe.sets:
        if strange := set(entry.background) - set(recipe.classes):
            yield f"the background of {entry.path} names {min(strange)}, which is not one of its classes"
        if not 0 < entry.scale[0] <= entry.scale[1]:
            yield f"the scale of {entry.path} must be two positive numbers, the smaller first"
        try:
            re.compile(entry.leave_out or "")
        except re.error as error:
            yield f"the leave_out of {entry.path} is not a regular expression: {error}"


def _distant(found: LabelledSet) -> bool:
    """Whether most targets are specks in the usual view, where they would teach that any speck is one."""
    widths = [box.xyxy[2] - box.xyxy[0] for picture in found.pictures for box in picture.boxes]
    return sum(width < _DISTANT_SHARE for width in widths) > len(widths) / 2


def _recipe_for(folders: Sequence[Path], base: Model | None, renames: Mapping[str, str]) -> Recipe:
    sets = [read_set(folder, renames) for folder in folders]
    labelled = frozenset().union(*(found.labels for found in sets))
    classes = tuple(filter(None, base.card.labels)) if base else tuple(label for label in LABELS if label in labelled)
    if not labelled & set(classes):
        raise InputError(f"the data labels none of the model's classes ({', '.join(classes or LABELS)})")
    count, zoom = sum(len(found.pictures) for found in sets), base.card.zoom if base else 1
    overhead, efficientdet = zoom != 1, bool(base and base.card.layout == "efficientdet")
    return Recipe(
        classes=classes,
        layout="efficientdet" if efficientdet else "keelwatch",
        side=256 if efficientdet else 320,
        sets=tuple(
            SetRecipe(
                path=str(folder),
                share=len(found.pictures) ** 0.5,
                scale=_FAR_ZOOMS if not overhead and _distant(found) else (0.6 * zoom, 1.3 * zoom),
                native=overhead,
            )
            for folder, found in zip(folders, sets, strict=True)
        ),
        overhead=overhead,
        zoom=zoom,
        steps=min(max(count * _FINE_TUNING_PASSES // 16, _FEWEST_STEPS), _MOST_STEPS),
        learning_rate=2e-4 if base else 2e-3,
        gentle=bool(base) and count < _FEW_PICTURES,
        held_out=0.15,
    )
