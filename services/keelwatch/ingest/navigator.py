"""Merges the NMEA sources into one picture of own ship and the vessels around her."""

import heapq
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime

from keelwatch.core.earth import KNOT_M_S, bearing_and_range, travelled
from keelwatch.core.errors import InputError
from keelwatch.core.messages_pb2 import AisTarget, Navigation, Own
from keelwatch.core.picture import Picture
from keelwatch.ingest.navigation_settings import NavigationSettings, NmeaSource
from keelwatch.ingest.nmea import Fix, Heard, NmeaDecoder
from keelwatch.ingest.nmea_sources import sentences
from keelwatch.ingest.run import Run

MAX_STATIONS, MAX_TARGETS, REACH_M = 10_000, 300, 40_000
_FORGOTTEN_S, _AIS_QUIET_S, _HEADING_STALE_S = 600, 400, 5
_RETRY_S = 2
_STEERAGE_KN = 3
"""Above this speed, and without a compass, the course stands in for the heading."""


@dataclass
class _Station:
    heard_at: float = 0
    name: str = ""
    length_m: float = 0
    placed: Heard | None = None
    placed_at: float = 0


class Navigator:
    def __init__(self, settings: NavigationSettings) -> None:
        self._settings = settings
        self._own: dict[str, tuple[float, float]] = {}
        """Each value, and when it was heard."""
        self._stations: dict[int, _Station] = {}
        self._own_mmsi: int | None = None
        self._day: date | None = None
        self._ais_since: float | None = None
        self._ais_at = 0.0
        self._ais_sources: set[NmeaSource] = set()
        self._decoders = {source: NmeaDecoder() for source in settings.sources}
        self._problems: dict[NmeaSource, str] = {}
        self._bad_lines_told = 0
        self._lock = threading.Lock()

    def listen(self, source: NmeaSource, stopping: threading.Event) -> None:
        while not stopping.is_set():
            try:
                for said in sentences(source, self._decoders[source], stopping, self._settings.stale_s):
                    self._problems.pop(source, None)
                    if said:
                        self.hear(said, time.monotonic(), source)
            except InputError as error:
                self._problems[source] = str(error)
                if source.replay:  # once is enough
                    stopping.wait()
                stopping.wait(_RETRY_S)

    def reports(self, run: Run) -> Iterator[Picture]:
        navigation = self.snapshot(time.monotonic())
        if navigation.HasField("own"):
            yield run.navigation(navigation)
        elif run.time_s > self._settings.stale_s:
            causes = [f"{source}: {problem}" for source, problem in list(self._problems.items())]
            yield run.gap("; ".join(["no position", *causes]), 0, fault=True)

    def hear(self, said: Fix | Heard, now: float, source: NmeaSource) -> None:
        with self._lock:
            if said.mmsi is not None:
                if self._ais_since is None or now - self._ais_at > _AIS_QUIET_S:
                    self._ais_since = now
                self._ais_at = now
                self._ais_sources.add(source)
            if isinstance(said, Fix):
                self._own_mmsi, self._day = said.mmsi or self._own_mmsi, said.day or self._day
                for name in ("lat", "lon", "heading_deg", "course_deg", "speed_kn"):
                    if (value := getattr(said, name)) is not None:
                        self._own["compass_deg" if said.magnetic else name] = (value, now)
            elif said.is_vessel:
                station = self._stations[said.mmsi] = self._stations.pop(said.mmsi, _Station())
                station.heard_at, station.name = now, said.name or station.name
                station.length_m = said.length_m or station.length_m
                if said.lat is not None:
                    station.placed, station.placed_at = said, now
                if len(self._stations) > MAX_STATIONS:
                    del self._stations[next(iter(self._stations))]

    def snapshot(self, now: float) -> Navigation:
        with self._lock:
            self._stations = {n: s for n, s in self._stations.items() if now - s.heard_at < _FORGOTTEN_S}
            if not (own := self._own_ship(now)):
                return Navigation()
            if self._ais_sources and all(source in self._problems for source in self._ais_sources):
                self._ais_since = None
            targets = [
                target
                for mmsi, station in self._stations.items()
                if mmsi != self._own_mmsi and (target := _carried_forward(mmsi, station, now))
            ]
            listened_s = now - self._ais_since if self._ais_since is not None else -1
        ranges = {target.mmsi: bearing_and_range(own.lat, own.lon, target.lat, target.lon)[1] for target in targets}
        near = heapq.nsmallest(MAX_TARGETS, (t for t in targets if ranges[t.mmsi] < REACH_M), lambda t: ranges[t.mmsi])
        bad_lines = sum(decoder.bad_lines for decoder in self._decoders.values()) - self._bad_lines_told
        self._bad_lines_told += bad_lines
        suspect = self._day and abs((self._day - datetime.now(UTC).date()).days) > 1
        return Navigation(
            own=own,
            targets=near,
            ais_complete=listened_s >= self._settings.ais_listen_s and now - self._ais_at < _AIS_QUIET_S,
            bad_lines=bad_lines,
            suspect_date=str(self._day) if suspect else "",
        )

    def _own_ship(self, now: float) -> Own | None:
        if fixed := self._settings.fixed:
            return Own(lat=fixed.lat, lon=fixed.lon, heading_deg=fixed.heading_deg, speed_kn=0)

        def recent(name: str, within_s: float = self._settings.stale_s) -> float | None:
            value, heard_at = self._own.get(name, (None, now))
            return value if now - heard_at <= within_s else None

        lat, lon, course, speed = map(recent, ("lat", "lon", "course_deg", "speed_kn"))
        if lat is None or lon is None:
            return None
        headings = [recent("heading_deg", _HEADING_STALE_S), recent("compass_deg", _HEADING_STALE_S)]
        headings += [recent("course_deg", _HEADING_STALE_S)] if (speed or 0) > _STEERAGE_KN else []
        heading = next((degrees for degrees in headings if degrees is not None), None)
        return Own(lat=lat, lon=lon, heading_deg=heading, course_deg=course, speed_kn=speed)


def _carried_forward(mmsi: int, station: _Station, now: float) -> AisTarget | None:
    said, age_s = station.placed, now - station.placed_at
    if not said or said.lat is None or said.lon is None or age_s > _FORGOTTEN_S:
        return None
    lat, lon = said.lat, said.lon
    if said.course_deg is not None and (said.speed_kn or 0) > 0.5:
        lat, lon = travelled(lat, lon, said.course_deg, (said.speed_kn or 0) * KNOT_M_S * age_s)
    return AisTarget(
        mmsi=mmsi,
        name=station.name,
        lat=lat,
        lon=lon,
        course_deg=said.course_deg,
        speed_kn=said.speed_kn,
        length_m=station.length_m,
        age_s=age_s,
    )
