"""Runs a network in this process, on OpenVINO."""

import sys
from collections.abc import Callable
from types import ModuleType

import numpy as np

from keelwatch.core.arrays import Floats, Pixels
from keelwatch.core.errors import ModelError
from keelwatch.detect.card import Model
from keelwatch.detect.shape_cache import ShapeCache

type Engine = Callable[[Pixels], list[Floats]]
"""From one picture, already of a size that the network takes, to its outputs without their batch axis."""


def quiet_openvino() -> ModuleType:
    """OpenVINO reports every import to its maker; without these modules it cannot."""
    sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
    import openvino  # noqa: PLC0415

    return openvino  # type: ignore[no-any-return]


class OpenVinoEngine:
    """For one thread at a time."""

    def __init__(self, model: Model, threads: int = 0, *, expect_one_shape: bool = False) -> None:
        """By default our camera network gets one thread, as more would mostly spin; any other gets every core.

        `expect_one_shape` postpones compilation until the first picture, and compiles for its shape alone. It suits a
        video file. It does not suit a live camera, as a call with a second shape waits for another compilation.
        """
        self._name = model.name
        if not threads and model.card.layout == "keelwatch" and model.card.zoom == 1:
            threads = 1
        core = quiet_openvino().Core()
        try:
            self._cache = ShapeCache(core, core.read_model(model.network), threads, expect_one_shape=expect_one_shape)
        except RuntimeError as error:
            raise ModelError(f"the model {model.name} cannot be loaded: {error}") from error

    def __call__(self, pixels: Pixels) -> list[Floats]:
        try:
            outputs = self._cache.infer(pixels[None])
        except RuntimeError as error:
            raise ModelError(f"the model {self._name} failed: {error}") from error
        return [np.asarray(output[0], np.float32) for output in outputs.to_tuple()]
