"""A camera's recent stream as it came, from which pictures are decoded and clips are cut."""

import io
import threading
from collections import deque
from fractions import Fraction
from typing import NamedTuple, cast

import av

from keelwatch.core.picture import encoded
from keelwatch.ingest.live_codec import LiveDecoder
from keelwatch.ingest.video import VideoFrame

BEFORE_S, AFTER_S = 10, 20
MAX_BYTES = 128 * 2**20
_KEPT_S = BEFORE_S + 15
"""With time for a request to come back through the services."""
_MICROSECOND = Fraction(1, 10**6)
_MIN_CONNECTION_GAP_US = 1000


class Piece(NamedTuple):
    time_us: int
    key: bool
    content: bytes

    def packet(self) -> av.Packet[av.VideoStream]:
        packet = cast("av.Packet[av.VideoStream]", av.Packet(self.content))
        packet.pts, packet.time_base, packet.is_keyframe = self.time_us, _MICROSECOND, self.key
        return packet


class _Group(NamedTuple):
    """A keyframe and the packets up to the next, with the codec and header of their connection."""

    codec: str
    header: bytes
    pieces: list[Piece]


class Reel:
    """Spans the connections of one run. `codec` and `header` are those of the current connection."""

    def __init__(self) -> None:
        self.codec = "mjpeg"
        self.header = b""
        """Parameter sets that the camera sent beside the stream, and may not repeat in it."""
        self.pins: list[float] = []
        """The times of the clips that are still wanted."""
        self.newest_s = 0.0
        self._groups: deque[_Group] = deque()
        self._offset_us = 0
        self._end_us = 0
        """The earliest time at which another connection may begin."""
        self._has_keyframe = False
        self._bytes = 0
        self._lock = threading.Lock()

    def start_connection(self, earliest_s: float) -> float:
        """Begin a connection whose packets are timed from zero, and return the run's time at that zero."""
        self._offset_us = max(round(earliest_s * 1e6), self._end_us)
        self._has_keyframe = False
        return self._offset_us / 1e6

    def add(self, piece: Piece) -> None:
        piece = piece._replace(time_us=piece.time_us + self._offset_us)
        with self._lock:
            groups, self.newest_s = self._groups, piece.time_us / 1e6
            self._end_us = max(self._end_us, piece.time_us + _MIN_CONNECTION_GAP_US)
            if piece.key:
                groups.append(_Group(self.codec, self.header, []))
                self._has_keyframe = True
            if self._has_keyframe:
                groups[-1].pieces.append(piece)
                self._bytes += len(piece.content)
            wanted_us = 1e6 * min([self.newest_s - _KEPT_S, *(time_s - BEFORE_S for time_s in self.pins)])
            while self._bytes > MAX_BYTES or (len(groups) > 1 and groups[1].pieces[0].time_us <= wanted_us):
                self._bytes -= sum(len(old.content) for old in groups.popleft().pieces)
                self._has_keyframe = self._has_keyframe and bool(groups)

    def picture(self, time_s: float) -> bytes | None:
        time_us = round(time_s * 1e6)
        codec, pieces = self._cut(time_s, 1, 1)  # a frame may rest on its neighbours on either side
        if codec == "mjpeg":
            return next((piece.content for piece in pieces if piece.time_us == time_us), None)
        decoder = LiveDecoder(codec)
        for packet in [*map(Piece.packet, pieces), None]:
            try:
                for frame in decoder.decode_packet(packet):
                    if frame.pts == time_us:
                        return encoded(VideoFrame(time_s, frame).pixels(), ".jpg")
            except av.FFmpegError:
                continue
        return None

    def clip(self, time_s: float, size_wh: tuple[int, int]) -> tuple[bytes, float, float] | None:
        """MP4 that begins at a keyframe, with the times of its first and last frames."""
        codec, pieces = self._cut(time_s, BEFORE_S, AFTER_S)
        if codec == "mjpeg":  # a snapshot may be of any format
            pieces = [piece for piece in pieces if piece.content.startswith(b"\xff\xd8")]
        if len(pieces) < 2:
            return None
        # RTP carries no decoding times. They are the showing times in order, early enough for every frame.
        in_order = sorted(piece.time_us for piece in pieces)
        delay_us = max(due - piece.time_us for due, piece in zip(in_order, pieces, strict=True))
        file = io.BytesIO()
        with av.open(file, "w", "mp4") as container:
            stream = container.add_mux_stream(codec, width=size_wh[0], height=size_wh[1], time_base=_MICROSECOND)
            for number, (due, piece) in enumerate(zip(in_order, pieces, strict=True)):
                packet = piece._replace(time_us=piece.time_us - in_order[0]).packet()
                packet.dts, packet.stream = due - in_order[0] - delay_us, stream  # type: ignore[assignment]
                packet.duration = in_order[max(number, 1)] - in_order[max(number, 1) - 1]
                container.mux(packet)
        return file.getvalue(), in_order[0] / 1e6, in_order[-1] / 1e6

    def get_codec(self, time_s: float) -> str:
        """Return the codec of the clip around `time_s`."""
        return self._cut(time_s, 0, 0)[0]

    def _cut(self, time_s: float, before_s: float, after_s: float) -> tuple[str, list[Piece]]:
        """Return the codec at `time_s`, and the packets around it that share that codec and header."""
        with self._lock:
            groups = list(self._groups)
            if not groups:
                return self.codec, []
            codec, header, _ = groups[_find_group_index(groups, time_s)]
            pieces = [
                piece
                for group in groups[_find_group_index(groups, time_s - before_s) :]
                if group.codec == codec and group.header == header
                for piece in group.pieces
            ]
        last_us = round((time_s + after_s) * 1e6)
        while pieces and pieces[-1].time_us > last_us:
            pieces.pop()
        if pieces:
            pieces[0] = pieces[0]._replace(content=header + pieces[0].content)
        return codec, pieces


def _find_group_index(groups: list[_Group], time_s: float) -> int:
    """Return the index of the last group that begins by `time_s`, or 0."""
    time_us = round(time_s * 1e6)
    return max((index for index, group in enumerate(groups) if group.pieces[0].time_us <= time_us), default=0)
