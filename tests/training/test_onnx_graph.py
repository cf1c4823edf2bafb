"""The exported graph gives what the trained network gives, and its suppression keeps one box for each target."""

import numpy as np
import onnxruntime
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from onnx import numpy_helper

from keelwatch.core.boxes import ious
from keelwatch.detect.card import LABELS, Card, Model, model_folder
from keelwatch.detect.engine import OpenVinoEngine
from keelwatch.training.network import Predictions, SmallDetector
from keelwatch.training.onnx_graph import build_detector_graph
from keelwatch.training.postprocessing import DetectionDecoder
from keelwatch.training.quantization import WEIGHT_LIMIT, calibrate_ranges, insert_quantizers
from keelwatch.training.weights import read_input_ranges, read_weights
from tests.support import seascape

PIXELS = seascape(5, fire_at_s=0, size_wh=(320, 192))
CARD = Card(layout="keelwatch", labels=LABELS, thresholds={})


def load_shipped_network(*, is_quantized):
    network = SmallDetector(len(LABELS)).eval()
    network.load_state_dict(read_weights(model_folder("watch")))
    if is_quantized:
        insert_quantizers(network)
        network.load_state_dict(read_input_ranges(model_folder("watch")), strict=False)
    return network


def assert_same_detections(actual, expected, tolerance):
    confident = expected[expected[:, 4] > 0.3]
    assert len(confident) >= 1
    for detection in confident:
        candidates = actual[actual[:, 5] == detection[5]]
        match = candidates[ious(detection[None, :4], candidates[:, :4])[0] > 0.85][0]
        assert match[4] == pytest.approx(detection[4], abs=tolerance)


def test_onnx_runtime_gives_the_detections_of_openvino_for_a_batch_of_the_shipped_model():
    model = Model.read(model_folder("watch"))
    images = np.stack([PIXELS, PIXELS[:, ::-1]])
    onnxruntime.disable_telemetry_events()
    (batch_detections,) = onnxruntime.InferenceSession(model.network).run(None, {"pixels": images})
    engine = OpenVinoEngine(model)
    for image, actual in zip(images, batch_detections, strict=True):
        assert_same_detections(actual, engine(image)[0], 0.05)


@pytest.mark.parametrize(("is_quantized", "tolerance"), [(False, 0.002), (True, 0.05)])
def test_openvino_gives_the_detections_of_pytorch(is_quantized, tolerance):
    network = load_shipped_network(is_quantized=is_quantized)
    graph = build_detector_graph(network, LABELS)
    with torch.no_grad():
        expected = DetectionDecoder(LABELS)(network(torch.tensor(PIXELS)[None]))[0].numpy()
    (actual,) = OpenVinoEngine(Model("exported", CARD, graph.SerializeToString()))(PIXELS)
    assert_same_detections(actual, expected, tolerance)
    tensors = map(numpy_helper.to_array, graph.graph.initializer)
    integer_limits = {int(abs(tensor).max()) for tensor in tensors if tensor.dtype == np.int8}
    assert integer_limits == ({WEIGHT_LIMIT} if is_quantized else set())


def test_calibration_never_narrows_an_inherited_range():
    network = load_shipped_network(is_quantized=True)
    calibrate_ranges(network, [torch.full((2, 128, 128, 3), 128)])
    inherited_ranges = read_input_ranges(model_folder("watch"))
    assert len(inherited_ranges) > 30
    for name, (low, high) in inherited_ranges.items():
        assert network.get_buffer(name)[0] <= low < high <= network.get_buffer(name)[1]


@given(st.integers(0, 2**16), st.integers(1, 20))
def test_suppression_keeps_one_box_for_each_target_and_class(seed, target_count):
    rng = np.random.default_rng(seed)
    targets = np.arange(target_count)[:, None] * 100.0 + (0, 0, 50, 50)
    boxes = np.zeros((400, 4), np.float32)
    boxes[: 5 * target_count] = targets.repeat(5, axis=0) + rng.uniform(-3, 3, (5 * target_count, 4))
    logits = np.full((400, 3), -20, np.float32)
    logits[: 5 * target_count, :2] = rng.uniform(0, 3, (5 * target_count, 2))
    predictions = Predictions(torch.tensor(boxes)[None], torch.tensor(logits)[None], None, torch.full((1, 9), 20.0))
    detections = DetectionDecoder(LABELS)(predictions)[0].numpy()
    for class_id in (0, 1):
        kept = detections[(detections[:, 4] > 0.1) & (detections[:, 5] == class_id), :4]
        assert np.sort(kept, axis=0) == pytest.approx(targets, abs=3)
