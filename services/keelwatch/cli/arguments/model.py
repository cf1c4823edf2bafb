"""The model commands."""

import argparse
from pathlib import Path

from keelwatch.cli.arguments.common import (
    Commands,
    add_command,
    add_group,
    json_option,
    search_options,
    within,
)


def add(commands: Commands) -> None:
    group = add_group(commands, "model", "add, train, evaluate and export detectors")
    json_option(add_command(group, "list", "model:list_models", "list the shipped models"))

    command = add_command(
        group, "add", "model:add", "make a model's folder from a YOLOv10, YOLOv8 or EfficientDet ONNX file"
    )
    command.add_argument("file", type=Path, metavar="FILE.onnx")
    command.add_argument(
        "--out", type=Path, required=True, metavar="DIR", help="the folder to make, such as models/harbour"
    )
    command.add_argument("--names", metavar="A,B,C", help="the classes in order, if the file does not name them")
    _renames(command)
    command.add_argument("--threshold", type=within(0, 1), metavar="X", help="the confidence that counts as seen")

    command = add_command(group, "frames", "model:frames", "sample frames from videos, to be labelled")
    command.add_argument("videos", type=Path, nargs="+", metavar="VIDEO")
    command.add_argument("--out", type=Path, required=True, metavar="DIR")
    command.add_argument("--every", type=within(0.01, 86400), default=2, metavar="SECONDS", help="default: %(default)s")

    command = add_command(group, "train", "model_training:train", "train a model, or go on with an interrupted run")
    command.add_argument(
        "data",
        type=Path,
        nargs="+",
        metavar="DATA",
        help="labelled sets; with --recipe, the folders that hold its sets",
    )
    command.add_argument(
        "--out", type=Path, required=True, metavar="DIR", help="gets the run's progress, and the model in DIR/model"
    )
    command.add_argument("--recipe", metavar="NAME|FILE", help="a shipped model's recipe, or a YAML file")
    command.add_argument(
        "--from",
        dest="start",
        metavar="MODEL",
        help="a model to start from, or `imagenet` (default: watch; imagenet with --recipe)",
    )
    command.add_argument("--steps", type=within(1, 10**8, int), metavar="N")
    _renames(command)

    command = add_command(group, "export", "model_training:export", "make a model's folder from a run, finished or not")
    command.add_argument("run", type=Path, metavar="RUN", help="the folder that `model train --out` was given")
    command.add_argument("--out", type=Path, required=True, metavar="DIR")
    command.add_argument(
        "--int8", action=argparse.BooleanOptionalAction, help="8-bit layers (default: yes, but not for an EfficientDet)"
    )

    command = add_command(
        group, "evaluate", "model_evaluate:evaluate", "measure a model on labelled sets, and write a report"
    )
    command.add_argument("data", type=Path, nargs="+", metavar="DATA")
    search_options(command)
    command.add_argument(
        "--out", type=Path, default=Path("evaluation.html"), metavar="FILE", help="default: %(default)s"
    )
    _renames(command)
    json_option(command)


def _rename(text: str) -> tuple[str, str]:
    theirs, _, ours = text.rpartition("=")
    if not theirs:
        raise argparse.ArgumentTypeError(f"expected NAME=LABEL, such as boat=vessel, not {text}")
    return theirs, ours


def _renames(command: argparse.ArgumentParser) -> None:
    meaning = "call a class vessel, fire or smoke, or ignore it; may be repeated"
    command.add_argument("--map", type=_rename, action="append", default=[], metavar="NAME=LABEL", help=meaning)
