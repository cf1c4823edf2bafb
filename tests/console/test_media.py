"""Conversion of clips for the browser."""

import io

import av
import numpy as np
import pytest

from keelwatch.console.media import playable_clip
from keelwatch.core.errors import InputError
from keelwatch.core.picture import encoded
from keelwatch.ingest.reel import Piece, Reel
from stack.cameras import Footage

FRAME_INTERVAL_US = 200_000
FRAME_COUNT = 5


def build_clip(codec, size_wh):
    images = [np.full((*size_wh[::-1], 3), 40 * index, np.uint8) for index in range(FRAME_COUNT)]
    reel = Reel()
    if codec == "mjpeg":
        for index, image in enumerate(images):
            reel.add(Piece(index * FRAME_INTERVAL_US, True, encoded(image, ".jpg")))
    else:
        stream = Footage(images, 5, codec)
        reel.codec = stream.codec
        for packet in stream.packets:
            reel.add(Piece(packet.pts * FRAME_INTERVAL_US, packet.is_keyframe, bytes(packet)))
    return reel.clip(0.4, size_wh)[0]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("codec", "size_wh", "expected_size_wh"),
    [("mjpeg", (321, 181), (322, 182)), ("mjpeg", (1920, 1080), (1280, 720)), ("hevc", (320, 180), (320, 180))],
)
def test_clip_is_converted_to_h264_with_its_timestamps(codec, size_wh, expected_size_wh):
    converted = playable_clip(io.BytesIO(build_clip(codec, size_wh)))
    with av.open(io.BytesIO(converted)) as container:
        assert container.streams.video[0].codec_context.name == "h264"
        frames = list(container.decode(video=0))
    assert {(frame.width, frame.height, frame.format.name) for frame in frames} == {(*expected_size_wh, "yuv420p")}
    assert [frame.time - frames[0].time for frame in frames] == pytest.approx([0, 0.2, 0.4, 0.6, 0.8])


@pytest.mark.parametrize("content", [b"", b"not a clip"])
def test_invalid_clip_is_rejected(content):
    with pytest.raises(InputError, match="not a clip"):
        playable_clip(io.BytesIO(content))
