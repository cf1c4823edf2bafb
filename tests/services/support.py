import contextlib
import io
import json
import secrets

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from keelwatch.core.picture import encoded
from keelwatch.services.client import IngestClient
from keelwatch.services.config import read_config
from keelwatch.services.stores import open_database
from keelwatch.services.wire_pb2 import Source
from keelwatch.store.log import head, stored_records
from keelwatch.store.marks import SITUATION, Mark
from stack.deployment import Deployment
from stack.servers import wait_until
from tests.support import keelwatch, records_in

WHITE, BLACK = (encoded(np.full((64, 64, 3), level, np.uint8), ".png") for level in (255, 0))


class Site(Deployment):
    @property
    def config(self):
        return read_config(self.file)

    def client(self, site=0, **options):
        return IngestClient(self.address, (self.folder / f"site{site}.token").read_text().strip(), **options)

    def still(self, sensor, content, **options):
        return self.client().push_still(Source(sensor=sensor), io.BytesIO(content), **options)

    def records(self, sensor=None, origin="port/north"):
        database = open_database(self.config)
        found = [json.loads(stored.leaf) for stored in stored_records(database, origin, head(database, origin).size)]
        database.close()
        return [record for record in found if sensor in (None, record["sensor"])]

    def read_situation(self, origin="port/north"):
        with contextlib.closing(open_database(self.config)) as database:
            return json.loads(Mark(database, origin, SITUATION).load())

    def await_record(self, sensor, kind, /, **body):
        def find():
            return next(
                (r for r in self.records(sensor) if r["kind"] == kind and body.items() <= r["body"].items()), None
            )

        return wait_until(find, f"{kind} {body} from {sensor}", 60)

    def verified_records(self):
        """Through the auditor's own commands."""
        out, trust = self.folder / secrets.token_hex(4), self.folder / "trust.yaml"
        trust.write_text(json.dumps({"sites": keelwatch("log", "key", "--config", self.file).out.split()}))
        assert keelwatch("log", "export", "--config", self.file, "--out", out).status == 0
        verdict = keelwatch("log", "verify", out, "--trust", trust)
        assert verdict.status == 0, verdict.out
        return records_in(out)


def brightness_model(folder):
    """Adds a user's model in YOLOv10's layout that takes brightness for fire: instant, and always the same."""
    constants = {"box": [[[8, 8, 40, 40, 0, 0]]], "place": [[[0, 0, 0, 0, 0.9, 0]]]}
    nodes = [
        helper.make_node("ReduceMean", ["images"], ["level"], keepdims=0),
        helper.make_node("Mul", ["level", "place"], ["confidence"]),
        helper.make_node("Add", ["confidence", "box"], ["output0"]),
    ]
    graph = helper.make_graph(
        nodes,
        "brightness",
        [helper.make_tensor_value_info("images", TensorProto.FLOAT, (1, 3, 64, 64))],
        [helper.make_tensor_value_info("output0", TensorProto.FLOAT, (1, 1, 6))],
        [numpy_helper.from_array(np.array(values, np.float32), name) for name, values in constants.items()],
    )
    if not (folder / "brightness").exists():
        onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), folder / "brightness.onnx")
        added = keelwatch("model", "add", folder / "brightness.onnx", "--names", "fire", "--out", folder / "brightness")
        assert added.status == 0, added.err
    return str(folder / "brightness")
