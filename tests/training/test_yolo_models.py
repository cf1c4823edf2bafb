"""YOLOv8 and YOLOv10, trained and exported by Ultralytics as docs/models.md says."""

import re
from dataclasses import dataclass
from pathlib import Path

import pytest
import torch
from PIL import Image

from keelwatch.detect.card import Model
from tests.support import keelwatch
from tests.training.agreement import assert_finds_the_ship, assert_same_boxes, floor_for, scanned
from tests.training.scenes import ship_scene, write_yolo_set

SIDE, SIZE_WH = 64, (128, 72)
NMS = {"yolov8": None, "yolov10": False}
"""With nms=False Ultralytics uses the head that needs no NMS; by default YOLOv10 is exported in YOLOv8's layout."""
UNAUGMENTED = dict.fromkeys(("mosaic", "scale", "translate", "fliplr", "hsv_h", "hsv_s", "hsv_v"), 0.0)


@dataclass
class Trained:
    family: str
    yolo: object
    onnx: Path
    picture: Path
    ship_xyxy: tuple

    def predictions(self, size=SIDE):
        return self.yolo.predict(
            self.picture, imgsz=size, conf=0.0001, iou=0.7, rect=False, nms=NMS[self.family], verbose=False
        )[0].boxes.data.numpy()


@pytest.fixture(scope="module")
def ultralytics(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("YOLO_OFFLINE", "1")
        patch.setenv("YOLO_AUTOINSTALL", "false")
        patch.setenv("YOLO_CONFIG_DIR", str(tmp_path_factory.mktemp("ultralytics")))
        patch.setattr(Image, "open", Image.open)  # it replaces this on import; put it back for other tests
        import ultralytics  # noqa: PLC0415 - it reads the environment on import

        ultralytics.settings.update(sync=False)
        patch.setattr("ultralytics.utils.plots.check_font", lambda *_: None)  # it would download one
        yield ultralytics


def hasten(trainer):
    """Its first boxes would be larger than these tiny pictures, and its normalisation takes long to settle."""
    for name, layer in trainer.model.named_modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 0.5
        elif re.search(r"cv2\.\d\.2$", name):  # the last layer of a box head: 16 distances for each side
            layer.bias.data = torch.arange(16.0).repeat(4) * -0.7


@pytest.fixture(scope="module", params=["yolov8", "yolov10"])
def trained(request, ultralytics, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    scenes = [ship_scene(seed, SIZE_WH) for seed in range(4)]
    data = write_yolo_set(folder / "data", scenes, 200, ("buoy", "Cargo_Ship")) / "data.yaml"
    (data.parent / "few.txt").write_text("./images/0.png\n")
    data.write_text(data.read_text().replace("val: images", "val: few.txt"))
    yolo = ultralytics.YOLO(f"{request.param}n.yaml")
    yolo.add_callback("on_train_start", hasten)
    quickly = {"batch": 4, "nbs": 4, "optimizer": "AdamW", "lr0": 0.002, "warmup_epochs": 0, "amp": False}
    yolo.train(data=data, imgsz=SIDE, epochs=1, project=folder, device="cpu", plots=False, **quickly, **UNAUGMENTED)
    exported = Path(yolo.export(format="onnx", imgsz=SIDE, nms=NMS[request.param], simplify=False))
    return Trained(request.param, yolo, exported, data.parent / "images/1.png", scenes[1][1])


def assert_agrees(trained, model, size=SIDE):
    theirs = trained.predictions(size)
    theirs = theirs[(theirs[:, 5] == 1) & (theirs[:, 2:4] - theirs[:, :2] >= 1).all(axis=1)]
    floor = floor_for(theirs)
    labels, ours = scanned(trained.picture, model, floor)
    assert set(labels) == {"vessel"}
    assert_same_boxes(ours, theirs[theirs[:, 4] >= floor])
    return ours


def test_an_added_model_finds_what_ultralytics_finds(trained, tmp_path):
    result = keelwatch("model", "add", trained.onnx, "--out", tmp_path / "harbour")
    assert result.status == 0, result.err
    card = Model.read(tmp_path / "harbour").card
    assert (card.layout, card.labels, card.size_wh) == (trained.family, (None, "vessel"), (SIDE, SIDE))
    assert_finds_the_ship(assert_agrees(trained, tmp_path / "harbour"), trained.ship_xyxy)


def test_scan_takes_the_onnx_file_itself(trained):
    assert_agrees(trained, trained.onnx)


def test_an_export_of_free_size_runs_at_the_oblong_size_that_it_notes(trained, ultralytics, tmp_path):
    trained.yolo.save(tmp_path / "free.pt")
    exported = ultralytics.YOLO(tmp_path / "free.pt").export(
        format="onnx", imgsz=(64, 96), dynamic=True, nms=NMS[trained.family], simplify=False
    )
    assert keelwatch("model", "add", exported, "--out", tmp_path / "free").status == 0
    assert Model.read(tmp_path / "free").card.size_wh == (96, 64)
    assert_agrees(trained, tmp_path / "free", (64, 96))
