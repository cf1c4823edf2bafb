"""Acting on incidents, and what can be learnt from them afterwards."""

import csv
import io
import zipfile
from fractions import Fraction

import av
import numpy as np
import pytest

from keelwatch.console import rates
from keelwatch.console.media import playable_clip
from keelwatch.core.errors import InputError
from keelwatch.demo.scenery import SIZE_WH
from keelwatch.store.blobs import blob_path
from keelwatch.training.formats.any_format import read_set
from tests.console.support import FLAME_BOX, FORMULA, MARKUP, Vessel, footage
from tests.support import write_video


def test_each_action_is_a_record_with_its_author(world, tmp_path):
    ship, operator = Vessel(tmp_path, world.office, fleet="acts"), world.office.person("operator", "acts")
    smoke = ship.tell("opened", "smoke", "warning")
    ship.send()
    steps = [
        ("acknowledge", {}, {"state": "acknowledged"}),
        ("assign", {"assignee": operator.name}, {"assignee": operator.name}),
        ("comment", {"comment": FORMULA}, {"state": "acknowledged"}),
        ("close", {"verdict": "false"}, {"state": "closed", "verdict": "false", "active": True}),
    ]
    for action, facts, then in steps:
        shown = {"revision": operator.api("incident", id=smoke)["incident"]["revision"], "shown": 0}
        operator.act(smoke, action, **facts).raise_for_status()
        story = operator.api("incident", id=smoke)
        assert story["records"][-1]["record"]["body"] == {"action": action, "by": operator.name} | facts | shown
        assert story["incident"].items() >= then.items()
    assert operator.name in story["people"] and not operator.api("queue")["groups"]
    ship.tell("updated", "fire", "critical", smoke, escalated_from="smoke")
    ship.send()
    burning = {"active": {"critical": 1}, "burning": 1}
    assert operator.api("queue")["sites"] == {ship.site: {"unanswered": {"critical": 1}} | burning}
    operator.act(smoke, "close", verdict="real")
    assert operator.api("queue")["sites"] == {ship.site: {"unanswered": {}} | burning}


@pytest.mark.parametrize(
    "asked",
    [
        {"action": "close"},
        {"action": "comment", "comment": " "},
        {"action": "shelve"},
        {"action": "shelve", "until": "2001-01-01T00:00:00Z"},
        {"action": "shelve", "until": "9999-01-01T00:00:00Z"},
        {"action": "escalate"},
        {"action": "acknowledge", "by": "someone else"},
        {"action": "acknowledge", "incidents": ["nowhere/1"]},
    ],
)
def test_a_bad_action_leaves_no_record(world, asked):
    before = world.admin.api("incident", id=world.fire)["records"]
    reply = world.admin.post("/api/v1/actions", json=asked | {"incidents": [world.fire, *asked.get("incidents", ())]})
    assert reply.is_client_error and world.admin.api("incident", id=world.fire)["records"] == before


def test_formulas_and_markup_stay_text_in_csv(world, tmp_path):
    ship = Vessel(tmp_path, world.office, name=FORMULA, fleet="sheets")
    incident = ship.tell("opened", "smoke", "info", sensor=FORMULA, reason=MARKUP)
    ship.send()
    world.admin.act(incident, "comment", comment=FORMULA)
    rows = list(csv.DictReader(io.StringIO(world.admin.get("/api/v1/records.csv").content.decode("utf-8-sig"))))
    assert not [cell for row in rows for cell in row.values() if cell.lstrip().startswith(("=", "+", "-", "@"))]
    ours = [row for row in rows if row["incident"] == incident]
    assert ours[-1]["sensor"] == f"'{FORMULA}" and "=HYPERLINK" in ours[0]["body"]


