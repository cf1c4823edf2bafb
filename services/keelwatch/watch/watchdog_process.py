"""The embedded watch's watchdog: a child process that outlives a killed or stopped watch.

The parent sends the settings over the child's standard input, and then an empty message for each heartbeat. The child
leaves its faults in a spool directory, from which the parent, or its successor, copies them into the log.
"""

import contextlib
import io
import logging
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from functools import partial
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from pathlib import Path

from google.protobuf.message import DecodeError

from keelwatch.core.errors import InputError, StoreError
from keelwatch.core.files import write_once
from keelwatch.core.health import Health
from keelwatch.core.messages_pb2 import Event
from keelwatch.core.site_faults import get_record_id
from keelwatch.watch.watchdog import HEARTBEAT_INTERVAL_S, Watchdog, WatchedSite

_SPOOL_DIRECTORY = "watchdog"
_SPOOL_SUFFIX = ".event"
_POLL_INTERVAL_S = 0.2
_DELIVERY_TIMEOUT_S = 10
"""After the watch has exited. systemd restarts it only once this process has ended too."""
_DRAIN_S = 2
_MIN_RESTART_INTERVAL_S = 5
log = logging.getLogger(__name__)


class _WatchdogChild:
    def __init__(self, site: WatchedSite, spool_directory: Path) -> None:
        reader, self._writer = Pipe(duplex=False)
        with reader:
            # In a session of its own, so that a signal to the watch's process group does not reach it.
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__],
                stdin=reader.fileno(),
                stdout=subprocess.DEVNULL,
                start_new_session=True,
            )
        self.started_at = time.monotonic()
        self.send((site, spool_directory))

    def send(self, message: object) -> None:
        with contextlib.suppress(BrokenPipeError):  # `is_running` shows that it has exited
            self._writer.send(message)

    def is_running(self) -> bool:
        if self._process.poll() is not None:
            return False
        return os.waitid(os.P_PID, self._process.pid, os.WEXITED | os.WSTOPPED | os.WNOHANG | os.WNOWAIT) is None

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()
        self._writer.close()


@contextlib.contextmanager
def run_watchdog(
    site: WatchedSite,
    store_directory: Path,
    is_running: Callable[[], bool],
    write_events: Callable[[list[Event]], None],
) -> Iterator[None]:
    """Keep a watchdog process that gets heartbeats while `is_running`. Only leaving without an exception disarms it."""
    spool_directory = store_directory / _SPOOL_DIRECTORY
    stopping = threading.Event()
    child = _WatchdogChild(site, spool_directory)

    def send_heartbeats() -> None:
        nonlocal child
        while not stopping.wait(HEARTBEAT_INTERVAL_S):
            if not child.is_running() and time.monotonic() - child.started_at >= _MIN_RESTART_INTERVAL_S:
                log.warning("the watchdog process has stopped, and is restarted")
                child.kill()
                with contextlib.suppress(OSError):  # out of memory or processes: it is tried again
                    child = _WatchdogChild(site, spool_directory)
            if is_running() and child.is_running():
                child.send(None)
                _record_spooled_events(spool_directory, write_events)

    thread = threading.Thread(target=send_heartbeats, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        thread.join(_DRAIN_S)
    child.kill()


def _record_spooled_events(spool_directory: Path, write_events: Callable[[list[Event]], None]) -> None:
    for path in sorted(spool_directory.glob(f"*{_SPOOL_SUFFIX}")):
        with contextlib.suppress(StoreError, OSError):  # it is tried again, and a repeat adds no record
            try:
                write_events([Event.FromString(path.read_bytes())])
            except (DecodeError, InputError) as error:
                log.error("%s is kept aside, as it cannot be recorded: %s", path, error)
                path.rename(path.with_suffix(".damaged"))
            else:
                path.unlink()


def _spool_events(spool_directory: Path, events: list[Event]) -> None:
    try:
        spool_directory.mkdir(mode=0o700, exist_ok=True)
        for event in events:
            path = spool_directory / f"{event.at.epoch}-{get_record_id(event)}{_SPOOL_SUFFIX}"
            write_once(path, io.BytesIO(event.SerializeToString()))
    except OSError as error:
        raise StoreError(f"{spool_directory}: {error.strerror}") from error


def _run_child() -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # systemd sends it to every process of a unit whose watch has died
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    parent: Connection[object, tuple[WatchedSite, Path]] = Connection(sys.stdin.fileno(), writable=False)
    site, spool_directory = parent.recv()
    watchdog = Watchdog(site)
    threads = Health()
    for worker in watchdog.get_workers(partial(_spool_events, spool_directory), threads.stopping):
        threads.spawn(worker)
    with contextlib.suppress(EOFError):
        while not threads.stopping.is_set():
            if parent.poll(_POLL_INTERVAL_S):
                parent.recv()
                watchdog.record_heartbeat()
            watchdog.check_timeout("the watch's process does not respond")
    if not threads.stopping.is_set():
        watchdog.raise_fault("the watch's process has exited unexpectedly")
    deadline = time.monotonic() + _DELIVERY_TIMEOUT_S
    while watchdog.has_pending_alerts() and time.monotonic() < deadline:
        time.sleep(_POLL_INTERVAL_S)
    threads.stopping.set()
    threads.wait(_DRAIN_S)


if __name__ == "__main__":
    _run_child()
