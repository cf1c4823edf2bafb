"""Decodes as little of a camera's stream as gives the sampled frames."""

from collections.abc import Iterable, Iterator

import av
from av.video.reformatter import VideoReformatter

from keelwatch.ingest.live_codec import LiveDecoder
from keelwatch.ingest.reel import Piece, Reel
from keelwatch.ingest.shots import Shot, Spoilt
from keelwatch.ingest.video import Sampler, VideoFrame


def decoded(pieces: Iterable[Piece], reel: Reel, sampler: Sampler, longest_side: int | None) -> Iterator[Shot | Spoilt]:
    """After damage nothing is shown until the next keyframe, as a decoder would fill the holes with grey."""
    codec, scaler = _LazyDecoder(reel), VideoReformatter()
    spoilt, told_s, first_s = 0, 0.0, None
    for piece in pieces:
        reel.add(piece)
        time_s = piece.time_us / 1e6
        if first_s is None and piece.key:
            first_s = time_s  # samples in step with the keyframes leave the most undecoded
        frames = codec.take(piece, wanted=sampler.wants(time_s - (first_s or 0)))
        spoilt += frames is None and first_s is not None
        if (spoilt and frames is not None) or (frames is None and time_s - told_s >= 1):
            yield Spoilt(time_s, spoilt)
            spoilt, told_s = 0, time_s
        for raw in frames or ():
            frame = VideoFrame((raw.pts or 0) / 1e6, raw)
            if sampler.takes(frame.time_s - (first_s or 0)):
                yield Shot(frame.time_s, frame.size_wh, frame.pixels(longest_side, scaler))


class _LazyDecoder:
    """Packets wait until a frame is wanted, and those that a keyframe overtakes are never decoded."""

    def __init__(self, reel: Reel) -> None:
        self._reel = reel
        self._codec: LiveDecoder | None = None
        self._waiting: list[Piece] = []
        self._latest_us = -1
        self._lazy = True
        """Until reordering or damage suggests that a frame may rest on one before its keyframe."""

    def take(self, piece: Piece, *, wanted: bool) -> list[av.VideoFrame] | None:
        """None while there is nothing sound to build on."""
        self._lazy, self._latest_us = self._lazy and piece.time_us > self._latest_us, piece.time_us
        if piece.key and (not self._codec or (self._lazy and self._waiting)):
            self._codec = self._codec or LiveDecoder(self._reel.codec)
            self._codec.flush_buffers()
            self._waiting, piece = [], piece._replace(content=self._reel.header + piece.content)
        if not self._codec:
            return None
        self._waiting.append(piece)
        if self._lazy and not wanted:
            return []
        due, self._waiting, frames = self._waiting, [], []
        try:
            for one in due:
                frames = self._codec.decode_packet(one.packet())  # only the last can give a frame that is wanted
                if any(frame.is_corrupt for frame in frames):
                    return self._give_up()
        except av.FFmpegError:
            return self._give_up()
        return frames

    def _give_up(self) -> list[av.VideoFrame] | None:
        self._codec, self._lazy = None, False
        return None
