import json
import socket
import threading
from datetime import UTC, datetime, timedelta
from itertools import islice, pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from keelwatch.core.earth import bearing_and_range
from keelwatch.core.errors import InputError
from keelwatch.ingest.navigation_settings import NavigationSettings, NmeaSource
from keelwatch.ingest.navigator import Navigator
from keelwatch.ingest.nmea import Fix, Heard, NmeaDecoder, lines_of
from keelwatch.ingest.nmea_sources import sentences
from tests.support import keelwatch, nmea

SOURCE = NmeaSource(tcp="192.0.2.1:1")
HERE = nmea("GPRMC,120000,A,5030.000,S,00815.000,W,10.0,45.0,020127,2.0,W,A")


def navigator(*lines, **settings):
    made, decoder = Navigator(NavigationSettings(sources=[SOURCE], **settings)), NmeaDecoder()
    for line in lines:
        made.hear(decoder.decode(line) if isinstance(line, bytes) else line, 0, SOURCE)
    return made


def places(lines):
    return {(round(line["lat"], 5), round(line["lon"], 5)) for line in lines if "lat" in line}


@pytest.mark.parametrize("name", ["ait250.log", "saab-r4.log", "sample.aivdm"])
def test_positions_agree_with_gpsd(data, name):
    ours = keelwatch("nmea", data / "nav" / name, "--json").lines()
    (checked,) = (data / "nav").glob(f"{name}*.chk")
    # In a log, gpsd repeats its last AIS report after each fix.
    theirs = [
        json.loads(line)
        for before, line in pairwise(["!", *checked.read_text().splitlines()])
        if line.startswith("{") and ('"AIS"' not in line or before.startswith("!") or name.endswith("aivdm"))
    ]
    fixes = [said for said in theirs if said["class"] == "TPV"]
    assert places(fixes) == places(line for line in ours if "mmsi" not in line)

    reports = [said for said in theirs if said.get("type") in (1, 2, 3, 4, 9, 11, 18, 19, 21, 27)]
    units = [1 if said["scaled"] else 600 if said["type"] == 27 else 600_000 for said in reports]
    expected = [
        (s["mmsi"], s["lat"] / u, s["lon"] / u) for s, u in zip(reports, units, strict=True) if abs(s["lat"] / u) <= 90
    ]
    found = [(line["mmsi"], line["lat"], line["lon"]) for line in ours if "mmsi" in line and "lat" in line]
    assert len(found) == len(expected) > 10
    for one, other in zip(found, expected, strict=True):
        assert one == pytest.approx(other, abs=5e-5)


def test_a_plotters_log_with_an_extra_ais_field_is_read(data):
    result = keelwatch("nmea", data / "nav/gofree-merrimac.log", "--json")
    assert len(result.lines("ais")) > 1400
    assert result.lines("own")[0]["lat"] == pytest.approx(53 + 10.8115 / 60)


def test_ais_survives_tag_blocks_gps_lines_between_its_parts_and_bad_lines(data):
    first, second, *_ = (line for line in (data / "nav/mixed.txt").read_bytes().splitlines() if b"VDM,2," in line)
    decoder = NmeaDecoder()
    lines = [
        b"\xff\x00junk",
        first[:30],
        b"\\s:r1,c:1428621738*5F\\" + first,
        HERE,
        second,
        second,
        HERE[:-4] + b"X*00",
    ]
    said = list(filter(None, map(decoder.decode, lines)))
    assert (said[0].lat, said[0].lon, said[1].name, len(said), decoder.bad_lines) == (-50.5, -8.25, "EVER DIADEM", 2, 4)


@given(st.sampled_from(["GPRMC", "GPGGA", "GPGLL", "GPVTG", "HEHDT", "HCHDG", "AIVDM", "AIVDO"]), st.data())
def test_no_sentence_gives_an_error_or_an_impossible_position(kind, draw):
    words = st.sampled_from(
        ["", "A", "T", "N", "W", "1", "0", "nan", "inf", "-5", "5030.5", "99999", "020127", "1P0", "H52"]
    )
    said = NmeaDecoder().decode(nmea(",".join([kind, *draw.draw(st.lists(words, max_size=13))])))
    assert said is None or said.lat is None or abs(said.lat) <= 90


