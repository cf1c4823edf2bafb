import io

import numpy as np
import pytest
from PIL import Image

from keelwatch.core.errors import InputError
from keelwatch.core.hold_layout import Layout
from keelwatch.ingest.radiometric import decode_frame, slot_temperatures
from keelwatch.simulate.hold_files import layout_yaml
from tests.support import keelwatch
from tests.thermal.support import TWO_REGIONS, saved


@pytest.mark.parametrize("name", ["ducks", "test_image", "200_deg_neutral"])
def test_flir_jpegs_agree_with_their_exports(data, name):
    jpeg, export = ((data / "radiometric" / f"{name}.{kind}").read_bytes() for kind in ("jpg", "csv"))
    assert np.abs(decode_frame(jpeg, None) - decode_frame(export, None)).max() < 0.01


def test_a_damaged_flir_jpeg_is_named_or_read(data):
    jpeg, random = (data / "radiometric" / "ducks.jpg").read_bytes(), np.random.default_rng(0)
    start = jpeg.index(b"FFF\0")
    with pytest.raises(InputError, match="cut short"):
        decode_frame(jpeg[: start + 5000], None)
    refused = 0
    for _ in range(100):
        damaged = np.frombuffer(jpeg, np.uint8).copy()
        damaged[random.integers(start - 12, start + 600, 8)] = random.integers(0, 256, 8)
        try:
            assert decode_frame(damaged.tobytes(), None).ndim == 2
        except InputError:
            refused += 1
    assert refused


@pytest.mark.parametrize("kind", ["PNG", "TIFF", "PPM"])
@pytest.mark.parametrize(("count", "scale"), [(35315, "centikelvin"), (8829, "0.04:-273.16"), (1800, "0.1:-100")])
def test_sixteen_bits_stay_sixteen_bits(kind, count, scale):
    assert decode_frame(saved(np.full((6, 8), count, np.uint16), kind), scale) == pytest.approx(80, abs=0.001)


@pytest.mark.parametrize("rows", [slice(120, 122), slice(0, 2)])
def test_lepton_telemetry_is_cut(rows):
    frame = np.full((122, 160), 29515, np.uint16)
    frame[rows] = np.tile([58715, 0, 0, 14], 40)
    celsius = decode_frame(saved(frame), "centikelvin")
    assert celsius.shape == (120, 160)
    assert celsius.max() == pytest.approx(22)


@pytest.mark.parametrize(
    "text",
    [
        "20.5,21,22,23\n24,25,26,80.25\n",
        "\ufeff20,5;21;22;23;\r\n\r\n24;25;26;80,25;\r\n",
        "20,5\t21\t22\t23\n24\t25\t26\t80,25",
        " 20.5  21 22 23\n 24 25 26 80.25\n",
        "File:,a.jpg\nEmissivity:,0.95\n\nFrame 1,20.5,21,22,23\n,24,25,26,80.25\n",
        "0,1,2,3\n20.5,21,22,23\n24,25,26,80.25\n",
    ],
)
def test_grids_as_people_save_them(text):
    assert decode_frame(text.encode(), None).tolist() == [[20.5, 21, 22, 23], [24, 25, 26, 80.25]]


def test_row_and_column_numbers_are_not_temperatures():
    text = ",0,1,2,3\n" + "".join(f"{n},20,20,20,20\n" for n in range(90))
    assert decode_frame(text.encode(), None).tolist() == [[20] * 4] * 90


@pytest.mark.parametrize(
    ("content", "scale", "named"),
    [
        (saved(np.zeros((8, 8, 3), np.uint8), "JPEG"), "celsius", "not radiometric"),
        (saved(np.zeros((8, 8), np.uint8)), "celsius", "not radiometric"),
        (saved(np.full((8, 8), 29515, np.uint16)), None, "need a scale"),
        (saved(np.full((8, 8), 295, np.float32), "TIFF"), None, "need a scale"),
        (saved(np.full((8, 8), 29515, np.uint16)), "celsius", "check the scale"),
        (saved(np.full((8, 8), 7000, np.uint16)), "centikelvin", "check the scale"),
        (saved(np.arange(4096, dtype=np.uint16).reshape(64, 64))[:70], "celsius", "cut short"),
        (b"1.5,2,3\n4,5,6\n7,8", None, "row 3"),
        (b"1.5,(2),3,4\n4,5,6,7\n7,8,9,1", None, r"row 1 of the grid: '\(2\)' is not a number"),
        ("Unit: °F\n68,70\n71,69".encode("cp1252"), None, "give its scale"),
        (b"time,imager,slot,temperature_c\nnow,ir1,060810,20\n", None, "not radiometric"),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else None,
)
def test_no_temperature_is_invented(content, scale, named):
    with pytest.raises(InputError, match=named):
        decode_frame(content, scale)


@pytest.mark.parametrize("zoom", [1, 4])
def test_regions_follow_the_resolution_and_ignore_a_broken_pixel(zoom):
    celsius = np.full((30 * zoom, 40 * zoom), 20, np.float32)
    celsius[10 * zoom : 14 * zoom, 30 * zoom : 34 * zoom] = 95
    celsius[5, 5], celsius[9, 9] = 400, np.nan
    assert slot_temperatures(celsius, Layout(**TWO_REGIONS), "ir") == {"020202": 20, "020102": 95}


def test_a_turned_frame_is_turned_once():
    exif, out = Image.Exif(), io.BytesIO()
    exif[0x0112] = 6
    Image.fromarray(np.array([[1, 2, 3], [4, 5, 6]], np.uint16)).save(out, "PNG", exif=exif)
    assert decode_frame(out.getvalue(), "celsius").tolist() == [[4, 1], [5, 2], [6, 3]]


def test_the_read_command(tmp_path):
    (tmp_path / "l.yaml").write_text(layout_yaml(Layout(**TWO_REGIONS)))
    (tmp_path / "cale é.PNG").write_bytes(saved(np.repeat([[29315, 35315]], 4, 1).repeat(6, 0).astype(np.uint16)))
    (tmp_path / "bad.jpg").write_bytes(saved(np.zeros((8, 8, 3), np.uint8), "JPEG"))
    command = ("hold", "read", tmp_path, "--scale", "centikelvin", "--layout", tmp_path / "l.yaml", "--imager")
    result = keelwatch(*command, "ir", "--json")
    assert result.status == 2
    assert "bad.jpg: not radiometric" in result.err
    (line,) = result.lines()
    assert (line["width"], line["height"], line["min_c"], line["max_c"]) == (8, 6, 20, 80)
    assert line["slots"] == {"020202": 20, "020102": 80}
    assert "unknown imager 'aft'" in keelwatch(*command, "aft").err
    assert "not a scale" in keelwatch("hold", "read", tmp_path, "--scale", "hot").err
