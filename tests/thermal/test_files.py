import re
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from keelwatch.core.errors import InputError
from keelwatch.core.hold_layout import Layout, bays_apart
from keelwatch.core.settings_file import read_settings
from keelwatch.ingest.baplie import parse_baplie
from keelwatch.ingest.hold_files import read_bay, read_cargo
from keelwatch.ingest.hold_readings import parse_readings
from keelwatch.ingest.hold_times import times_of
from keelwatch.report.bay import bay_svg
from keelwatch.simulate.hold import START_S, bay
from keelwatch.simulate.hold_files import layout_yaml, readings_csv, write_hold
from keelwatch.thermal.cargo import containers_in, dangerous_neighbours
from tests.support import keelwatch
from tests.thermal.support import BLIND, LAYOUT, snapshots

CLEAN = readings_csv([look for looks in snapshots(10, slot=BLIND, hottest_only=True) for look in looks])
HEADER, *ROWS = CLEAN.splitlines()


@pytest.fixture
def locate(tmp_path):
    (tmp_path / "layout.yaml").write_text(layout_yaml(LAYOUT))

    def run(content, *options):
        (tmp_path / "r.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
        return keelwatch("hold", "locate", "--layout", tmp_path / "layout.yaml", tmp_path / "r.csv", "--json", *options)

    return run


def dated(spelling):
    return re.sub(r"(\d{4})-(\d\d)-(\d\d)T(\d\d):(\d\d):00Z", spelling, CLEAN)


SAVED = {
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": re.sub(r"(\d+)\.(\d)", r'"\1,\2"', CLEAN),
    "tabs in UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "a title and empty rows": "Hold 3, température\n\n,,,\n".encode("cp1252")
    + CLEAN.replace("\n", "\r\n\r\n").encode(),
    "other header case": CLEAN.replace(HEADER, "\ufeffTime, IMAGER, Slot, Temperature (°C)"),
    "leading zeros dropped": CLEAN.replace(",06", ",6"),
    "slots as in a stowage plan": CLEAN.replace(",06", ",006"),
    "capital imagers": CLEAN.replace(",ir", ",IR"),
    "newest first": "\n".join([HEADER, *ROWS[::-1]]),
    "columns reordered and added": "\n".join(",".join(["x", *line.split(",")[::-1]]) for line in (HEADER, *ROWS)),
    "two files joined": CLEAN + CLEAN,
    "day first": dated(r"\3.\2.\1 \4:\5"),
    "month first": dated(r"\2/\3/\1 \4:\5:00"),
    "date and time apart": dated(r"\1-\2-\3,\4:\5").replace("time,", "date,time,"),
    "fahrenheit": re.sub(r"\d+\.\d", lambda c: f"{float(c[0]) * 1.8 + 32:.2f}", CLEAN).replace("_c", "_f"),
    "missing readings": CLEAN + "".join(f"2026-01-01T00:45:00Z,ir1,060810,{no}\n" for no in ("", "NaN", "-999")),
}


@pytest.mark.parametrize("way", SAVED)
def test_readings_as_people_save_them(locate, way):
    (clean,) = locate(CLEAN).lines()
    assert clean["slot"] == BLIND
    assert locate(SAVED[way]).lines() == [clean]


@pytest.mark.parametrize(
    ("content", "named"),
    [
        ("", "empty"),
        (HEADER, "no readings"),
        ("time,imager,temperature_c\n", "no column for the slot"),
        ("imager,slot,temp_c,temp_f\n", "two columns could be the temperature"),
        (b"\xff\xd8\xff\0" * 999, "no header"),
        (f"{HEADER}\n2026-01-01T00:00Z,ir99,060810,20", "line 2: unknown imager 'ir99'"),
        (f"{HEADER}\n2026-01-01T00:00Z,ir1,069910,20", "line 2: unknown slot 069910"),
        (f"{HEADER}\n2026-01-01T00:00Z,ir1,060802,20", "ir1 does not see slot 060802"),
        (f"{HEADER}\n2026-01-01T00:00Z,ir1,060810,20,5", "decimal comma"),
        (f"{HEADER}\n2026-01-01T00:00Z,ir1,060810,68 F", "'68 F' is not a temperature in C"),
        (f"{HEADER}\nnoon,ir1,060810,20", "'noon' is not a time"),
        (f"{HEADER}\n23:55,ir1,060810,20\n00:05,ir1,060810,21", "may cross midnight"),
        (f"{HEADER}\n00:05,ir1,060810,20\n00:05,ir1,060810,21", "two temperatures"),
    ],
)
def test_bad_readings_are_named(locate, content, named):
    result = locate(content)
    assert (result.status, result.out) == (2, "")
    assert "r.csv" in result.err
    assert named in result.err


@pytest.mark.parametrize(
    "texts",
    [
        ("01/02/2026 23:55", "02/02/2026 00:05"),
        ("02/01/2026 11:55 PM", "02/02/2026 12:05 AM"),
        ("2026/02/01 23:55", "2026/02/02 00:05"),
        ("2026-02-01T23:55:00Z", "2026-02-02 02:05 UTC+2"),
        ("46054.9965277778", "46055.0034722222"),
        ("1769990100", "1769990700000"),
        ("20260201235500", "20260202000500"),
    ],
)
def test_times_across_midnight(texts):
    assert sorted(times_of(texts, START_S).values()) == [1769990100, 1769990700]


@given(st.text(',;\t\n"ir1060.:TZ-', max_size=80))
def test_any_rows_are_read_or_named(rows):
    try:
        readings = parse_readings(f"{HEADER}\n{rows}", LAYOUT, START_S)
    except InputError as error:
        assert str(error)
    else:
        assert all(set(look.celsius) <= set(LAYOUT.imagers[look.imager]) for look in readings.looks)


TYPED = "bay: 02\nrows: [01, 02, 00, 04, 3]\ntiers: [02, 04]\nempty:\nimagers:\n  1: [020402, 20202, 0020004]\n"


def test_a_layout_as_typed(tmp_path):
    (tmp_path / "l.yaml").write_text(TYPED)
    layout = read_settings(tmp_path / "l.yaml", Layout)
    assert (layout.rows, layout.tiers) == (("04", "02", "00", "01", "03"), ("04", "02"))
    assert layout.watched == {"1": ["020402", "020202", "020004"]}


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("020402", "020902", "unknown slot 020902"),
        ("empty:", "empty: [040402]", "empty: unknown slot 040402"),
        ("04, 3", "04, 4", "row 04 is listed twice"),
        ("020402", "port", "'port' is not a slot"),
        ("empty:", "regions: {2: {}}", "unknown imager 2"),
        ("empty:", "regions: {1: {020402: [0, 0, 160, 120]}}", "shares of the picture"),
        ("empty:", "empty: [020402, 020202, 020004]", "no imager sees a container"),
    ],
)
def test_a_bad_layout_is_named(tmp_path, old, new, named):
    (tmp_path / "l.yaml").write_text(TYPED.replace(old, new))
    with pytest.raises(InputError, match=named):
        read_settings(tmp_path / "l.yaml", Layout)


