"""The embedded runner: every stage in one process, handing over directly."""

import logging
import time
from collections.abc import Callable
from typing import Protocol

from keelwatch.core.clock import now_us
from keelwatch.core.errors import InputError
from keelwatch.core.failures import GuardedStage
from keelwatch.core.messages_pb2 import Event, Report
from keelwatch.core.picture import Picture
from keelwatch.core.settings import Analysis
from keelwatch.dehaze.stage import Dehaze
from keelwatch.detect.card import DEFAULT_MODELS
from keelwatch.detect.detector import Detector
from keelwatch.dri.stage import Dri
from keelwatch.evidence.note import SigningKey
from keelwatch.incidents.stage import Incidents
from keelwatch.ingest.run import Run
from keelwatch.runtime.guard import detect_or_skip
from keelwatch.runtime.models import Look
from keelwatch.signer.stage import Signer
from keelwatch.store.database import Database
from keelwatch.store.log import LogWriter
from keelwatch.store.log_loss import build_unrecorded_loss_events

_LONGEST_WAIT_S = 0.5
log = logging.getLogger(__name__)


class Observer(Protocol):
    def saw(self, report: Report, events: list[Event], run: Run) -> None:
        """Called for each report. Any incident among the events is already durable."""


class Recorder:
    """Signs and stores events in batches, but an incident at once."""

    def __init__(self, database: Database, key: SigningKey, clock: Callable[[], float] = time.monotonic) -> None:
        self._signer, self._writer, self._clock = Signer(key), LogWriter(database, key), clock
        self._waiting: list[Event] = []
        self._flushed_at = clock()
        self.records = 0
        if loss_events := build_unrecorded_loss_events(database, key.verifier.name):
            log.error("the log has lost records that it had signed; that is now on its record")
            self._waiting += loss_events
            self.flush()

    def take(self, events: list[Event]) -> None:
        self._waiting += events
        if any(event.incident for event in events) or self._clock() - self._flushed_at > _LONGEST_WAIT_S:
            self.flush()

    def flush(self) -> None:
        if self._waiting:
            logged_at = now_us()
            self.records += self._writer.append([self._signer.record(event, logged_at) for event in self._waiting])
            self._waiting = []
            self._flushed_at = self._clock()


class Pipeline:
    def __init__(self, analysis: Analysis, detector: Detector, recorder: Recorder, observer: Observer) -> None:
        self._dehaze = Dehaze(analysis.dehaze)
        self._look = Look(dict.fromkeys(DEFAULT_MODELS, detector.model), lambda _: detector, analysis)
        self._dri = GuardedStage(Dri(analysis))
        self._incidents = Incidents(analysis)
        self._recorder, self._observer = recorder, observer

    def process(self, picture: Picture, run: Run) -> None:
        for report in self._dri.process(detect_or_skip(picture, self._dehaze, self._look)):
            events = self._incidents.process(report)
            self._recorder.take(events)
            if requests := [event for event in events if event.wants_picture]:  # an alarm never waits for its picture
                self._recorder.take([run.originals.answer(request) for request in requests])
            self._observer.saw(report, events, run)
            if report.gap.failed and report.HasField("still"):  # the file must not pass for one without a fire
                raise InputError(report.gap.reason)
