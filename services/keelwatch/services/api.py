"""The calls of the gRPC ingest API."""

import contextlib
import hashlib
import math
import re
import tempfile
from collections.abc import Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, NoReturn

import grpc

from keelwatch.core.errors import BrokerError, InputError, StoreError
from keelwatch.core.ids import EVENTS_A_STEP, record_id, sha256
from keelwatch.core.messages_pb2 import Modality
from keelwatch.core.picture import Picture
from keelwatch.core.settings import InForce, SensorSettings
from keelwatch.core.settings_types import read_secret
from keelwatch.detect.detector import working_side
from keelwatch.ingest import stills
from keelwatch.ingest.files import FilePlayer
from keelwatch.ingest.originals import Originals
from keelwatch.ingest.run import Run
from keelwatch.runtime.models import describe_model
from keelwatch.services.bus import Bus
from keelwatch.services.config import Config
from keelwatch.services.metrics import DROPPED, REFUSED, WORK
from keelwatch.services.parcels import send_picture
from keelwatch.services.pictures import transit_store
from keelwatch.services.pushed_run import PushedRun, StreamAnnouncer
from keelwatch.services.topics import FRAMES, STILLS
from keelwatch.services.wire_pb2 import Chunk, PushedFrame, Receipt, Source

MAX_SCENE_BYTES = 4 * 2**30
_SHORTEST_TOKEN = 16


class IngestApi:
    def __init__(self, config: Config, bus: Bus, originals: Originals) -> None:
        self._config, self._bus, self._originals = config, bus, originals
        self._transit = {lane: transit_store(config, lane) for lane in (FRAMES, STILLS)}
        models = config.models.loaded()
        self._sides = {kind: working_side(model) for kind, model in models.items()}
        self._model_descriptions = {kind: describe_model(model) for kind, model in models.items()}
        self._live: set[PushedRun] = set()
        # Looked up by hash, so that the time taken says nothing of a token.
        self._origins: dict[str, str] = {}
        for site in config.sites:
            token = read_secret(site.token_file)
            if (
                len(token) < _SHORTEST_TOKEN
                or self._origins.setdefault(sha256(token.encode()), site.origin) != site.origin
            ):
                raise InputError(
                    f"{site.token_file}: a token must be the site's own, of {_SHORTEST_TOKEN} characters or more"
                )

    def push_frames(self, frames: Iterator[PushedFrame], context: Any) -> Iterator[Receipt]:
        origin = self._authenticate(context)
        with _refusing(context):
            first = next(frames, PushedFrame())
            run, footage = self._run(origin, first.source, self._originals), first.source.footage
            player, reason = FilePlayer(run, self._sides[run.settings.sensor.kind]), "the camera's stream broke off"
            announcer = None if footage else StreamAnnouncer(self._bus, run)
            pushed = PushedRun(
                run, partial(self._send, perishable=not footage), self._config.ingest.silent_s, announcer
            )
            pushed.report(partial(run.start, footage))
            if not footage:
                self._live.add(pushed)
            try:
                for frame in chain([first], frames):
                    refusals: list[str] = []
                    picture = pushed.report(partial(self._frame, run, player, frame, refusals))
                    yield Receipt(at=picture.report.at, refused="".join(refusals))
                reason = "the footage ended" if footage else "the camera's stream ended"
            finally:
                self._live.discard(pushed)
                pushed.close(reason, is_expected=bool(footage) or first.source.temporary)

    def tell_of_silences(self) -> None:
        for pushed in self._live.copy():
            pushed.tell_of_silence()

    def push_still(self, chunks: Iterator[Chunk], context: Any) -> Receipt:
        origin = self._authenticate(context)
        with _refusing(context), tempfile.NamedTemporaryFile() as spool:
            first = next(chunks, Chunk())
            run = self._run(origin, first.source, Originals(self._originals.keep))
            kind = run.settings.sensor.kind
            scene = kind == "satellite" and stills.is_scene(first.content)
            limit, identity = MAX_SCENE_BYTES if scene else stills.MAX_BYTES, hashlib.sha256(first.request_id.encode())
            for chunk in chain([first], chunks):
                if spool.tell() + len(chunk.content) > limit:
                    _refuse(context, grpc.StatusCode.RESOURCE_EXHAUSTED, f"the file may take {limit >> 20} MiB")
                spool.write(chunk.content)
                identity.update(chunk.content)
            spool.seek(0)
            if first.request_id:  # the same request gives the same epoch, and so the same record
                identity.update(run.settings.digest.encode())
                run.epoch = int(identity.hexdigest()[:13], 16)
            player = FilePlayer(run, self._sides[kind])
            with WORK.labels("ingest").time():
                if scene:
                    (picture,) = player.play(Path(spool.name))
                else:
                    picture = player.still(spool.read())
                self._send(picture, perishable=False)
            at = picture.report.at
            return Receipt(at=at, record=record_id(origin, at.sensor, at.epoch, at.step * EVENTS_A_STEP, "observation"))

    def _authenticate(self, context: Any) -> str:
        scheme, _, token = dict(context.invocation_metadata()).get("authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not (origin := self._origins.get(sha256(token.strip().encode()))):
            _refuse(context, grpc.StatusCode.UNAUTHENTICATED, "send a site's token as `authorization: Bearer TOKEN`")
        return origin

    def _run(self, origin: str, source: Source, originals: Originals) -> Run:
        if not re.fullmatch(r"[^\x00-\x1f\x7f]{1,200}", source.sensor):
            raise InputError("the first message must name the sensor, in 1 to 200 printable characters")
        if source.modality not in Modality.values() or not re.fullmatch("([0-9a-f]{64})?", source.footage):
            raise InputError("the source's modality is unknown, or its footage is not a SHA-256 in hex")
        sensor = SensorSettings.model_validate(
            {"kind": Modality.Name(source.modality).lower(), "fps": "all", "far": source.far}
        )
        settings = InForce(sensor=sensor, analysis=self._config.analysis, model=self._model_descriptions[sensor.kind])
        return Run(origin, source.sensor, settings, originals)

    def _frame(self, run: Run, player: FilePlayer, frame: PushedFrame, refusals: list[str]) -> Picture:
        try:
            # Confirmation counts seconds, so a clock that stood still would never let a fire alarm.
            if (
                not math.isfinite(frame.time_s)
                or frame.time_s < run.time_s
                or (frame.time_s == run.time_s and run.step > 1)
            ):
                raise InputError("time_s must start at zero or more, and rise with each frame")
            with WORK.labels("ingest").time():
                return player.frame(frame.image, frame.time_s)
        except InputError as error:
            DROPPED.labels("ingest", "unreadable").inc()
            refusals.append(str(error))
            return run.gap("the camera sent frames that could not be used", 1)

    def _send(self, picture: Picture, *, perishable: bool) -> None:
        send_picture(self._bus, self._transit, picture, perishable=perishable)


@contextlib.contextmanager
def _refusing(context: Any) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        _refuse(context, grpc.StatusCode.INVALID_ARGUMENT, str(error))
    except BrokerError, StoreError:
        _refuse(context, grpc.StatusCode.UNAVAILABLE, "it could not be stored just now; send it again")


def _refuse(context: Any, status: Any, reason: str) -> NoReturn:
    REFUSED.labels(status.name).inc()
    context.abort(status, reason)
    raise AssertionError("abort always raises")
