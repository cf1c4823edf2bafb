import av
import numpy as np
import pytest

from keelwatch.ingest.live_decoding import decoded
from keelwatch.ingest.reel import Piece, Reel
from keelwatch.ingest.shots import Shot
from keelwatch.ingest.video import Sampler
from tests.watch.support import footage


@pytest.mark.parametrize("fps", [0.4, 2, 3])
@pytest.mark.parametrize("codec", ["h264", "h264-b", "hevc"])
def test_sampled_frames_are_those_of_a_whole_decoding(codec, fps, monkeypatch):
    film, reel, used = footage(codec), Reel(), []
    whole = av.CodecContext.create(film.codec, "r")
    originals = [f.to_ndarray(format="rgb24") for packet in [*film.packets, None] for f in whole.decode(packet)]
    reel.codec, as_packet = film.codec, Piece.packet
    monkeypatch.setattr(Piece, "packet", lambda piece: used.append(piece) or as_packet(piece))
    pieces = (Piece(packet.pts * 100_000, packet.is_keyframe, bytes(packet)) for packet in film.packets)
    shots = list(decoded(pieces, reel, Sampler(fps), None))
    numbers = [int(np.ceil(round(10 * slot / fps, 6))) for slot in range(int(np.ceil(4 * fps)))]
    assert [round(shot.time_s * 10) for shot in shots] == numbers
    assert all(np.array_equal(shot.pixels, originals[n]) for shot, n in zip(shots, numbers, strict=True))
    assert len(used) == (40 if codec == "h264-b" else {0.4: 7, 2: 24, 3: 32}[fps])


def decode_packets(codec, change_content):
    """Return what the live decoder gives for packets that `change_content(index, packet)` has rewritten."""
    reel = Reel()
    reel.codec = codec
    pieces = [
        Piece(packet.pts * 100_000, packet.is_keyframe, change_content(index, packet))
        for index, packet in enumerate(footage(codec).packets)
    ]
    return list(decoded(pieces, reel, Sampler("all"), None)), reel


@pytest.mark.parametrize(("codec", "sei_header"), [("h264", b"\x06"), ("hevc", b"\x4e\x01")])
def test_a_truncated_sei_unit_loses_no_frame(codec, sei_header):
    truncated_sei = b"\0\0\0\1" + sei_header + b"\x05\x40abc"
    shots, reel = decode_packets(codec, lambda _, packet: truncated_sei + bytes(packet))
    expected, _ = decode_packets(codec, lambda _, packet: bytes(packet))
    assert len(shots) == 40
    assert all(np.array_equal(shot.pixels, other.pixels) for shot, other in zip(shots, expected, strict=True))
    assert reel.picture(shots[15].time_s).startswith(b"\xff\xd8")


@pytest.mark.parametrize("codec", ["h264", "hevc"])
def test_truncated_picture_data_is_a_gap_until_the_next_keyframe(codec):
    shots, _ = decode_packets(
        codec, lambda index, packet: bytes(packet)[: packet.size * 2 // 3 if index == 10 else None]
    )
    assert [round(shot.time_s * 10) for shot in shots if isinstance(shot, Shot)] == [*range(10), *range(20, 40)]
