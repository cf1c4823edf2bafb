"""Decodes a live stream. Damaged picture data is reported, and damaged metadata is ignored."""

from typing import cast

import av

from keelwatch.ingest.video import MAX_PIXELS

_MAX_CODED_PIXELS = MAX_PIXELS + 2**20
_START_CODE = b"\0\0\1"
_FIRST_HEVC_METADATA_TYPE = 38
"""NAL unit types from here on are filler, SEI, reserved or unspecified (H.265, table 7-1). No picture needs them."""


class LiveDecoder:
    """Runs on one thread, so that no frame is held back.

    FFmpeg's H.264 decoder marks a damaged frame as corrupt. Its H.265 and MJPEG decoders need `err_detect=explode`
    to report one, which also makes a malformed SEI unit fatal, so H.265 packets are decoded without their metadata.
    """

    def __init__(self, codec_name: str) -> None:
        self._codec_name = codec_name
        self._context = cast("av.VideoCodecContext", av.CodecContext.create(codec_name, "r"))
        self._context.thread_count = 1
        self._context.options = {
            "max_pixels": str(_MAX_CODED_PIXELS),
            "err_detect": "crccheck" if codec_name == "h264" else "explode",
            "flags": "+output_corrupt",
        }

    def decode_packet(self, packet: av.Packet[av.VideoStream] | None) -> list[av.VideoFrame]:
        """Return the frames that an Annex B or JPEG `packet` completes. None drains the decoder."""
        if packet is not None and self._codec_name == "hevc":
            packet = _remove_hevc_metadata(packet)
        return self._context.decode(packet)

    def flush_buffers(self) -> None:
        """Discard the reference frames, before a jump to a keyframe."""
        self._context.flush_buffers()


def _remove_hevc_metadata(packet: av.Packet[av.VideoStream]) -> av.Packet[av.VideoStream]:
    units = bytes(packet).split(_START_CODE)[1:]
    kept = [unit for unit in units if unit and unit[0] >> 1 < _FIRST_HEVC_METADATA_TYPE]
    if len(kept) == len(units):
        return packet
    stripped = cast("av.Packet[av.VideoStream]", av.Packet(_START_CODE + _START_CODE.join(kept)))
    stripped.pts = packet.pts
    stripped.time_base = packet.time_base
    stripped.is_keyframe = packet.is_keyframe
    return stripped
