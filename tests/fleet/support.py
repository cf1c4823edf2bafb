"""A real shore centre on loopback, and ships with stores of their own."""

import contextlib
import io
import itertools
import threading

import grpc
import httpx
import orjson
import yaml
from PIL import Image

from keelwatch.core.clock import now_us
from keelwatch.core.health import Health
from keelwatch.core.ids import incident_id, record_id
from keelwatch.core.messages_pb2 import Detection, Event, Position
from keelwatch.core.settings_file import read_settings
from keelwatch.runtime.site_store import SiteStore
from keelwatch.shore import sites, views, wire_pb2
from keelwatch.shore.access import Principal, create_token
from keelwatch.shore.centre import Centre
from keelwatch.shore.rest import create_app
from keelwatch.shore.rpc import AUDIT_SERVICE
from keelwatch.shore.serve import serve
from keelwatch.shore.settings import ShoreSettings
from keelwatch.signer.stage import Signer
from keelwatch.store.log import LogWriter, head
from keelwatch.uplink.settings import UplinkSettings
from keelwatch.uplink.uplink import Uplink
from stack.deployment import KEELWATCH
from stack.servers import HOST, Process, fetch, free_port, wait_until
from tests.support import keelwatch

ADMIN = Principal("test", "admin")
_NUMBERS = itertools.count()
_WEB = httpx.Client(trust_env=False, timeout=60, limits=httpx.Limits(max_keepalive_connections=0))


def on_postgres(postgres, name):
    postgres.create(name)

    def login(role):
        return {
            "url": f"postgresql://{role}@{HOST}:{postgres.port}/{name}",
            "password_file": str(postgres.passwords[role]),
        }

    return {"store": None, "database": login("keelwatch") | {"owner": login("owner")}, "evidence": {"folder": "blobs"}}


class Shore:
    """Several may share a folder, as replicas do."""

    def __init__(self, folder, file="shore.yaml", uplink=(), **settings):
        folder.mkdir(exist_ok=True)
        self.folder, self.file, self.port, self.web_port = folder, folder / file, free_port(), free_port()
        self.address, self.grpc_address = f"{HOST}:{self.port}", f"{HOST}:{free_port()}"
        listeners = {
            "uplink": {"listen": self.address} | dict(uplink),
            "api": {"listen": f"{HOST}:{self.web_port}", "grpc_listen": self.grpc_address},
        }
        self.file.write_text(yaml.safe_dump({"keys": "keys", "store": "store"} | listeners | settings))
        self.centre = Centre.set_up(read_settings(self.file, ShoreSettings))
        self.archive, self._thread = self.centre.archive, None

    def start(self):
        self._health = Health()
        app = create_app(self.archive, self._health)
        self._thread = threading.Thread(target=serve, args=(self.centre, app, self._health), daemon=True)
        self._thread.start()
        wait_until(lambda: fetch(self.web_port, "/readyz")[0] == 200, "shore")
        return self

    def stop(self):
        if self._thread:
            self._health.stopping.set()
            self._thread.join()
        self.centre.database.close()

    def process(self):
        command = [*KEELWATCH, "shore", "--config", self.file]
        return Process(self.file.stem, self.folder, command, self.web_port, "/readyz")

    def command(self, *arguments):
        return keelwatch("shore", "--config", self.file, *arguments)

    def invite(self, site, **more):
        return sites.invite(self.centre.journal, self.centre.authority, ADMIN, site, **more)

    def token(self, role="auditor", fleets=None, days=1):
        return create_token(self.centre.journal, ADMIN, Principal(f"t{next(_NUMBERS)}", role, fleets), days)

    def get(self, path, token, **query):
        headers = {"authorization": f"Bearer {token}"} if token else {}
        return _WEB.get(f"http://{HOST}:{self.web_port}/api/v1/{path}", params=query, headers=headers)

    def incidents(self, site, **query):
        return self.archive.incidents(ADMIN, views.IncidentQuery(site=[site], **query)).incidents

    def trust(self, path, **more):
        path.write_text(yaml.safe_dump(yaml.safe_load(self.command("trust").out) | more))
        return path

    def export(self, out, *options):
        result = keelwatch("log", "export", "--shore", self.file, "--out", out, *options)
        assert result.status == 0, result.err
        return out


