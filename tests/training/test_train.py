"""`keelwatch model train` and `export`, for a few steps on small crops."""

import itertools
import shutil

import numpy as np
import onnx
import pytest
import timm
import torch
import yaml
from PIL import Image
from safetensors.torch import load_file, save_file

from keelwatch.core.boxes import shares_inside
from keelwatch.detect.card import NETWORK, WEIGHTS, Model, model_folder
from keelwatch.detect.detector import Detector
from keelwatch.detect.engine import OpenVinoEngine
from keelwatch.runtime.models import Models
from keelwatch.training import initialization, loop
from keelwatch.training.corpus import Corpus
from keelwatch.training.crops import TEACHER_WIDTH
from keelwatch.training.efficientdet import EfficientDet
from keelwatch.training.plan import make_plan
from keelwatch.training.recipe import Recipe
from keelwatch.training.split import fingerprint
from keelwatch.training.weights import read_weights
from tests.support import keelwatch, seascape
from tests.training.agreement import scanned
from tests.training.scenes import ship_scene, write_yolo_set

TINY = {"classes": ["vessel", "fire", "smoke"], "sets": [{"path": "ships"}], "steps": 6, "batch": 2, "side": 128}
TINY |= {"quantization_steps": 2}


@pytest.fixture(scope="module")
def sets(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sets")
    write_yolo_set(folder / "ships", [ship_scene(seed) for seed in range(6)])
    write_yolo_set(folder / "all", [ship_scene(seed) for seed in range(6, 9)], names=("fire", "smoke", "ship"))
    Image.fromarray(seascape(5, fire_at_s=0)).save(folder / "burning.png")
    return folder


def train(data, out, *options, **changes):
    """From the shipped weights, as ImageNet's would have to be downloaded."""
    recipe = out.parent / "recipe.yaml"
    recipe.write_text(yaml.safe_dump(TINY | {"learning_rate": 2e-4} | changes))
    return keelwatch("model", "train", data, "--recipe", recipe, "--from", "watch", "--out", out, *options)


@pytest.fixture(scope="module")
def run(sets, tmp_path_factory):
    out = tmp_path_factory.mktemp("trained") / "run"
    result = train(sets, out)
    assert result.status == 0, result.err
    return out


@pytest.fixture
def unexported(monkeypatch):
    monkeypatch.setattr("keelwatch.cli.model_training._export", lambda *_, **__: 0)


def is_quantised(folder):
    return any(node.op_type == "QuantizeLinear" for node in onnx.load(folder / NETWORK).graph.node)


def test_a_run_ends_with_a_model_that_scans_and_can_be_trained_further(run, sets):
    assert is_quantised(run / "model")
    assert "vessel" in scanned(sets / "burning.png", run / "model", 0.05)[0]
    assert Model.read(run / "model").card == Model.read(model_folder("watch")).card  # too few pictures to move it
    assert make_plan([sets / "ships"], None, str(run / "model"), None, {}).start == run / "model"


def test_float_and_8_bit_exports_both_find_the_ship(run, sets, tmp_path):
    for name, options in (("float", ["--no-int8"]), ("small", ["--int8"])):
        assert keelwatch("model", "export", run, "--out", tmp_path / name, *options).status == 0
        assert is_quantised(tmp_path / name) == (name == "small")
        labels, found = scanned(sets / "ships/images/1.png", tmp_path / name, 0.05)
        best = found[None, labels.index("vessel"), :4]
        assert shares_inside(best, np.array([ship_scene(1)[1]])) > 0.5


@pytest.mark.usefixtures("unexported")
@pytest.mark.parametrize("path", ["ships", "all"], ids=["keeping unlabelled classes", "training every layer"])
def test_an_interrupted_run_ends_as_an_unbroken_one_does(sets, tmp_path, monkeypatch, path):
    recipe = {"sets": [{"path": path}]}
    assert train(sets, tmp_path / "unbroken", **recipe).status == 0
    steps, apply_gradients = itertools.count(1), loop._apply_gradients

    def interrupted_in_step_five(*arguments):
        if next(steps) == 5:
            raise KeyboardInterrupt
        apply_gradients(*arguments)

    monkeypatch.setattr(loop, "_SAVE_INTERVAL_STEPS", 3)
    monkeypatch.setattr(loop, "_apply_gradients", interrupted_in_step_five)
    assert train(sets, tmp_path / "broken", **recipe).status == 130
    halfway = (tmp_path / "broken" / WEIGHTS).read_bytes()
    assert train(sets, tmp_path / "broken", **recipe).status == 0
    assert next(steps) == 9  # steps four to six, and not all six again
    assert halfway != (tmp_path / "broken" / WEIGHTS).read_bytes() == (tmp_path / "unbroken" / WEIGHTS).read_bytes()


@pytest.mark.usefixtures("unexported")
def test_a_run_can_be_lengthened_but_not_otherwise_changed(sets, tmp_path):
    assert train(sets, tmp_path / "run", "--steps", 1).status == 0
    assert train(sets, tmp_path / "run", "--steps", 2).status == 0
    weights = (tmp_path / "run" / WEIGHTS).read_bytes()
    changed = train(sets, tmp_path / "run", learning_rate=0.01)
    assert changed.status == 2
    assert "holds a run with other data or settings" in changed.err
    assert (tmp_path / "run" / WEIGHTS).read_bytes() == weights


def test_a_sensor_kind_names_its_default_model(sets):
    assert make_plan([sets / "ships"], None, "thermal", None, {}).start == model_folder("watch")
    models = Models(thermal="thermal").loaded()
    assert models["thermal"] is models["visible"]


def test_a_small_set_gets_a_gentle_fine_tuning_of_the_camera_model(sets):
    plan = make_plan([sets / "ships"], None, None, None, {})
    assert (plan.start.name, plan.recipe.gentle, plan.recipe.steps) == ("watch", True, 150)
    assert plan.recipe.classes == ("vessel", "fire", "smoke")


@pytest.mark.parametrize(("width", "zooms"), [(12, (1, 3)), (200, (0.6, 1.3))])
def test_distant_vessels_are_magnified_for_fine_tuning(tmp_path, width, zooms):
    write_yolo_set(tmp_path / "quay", [(seascape(), (100, 100, 100 + width, 110))])
    assert make_plan([tmp_path / "quay"], None, None, None, {}).recipe.sets[0].scale == zooms


@pytest.mark.usefixtures("unexported")
@pytest.mark.parametrize("gentle", [True, False])
def test_data_without_fire_labels_leaves_the_backbone_alone_and_teaches_no_fire(sets, tmp_path, monkeypatch, gentle):
    taught, losses = [], loop.compute_detection_losses
    monkeypatch.setattr(loop, "compute_detection_losses", lambda *given: taught.append(given[1]) or losses(*given))
    assert train(sets, tmp_path / "run", gentle=gentle, batch=6).status == 0
    assert torch.cat([batch.class_ids[batch.is_target] for batch in taught]).unique().tolist() == [0]
    assert not any(batch.presence_weights.any() for batch in taught)
    before, after = (load_file(folder / WEIGHTS) for folder in (model_folder("watch"), tmp_path / "run"))
    moved = {name.split(".")[0] for name, value in after.items() if not torch.equal(value, before[name].to(value))}
    assert "heads" in moved
    assert not moved & {"stem", "stage16", "stage32"}


def test_the_shipped_efficientdet_trains_on_and_scans_as_its_network_predicts(tmp_path):
    recipe = tmp_path / "recipe.yaml"
    changes = {"layout": "efficientdet", "classes": ["fire", "smoke"], "steps": 2, "learning_rate": 1e-4}
    sources = [{"path": "fires"}]
    fires = [(seascape(5 + n, fire_at_s=0), (200, 100, 300, 200)) for n in range(2)]
    write_yolo_set(tmp_path / "fires", fires, names=("smoke", "fire"))
    recipe.write_text(yaml.safe_dump(TINY | changes | {"sets": sources, "gentle": True}))
    options = ("--recipe", recipe, "--from", "efficientdet", "--out", tmp_path / "run")
    result = keelwatch("model", "train", tmp_path, *options)
    assert result.status == 0, result.err
    model = tmp_path / "run/model"
    assert sum(file.stat().st_size for file in model.rglob("*")) < 10e6

    network, pixels = EfficientDet(2, (640, 384), pretrained=False).eval(), seascape(5, fire_at_s=0, size_wh=(640, 384))
    network.load_state_dict(read_weights(model))
    with torch.no_grad():
        outputs = network(torch.tensor(pixels)[None])
    confidence, anchor = outputs.class_logits[0].amax(1).sigmoid().max(0)
    best = Detector(exported := Model.read(model), OpenVinoEngine(exported)).look(pixels, 0.05)[0]
    assert best[:4] == pytest.approx(outputs.boxes_xyxy[0, anchor].numpy().clip(0, (640, 384) * 2), abs=0.2)
    assert best[4] == pytest.approx(confidence.item(), abs=0.002)

    assert make_plan([tmp_path / "fires"], None, str(model), None, {}).recipe.layout == "efficientdet"
    assert "--int8" in keelwatch("model", "export", tmp_path / "run", "--out", tmp_path / "small", "--int8").err


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"classes": ["boat"]}, "its classes must be among vessel, fire, smoke"),
        ({"classes": ["vessel"]}, "watch has other classes than the recipe"),
        ({"layout": "efficientdet"}, "watch has the layout keelwatch"),
        ({"layout": "efficientdet", "side": 320}, "a multiple of 128"),
        ({"stpes": 5}, "stpes"),
        ({"sets": []}, "hold no pictures"),
        ({"sets": [{"path": "boats"}]}, "set boats is in none of the data folders"),
        ({"sets": [{"path": "ships", "background": {"fier": 1}}]}, "names fier"),
        ({"sets": [{"path": "ships", "scale": [0, 1]}]}, "two positive numbers"),
        ({"sets": [{"path": "ships", "leave_out": "*.png"}]}, "not a regular expression"),
        ({"sets": [{"path": "ships", "unlabelled": True}]}, "no picture with a box"),
        ({"learning_rate": 1e12}, "training diverged"),
    ],
)
def test_a_bad_recipe_is_refused_with_the_cause(sets, tmp_path, changes, cause):
    result = train(sets, tmp_path / "run", **changes)
    assert result.status == 2
    assert cause in result.err


