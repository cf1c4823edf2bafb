"""Searches uploaded satellite scenes for ships, in a process of its own: no scene can take the alarms down with it."""

import contextlib
import logging
import os
import queue
import secrets
import shutil
import subprocess
import sys
import threading
import time
from pathlib import Path
from typing import Any

import orjson
from pydantic import BaseModel
from sqlalchemy import insert, select, update

from keelwatch.console import shapes
from keelwatch.console.desk import Desk
from keelwatch.core.clock import now_us
from keelwatch.core.errors import InputError, KeelwatchError, StoreError
from keelwatch.core.messages_pb2 import Detection, Event, Position
from keelwatch.report.geojson import centre_of
from keelwatch.shore.access import Busy, NotFound, Principal
from keelwatch.shore.views import with_times
from keelwatch.signer.stage import Signer
from keelwatch.store.console_schema import scenes
from keelwatch.store.folder import open_folder
from keelwatch.store.log import LogWriter
from keelwatch.store.schema import records

UPLOADED = "scene.tif"
"""Pictures are told apart by their content. The ending only keeps the file from being opened as a video."""
_MOST_AT_ONCE, _MOST_LISTED = 4, 100
_LEASE_US, _RENEW_S, _LONGEST_S = 60 * 10**6, 10, 3600
_INTERRUPTED = "the search was interrupted; upload the scene again"
log = logging.getLogger(__name__)


class SceneRecord(BaseModel):
    """A scene's signed record, with its log and its index in that log."""

    origin: str
    position: int
    record: dict[str, Any]


