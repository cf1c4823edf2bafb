"""Builds the ONNX graph of a trained network."""

import copy
import io
import warnings
from collections.abc import Sequence
from typing import Any

import onnx
import torch
from torch import Tensor, nn
from torch.nn import functional

from keelwatch.detect.card import INPUT
from keelwatch.detect.decoders import EFFICIENTDET_LEVELS
from keelwatch.training.efficientdet import BareEfficientDet
from keelwatch.training.network import ConvBlock, SmallDetector
from keelwatch.training.postprocessing import MAX_DETECTIONS, DetectionDecoder
from keelwatch.training.quantization import ACTIVATION_LIMIT, QuantizedConv, fold_batch_norm
from keelwatch.training.weights import embed


class _Dequantize(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, integers: Tensor, scale: Tensor) -> Tensor:
        return integers * scale.view(-1, 1, 1, 1)

    @staticmethod
    def symbolic(graph: Any, integers: Any, scale: Any) -> Any:
        node = graph.op("DequantizeLinear", integers, scale, axis_i=0)
        return node.setType(integers.type().with_dtype(torch.float32))


class _Int8Conv(nn.Module):
    """A trained QuantizedConv, which exports as QuantizeLinear and DequantizeLinear nodes around a Conv."""

    def __init__(self, trained: QuantizedConv) -> None:
        super().__init__()
        self.conv = trained.conv
        weight_scale = trained.get_weight_scale()
        self.register_buffer("weight", (self.conv.weight.detach() / weight_scale).round().to(torch.int8))
        self.register_buffer("weight_scale", weight_scale.flatten())
        scale, zero_point = trained.get_input_parameters()
        self.input_scale = float(scale)
        self.input_zero_point = int(zero_point)

    def forward(self, x: Tensor) -> Tensor:
        x = torch.fake_quantize_per_tensor_affine(x, self.input_scale, self.input_zero_point, 0, ACTIVATION_LIMIT)
        weight = _Dequantize.apply(self.weight, self.weight_scale)
        return functional.conv2d(x, weight, self.conv.bias, self.conv.stride, self.conv.padding)


def build_detector_graph(trained: SmallDetector, classes: Sequence[str]) -> onnx.ModelProto:
    """Return the graph from (batch, height, width, 3) bytes to detections. It is INT8 if `trained` has quantizers."""
    network = copy.deepcopy(trained).cpu()
    fold_batch_norm(network)
    network.fold_pixel_offset()
    for block in list(network.modules()):
        if isinstance(block, ConvBlock) and isinstance(block.conv, QuantizedConv):
            block.conv = _Int8Conv(block.conv)
    axes = {INPUT: {0: "batch", 1: "height", 2: "width"}, "detections": {0: "batch"}}
    deployed = nn.Sequential(network, DetectionDecoder(classes))
    graph = _trace_graph(deployed, (320, 256), output_names=["detections"], dynamic_axes=axes)
    for dimension, size in zip(graph.graph.output[0].type.tensor_type.shape.dim[1:], (MAX_DETECTIONS, 6), strict=True):
        dimension.dim_value = size
    return graph


def build_efficientdet_graph(state: dict[str, Tensor], class_count: int, size_wh: tuple[int, int]) -> onnx.ModelProto:
    """Normalization is left unfolded, so that training can read the weights back. Engines fold it on loading."""
    network = BareEfficientDet(class_count, size_wh, pretrained=False)
    network.load_state_dict(state)
    names = [f"{kind}_{level}" for kind in ("classes", "boxes") for level in EFFICIENTDET_LEVELS]
    graph = _trace_graph(network, size_wh, output_names=names, export_params=False, do_constant_folding=False)
    embed(graph.graph, state | dict(network.named_buffers()))
    return graph


def _trace_graph(module: nn.Module, size_wh: tuple[int, int], **options: Any) -> onnx.ModelProto:
    file = io.BytesIO()
    example = (torch.zeros((1, *size_wh[::-1], 3), dtype=torch.uint8),)
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        # The newer exporter writes the paths of the source files into the model.
        torch.onnx.export(
            module.eval(),
            example,
            file,  # type: ignore[arg-type]
            input_names=[INPUT],
            opset_version=17,
            dynamo=False,
            **options,
        )
    return onnx.load_from_string(file.getvalue())
