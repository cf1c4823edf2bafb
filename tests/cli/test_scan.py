import hashlib
import json
import os
import signal
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from keelwatch.core.boxes import ious
from keelwatch.ingest.stills import MAX_BYTES, read_still
from keelwatch.simulate.seascape import Seascape, Voyage
from tests.support import COMMAND, exported_records, keelwatch, seascape


@pytest.fixture
def store(tmp_path):
    return tmp_path / "store"


def picture(path, **voyage):
    path.parent.mkdir(exist_ok=True)
    Image.fromarray(seascape(**voyage)).save(path, "JPEG", quality=92)
    return path


def test_a_fire_clip_opens_one_incident_whose_record_verifies(fire_clip, store, tmp_path):
    result = keelwatch("scan", fire_clip, "--store", store, "--json")
    (incident,) = result.lines("incident")
    assert (result.status, len(result.lines("frame"))) == (0, 50)
    assert 2 < incident["time_s"] <= 8
    records = exported_records(store, tmp_path / "bundle")
    opened, stored, *rest = [record for record in records if record["incident"] == incident["id"]]
    assert (opened["kind"], stored["kind"], stored["previous"]) == ("incident.opened", "evidence.stored", opened["id"])
    assert rest[-1]["body"]["kind"] == "vessel_fire"
    assert opened["body"]["model"] in keelwatch("model", "list", "--json").out
    assert records[1]["body"]["footage"] == hashlib.sha256(fire_clip.read_bytes()).hexdigest()

    evidence = read_still(next(tmp_path.glob(f"bundle/*/evidence/{stored['evidence'][0]}")))
    as_filmed = Seascape(Voyage(size_wh=(640, 360), seconds=10, fire_at_s=2)).frame(incident["time_s"])
    assert all(line["dehazed"] for line in result.lines("frame"))
    assert np.abs(evidence.astype(int) - as_filmed).mean() < 4


def test_a_still_gives_its_ship_and_a_record_with_a_salted_hash(store, tmp_path):
    path = picture(tmp_path / "ship.jpg", size_wh=(1600, 900))
    result = keelwatch("scan", path, "--store", store, "--json")
    (frame,) = result.lines()
    (ship,) = frame["detections"]
    truth = Seascape(Voyage(size_wh=(1600, 900))).ship_xyxy(0)
    assert (frame["width"], frame["height"], ship["label"]) == (1600, 900, "vessel")
    assert ious(np.array([ship["box"]]), np.array([truth])) > 0.5
    keelwatch("scan", path, "--store", store, "--json")
    first, second = (record for record in exported_records(store, tmp_path / "b") if record["kind"] == "observation")
    assert (first["sensor"], first["body"]["ship_count"]) == ("ship.jpg", 1)
    assert first["evidence"] == [hashlib.sha256(path.read_bytes()).hexdigest()]
    assert first["body"]["targets"][0]["hash"] != second["body"]["targets"][0]["hash"]


def test_bad_files_are_named_and_the_others_processed(store, tmp_path):
    good = picture(tmp_path / "in/z good.JPG")
    bad = {
        "cut.jpg": good.read_bytes()[:9000],
        "empty.png": b"",
        "noise.mp4": os.urandom(5000),
        "huge.pgm": b"P5 50000 50000 255 ",
        "heavy.jpg": b"",
    }
    for name, content in bad.items():
        (good.parent / name).write_bytes(content)
    os.truncate(good.parent / "heavy.jpg", MAX_BYTES + 1)
    os.mkfifo(good.parent / "pipe.jpg")
    (tmp_path / "nothing").mkdir()
    result = keelwatch("scan", tmp_path / "absent.jpg", tmp_path / "nothing", good.parent, "--store", store, "--json")
    assert result.status == 2
    assert [line["source"] for line in result.lines("frame")] == [str(good)]
    assert all(f"{name}: " in result.err for name in [*bad, "pipe.jpg", "absent.jpg", "nothing"])
    assert len(result.lines("error")) == 8


