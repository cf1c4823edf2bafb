"""A ship and shore on a simulated clock. Detections are scripted; the later stages, stores, link and APIs are real."""

import threading
import time
from dataclasses import dataclass
from datetime import timedelta
from types import SimpleNamespace

from fastapi.testclient import TestClient
from pydantic import TypeAdapter

from keelwatch.console.app import Console
from keelwatch.core import clock
from keelwatch.core.health import Health
from keelwatch.core.messages_pb2 import Detection
from keelwatch.core.settings import InForce
from keelwatch.dri.stage import Dri
from keelwatch.incidents.stage import Incidents, IncidentsState
from keelwatch.ingest.run import Run
from keelwatch.shore.access import Principal, create_token
from keelwatch.watch.console import desk_of
from keelwatch.watch.liveness import LivenessMonitor, get_timeouts
from keelwatch.watch.settings import SiteFile
from keelwatch.watch.situation import Situation
from tests.console.support import Vessel, Visitor
from tests.fleet.support import ADMIN
from tests.incidents.outbox import build_dispatch, take_alerts

SIZE_WH = (1000, 500)
CLEAR_S = 10
STALE_S = 25
SHORE_SETTINGS = {"silent_after_s": 30 * 86400, "console": {"stale_s": STALE_S, "escalation": {"times": 0}}}
_STATE_CODEC = TypeAdapter(IncidentsState)
_CAMERA = {
    "url": "http://127.0.0.1/unused",
    "fps": 1,
    "space": "Engine",
    "zones": {"left": {"box": (0, 0, 0.3, 1)}, "right": {"box": (0.7, 0, 1, 1)}},
}


class SimulatedClock:
    """Moves `keelwatch.core.clock`, for the whole process, ahead of the real time."""

    def __init__(self, monkeypatch):
        self.offset_s = 0
        monkeypatch.setattr(clock, "time", SimpleNamespace(time_ns=self._get_time_ns))

    def get_monotonic_s(self):
        return self.offset_s

    def _get_time_ns(self):
        return time.time_ns() + round(self.offset_s * 1e9)


@dataclass(frozen=True)
class Source:
    """Something that the detector takes for flame or smoke."""

    xyxy: tuple
    still: bool = False
    label: str = "fire"

    def to_detection(self):
        return Detection(label=self.label, confidence=0.9, xyxy=self.xyxy, rigid=self.still, changing=not self.still)


class ConsoleClient:
    """One end's REST API, as one person uses it for one ship."""

    def __init__(self, client, name, site):
        self.client = client
        self.name = name
        self._site = site

    def get(self, path, **query):
        return self.client.get(f"/api/v1/{path}", params=query).raise_for_status().json()

    def get_status(self):
        return self.get(f"sites/{self._site}")["status"]

    def get_queue(self):
        return self.get("queue", site=self._site)

    def get_incident(self, incident):
        return self.get("incident", id=incident)["incident"]

    def list_incidents(self):
        return self.get("incidents", site=self._site, limit=1000)["incidents"]

    def list_unanswered(self):
        groups = self.get_queue()["groups"]
        return [name for group in groups if group["alarms"][0]["state"] == "new" for name in group["revisions"]]

    def act(self, incident, action, revision=None, **fields):
        if action == "shelve":
            fields["until"] = clock.utc_text(clock.now_us() + 6 * 86400 * 10**6)
        if revision is not None:
            fields["revisions"] = {incident: revision}
        return self.client.post("/api/v1/actions", json={"incidents": [incident], "action": action} | fields)


class SimulatedShip(Vessel):
    """Two cameras of one space. `scene` holds, by camera, the sources in view."""

    def __init__(self, directory, office, simulated_clock):
        super().__init__(directory, office, valid=timedelta(days=3650))
        self.clock = simulated_clock
        self.camera_settings = {"port": _CAMERA, "starboard": _CAMERA}
        self.settings = SiteFile.model_validate(
            {
                "store": directory,
                "cameras": self.camera_settings,
                "analysis": {"clear_s": CLEAR_S},
                "console": {"stale_s": STALE_S},
            }
        )
        self.scene = {camera: [] for camera in self.settings.cameras}
        self.alerts = []
        self.is_link_up = True
        self.is_stage_alive = True
        self.desk = desk_of(self.settings)
        aboard = TestClient(Console(self.desk, Health()).app)
        self.crew = connect_operator(aboard, self.desk.journal, "bosun", "local")
        self.operator = connect_operator(
            Visitor(office.url), office.desk.journal, f"operator of {self.site}", self.site
        )
        self._office = office
        self._incidents = Incidents(self.settings.analysis)
        self.restart()

    def close(self):
        self.operator.client.close()
        self.desk.database.close()
        self.database.close()

    def connect_colleague(self):
        return connect_operator(
            Visitor(self._office.url), self._office.desk.journal, f"colleague of {self.site}", self.site
        )

    def restart(self):
        """Keep only what the embedded runner saves."""
        analysis = self.settings.analysis
        self._dri = Dri(analysis)
        self._incidents = Incidents(analysis, _STATE_CODEC.validate_json(_STATE_CODEC.dump_json(self._incidents.state)))
        self._dispatch = build_dispatch(self.origin, self.database)
        self._monitor = LivenessMonitor(self.clock.get_monotonic_s)
        self._situation = Situation(self.origin, self.settings, {}, self._monitor, self.clock.get_monotonic_s)
        self._started_at_s = self.clock.offset_s
        self._runs = {"storage": Run(self.origin, "storage", InForce(analysis=analysis), None)}
        for name, camera in self.settings.cameras.items():
            self._runs[name] = Run(self.origin, name, InForce(sensor=camera.on_record, analysis=analysis), None)
        for name, run in self._runs.items():
            self._monitor.add_sensor(name, get_timeouts(self.settings.cameras.get(name)))
            self.append(self._analyse(run.start().report))

    def run_for(self, seconds):
        """Analyse a frame of each camera each second, then dispatch the alerts and report to shore."""
        self._dispatch_records()
        events = []
        for _ in range(seconds):
            self.clock.offset_s += 1
            for name, run in self._runs.items():
                run.time_s = self.clock.offset_s - self._started_at_s
                events += self._analyse(self._capture(name, run))
        self.append(events)
        self.synchronise()

    def synchronise(self):
        self._dispatch_records()
        self._situation.save(self.database, self._dispatch.suppressions.describe())
        if self.is_link_up:
            self.uplink().send_all(threading.Event(), 0)
            self._dispatch_records()

    def _dispatch_records(self):
        self._dispatch.catch_up()
        self._dispatch.suppressions.advance(self.append)
        self.alerts += take_alerts(self.database)

    def _capture(self, name, run):
        if name not in self.scene:
            return run.alive().report
        report = run.frame(run.time_s, SIZE_WH, None).report
        report.frame.suppressed_zones.extend(self._dispatch.suppressed_zones(name))
        report.frame.detections.extend(source.to_detection() for source in self.scene[name])
        return report

    def _analyse(self, report):
        self._monitor.record_submission(report)
        if not self.is_stage_alive:
            return []
        events = [event for tracked in self._dri.process(report) for event in self._incidents.process(tracked)]
        self._situation.saw(report)
        self._monitor.record_result(report.at.sensor, report.probe)
        return [event for event in events if event.kind]


def connect_operator(client, journal, name, site):
    token = create_token(journal, ADMIN, Principal(name, "operator"), None)
    client.headers["authorization"] = f"Bearer {token}"
    return ConsoleClient(client, name, site)
