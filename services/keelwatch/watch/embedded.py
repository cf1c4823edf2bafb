"""Runs a site's watch and its analysis in this one process."""

import contextlib
import fcntl
import logging
import os
import shutil
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import orjson

from keelwatch.core.clock import now_us
from keelwatch.core.errors import ModelError, StoreError
from keelwatch.core.failures import GuardedStage
from keelwatch.core.messages_pb2 import Event, Gap, Report
from keelwatch.core.picture import Picture
from keelwatch.core.site_faults import build_rejected_record_fault, get_record_id
from keelwatch.dehaze.stage import Dehaze
from keelwatch.detect.card import Model
from keelwatch.detect.detector import Detector
from keelwatch.detect.engine import OpenVinoEngine
from keelwatch.dri.stage import Dri
from keelwatch.evidence.record import Record
from keelwatch.incidents.stage import Incidents
from keelwatch.runtime.guard import detect_or_skip
from keelwatch.runtime.models import Look
from keelwatch.runtime.site_store import SiteStore
from keelwatch.signer.stage import Signer
from keelwatch.store.log import LogWriter
from keelwatch.store.marks import Mark, write_mark
from keelwatch.thermal.stage import Thermal
from keelwatch.watch.alert_payload import build_alert
from keelwatch.watch.lane import Work
from keelwatch.watch.saved_state import BASELINES_CODEC, BASELINES_MARK, STATE_CODEC, STATE_MARK
from keelwatch.watch.settings import SiteFile
from keelwatch.watch.station import Premises, Station

_SAVE_EVERY_S = 60
_REJECTION_FAULT_INTERVAL_S = 60
_MOST_UNSTORED = 100_000
_BALLAST_BYTES, _NEARLY_FULL_BYTES = 16 * 2**20, 2**20
log = logging.getLogger(__name__)


