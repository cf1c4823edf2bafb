"""The detector: MobileNetV4-Small's later stages between a stem and a feature pyramid that are fast in INT8."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

STRIDES = (8, 16, 32)
PRESENCE_STRIDE = 16
FEATURE_CHANNELS = 96
PIXEL_OFFSET = 128


class Predictions(NamedTuple):
    """Dense outputs. Anchors are ordered by level, then row, then column."""

    boxes_xyxy: Tensor
    """(batch, anchors, 4), in input pixels."""
    class_logits: Tensor
    """(batch, anchors, classes)."""
    anchor_points: Tensor
    """(anchors, 2): x and y, in input pixels."""
    presence_logits: Tensor | None = None
    """(batch, cells at PRESENCE_STRIDE): evidence that the image shows fire or smoke."""
    features: Tensor | None = None
    """(batch, channels, rows, columns) at PRESENCE_STRIDE, for distillation."""


class ConvBlock(nn.Module):
    """Convolution, batch normalization and ReLU. An even kernel has no padding."""

    def __init__(
        self, inputs: int, outputs: int, kernel: int = 1, stride: int = 1, groups: int = 1, *, relu: bool = True
    ) -> None:
        super().__init__()
        padding = kernel // 2 if kernel % 2 else 0
        self.conv: nn.Module = nn.Conv2d(inputs, outputs, kernel, stride, padding, groups=groups, bias=False)
        self.bn: nn.Module = nn.BatchNorm2d(outputs, momentum=0.05)
        self.activation = nn.ReLU(inplace=True) if relu else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        output: Tensor = self.activation(self.bn(self.conv(x)))
        return output


class InvertedBottleneck(nn.Module):
    """MobileNetV4's block, with timm's parameter names. A kernel of 0 omits that depthwise convolution."""

    def __init__(
        self, inputs: int, outputs: int, start_kernel: int, middle_kernel: int, stride: int, expansion: int
    ) -> None:
        super().__init__()
        hidden = inputs * expansion
        self.dw_start = _make_depthwise_conv(inputs, start_kernel) if start_kernel else nn.Identity()
        self.pw_exp = ConvBlock(inputs, hidden)
        self.dw_mid = ConvBlock(hidden, hidden, middle_kernel, stride, hidden) if middle_kernel else nn.Identity()
        self.pw_proj = ConvBlock(hidden, outputs, relu=False)
        self.has_residual = stride == 1 and inputs == outputs

    def forward(self, x: Tensor) -> Tensor:
        output: Tensor = self.pw_proj(self.dw_mid(self.pw_exp(self.dw_start(x))))
        return x + output if self.has_residual else output


class DetectionHead(nn.Module):
    """Its output channels are four distances to the box's sides, the class logits, and the presence logit."""

    def __init__(self, tower: Iterable[nn.Module], channels: int, class_count: int) -> None:
        super().__init__()
        self.tower = nn.Sequential(*tower)
        self.predictor = nn.Conv2d(channels, 4 + class_count + 1, 1)
        nn.init.normal_(self.predictor.weight, std=0.01)
        self.predictor.bias = nn.Parameter(torch.tensor([1.0] * 4 + [-5.0] * class_count + [-3.0]))

    def forward(self, x: Tensor) -> Tensor:
        x = self.tower(x)
        with torch.autocast(x.device.type, enabled=False):  # bfloat16 would round boxes by pixels
            output: Tensor = self.predictor(x.float())
        return output


