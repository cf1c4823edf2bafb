"""One site's watch, short of the analysis itself, which the runner supplies."""

import logging
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

import orjson

from keelwatch.core.errors import BrokerError, InputError, StoreError
from keelwatch.core.health import Health
from keelwatch.core.hold_settings import HoldSettings
from keelwatch.core.messages_pb2 import Event
from keelwatch.core.picture import Picture
from keelwatch.core.settings import Analysis
from keelwatch.detect.card import Model
from keelwatch.detect.detector import working_side
from keelwatch.ingest.archive import Archive
from keelwatch.ingest.camera import Camera
from keelwatch.ingest.hold_watch import HoldWatch
from keelwatch.ingest.navigator import Navigator
from keelwatch.ingest.run import Run
from keelwatch.ingest.watched_folder import WatchedFolder
from keelwatch.store.blobs import Blobs
from keelwatch.store.database import Database
from keelwatch.store.log_loss import build_unrecorded_loss_events
from keelwatch.store.marks import SITUATION, Mark
from keelwatch.uplink.uplink import Uplink
from keelwatch.watch.dispatch import Dispatch
from keelwatch.watch.fault_recorder import FaultRecorder
from keelwatch.watch.fault_recovery import FaultRecovery
from keelwatch.watch.housekeeping import Housekeeping
from keelwatch.watch.lane import Lane, Work
from keelwatch.watch.liveness import LivenessMonitor, get_timeouts
from keelwatch.watch.retention import Storekeeper
from keelwatch.watch.saved_state import quarantine_damaged_state
from keelwatch.watch.settings import ALERTS, NAVIGATION, STORAGE, UPLINK, Watched
from keelwatch.watch.shore_link import ShoreLink
from keelwatch.watch.situation import Situation
from keelwatch.watch.supervisor import FaultSupervisor

_SENSORS_DRAIN_S, _WORK_DRAIN_S, _RESTART_S = 10, 4, 5
_SUPERVISION_INTERVAL_S = 0.25
log = logging.getLogger(__name__)


class Runner(Protocol):
    lanes: int
    """How many workers the cameras are spread over."""

    def worker(self, kinds: set[str]) -> Work:
        """For one thread, and for pictures from these kinds of sensor."""

    def hold_worker(self) -> Work:
        """For one thread, and for every report of the holds."""

    def write(self, events: list[Event]) -> None:
        """Returns once they are durable."""


@dataclass(frozen=True)
class Premises:
    origin: str
    database: Database
    blobs: Blobs
    analysis: Analysis
    models: Mapping[str, Model]
    """By kind of sensor."""


