"""The Python backend alone, in the real server."""

import contextlib

import numpy as np

from keelwatch.detect.card import load_model
from keelwatch.detect.shape_cache import COMPILE_AFTER_CALLS
from keelwatch.detect.shelf import write_model
from keelwatch.services.config import Triton
from keelwatch.services.triton import TritonEngine
from keelwatch.services.triton_repository import copy_python_backend
from stack import servers
from stack.servers import HOST, wait_until
from tests.support import seascape


def test_a_recurring_shape_is_compiled_and_gives_the_same_detections(tmp_path):
    model = load_model("watch")
    model_directory = tmp_path / "models/watch"
    write_model(model, model_directory, "python")
    copy_python_backend(model_directory)
    with (model_directory / "1/model.py").open("a") as backend_source:
        backend_source.write("import logging\nlogging.basicConfig(level=logging.DEBUG)\n")
    port = servers.free_port()
    server = servers.triton(tmp_path, tmp_path / "models", port)
    frequent_frame = seascape(size_wh=(128, 128))
    rare_frame = seascape(size_wh=(160, 128))
    with contextlib.ExitStack() as cleanup:
        cleanup.callback(server.start().kill)
        server.wait()
        engine = TritonEngine(model, Triton(url=f"{HOST}:{port}"))
        cleanup.callback(engine.close)
        before = [engine(frame)[0] for frame in (frequent_frame, rare_frame)]
        for _ in range(COMPILE_AFTER_CALLS):
            engine(frequent_frame)
        wait_until(lambda: "compiled the network for shape=(1, 128, 128, 3)" in server.log.read_text(), "compilation")
        after = [engine(frame)[0] for frame in (frequent_frame, rare_frame)]
    assert server.log.read_text().count("compiled the network") == 1
    for expected, actual in zip(before, after, strict=True):
        assert expected[0, 4] > 0
        np.testing.assert_allclose(actual[0], expected[0], atol=0.02)
