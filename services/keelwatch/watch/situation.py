"""The site as it is now, for consoles. It is not evidence."""

import math
import threading
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import orjson

from keelwatch.core.clock import now_us, utc_text
from keelwatch.core.dated_jpeg import dated
from keelwatch.core.hold_plain import summary_of, verdict_of
from keelwatch.core.liveness import get_frame_timeout_s, has_input
from keelwatch.core.messages_pb2 import AisTarget, Own, Report, Track
from keelwatch.core.picture import Picture, encoded, shrunk
from keelwatch.core.plain import box_of, number, sighting_of
from keelwatch.incidents.contacts import as_detection
from keelwatch.ingest.run import STOPPED
from keelwatch.store.database import Database
from keelwatch.store.marks import GLIMPSE, SITUATION, write_mark
from keelwatch.watch.liveness import LivenessMonitor
from keelwatch.watch.settings import NAVIGATION, Watched

_GLIMPSE_EVERY_S, _GLIMPSE_SIDE, _GLIMPSE_QUALITY = 10, 480, 70
_MOST_LISTED = 40


class Situation:
    def __init__(
        self,
        origin: str,
        site: Watched,
        before: dict[str, Any],
        monitor: LivenessMonitor,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        """`before` is the situation as last saved, whose pictures are still there and must show their age."""
        self._origin = origin
        self._monitor = monitor
        self._clock = clock
        self._directory_cameras = {name for name, camera in site.cameras.items() if camera.folder}
        self._frame_timeouts_s = {
            name: get_frame_timeout_s(camera) for name, camera in site.cameras.items() if camera.url
        }
        self._analysed_at: dict[str, float] = {}
        """For each sensor that has had input since its last fault."""
        self._latest_file_frames: dict[str, Picture] = {}
        self._sensors: dict[str, dict[str, Any]] = {}
        for name in site.sensors():
            camera, earlier = site.cameras.get(name), before.get("sensors", {}).get(name, {})
            kind = "hold" if name in site.holds else name
            facts = {"kind": camera.kind, "role": camera.role} if camera else {"kind": kind, "role": None}
            self._sensors[name] = facts | {"state": "starting"} | {k: earlier.get(k) for k in ("seen_at", "glimpse_at")}
        self._latest: dict[str, Report] = {}
        self._holds: dict[str, dict[str, Any]] = {n: h for n, h in before.get("holds", {}).items() if n in site.holds}
        self._glimpses: dict[str, bytes] = {}
        self._glimpsed: dict[str, float] = {}
        self._lock = threading.Lock()

    def glimpse(self, picture: Picture) -> None:
        """Keep a stream's frame as its preview now and then, and always the latest frame from a directory."""
        name = picture.report.at.sensor
        if name in self._directory_cameras:
            self._latest_file_frames[name] = picture
        elif time.monotonic() >= self._glimpsed.get(name, 0):
            self._glimpsed[name] = time.monotonic() + _GLIMPSE_EVERY_S
            self._encode_preview(picture)

    def _encode_preview(self, picture: Picture) -> None:
        at = picture.report.at
        if isinstance(picture.pixels, np.ndarray):
            small = encoded(shrunk(picture.pixels, _GLIMPSE_SIDE), ".jpg", _GLIMPSE_QUALITY)
            with self._lock:
                self._glimpses[at.sensor] = dated(small, utc_text(at.observed_at_us))
                self._sensors[at.sensor]["glimpse_at"] = utc_text(at.observed_at_us)

    def saw(self, report: Report) -> None:
        name, what = report.at.sensor, report.WhichOneof("what")
        if name not in self._sensors or what == "start" or (what == "gap" and not report.gap.fault):
            return
        if report.alive.is_probe_only:
            return
        if what == "end" and name in self._directory_cameras and report.end.reason != STOPPED:
            return  # the end of one of its videos
        with self._lock:
            self._latest[name] = report
            if report.hold.HasField("verdict"):
                self._holds[name] = (verdict := verdict_of(report.hold)) | {"summary": summary_of(verdict)}
            self._sensors[name] |= self._derive_state(report)

    def _derive_state(self, report: Report) -> dict[str, str]:
        name = report.at.sensor
        verdict = report.hold.verdict
        if report.WhichOneof("what") in ("gap", "end") or (verdict.faults and not verdict.celsius):
            self._analysed_at.pop(name, None)
            return {"state": "offline", "reason": report.gap.reason or report.end.reason or "no imager is working"}
        if not has_input(report, is_camera=name in self._directory_cameras):
            return {"state": "watching" if name in self._analysed_at else "starting", "reason": ""}
        self._analysed_at[name] = self._clock()
        return {
            "state": report.frame.trouble or "watching",
            "reason": "",
            "seen_at": utc_text(report.at.observed_at_us),
        }

    def get_sensors(self) -> dict[str, dict[str, Any]]:
        """Return each sensor's state. It is `watching` only while its reports come out of the last stage."""
        unanalysed = {*self._monitor.find_stalled_sensors(), *self._monitor.find_silent_sensors()}
        with self._lock:
            sensors = {name: dict(sensor) for name, sensor in self._sensors.items()}
            for name, analysed_at in self._analysed_at.items():
                if self._clock() - analysed_at > self._frame_timeouts_s.get(name, math.inf):
                    unanalysed.add(name)
        for name, sensor in sensors.items():
            if name in unanalysed and sensor["state"] != "offline":
                sensor |= {"state": "offline", "reason": "nothing from it is being analysed"}
            elif sensor["state"] == "watching" and not self._monitor.has_result(name):
                sensor["state"] = "starting"
        return sensors

    def faulty(self) -> int:
        return sum(sensor["state"] not in ("starting", "watching") for sensor in self.get_sensors().values())

    def save(self, database: Database, suppressions: list[dict[str, Any]]) -> None:
        for name in list(self._latest_file_frames):
            self._encode_preview(self._latest_file_frames.pop(name))
        sensors = self.get_sensors()
        with self._lock:
            glimpses, self._glimpses = self._glimpses, {}
            navigation = self._latest.get(NAVIGATION, Report()).navigation
            contacts = [
                _contact(name, track)
                for name, report in self._latest.items()
                if sensors[name]["state"] != "offline"
                for track in report.frame.tracks
                if track.label == "vessel"
            ]
            described = orjson.dumps(
                {
                    "at": utc_text(now_us()),
                    "position": _moving(navigation.own, "heading_deg") if navigation.HasField("own") else None,
                    "sensors": sensors,
                    "contacts": sorted(contacts, key=lambda contact: not contact["flags"])[:_MOST_LISTED],
                    "ais": [{"mmsi": t.mmsi, "name": t.name} | _moving(t) for t in navigation.targets[:_MOST_LISTED]],
                    "contact_count": len(contacts),
                    "ais_count": len(navigation.targets),
                    "ais_complete": navigation.ais_complete,
                    "holds": self._holds,
                    "suppressions": suppressions,
                }
            )
        with database.writing(f"situation {self._origin}") as connection:
            write_mark(connection, self._origin, SITUATION, described)
            for name, small in glimpses.items():
                write_mark(connection, self._origin, GLIMPSE + name, small)


def _contact(sensor: str, track: Track) -> dict[str, Any]:
    facts = {"sensor": sensor, "track": track.number, "grade": track.grade.level, "flags": list(track.flags)}
    return (
        facts
        | {"box": box_of(as_detection(track))}
        | (sighting_of(track.sighting) if track.HasField("sighting") else {})
    )


def _moving(ship: Own | AisTarget, *more: str) -> dict[str, float | None]:
    known = {field.name: value for field, value in ship.ListFields()}
    motion = {name: number(known[name], 1) if name in known else None for name in ("course_deg", "speed_kn", *more)}
    return {"lat": number(ship.lat, 6), "lon": number(ship.lon, 6), **motion}
