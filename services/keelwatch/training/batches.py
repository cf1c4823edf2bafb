"""Collates the cropper's crops into the tensors that the losses take."""

from collections.abc import Collection, Sequence

import numpy as np
import torch
from torch import Tensor

from keelwatch.training.crops import BURNING, Crop
from keelwatch.training.losses import Batch


def collate_crops(crops: Sequence[Crop], device: torch.device) -> Batch:
    """Stack the crops, and pad their boxes to the largest count among them."""
    boxes = torch.zeros((len(crops), max(1, *(len(crop.boxes) for crop in crops)), 6))
    exists = torch.zeros(boxes.shape[:2], dtype=torch.bool)
    for index, crop in enumerate(crops):
        boxes[index, : len(crop.boxes)] = torch.from_numpy(np.array(crop.boxes, np.float32).reshape(-1, 6))
        exists[index, : len(crop.boxes)] = True
    is_ignored = boxes[..., 5] > 0
    presence_labels, presence_weights = _stack_arrays([crop.presence for crop in crops]).unbind(2)
    batch = Batch(
        pixels=_stack_arrays([crop.pixels for crop in crops]),
        boxes_xyxy=boxes[..., :4],
        class_ids=boxes[..., 4].long(),
        is_target=exists & ~is_ignored,
        is_ignored=is_ignored,
        split_xy=torch.tensor([crop.split_xy for crop in crops]),
        background_weights=_stack_arrays([crop.background_weights for crop in crops]),
        presence_labels=presence_labels,
        presence_weights=presence_weights,
    )
    return Batch(*(tensor.to(device) for tensor in batch))


def collate_teacher_features(crops: Sequence[Crop], device: torch.device) -> Tensor:
    """Return (batch, channels, rows, columns) features, which are zero where unknown."""
    return _stack_arrays([crop.teacher for crop in crops]).permute(0, 3, 1, 2).to(device)


def remove_classes(batch: Batch, removed: Collection[str], classes: Sequence[str]) -> Batch:
    """Drop the labels of the `removed` classes. Rendered fires with no counter-examples would teach false alarms."""
    is_kept = torch.tensor([label not in removed for label in classes], device=batch.pixels.device)
    batch = batch._replace(is_target=batch.is_target & is_kept[batch.class_ids])
    if set(BURNING) <= set(removed):
        return batch._replace(presence_weights=torch.zeros_like(batch.presence_weights))
    return batch


def _stack_arrays(arrays: Sequence[np.ndarray]) -> Tensor:
    return torch.from_numpy(np.stack(arrays))
