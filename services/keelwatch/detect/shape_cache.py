"""Runs an OpenVINO network, compiled for a static input shape where that shape recurs.

This file is also copied beside Triton's `model.py`. So it imports nothing of Keelwatch, and runs on Python 3.11.
"""

import logging
import math
import threading
from collections import Counter
from typing import Any

import numpy as np

MAX_STATIC_SHAPES = 4
"""Each holds about 25 MB for a camera network."""
MAX_STATIC_INPUT_BYTES = 1024 * 768 * 3
"""A larger input always runs with the dynamic shape, as each compiled form has its own activation buffers."""
WINDOW_CALLS = 2048
COMPILE_AFTER_CALLS = 256
"""Calls with one shape within a window. A compilation costs about what a static shape saves in this many calls."""
EVICT_BELOW_CALLS = 64

_COMPILE_OPTIONS = {
    "INFERENCE_PRECISION_HINT": "f32",  # some CPUs default to bfloat16, which would move boxes by pixels
    "ENABLE_CPU_PINNING": False,  # pinning starves other processes
    "SNIPPETS_MODE": "DISABLE",  # these fused kernels would make an INT8 network round differently in each form
}
_BACKGROUND_COMPILATION = threading.Lock()
"""Held while any cache of this process compiles in the background, so that compilation takes one core at most."""
log = logging.getLogger(__name__)


class ShapeCache:
    """A network's compiled forms: one for any input shape, and a bounded number for frequent shapes.

    A frequent shape is compiled on a background thread, and runs with the dynamic shape until that is done. A full
    cache evicts only a shape that was rare for a whole window, so alternating shapes cause no recompilation.
    Only one thread at a time may call `infer`.
    """

    def __init__(self, core: Any, network: Any, thread_count: int = 0, *, expect_one_shape: bool = False) -> None:
        """Take an `openvino.Core` and an `openvino.Model`. A `thread_count` of 0 uses every core.

        The dynamic form is compiled at once, unless `expect_one_shape` is set. Then the first call compiles its own
        shape, and the first call with another shape compiles the dynamic form.
        """
        self._core = core
        self._network = network
        self._options = {**_COMPILE_OPTIONS, "INFERENCE_NUM_THREADS": thread_count}
        self._has_dynamic_input = network.input(0).partial_shape.is_dynamic
        self._static_requests: dict[tuple[int, ...], Any] = {}
        self._call_counts: Counter[tuple[int, ...]] = Counter()
        self._window_call_count = 0
        self._has_static_failed = False
        self._dynamic_request = None if expect_one_shape else self._compile_request(network)

    def infer(self, batch: np.ndarray) -> Any:
        """Return the network's outputs for `batch`, as OpenVINO's dictionary of arrays."""
        self._count_call(batch.shape)
        return self._select_request(batch.shape).infer(batch, share_inputs=batch.flags.writeable)

    def get_static_shapes(self) -> set[tuple[int, ...]]:
        """Return the input shapes that have a compiled form of their own."""
        return set(self._static_requests)

    def _count_call(self, shape: tuple[int, ...]) -> None:
        if self._window_call_count == WINDOW_CALLS:
            for static_shape in self.get_static_shapes():
                if self._call_counts[static_shape] < EVICT_BELOW_CALLS:
                    del self._static_requests[static_shape]
            self._call_counts.clear()
            self._window_call_count = 0
        self._call_counts[shape] += 1
        self._window_call_count += 1

    def _select_request(self, shape: tuple[int, ...]) -> Any:
        is_first_call = self._dynamic_request is None and not self._static_requests
        if is_first_call and self._can_add_shape(shape):
            self._add_static_request(shape)
        if shape in self._static_requests:
            return self._static_requests[shape]
        if self._dynamic_request is None:
            self._dynamic_request = self._compile_request(self._network)
        if self._call_counts[shape] >= COMPILE_AFTER_CALLS:
            self._start_background_compilation(shape)
        return self._dynamic_request

    def _can_add_shape(self, shape: tuple[int, ...]) -> bool:
        return (
            self._has_dynamic_input
            and not self._has_static_failed
            and shape not in self._static_requests
            and len(self._static_requests) < MAX_STATIC_SHAPES
            and math.prod(shape) <= MAX_STATIC_INPUT_BYTES
        )

    def _start_background_compilation(self, shape: tuple[int, ...]) -> None:
        if not _BACKGROUND_COMPILATION.acquire(blocking=False):
            return
        if self._can_add_shape(shape):  # checked under the lock, as a compilation may just have filled the cache
            threading.Thread(target=self._compile_and_unlock, args=(shape,), name="compile", daemon=False).start()
        else:
            _BACKGROUND_COMPILATION.release()

    def _compile_and_unlock(self, shape: tuple[int, ...]) -> None:
        try:
            self._add_static_request(shape)
        finally:
            _BACKGROUND_COMPILATION.release()

    def _add_static_request(self, shape: tuple[int, ...]) -> None:
        try:
            static_network = self._network.clone()
            static_network.reshape(list(shape))
            self._static_requests[shape] = self._compile_request(static_network)
            log.debug("compiled the network for shape=%s", shape)
        except RuntimeError as error:
            self._has_static_failed = True
            log.warning("the network keeps its dynamic shape, as compilation for shape=%s failed: %s", shape, error)

    def _compile_request(self, network: Any) -> Any:
        return self._core.compile_model(network, "CPU", self._options).create_infer_request()
