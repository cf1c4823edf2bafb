"""The weights that a model's folder keeps for further training. Convolutions are kept at half precision."""

from pathlib import Path

import onnx
import torch
from onnx import TensorProto, helper, numpy_helper
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from keelwatch.core.errors import ModelError
from keelwatch.detect.card import NETWORK, WEIGHTS

_INPUT_RANGE = ".input_range"
_HALF = "half/"
"""Starts the name of a weight that the network alone holds, so that a large model is not stored twice."""


def embed(graph: onnx.GraphProto, state: dict[str, Tensor]) -> None:
    """Give their values to a graph that was exported with its weights as inputs."""
    while len(graph.input) > 1:
        name = graph.input.pop().name
        value = _halved(name, state[name])
        stored = _HALF + name if value.dtype == torch.half else name
        graph.initializer.append(numpy_helper.from_array(value.numpy(), stored))
        if stored != name:
            graph.node.insert(0, helper.make_node("Cast", [stored], [name], to=TensorProto.FLOAT))


def write_weights(state: dict[str, Tensor], folder: Path) -> None:
    """The folder must hold its network already."""
    embedded = _embedded(folder)
    save_file({name: _halved(name, value) for name, value in state.items() if name not in embedded}, folder / WEIGHTS)
    (folder / WEIGHTS).chmod(0o644)


def read_weights(folder: Path) -> dict[str, Tensor]:
    """Return the float network's state from a model directory."""
    state = load_file(folder / WEIGHTS) | _embedded(folder)
    return {name: tensor for name, tensor in state.items() if not name.endswith(_INPUT_RANGE)}


def read_input_ranges(model_directory: Path) -> dict[str, Tensor]:
    """Return the activation ranges of an INT8 model by buffer name. A float model has none."""
    return select_input_ranges(load_file(model_directory / WEIGHTS))


def select_input_ranges(state: dict[str, Tensor]) -> dict[str, Tensor]:
    """Return the entries of `state` that are quantizers' activation ranges."""
    return {name: tensor.cpu() for name, tensor in state.items() if name.endswith(_INPUT_RANGE)}


def load_weights(network: nn.Module, state: dict[str, Tensor], directory: Path) -> None:
    """Load `state`, which was read from `directory`. Raises ModelError if it is of another architecture."""
    try:
        network.load_state_dict(state)
    except RuntimeError as error:
        raise ModelError(
            f"{directory} holds weights of another network architecture, so they cannot be trained or exported; "
            "train again from a shipped model, with a new --out"
        ) from error


def _embedded(folder: Path) -> dict[str, Tensor]:
    return {
        tensor.name.removeprefix(_HALF): torch.tensor(numpy_helper.to_array(tensor))
        for tensor in onnx.load(folder / NETWORK).graph.initializer
        if tensor.name.startswith(_HALF)
    }


def _halved(name: str, value: Tensor) -> Tensor:
    return value.half() if value.ndim == 4 and not name.startswith("stem") else value