@given(st.lists(st.integers(0, 200)))
def test_lines_are_the_same_however_the_bytes_arrive(cuts):
    text, cuts = b"\r\n".join([HERE] * 3), [0, *sorted(cuts), 999]
    assert list(filter(None, lines_of(text[a:b] for a, b in pairwise(cuts)))) == [HERE] * 3


def test_a_date_1024_weeks_old_is_flagged_and_its_position_kept():
    for weeks, flagged in ((0, False), (1024, True)):
        day = datetime.now(UTC) - timedelta(weeks=weeks)
        now = navigator(nmea(f"GPRMC,120000,A,5030.000,N,00815.000,E,0,,{day:%d%m%y},,,A")).snapshot(1)
        assert (now.own.lat, now.suspect_date) == (50.5, str(day.date()) * flagged)


@pytest.mark.parametrize(
    ("lines", "heading"),
    [
        ([HERE], 45),
        ([HERE, nmea("HCHDG,51.0,1.0,E,,")], 50),
        ([HERE, nmea("HEHDT,48.0,T"), nmea("HCHDG,51.0,,,,")], 48),
        ([nmea("GPRMC,120000,A,5030.000,S,00815.000,W,0.4,45.0,020127,,,A")], None),
    ],
    ids=["the course", "a corrected compass", "the gyro first", "adrift"],
)
def test_heading(lines, heading):
    own = navigator(*lines).snapshot(1).own
    assert (own.heading_deg if own.HasField("heading_deg") else None) == heading


def test_a_fix_goes_stale_and_a_void_one_is_none():
    assert [navigator(HERE).snapshot(now).HasField("own") for now in (29, 31)] == [True, False]
    assert NmeaDecoder().decode(nmea("GPRMC,120000,V,5030.000,S,00815.000,W,,,020127,,,N")) is None


def test_targets_are_carried_forward_without_ourselves_or_beacons_and_then_forgotten():
    heard = [
        Heard(1, True, 50, 8, 90, 10),
        Heard(1, True, name="A"),
        Heard(2, False, 50, 8),
        Heard(3, True, 50, 8),
        Fix(mmsi=3),
    ]
    made = navigator(*heard, fixed={"lat": 50, "lon": 8})
    assert not made.snapshot(100).ais_complete
    now = made.snapshot(360)
    (target,) = now.targets
    assert (target.name, now.ais_complete) == ("A", True)
    assert bearing_and_range(50, 8, target.lat, target.lon) == pytest.approx((90, 1852))
    assert (len(made.snapshot(700).targets), made.snapshot(700).ais_complete) == (0, False)


def test_tcp_is_read_until_it_falls_silent():
    with socket.create_server(("127.0.0.1", 0)) as server:
        links = []
        threading.Thread(
            target=lambda: links.append(link := server.accept()[0]) or link.sendall(HERE + b"\r\n")
        ).start()
        stream = sentences(NmeaSource(tcp=f"127.0.0.1:{server.getsockname()[1]}"), NmeaDecoder(), threading.Event(), 1)
        assert next(stream).lat == -50.5
        with pytest.raises(InputError, match="silent"):
            next(stream)
        links[0].close()


def test_a_log_is_followed_from_its_end_and_through_rotation(tmp_path):
    (log := tmp_path / "nmea.log").write_bytes(HERE + b"\n")

    def rotate():
        log.rename(tmp_path / "old.log")
        log.write_bytes(nmea("HEHDT,48.0,T") + b"\n")

    threading.Timer(0.5, rotate).start()
    assert list(islice(sentences(NmeaSource(file=log), NmeaDecoder(), threading.Event(), 20), 1)) == [
        Fix(heading_deg=48)
    ]
