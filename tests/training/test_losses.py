"""Target assignment, and the losses that hold a model to a teacher or to its earlier predictions."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from keelwatch.training.loop import compute_drift_losses
from keelwatch.training.losses import Batch, assign_targets, compute_detection_losses, compute_distillation_losses
from keelwatch.training.network import Predictions, make_anchor_points

VESSEL = 0
FIRE = 1
SIDE = 256
POINTS = make_anchor_points(32, 32, 8, torch.device("cpu"))


def build_batch(boxes=(), ignored=(), split_xy=(SIDE, SIDE), background=((1.0, 1.0),) * 4):
    """Each box is x1, y1, x2, y2, class id."""
    rows = torch.tensor([*boxes, *ignored, (0, 0, 0, 0, 0)], dtype=torch.float32)[None]
    indices = torch.arange(rows.shape[1])[None]
    return Batch(
        pixels=torch.zeros(1, SIDE, SIDE, 3),
        boxes_xyxy=rows[..., :4],
        class_ids=rows[..., 4].long(),
        is_target=indices < len(boxes),
        is_ignored=(indices >= len(boxes)) & (indices < len(boxes) + len(ignored)),
        split_xy=torch.tensor([split_xy]),
        background_weights=torch.tensor([background]),
        presence_labels=torch.zeros(1, 4),
        presence_weights=torch.zeros(1, 4),
    )


def build_predictions(vessel=2.0, fire=2.0, fire_shift=0.0, sea_shift=0.0):
    """A fire at anchor 0, a vessel at anchor 1, and sea at all others."""
    logits = torch.full((1, len(POINTS), 2), -8.0)
    logits[0, 0, FIRE] = fire
    logits[0, 1, VESSEL] = vessel
    boxes = torch.cat([POINTS - 10, POINTS + 10], 1)[None]
    boxes[0, 0] += fire_shift
    boxes[0, 1:] += sea_shift
    return Predictions(boxes, logits, POINTS)


def get_drift(**changes):
    vessels_only = build_batch(background=((1.0, 0.0),) * 4)
    return sum(compute_drift_losses(build_predictions(**changes), build_predictions(), vessels_only).values())


@pytest.mark.parametrize("changes", [{}, {"vessel": -3}, {"sea_shift": 9}])
def test_drift_ignores_labelled_classes(changes):
    assert get_drift(**changes) == pytest.approx(0, abs=1e-5)


@pytest.mark.parametrize("changes", [{"fire": -2}, {"fire_shift": 9}])
def test_drift_is_large_when_one_fire_is_lost_among_many_background_anchors(changes):
    assert get_drift(**changes) > 1


def test_distillation_has_no_gradient_when_the_student_equals_the_teacher():
    student = build_predictions()
    student.class_logits.requires_grad_()
    losses = compute_distillation_losses(student, build_predictions())
    losses["distill_class"].backward()
    assert sum(losses.values()).item() == pytest.approx(0, abs=1e-5)
    assert student.class_logits.grad.abs().max() < 1e-6


@given(x=st.floats(0, 200), y=st.floats(0, 200), width=st.floats(2, 56), height=st.floats(2, 56))
def test_every_target_is_assigned_anchors_of_its_class_only(x, y, width, height):
    box = (x, y, x + width, y + height)
    targets, expected_boxes, _ = assign_targets(build_predictions(), build_batch([(*box, FIRE)]))
    is_assigned = targets[0, :, FIRE] > 0
    assert is_assigned.any()
    assert not targets[..., VESSEL].any()
    assert torch.allclose(expected_boxes[0, is_assigned], torch.tensor(box))


@pytest.mark.parametrize(
    ("options", "is_penalized"),
    [
        ({}, True),
        ({"ignored": [(0, 0, 8, 8, FIRE)]}, False),
        ({"ignored": [(0, 0, 8, 8, VESSEL)]}, True),
        ({"split_xy": (128, 128), "background": ((1.0, 0.0), *((1.0, 1.0),) * 3)}, False),
        ({"split_xy": (128, 128), "background": ((1.0, 1.0), *((1.0, 0.0),) * 3)}, True),
    ],
)
def test_a_detection_is_penalized_only_where_its_class_is_labelled(options, is_penalized):
    batch = build_batch(**options)
    with_fire, without_fire = (compute_detection_losses(build_predictions(fire=logit), batch) for logit in (2, -8))
    assert (with_fire["class"] - without_fire["class"] > 1) == is_penalized
