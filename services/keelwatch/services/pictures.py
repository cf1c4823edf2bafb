"""The work of the dehaze and detect services on one parcel, whichever lane it came by."""

from collections.abc import Callable

from keelwatch.core.errors import ModelError, StoreError
from keelwatch.core.messages_pb2 import Gap
from keelwatch.core.settings_match import flag_mismatch
from keelwatch.dehaze.stage import Dehaze
from keelwatch.detect.card import Model
from keelwatch.detect.detector import Detector
from keelwatch.detect.engine import OpenVinoEngine
from keelwatch.runtime.models import Look
from keelwatch.services.bus import Bus, Letter
from keelwatch.services.config import Config
from keelwatch.services.metrics import DROPPED, LATENCY, WORK, age_s
from keelwatch.services.parcels import checked, parcel_letter, report_letter, unpacked
from keelwatch.services.reader import Received
from keelwatch.services.stores import open_blobs
from keelwatch.services.topics import DETECTIONS, Lane
from keelwatch.services.wire_pb2 import Parcel
from keelwatch.store.blobs import Blobs

type Work = Callable[[Parcel], None]


def transit_store(config: Config, lane: Lane) -> Blobs:
    return open_blobs(config, f"transit/{lane.raw.name}")


def _dehazing(config: Config, transit: Blobs) -> Work:
    stage = Dehaze(config.analysis.dehaze)

    def work(parcel: Parcel) -> None:
        flag_mismatch(parcel.report.frame, config.analysis)
        if parcel.scene_blob or (parcel.report.HasField("frame") and not stage.applies(parcel.report.frame)):
            return
        with unpacked(parcel, transit) as picture:
            if veil := stage.measure(picture):
                parcel.airlight[:], parcel.passed[:] = veil.light.tolist(), veil.passed.ravel().tolist()

    return work


def _detecting(config: Config, transit: Blobs) -> Work:
    def detector(model: Model) -> Detector:
        if config.triton:
            from keelwatch.services.triton import TritonEngine  # noqa: PLC0415 - only where it is used

            return Detector(model, TritonEngine(model, config.triton))
        return Detector(model, OpenVinoEngine(model))

    look = Look(config.models.loaded(), detector, config.analysis)

    def work(parcel: Parcel) -> None:
        with unpacked(parcel, transit) as picture:
            look.process(picture)

    return work


class PictureWorker:
    def __init__(self, config: Config, bus: Bus, lane: Lane) -> None:
        self._bus, self._lane, self._stale_s = bus, lane, config.stale_s
        self._detects = bus.service == "detect"
        self.source = lane.clear if self._detects else lane.raw
        self._work = (_detecting if self._detects else _dehazing)(config, transit_store(config, lane))

    def letters(self, key: bytes | None, value: bytes | None) -> list[Letter]:
        """What to send on. A frame that cannot be analysed goes on as a gap; a still waits out an outage."""
        stage = self._bus.service
        try:
            parcel = Parcel.FromString(value or b"")
            report = checked(parcel.report)
        except Exception as error:  # noqa: BLE001 - whatever a message does, it must not stop the others
            return [self._bus.dead_letter(self.source, key, value, error)]
        if parcel.perishable and report.HasField("frame") and age_s(report.at) > self._stale_s:
            return [self._gap(parcel, "stale", "the frames went stale before their turn")]
        try:
            with WORK.labels(stage).time():
                self._work(parcel)
            onward = self._onward(parcel)
        except (ModelError, StoreError) as error:
            fault = self._gap(parcel, "fault", str(error), fault=True)
            if report.HasField("still"):
                self._bus.send([fault])
                raise
            return [fault]
        except Exception as error:  # noqa: BLE001
            return [
                self._bus.dead_letter(self.source, key, value, error),
                self._gap(parcel, "unreadable", "the picture could not be read", failed=True),
            ]
        LATENCY.labels(stage).observe(age_s(report.at))
        return [onward]

    def handle(self, partition: int, messages: list[Received]) -> int:
        self._bus.send([letter for message in messages for letter in self.letters(message.key, message.value)])
        return messages[-1].offset + 1

    def save(self, partitions: set[int]) -> None:
        """There is no state to save."""

    def _onward(self, parcel: Parcel) -> Letter:
        if self._detects:
            return report_letter(DETECTIONS, parcel.report)
        return parcel_letter(self._lane.clear, parcel)

    def _gap(self, parcel: Parcel, cause: str, reason: str, *, fault: bool = False, failed: bool = False) -> Letter:
        DROPPED.labels(self._bus.service, cause).inc()
        parcel.ClearField("picture")
        parcel.report.gap.CopyFrom(Gap(reason=reason, frames=1, fault=fault, failed=failed))
        return self._onward(parcel)
