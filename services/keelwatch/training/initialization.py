"""Starts the detector from MobileNetV4-Small's ImageNet weights."""

from collections.abc import Iterable

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

from keelwatch.detect.view import IMAGENET_MEAN, IMAGENET_STD
from keelwatch.training.network import PIXEL_OFFSET, SmallDetector

_BACKBONE = "mobilenetv4_conv_small.e2400_r224_in1k"
_STEM_STEP_COUNT = 600
_STEM_BATCH_SIZE = 16
_STEM_PATCH_SIDE = 128


def load_imagenet_weights(network: SmallDetector, pixel_batches: Iterable[Tensor]) -> None:
    """Copy the two later stages, and fit the stem to the output of the layers that it replaces.

    `pixel_batches` are (batch, side, side, 3) crops. Without that fit the pretrained stages would receive noise.
    """
    source = timm.create_model(_BACKBONE, pretrained=True).eval()
    stages = list(source.get_submodule("blocks").children())
    network.stage16.load_state_dict(stages[2].state_dict())
    network.stage32.load_state_dict(stages[3].state_dict())
    replaced_layers = nn.Sequential(source.get_submodule("conv_stem"), source.get_submodule("bn1"), *stages[:2])
    patches = torch.cat([batch[:, :_STEM_PATCH_SIDE, :_STEM_PATCH_SIDE] for batch in pixel_batches]).float()
    normalized = (patches - torch.tensor(IMAGENET_MEAN)) / torch.tensor(IMAGENET_STD)
    with torch.no_grad():
        expected = torch.cat(
            [replaced_layers(part.permute(0, 3, 1, 2)) for part in torch.split(normalized, _STEM_BATCH_SIZE)]
        )
    inputs = patches.permute(0, 3, 1, 2) - PIXEL_OFFSET
    optimizer = torch.optim.Adam(network.stem.parameters(), 1e-2)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, _STEM_STEP_COUNT)
    for _ in range(_STEM_STEP_COUNT):
        indices = torch.randint(len(inputs), (_STEM_BATCH_SIZE,))
        optimizer.zero_grad()
        functional.mse_loss(network.stem(inputs[indices]), expected[indices]).backward()  # type: ignore[no-untyped-call]
        optimizer.step()
        schedule.step()
