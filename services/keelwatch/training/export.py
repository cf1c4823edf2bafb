"""Turns trained weights into a model directory: the ONNX graph, a card with thresholds, and weights to resume from."""

from pathlib import Path

import onnx
from safetensors.torch import load_file
from torch import Tensor

from keelwatch.core.errors import InputError
from keelwatch.detect.card import WEIGHTS, Card, Model
from keelwatch.detect.shelf import write_model
from keelwatch.detect.view import LONG_SIDE, SHORT_SIDE
from keelwatch.training.calibrate import thresholds
from keelwatch.training.corpus import Corpus
from keelwatch.training.loop import train_quantized
from keelwatch.training.network import SmallDetector
from keelwatch.training.onnx_graph import build_detector_graph, build_efficientdet_graph
from keelwatch.training.plan import Plan
from keelwatch.training.weights import load_weights, read_input_ranges, select_input_ranges, write_weights

_DEFAULT_THRESHOLD = 0.4
_EFFICIENTDET_SIZE_WH = (LONG_SIDE, SHORT_SIDE)


def export_run(plan: Plan, corpus: Corpus, run_directory: Path, output_directory: Path, *, int8: bool | None) -> Model:
    """Export the run's latest weights. With `int8` None, our own network is quantized and an EfficientDet is not."""
    recipe = plan.recipe
    state = load_file(run_directory / WEIGHTS)
    if recipe.layout == "efficientdet":
        if int8:
            raise InputError("an EfficientDet cannot be exported with --int8")
        graph = build_efficientdet_graph(state, len(recipe.classes), _EFFICIENTDET_SIZE_WH)
        return write_trained_model(plan, corpus, graph, state, output_directory)
    network = SmallDetector(len(recipe.classes))
    load_weights(network, state, run_directory)
    if int8 is not False:
        # A few images do not show the whole range of activations that the starting model was calibrated for.
        input_ranges = read_input_ranges(plan.start) if plan.start and recipe.gentle else {}
        network = train_quantized(corpus, network, input_ranges)
        state |= select_input_ranges(network.state_dict())
    return write_trained_model(plan, corpus, build_detector_graph(network, recipe.classes), state, output_directory)


def write_trained_model(
    plan: Plan, corpus: Corpus, graph: onnx.ModelProto, state: dict[str, Tensor], output_directory: Path
) -> Model:
    """Calibrate thresholds on the held-out images. A class with too few of them keeps the starting model's."""
    recipe = plan.recipe
    is_efficientdet = recipe.layout == "efficientdet"
    card = Card(
        layout=recipe.layout,
        labels=recipe.classes,
        thresholds=dict.fromkeys(recipe.classes, _DEFAULT_THRESHOLD) | plan.inherited_thresholds(),
        size_wh=_EFFICIENTDET_SIZE_WH if is_efficientdet else None,
        zoom=recipe.zoom,
        second_look=not is_efficientdet,
    )
    model = Model(output_directory.name, card, graph.SerializeToString())
    model = Model(model.name, card.model_copy(update={"thresholds": thresholds(model, corpus)}), model.network)
    write_model(model, output_directory)
    write_weights(state, output_directory)
    return model