class Ship:
    def __init__(self, folder, shore, site=None, invited=True, **invitation):
        self.folder, self.address, self.site = folder, shore.address, site or f"ship{next(_NUMBERS)}"
        self.store, self.token_file = SiteStore.open(folder, create=True), folder / "invitation"
        self.database, self.key = self.store.database, self.store.key()
        self.origin, self._signer, self._writer = (
            self.key.verifier.name,
            Signer(self.key),
            LogWriter(self.database, self.key),
        )
        self._epoch, self._sequence = now_us(), itertools.count()
        if invited:
            self.token_file.write_text(shore.invite(self.site, **invitation))

    @property
    def size(self):
        return head(self.database, self.origin).size

    def event(self, kind, body, sensor="bow", at_us=None, **more):
        at = Position(origin=self.origin, sensor=sensor, epoch=self._epoch, observed_at_us=at_us or now_us())
        return Event(at=at, sequence=next(self._sequence), kind=kind, body_json=orjson.dumps(body), **more)

    def append(self, events):
        self._writer.append([self._signer.record(event, now_us()) for event in events])

    def routine(self, count):
        for start in range(0, count, 5000):
            self.append(self.routine_events(range(start, min(start + 5000, count))))

    def routine_events(self, numbers):
        """Contacts and heartbeats, as bulky as a camera's."""
        hashes = {"settings": "5e" * 32, "model": "0d" * 32, "width": 1920, "height": 1080}
        return [
            self.event("contact.started", hashes | {"track": n, "time_s": n + 0.2}, targets=[_seen("vessel", n)])
            if n % 2
            else self.event("heartbeat", hashes | {"state": "watching", "frames": 1500, "time_s": n + 0.2})
            for n in numbers
        ]

    def alarm(self, kind="fire", severity="critical", picture=None, clip=None, **where):
        opened = self.event(
            "incident.opened", {"kind": kind, "severity": severity}, targets=[_seen("fire", 7)], **where
        )
        name = record_id(self.origin, opened.at.sensor, self._epoch, opened.sequence, opened.kind)
        opened.incident = incident_id(self.origin, name)
        stored = [
            self.event(
                "evidence.stored",
                {"media": media},
                incident=opened.incident,
                previous=name,
                evidence=[self.keep(content)],
            )
            for media, content in (("picture", picture), ("clip", clip))
            if content
        ]
        self.append([opened, *stored])
        return opened.incident

    def keep(self, content):
        return self.store.blobs.put(io.BytesIO(content))

    def uplink(self, **settings):
        quick = {"shore": self.address, "token_file": self.token_file, "kbit_s": 10**6, "patience_s": 60}
        return Uplink(UplinkSettings(**quick | settings), self.database, self.store.blobs, self.origin, self.append)

    def send(self, **settings):
        uplink = self.uplink(**settings)
        uplink.send_all(threading.Event(), 0)
        return uplink

    @contextlib.contextmanager
    def sending(self, **settings):
        uplink, stopping = self.uplink(**{"contact_every_s": 0.1} | settings), threading.Event()
        thread = threading.Thread(target=uplink.run, args=(stopping,), daemon=True)
        thread.start()
        try:
            yield uplink
        finally:
            stopping.set()
            thread.join()


def by_rest(shore, token, query):
    page = shore.get("records", token, **query).raise_for_status().json()
    return [one["record"] for one in page["records"]], page["next"]


def by_grpc(shore, token, query):
    with grpc.insecure_channel(shore.grpc_address, [("grpc.enable_http_proxy", 0)]) as channel:
        call = channel.unary_unary(f"/{AUDIT_SERVICE}/ListRecords", response_deserializer=wire_pb2.Records.FromString)
        page = call(wire_pb2.RecordsRequest(**query).SerializeToString(), 60, [("authorization", f"Bearer {token}")])
    return [orjson.loads(one.signed) for one in page.records], page.next


def picture(seed=0, size=(1280, 720)):
    scene = Image.effect_mandelbrot(size, (-2 + seed / 100, -1.2, 1, 1.2), 40).convert("RGB")
    scene.save(jpeg := io.BytesIO(), "JPEG", quality=92)
    return jpeg.getvalue()


def _seen(label, n):
    return Detection(label=label, confidence=0.9, xyxy=(n % 997, n % 499, n % 997 + 40, n % 499 + 30))
