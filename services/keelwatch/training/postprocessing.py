"""The end of the exported graph: from dense predictions to detections, in operations of fixed size."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from keelwatch.training.crops import BURNING
from keelwatch.training.losses import compute_iou
from keelwatch.training.network import Predictions, pool_presence

MAX_DETECTIONS = 200
_CANDIDATE_COUNT = 300
_IOU_THRESHOLD = 0.5
_SUPPRESSION_ITERATIONS = 3


class DetectionDecoder(nn.Module):
    """Returns (batch, MAX_DETECTIONS, 6): x1, y1, x2, y2, confidence, class, by falling confidence.

    Overlaps are removed by Cluster-NMS, and each box that is kept is the score-weighted mean of its cluster.
    Fire and smoke confidences are multiplied by the square root of the whole image's presence probability.
    """

    _needs_presence: Tensor

    def __init__(self, classes: Sequence[str]) -> None:
        super().__init__()
        self.register_buffer("_needs_presence", torch.tensor([float(label in BURNING) for label in classes]))

    def forward(self, predictions: Predictions) -> Tensor:
        assert predictions.presence_logits is not None
        class_count = len(self._needs_presence)
        logits, indices = predictions.class_logits.flatten(1).topk(_CANDIDATE_COUNT, dim=1)
        scores = logits.sigmoid()
        class_ids = indices % class_count
        boxes = predictions.boxes_xyxy.gather(1, (indices // class_count)[..., None].expand(-1, -1, 4))

        is_same_class = class_ids[:, :, None] == class_ids[:, None]
        overlaps = ((compute_iou(boxes[:, :, None], boxes[:, None]) > _IOU_THRESHOLD) & is_same_class).float()
        rank = torch.arange(_CANDIDATE_COUNT, device=boxes.device)
        suppresses = overlaps * (rank[:, None] < rank)
        is_kept = torch.ones_like(scores)
        for _ in range(_SUPPRESSION_ITERATIONS):
            is_kept = ((is_kept[:, None] @ suppresses)[:, 0] == 0).float()
        votes = overlaps * scores[:, None] ** 2 + 1e-12 * (rank[:, None] == rank)
        boxes = votes @ boxes / votes.sum(2, keepdim=True)

        presence = pool_presence(predictions.presence_logits).sigmoid().sqrt()[:, None]
        scores = scores * is_kept * (1 + self._needs_presence[class_ids] * (presence - 1))
        rows = torch.cat([boxes, scores[..., None], class_ids[..., None].float()], 2)
        return rows.gather(1, scores.topk(MAX_DETECTIONS, dim=1).indices[..., None].expand(-1, -1, 6))
