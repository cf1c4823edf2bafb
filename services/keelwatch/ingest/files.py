"""Plays a picture, scene or video file into a run."""

import io
import os
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from keelwatch.core.errors import InputError
from keelwatch.core.ids import digest_of
from keelwatch.core.messages_pb2 import Still
from keelwatch.core.picture import Picture, encoded, shrunk
from keelwatch.ingest.folders import STILL_SUFFIXES, VIDEO_SUFFIXES, open_input
from keelwatch.ingest.run import Run
from keelwatch.ingest.stills import decode_still, is_scene, is_still, read_limited


def is_video(path: Path, file: IO[bytes]) -> bool:
    suffix = path.suffix.lower()
    return suffix in VIDEO_SUFFIXES or not (suffix in STILL_SUFFIXES or is_still(_head(file)) or is_scene(_head(file)))


def _head(file: IO[bytes]) -> bytes:
    return os.pread(file.fileno(), 64, 0)


class FilePlayer:
    """`working_side` is the longest side that the detector can use."""

    def __init__(self, run: Run, working_side: int) -> None:
        self._run = run
        self._working_side = run.settings.sensor.kept_side(working_side)
        self.duration_s = 0.0

    def play(self, path: Path) -> Iterator[Picture]:
        """A damaged video gives what it can and is closed on the record before the error is raised."""
        with open_input(path) as file:
            if self._run.settings.sensor.kind == "satellite" and is_scene(_head(file)):
                yield from self._scene(path, file)
            elif is_video(path, file):
                yield from self._video(file)
            else:
                yield self.still(read_limited(file))

    def still(self, content: bytes) -> Picture:
        pixels = decode_still(content)
        digest = self._run.originals.keep(io.BytesIO(content))
        size_wh, working = (pixels.shape[1], pixels.shape[0]), shrunk(pixels, self._working_side)
        return self._run.frame(0, size_wh, working, lambda: pixels, Still(file=digest, evidence=digest))

    def frame(self, content: bytes, time_s: float) -> Picture:
        """A camera's frame that arrives as an encoded picture."""
        pixels = decode_still(content)
        return self._run.frame(time_s, (pixels.shape[1], pixels.shape[0]), shrunk(pixels, self._working_side), content)

    def _scene(self, path: Path, file: IO[bytes]) -> Iterator[Picture]:
        from keelwatch.ingest.scene import open_scene  # noqa: PLC0415 - GDAL is slow to load

        with open_scene(path) as scene:
            still = Still(
                file=digest_of(file), evidence=self._run.originals.keep(io.BytesIO(encoded(scene.overview, ".jpg")))
            )
            yield self._run.frame(0, (scene.width, scene.height), scene, lambda: scene.overview, still)

    def _video(self, file: IO[bytes]) -> Iterator[Picture]:
        from keelwatch.ingest.video import open_video  # noqa: PLC0415 - so is FFmpeg

        fps, footage = self._run.settings.sensor.fps, digest_of(file)
        with open_video(file) as video:
            self.duration_s = video.duration_s
            reported = 0
            for frame in video.frames(None if fps == "all" else fps):
                if not self._run.step:
                    yield self._run.start(footage)
                if video.damaged_frames > reported:
                    yield self._run.gap("frames could not be decoded", video.damaged_frames - reported)
                    reported = video.damaged_frames
                yield self._run.frame(
                    frame.time_s, frame.size_wh, frame.pixels(self._working_side, video.scaler), frame.pixels
                )
            damage = video.damage()
            yield self._run.end(damage or "the footage ended", final=not self._run.settings.sensor.role)
            if damage:
                raise InputError(damage)
