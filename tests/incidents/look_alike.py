"""A lamp under a swaying camera and changing light, from rendered pixels to the crew's alerts.

A brightness threshold stands in for the network. The motion filter, the later stages and the store are the real ones.
"""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from keelwatch.core.messages_pb2 import Frame, Start
from keelwatch.core.picture import Picture
from keelwatch.core.settings import Analysis
from keelwatch.detect.stir import Stir
from keelwatch.dri.stage import Dri
from keelwatch.incidents.stage import Incidents
from keelwatch.runtime.embedded import Recorder
from keelwatch.store.database import Database
from keelwatch.store.incidents import read_incident
from keelwatch.watch.orders import site_event
from tests.incidents.outbox import build_dispatch, take_alerts
from tests.support import KEY, ORIGIN, report, seen, settings_of

WIDTH = 192
HEIGHT = 108
LAMP_XY = (60, 60)
_GLOW_SIGMA = 5
_DETECTED_CONTRAST = 60
"""Of the red channel over the blue."""
_OPERATOR_DELAY_S = 30


@dataclass
class Outcome:
    """`alarm_count` includes the first alarm."""

    alarm_count: int = 0
    incident_count: int = 0
    fire_alarm_delay_s: float | None = None


class LampScene:
    def __init__(self, seed):
        self._random = np.random.default_rng(seed)
        self._phase = self._random.uniform(0, 2 * math.pi)
        texture = cv2.resize(self._random.uniform(30, 110, (12, 20)), (WIDTH, HEIGHT))
        self._background = np.repeat(texture[..., None], 3, axis=2).astype(np.float32)
        rows, columns = np.mgrid[:HEIGHT, :WIDTH]
        distance_squared = (columns - LAMP_XY[0]) ** 2 + (rows - LAMP_XY[1]) ** 2
        glow = np.exp(-distance_squared / (2 * _GLOW_SIGMA**2))
        self._glow = (glow[..., None] * (200, 130, 0)).astype(np.float32)
        self._noise = self._random.normal(0, 1.5, (7, HEIGHT, WIDTH, 3)).astype(np.float32)

    def render_frame(self, time_s, flame_xy=None):
        """Daylight and clouds change the exposure, and the lamp's contrast, down to where it is not detected."""
        daylight = 0.5 + 0.5 * math.sin(2 * math.pi * time_s / 43200 + self._phase)
        cloud = math.sin(time_s / 97) * math.sin(time_s / 41)
        contrast = 1 - 0.65 * daylight + 0.15 * cloud
        if time_s < 2 * _OPERATOR_DELAY_S:
            contrast = max(contrast, 0.5)
        pixels = self._background * (0.5 + 0.6 * daylight + 0.1 * cloud) + self._glow * contrast
        if flame_xy:
            x, y = flame_xy
            tongues = cv2.resize(self._random.uniform(0.4, 1, (4, 4)), (12, 12))
            pixels[y - 6 : y + 6, x - 6 : x + 6] = tongues[..., None] * (255, 170, 20)
        sway = cv2.getRotationMatrix2D((WIDTH / 2, HEIGHT / 2), 1.5 * math.sin(time_s * 0.9), 1)
        sway[:, 2] += (0.015 * WIDTH * math.sin(time_s * 0.7), 0.015 * HEIGHT * math.sin(time_s * 1.3))
        pixels = cv2.warpAffine(pixels, sway, (WIDTH, HEIGHT), borderMode=cv2.BORDER_REFLECT)
        return (pixels + self._noise[self._random.integers(len(self._noise))]).clip(0, 255).astype(np.uint8)


def detect_glows(pixels):
    mask = cv2.subtract(pixels[..., 0], pixels[..., 2]) > _DETECTED_CONTRAST
    _, _, statistics, _ = cv2.connectedComponentsWithStats(mask.astype(np.uint8))
    return [seen("fire", (x, y, x + width, y + height)) for x, y, width, height, area in statistics[1:] if area >= 30]


def simulate_look_alike(directory, hours, fps, seed, flame_xy):
    """Close each alarm as false after 30 s. After `hours`, light a flame at `flame_xy` for a minute or 12 frames."""
    analysis = Analysis()
    scene = LampScene(seed)
    stir = Stir(analysis.rigid_confidence)
    dri = Dri(analysis)
    incidents = Incidents(analysis)
    database = Database.sqlite(directory / "log.sqlite")
    recorder = Recorder(database, KEY)
    dispatch = build_dispatch(ORIGIN, database)
    outcome = Outcome()
    close_at_s = {}
    ignition_s = hours * 3600
    start = report(1, start=Start(), settings_json=settings_of(role="deck", fps=fps))
    incidents.process(dri.process(start)[0])
    for index in range(round(ignition_s * fps + max(60 * fps, 12))):
        time_s = index / fps
        is_burning = time_s >= ignition_s
        pixels = scene.render_frame(time_s, flame_xy if is_burning else None)
        frame = Frame(width=WIDTH, height=HEIGHT, detections=detect_glows(pixels))
        picture = Picture(report(index + 2, time_s, frame=frame), pixels)
        stir.process(picture)
        events = [event for event in incidents.process(dri.process(picture.report)[0]) if event.incident]
        alerts = []
        if events:
            recorder.take(events)
            dispatch.catch_up()
            alerts = take_alerts(database)
            outcome.incident_count += sum(event.kind == "incident.opened" for event in events)
        for incident in {alert["incident"] for alert in alerts} - close_at_s.keys():
            with database.reading() as connection:
                is_unanswered = read_incident(connection, incident)["state"] == "new"
            if is_unanswered and is_burning:
                outcome.fire_alarm_delay_s = time_s - ignition_s
                return outcome
            if is_unanswered:
                outcome.alarm_count += 1
                close_at_s[incident] = time_s + _OPERATOR_DELAY_S
        for incident in [name for name, at_s in close_at_s.items() if at_s <= time_s]:
            del close_at_s[incident]
            recorder.take([site_event(ORIGIN, "action", {"action": "close", "verdict": "false"}, incident=incident)])
    return outcome