@pytest.mark.parametrize("body", [{}, {"flags": 1}, {"slot": 1, "bay": []}, {"zones": [1], "reason": {}}, {"kind": []}])
def test_one_site_s_nonsense_takes_no_page_down(world, tmp_path, body):
    ship = Vessel(tmp_path, world.office, fleet="odd")
    incident = ship.tell("opened", **{"kind": "hold_fire", "severity": "info"} | body)
    ship.append([ship.event("heartbeat", {"state": "watching", "model": "", "every_s": "often"})])
    ship.situate(position="north", sensors=[1], holds=body)
    ship.send()
    rates.count_watching(world.office.desk.database)
    for path in ("fleet", "queue", f"sites/{ship.site}", "false-alarms"):
        world.admin.api(path)
    assert world.admin.api("incident", id=incident)["headline"]
    assert world.admin.get("/api/v1/incident/bay.svg", params={"id": incident}).status_code == 404


def test_verdicts_become_a_training_set_and_a_rate(new_office, tmp_path):
    office = new_office()
    ship, operator = Vessel(tmp_path / "ship", office), office.program()
    ship.watch(days=2)
    real, false, _ = ship.fire(), ship.fire(), ship.fire()
    ship.send()
    assert operator.get("/api/v1/training-set.zip").status_code == 404
    operator.act(real, "close", verdict="real"), operator.act(false, "close", verdict="false")
    zipfile.ZipFile(io.BytesIO(operator.get("/api/v1/training-set.zip").content)).extractall(tmp_path / "set")
    taught = read_set(tmp_path / "set", {})
    negative, (box,) = sorted((picture.boxes for picture in taught.pictures), key=len)
    assert (negative, box.label, taught.labels) == ((), "fire", {"fire", "smoke"})
    assert np.multiply(box.xyxy, SIZE_WH * 2) == pytest.approx(FLAME_BOX)
    for _ in range(2):  # nothing is counted twice
        rates.count_watching(office.desk.database)
    found = operator.api("false-alarms")
    totals = [sum(day[name] for day in found["days"]) for name in ("camera_days", "real", "false", "unjudged")]
    assert totals == pytest.approx([2, 1, 1, 1])
    assert [(one["sensor"], one["false"], one["camera_days"]) for one in found["worst"]] == [("deck", 1, 2)]


def test_the_proof_fails_when_a_picture_is_swapped(new_office, tmp_path):
    office = new_office()
    ship, auditor = Vessel(tmp_path / "ship", office), office.program("auditor")
    fire = ship.fire()
    ship.send()
    assert auditor.api("incident/proof", id=fire) == {"records": 3, "witnessed": 3, "files": 2, "problem": None}
    assert [one["status"] for one in auditor.api("verification", site=ship.site)] == ["verified"]
    digest = auditor.api("incident", id=fire)["media"][0]["digest"]
    assert auditor.get(f"/api/v1/sites/{ship.site}/evidence/{digest}").content == footage()[0]
    (office.folder / "store/evidence" / blob_path(digest)).write_bytes(b"another")
    assert "not the one" in auditor.api("incident/proof", id=fire)["problem"]
    assert [one["status"] for one in auditor.api("verification", site=ship.site)] == ["failed"]


@pytest.mark.parametrize("codec", ["h264", "mjpeg", "mpeg4"])
def test_any_camera_s_clip_plays_at_its_own_pace(tmp_path, codec):
    pictures = [np.full((90, 162, 3), 40 * n, np.uint8) for n in range(4)]
    path = write_video(
        tmp_path / "a.mp4", pictures, codec=codec, stamps=[0, 100, 700, 2000], time_base=Fraction(1, 1000)
    )
    with av.open(io.BytesIO(playable_clip(io.BytesIO(path.read_bytes())))) as clip:
        frames = [(frame.time, frame.to_ndarray(format="rgb24").mean()) for frame in clip.decode(video=0)]
        assert clip.streams.video[0].codec_context.name == "h264"
    assert [time_s for time_s, _ in frames] == pytest.approx([0, 0.1, 0.7, 2], abs=0.002)
    assert [level for _, level in frames] == pytest.approx([0, 40, 80, 120], abs=4)
    with pytest.raises(InputError):
        playable_clip(io.BytesIO(path.read_bytes()[:200]))
