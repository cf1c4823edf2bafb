"""A scripted snapshot camera and a detector with a fixed output."""

import threading
import time
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import onnx
import yaml
from onnx import TensorProto, helper, numpy_helper

from keelwatch.core.picture import encoded
from keelwatch.detect.card import CARD, INPUT, LABELS, NETWORK
from keelwatch.simulate.seascape import Seascape, Voyage
from stack.servers import HOST

FIRE_BOX = (232, 150, 292, 215)
"""Where the flames of `render_fire` are."""
_FIRE_SCENE = Seascape(Voyage((640, 360), seconds=600, fire_at_s=-9, haze=0.1))


@cache
def render_fire(index):
    """Return a JPEG of flames that have another shape for each `index`."""
    return encoded(_FIRE_SCENE.frame(index % 8 / 2), ".jpg")


def write_fixed_model(directory, detections, threshold=0.3):
    """Write a model that finds `detections`, a list of (label, box, confidence), in every 640x360 image."""
    rows = np.array([[[*box, confidence, LABELS.index(label)] for label, box, confidence in detections]], np.float32)
    nodes = [
        helper.make_node("Cast", [INPUT], ["levels"], to=TensorProto.FLOAT),
        helper.make_node("ReduceMax", ["levels"], ["peak"], keepdims=0),
        helper.make_node("Sub", ["peak", "peak"], ["zero"]),
        helper.make_node("Add", ["zero", "rows"], ["found"]),
    ]
    graph = helper.make_graph(
        nodes,
        "fixed",
        [helper.make_tensor_value_info(INPUT, TensorProto.UINT8, (1, 360, 640, 3))],
        [helper.make_tensor_value_info("found", TensorProto.FLOAT, rows.shape)],
        [numpy_helper.from_array(rows, "rows")],
    )
    (directory / NETWORK).parent.mkdir(parents=True, exist_ok=True)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), directory / NETWORK)
    thresholds = dict.fromkeys(LABELS, threshold)
    card = {"layout": "keelwatch", "labels": list(LABELS), "thresholds": thresholds, "size_wh": [640, 360]}
    (directory / CARD).write_text(yaml.safe_dump(card))
    return str(directory)


class SnapshotCamera:
    """Answers each request with `respond(request_index, elapsed_s, headers)`: JPEG bytes, or an HTTP status."""

    def __init__(self, respond):
        self.request_headers = []
        self._first_request_at = None
        camera = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                camera._first_request_at = camera._first_request_at or time.monotonic()
                elapsed_s = time.monotonic() - camera._first_request_at
                response = respond(len(camera.request_headers), elapsed_s, self.headers)
                camera.request_headers.append(self.headers)
                is_image = isinstance(response, bytes)
                self.send_response(200 if is_image else response)
                self.send_header("content-type", "image/jpeg")
                self.send_header("www-authenticate", 'Basic realm="camera"')
                self.end_headers()
                self.wfile.write(response if is_image else b"")

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer((HOST, 0), Handler)
        self.url = f"http://{HOST}:{self._server.server_port}/snapshot.jpg"
        threading.Thread(target=self._server.serve_forever, args=[0.05], daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()
