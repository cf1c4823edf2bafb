"""A model's folder: its network, and the card that says how to feed it and read it."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal, Self

from pydantic import Field

from keelwatch.core.errors import ModelError
from keelwatch.core.ids import sha256
from keelwatch.core.settings_file import Strict, read_settings

CARD, NETWORK, WEIGHTS = "card.yaml", "1/model.onnx", "weights.safetensors"
INPUT = "pixels"
LABELS = ("vessel", "fire", "smoke")
DEFAULT_MODELS = {"visible": "watch", "thermal": "watch", "satellite": "satellite"}

_PACKAGE = Path(__file__).resolve().parents[1]
SHIPPED = _PACKAGE / "triton_models" if (_PACKAGE / "triton_models").exists() else _PACKAGE.parents[1] / "triton_models"

Layout = Literal["keelwatch", "yolov10", "yolov8", "efficientdet"]


class Card(Strict):
    layout: Layout
    labels: tuple[str | None, ...] = Field(description="Our label for each of the model's classes, if it has one.")
    thresholds: dict[str, float] = Field(description="For each label, the confidence that counts as seen.")
    size_wh: tuple[int, int] | None = Field(None, description="A fixed input size; else any multiple of 32.")
    zoom: float = Field(1, gt=0, le=4, description="The magnification at which it searches an overhead scene.")
    second_look: bool = Field(False, description="Search a still twice, the second time mirrored and smaller.")


@dataclass(frozen=True)
class Model:
    name: str
    card: Card
    network: bytes
    """ONNX that takes batch x height x width x 3 bytes of RGB."""

    @cached_property
    def digest(self) -> str:
        return sha256(self.network)

    @classmethod
    def read(cls, folder: Path) -> Self:
        try:
            return cls(folder.resolve().name, read_settings(folder / CARD, Card), (folder / NETWORK).read_bytes())
        except OSError as error:
            raise ModelError(f"{folder / NETWORK}: {error.strerror}") from error


def shipped_names() -> list[str]:
    return sorted(card.parent.name for card in SHIPPED.glob(f"*/{CARD}"))


def is_shipped(name: str) -> bool:
    """Return whether `name` is a shipped model, or a sensor kind, which stands for that kind's default model."""
    return DEFAULT_MODELS.get(name, name) in shipped_names()


def model_folder(name_or_path: str) -> Path:
    """A shipped name comes first, so that a stray folder called `watch` cannot replace the default."""
    if is_shipped(name_or_path):
        return SHIPPED / DEFAULT_MODELS.get(name_or_path, name_or_path)
    if (Path(name_or_path) / CARD).exists():
        return Path(name_or_path)
    raise ModelError(f"{name_or_path}: not a model's folder, an ONNX file, or one of {', '.join(shipped_names())}")


def load_model(name_or_path: str) -> Model:
    if not is_shipped(name_or_path) and Path(name_or_path).is_file():
        from keelwatch.detect.foreign import adopt  # noqa: PLC0415 - onnx is slow to import

        return adopt(Path(name_or_path))
    return Model.read(model_folder(name_or_path))