def test_weights_of_another_architecture_are_refused_with_the_remedy(sets, tmp_path):
    shutil.copytree(model_folder("watch"), tmp_path / "earlier")
    save_file({"stages.0.weight": torch.zeros(1)}, tmp_path / "earlier" / WEIGHTS)
    result = keelwatch("model", "train", sets / "ships", "--from", tmp_path / "earlier", "--out", tmp_path / "run")
    assert result.status == 2
    assert "another network architecture" in result.err


@pytest.mark.usefixtures("unexported")
def test_distillation_trains_towards_the_teacher_features(sets, tmp_path, monkeypatch, caplog):
    def get_features(corpus, *_):
        features = np.full((6, 10, TEACHER_WIDTH), TEACHER_WIDTH**-0.5, np.float32)
        return {picture.path: features for part in corpus.parts for picture in part.training}

    monkeypatch.setattr(loop, "teacher_features", get_features)
    monkeypatch.setattr(loop, "_SAVE_INTERVAL_STEPS", 3)
    assert train(sets, tmp_path / "run", distil=True, learning_rate=5e-3).status == 0
    first, last = (float(message.rpartition("features ")[2]) for message in caplog.messages if "features" in message)
    assert 0 < last < first


@pytest.mark.usefixtures("unexported")
def test_training_from_imagenet_starts_from_the_backbone_weights(sets, tmp_path, monkeypatch):
    source = timm.create_model("mobilenetv4_conv_small", pretrained=False)
    monkeypatch.setattr(timm, "create_model", lambda *_, **__: source)
    monkeypatch.setattr(initialization, "_STEM_STEP_COUNT", 2)
    monkeypatch.setattr(loop, "_STEM_FIT_BATCHES", 2)
    assert train(sets, tmp_path / "run", "--from", "imagenet", steps=1, learning_rate=1e-6).status == 0
    weights = load_file(tmp_path / "run" / WEIGHTS)
    assert torch.allclose(weights["stage32.5.pw_exp.conv.weight"], source.blocks[3][5].pw_exp.conv.weight, atol=1e-4)


def test_the_saved_split_is_reused_until_the_images_change(sets, tmp_path, monkeypatch):
    shutil.copytree(sets / "ships", tmp_path / "ships")
    recipe = Recipe.model_validate(TINY | {"held_out": 0.4})
    original = Corpus(recipe, [tmp_path])
    original.save_split(tmp_path)
    decoded = []
    monkeypatch.setattr("keelwatch.training.corpus.fingerprint", lambda p: decoded.append(p) or fingerprint(p))
    assert Corpus(recipe, [tmp_path], tmp_path).parts[0].training == original.parts[0].training
    assert not decoded
    (tmp_path / "ships/images/0.png").unlink()
    (tmp_path / "ships/labels/0.txt").unlink()
    Corpus(recipe, [tmp_path], tmp_path)
    assert len(decoded) == 5


def test_runs_and_models_do_not_overwrite_each_other(run, sets):
    assert "holds a model" in keelwatch("model", "train", sets / "ships", "--out", run / "model").err
    assert "holds a run" in keelwatch("model", "export", run, "--out", run).err
    assert "holds no weights" in keelwatch("model", "export", sets, "--out", run / "other").err