class SmallDetector(nn.Module):
    """Takes (batch, height, width, 3) RGB in 0..255, with sides that are multiples of 32."""

    def __init__(self, class_count: int) -> None:
        super().__init__()
        self._is_offset_folded = False
        self.stem = nn.Sequential(ConvBlock(3, 32, 4, 4), ConvBlock(32, 64, 3, 2), ConvBlock(64, 64, 3))
        self.stage16 = nn.Sequential(
            InvertedBottleneck(64, 96, 5, 5, 2, 3),
            *(InvertedBottleneck(96, 96, 0, 3, 1, 2) for _ in range(4)),
            InvertedBottleneck(96, 96, 3, 0, 1, 4),
        )
        self.stage32 = nn.Sequential(
            InvertedBottleneck(96, 128, 3, 3, 2, 6),
            InvertedBottleneck(128, 128, 5, 5, 1, 4),
            InvertedBottleneck(128, 128, 0, 5, 1, 4),
            InvertedBottleneck(128, 128, 0, 5, 1, 3),
            *(InvertedBottleneck(128, 128, 0, 3, 1, 4) for _ in range(2)),
        )
        self.global_context = nn.Conv2d(128, 128, 1)
        self.fuse32 = InvertedBottleneck(128, 128, 0, 7, 1, 2)
        self.reduce32 = ConvBlock(128, 96)
        self.lateral16 = ConvBlock(96, 96)
        self.fuse16 = ConvBlock(96, FEATURE_CHANNELS, 3)
        self.reduce16 = ConvBlock(96, 48)
        self.lateral8 = ConvBlock(64, 48)
        self.heads = nn.ModuleList(
            [
                DetectionHead([ConvBlock(48, 48, 3), _make_separable_conv(48, 3)], 48, class_count),
                DetectionHead([_make_separable_conv(96, 5), _make_separable_conv(96, 3)], 96, class_count),
                DetectionHead([_make_separable_conv(128, 5), _make_separable_conv(128, 5)], 128, class_count),
            ]
        )

    def get_backbone(self) -> nn.Module:
        """Return the layers that start from ImageNet weights."""
        return nn.ModuleList([self.stem, self.stage16, self.stage32])

    @torch.no_grad()
    def fold_pixel_offset(self) -> None:
        """Move the input's offset into the first bias, which exists once normalization is folded.

        This is exact, as the first convolution has no padding, and saves inference a pass over the image.
        """
        weight = self.stem.get_parameter("0.conv.weight")
        self.stem.get_parameter("0.conv.bias").sub_(PIXEL_OFFSET * weight.sum((1, 2, 3)))
        self._is_offset_folded = True

    def forward(self, pixels: Tensor) -> Predictions:
        x = pixels.permute(0, 3, 1, 2).float()
        level8 = self.stem(x if self._is_offset_folded else x - PIXEL_OFFSET)
        level16 = self.stage16(level8)
        level32 = self.stage32(level16)
        level32 = self.fuse32(level32 + self.global_context(level32.mean((2, 3), keepdim=True)))
        level16 = self.fuse16(self.lateral16(level16) + _upsample(self.reduce32(level32)))
        level8 = self.lateral8(level8) + _upsample(self.reduce16(level16))
        return decode_levels(self.heads, (level8, level16, level32), level16)


def decode_levels(heads: nn.ModuleList, levels: Sequence[Tensor], features: Tensor) -> Predictions:
    """Run one head on each (batch, channels, rows, columns) level, and turn its distances into boxes."""
    boxes, logits, points, presence = [], [], [], {}
    for head, level, stride in zip(heads, levels, STRIDES, strict=True):
        output = head(level).flatten(2).transpose(1, 2)
        centers = make_anchor_points(level.shape[2], level.shape[3], stride, level.device)
        distances = output[..., :4] * (2 * stride)
        boxes.append(torch.cat([centers - distances[..., :2], centers + distances[..., 2:]], 2))
        logits.append(output[..., 4:-1])
        points.append(centers)
        presence[stride] = output[..., -1]
    return Predictions(
        torch.cat(boxes, 1), torch.cat(logits, 1), torch.cat(points), presence[PRESENCE_STRIDE], features
    )


def make_anchor_points(rows: int, columns: int, stride: int, device: torch.device) -> Tensor:
    """Return the (rows * columns, 2) cell centers, as x and y in input pixels."""
    y, x = torch.meshgrid(torch.arange(rows, device=device), torch.arange(columns, device=device), indexing="ij")
    return (torch.stack([x, y], 2).reshape(-1, 2).float() + 0.5) * stride


def pool_presence(logits: Tensor) -> Tensor:
    """Return the mean of the three largest logits on the last axis. Unlike a sum, it does not grow with the image."""
    return logits.topk(3, dim=-1).values.mean(-1)


def _make_depthwise_conv(channels: int, kernel: int) -> nn.Module:
    return ConvBlock(channels, channels, kernel, groups=channels, relu=False)


def _make_separable_conv(channels: int, kernel: int) -> nn.Module:
    return nn.Sequential(_make_depthwise_conv(channels, kernel), ConvBlock(channels, channels))


def _upsample(x: Tensor) -> Tensor:
    output: Tensor = functional.interpolate(x, scale_factor=2.0, mode="nearest")
    return output
