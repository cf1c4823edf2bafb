import itertools

import pytest

from keelwatch.core.errors import InputError
from keelwatch.watch.settings import read_site
from tests.support import keelwatch

CAMERA = "cameras:\n  bow:\n    url: rtsp://192.0.2.1/a\n"


def read(tmp_path, text, encoding="utf-8"):
    (tmp_path / "site.yaml").write_bytes(text.encode(encoding))
    return read_site(tmp_path / "site.yaml")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CAMERA + "    fsp: 2", "line 4: cameras.bow.fsp: there is no such setting; did you mean fps?"),
        (CAMERA + "    Role: deck", "line 4: cameras.bow.Role: there is no such setting; did you mean role?"),
        (CAMERA + "fps: 2", "line 4: fps: there is no such setting here; check its indentation"),
        (CAMERA + "    fps: 900", "line 4: cameras.bow.fps: Input should be less than or equal to 60"),
        (CAMERA + "    fps: 2,5", "line 4: cameras.bow.fps: Input should be a valid number"),
        (CAMERA + "    timeout_s: .nan", "line 4: cameras.bow.timeout_s"),
        (CAMERA + "    mounting:\n      fov_deg: 60", "line 4: cameras.bow.mounting.height_m: this setting is needed"),
        (
            CAMERA + "    zones:\n      a:\n        box: [0, 0, 640, 1]",
            "line 6: cameras.bow.zones.a.box.2: Input should be less",
        ),
        (CAMERA + "  bow:\n    folder: x", "line 4: bow is given twice"),
        (CAMERA + "    fps:\xa02\n    role: deck", "line 4: not valid YAML: a no-break space"),
        (CAMERA + "    password: @x", "cannot start any token; put the value in quotes"),
        (CAMERA + "\tfps: 2", "line 4: not valid YAML: a tab"),
        (CAMERA + "    guard_m: 100", "line 2: cameras.bow: guard_m needs mounting"),
        (CAMERA + "analysis:\n  grading:\n    rules: {low: DDD}", "line 6: analysis.grading.rules.low"),
        ("cameras: {storage: {folder: x}}", "the name storage is taken"),
        ("", "nothing to watch"),
        ("a: &a [*a]", "nested 32 deep"),
        ("a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(25)), "500,000 values"),
    ],
    ids=itertools.count(),
)
def test_a_refusal_names_the_setting_and_its_line(tmp_path, text, message):
    with pytest.raises(InputError) as refusal:
        read(tmp_path, text)
    assert message in str(refusal.value)


@pytest.mark.parametrize("value", ["*hunter2", "!hunter2 x", "@hunter2", "'hunter2", "[hunter2]", "a: hunter2"])
def test_no_refusal_repeats_a_password(tmp_path, value):
    with pytest.raises(InputError, match="line") as refusal:
        read(tmp_path, f"{CAMERA}    username: me\n    password: {value}")
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_values_are_taken_as_typed(tmp_path, encoding):
    more = "    username: no\n    password: 0123\n    role: Car deck\n"
    more += "    mounting: {height_m: 9, fov_deg: 60, facing_deg: 045}\n"
    site = read(tmp_path, (CAMERA + more + "alerts:\nanalysis: {dehaze: off}").replace("\n", "\r\n"), encoding)
    bow = site.cameras["bow"]
    assert (bow.login(), bow.role, bow.mounting.facing_deg, site.analysis.dehaze) == (
        ("no", "0123"),
        "car_deck",
        45,
        "off",
    )


@pytest.mark.parametrize(
    ("url", "address", "login"),
    [
        ("RTSP://cam:554/a?b=1", "rtsp://cam:554/a?b=1", None),
        ("rtsp://me:p#ss@cam/a", "rtsp://cam/a", ("me", "p#ss")),
        ("rtsp://me:p%23ss@cam/a", "rtsp://cam/a", ("me", "p#ss")),
        ("http://me:p@ss:w@cam/a", "http://cam/a", ("me", "p@ss:w")),
        ("http://me:100%@[::1]:80/a", "http://[::1]:80/a", ("me", "100%")),
    ],
)
def test_a_login_in_the_address_is_split_off(tmp_path, url, address, login):
    assert read(tmp_path, f"cameras: {{bow: {{url: '{url}'}}}}").cameras["bow"].address() == (address, login)


def test_the_file_that_init_writes_is_valid_with_every_example_switched_on(tmp_path):
    assert [keelwatch("init", tmp_path / "site.yaml").status for _ in range(2)] == [0, 2]
    assert keelwatch("check", tmp_path / "site.yaml").status == 0
    lines = (tmp_path / "site.yaml").read_text().splitlines()[2:]
    examples = [
        line.replace("# ", "", 1) if line.lstrip().startswith("#") else line for line in lines if "Anything" not in line
    ]
    site = read(tmp_path, "\n".join(examples))
    assert (site.cameras["bow"].on_record.far, site.cameras["engine-port"].on_record.far) == (True, False)
    assert (len(site.alerts), len(site.holds), bool(site.uplink), bool(site.console)) == (3, 1, True, True)
