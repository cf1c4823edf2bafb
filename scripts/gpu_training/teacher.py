"""The teacher: a detector on DINOv2-small, with the inputs and outputs of SmallDetector."""

from functools import partial

import torch
from timm.models.vision_transformer import Block
from torch import Tensor, nn
from torch.nn import functional

from keelwatch.detect.view import IMAGENET_MEAN, IMAGENET_STD
from keelwatch.training.network import ConvBlock, DetectionHead, Predictions, decode_levels

VIT_CHANNELS = 384
VIT_PATCH_SIZE = 16
VIT_GRID_SIZE = 37
VIT_DEPTH = 12


class VisionTransformer(nn.Module):
    """DINOv2-small with its patch kernel resampled from 14 to 16 pixels. Returns the outputs of blocks 6 and 12."""

    def __init__(self) -> None:
        super().__init__()
        self.patch_embedding = nn.Conv2d(3, VIT_CHANNELS, VIT_PATCH_SIZE, VIT_PATCH_SIZE)
        self.class_token = nn.Parameter(torch.zeros(1, 1, VIT_CHANNELS))
        self.position_embedding = nn.Parameter(torch.zeros(1, VIT_CHANNELS, VIT_GRID_SIZE, VIT_GRID_SIZE))
        layer_norm = partial(nn.LayerNorm, eps=1e-6)
        self.blocks = nn.ModuleList(
            Block(VIT_CHANNELS, 6, qkv_bias=True, init_values=1.0, drop_path=0.08, norm_layer=layer_norm)
            for _ in range(VIT_DEPTH)
        )
        self.middle_norm = layer_norm(VIT_CHANNELS)
        self.norm = layer_norm(VIT_CHANNELS)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        patches = self.patch_embedding(x)
        batch_size, _, rows, columns = patches.shape
        patches = patches + functional.interpolate(self.position_embedding, (rows, columns), mode="bilinear")
        tokens = torch.cat([self.class_token.expand(batch_size, -1, -1), patches.flatten(2).transpose(1, 2)], 1)
        outputs = []
        for block in self.blocks:
            tokens = block(tokens)
            outputs.append(tokens)
        middle, last = (
            norm(output[:, 1:]).reshape(batch_size, rows, columns, VIT_CHANNELS).permute(0, 3, 1, 2)
            for norm, output in ((self.middle_norm, outputs[VIT_DEPTH // 2 - 1]), (self.norm, outputs[-1]))
        )
        return middle, last


class LargeDetector(nn.Module):
    """A convolutional branch gives the detail at stride 8 that the transformer lacks."""

    def __init__(self, class_count: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.tensor(IMAGENET_MEAN), persistent=False)
        self.register_buffer("std", torch.tensor(IMAGENET_STD), persistent=False)
        self.vit = VisionTransformer()
        self.detail = nn.Sequential(ConvBlock(3, 48, 4, 4), ConvBlock(48, 96, 3, 2), ConvBlock(96, 96, 3))
        self.project = ConvBlock(2 * VIT_CHANNELS, 192)
        self.reduce16 = ConvBlock(192, 4 * 96)
        self.fuse8 = ConvBlock(96, 96, 3)
        self.down8 = ConvBlock(96, 192, 3, 2)
        self.down16 = ConvBlock(192, 192, 3, 2)
        self.heads = nn.ModuleList(
            DetectionHead([ConvBlock(channels, 96, 3), ConvBlock(96, 96, 3)], 96, class_count)
            for channels in (96, 192, 192)
        )

    def forward(self, pixels: Tensor) -> Predictions:
        x = ((pixels - self.mean) / self.std).permute(0, 3, 1, 2)
        middle, last = self.vit(x)
        level16 = self.project(torch.cat([middle, last], 1))
        level8 = self.fuse8(self.detail(x) + functional.pixel_shuffle(self.reduce16(level16), 2))
        level16 = level16 + self.down8(level8)
        return decode_levels(self.heads, (level8, level16, self.down16(level16)), last)
