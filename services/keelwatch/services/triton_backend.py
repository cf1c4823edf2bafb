"""Runs the ONNX file beside it on OpenVINO, within Triton's Python backend.

This file is copied into a model repository as `model.py`, with `detect/shape_cache.py`. It runs in Triton's own
Python, without Keelwatch.
"""

import json
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import triton_python_backend_utils as backend
from shape_cache import ShapeCache  # type: ignore[import-not-found]

sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]


class TritonPythonModel:
    def initialize(self, arguments: dict[str, str]) -> None:
        import openvino  # noqa: PLC0415 - only once its telemetry is shut out

        config = json.loads(arguments["model_config"])
        self._input, self._outputs = config["input"][0]["name"], [output["name"] for output in config["output"]]
        self._batching = config["max_batch_size"] > 0
        core = openvino.Core()
        self._cache = ShapeCache(core, core.read_model(Path(__file__).with_name("model.onnx")))

    def execute(self, requests: list[Any]) -> list[Any]:
        frames = [backend.get_input_tensor_by_name(request, self._input).as_numpy() for request in requests]
        batches = defaultdict(list)
        for number, frame in enumerate(frames):
            batches[frame.shape if self._batching else number].append(number)
        responses = {}
        for numbers in batches.values():
            results = self._cache.infer(np.concatenate([frames[number] for number in numbers]))
            parts = {name: np.split(results[name], len(numbers)) for name in self._outputs}
            for place, number in enumerate(numbers):
                responses[number] = backend.InferenceResponse(
                    [backend.Tensor(name, parts[name][place]) for name in parts]
                )
        return [responses[number] for number in range(len(requests))]
