"""Keeps one streaming camera open for ever.

A run, and with it the camera's tracks and buffered video, spans connections. A short drop is a gap in the run.
Only an outage that outlasts `timeout_s` ends it.
"""

import contextlib
import threading
import time
from collections.abc import Callable, Generator, Iterator

from keelwatch.core.errors import InputError
from keelwatch.core.picture import Picture
from keelwatch.ingest.archive import Archive
from keelwatch.ingest.camera_drops import UNSTABLE, DropMonitor
from keelwatch.ingest.camera_settings import CameraSettings
from keelwatch.ingest.horizon import find_horizon
from keelwatch.ingest.http_auth import LOGIN_RETRY_S, CameraLoginError
from keelwatch.ingest.http_camera import http_shots
from keelwatch.ingest.picture_health import PictureHealth
from keelwatch.ingest.reel import Reel
from keelwatch.ingest.rtsp import rtsp_shots
from keelwatch.ingest.run import STOPPED, Run
from keelwatch.ingest.shots import Shot, Spoilt

_MIN_RETRY_S = 0.5
_MAX_RETRY_S = 10
_MAX_LOGIN_RETRY_S = 1800
_RECONNECT_ALLOWANCE_S = 2
"""How long after `timeout_s` without a frame a run ends."""
_POLL_INTERVAL_S = 1


def shots(camera: CameraSettings, reel: Reel, longest_side: int | None) -> Generator[Shot | Spoilt]:
    return (rtsp_shots if camera.address()[0].startswith("rtsp") else http_shots)(camera, reel, longest_side)


