"""What to train on, and for how long."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from keelwatch.core.settings_file import Strict

RECIPES = Path(__file__).parent / "recipes"


class SetRecipe(Strict):
    path: str = Field(description="The set's folder, under one of the data folders.")
    share: float = Field(1.0, gt=0, description="How often it is drawn, relative to the other sets.")
    scale: tuple[float, float] = Field((0.6, 1.3), description="The range of zoom.")
    native: bool = Field(False, description="Zoom is relative to the picture's pixels, not to the model's view of it.")
    background: dict[str, float] = Field(
        {}, description="A class's loss weight outside boxes. By default 1 if the set labels it, else 0."
    )
    flotilla: bool = Field(False, description="Add small vessels, cut from other pictures, beside its own.")
    leave_out: str | None = Field(None, description="A regular expression for file names to pass over.")
    unlabelled: bool = Field(False, description="A plain folder of pictures that show nothing of interest.")


class Recipe(Strict):
    classes: tuple[str, ...]
    layout: Literal["keelwatch", "efficientdet"] = Field("keelwatch", description="Our own network, or D0.")
    sets: tuple[SetRecipe, ...] = ()
    renames: dict[str, str] = Field({}, description="From the sets' class names to our labels.")
    overhead: bool = Field(False, description="Seen from above: any rotation is valid.")
    zoom: float = Field(1, gt=0, le=4, description="The magnification at which an overhead model searches.")
    steps: int = Field(gt=0)
    quantization_steps: int = Field(100, ge=0, description="Steps of quantization-aware training, on export.")
    batch: int = Field(16, gt=0)
    side: int = Field(320, ge=128, multiple_of=32, description="The side of a training crop, in pixels.")
    learning_rate: float = Field(2e-3, gt=0)
    gentle: bool = Field(
        False, description="For few pictures: keep the backbone, and what the model knew of other classes."
    )
    distil: bool = Field(False, description="Also learn to imitate DINOv2's features.")
    held_out: float = Field(0.06, ge=0, lt=1, description="The share kept for calibration and evaluation.")
    seed: int = 0
