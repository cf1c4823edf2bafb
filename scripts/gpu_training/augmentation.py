"""Draws training batches on the device: mosaics, geometry, colour, fog, blur and noise."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from keelwatch.training.losses import Batch
from scripts.gpu_training.image_bank import MAX_BOXES_PER_IMAGE, MIP_LEVEL_COUNT, ImageBank

PADDING_VALUE = 114.0
MAX_BOXES_PER_CROP = 56
TILE_COUNT = 4


def render_tiles(buffer: Tensor, parameters: Tensor, offsets: Tensor, split_xy: Tensor, coordinates: Tensor) -> Tensor:
    """Bilinear sampling and colour transform. Returns (batch, side, side, 3).

    `parameters` is (batch, 4, 21): the map to the source (6), its size (2), a colour matrix (9), bias (3), gamma.
    """
    x, y = coordinates[None, None, :], coordinates[None, :, None]
    is_right, is_below = x >= split_xy[:, 0, None, None], y >= split_xy[:, 1, None, None]

    def select(values: Tensor) -> Tensor:
        a, b, c, d = (values[:, tile, None, None] for tile in range(TILE_COUNT))
        return torch.where(is_below, torch.where(is_right, d, c), torch.where(is_right, b, a))

    p = [select(parameters[..., index]) for index in range(parameters.shape[2])]
    u, v, width, height = p[0] * x + p[1] * y + p[2], p[3] * x + p[4] * y + p[5], p[6], p[7]
    is_inside = (u >= 0) & (u <= width) & (v >= 0) & (v <= height)
    u, v = torch.minimum((u - 0.5).relu(), width - 1.001), torch.minimum((v - 0.5).relu(), height - 1.001)
    du, dv, stride = (u - u.floor())[..., None], (v - v.floor())[..., None], width.long()
    index = select(offsets) + v.long() * stride + u.long()
    top = buffer[index] * (1 - du) + buffer[index + 1] * du
    bottom = buffer[index + stride] * (1 - du) + buffer[index + stride + 1] * du
    red, green, blue = (((top * (1 - dv) + bottom * dv) / 255 + 1e-5) ** p[20][..., None] * 255).unbind(-1)
    channels = [p[8 + 3 * n] * red + p[9 + 3 * n] * green + p[10 + 3 * n] * blue + p[17 + n] for n in range(3)]
    return torch.where(is_inside[..., None], torch.stack(channels, -1).clamp(0, 255), PADDING_VALUE)


def apply_degradations(
    pixels: Tensor, blurred: Tensor, transmission: Tensor, noise: Tensor, parameters: Tensor
) -> Tensor:
    """Blur or sharpening, fog, sensor noise, 8-bit rounding, then the contrast stretch of an imperfect dehazer."""
    blur_weight, airlight, noise_level, stretch, estimated_airlight = parameters[..., None, None].split(
        [1, 3, 1, 1, 3], 1
    )
    pixels = (torch.lerp(pixels, blurred, blur_weight) - airlight) * transmission + airlight
    pixels = (pixels + noise * noise_level).clamp(0, 255).round()
    return ((pixels - estimated_airlight) * stretch + estimated_airlight).clamp(0, 255).round()


class BatchSampler:
    def __init__(self, bank: ImageBank, batch_size: int, side: int) -> None:
        self.bank = bank
        self.batch_size = batch_size
        self.side = side
        self.device = bank.device
        self.coordinates = torch.arange(side, device=self.device) + 0.5
        self.luma = torch.tensor([0.3, 0.55, 0.15], device=self.device)
        self.identity = torch.eye(3, device=self.device)
        self.render_tiles = torch.compile(render_tiles, dynamic=False)
        self.apply_degradations = torch.compile(apply_degradations, dynamic=False)

    def draw_uniform(self, low: float, high: float, *shape: int) -> Tensor:
        return torch.rand((self.batch_size, *shape), device=self.device) * (high - low) + low

    def draw_flags(self, probability: float | Tensor, *shape: int) -> Tensor:
        return self.draw_uniform(0, 1, *shape) < probability

    @torch.no_grad()
    def draw_batch(self, cumulative_weights: Tensor, mosaic_probability: float | Tensor) -> Batch:
        bank, side = self.bank, self.side
        indices = torch.searchsorted(
            cumulative_weights, self.draw_uniform(1e-6, 0.999999, TILE_COUNT) * cumulative_weights[-1]
        )
        is_split = self.draw_flags(mosaic_probability, 1) & self.draw_flags(0.85, 2)
        split_xy = torch.where(is_split, self.draw_uniform(0.25 * side, 0.75 * side, 2).round(), side)
        (split_x, split_y), zero = split_xy.unbind(1), torch.zeros_like(split_xy[:, 0])
        columns, rows = ((zero, split_x), (split_x, zero + side)), ((zero, split_y), (split_y, zero + side))
        tiles = torch.stack([torch.stack([x1, y1, x2, y2], 1) for y1, y2 in rows for x1, x2 in columns], 1)
        scale, linear, inverse, shift = self.draw_geometry(indices, tiles)

        level = (0.25 - scale.log2()).floor().clamp(0, MIP_LEVEL_COUNT - 1).long()
        mip_sizes = bank.mip_sizes[indices, level]
        affine = (
            torch.cat([inverse, -multiply(inverse, shift)[..., None]], -1)
            * (mip_sizes / bank.sizes[indices])[..., None]
        )
        parameters = torch.cat([affine.flatten(2), mip_sizes, self.draw_colors(indices)], 2)
        pixels = self.render_tiles(bank.pixels, parameters, bank.offsets[indices, level], split_xy, self.coordinates)
        return self.make_batch(self.degrade(pixels.permute(0, 3, 1, 2)), indices, tiles, linear, shift, split_xy)

    def draw_geometry(self, indices: Tensor, tiles: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Returns the scale, and the map from source to crop: its matrix, that matrix's inverse, and its shift."""
        bank, sizes, is_overhead = self.bank, self.bank.sizes[indices], self.bank.is_overhead[indices]
        scale = torch.lerp(*bank.log_scale_ranges[indices].unbind(-1), self.draw_uniform(0, 1, TILE_COUNT)).exp()
        aspect = self.draw_uniform(-0.13, 0.13, TILE_COUNT).exp()
        scale_x, scale_y = scale * aspect * (1 - 2 * self.draw_flags(0.5, TILE_COUNT)), scale / aspect
        roll = self.draw_uniform(-0.08, 0.08, TILE_COUNT) * self.draw_flags(0.2, TILE_COUNT)
        angle = torch.where(is_overhead, self.draw_uniform(0, 4, TILE_COUNT).floor() * math.pi / 2, roll)
        cos, sin = angle.cos(), angle.sin()
        linear = torch.stack([cos * scale_x, -sin * scale_y, sin * scale_x, cos * scale_y], -1).unflatten(-1, (2, 2))
        inverse = torch.stack([cos / scale_x, sin / scale_x, -sin / scale_y, cos / scale_y], -1).unflatten(-1, (2, 2))

        counts = bank.box_counts[indices]
        box = bank.boxes[indices, (self.draw_uniform(0, 0.9999, TILE_COUNT) * counts).long()]
        has_focus = (counts > 0) & self.draw_flags(0.7, TILE_COUNT)
        focus = torch.where(
            has_focus[..., None], (box[..., :2] + box[..., 2:4]) / 2, sizes * self.draw_uniform(0, 1, TILE_COUNT, 2)
        )
        shift = torch.lerp(tiles[..., :2], tiles[..., 2:], self.draw_uniform(0.2, 0.8, TILE_COUNT, 2)) - multiply(
            linear, focus
        )
        center, extent = multiply(linear, sizes / 2), multiply(linear.abs(), sizes / 2)
        align_start, align_end = tiles[..., :2] - center + extent, tiles[..., 2:] - center - extent
        return (
            scale,
            linear,
            inverse,
            shift.clamp(torch.minimum(align_start, align_end), torch.maximum(align_start, align_end)),
        )

    def draw_colors(self, indices: Tensor) -> Tensor:
        """Hue is kept, as it tells flame from foliage. Sets without fire may be shown as inverted monochrome."""
        is_inverted = self.draw_flags(self.bank.inversion_probabilities[indices], TILE_COUNT)[..., None, None]
        is_gray = self.draw_flags(0.06, TILE_COUNT, 1, 1) | is_inverted
        saturation = self.draw_uniform(0.6, 1.4, TILE_COUNT, 1, 1) * ~is_gray
        gain = self.draw_uniform(0.65, 1.3, TILE_COUNT, 1, 1) * (
            1 + self.draw_uniform(-0.07, 0.07, TILE_COUNT, 3, 1) * ~is_gray
        )
        matrix = (self.identity * saturation + self.luma * (1 - saturation)) * gain * (1 - 2 * is_inverted)
        bias = (self.draw_uniform(-12, 12, TILE_COUNT, 1) + 255 * is_inverted[..., 0]).expand(-1, -1, 3)
        return torch.cat([matrix.flatten(2), bias, self.draw_uniform(-0.35, 0.35, TILE_COUNT, 1).exp()], 2)

    def degrade(self, pixels: Tensor) -> Tensor:
        is_foggy = self.draw_flags(0.17, 1)
        mean_transmission = torch.where(is_foggy, self.draw_uniform(math.log(0.17), math.log(0.75), 1).exp(), 1.0)
        unevenness = 1 + self.draw_uniform(-0.2, 0.2, 1, 3, 3) * is_foggy[..., None, None]
        transmission = functional.interpolate(
            unevenness * mean_transmission[..., None, None], self.side, mode="bilinear", align_corners=True
        )
        airlight = self.draw_uniform(150, 240, 1) + self.draw_uniform(-6, 6, 3)
        stretch = torch.where(
            is_foggy & self.draw_flags(0.55, 1), mean_transmission ** -self.draw_uniform(0.4, 1.0, 1), 1.0
        )
        noise_level = torch.where(
            is_foggy, self.draw_uniform(0.3, 2, 1), self.draw_uniform(0, 6, 1) * self.draw_flags(0.25, 1)
        )
        blur_weight = self.draw_uniform(-1.0, 1.0, 1) * self.draw_flags(0.4, 1)
        parameters = torch.cat([blur_weight, airlight, noise_level, stretch, airlight + self.draw_uniform(-8, 8, 3)], 1)
        blurred = functional.avg_pool2d(pixels, 3, 1, 1, count_include_pad=False)
        noise = torch.randn_like(pixels[:1, :1]) + 0.5 * torch.randn_like(pixels[:1])  # one field serves the batch
        return (
            self.apply_degradations(pixels, blurred, transmission, noise, parameters).permute(0, 2, 3, 1).contiguous()
        )

    def make_batch(
        self, pixels: Tensor, indices: Tensor, tiles: Tensor, linear: Tensor, shift: Tensor, split_xy: Tensor
    ) -> Batch:
        source = self.bank.boxes[indices]
        center = multiply(linear[:, :, None], (source[..., :2] + source[..., 2:4]) / 2) + shift[:, :, None]
        extent = multiply(linear[:, :, None].abs(), (source[..., 2:4] - source[..., :2]) / 2)
        low, high = tiles[:, :, None, :2], tiles[:, :, None, 2:]
        start, end = (center - extent).clamp(low, high), (center + extent).clamp(low, high)
        sides, class_ids = end - start, source[..., 4].long()
        area = sides[..., 0] * sides[..., 1]
        exists = torch.arange(MAX_BOXES_PER_IMAGE, device=self.device) < self.bank.box_counts[indices][..., None]
        is_visible = exists & (area > 0)
        is_large_enough = (sides.amin(-1) >= 2) & (area >= torch.where(class_ids > 0, 36, 16))
        is_target = is_visible & is_large_enough & (area > extent[..., 0] * extent[..., 1]) & (source[..., 5] == 0)
        background = self.bank.background_weights[indices]
        shows_fire, has_fire = ((mask & (class_ids > 0)).any(2) for mask in (is_target, exists))
        order = (2.0 * is_target + is_visible).flatten(1).topk(MAX_BOXES_PER_CROP).indices
        return Batch(
            pixels,
            torch.cat([start, end], -1).flatten(1, 2).gather(1, order[..., None].expand(-1, -1, 4)),
            *(values.flatten(1).gather(1, order) for values in (class_ids, is_target, is_visible & ~is_target)),
            split_xy,
            background,
            shows_fire.float(),
            torch.where(shows_fire, 1.0, background[..., 1:].amin(2) * ~has_fire),
        )


def multiply(matrices: Tensor, vectors: Tensor) -> Tensor:
    """A matrix-vector product in full precision, whatever the TF32 setting."""
    return (matrices * vectors[..., None, :]).sum(-1)
