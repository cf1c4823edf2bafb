"""Task-aligned assignment, detection losses and distillation losses, vectorized over the batch."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from keelwatch.training.network import PRESENCE_STRIDE, Predictions, make_anchor_points, pool_presence

_ANCHORS_PER_TARGET = 10
_MIN_ASSIGNMENT_RADIUS = 7.0
"""Pixels from its center within which a target may claim anchors, however small it is."""
_MIN_PRESENCE_CELLS = 9
_MIN_TEACHER_CONFIDENCE = 0.08
_BOX_WEIGHT = 2.5


class Batch(NamedTuple):
    """Square crops, each a mosaic of up to four tiles: top left, top right, bottom left, bottom right."""

    pixels: Tensor
    """(batch, side, side, 3) RGB in 0..255."""
    boxes_xyxy: Tensor
    """(batch, boxes, 4), padded with boxes that are neither targets nor ignored."""
    class_ids: Tensor
    """(batch, boxes)."""
    is_target: Tensor
    """(batch, boxes)."""
    is_ignored: Tensor
    """(batch, boxes): too small, cut off, or a crowd."""
    split_xy: Tensor
    """(batch, 2): the point at which the tiles meet."""
    background_weights: Tensor
    """(batch, 4, classes): the loss weight outside boxes; 0 where the tile's set does not label the class."""
    presence_labels: Tensor
    """(batch, 4): 1 where the tile shows fire or smoke."""
    presence_weights: Tensor
    """(batch, 4): the reliability of that label."""


def compute_iou(first: Tensor, second: Tensor, margin: float = 0.0) -> Tensor:
    """Return the IoU of broadcast (..., 4) boxes. Sides are `margin` pixels longer, so that tiny boxes overlap."""
    ax1, ay1, ax2, ay2 = first.unbind(-1)
    bx1, by1, bx2, by2 = second.unbind(-1)
    width = (torch.minimum(ax2, bx2) - torch.maximum(ax1, bx1) + margin).relu()
    height = (torch.minimum(ay2, by2) - torch.maximum(ay1, by1) + margin).relu()
    first_area = ((ax2 - ax1).relu() + margin) * ((ay2 - ay1).relu() + margin)
    second_area = ((bx2 - bx1).relu() + margin) * ((by2 - by1).relu() + margin)
    return width * height / (first_area + second_area - width * height + 1e-6)


def compute_box_loss(predicted: Tensor, expected: Tensor) -> Tensor:
    """Return Distance-IoU loss plus a normalized L1 term, which has a gradient when a tiny box is missed altogether."""
    hull = torch.maximum(predicted[..., 2:], expected[..., 2:]) - torch.minimum(predicted[..., :2], expected[..., :2])
    offset = (predicted[..., :2] + predicted[..., 2:] - expected[..., :2] - expected[..., 2:]) / 2
    center_distance = offset.square().sum(-1) / (hull.square().sum(-1) + 1)
    sides = (expected[..., 2:] - expected[..., :2]).relu()
    side_distance = ((predicted - expected).abs() / (torch.cat([sides, sides], -1) + 8)).mean(-1)
    loss: Tensor = 1 - compute_iou(predicted, expected) + center_distance + 0.5 * side_distance
    return loss