class Camera:
    def __init__(self, settings: CameraSettings, new_run: Callable[[], Run], archive: Archive, working_side: int):
        self._settings, self._new_run, self._archive = settings, new_run, archive
        self._side = settings.on_record.kept_side(working_side)
        self._health = PictureHealth(settings)
        self._drops = DropMonitor(settings.offline_s)
        self._last_frame_at = time.monotonic()
        self._last_frame_time_s: float | None = None
        """In the current run, if that has had a frame."""
        self._was_online = False
        self._login_accepted = False
        self._error_message = ""
        """Why the last connection ended, until the next frame comes."""
        self._failed_attempt_count = 0
        self._refused_login_count = 0
        self._retry_at = 0.0
        self._refused_login: tuple[str, str] | None = None

    def pictures(self, stopping: threading.Event) -> Iterator[Picture]:
        """Yield the reports of one run after another, until `stopping` is set."""
        while not stopping.is_set():
            run = self._new_run()
            self._last_frame_time_s = None
            self._health = PictureHealth(self._settings)
            yield run.start()
            with self._archive.filming(run) as reel:
                yield from self._read_run(run, reel, stopping)
            yield run.end(STOPPED if stopping.is_set() else self._error_message, final=False)

    def _read_run(self, run: Run, reel: Reel, stopping: threading.Event) -> Iterator[Picture]:
        while not stopping.is_set():
            if time.monotonic() >= self._retry_at or self._has_new_login():
                yield from self._connect(run, reel, stopping)
            if stopping.is_set():
                return
            offline_s = time.monotonic() - self._last_frame_at
            if self._last_frame_time_s is not None and offline_s > self._settings.timeout_s + _RECONNECT_ALLOWANCE_S:
                return
            if offline_s >= self._settings.offline_s or self._refused_login_count:
                yield run.gap(f"offline: {self._error_message}", 0, fault=True)
            stopping.wait(min(self._retry_at - time.monotonic(), _POLL_INTERVAL_S))

    def _connect(self, run: Run, reel: Reel, stopping: threading.Event) -> Iterator[Picture]:
        """Read one connection to its end, and schedule the next."""
        try:
            yield from self._read_connection(run, reel, stopping)
        except CameraLoginError as error:
            self._error_message = str(error)
            # A camera that accepted the login until now may only be restarting, so it gets one quick retry.
            if not self._login_accepted:
                self._schedule_login_retry()
                return
            self._login_accepted = False
        except (InputError, OSError) as error:
            self._error_message = str(error)
        else:
            self._error_message = "its stream ended"
        self._schedule_retry()

    def _schedule_retry(self) -> None:
        delay_s = _compute_backoff_s(self._failed_attempt_count, _MIN_RETRY_S, _MAX_RETRY_S)
        if self._last_frame_time_s is not None:  # the run can still be saved
            delay_s = min(delay_s, _POLL_INTERVAL_S)
        self._failed_attempt_count += 1
        self._retry_at = time.monotonic() + delay_s
        self._refused_login = None

    def _schedule_login_retry(self) -> None:
        delay_s = _compute_backoff_s(self._refused_login_count, LOGIN_RETRY_S, _MAX_LOGIN_RETRY_S)
        self._refused_login_count += 1
        self._retry_at = time.monotonic() + delay_s
        self._refused_login = self._read_login()

    def _has_new_login(self) -> bool:
        """Return whether `password_file` has been corrected since the camera refused it."""
        return self._refused_login is not None and self._read_login() not in (None, self._refused_login)

    def _read_login(self) -> tuple[str, str] | None:
        try:
            return self._settings.address()[1]
        except InputError, OSError:  # the file is being rewritten
            return None

    def _read_connection(self, run: Run, reel: Reel, stopping: threading.Event) -> Iterator[Picture]:
        resume_at_s = run.time_s
        if self._last_frame_time_s is not None:
            resume_at_s = max(resume_at_s, self._last_frame_time_s + time.monotonic() - self._last_frame_at)
        offset_s = reel.start_connection(resume_at_s)
        with contextlib.closing(shots(self._settings, reel, self._side)) as stream:
            for shot in stream:
                if stopping.is_set():
                    return
                time_s = offset_s + shot.time_s
                if isinstance(shot, Spoilt):
                    run.time_s = max(run.time_s, time_s)
                    yield run.gap("frames came damaged", shot.frames)
                    continue
                if self._error_message:
                    yield from self._end_drop(run)
                yield self._build_frame(run, reel, shot, time_s)

    def _end_drop(self, run: Run) -> Iterator[Picture]:
        """Account for the time since the last frame, now that the camera delivers again."""
        now = time.monotonic()
        fps = self._settings.fps
        interval_s = _MIN_RETRY_S if fps == "all" else 1 / fps
        lost_s = max(0, now - self._last_frame_at - interval_s)
        if self._was_online:
            self._drops.record_drop(now, lost_s)
        if self._last_frame_time_s is not None:
            yield run.gap(f"the connection dropped: {self._error_message}", max(1, round(lost_s / interval_s)))
        self._error_message = ""
        self._failed_attempt_count = 0
        self._refused_login_count = 0

    def _build_frame(self, run: Run, reel: Reel, shot: Shot, time_s: float) -> Picture:
        camera, now = self._settings, time.monotonic()
        self._was_online = True
        self._login_accepted = True
        self._last_frame_at = now
        self._last_frame_time_s = time_s
        picture = run.frame(time_s, shot.size_wh, shot.pixels)
        frame = picture.report.frame
        frame.trouble, frame.doubtful = self._health.judge(shot.pixels, now, intra_only=reel.codec == "mjpeg")
        if self._drops.is_unstable(now) and not frame.trouble:
            frame.trouble = UNSTABLE
        if camera.mounting and (horizon := find_horizon(shot.pixels, camera.mounting, camera.masks.values())):
            frame.horizon.CopyFrom(horizon)
        return picture


def _compute_backoff_s(failure_count: int, first_s: float, max_s: float) -> float:
    max_doublings = 16  # keeps the power finite through an outage of any length
    return min(first_s * 2.0 ** min(failure_count, max_doublings), max_s)
