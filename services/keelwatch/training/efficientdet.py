"""EfficientDet-D0 from effdet, with leaky ReLU in its feature pyramid and heads, as Mali and Khot use it for fire."""

from typing import Self
from unittest.mock import patch

import torch
from torch import Tensor, nn

from keelwatch.detect.decoders import anchors
from keelwatch.detect.view import IMAGENET_MEAN, IMAGENET_STD
from keelwatch.training.network import Predictions

# effdet 0.4.1 decorates some helpers with this, and recent PyTorch no longer has it.
with patch.object(torch.jit, "script", lambda plain: plain, create=True):
    import effdet

_FROZEN_STAGES = 5
_LARGEST_LOG_SCALE = 4.0


class BareEfficientDet(nn.Module):
    """Takes batch x height x width x 3 bytes of RGB, of one size whose sides are multiples of 128."""

    _mean: Tensor
    _std: Tensor

    def __init__(self, classes: int, size_wh: tuple[int, int], *, pretrained: bool) -> None:
        super().__init__()
        config = effdet.get_efficientdet_config("efficientdet_d0")
        config.update({"num_classes": classes, "image_size": size_wh[::-1], "act_type": "leaky_relu"})
        config.update({"backbone_args": {}, "norm_kwargs": {"eps": 0.001, "momentum": 0.03}})
        self.bare = effdet.EfficientDet(config, pretrained_backbone=pretrained)
        self._size_wh, self._classes = size_wh, classes
        for name, levels in (("_mean", IMAGENET_MEAN), ("_std", IMAGENET_STD)):
            self.register_buffer(name, torch.tensor(levels).view(1, 3, 1, 1), persistent=False)
        # The early stages cost most and have least to learn.
        self.bare.backbone.requires_grad_(False)
        self.get_backbone().requires_grad_(True)
        nn.init.normal_(self.bare.box_net.predict.conv_pw.weight, std=0.01)
        nn.init.normal_(self.bare.class_net.predict.conv_pw.weight, std=0.01)
        nn.init.constant_(self.bare.class_net.predict.conv_pw.bias, -7)

    def get_backbone(self) -> nn.Module:
        """Return the part of the backbone that learns."""
        stages: nn.Module = self.bare.backbone.blocks[_FROZEN_STAGES:]
        return stages

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.bare.backbone.eval()
        self.get_backbone().train(mode)
        return self

    def forward(self, pixels: Tensor) -> tuple[list[Tensor], list[Tensor]]:
        """Five class maps and five box maps."""
        logits, deltas = self.bare((pixels.permute(0, 3, 1, 2).float() - self._mean) / self._std)
        return logits, deltas


class EfficientDet(BareEfficientDet):
    """With its boxes decoded, for the loss."""

    def forward(self, pixels: Tensor) -> Predictions:  # type: ignore[override]
        logits, deltas = (
            torch.cat([level.permute(0, 2, 3, 1).reshape(len(pixels), -1, width) for level in levels], 1)
            for levels, width in zip(super().forward(pixels), (self._classes, 4), strict=True)
        )
        anchor_points, sides = torch.from_numpy(anchors(self._size_wh)).to(pixels.device).chunk(2, dim=1)
        centres = anchor_points + deltas[..., :2].flip(2) * sides
        half = sides * deltas[..., 2:].flip(2).clamp(max=_LARGEST_LOG_SCALE).exp() / 2
        return Predictions(torch.cat([centres - half, centres + half], 2), logits, anchor_points)
