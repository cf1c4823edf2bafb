"""Adopts a YOLOv10, YOLOv8 or EfficientDet ONNX export: tells its layout, and makes it take bytes."""

import ast
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import TensorProto, helper, numpy_helper

from keelwatch.core.errors import ModelError
from keelwatch.detect.card import INPUT, Card, Layout, Model
from keelwatch.detect.decoders import ANCHORS_A_CELL, EFFICIENTDET_LEVELS
from keelwatch.detect.engine import OpenVinoEngine
from keelwatch.detect.names import absent_from, our_labels
from keelwatch.detect.view import IMAGENET_MEAN, IMAGENET_STD

MAX_BYTES, MAX_SIDE = 2**30, 4096
_USUAL_SIDE = 640
_THRESHOLD = 0.4
_IMAGENET = (IMAGENET_MEAN, IMAGENET_STD)
_UNIT_RANGE = ((0.0, 0.0, 0.0), (255.0, 255.0, 255.0))


def adopt(
    path: Path, names: Sequence[str] = (), renames: Mapping[str, str] | None = None, threshold: float | None = None
) -> Model:
    try:
        network = _read(path)
        notes = {entry.key: entry.value for entry in network.metadata_props}
        if notes.get("task", "detect") != "detect":
            raise ModelError(f"it is a {notes['task']} model; only detection models can be run")
        size_wh = _input_size(network, notes)
        layout, classes = _layout(_output_shapes(network, size_wh), size_wh)
        noted = _noted_names(notes)
        names = names or noted
        labels = _labels(names, classes or len(noted), renames or {})
    except ModelError as error:
        raise ModelError(f"{path}: {error}") from error
    thresholds = {label: _THRESHOLD if threshold is None else threshold for label in labels.values() if label}
    card = Card(layout=layout, labels=tuple(labels[name] for name in names), thresholds=thresholds, size_wh=size_wh)
    return Model(
        path.stem, card, _taking_bytes(network, size_wh, _IMAGENET if layout == "efficientdet" else _UNIT_RANGE)
    )


def _read(path: Path) -> onnx.ModelProto:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ModelError(f"a model may take {MAX_BYTES >> 20} MiB")
        network = onnx.load_from_string(path.read_bytes())
        if not network.graph.node:  # an empty file parses too
            raise DecodeError
        onnx.load_external_data_for_model(network, str(path.parent))
    except OSError as error:
        raise ModelError(error.strerror or str(error)) from error
    except (ValueError, onnx.checker.ValidationError) as error:
        raise ModelError(str(error)) from error
    except DecodeError as error:
        raise ModelError("not an ONNX file; export the model to ONNX first") from error
    weights = {tensor.name for tensor in network.graph.initializer}
    inputs = [tensor for tensor in network.graph.input if tensor.name not in weights]
    if len(inputs) != 1:
        raise ModelError(f"it takes {len(inputs)} inputs; a detector takes one picture")
    del network.graph.input[:]
    network.graph.input.extend(inputs)
    return network


def _noted(notes: Mapping[str, str], key: str) -> object:
    try:
        return ast.literal_eval(notes.get(key, "None"))
    except ValueError, SyntaxError, MemoryError, RecursionError:
        return None


def _noted_names(notes: Mapping[str, str]) -> list[str]:
    if not isinstance(names := _noted(notes, "names"), dict | list):
        return []
    return [str(name) for name in (names.values() if isinstance(names, dict) else names)]


def _labels(names: Sequence[str], classes: int, renames: Mapping[str, str]) -> dict[str, str | None]:
    if not names:
        raise ModelError("it does not name its classes; list them with `keelwatch model add --names`")
    if classes and classes != len(names):
        raise ModelError(f"it has {classes} classes, but {len(names)} names were given")
    listed = ", ".join(names[:10]) + ", …" * (len(names) > 10)
    if absent := absent_from(names, renames):
        raise ModelError(f"--map names {absent[0]!r}, which is not among its classes ({listed})")
    labels = our_labels(names, renames)
    if not any(labels.values()):
        raise ModelError(f"none of its classes ({listed}) is ours; use `keelwatch model add --map`")
    return labels


