"""Reads H.264, H.265 or MJPEG over RTSP. No error names the address, which may hold a secret."""

import time
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from urllib.parse import quote

import av

from keelwatch.core.errors import InputError
from keelwatch.ingest.camera_settings import CameraSettings
from keelwatch.ingest.http_auth import CameraLoginError
from keelwatch.ingest.live_decoding import decoded
from keelwatch.ingest.reel import Piece, Reel
from keelwatch.ingest.shots import Shot, Spoilt
from keelwatch.ingest.video import Sampler

_OPTIONS = {
    "rtsp_transport": "tcp",
    "allowed_media_types": "video",
    "protocol_whitelist": "rtsp,rtp,tcp",
    "fpsprobesize": "0",
    "analyzeduration": "500000",
}
_CODECS = ("h264", "hevc", "mjpeg")
_LONGEST_HONEST_STEP_S = 10
_REASONS: dict[type[Exception], str] = {
    av.error.ContainerTimeoutError: "it fell silent",  # PyAV's timeout
    av.error.TimeoutError: "it fell silent",  # the socket's timeout
    av.error.InvalidDataError: "it gave no proper RTSP answer in time",
    av.error.HTTPNotFoundError: "it has no stream at that path",
}


def rtsp_shots(camera: CameraSettings, reel: Reel, longest_side: int | None) -> Generator[Shot | Spoilt]:
    address, login = camera.address()
    if login:
        address = address.replace("://", f"://{quote(login[0], safe='')}:{quote(login[1], safe='')}@", 1)
    options = _OPTIONS | {"timeout": str(round(camera.timeout_s * 1e6))}
    try:
        with av.open(address, "r", "rtsp", container_options=options, timeout=camera.timeout_s) as container:
            if not container.streams.video:
                raise InputError("it sends no video")
            stream = container.streams.video[0]
            if not stream.cctx or stream.cctx.name not in _CODECS:
                raise InputError("its codec is not H.264, H.265 or MJPEG")
            reel.codec, reel.header = stream.cctx.name, stream.cctx.extradata or b""
            yield from decoded(_timed(container.demux(stream)), reel, Sampler(camera.fps), longest_side)
    except av.error.HTTPUnauthorizedError, av.error.HTTPForbiddenError:
        raise CameraLoginError("it refused the username or password") from None
    except av.FFmpegError as error:
        raise InputError(_REASONS.get(type(error)) or str(error.strerror).lower()) from None


def _timed(packets: Iterable[av.Packet[av.VideoStream]]) -> Iterator[Piece]:
    """By the camera's timestamps; where one is missing, repeated or absurd, by the time of arrival."""
    time_us, last_stamp, last_arrival = 0, None, time.monotonic()
    recent: deque[int] = deque(maxlen=32)
    for packet in packets:
        if not packet.size:
            continue
        arrival, step_s = time.monotonic(), 0.0
        if packet.pts is not None and last_stamp is not None and packet.time_base:
            step_s = float((packet.pts - last_stamp) * packet.time_base)
        if step_s and -1 < step_s < _LONGEST_HONEST_STEP_S:  # B-frames step back a little
            time_us = max(0, time_us + round(step_s * 1e6))
        elif recent:
            time_us = max(recent) + max(1000, round((arrival - last_arrival) * 1e6))
        while time_us in recent:
            time_us += 1
        recent.append(time_us)
        last_stamp, last_arrival = packet.pts, arrival
        yield Piece(time_us, packet.is_keyframe, bytes(packet))