class Scenes:
    def __init__(self, desk: Desk) -> None:
        self._desk, self._waiting = desk, queue.SimpleQueue[tuple[str, Path]]()
        self._ours: set[str] = set()
        self._room = threading.Semaphore(_MOST_AT_ONCE)

    def reserve(self) -> None:
        """Before an upload begins. It is followed by `take` or `discard`."""
        if not self._room.acquire(blocking=False):
            raise Busy(f"{_MOST_AT_ONCE} scenes are being searched already; try again later")

    def discard(self, folder: Path) -> None:
        shutil.rmtree(folder, ignore_errors=True)
        self._room.release()

    def take(self, who: Principal, name: str, fleet: str, folder: Path) -> shapes.SceneInFull:
        row = {"id": (scene := secrets.token_hex(12)), "name": name, "fleet": fleet, "by": who.name}
        with self._desk.database.writing("scenes") as connection:
            connection.execute(
                insert(scenes), row | {"uploaded_at_us": now_us(), "expires_at_us": now_us() + _LEASE_US}
            )
        taken = self.one(who, scene)
        self._ours.add(scene)
        self._waiting.put((scene, folder))
        return taken

    def listed(self, who: Principal) -> list[shapes.Scene]:
        rows = select(*(column for column in scenes.c if column.name != "findings"))
        rows = rows if who.fleets is None else rows.where(scenes.c.fleet.in_(who.fleets))
        with self._desk.database.reading() as connection:
            newest = connection.execute(rows.order_by(scenes.c.uploaded_at_us.desc()).limit(_MOST_LISTED))
            return [shapes.Scene.model_validate(_described(row)) for row in newest]

    def one(self, who: Principal, scene: str) -> shapes.SceneInFull:
        with self._desk.database.reading() as connection:
            row = connection.execute(select(scenes).where(scenes.c.id == scene)).first()
        if not row or not who.sees(row.fleet):
            raise NotFound("there is no such scene")
        return shapes.SceneInFull.model_validate(_described(row) | {"findings": orjson.loads(row.findings or "null")})

    def get_findings(self, who: Principal, scene: str) -> shapes.Findings:
        """Return the result of a scene's search. Raise NotFound if the search is unfinished or failed."""
        findings = self.one(who, scene).findings
        if not findings:
            raise NotFound(f"scene {scene} has no result")
        return findings

    def get_record(self, who: Principal, scene: str) -> SceneRecord:
        """Return the signed record of a scene's search to anyone who may see the scene."""
        query = select(records).where(records.c.id == self.get_findings(who, scene).record)
        with self._desk.database.reading() as connection:
            row = connection.execute(query).first()
        if not row:
            raise NotFound(f"the record of scene {scene} is missing from the log")
        return SceneRecord(origin=row.origin, position=row.position, record=orjson.loads(row.leaf))

    def run(self, stopping: threading.Event) -> None:
        while not (stopping.is_set() and self._waiting.empty()):
            with contextlib.suppress(queue.Empty):
                self._settle(*self._waiting.get(timeout=0.3), stopping)

    def _settle(self, scene: str, folder: Path, stopping: threading.Event) -> None:
        try:
            self._search(folder, stopping)
            self._keep(scene, folder / "store")
        except (KeelwatchError, OSError) as error:
            log.warning("the scene %s was not searched: %s", scene, error)
            with contextlib.suppress(StoreError):  # its lease then runs out
                self._update({scene}, problem=str(error) if isinstance(error, InputError) else _INTERRUPTED)
        finally:
            self._ours.discard(scene)
            self.discard(folder)

    def _search(self, folder: Path, stopping: threading.Event) -> None:
        command = [sys.executable, "-m", "keelwatch", "scan", UPLOADED, "--sensor", "satellite", "--json"]
        began = renewed = time.monotonic()
        with (
            (folder / "told").open("w+b") as told,
            subprocess.Popen(
                [*command, "--store", "store"], cwd=folder, stdout=told, stderr=subprocess.DEVNULL
            ) as scan,
        ):
            os.setpriority(os.PRIO_PROCESS, scan.pid, min(19, os.getpriority(os.PRIO_PROCESS, 0) + 5))
            while scan.poll() is None:
                if stopping.wait(0.2) or time.monotonic() - began > _LONGEST_S:
                    scan.kill()
                elif time.monotonic() - renewed > _RENEW_S:
                    renewed = time.monotonic()
                    with contextlib.suppress(StoreError):
                        self._update(set(self._ours), expires_at_us=now_us() + _LEASE_US)
            told.seek(0)
            if scan.returncode:
                errors = [orjson.loads(line)["message"] for line in told if line.startswith(b'{"type":"error"')]
                raise InputError(errors[0] if errors else _INTERRUPTED)

    def _keep(self, scene: str, store: Path) -> None:
        """What the scan recorded becomes a record of our own log, with who asked for it."""
        database, blobs = open_folder(store, create=False, maker="keelwatch scan")
        with contextlib.closing(database), database.reading() as connection:
            row = connection.execute(select(records).where(records.c.kind == "observation")).one()
        desk, seen = self._desk, orjson.loads(row.leaf)
        with blobs.open(seen["evidence"][0]) as overview:
            picture = desk.blobs.put(overview)
        body, found = (
            seen["body"],
            list(map(_detection, seen["body"]["targets"], row.disclosures.splitlines(), strict=False)),
        )
        upload = self.one(Principal("", "auditor"), scene)
        at = Position(origin=desk.journal.origin, sensor="satellite", epoch=now_us(), observed_at_us=now_us())
        facts = orjson.dumps(body | {"by": upload.by, "name": upload.name, "fleet": upload.fleet})
        event = Event(at=at, kind="observation", body_json=facts, targets=found, evidence=[picture])
        LogWriter(desk.database, desk.key).append([record := Signer(desk.key).record(event, now_us())])
        ships = [_ship(one) for one in found if one.label == "vessel"]
        findings = shapes.Findings(
            width=body["width"], height=body["height"], picture=picture, record=record.id, ships=ships
        )
        self._update({scene}, ship_count=len(ships), findings=findings.model_dump_json().encode())

    def _update(self, names: set[str], **values: object) -> None:
        with self._desk.database.writing("scenes") as connection:
            connection.execute(update(scenes).where(scenes.c.id.in_(names)).values(**values))


def _detection(target: dict[str, Any], disclosure: bytes) -> Detection:
    position = orjson.loads(disclosure)["position"]
    outline = [degrees for corner in position.get("outline", ()) for degrees in corner]
    return Detection(
        label=target["label"], confidence=target["confidence"], xyxy=position["box"], outline_lon_lat=outline
    )


def _ship(found: Detection) -> shapes.SeenShip:
    centre = centre_of(found) if found.outline_lon_lat else None
    return shapes.SeenShip(confidence=round(found.confidence, 3), box=[round(v, 1) for v in found.xyxy], lon_lat=centre)


def _described(row: Any) -> dict[str, Any]:
    if row.ship_count is not None:
        return with_times(row) | {"state": "done"}
    problem = row.problem or (_INTERRUPTED if row.expires_at_us < now_us() else None)
    return with_times(row) | {"state": "failed" if problem else "searching", "problem": problem}