def test_people_get_a_summary_and_a_report_in_which_names_stay_text(store, tmp_path):
    name = "<img src=x onerror=a()> 港é.jpg"
    picture(tmp_path / "in" / name, time_s=9, fire_at_s=0)
    picture(tmp_path / "in" / os.fsdecode(b"latin\xe9\x1b[2J.jpg"), time_s=9, fire_at_s=0)
    result = keelwatch("scan", tmp_path / "in", "--store", store)
    assert (result.status, f"{name}: Vessel on fire" in result.out, "\x1b" in result.out) == (0, True, False)
    page = next(store.glob("reports/*/report.html")).read_text()
    assert "&lt;img src=x onerror=a()&gt; 港é.jpg" in page
    assert page.count("<img ") == page.count('<img src="data:image/jpeg;base64,') == 2
    assert len(list(store.glob("reports/*/pictures/*.jpg"))) == 2


@pytest.mark.parametrize(
    "option", [("--fps", "0"), ("--fps", "nan"), ("--min-confidence", "1.5"), ("--model", "absent")]
)
def test_bad_options_exit_2_before_a_store_is_made(fire_clip, store, option):
    assert (keelwatch("scan", fire_clip, "--store", store, *option).status, store.exists()) == (2, False)


def scanning(folder, store):
    return subprocess.Popen(
        [*COMMAND, "scan", folder, "--store", store, "--json"],
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job inherits it ignored
    )


@pytest.fixture(scope="module")
def many_fires(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fires")
    for n in range(30):
        picture(folder / f"{n}.jpg", time_s=9 + n / 10, fire_at_s=0)
    return folder


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_killed_scan_keeps_every_incident_that_it_announced(many_fires, store, tmp_path, stop):
    announced = set()
    for wanted in (1, 7):
        with scanning(many_fires, store) as scan:
            incidents = (line["id"] for line in map(json.loads, scan.stdout) if line["type"] == "incident")
            announced |= {next(incidents) for _ in range(wanted)}
            scan.send_signal(stop)
            assert scan.wait() in (-signal.SIGKILL, 130)
        assert announced <= {record["incident"] for record in exported_records(store, tmp_path / f"bundle{wanted}")}


def test_two_scans_into_one_new_store_leave_one_log(many_fires, store, tmp_path):
    scans = [scanning(many_fires, store) for _ in range(2)]
    assert [(scan.communicate(), scan.returncode)[1] for scan in scans] == [0, 0]
    records = exported_records(store, tmp_path / "bundle")
    assert len({record["origin"] for record in records}) == 1
    assert sum(record["kind"] == "observation" for record in records) == 60


def test_scanning_loads_no_pytorch_or_telemetry_and_opens_no_socket(store, tmp_path):
    script = """
import sys
from keelwatch.cli.main import main
sys.addaudithook(lambda name, _: name in ("socket.connect", "socket.getaddrinfo") and sys.exit(9))
assert main(sys.argv[1:]) == 0
assert not any(sys.modules.get(name) for name in ("torch", "openvino_telemetry"))
"""
    done = subprocess.run(
        [sys.executable, "-c", script, "scan", picture(tmp_path / "a.jpg"), "--store", store], check=False
    )
    assert done.returncode == 0


def test_the_demo_finds_its_simulated_fire(tmp_path):
    result = keelwatch("demo", "--scan", "--out", tmp_path)
    assert (result.status, "Vessel on fire" in result.out, "VERIFIED" in result.out) == (0, True, True)
    assert "This footage is simulated" in next(tmp_path.glob("*/report.html")).read_text()


def test_real_clips(data, store):
    for clip in json.loads((data / "clips/clips.json").read_text()):
        result = keelwatch("scan", data / "clips" / clip["file"], "--store", store, "--json")
        if clip["shows"] == "fire":
            assert len(result.lines("incident")) == 1, clip["file"]
        elif clip["shows"] == "vessel":
            assert not result.lines("incident"), clip["file"]
            assert any(line["ship_count"] for line in result.lines("frame")), clip["file"]