@torch.no_grad()
def assign_targets(predictions: Predictions, batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
    """Return each anchor's class targets, its expected box, and the classes for which it lies in an ignored box."""
    points = predictions.anchor_points
    truth = batch.boxes_xyxy[:, :, None]
    x1, y1, x2, y2 = truth.unbind(-1)
    is_inside = (points[:, 0] - (x1 + x2) / 2).abs() < ((x2 - x1) / 2).clamp(min=_MIN_ASSIGNMENT_RADIUS)
    is_inside &= (points[:, 1] - (y1 + y2) / 2).abs() < ((y2 - y1) / 2).clamp(min=_MIN_ASSIGNMENT_RADIUS)
    class_range = torch.arange(predictions.class_logits.shape[2], device=points.device)
    one_hot = (batch.class_ids[..., None] == class_range).float()
    is_ignored = (is_inside & batch.is_ignored[..., None]).float().transpose(1, 2) @ one_hot > 0
    is_candidate = is_inside & batch.is_target[..., None]
    iou = compute_iou(predictions.boxes_xyxy[:, None], truth, margin=2.0).clamp(min=1e-3) * is_candidate
    alignment = (one_hot @ predictions.class_logits.sigmoid().transpose(1, 2)).sqrt() * iou**4
    is_selected = (alignment >= alignment.topk(_ANCHORS_PER_TARGET, dim=2).values[..., -1:]) & is_candidate
    box_indices = (iou * is_selected).argmax(1)
    is_selected &= box_indices[:, None] == torch.arange(truth.shape[1], device=points.device)[:, None]
    alignment = alignment * is_selected
    best_iou = (iou * is_selected).amax(2, keepdim=True).clamp(min=0.2)
    quality = alignment / alignment.amax(2, keepdim=True).clamp(min=1e-30) * best_iou
    expected_boxes = batch.boxes_xyxy.gather(1, box_indices[..., None].expand(-1, -1, 4))
    return quality.transpose(1, 2) @ one_hot, expected_boxes, is_ignored


def compute_detection_losses(predictions: Predictions, batch: Batch) -> dict[str, Tensor]:
    """Return the weighted box, class and presence losses against the batch's labels."""
    targets, expected_boxes, is_ignored = assign_targets(predictions, batch)
    tile_indices = _get_tile_indices(predictions.anchor_points, batch.split_xy)[..., None].expand_as(targets)
    weights = torch.where(targets > 0, 1.0, batch.background_weights.gather(1, tile_indices) * ~is_ignored)
    quality = targets.amax(2)
    normalizer = quality.sum().clamp(min=1)
    losses = {
        "box": _BOX_WEIGHT * (compute_box_loss(predictions.boxes_xyxy, expected_boxes) * quality).sum() / normalizer,
        "class": _sum_cross_entropy(predictions.class_logits, targets, weights) / normalizer,
    }
    if predictions.presence_logits is not None:
        losses["presence"] = 0.5 * _compute_presence_loss(predictions.presence_logits, batch)
    return losses


def compute_distillation_losses(
    predictions: Predictions, teacher: Predictions, class_weights: Tensor | float = 1.0
) -> dict[str, Tensor]:
    """Return the distance to a teacher's predictions on the same anchors. Each loss is 0 where they are equal.

    `class_weights` broadcasts to (batch, anchors, classes), and selects the classes that are compared.
    """
    probabilities = teacher.class_logits.sigmoid()
    confidence = (probabilities * class_weights).amax(2)
    confidence = confidence * (confidence > _MIN_TEACHER_CONFIDENCE)
    normalizer = confidence.sum().clamp(min=len(confidence))
    box_loss = compute_box_loss(predictions.boxes_xyxy, teacher.boxes_xyxy)
    divergence = _compute_divergence(predictions.class_logits, teacher.class_logits)
    losses = {
        "distill_box": 2.0 * (box_loss * confidence).sum() / normalizer,
        "distill_class": 2.0 * (divergence * class_weights).sum() / normalizer,
    }
    if predictions.presence_logits is not None and teacher.presence_logits is not None:
        losses["distill_presence"] = (
            2.0 * _compute_divergence(predictions.presence_logits, teacher.presence_logits).mean()
        )
    return losses


def compute_feature_loss(projected: Tensor, expected: Tensor) -> Tensor:
    """Return the mean cosine distance of (batch, channels, rows, columns) features, where `expected` is not zero."""
    is_known = expected.square().sum(1) > 0.25
    distance = 1 - functional.cosine_similarity(projected.float(), expected)
    loss: Tensor = (distance * is_known).sum() / is_known.sum().clamp(min=1)
    return loss


def _compute_presence_loss(logits: Tensor, batch: Batch) -> Tensor:
    """A tile shows fire or smoke if any of its cells does, which holds however loosely the boxes were drawn."""
    cell_count = batch.pixels.shape[1] // PRESENCE_STRIDE
    points = make_anchor_points(cell_count, cell_count, PRESENCE_STRIDE, logits.device)
    tile_range = torch.arange(batch.presence_labels.shape[1], device=logits.device)
    is_in_tile = _get_tile_indices(points, batch.split_xy)[:, None] == tile_range[:, None]
    pooled = pool_presence(torch.where(is_in_tile, logits[:, None], -30.0))
    weights = batch.presence_weights * (is_in_tile.sum(2) >= _MIN_PRESENCE_CELLS)
    return _sum_cross_entropy(pooled, batch.presence_labels * 0.98 + 0.005, weights) / weights.sum().clamp(min=1)


def _get_tile_indices(points: Tensor, split_xy: Tensor) -> Tensor:
    is_right, is_below = (points >= split_xy[:, None]).unbind(-1)
    return is_right.long() + 2 * is_below.long()


def _sum_cross_entropy(logits: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
    return functional.binary_cross_entropy_with_logits(logits, targets, weights, reduction="sum")


def _compute_divergence(logits: Tensor, teacher_logits: Tensor) -> Tensor:
    """The Kullback-Leibler divergence of Bernoulli distributions, for each element."""
    return (
        functional.softplus(logits)
        - functional.softplus(teacher_logits)
        - teacher_logits.sigmoid() * (logits - teacher_logits)
    )
