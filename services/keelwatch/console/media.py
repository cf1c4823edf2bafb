"""Pictures and clips as a browser can show them. The evidence itself is never changed."""

import io
from fractions import Fraction
from itertools import islice
from typing import IO

import av

from keelwatch.core.errors import InputError
from keelwatch.core.picture import encoded, shrunk, size_within
from keelwatch.dehaze.stage import dehazed
from keelwatch.ingest.stills import decode_still
from keelwatch.shore.access import Turns

_SHOWN_SIDE, _CLIP_SIDE, _MOST_FRAMES = 1920, 1280, 5000
_MILLISECOND = Fraction(1, 1000)
_DECODING = Turns(2, 30, "pictures and clips")


def shown_picture(content: bytes, *, dehaze: bool = False, side: int = _SHOWN_SIDE) -> bytes:
    """An upright JPEG, as the boxes assume."""
    with _DECODING:
        pixels = shrunk(decode_still(content), side)
        return encoded(dehazed(pixels, "on") if dehaze else pixels, ".jpg", 88)


def playable_clip(file: IO[bytes]) -> bytes:
    """Browsers play H.264 alone for certain, so a camera's H.265 or MJPEG is encoded anew."""
    content = file.read()
    try:
        with av.open(io.BytesIO(content), "r", "mp4") as source:
            if source.streams.video[0].codec_context.name == "h264":
                return content
            with _DECODING:
                return _as_h264(source)
    except av.FFmpegError, IndexError, AttributeError, ValueError:
        raise InputError("this is not a clip that can be played") from None


def _as_h264(source: av.container.InputContainer) -> bytes:
    source_stream = source.streams.video[0]
    fitted_size = size_within(source_stream.cctx.width, source_stream.cctx.height, _CLIP_SIDE)
    width, height = (side + side % 2 for side in fitted_size)  # yuv420p needs even sides
    result = io.BytesIO()
    with av.open(result, "w", "mp4") as container:
        stream = container.add_stream("h264", options={"preset": "ultrafast", "crf": "23"})
        stream.time_base = _MILLISECOND
        stream.cctx.time_base = _MILLISECOND
        stream.cctx.width = width
        stream.cctx.height = height
        stream.cctx.pix_fmt = "yuv420p"
        pts = -1
        for frame in islice(source.decode(source_stream), _MOST_FRAMES):
            pts = max(pts + 1, round((frame.time or 0) * 1000))
            scaled_frame = frame.reformat(width, height, "yuv420p", dst_color_range="MPEG")
            scaled_frame.pts = pts
            scaled_frame.time_base = _MILLISECOND
            scaled_frame.pict_type = 0
            container.mux(stream.encode(scaled_frame))
        container.mux(stream.encode())
    return result.getvalue()