class Embedded:
    """The stages' state commits with the records that it gave, so after any crash the same incidents go on."""

    def __init__(self, site: SiteFile, store: SiteStore, told: Callable[[dict[str, Any]], None]) -> None:
        self._site, self._store, self._models = site, store, site.models.loaded()
        self.lanes = len(os.sched_getaffinity(0))
        key = store.key()
        self.origin, self._signer, self._writer = key.verifier.name, Signer(key), LogWriter(store.database, key)
        self._unstored: list[Record] = []
        self._saved_at = time.monotonic()
        self._next_rejection_fault_at = 0.0
        self._lock = threading.Lock()
        premises = Premises(self.origin, store.database, store.blobs, site.analysis, self._models)
        self.station = Station(site, premises, told)
        # After the station, which has moved any damaged state aside.
        self._saved = STATE_CODEC.validate_json(Mark(store.database, self.origin, STATE_MARK).load() or b"{}")
        self._dri = GuardedStage(Dri(site.analysis))
        self._incidents = Incidents(site.analysis, self._saved.incidents)

    def worker(self, kinds: set[str]) -> Work:
        analysis = self._site.analysis
        look = Look({kind: self._models[kind] for kind in kinds}, _one_threaded, analysis)
        dehaze = Dehaze(analysis.dehaze)

        def work(picture: Picture, perishable: bool) -> None:
            try:
                detect_or_skip(picture, dehaze, look)
            except ModelError as error:
                if not perishable:  # the file is tried again
                    raise
                _as_fault(picture.report, str(error))
            self._judge(picture.report)

        return work

    def hold_worker(self) -> Work:
        mark = Mark(self._store.database, self.origin, BASELINES_MARK)
        thermal, save_at = Thermal(BASELINES_CODEC.validate_json(mark.load() or b"{}")), 0.0

        def work(picture: Picture, perishable: bool) -> None:
            nonlocal save_at
            try:
                reports = thermal.process(picture.report)
            except Exception as error:  # whatever one hold's readings do, the cameras must go on
                log.exception("%s cannot be judged", picture.report.at.sensor)
                reports = [_as_fault(picture.report, f"its readings cannot be judged: {type(error).__name__}")]
            for report in reports:
                self._judge(report)
            # Readings that a crash keeps out of the baseline are read again from their files.
            if picture.report.HasField("end") or (picture.report.hold.looks and time.monotonic() >= save_at):
                save_at = time.monotonic() + _SAVE_EVERY_S
                with contextlib.suppress(StoreError):
                    mark.save(BASELINES_CODEC.dump_json(thermal.state))

        return work

    def write(self, events: list[Event]) -> None:
        _trim_ballast(self._store.folder)
        with self._lock:
            if events or self._unstored or time.monotonic() - self._saved_at > _SAVE_EVERY_S:
                self._commit(self._signed(events))

    def _judge(self, report: Report) -> None:
        station = self.station
        with self._lock:
            events = [event for tracked in self._dri.process(report) for event in self._incidents.process(tracked)]
            records = self._sign_or_report(events)
            for event in events:  # before the commit, which may block
                if event.kind.startswith("incident.") and get_record_id(event) in records:
                    station.dispatch.delivery.expect_event(event)
            self._store_or_send(list(records.values()))
        station.monitor.record_result(report.at.sensor, report.probe)
        station.situation.saw(report)
        for event in events:
            if event.wants_picture:
                station.archive.ask(event)

    def _sign_or_report(self, events: list[Event]) -> dict[str, Record]:
        """Return the records by id. An event that cannot be signed is a fault, and stops no other."""
        records = {}
        for event in events:
            try:
                record = self._signer.record(event, now_us())
                records[record.id] = record
            except Exception as error:  # noqa: BLE001 - raised as a fault
                if time.monotonic() >= self._next_rejection_fault_at:
                    self._next_rejection_fault_at = time.monotonic() + _REJECTION_FAULT_INTERVAL_S
                    self.station.faults.publish(build_rejected_record_fault(event, error))
        return records

    def _store_or_send(self, records: list[Record]) -> None:
        was_failing = bool(self._unstored)
        self._unstored += records
        if len(self._unstored) > _MOST_UNSTORED:
            log.error("the store has failed for so long that records other than incidents' are given up")
            self._unstored = [record for record in self._unstored if record.incident][-_MOST_UNSTORED // 2 :]
        if records and not was_failing:
            with contextlib.suppress(StoreError):  # housekeeping tries again, and raises the fault
                self._commit([])
        for record in records if self._unstored else ():
            if record.kind.startswith("incident."):
                alert = build_alert(self._site.name, orjson.loads(record.leaf), record.disclosures)
                self.station.dispatch.delivery.send_from_memory(alert)

    def _signed(self, events: list[Event]) -> list[Record]:
        return [self._signer.record(event, now_us()) for event in events]

    def _commit(self, more: list[Record]) -> None:
        with self._store.database.writing(self.origin) as connection:
            self._writer.append_within(connection, self._unstored + more)
            write_mark(connection, self.origin, STATE_MARK, STATE_CODEC.dump_json(self._saved))
        self._unstored, self._saved_at = [], time.monotonic()


def _as_fault(report: Report, reason: str) -> Report:
    report.gap.CopyFrom(Gap(reason=reason, frames=1, fault=True))
    return report


def _one_threaded(model: Model) -> Detector:
    return Detector(model, OpenVinoEngine(model, threads=1))


def _trim_ballast(store: Path) -> None:
    """Room that is given up when something else fills the disk, so that the fault and the removals can be recorded."""
    with contextlib.suppress(OSError):
        path, free = store / "ballast", shutil.disk_usage(store).free
        if free < _NEARLY_FULL_BYTES:
            path.unlink()
        elif free > 2 * _BALLAST_BYTES:
            with path.open("xb") as file:
                os.posix_fallocate(file.fileno(), 0, _BALLAST_BYTES)


@contextlib.contextmanager
def sole_watch(site: SiteFile, told: Callable[[dict[str, Any]], None]) -> Iterator[Embedded]:
    _trim_ballast(site.store)
    store = SiteStore.open(site.store, create=True)
    with contextlib.closing(store.database), (store.folder / "watch.lock").open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise StoreError(f"another watch is already running on {store.folder}") from None
        yield Embedded(site, store, told)
