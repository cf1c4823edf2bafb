"""Pictures and reports as they travel: compressed, by reference when large, and checked on arrival."""

import contextlib
import io
import math
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from keelwatch.core.arrays import Pixels
from keelwatch.core.errors import InputError
from keelwatch.core.messages_pb2 import Event, Report
from keelwatch.core.picture import Picture, encoded
from keelwatch.dehaze.veil import recover
from keelwatch.detect.card import LABELS
from keelwatch.ingest.stills import decode_still
from keelwatch.services.bus import Bus, Letter, letter
from keelwatch.services.topics import EVENTS, FRAMES, STILLS, Lane, Topic
from keelwatch.services.wire_pb2 import Parcel
from keelwatch.store.blobs import Blobs

_LARGEST_INLINE_BYTES = 900_000


def _pack(parcel: Parcel, pixels: Pixels, transit: Blobs) -> None:
    """A still travels without loss, so that it is judged exactly as `scan` would judge it."""
    image = encoded(pixels, ".png" if parcel.report.HasField("still") else ".jpg", 95, full_colour=True)
    if len(image) > _LARGEST_INLINE_BYTES:
        parcel.image_blob = transit.put(io.BytesIO(image))
    else:
        parcel.image = image


def send_picture(bus: Bus, transit: Mapping[Lane, Blobs], picture: Picture, *, perishable: bool) -> None:
    lane = STILLS if picture.report.HasField("still") else FRAMES
    parcel = Parcel(report=picture.report, perishable=perishable)
    if isinstance(picture.pixels, np.ndarray):
        _pack(parcel, picture.pixels, transit[lane])
    elif picture.pixels is not None:
        with picture.pixels.path.open("rb") as file:
            parcel.scene_blob = transit[lane].put(file)
    bus.send([parcel_letter(lane.raw, parcel)])


@contextlib.contextmanager
def unpacked(parcel: Parcel, transit: Blobs) -> Iterator[Picture]:
    match parcel.WhichOneof("picture"):
        case "image":
            yield Picture(parcel.report, _pixels(parcel, parcel.image))
        case "image_blob":
            with transit.open(parcel.image_blob) as file:
                yield Picture(parcel.report, _pixels(parcel, file.read()))
        case "scene_blob":
            from keelwatch.ingest.scene import open_scene  # noqa: PLC0415 - GDAL is slow to load

            with transit.open(parcel.scene_blob) as file, open_scene(Path(file.name)) as scene:
                yield Picture(parcel.report, scene)
        case _ if parcel.report.HasField("frame"):
            raise InputError("the frame has no picture")
        case _:
            yield Picture(parcel.report)


def _pixels(parcel: Parcel, image: bytes) -> Pixels:
    pixels = decode_still(image)
    if not parcel.passed:
        return pixels
    passed = np.array(parcel.passed, np.float32).reshape(math.isqrt(len(parcel.passed)), -1)
    return recover(pixels, passed, np.array(parcel.airlight, np.float32))


def parcel_letter(topic: Topic, parcel: Parcel) -> Letter:
    """Keyed by sensor, so that a camera stays in order."""
    at = parcel.report.at
    spread = f" {at.epoch}" if parcel.report.HasField("still") else ""  # stills have no order to keep
    return letter(topic, f"{at.origin} {at.sensor}{spread}", parcel.SerializeToString())


def report_letter(topic: Topic, report: Report) -> Letter:
    """Keyed by site, where its sensors meet."""
    return letter(topic, report.at.origin, report.SerializeToString())


def build_event_message(event: Event) -> Letter:
    """Build the message that takes an event to the signer."""
    return letter(EVENTS, event.at.origin, event.SerializeToString())


def send_events(bus: Bus, events: list[Event]) -> None:
    """Send events to the signer, and return once Kafka holds them."""
    bus.send([build_event_message(event) for event in events])


def checked(report: Report) -> Report:
    """Refuse what would spoil a stage's saved state."""
    at, frame = report.at, report.frame
    if not (at.origin and at.sensor and at.step and report.WhichOneof("what") and math.isfinite(at.time_s)):
        raise InputError("the report has no position or no content")
    if report.HasField("frame") and not (frame.width and frame.height):
        raise InputError("the frame has no size")
    for things in (frame.detections, frame.tracks, frame.lost, report.end.lost):
        for thing in things:
            if (
                thing.label not in LABELS
                or len(thing.xyxy) != 4
                or not np.isfinite([*thing.xyxy, thing.confidence]).all()
            ):
                raise InputError("a detection has an unknown label or no proper box")
    return report
