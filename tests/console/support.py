"""A shore centre with its console, people to sign in, and ships with something to show."""

import contextlib
import functools
import itertools
import shutil
import threading
from urllib.parse import quote

import httpx
import orjson
from playwright.sync_api import sync_playwright

from keelwatch.console import accounts
from keelwatch.console.app import Console
from keelwatch.console.desk import Desk
from keelwatch.core.clock import now_us, utc_text
from keelwatch.core.dated_jpeg import dated
from keelwatch.core.health import Health
from keelwatch.core.ids import incident_id, record_id
from keelwatch.core.messages_pb2 import Detection
from keelwatch.demo.scenery import SIZE_WH, DeckView
from keelwatch.ingest.reel import Piece, Reel
from keelwatch.shore.access import Principal
from keelwatch.shore.serve import serve
from keelwatch.simulate.hold_files import write_hold
from keelwatch.store.marks import GLIMPSE, SITUATION, Mark
from stack.servers import HOST, fetch, wait_until
from tests.fleet.support import ADMIN, Ship, Shore
from tests.support import keelwatch

PASSWORD = "a long enough password"
MARKUP = '<img src=x onerror="document.title=1"> & <b>Sons</b>'
FORMULA = '=HYPERLINK("#","<script>x</script>")'
FLAME_BOX = [500, 235, 590, 350]
_NUMBERS = itertools.count()


class Visitor(httpx.Client):
    """Asks as the console's own pages do."""

    def __init__(self, url, **headers):
        super().__init__(
            base_url=url, headers={"x-keelwatch": "1"} | headers, trust_env=False, timeout=60, verify=False
        )

    def api(self, path, **query):
        return self.get(f"/api/v1/{path}", params=query).raise_for_status().json()

    def sign_in(self, name, password=PASSWORD):
        return self.post("/auth/sign-in", json={"name": name, "password": password})

    def accept(self, link, name="", password=PASSWORD):
        return self.post("/auth/welcome", json={"key": link.partition("key=")[2], "name": name, "password": password})

    def act(self, incident, action, **facts):
        return self.post("/api/v1/actions", json={"incidents": [incident], "action": action} | facts)


class Office(Shore):
    def start(self):
        self._health, self.said, self.url = Health(), [], f"http://{HOST}:{self.web_port}"
        self.desk = Desk.ashore(self.centre)
        self.app = (console := Console(self.desk, self._health)).app
        console.start(self.said.append)
        self._thread = threading.Thread(target=serve, args=(self.centre, self.app, self._health), daemon=True)
        self._thread.start()
        wait_until(lambda: fetch(self.web_port, "/readyz")[0] == 200, "shore")
        return self

    def person(self, role="operator", *fleets):
        """Signed in, with a cookie."""
        visitor, name = Visitor(self.url), f"{role} {next(_NUMBERS)}"
        visitor.name = name
        link = accounts.create(self.desk, ADMIN, Principal(name, role, frozenset(fleets) or None))
        visitor.accept(link).raise_for_status()
        return visitor

    def program(self, role="operator", *fleets):
        return Visitor(self.url, authorization=f"Bearer {self.token(role, frozenset(fleets) or None)}")

    def page(self, incident):
        return f"{self.url}/#/incident?id={quote(incident, safe='')}"


@functools.cache
def footage():
    """A picture of a deck fire, and a clip of it as an MJPEG camera would give."""
    view, reel = DeckView(420, seed=3), Reel()
    for n in range(8):
        reel.add(Piece(n * 500_000, True, picture := view.jpeg(0, 5 + n)))
    return picture, reel.clip(2, SIZE_WH)[0]


def hold_verdict(folder):
    files = write_hold(folder)
    *_, last = files.play()
    return keelwatch("hold", "locate", "--layout", files.layout, "--stowage", files.stowage, last, "--json").lines()[0]


class Vessel(Ship):
    def tell(self, change, kind, severity, incident=None, targets=(), sensor="deck", **body):
        """Returns the incident's id."""
        event = self.event(f"incident.{change}", {"kind": kind, "severity": severity} | body, sensor, targets=targets)
        self.last = record_id(self.origin, sensor, event.at.epoch, event.sequence, event.kind)
        event.incident = incident or incident_id(self.origin, self.last)
        self.append([event])
        return event.incident

    def fire(self):
        flame = Detection(label="fire", confidence=0.82, xyxy=FLAME_BOX)
        incident = self.tell("opened", "fire", "critical", targets=[flame], width=SIZE_WH[0], height=SIZE_WH[1])
        for media, content in zip(("picture", "clip"), footage(), strict=True):
            linked = {"incident": incident, "previous": self.last, "evidence": [self.keep(content)]}
            self.append([self.event("evidence.stored", {"media": media}, "deck", **linked)])
        return incident

    def watch(self, days):
        """An hourly heartbeat of one camera."""
        beat = {"state": "watching", "every_s": 3600, "frames": 7200, "model": "0d" * 32}
        hours = range(round(days * 24) - 1, -1, -1)
        self.append([self.event("heartbeat", beat, "deck", now_us() - hour * 3600 * 10**6) for hour in hours])

    def situate(self, lat=50.2, lon=-1.5, **more):
        now, sensor = utc_text(now_us()), {"kind": "visible", "role": "deck", "state": "watching"}
        situation = {
            "at": now,
            "position": {"lat": lat, "lon": lon, "heading_deg": 70, "course_deg": 72, "speed_kn": 15},
            "sensors": {"deck": sensor, "bay": sensor | {"kind": "hold"}},
            "contacts": [
                {"sensor": "deck", "grade": "recognition", "flags": ["no_ais"], "bearing_deg": 95, "range_m": 900}
            ],
            "ais": [{"mmsi": 999000001, "name": MARKUP, "lat": lat + 0.01, "lon": lon, "course_deg": 10}],
        }
        Mark(self.database, self.origin, SITUATION).save(orjson.dumps(situation | more))
        Mark(self.database, self.origin, f"{GLIMPSE}deck").save(dated(footage()[0], now))


class Fleet:
    """One ship and an operator who sees no other, so that tests can share a server."""

    def __init__(self, office, directory):
        self.office = office
        self.name = f"fleet {next(_NUMBERS)}"
        self.ship = Vessel(directory / "ship", office, name="Aurora", fleet=self.name)
        self.ship.situate()
        self.operator = office.person("operator", self.name)

    def get_incident(self, incident_id):
        return self.operator.api("incident", id=incident_id)["incident"]

    def get_states(self, *incident_ids):
        return [self.get_incident(incident_id)["state"] for incident_id in incident_ids]


@contextlib.contextmanager
def chromium():
    with sync_playwright() as playwright:
        # No name resolves, so the browser reaches nothing but our own servers' addresses.
        options = ["--disable-gpu", f"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE {HOST}"]
        yield playwright.chromium.launch(executable_path=shutil.which("chromium") or "chromium", args=options)
