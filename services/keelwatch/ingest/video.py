"""Decodes a video file to upright frames, timed by its own timestamps."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, Literal

import av
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter

from keelwatch.core.arrays import Pixels
from keelwatch.core.errors import InputError
from keelwatch.core.picture import resized, size_within

MAX_PIXELS = 8192 * 4608
# Playlists and scripts are left out: FFmpeg would follow them to other files and hosts.
_CONTAINERS = "mov,matroska,avi,mpegts,mpeg,mpegvideo,flv,asf,h264,hevc,dhav,mjpeg,mpjpeg,jpeg_pipe,mxf,ogg"
_LIMITED = {"max_pixels": str(MAX_PIXELS + 2**20)}  # the size can change midway
_GUESSED_DURATION = ("mpegts", "mpeg", "mpegvideo", "dhav", "ogg")
_LONGEST_HONEST_STEP_S = 3600
_VECTORISED_FORMATS = ("yuv420p", "yuvj420p")
_ROTATION_BY_TURNS = {1: cv2.ROTATE_90_COUNTERCLOCKWISE, 2: cv2.ROTATE_180, 3: cv2.ROTATE_90_CLOCKWISE}


@dataclass(frozen=True)
class VideoFrame:
    """A decoded frame that stays in the codec's own format until somebody wants its pixels."""

    time_s: float
    raw: av.VideoFrame

    @property
    def size_wh(self) -> tuple[int, int]:
        return (self.raw.height, self.raw.width) if self._turns % 2 else (self.raw.width, self.raw.height)

    @property
    def _turns(self) -> int:
        return round(self.raw.rotation / 90) % 4

    def pixels(self, longest_side: int | None = None, scaler: VideoReformatter | None = None) -> Pixels:
        size_wh = size_within(self.raw.width, self.raw.height, longest_side)
        rgb = _convert_to_rgb(self.raw, size_wh, scaler or VideoReformatter())
        if turns := self._turns:
            return np.asarray(cv2.rotate(rgb, _ROTATION_BY_TURNS[turns]), np.uint8)
        return np.ascontiguousarray(rgb)


def _convert_to_rgb(frame: av.VideoFrame, size_wh: tuple[int, int], scaler: VideoReformatter) -> Pixels:
    """Return (height, width, 3) RGB, whose rows may be padded."""
    is_halved = (frame.width, frame.height) == (2 * size_wh[0], 2 * size_wh[1])
    # FFmpeg converts these formats much faster when it does not also scale, and OpenCV halves an image quickly.
    converted_wh = (frame.width, frame.height) if is_halved and frame.format.name in _VECTORISED_FORMATS else size_wh
    rgb_frame = scaler.reformat(frame, *converted_wh, "rgb24", interpolation="AREA", threads=1)
    return resized(np.asarray(rgb_frame.to_ndarray(), np.uint8), size_wh)


class Sampler:
    """Takes every frame, or the first in each 1/fps of a second."""

    def __init__(self, fps: float | Literal["all"]) -> None:
        self._fps, self.slot = 1e6 if fps == "all" else fps, -1

    def wants(self, time_s: float) -> bool:
        return self._slot_of(time_s) > self.slot

    def takes(self, time_s: float) -> bool:
        taken, self.slot = self.wants(time_s), max(self._slot_of(time_s), self.slot)
        return taken

    def _slot_of(self, time_s: float) -> int:
        return int(time_s * self._fps + 1e-3)


class Video:
    def __init__(self, container: av.container.InputContainer) -> None:
        if (stream := container.streams.best("video")) is None:
            raise InputError("the file holds no video")
        assert isinstance(stream, av.VideoStream)
        self._container, self._stream = container, stream
        if not stream.codec_context:
            raise InputError("the video's codec is not supported")
        if stream.cctx.width * stream.cctx.height > MAX_PIXELS:
            raise InputError(f"the video's {stream.cctx.width}x{stream.cctx.height} frames are larger than 8K")
        stream.codec_context.options = dict(_LIMITED)
        self._step_s = 1 / float(stream.guessed_rate or 25)
        self.duration_s = (container.duration or 0) / av.time_base
        if stream.duration and stream.time_base:
            self.duration_s = float(stream.duration * stream.time_base)
        elif len(container.streams) > 1 and "DURATION" not in stream.metadata:
            self.duration_s = 0  # the container's figure may be that of a longer sound track
        elif len(container.streams) > 1:
            with contextlib.suppress(ValueError):
                parts = stream.metadata["DURATION"].split(":")
                self.duration_s = sum(float(part) * 60**n for n, part in enumerate(reversed(parts)))
        self.scaler = VideoReformatter()  # setting one up costs more than scaling a frame
        self.damaged_frames = 0
        self._reached_s = 0.0

    def frames(self, fps: float | None) -> Iterator[VideoFrame]:
        sampler = Sampler(fps or "all")
        yield from (frame for frame in self._timed() if sampler.takes(frame.time_s))
        if sampler.slot < 0:
            raise InputError("no frame of the video could be decoded")

    def damage(self) -> str | None:
        """What was wrong with the file, once it has been read to its end."""
        expected_s = self.duration_s
        if self._container.format.name == "avi":  # FFmpeg scales a cut file's duration to the bytes that are left
            expected_s = self._stream.frames * float(self._stream.time_base or 0)
        if self._container.format.name not in _GUESSED_DURATION and expected_s - self._reached_s > 1:
            return f"the video is cut short: it ends at {self._reached_s:.1f} s of {expected_s:.1f} s"
        return (
            f"the video is damaged: {self.damaged_frames} frames could not be decoded" if self.damaged_frames else None
        )

    def _timed(self) -> Iterator[VideoFrame]:
        """Time starts at zero and only rises: a recorder's clock that jumps counts as one frame."""
        time_s, last_stamp = None, None
        for raw in self._decoded():
            # AVI stores no presentation times, and FFmpeg's guesses are out of order where there are B-frames.
            stamp = raw.dts if self._container.format.name == "avi" else raw.pts
            step = 0.0
            if stamp is not None and last_stamp is not None:
                step = float((stamp - last_stamp) * (self._stream.time_base or 0))
            time_s = 0.0 if time_s is None else time_s + (step if 0 < step < _LONGEST_HONEST_STEP_S else self._step_s)
            last_stamp = stamp
            if raw.is_corrupt:
                self.damaged_frames += 1
            else:
                yield VideoFrame(time_s, raw)

    def _decoded(self) -> Iterator[av.VideoFrame]:
        try:
            for packet in self._container.demux(self._stream):
                if packet.pts is not None or packet.dts is not None:
                    end = (packet.pts if packet.pts is not None else packet.dts or 0) + (packet.duration or 0)
                    start = 0 if self._stream.duration is None else self._stream.start_time or 0
                    self._reached_s = max(self._reached_s, float((end - start) * (packet.time_base or 0)))
                try:
                    yield from (raw for raw in packet.decode() if isinstance(raw, av.VideoFrame))
                except av.FFmpegError:
                    self.damaged_frames += 1
        except av.FFmpegError:
            self.damaged_frames += 1


@contextlib.contextmanager
def open_video(file: IO[bytes]) -> Iterator[Video]:
    try:
        options = {"format_whitelist": _CONTAINERS, "protocol_whitelist": "none"}
        container = av.open(file, "r", container_options=options)
    except (av.FFmpegError, OSError) as error:
        raise InputError("not a picture or video in a known format, or one that is damaged or cut short") from error
    with container:
        yield Video(container)
