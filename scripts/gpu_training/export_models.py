"""Writes the model directories `watch` and `satellite` from the weights that train wrote."""

import argparse
from pathlib import Path

from safetensors.torch import load_file
from torch import Tensor

from keelwatch.core.settings_file import read_settings
from keelwatch.detect.card import LABELS
from keelwatch.training.corpus import Corpus
from keelwatch.training.export import write_trained_model
from keelwatch.training.network import SmallDetector
from keelwatch.training.onnx_graph import build_detector_graph
from keelwatch.training.plan import PLAN, Plan
from keelwatch.training.quantization import insert_quantizers
from keelwatch.training.weights import select_input_ranges

MODEL_NAMES = ("watch", "satellite")


def read_state(path: Path, classes: tuple[str, ...]) -> dict[str, Tensor]:
    """Every job trains all of LABELS, so that one teacher serves them. Keep the predictors' rows for `classes`."""
    rows = [0, 1, 2, 3, *(4 + LABELS.index(label) for label in classes), -1]
    return {name: tensor[rows] if ".predictor." in name else tensor for name, tensor in load_file(path).items()}


def export_model(name: str, work_directory: Path, output_directory: Path) -> None:
    plan = read_settings(work_directory / name / PLAN, Plan)
    classes = plan.recipe.classes
    network = SmallDetector(len(classes))
    insert_quantizers(network)
    network.load_state_dict(read_state(work_directory / f"{name}-int8.safetensors", classes))
    state = read_state(work_directory / f"{name}.safetensors", classes) | select_input_ranges(network.state_dict())
    corpus = Corpus(plan.recipe, plan.roots, work_directory / name)
    model = write_trained_model(plan, corpus, build_detector_graph(network, classes), state, output_directory / name)
    print(name, model.card.thresholds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work_directory", type=Path)
    parser.add_argument("output_directory", type=Path)
    parser.add_argument("--models", nargs="+", choices=MODEL_NAMES, default=MODEL_NAMES)
    options = parser.parse_args()
    for name in options.models:
        export_model(name, options.work_directory, options.output_directory)


if __name__ == "__main__":
    main()
