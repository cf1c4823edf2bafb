"""The dri stage: tracks what is detected, then places, grades and flags each vessel."""

import math
from dataclasses import dataclass, field

from keelwatch.core.messages_pb2 import Frame, Grade, Navigation, Report, Sighting, Track
from keelwatch.core.progress import Progress, other_runs, run_name
from keelwatch.core.roster import Roster
from keelwatch.core.settings import Analysis, SensorSettings
from keelwatch.core.settings_match import flag_mismatch
from keelwatch.dri import ais
from keelwatch.dri.fuzzy import grader_for
from keelwatch.dri.guard import UNRANGED, GuardMonitor, find_guard_problem, is_within_guard
from keelwatch.dri.plot import Plot, distance_to_grade
from keelwatch.dri.ranging import Lens
from keelwatch.dri.tracker import Target, Tracker

_MASKED_SHARE = 0.7
"""A fire that outgrows a mask is seen."""
_NAVIGATION_LASTS_S = 15


@dataclass
class Camera:
    tracker: Tracker = field(default_factory=Tracker)
    size_wh: tuple[int, int] = (1, 1)
    horizon: tuple[float, float] | None = None
    plots: dict[int, Plot] = field(default_factory=dict)
    guard: GuardMonitor = field(default_factory=GuardMonitor)


@dataclass
class DriState:
    progress: Progress = field(default_factory=Progress)
    cameras: dict[str, Camera] = field(default_factory=dict)
    roster: Roster = field(default_factory=Roster)
    navigation_hex: str = ""
    navigation_at_us: int = 0


