"""The peers: what one would write from the papers, with the usual libraries."""

import os
import time

import av
import cv2
import numpy as np
from skfuzzy import control

from keelwatch.core.grading import Grading
from keelwatch.detect.card import LABELS
from keelwatch.detect.engine import quiet_openvino
from keelwatch.dri.fuzzy_system import rules
from keelwatch.ingest.video import VideoFrame

SEEN_WH, INPUT_HW = (640, 360), (384, 640)
COMPILE_OPTIONS = ({"INFERENCE_NUM_THREADS": 1}, {"INFERENCE_NUM_THREADS": 1, "SNIPPETS_MODE": "DISABLE"})
TRIAL_ROUNDS = 9
MAX_DETECTIONS = 200
"""As many as the shipped networks return."""


def dark_channel_dehazed(pixels):
    """He, Sun and Tang's method, with their guided filter, at full size."""
    picture, patch = pixels.astype(np.float32) / 255, np.ones((15, 15), np.uint8)
    dark = cv2.erode(picture.min(axis=2), patch).ravel()
    light = picture.reshape(-1, 3)[np.argpartition(dark, -len(dark) // 1000)[-len(dark) // 1000 :]].mean(axis=0)
    rough = 1 - 0.95 * cv2.erode((picture / light).min(axis=2), patch)
    guide = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)

    def mean(plane):
        return cv2.blur(plane, (61, 61))

    mean_guide, mean_rough = mean(guide), mean(rough)
    slope = (mean(guide * rough) - mean_guide * mean_rough) / (mean(guide * guide) - mean_guide**2 + 1e-3)
    passed = np.maximum(mean(slope) * guide + mean(mean_rough - slope * mean_guide), 0.1)
    return (((picture - light) / passed[..., None] + light).clip(0, 1) * 255).astype(np.uint8)


def control_system():
    simulation = control.ControlSystemSimulation(control.ControlSystem(rules(Grading())), cache=False)

    def grade(confidence, screen_ratio, distance_m):
        simulation.inputs({"confidence": confidence, "screen_ratio": screen_ratio, "distance_m": distance_m})
        simulation.compute()
        return simulation.output["grade"]

    return grade


def frames(path, longest_side=None):
    """Decoded with PyAV alone, then converted and scaled as Keelwatch does it, which is faster than PyAV's default."""
    scaler = av.video.reformatter.VideoReformatter()
    with av.open(path) as video:
        for frame in video.decode(video=0):
            yield VideoFrame(0, frame).pixels(longest_side, scaler)


def untrained_yolo(name, folder):
    """Its speed does not depend on what it has learnt."""
    os.environ.update(YOLO_OFFLINE="1", YOLO_AUTOINSTALL="false", YOLO_CONFIG_DIR=str(folder), YOLO_VERBOSE="false")
    import torch  # noqa: PLC0415
    import ultralytics  # noqa: PLC0415 - it reads the environment on import

    torch.set_num_threads(1)
    ultralytics.settings.update(sync=False)
    return ultralytics.YOLO(f"{name}.yaml")


def yolo_in_eight_bits(folder, samples):
    """Return a function from a frame of SEEN_WH to its detections.

    The network has Keelwatch's three classes, its NMS-free head and a static shape. The conversion of the frame's
    bytes is inside the graph, where it is fastest. It runs with whichever of COMPILE_OPTIONS is fastest on this CPU.
    """
    openvino = quiet_openvino()
    import nncf  # noqa: PLC0415 - after OpenVINO has been quietened

    yolo = untrained_yolo("yolov10n", folder)
    default_arguments = yolo.model.args
    yolo.model = type(yolo.model)("yolov10n.yaml", nc=len(LABELS), verbose=False)
    yolo.model.args = default_arguments
    yolo.model.task = yolo.task
    exported = yolo.export(format="onnx", imgsz=INPUT_HW, nms=False, max_det=MAX_DETECTIONS, simplify=False)
    steps = openvino.preprocess.PrePostProcessor(openvino.Core().read_model(exported))
    steps.input().tensor().set_element_type(openvino.Type.u8).set_layout(openvino.Layout("NHWC"))
    steps.input().preprocess().convert_element_type(openvino.Type.f32).scale(255)
    steps.input().model().set_layout(openvino.Layout("NCHW"))

    def padded(pixels):
        return cv2.copyMakeBorder(pixels, 12, 12, 0, 0, cv2.BORDER_CONSTANT, value=(114,) * 3)[None]

    network = nncf.quantize(steps.build(), nncf.Dataset(samples, padded), fast_bias_correction=True, subset_size=4)
    core = openvino.Core()
    requests = [core.compile_model(network, "CPU", options).create_infer_request() for options in COMPILE_OPTIONS]
    request = select_fastest_request(requests, padded(samples[0]))
    return lambda pixels: request.infer(padded(pixels), share_inputs=True)


def select_fastest_request(requests, batch):
    """Return the inference request with the least median CPU time for `batch`, timed in turns."""
    durations_s = np.empty((TRIAL_ROUNDS, len(requests)))
    for round_index, request_index in np.ndindex(durations_s.shape):
        start_s = time.process_time()
        requests[request_index].infer(batch)
        durations_s[round_index, request_index] = time.process_time() - start_s
    return requests[np.median(durations_s, axis=0).argmin()]