def plan_of(*cells):
    segments = [f"LOC+147+{cell}::5'EQD+CN+TEST {cell}'DGS+IMD+3+1263'" for cell in cells]
    return f"UNH+1+BAPLIE:D:95B:UN:SMDG22'{''.join(segments)}UNT+9+1'"


def test_a_plan_in_any_wrapping_or_signs():
    plain = plan_of("0060206").replace("DGS", "FTX+AAA+++IT?'S LOC?+147?+0060402'DGS")
    (box,) = parse_baplie(plain)
    assert (box.slot, box.number, box.goods[0].imdg_class, box.goods[0].un_number) == (
        BLIND,
        "TEST0060206",
        "3",
        "1263",
    )
    assert parse_baplie(re.sub("(.{7})", "\\1\r\n", plain)) == [box]
    assert parse_baplie("UNA|*.? ~" + plain.translate(str.maketrans(":+'", "|*~"))) == [box]


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("slot,container", "not a BAPLIE"),
        (plan_of("0060206")[:-12], "cut short"),
        (plan_of().replace("BAPLIE", "COPRAR"), "it is COPRAR"),
        (plan_of("6X"), "'6X' is not a slot"),
        (plan_of() * 2, "more than one message"),
    ],
)
def test_a_bad_plan_is_named(text, named):
    with pytest.raises(InputError, match=named):
        parse_baplie(text)