class Station:
    def __init__(self, site: Watched, premises: Premises, told: Callable[[dict[str, Any]], None]) -> None:
        self._site, self._premises = site, premises
        origin, database = premises.origin, premises.database
        self._damage_faults = quarantine_damaged_state(database, origin)
        self._before = orjson.loads(Mark(database, origin, SITUATION).load() or b"{}")
        self._storekeeper = Storekeeper(origin, site.retention, database, premises.blobs)
        self.archive = Archive(self._storekeeper.keep)
        self.dispatch = Dispatch(origin, site, database, told)
        self.monitor = LivenessMonitor()
        self.situation = Situation(origin, site, self._before, self.monitor)
        self.faults = FaultRecorder(self.dispatch.delivery.send_event)
        self.supervisor = FaultSupervisor(origin, self.monitor, self.faults.publish, premises.analysis.recover_s)
        self._link: ShoreLink | None = None
        self._sensors, self._lanes, self._backstage, self._post = Health(), Health(), Health(), Health()

    def run(self, runner: Runner, stopping: threading.Event) -> None:
        """Stops from the front, so that what the sensors said last is still recorded and told."""
        premises, groups = self._premises, (self._sensors, self._lanes, self._backstage, self._post)
        house = Housekeeping(
            premises.origin, premises.database, runner.write, self.dispatch, self._storekeeper, self.situation
        )
        try:
            self._start_supervision(runner)
            plain = self._lane(runner.worker(set()))
            self._retire(set(self._before.get("sensors", ())) - set(self._site.sensors()), runner.worker(set()))
            self._start_cameras(runner)
            self._start_holds(runner)
            self._start_navigation(plain)
            self._start_uplink(runner, plain)
            self._spawn_ticking(STORAGE, partial(_condition, house.storage_problem), plain)
            if self._site.alerts:
                self._spawn_ticking(ALERTS, partial(_condition, house.alerts_problem), plain)
            for duty in (partial(self._answer, runner), partial(house.run, self._before.get("at")), house.tidy):
                self._backstage.spawn(partial(duty, self._backstage.stopping))
            while not (stopping.wait(0.2) or any(group.stopping.is_set() for group in groups)):
                pass
        finally:
            for group in groups:
                group.stopping.set()
                group.wait(_SENSORS_DRAIN_S if group is self._sensors else _WORK_DRAIN_S)

    def has_camera(self, name: str) -> bool:
        return name in self._site.cameras

    def uplink_failing_s(self) -> float:
        return self._link.failing_s() if self._link else 0

    def _start_supervision(self, runner: Runner) -> None:
        """Started first, and each in its own thread, as any of the others may block on a stage or a server."""
        premises = self._premises
        stopping = self._backstage.stopping
        for event in (*build_unrecorded_loss_events(premises.database, premises.origin), *self._damage_faults):
            self.faults.publish(event)
        for worker in self.dispatch.delivery.get_workers(self._post.stopping):
            self._post.spawn(worker)
        recovery = FaultRecovery(
            premises.origin,
            premises.database,
            self._site.sensors(),
            premises.analysis,
            self.supervisor.opened_incidents,
        )
        self._backstage.spawn(partial(self._supervise, stopping))
        self._backstage.spawn(partial(self.faults.run, runner.write, stopping))
        self._backstage.spawn(partial(recovery.run, self._is_healthy, self.faults.publish, stopping))

    def _supervise(self, stopping: threading.Event) -> None:
        while not stopping.wait(_SUPERVISION_INTERVAL_S):
            self.supervisor.check_conditions()
            self.dispatch.delivery.send_overdue()

    def _is_healthy(self) -> bool:
        has_results = all(self.monitor.has_result(name) for name in self._site.sensors())
        return has_results and not self.monitor.find_stalled_sensors()

    def _start_cameras(self, runner: Runner) -> None:
        cameras, premises = self._site.cameras, self._premises
        streams = sorted((name for name in cameras if cameras[name].url), key=lambda n: cameras[n].on_record.far)
        lanes: dict[str, Lane] = {}
        for share in filter(None, (streams[first :: runner.lanes] for first in range(runner.lanes))):
            lanes |= dict.fromkeys(share, self._lane(runner.worker({cameras[name].kind for name in share})))
        for name, camera in cameras.items():
            new_run, side = partial(self._run, name), working_side(premises.models[camera.kind])
            if camera.url:
                self._spawn(name, Camera(camera, new_run, self.archive, side).pictures, lanes[name].offer)
            else:  # a file is never dropped, and a large one must hold up no camera
                memory, work = Mark(premises.database, premises.origin, f"files {name}"), runner.worker({camera.kind})
                self._spawn(name, WatchedFolder(camera, new_run, memory, side).pictures, partial(_unhurried, work))

    def _start_navigation(self, lane: Lane) -> None:
        if settings := self._site.navigation:
            navigator = Navigator(settings)
            for source in settings.sources:
                self._sensors.spawn(partial(navigator.listen, source, self._sensors.stopping))
            self._spawn_ticking(NAVIGATION, navigator.reports, lane)

    def _start_holds(self, runner: Runner) -> None:
        if self._site.holds:
            lane = self._lane(runner.hold_worker())
            for name, settings in self._site.holds.items():
                self._spawn_ticking(name, _HoldSensor(settings).reports, lane)

    def _start_uplink(self, runner: Runner, lane: Lane) -> None:
        if settings := self._site.uplink:
            premises = self._premises
            link = self._link = ShoreLink(
                partial(Uplink, settings, premises.database, premises.blobs, premises.origin, runner.write)
            )
            self._sensors.spawn(partial(link.run, self._sensors.stopping))
            self._spawn_ticking(UPLINK, partial(_condition, link.problem), lane)

    def _lane(self, work: Work) -> Lane:
        lane = Lane(work)
        self._lanes.spawn(partial(lane.run, self._lanes.stopping))
        return lane

    def _run(self, name: str) -> Run:
        settings = self._site.build_signed_settings(name, self._premises.analysis, self._premises.models)
        return Run(self._premises.origin, name, settings, self.archive.files)

    def _retire(self, names: set[str], work: Work) -> None:
        for name in sorted(names):
            work(self._run(name).end("it was taken out of the site's settings", retired=True), False)

    def _spawn(
        self, name: str, source: Callable[[threading.Event], Iterator[Picture]], send: Callable[[Picture], None]
    ) -> None:
        def submit(picture: Picture) -> None:
            self.monitor.record_submission(picture.report)
            send(picture)

        def keep_going() -> None:
            stopping, failed = self._sensors.stopping, False
            while not stopping.wait(_RESTART_S * failed):
                try:
                    for picture in source(stopping):
                        if picture.pixels is not None:
                            picture.report.frame.suppressed_zones.extend(self.dispatch.suppressed_zones(name))
                            self.situation.glimpse(picture)
                        submit(picture)
                except Exception as error:  # whatever one sensor does, the others must go on
                    if not failed:
                        log.exception("%s failed, and is opened afresh", name)
                    failed = True
                    run = self._run(name)
                    submit(run.start())
                    submit(run.gap(f"it failed: {type(error).__name__}", 0, fault=True))

        self.monitor.add_sensor(name, get_timeouts(self._site.cameras.get(name)))
        self._sensors.spawn(keep_going)

    def _spawn_ticking(self, name: str, reports: Callable[[Run], Iterable[Picture]], lane: Lane) -> None:
        def source(stopping: threading.Event) -> Iterator[Picture]:
            run = self._run(name)
            return run.ticking(stopping, lambda: reports(run))

        self._spawn(name, source, lane.offer)

    def _answer(self, runner: Runner, closing: threading.Event) -> None:
        unwritten: list[Event] = []
        last_round = False
        while not last_round:
            last_round = closing.is_set()
            unwritten += self.archive.answers(0.2)
            try:
                if unwritten:
                    runner.write(unwritten)
                unwritten = []
            except StoreError, BrokerError:
                closing.wait(1)


class _HoldSensor:
    """A hold whose files are wrong is a fault until they are mended, and keeps no other sensor from starting."""

    def __init__(self, settings: HoldSettings) -> None:
        self._settings = settings
        self._watch: HoldWatch | None = None

    def reports(self, run: Run) -> list[Picture]:
        try:
            self._watch = self._watch or HoldWatch(self._settings)
        except InputError as error:
            return [run.gap(str(error), 0, fault=True)]
        pictures = self._watch.read_reports(run)
        if not pictures:  # readings may be minutes apart, and a stopped stage must be noticed sooner
            pictures = [run.alive()]
            pictures[0].report.alive.is_probe_only = True
        return pictures


def _condition(problem: Callable[[], str], run: Run) -> Iterator[Picture]:
    """A part of the watch itself reports as a sensor does, and so has heartbeats and faults."""
    yield run.gap(text, 0, fault=True) if (text := problem()) else run.alive()


def _unhurried(work: Work, picture: Picture) -> None:
    work(picture, False)
