"""When the network is compiled for a static shape, with a real OpenVINO core whose compilations are recorded."""

import threading

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from keelwatch.core.errors import ModelError
from keelwatch.detect import shape_cache
from keelwatch.detect.card import Model, load_model
from keelwatch.detect.engine import OpenVinoEngine, quiet_openvino
from keelwatch.detect.shape_cache import ShapeCache
from tests.support import seascape

WINDOW_CALLS, COMPILE_AFTER_CALLS, MAX_STATIC_SHAPES = 32, 4, 2
DYNAMIC = "dynamic"


class RecordingCore:
    def __init__(self, fails_static=False):
        self.compiled_shapes = []
        self.may_compile = threading.Event()
        self.may_compile.set()
        self._fails_static = fails_static
        self._core = quiet_openvino().Core()

    def compile_model(self, network, device, options):
        shape = network.input(0).partial_shape
        self.compiled_shapes.append(DYNAMIC if shape.is_dynamic else tuple(shape.to_shape()))
        assert self.may_compile.wait(30)
        if self._fails_static and shape.is_static:
            raise RuntimeError("unsupported shape")
        return self._core.compile_model(network, device, options)


@pytest.fixture(autouse=True, scope="module")
def _reduce_limits():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(shape_cache, "WINDOW_CALLS", WINDOW_CALLS)
        patch.setattr(shape_cache, "COMPILE_AFTER_CALLS", COMPILE_AFTER_CALLS)
        patch.setattr(shape_cache, "EVICT_BELOW_CALLS", 2)
        patch.setattr(shape_cache, "MAX_STATIC_SHAPES", MAX_STATIC_SHAPES)
        yield


def build_cache(core, shape=(-1, -1), **options):
    openvino = quiet_openvino()
    parameter = openvino.opset13.parameter(list(shape), np.float32)
    return ShapeCache(core, openvino.Model(openvino.opset13.negative(parameter), [parameter]), 1, **options)


def check_inference(cache, width):
    batch = np.arange(width, dtype=np.float32)[None]
    np.testing.assert_array_equal(cache.infer(batch)[0], -batch)


def wait_for_compilation():
    for thread in threading.enumerate():
        if thread.name == "compile":
            thread.join()


def run_widths(cache, widths):
    for width in widths:
        check_inference(cache, width)
        wait_for_compilation()


def test_shapes_that_do_not_recur_are_never_compiled():
    cache = build_cache(core := RecordingCore())
    run_widths(cache, list(range(1, 21)) * 10)
    assert core.compiled_shapes == [DYNAMIC]


def test_a_recurring_shape_is_compiled_once():
    cache = build_cache(core := RecordingCore())
    run_widths(cache, [5] * (COMPILE_AFTER_CALLS - 1))
    assert core.compiled_shapes == [DYNAMIC]
    run_widths(cache, [5] * 3 * WINDOW_CALLS)
    assert core.compiled_shapes == [DYNAMIC, (1, 5)]


def test_inference_does_not_wait_for_a_compilation_and_only_one_runs_at_a_time():
    core = RecordingCore()
    caches = [build_cache(core), build_cache(core)]
    core.may_compile.clear()
    for cache in caches * 3 * COMPILE_AFTER_CALLS:
        check_inference(cache, 5)
    assert [cache.get_static_shapes() for cache in caches] == [set(), set()]
    core.may_compile.set()
    wait_for_compilation()
    assert [cache.get_static_shapes() for cache in caches] == [{(1, 5)}, set()]
    run_widths(caches[1], [5])
    assert caches[1].get_static_shapes() == {(1, 5)}


def test_more_frequent_shapes_than_fit_cause_no_recompilation():
    cache = build_cache(core := RecordingCore())
    run_widths(cache, [1, 2, 3, 4] * 2 * WINDOW_CALLS)
    assert core.compiled_shapes == [DYNAMIC, (1, 1), (1, 2)]


def test_a_shape_that_stops_recurring_is_replaced():
    cache = build_cache(RecordingCore())
    run_widths(cache, [1, 2] * WINDOW_CALLS + [2, 3] * WINDOW_CALLS)
    assert cache.get_static_shapes() == {(1, 2), (1, 3)}


def test_one_expected_shape_needs_one_compilation_and_other_shapes_still_run():
    cache = build_cache(core := RecordingCore(), expect_one_shape=True)
    run_widths(cache, [5] * 2 * WINDOW_CALLS)
    assert core.compiled_shapes == [(1, 5)]
    run_widths(cache, [6, 7, 5])
    assert core.compiled_shapes == [(1, 5), DYNAMIC]


@pytest.mark.parametrize("expect_one_shape", [False, True])
def test_a_failed_static_compilation_is_not_repeated(expect_one_shape):
    cache = build_cache(core := RecordingCore(fails_static=True), expect_one_shape=expect_one_shape)
    run_widths(cache, [5] * 2 * WINDOW_CALLS)
    assert core.compiled_shapes.count((1, 5)) == 1


@pytest.mark.parametrize("expect_one_shape", [False, True])
def test_a_network_with_a_fixed_input_is_compiled_once(expect_one_shape):
    cache = build_cache(core := RecordingCore(), (1, 5), expect_one_shape=expect_one_shape)
    run_widths(cache, [5] * 2 * COMPILE_AFTER_CALLS)
    assert core.compiled_shapes == [(1, 5)]


def test_a_large_input_keeps_the_dynamic_shape():
    cache = build_cache(core := RecordingCore())
    run_widths(cache, [shape_cache.MAX_STATIC_INPUT_BYTES + 1] * (COMPILE_AFTER_CALLS + 1))
    assert core.compiled_shapes == [DYNAMIC]


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.integers(1, 5), st.integers(1, 40)), max_size=8))
def test_any_sequence_of_shapes_keeps_the_cache_and_its_compilations_bounded(runs):
    cache = build_cache(core := RecordingCore())
    for width, call_count in runs:
        run_widths(cache, [width] * call_count)
        assert len(cache.get_static_shapes()) <= MAX_STATIC_SHAPES
    assert len(core.compiled_shapes) <= 1 + sum(call_count for _, call_count in runs) // COMPILE_AFTER_CALLS


def test_the_shipped_network_gives_the_same_detections_in_both_forms():
    model = load_model("watch")
    pixels = seascape(size_wh=(320, 192))
    (static,) = OpenVinoEngine(model, expect_one_shape=True)(pixels)
    (dynamic,) = OpenVinoEngine(model)(pixels)
    assert dynamic[0, 4] > 0
    np.testing.assert_allclose(static[:, 4], dynamic[:, 4], atol=0.01)
    np.testing.assert_allclose(static[0, :4], dynamic[0, :4], atol=0.5)


def test_a_corrupt_network_is_refused_before_the_first_picture():
    with pytest.raises(ModelError, match="corrupt cannot be loaded"):
        OpenVinoEngine(Model("corrupt", load_model("watch").card, b"not ONNX"), expect_one_shape=True)