def test_neighbours_include_half_bays_next_bays_and_the_hatch():
    own, near = ["050210", "070210"], ["060110", "050408", "090210", "100210", "020210", "060282"]
    far = ["060310", "060206", "110210", "010210", "060284"]
    cargo = parse_baplie(plan_of(*own, *near, *far))
    assert [box.slot for box in containers_in(LAYOUT, "060210", cargo)] == own
    assert [box.slot for box in dangerous_neighbours(LAYOUT, "060210", cargo)] == near


@given(st.integers(1, 99), st.integers(1, 99))
def test_bays_overlap_when_they_share_twenty_feet(one, other):
    halves = [{bay} if bay % 2 else {bay - 1, bay + 1} for bay in (one, other)]
    assert (bays_apart(one, other) < 0) == bool(halves[0] & halves[1])


def test_a_slot_that_the_plan_fills_is_not_empty(tmp_path):
    (tmp_path / "l.yaml").write_text(layout_yaml(Layout(**LAYOUT.model_dump() | {"empty": ["060810", "060610"]})))
    (tmp_path / "p.edi").write_text(plan_of("0050810", "0100610"))
    assert read_bay(tmp_path / "l.yaml", tmp_path / "p.edi")[0].empty == ("060610",)


def test_a_real_plan(data):
    plan = parse_baplie((data / "stowage" / "demo_v22.edi").read_text())
    assert (len(plan), sum(len(box.goods) for box in plan)) == (609, 16)
    (box,) = containers_in(LAYOUT, "060282", read_cargo(data / "stowage" / "demo_v22.edi", bay(6, 8, 5)))
    assert (box.number, box.goods[0].imdg_class, box.goods[0].un_number) == ("GESU6271473", "3", "1993")


def test_the_alarm_names_the_container_and_draws_the_bay(tmp_path):
    files = write_hold(tmp_path)
    list(files.play())
    (files.readings / "<b>.csv").write_text("nonsense")
    command = ("hold", "locate", "--layout", files.layout, "--stowage", files.stowage, "--together", files.readings)
    said = keelwatch(*command, "--report", tmp_path / "bay.html")
    assert said.status == 2
    assert "<b>.csv: no header" in said.err
    assert f"Fire in slot {files.slot}" in said.out
    assert f"{files.container} (class 5.1 UN 2880)" in (tmp_path / "bay.html").read_text()

    (answer,) = keelwatch(*command, "--json").lines()
    assert files.slot in answer["bay"]["blind"]
    assert {box["slot"] for box in answer["dangerous_neighbours"]} == {"220108", "220206"}
    answer["containers"][0]["dangerous_goods"][0]["class"] = "<script>"
    cells = {cell[0].text: "".join(cell.itertext()) for cell in ElementTree.fromstring(bay_svg(answer)).findall("{*}g")}
    assert len(cells) == 60
    assert "99%" in cells[files.slot]
    assert "DG <script>" in cells[files.slot]
    assert f"{answer['bay']['celsius']['220108']:.0f}°" in cells["220108"]
    assert "is an input" in keelwatch(*command, "--report", files.layout).err


def test_the_plan_command(tmp_path):
    (tmp_path / "l.yaml").write_text(layout_yaml(bay(6, 10, 5, run=2, gap=12)))
    command = ("hold", "plan", "--layout", tmp_path / "l.yaml", "--hottest-only")
    (answer,) = keelwatch(*command, "--width", 3, "--json").lines()
    assert len(answer["additions"][0]["sees"]) == 3
    assert bay_svg(answer).count(">missed<") == len(answer["unnoticed"]) > 0
    assert "one more imager on" in keelwatch(*command, "--report", tmp_path / "plan.html").out
    assert "unnoticed" in (tmp_path / "plan.html").read_text()
