import io
import struct
from fractions import Fraction

import av
import numpy as np
import pytest

from keelwatch.core.errors import InputError
from keelwatch.ingest.video import VideoFrame, open_video
from tests.support import seascape, write_video

PICTURES = [seascape(n / 10, size_wh=(160, 96)) for n in range(40)]


def read(content, fps=None):
    with open_video(io.BytesIO(content)) as video:
        return list(video.frames(fps)), video.damage()


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        ("a.mp4", "h264"),
        ("a.mkv", "hevc"),
        ("a.avi", "mjpeg"),
        ("a.avi", "h264"),
        ("a.ts", "h264"),
        ("a.h264", "h264"),
        ("a.flv", "h264"),
    ],
)
def test_every_container_gives_every_frame_on_time(tmp_path, name, codec):
    frames, damage = read(write_video(tmp_path / name, PICTURES, codec=codec).read_bytes())
    assert damage is None
    assert [frame.time_s for frame in frames] == pytest.approx(np.arange(40) / 10)


def test_time_comes_from_each_frames_own_stamp(tmp_path):
    stamps = [5000, 5040, 5500, 5540, 8000]
    path = write_video(tmp_path / "a.mkv", PICTURES[:5], stamps=stamps, time_base=Fraction(1, 1000))
    assert [frame.time_s for frame in read(path.read_bytes())[0]] == pytest.approx([0, 0.04, 0.5, 0.54, 3])


def test_sampling_a_film_rate_does_not_drift(tmp_path):
    path = write_video(tmp_path / "a.mp4", PICTURES * 6, rate=Fraction(24000, 1001))
    times = [frame.time_s for frame in read(path.read_bytes(), fps=2)[0]]
    assert times == pytest.approx(np.arange(20) / 2, abs=1 / 23)


def test_a_rotation_tag_is_applied_once(tmp_path):
    content = write_video(tmp_path / "a.mp4", [np.ascontiguousarray(np.rot90(PICTURES[0]))] * 3).read_bytes()
    matrix_at = content.index(b"tkhd") + 44
    clockwise = struct.pack(">9i", 0, 65536, 0, -65536, 0, 0, 0, 0, 1 << 30)
    frame = read(content[:matrix_at] + clockwise + content[matrix_at + 36 :])[0][0]
    assert frame.size_wh == (160, 96)
    assert np.abs(frame.pixels().astype(int) - PICTURES[0]).mean() < 6
    assert frame.pixels(80).shape == (48, 80, 3)


@pytest.mark.parametrize(("name", "options"), [("a.mp4", {"movflags": "faststart"}), ("a.mkv", None), ("a.avi", None)])
def test_a_video_cut_short_gives_what_it_has_and_says_so(tmp_path, name, options):
    content = write_video(tmp_path / name, PICTURES, codec="mjpeg", options=options).read_bytes()
    frames, damage = read(content[: len(content) // 2])
    assert 10 < len(frames) < 25
    assert "cut short" in damage


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_each_rotation_is_applied_to_a_scaled_frame(tmp_path, turns):
    with av.open(tmp_path / "a.mp4", "w") as container:
        stream = container.add_stream("h264", 10)
        stored = np.ascontiguousarray(np.rot90(PICTURES[0], -turns))
        stream.cctx.height, stream.cctx.width = stored.shape[:2]
        stream.set_display_rotation(90 * turns)
        container.mux(stream.encode(av.VideoFrame.from_ndarray(stored, "rgb24")) + stream.encode())
    frame = read((tmp_path / "a.mp4").read_bytes())[0][0]
    assert np.abs(frame.pixels(80) - PICTURES[0].reshape(48, 2, 80, 2, 3).mean(axis=(1, 3))).mean() < 6


@pytest.mark.parametrize("pixel_format", ["yuv420p", "yuvj420p", "yuv422p", "yuv420p10le"])
@pytest.mark.parametrize("longest_side", [160, 100, 80, 40])
def test_every_scale_gives_the_frames_own_colour(pixel_format, longest_side):
    flame = np.full((96, 160, 3), (240, 110, 30), np.uint8)
    raw = av.VideoFrame.from_ndarray(flame, "rgb24").reformat(format=pixel_format, dst_colorspace="ITU709")
    pixels = VideoFrame(0, raw).pixels(longest_side)
    assert pixels.shape == (longest_side * 3 // 5, longest_side, 3)
    assert pixels.flags.c_contiguous
    assert np.abs(pixels.astype(int) - flame[0, 0]).max() <= 3


@pytest.mark.parametrize("name", ["a.mkv", "a.mp4", "a.avi"])
def test_metadata_that_is_not_utf8_is_ignored(tmp_path, name):
    with av.open(tmp_path / name, "w") as container:
        stream = container.add_stream("h264", 10)
        container.metadata["title"] = stream.metadata["title"] = "CAMERA"
        stream.cctx.height, stream.cctx.width = PICTURES[0].shape[:2]
        container.mux(stream.encode(av.VideoFrame.from_ndarray(PICTURES[0], "rgb24")) + stream.encode())
    content = (tmp_path / name).read_bytes()
    assert b"CAMERA" in content
    frames, damage = read(content.replace(b"CAMERA", "CAMÉRA".encode("latin-1")))
    assert (len(frames), damage) == (1, None)


def test_a_playlist_cannot_pull_in_other_files(tmp_path):
    other = write_video(tmp_path / "private.ts", PICTURES)
    for script in (
        f"ffconcat version 1.0\nfile {other}\n",
        f"#EXTM3U\n#EXT-X-TARGETDURATION:4\n#EXTINF:4,\n{other}\n#EXT-X-ENDLIST\n",
    ):
        with pytest.raises(InputError, match="known format"):
            read(script.encode())
