"""EfficientDet-D0, trained by effdet and exported as docs/models.md says."""

import numpy as np
import pytest
import torch
from PIL import Image

from keelwatch.detect.card import Model
from keelwatch.detect.view import IMAGENET_MEAN, IMAGENET_STD
from keelwatch.training.efficientdet import effdet
from tests.support import keelwatch
from tests.training.agreement import assert_finds_the_ship, assert_same_boxes, floor_for, scanned
from tests.training.scenes import ship_scene

SIDE, SIZE_WH, STEPS = 128, (128, 72), 25
SHIP = 2
"""effdet counts classes from 1."""


def as_effdet_feeds(pixels, **options):
    planes, _ = effdet.data.transforms.transforms_coco_eval((SIDE, SIDE), use_prefetcher=True, **options)(
        Image.fromarray(pixels), {}
    )
    mean, std = (torch.tensor(levels).view(3, 1, 1) for levels in (IMAGENET_MEAN, IMAGENET_STD))
    return (torch.from_numpy(planes) - mean) / std


def train(network, scenes):
    """The backbone is left as it is: that saves most of the time, and decoding does not depend on it."""
    pictures = torch.stack([as_effdet_feeds(pixels) for pixels, _ in scenes])
    yxyx = torch.tensor([[[y1, x1, y2, x2]] for _, (x1, y1, x2, y2) in scenes]).float()
    bench = effdet.DetBenchTrain(network, create_labeler=True).train()
    for layer in network.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum, layer.eps = 1.0, 0.01  # a few steps must be enough for its statistics
    with torch.no_grad():
        features = network.backbone(pictures)
    backbone, network.backbone = network.backbone, torch.nn.Identity()
    optimiser = torch.optim.Adam(network.parameters(), 0.01)
    for _ in range(STEPS):
        optimiser.zero_grad()
        bench(list(features), {"bbox": yxyx, "cls": torch.full((len(scenes), 1), SHIP)})["loss"].backward()
        optimiser.step()
    network.backbone = backbone
    return network.eval()


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::torch.jit.TracerWarning")
@pytest.mark.parametrize("activation", ["swish", "leaky_relu"])
def test_an_added_model_finds_what_effdet_finds(activation, tmp_path):
    torch.manual_seed(0)
    config = effdet.get_efficientdet_config("efficientdet_d0")
    config.update({"num_classes": 2, "image_size": (SIDE, SIDE), "act_type": activation})
    scenes = [ship_scene(seed, SIZE_WH) for seed in range(4)]
    network = train(effdet.EfficientDet(config, pretrained_backbone=False), scenes)
    torch.onnx.export(network, (torch.zeros(1, 3, SIDE, SIDE),), tmp_path / "d0.onnx", opset_version=17, dynamo=False)

    result = keelwatch("model", "add", tmp_path / "d0.onnx", "--names", "smoke,ship", "--out", tmp_path / "d0")
    assert result.status == 0, result.err
    card = Model.read(tmp_path / "d0").card
    assert (card.layout, card.labels) == ("efficientdet", ("smoke", "vessel"))

    pixels, ship_xyxy = scenes[1]
    Image.fromarray(pixels).save(tmp_path / "ship.png")
    with torch.no_grad():
        # Padded with our grey. effdet's own is ImageNet's mean colour, which moves a box by a tenth of a pixel.
        theirs = effdet.DetBenchPredict(network)(as_effdet_feeds(pixels, fill_color=(114, 114, 114))[None])[0].numpy()
    theirs[:, :4] = theirs[:, :4].clip(0, SIZE_WH * 2)
    theirs = theirs[(theirs[:, 2:4] - theirs[:, :2] >= 1).all(axis=1)]
    floor = floor_for(theirs)
    labels, ours = scanned(tmp_path / "ship.png", tmp_path / "d0", floor)
    theirs = theirs[theirs[:, 4] >= floor]
    assert labels == np.where(theirs[:, 5] == SHIP, "vessel", "smoke").tolist()
    assert_same_boxes(ours, theirs)
    assert_finds_the_ship(ours, ship_xyxy)
