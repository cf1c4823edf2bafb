"""Tries each part of a site once, and says what it found."""

import contextlib
import socket
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

import orjson

from keelwatch.alerts.senders import sender
from keelwatch.alerts.settings import Destination
from keelwatch.core.clock import now_us, utc_text
from keelwatch.core.errors import InputError, KeelwatchError
from keelwatch.core.messages_pb2 import Frame
from keelwatch.core.picture import encoded
from keelwatch.core.settings_types import host_and_port
from keelwatch.dri.guard import find_guard_problem
from keelwatch.ingest.camera import shots
from keelwatch.ingest.camera_settings import CameraSettings
from keelwatch.ingest.hold_watch import check_hold
from keelwatch.ingest.horizon import find_horizon
from keelwatch.ingest.navigation_settings import NmeaSource
from keelwatch.ingest.nmea import Fix, NmeaDecoder
from keelwatch.ingest.nmea_sources import sentences
from keelwatch.ingest.reel import Reel
from keelwatch.ingest.shots import Shot
from keelwatch.ingest.watched_folder import listing
from keelwatch.report.aiming import aiming_picture
from keelwatch.store.folder import DATABASE
from keelwatch.store.outbox import Message
from keelwatch.uplink.settings import UplinkSettings
from keelwatch.watch.console_check import check_console
from keelwatch.watch.saved_state import find_store_damage
from keelwatch.watch.settings import SiteFile, Watched

_LISTEN_S, _FIRST_PICTURE_S = 4, 20
_FOLDER_GUARD_WARNING = "guard_m does not apply to still images, and no horizon is searched for in video files"


class Finding(NamedTuple):
    part: str
    ok: bool
    text: str
    warning: str = ""
    """What a part that works cannot do as it is configured."""


class _Limited(NamedTuple):
    """The result of a trial that passed with a warning."""

    text: str
    warning: str


def check(site: Watched, pictures: Path | None, *, send_alerts: bool) -> list[Finding]:
    trials: dict[str, Callable[[], str | _Limited]] = {
        f"camera {name}": partial(_camera, camera, pictures and pictures / f"{quote(name, safe=' ')}.jpg")
        for name, camera in site.cameras.items()
    }
    trials |= {f"hold {name}": partial(check_hold, hold) for name, hold in site.holds.items()}
    trials |= {f"navigation {s}": partial(_nmea, s) for s in (site.navigation.sources if site.navigation else ())}
    trials |= {f"alerts {name}": partial(_alert, site, to, send=send_alerts) for name, to in site.alerts.items()}
    trials |= {"uplink": partial(_shore, site.uplink)} if site.uplink else {}
    if isinstance(site, SiteFile) and site.console:
        trials["console"] = partial(check_console, site.console)
    if isinstance(site, SiteFile) and (site.store / DATABASE).exists():
        trials["store"] = partial(_check_store, site.store)
    with ThreadPoolExecutor(32) as threads:
        return list(threads.map(_tried, trials, trials.values()))


def _check_store(store_directory: Path) -> str:
    if messages := find_store_damage(store_directory):
        raise InputError("; ".join(messages))
    return "its saved state and log are intact"


def _tried(part: str, trial: Callable[[], str | _Limited]) -> Finding:
    try:
        result = trial()
    except KeelwatchError as error:
        return Finding(part, False, str(error))
    except OSError as error:
        return Finding(part, False, f"{error.filename or 'a file'}: {error.strerror}")
    if isinstance(result, _Limited):
        return Finding(part, True, result.text, result.warning)
    return Finding(part, True, result)


def _camera(camera: CameraSettings, picture_file: Path | None) -> _Limited:
    if camera.folder:
        text = f"the folder holds {len(listing(camera.folder)):,} pictures and videos"
        return _Limited(text, _FOLDER_GUARD_WARNING if camera.guard_m else "")
    deadline = time.monotonic() + _FIRST_PICTURE_S
    with contextlib.closing(shots(camera, reel := Reel(), None)) as stream:
        shot = next((s for s in stream if isinstance(s, Shot) or time.monotonic() > deadline), None)
    if not isinstance(shot, Shot):
        raise InputError("it answers, but sends no picture that can be decoded")
    text = f"{shot.size_wh[0]}x{shot.size_wh[1]}, {reel.codec}"
    horizon = find_horizon(shot.pixels, camera.mounting, camera.masks.values()) if camera.mounting else None
    if camera.mounting:
        text += "; the horizon is found" if horizon else "; no horizon is found"
    if picture_file:
        picture_file.write_bytes(encoded(aiming_picture(shot.pixels, camera, horizon), ".jpg"))
    frame = Frame(width=shot.size_wh[0], height=shot.size_wh[1], horizon=horizon)
    return _Limited(text, _find_ranging_warning(camera, frame))


def _find_ranging_warning(camera: CameraSettings, frame: Frame) -> str:
    if not camera.mounting:
        return ""
    if camera.guard_m:
        problem = find_guard_problem(camera.mounting, camera.guard_m, frame)
        return f"{problem}, and the watch will raise a fault" if problem else ""
    if camera.mounting.sway_deg and not frame.HasField("horizon"):
        return f"without a horizon, at sway_deg={camera.mounting.sway_deg:g} only very near vessels get a range"
    return ""


def _nmea(source: NmeaSource) -> str:
    decoder, enough = NmeaDecoder(), threading.Event()
    (timer := threading.Timer(_LISTEN_S + 1, enough.set)).start()
    heard = []
    try:
        for said in sentences(source, decoder, enough, _LISTEN_S):
            heard += [said] if said else []
    except InputError:
        if not heard:
            raise
    finally:
        timer.cancel()
    if not heard:
        raise InputError(f"it sends no position, heading or AIS; {decoder.bad_lines} lines were not NMEA 0183")
    fixes = [said for said in heard if isinstance(said, Fix)]
    position = next((f"position {fix.lat:.5f}, {fix.lon:.5f}" for fix in fixes if fix.lat is not None), "no position")
    heading = "a heading" if any(fix.heading_deg is not None for fix in fixes) else "no heading"
    stations = len({said.mmsi for said in heard if not isinstance(said, Fix)})
    return f"{position}; {heading}; AIS stations: {stations}; bad lines: {decoder.bad_lines}"


def _shore(uplink: UplinkSettings) -> str:
    """It goes no further, as enrolling would spend the invitation."""
    try:
        socket.create_connection(host_and_port(uplink.shore), uplink.patience_s).close()
    except OSError as error:
        raise InputError(f"{uplink.shore} cannot be reached: {error.strerror or error}") from error
    return f"{uplink.shore} takes connections"


def _alert(site: Watched, destination: Destination, *, send: bool) -> str:
    deliver = sender(destination)
    if not send:
        return "not tried; --send-alerts sends it a test"
    test = {"type": "test", "id": f"test-{now_us()}", "site": site.name, "observed_at": utc_text(now_us())}
    deliver(Message(str(test["id"]), orjson.dumps(test | {"severity": "info", "text": "This is a test."})))
    return "it took a test message"