class Dri:
    def __init__(self, rules: Analysis, state: DriState | None = None) -> None:
        self._rules, self._grader = rules, grader_for(rules.grading)
        self.state = state or DriState()

    def process(self, report: Report) -> list[Report]:
        state, at, cameras = self.state, report.at, self.state.cameras
        if not (report.HasField("still") or state.progress.advance(at)):
            return []
        sensor = state.roster.settings_of(report)
        flag_mismatch(report.frame, self._rules)
        _drop_ignored(report.frame, sensor)
        if report.HasField("still"):
            self._grade_still(report.frame)
        elif report.HasField("frame"):
            self._follow(cameras.setdefault(run_name(at), Camera()), report, sensor)
        elif report.HasField("navigation"):
            state.navigation_hex, state.navigation_at_us = (
                report.navigation.SerializeToString().hex(),
                at.observed_at_us,
            )
        elif report.HasField("start"):
            for broken_off in other_runs(cameras, at):
                del cameras[broken_off]
        elif report.HasField("end") and (camera := cameras.pop(run_name(at), None)):
            report.end.lost.extend(_track(t, camera.size_wh) for t in camera.tracker.targets if t.confirmed)
        return [report]

    def _follow(self, camera: Camera, report: Report, sensor: SensorSettings) -> None:
        frame, time_s, tracker = report.frame, report.at.time_s, camera.tracker
        size_wh = camera.size_wh = (frame.width, frame.height)
        before, camera.horizon = (
            camera.horizon,
            (frame.horizon.left, frame.horizon.right) if frame.horizon.error else None,
        )
        if before and camera.horizon:
            tracker.heave(camera.horizon[0] - before[0], camera.horizon[1] - before[1])
        lost = tracker.update(frame.detections, size_wh, time_s, self._rules)
        vessels = [target for target in tracker.targets if target.label == "vessel"]
        sightings = self._sightings(camera, vessels, report, sensor)
        inputs = [(t.confidence, _area(t.xyxy), distance_to_grade(sightings.get(t.number))) for t in vessels]
        grades = dict(
            zip((t.number for t in vessels), self._grader.grades(inputs, [t.level for t in vessels]), strict=True)
        )
        for target in vessels:
            target.level = grades[target.number].level
        for found in frame.detections:
            if found.track in grades:
                found.grade.CopyFrom(grades[found.track])
        for target in (target for target in tracker.targets if target.confirmed):
            track = _track(target, size_wh, grades.get(target.number), sightings.get(target.number))
            if target.label == "vessel":
                track.flags.extend(self._flags(track, camera.plots.get(target.number), report, sensor))
            frame.tracks.append(track)
        frame.lost.extend(_track(target, size_wh) for target in lost)
        if sensor.guard_m and sensor.mounting:
            ranged = not find_guard_problem(sensor.mounting, sensor.guard_m, frame)
            if camera.guard.update_fault(time_s, ranged=ranged) and not frame.trouble:
                frame.trouble = UNRANGED

    def _sightings(
        self, camera: Camera, vessels: list[Target], report: Report, sensor: SensorSettings
    ) -> dict[int, Sighting]:
        plots = camera.plots = {t.number: camera.plots.get(t.number) or Plot() for t in vessels if sensor.mounting}
        if not (plots and sensor.mounting):
            return {}
        lens, time_s, navigation = Lens(sensor.mounting, report.frame), report.at.time_s, None
        if self.state.navigation_hex and (
            abs(report.at.observed_at_us - self.state.navigation_at_us) < _NAVIGATION_LASTS_S * 1e6
        ):
            navigation = Navigation.FromString(bytes.fromhex(self.state.navigation_hex))
        sightings = {}
        for target in vessels:
            plot = plots[target.number]
            if not target.misses:
                plot.take(lens.angles(_in_pixels(target, camera.size_wh)), time_s)
            sightings[target.number] = plot.sighting(sensor.mounting, navigation.own if navigation else None)
            if not target.misses:
                plot.note(sightings[target.number], time_s, self._rules.steady_s)
        ais.match([(plots[t.number], sightings[t.number]) for t in vessels if t.confirmed], navigation, time_s)
        return sightings

    def _flags(self, track: Track, plot: Plot | None, report: Report, sensor: SensorSettings) -> list[str]:
        size_wh, steady_s = (report.frame.width, report.frame.height), self._rules.steady_s
        since_s = plot.unexplained_since_s if plot else None
        flags = {
            "guard_zone": any(zone.guard and zone.holds_foot(track.xyxy, size_wh) for zone in sensor.zones.values())
            or is_within_guard(track.sighting, sensor.guard_m),
            "closing": plot and plot.is_closing(steady_s),
            "no_ais": since_s is not None and report.at.time_s - since_s >= steady_s,
        }
        return [name for name, raised in flags.items() if raised]

    def _grade_still(self, frame: Frame) -> None:
        vessels = [found for found in frame.detections if found.label == "vessel"]
        inputs = [(v.confidence, _area(list(v.xyxy)) / (frame.width * frame.height), math.nan) for v in vessels]
        for found, grade in zip(vessels, self._grader.grades(inputs, [""] * len(vessels)), strict=True):
            found.grade.CopyFrom(grade)


def _drop_ignored(frame: Frame, sensor: SensorSettings) -> None:
    size_wh = (frame.width, frame.height)
    for number in reversed(range(len(frame.detections)) if sensor.role else ()):
        found = frame.detections[number]
        if (sensor.indoor and found.label == "vessel") or any(
            found.label in mask.labels and mask.share_of(found.xyxy, size_wh) >= _MASKED_SHARE
            for mask in sensor.masks.values()
        ):
            del frame.detections[number]


def _area(xyxy: list[float]) -> float:
    return (xyxy[2] - xyxy[0]) * (xyxy[3] - xyxy[1])


def _in_pixels(target: Target, size_wh: tuple[int, int]) -> list[float]:
    return [share * side for share, side in zip(target.xyxy, size_wh * 2, strict=True)]


def _track(target: Target, size_wh: tuple[int, int], grade: Grade | None = None, seen: Sighting | None = None) -> Track:
    return Track(
        number=target.number,
        label=target.label,
        confidence=target.confidence,
        xyxy=_in_pixels(target, size_wh),
        in_view=not target.misses,
        grade=grade,
        sighting=seen,
    )
