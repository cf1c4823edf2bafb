"""From a camera's pixels to the webhooks and the queues aboard and ashore, through the embedded runner.

The network is hand-built: it reports each of a few fixed boxes when that box's marker in the image is white.
"""

import contextlib
import threading
import time
from itertools import islice

import numpy as np
import onnx
import pytest
import yaml
from fastapi.testclient import TestClient
from onnx import TensorProto, helper, numpy_helper

from keelwatch.console.app import Console
from keelwatch.core.health import Health
from keelwatch.core.picture import encoded
from keelwatch.demo.gear import Gear
from keelwatch.simulate.hold_files import write_hold
from keelwatch.watch.console import desk_of
from keelwatch.watch.embedded import sole_watch
from keelwatch.watch.settings import read_site
from stack.cameras import WebhookReceiver
from stack.servers import wait_until
from tests.console.alarm_simulation import SimulatedClock, connect_operator
from tests.console.support import Visitor
from tests.support import keelwatch, write_video

WIDTH = 320
HEIGHT = 192
MARKER_SIDE = 16
LABELS = ("vessel", "fire", "smoke")
OBJECTS = {
    "lamp": ("fire", (40, 120, 64, 144)),
    "flame on the lamp": ("fire", (30, 90, 74, 144)),
    "far flame": ("fire", (250, 120, 274, 144)),
    "middle flame": ("fire", (150, 120, 174, 144)),
    "own deck": ("vessel", (100, 90, 220, 150)),
    "plume": ("smoke", (110, 40, 160, 100)),
}
BACKGROUND = np.kron(np.random.default_rng(0).integers(40, 160, (HEIGHT // 8, WIDTH // 8, 3)), np.ones((8, 8, 1)))
TIMEOUT_S = 60


def write_model(directory):
    rows = np.array([[(*xyxy, 0, LABELS.index(label)) for label, xyxy in OBJECTS.values()]], np.float32)
    centre = MARKER_SIDE // 2
    marker_indexes = [[(centre * WIDTH + index * MARKER_SIDE + centre) * 3] for index in range(len(OBJECTS))]
    constants = {
        "rows": rows,
        "flat_shape": np.array([1, -1]),
        "marker_indexes": np.array(marker_indexes),
        "to_confidence": np.array([0, 0, 0, 0, 0.99 / 255, 0], np.float32),
    }
    nodes = [
        helper.make_node("Cast", ["pixels"], ["levels"], to=TensorProto.FLOAT),
        helper.make_node("Reshape", ["levels", "flat_shape"], ["flat"]),
        helper.make_node("Gather", ["flat", "marker_indexes"], ["markers"], axis=1),
        helper.make_node("Mul", ["markers", "to_confidence"], ["confidences"]),
        helper.make_node("Add", ["rows", "confidences"], ["boxes"]),
    ]
    graph = helper.make_graph(
        nodes,
        "markers",
        [helper.make_tensor_value_info("pixels", TensorProto.UINT8, (1, HEIGHT, WIDTH, 3))],
        [helper.make_tensor_value_info("boxes", TensorProto.FLOAT, rows.shape)],
        [numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    (directory / "1").mkdir(parents=True)
    onnx.save(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), directory / "1/model.onnx"
    )
    card = {
        "layout": "keelwatch",
        "labels": LABELS,
        "thresholds": dict.fromkeys(LABELS, 0.5),
        "size_wh": (WIDTH, HEIGHT),
    }
    (directory / "card.yaml").write_text(yaml.safe_dump(card))
    return str(directory)


def render_frame(names):
    """The lamp keeps its shape, and everything else flickers."""
    random = np.random.default_rng()
    pixels = BACKGROUND + random.integers(0, 6, BACKGROUND.shape)
    for index, (name, (label, (left, top, right, bottom))) in enumerate(OBJECTS.items()):
        pixels[:MARKER_SIDE, index * MARKER_SIDE : (index + 1) * MARKER_SIDE] = 255 if name in names else 0
        if name in names and label != "vessel":
            levels = np.ones((8, 8, 1)) if name == "lamp" else random.random((8, 8, 1))
            texture = np.kron(levels, np.ones((8, 8, 1)))[: bottom - top, : right - left]
            pixels[top:bottom, left:right] = texture * (250, 170, 40)
    return pixels.astype(np.uint8)


class Deployment:
    """One ship with snapshot cameras, her console, and shore. `scene` names, by camera, the objects in view."""

    def __init__(self, directory, new_office, stack):
        self.directory = directory
        self.file = directory / "site.yaml"
        self.scene = {"port": set(), "starboard": set()}
        self.bridge = stack.enter_context(contextlib.closing(WebhookReceiver()))
        self.shore_hook = stack.enter_context(contextlib.closing(WebhookReceiver()))
        self.office = new_office(console={"alerts": {"hook": {"webhook": {"url": self.shore_hook.url}}}})
        (directory / "invitation").write_text(self.office.invite("ship"))
        self.operator = connect_operator(Visitor(self.office.url), self.office.desk.journal, "operator", "ship")
        views = {name: lambda _, name=name: encoded(render_frame(self.scene[name]), ".jpg") for name in self.scene}
        self.urls = stack.enter_context(Gear(time.monotonic)).cameras(views)
        self.crew = None

    def configure(self, **sensors):
        model = write_model(self.directory / "model")
        site = {
            "models": dict.fromkeys(("visible", "thermal", "satellite"), model),
            "analysis": {"dehaze": "off", "confirm_s": dict.fromkeys(LABELS, 0.4)},
            "alerts": {"bridge": {"webhook": {"url": self.bridge.url}}},
            "uplink": {
                "shore": self.office.address,
                "token_file": "invitation",
                "contact_every_s": 0.2,
                "kbit_s": 10**6,
            },
            "console": {},
        }
        self.file.write_text(yaml.safe_dump(site | sensors))
        desk = desk_of(read_site(self.file))
        self.crew = connect_operator(TestClient(Console(desk, Health()).app), desk.journal, "bosun", "local")

    @contextlib.contextmanager
    def run_watch(self):
        stopping = threading.Event()
        with sole_watch(read_site(self.file), lambda _: None) as watch:
            thread = threading.Thread(target=watch.station.run, args=(watch, stopping), daemon=True)
            thread.start()
            try:
                yield
            finally:
                stopping.set()
                thread.join()

    def wait_for_alarm(self, text, kind="fire"):
        """Return the incident that is unanswered at both ends, once the bridge has had an alert with this `text`."""

        def find_alerts():
            return [alert for alert in self.bridge.alerts(kind=kind) if text in alert["text"]]

        incident = wait_until(find_alerts, f"the alert {text!r}", TIMEOUT_S)[-1]["incident"]
        for client in (self.crew, self.operator):
            wait_until(lambda client=client: incident in client.list_unanswered(), f"{client.name}'s queue", TIMEOUT_S)
        return incident

    def answer(self, incident, action, **fields):
        for client in (self.crew, self.operator):
            client.act(incident, action, **fields).raise_for_status()
            assert incident not in client.list_unanswered()
        self.bridge.received.clear()


@pytest.fixture
def deployment(new_office, tmp_path):
    with contextlib.ExitStack() as stack:
        yield Deployment(tmp_path, new_office, stack)


def test_answer_covers_only_what_was_shown(deployment):
    scene = deployment.scene
    deployment.configure(
        cameras={name: {"url": url, "fps": 4, "space": "Engine"} for name, url in deployment.urls.items()}
    )
    with deployment.run_watch():
        scene["port"] = {"lamp"}
        incident = deployment.wait_for_alarm("Fire (Engine, port)")
        deployment.operator.act(incident, "acknowledge").raise_for_status()
        wait_until(lambda: deployment.crew.get_incident(incident)["shore_acknowledged_by"], "the order", TIMEOUT_S)
        assert deployment.crew.list_unanswered() == [incident]

        deployment.answer(incident, "close", verdict="false")
        scene["port"] = {"lamp", "far flame"}
        assert deployment.wait_for_alarm("it has spread") == incident
        assert deployment.crew.get_incident(incident)["shore_acknowledged_by"] is None
        wait_until(
            lambda: deployment.shore_hook.alerts(type="incident.updated", state="new"), "shore's alert", TIMEOUT_S
        )

        deployment.answer(incident, "shelve")
        scene["starboard"] = {"middle flame"}
        assert deployment.wait_for_alarm("now seen by this camera too") == incident

        deployment.answer(incident, "close", verdict="false")
        scene["port"] = {"flame on the lamp", "far flame"}
        assert deployment.wait_for_alarm("it has grown") == incident


def test_closed_fire_alarms_again_as_a_vessel_fire(deployment):
    deployment.configure(cameras={"port": {"url": deployment.urls["port"], "fps": 4}})
    with deployment.run_watch():
        deployment.scene["port"] = {"middle flame"}
        incident = deployment.wait_for_alarm("Fire (port)")
        deployment.answer(incident, "close", verdict="false")
        deployment.scene["port"] = {"middle flame", "own deck"}
        assert deployment.wait_for_alarm("(port)", "vessel_fire") == incident


def test_hot_work_covers_two_zones_and_never_smoke_on_own_deck(deployment):
    zones = {"left": {"box": [0, 0, 0.3, 1]}, "right": {"box": [0.7, 0, 1, 1]}}
    urls = deployment.urls
    deployment.configure(
        cameras={
            "port": {"url": urls["port"], "fps": 4, "zones": zones},
            "starboard": {"url": urls["starboard"], "fps": 4},
        }
    )
    order = ("suppress", deployment.file, "--by", "Bosun", "--reason", "permit 7", "--for", "1h")
    assert keelwatch(*order, "--camera", "port", "--zone", "left", "--zone", "right").status == 0
    assert keelwatch(*order, "--camera", "starboard").status == 0
    deployment.scene |= {"port": {"lamp", "far flame"}, "starboard": {"own deck", "plume"}}
    with deployment.run_watch():

        def list_suppressing_cameras():
            return {entry["record"]["sensor"] for entry in deployment.crew.get("records", kind="suppressed")["records"]}

        wait_until(lambda: len(list_suppressing_cameras()) == 2, "the records", TIMEOUT_S)
        assert deployment.crew.list_incidents() == []
        assert keelwatch("resume", deployment.file, "--by", "Bosun", "--camera", "starboard").status == 0
        deployment.wait_for_alarm("Smoke (starboard)", "smoke")
        assert deployment.bridge.alerts(kind="fire") == []


def test_later_video_in_a_directory_is_a_new_incident(deployment, tmp_path, monkeypatch):
    simulated_clock = SimulatedClock(monkeypatch)
    (tmp_path / "drop").mkdir()
    deployment.configure(cameras={"drop": {"folder": "drop"}})
    incidents = []
    for name in ("first.mp4", "second.mp4"):
        write_video(tmp_path / "drop" / name, [render_frame({"far flame"}) for _ in range(12)], rate=4)
        with deployment.run_watch():
            wait_until(lambda: deployment.bridge.alerts(type="incident.opened", kind="fire"), "an alarm", TIMEOUT_S)
            incidents.append(deployment.wait_for_alarm("the footage ended"))
            deployment.answer(incidents[-1], "close", verdict="false")
        simulated_clock.offset_s += 12 * 60
    assert incidents[0] != incidents[1]
    assert not deployment.crew.get_incident(incidents[0])["active"]


def test_shelved_hold_fire_alarms_when_it_gets_hotter(deployment, tmp_path):
    hold = write_hold(tmp_path / "hold")
    deployment.configure(holds={"bay": {"layout": str(hold.layout), "readings": str(hold.readings)}})
    snapshots = hold.play(24)
    with deployment.run_watch():
        list(islice(snapshots, 14))
        incident = deployment.wait_for_alarm("Fire in the hold", "hold_fire")
        deployment.answer(incident, "shelve")
        list(snapshots)
        assert deployment.wait_for_alarm("it is hotter", "hold_fire") == incident
