"""Simulated INT8: 8-bit activations, and 7-bit weights, which do not saturate on CPUs without VNNI."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils import fuse_conv_bn_eval

from keelwatch.training.network import ConvBlock

WEIGHT_LIMIT = 63
ACTIVATION_LIMIT = 255
_RANGE_QUANTILE = 0.9
"""Quantile, over the calibration images, of each image's extreme activation."""


class QuantizedConv(nn.Module):
    """A convolution that rounds its input and weights as INT8 inference will, and stays differentiable."""

    input_range: Tensor

    def __init__(self, conv: nn.Conv2d) -> None:
        super().__init__()
        self.conv = conv
        self.observed_extremes: list[Tensor] | None = None
        self.register_buffer("input_range", torch.zeros(2, device=conv.weight.device))

    def get_input_parameters(self) -> tuple[Tensor, Tensor]:
        """Return the input's scale and zero point."""
        scale = (self.input_range[1] - self.input_range[0]).clamp(min=1e-4) / ACTIVATION_LIMIT
        return scale, (-self.input_range[0] / scale).round()

    def get_weight_scale(self) -> Tensor:
        """Return one scale for each output channel, as (outputs, 1, 1, 1)."""
        return self.conv.weight.detach().abs().amax((1, 2, 3), keepdim=True).clamp(min=1e-8) / WEIGHT_LIMIT

    def forward(self, x: Tensor) -> Tensor:
        if self.observed_extremes is not None:
            self.observed_extremes.append(torch.stack([x.amin((1, 2, 3)), x.amax((1, 2, 3))], 1))
            output: Tensor = self.conv(x)
            return output
        scale, zero_point = self.get_input_parameters()
        x = _round_straight_through((x / scale).clamp(-zero_point, ACTIVATION_LIMIT - zero_point)) * scale
        weight_scale = self.get_weight_scale()
        weight = _round_straight_through(self.conv.weight / weight_scale) * weight_scale
        return functional.conv2d(
            x, weight, self.conv.bias, self.conv.stride, self.conv.padding, groups=self.conv.groups
        )


def fold_batch_norm(network: nn.Module) -> None:
    """Merge each ConvBlock's normalization into its convolution, in place."""
    for block in list(network.eval().modules()):
        if isinstance(block, ConvBlock) and isinstance(block.conv, nn.Conv2d) and isinstance(block.bn, nn.BatchNorm2d):
            block.conv = fuse_conv_bn_eval(block.conv, block.bn).requires_grad_(block.conv.weight.requires_grad)
            block.bn = nn.Identity()


def insert_quantizers(network: nn.Module) -> None:
    """Fold normalization and wrap the convolutions, in place.

    The first convolution, depthwise ones and the predictors stay in float: OpenVINO gains nothing from rounding them.
    """
    fold_batch_norm(network)
    for block in list(network.modules()):
        if not isinstance(block, ConvBlock) or not isinstance(block.conv, nn.Conv2d):
            continue
        if block.conv.groups == 1 and block.conv.in_channels > 3:
            block.conv = QuantizedConv(block.conv)


@torch.no_grad()
def calibrate_ranges(network: nn.Module, pixel_batches: Iterable[Tensor]) -> None:
    """Widen each quantizer's input range to cover the activations that `pixel_batches` cause."""
    extremes: dict[QuantizedConv, list[Tensor]] = {}
    for module in network.modules():
        if isinstance(module, QuantizedConv):
            module.observed_extremes = extremes[module] = []
    for pixels in pixel_batches:
        network(pixels)
    for quantizer, observed in extremes.items():
        minima, maxima = torch.cat(observed).unbind(1)
        quantizer.input_range[0].clamp_(max=minima.quantile(1 - _RANGE_QUANTILE))
        quantizer.input_range[1].clamp_(min=maxima.quantile(_RANGE_QUANTILE))
        quantizer.observed_extremes = None


def _round_straight_through(x: Tensor) -> Tensor:
    return x + (x.round() - x).detach()