def _input_size(network: onnx.ModelProto, notes: Mapping[str, str]) -> tuple[int, int]:
    picture = network.graph.input[0]
    dims = [dim.dim_value for dim in picture.type.tensor_type.shape.dim]
    if picture.name == INPUT and picture.type.tensor_type.elem_type == TensorProto.UINT8:
        raise ModelError("it is the network of a Keelwatch model; give the folder that holds its card.yaml")
    if len(dims) != 4 or dims[0] > 1 or dims[1] != 3:
        raise ModelError(f"unknown layout: its input is {dims}, not one picture as 1 x 3 x height x width")
    noted = _noted(notes, "imgsz")
    usual = noted if isinstance(noted, list) and [type(side) for side in noted] == [int, int] else [_USUAL_SIDE] * 2
    width, height = dims[3] or usual[1], dims[2] or usual[0]
    if not 0 < min(width, height) <= max(width, height) <= MAX_SIDE:
        raise ModelError(f"its input is {width}x{height}; a side may be {MAX_SIDE} at most")
    return width, height


def _output_shapes(network: onnx.ModelProto, size_wh: tuple[int, int]) -> list[tuple[int, ...]]:
    """By a trial run, as a file's declared shapes are often symbolic."""
    trial = Model(
        "on trial", Card(layout="yolov8", labels=(), thresholds={}), _taking_bytes(network, size_wh, _UNIT_RANGE)
    )
    return [output.shape for output in OpenVinoEngine(trial)(np.full((*size_wh[::-1], 3), 114, np.uint8))]


def _layout(shapes: list[tuple[int, ...]], size_wh: tuple[int, int]) -> tuple[Layout, int]:
    """The layout and its number of classes, which is 0 where the shapes do not tell."""
    grids = [(-(-size_wh[1] // 2**level), -(-size_wh[0] // 2**level)) for level in range(2, 8)]
    cells = [rows * columns for rows, columns in grids]
    yolo_cells = {sum(cells[first:last]) for first in (0, 1) for last in (4, 5)}
    match shapes:
        case [(rows, count)] if count in yolo_cells:
            return "yolov8", rows - 4
        case [(count, 6)] if count <= 1000:
            return "yolov10", 0
        case [(depth, *_), *_] if shapes == [
            (channels, *grids[level - 2]) for channels in (depth, 4 * ANCHORS_A_CELL) for level in EFFICIENTDET_LEVELS
        ]:
            return "efficientdet", depth // ANCHORS_A_CELL
        case _:
            raise ModelError(
                f"unknown layout: its outputs are {shapes[:12]}. Expected YOLOv10's N x 6, "
                "YOLOv8's (4 + classes) x cells, or EfficientDet's five class and five box maps"
            )


def _taking_bytes(original: onnx.ModelProto, size_wh: tuple[int, int], scaling: tuple[tuple[float, ...], ...]) -> bytes:
    """Put the conversion inside the network: a frame then travels at a quarter of the size."""
    network = onnx.ModelProto()
    network.CopyFrom(original)
    graph = network.graph
    theirs = graph.input.pop()
    for node in graph.node:  # its own input may have the very name that ours takes
        node.input[:] = ["keelwatch/input" if name == theirs.name else name for name in node.input]
    for name, values in zip(("keelwatch/mean", "keelwatch/std"), scaling, strict=True):
        graph.initializer.append(numpy_helper.from_array(np.array(values, np.float32).reshape(1, 3, 1, 1), name))
    steps = [
        helper.make_node("Transpose", [INPUT], ["keelwatch/planes"], perm=(0, 3, 1, 2)),
        helper.make_node("Cast", ["keelwatch/planes"], ["keelwatch/floats"], to=TensorProto.FLOAT),
        helper.make_node("Sub", ["keelwatch/floats", "keelwatch/mean"], ["keelwatch/centred"]),
        helper.make_node("Div", ["keelwatch/centred", "keelwatch/std"], ["keelwatch/scaled"]),
        helper.make_node("Cast", ["keelwatch/scaled"], ["keelwatch/input"], to=theirs.type.tensor_type.elem_type),
    ]
    for place, step in enumerate(steps):
        graph.node.insert(place, step)
    batch = theirs.type.tensor_type.shape.dim[0].dim_value or "batch"
    graph.input.append(helper.make_tensor_value_info(INPUT, TensorProto.UINT8, (batch, size_wh[1], size_wh[0], 3)))
    return bytes(network.SerializeToString())
