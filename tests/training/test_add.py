"""`keelwatch model add`, on hand-built networks whose outputs are fixed."""

import numpy as np
import onnx
import pytest
from PIL import Image

from keelwatch.detect.card import Model
from tests.support import keelwatch, seascape
from tests.training.agreement import scanned
from tests.training.fixed_network import write_network

ROWS = [[8, 24, 32, 40, 0.9, 0], [40, 20, 56, 30, 0.8, 1], [9, 24, 32, 40, 0.7, 2], [0, 20, 6, 30, 0.6, 3]]
NAMES = "{0: 'boat', 1: 'glow', 2: 'ferry', 3: 'buoy'}"


@pytest.fixture
def add(tmp_path):
    def run(*options, output=ROWS, **network):
        file = write_network(tmp_path / "theirs.onnx", output, **network)
        return keelwatch("model", "add", file, "--out", tmp_path / "added", *options)

    return run


@pytest.mark.parametrize("input_name", ["images", "pixels"])
def test_mapped_classes_merge_and_boxes_return_to_the_pictures_pixels(add, tmp_path, input_name):
    result = add("--map", "glow=fire", names=NAMES, input_name=input_name)
    assert "Ignored: 1 of its classes" in result.out
    Image.fromarray(seascape()).save(tmp_path / "sea.png")
    labels, found = scanned(tmp_path / "sea.png", tmp_path / "added", 0.1)
    assert labels == ["vessel", "fire"]  # the ferry is the boat again, and the buoy is not ours
    # 640x360 is seen at a tenth of its size, below 14 rows of padding.
    np.testing.assert_allclose(found, [[80, 100, 320, 260, 0.9], [400, 60, 560, 160, 0.8]], atol=1e-3)


def test_names_and_threshold_reach_the_card(add, tmp_path):
    assert add("--names", "smoke, ship, x, y", "--threshold", "0.25", names=NAMES).status == 0
    card = Model.read(tmp_path / "added").card
    assert (card.labels, card.thresholds) == (("smoke", "vessel", None, None), {"smoke": 0.25, "vessel": 0.25})


def test_the_folder_is_a_triton_model(add, tmp_path):
    assert add(names=NAMES, shape=(1, 3, 64, 96)).status == 0
    lines = (tmp_path / "added/config.pbtxt").read_text().splitlines()
    assert {
        'backend: "onnxruntime"',
        "max_batch_size: 0",
        'input { name: "pixels" data_type: TYPE_UINT8 dims: [1, 64, 96, 3] }',
        'output { name: "output0" data_type: TYPE_FP32 dims: [1, 4, 6] }',
        f'parameters {{ key: "sha256" value {{ string_value: "{Model.read(tmp_path / "added").digest}" }} }}',
    } <= set(lines)
    onnx.checker.check_model(tmp_path / "added/1/model.onnx", full_check=True)


@pytest.mark.parametrize(
    ("options", "network", "cause"),
    [
        ((), {"output": np.zeros(1000)}, "unknown layout: its outputs are [(1000,)]"),
        ((), {"output": np.zeros((252, 9)), "names": NAMES}, "unknown layout: its outputs are [(252, 9)]"),
        ((), {"shape": (1, 64, 64, 3)}, "unknown layout: its input is [1, 64, 64, 3]"),
        ((), {"task": "segment"}, "it is a segment model"),
        ((), {}, "--names"),
        (("--names", "ship"), {"output": np.zeros((7, 84))}, "it has 3 classes, but 1 names"),
        (("--names", "ship"), {"names": NAMES}, "it has 4 classes, but 1 names"),
        (("--names", "cat,dog"), {}, "none of its classes (cat, dog) is ours"),
        (("--map", "glwo=fire"), {"names": NAMES}, "--map names 'glwo'"),
        (("--map", "glow=blaze"), {"names": NAMES}, "not to blaze"),
    ],
)
def test_a_model_that_cannot_be_used_is_refused_with_the_cause(add, tmp_path, options, network, cause):
    result = add(*options, **network)
    assert result.status == 2
    assert cause in result.err
    assert not (tmp_path / "added").exists()


@pytest.mark.parametrize("content", [b"", b"PK\x03\x04 a PyTorch checkpoint is a zip file", b"<!doctype html>"])
def test_a_file_that_is_not_onnx_is_named(tmp_path, content):
    (tmp_path / "best.pt").write_bytes(content)
    result = keelwatch("model", "add", tmp_path / "best.pt", "--out", tmp_path / "added")
    assert result.status == 2
    assert "best.pt: not an ONNX file" in result.err


def test_an_existing_model_is_not_overwritten(add):
    assert add(names=NAMES).status == 0
    again = add(names=NAMES)
    assert again.status == 2
    assert "exists already" in again.err


def test_list_names_the_shipped_models():
    listed = {model["name"]: model["labels"] for model in keelwatch("model", "list", "--json").lines()}
    assert listed == {"efficientdet": ["fire", "smoke"], "satellite": ["vessel"], "watch": ["vessel", "fire", "smoke"]}
