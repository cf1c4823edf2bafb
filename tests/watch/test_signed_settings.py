"""Everything that decides an alarm is in the signed settings."""

import contextlib
import json
from importlib.metadata import version

import pytest
import rfc8785

from keelwatch.core.ids import sha256
from keelwatch.core.settings import Analysis, InForce
from keelwatch.detect.card import load_model
from keelwatch.detect.detector import Detector
from keelwatch.detect.engine import OpenVinoEngine
from keelwatch.dri.stage import Dri
from keelwatch.ingest.hold_watch import HoldWatch
from keelwatch.ingest.originals import Originals
from keelwatch.ingest.run import Run
from keelwatch.runtime.models import Look, describe_model
from keelwatch.simulate.hold_files import write_hold
from keelwatch.watch.settings import SiteFile
from stack.servers import wait_until
from tests.support import ORIGIN, exported_records, keelwatch, seascape
from tests.watch.camera_support import FIRE_BOX, SnapshotCamera, render_fire, write_fixed_model

FIRE = [("fire", FIRE_BOX, 0.8)]


def test_a_cameras_own_threshold_decides_its_alarm_and_is_signed(watch, webhook, tmp_path):
    masks = {"lamp": {"box": [0.9, 0.9, 1, 1]}}
    with contextlib.closing(SnapshotCamera(lambda index, *_: render_fire(index))) as camera:
        site = watch(
            cameras={
                "sensitive": {"url": camera.url, "thresholds": {"fire": 0.6}, "masks": masks, "frozen_s": 90},
                "default": {"url": camera.url},
            },
            models={"visible": write_fixed_model(tmp_path / "model", FIRE, threshold=0.99)},
            analysis={"heartbeat_s": 3},
            alerts={"bridge": {"webhook": {"url": webhook.url}}},
        )
        wait_until(lambda: webhook.alerts(kind="fire", sensor="sensitive"), "the alarm", 60)
        site.await_record("default", "heartbeat", 2)
    assert not site.records("default", "incident.opened", kind="fire")
    assert site.await_record("default", "settings")["body"]["values"]["thresholds"]["fire"] == 0.99

    values = site.await_record("sensitive", "settings")["body"]["values"]
    opened = site.await_record("sensitive", "incident.opened")["body"]
    assert opened["settings"] == sha256(rfc8785.dumps(values))
    assert values["thresholds"] == {"vessel": 0.99, "fire": 0.6, "smoke": 0.99}
    assert values["model"]["sha256"] == opened["model"]
    assert values["model"]["card"]["thresholds"]["fire"] == 0.99
    assert list(values["sensor"]["masks"]) == ["lamp"]
    assert values["limits"]["frozen_s"] == 90
    assert values["version"] == version("keelwatch")
    assert camera.url not in json.dumps(values)


def test_editing_a_card_changes_the_settings_hash_of_a_scan(tmp_path):
    (tmp_path / "fire.jpg").write_bytes(render_fire(0))
    for threshold in (0.3, 0.99):
        model = write_fixed_model(tmp_path / "model", FIRE, threshold)
        assert keelwatch("scan", tmp_path / "fire.jpg", "--model", model, "--store", tmp_path / "store").status == 0
    records = exported_records(tmp_path / "store", tmp_path / "bundle")
    settings = {
        record["body"]["settings"]: record["body"]["values"] for record in records if record["kind"] == "settings"
    }
    observations = [record["body"] for record in records if record["kind"] == "observation"]
    assert [settings[body["settings"]]["thresholds"]["fire"] for body in observations] == [0.3, 0.99]
    assert [len(body["targets"]) for body in observations] == [1, 0]


@pytest.mark.parametrize(
    ("detect_threshold", "dri_analysis", "expected"),
    [(0.3, Analysis(), ""), (0.99, Analysis(), "mismatched"), (0.3, Analysis(lose_s=1), "mismatched")],
)
def test_a_stage_with_other_settings_is_a_fault_and_applies_the_signed_thresholds(
    detect_threshold, dri_analysis, expected, tmp_path
):
    signed_model = load_model(write_fixed_model(tmp_path / "signed", FIRE))
    detect_model = load_model(write_fixed_model(tmp_path / "detect", FIRE, detect_threshold))
    run = Run(ORIGIN, "deck", InForce(model=describe_model(signed_model)), Originals(None))
    detect = Look({"visible": detect_model}, lambda model: Detector(model, OpenVinoEngine(model)), Analysis())
    (report,) = Dri(dri_analysis).process(detect.process(run.frame(0, (640, 360), seascape())))
    assert report.frame.trouble == expected
    assert [detection.faint for detection in report.frame.detections] == [False]


def test_a_holds_limits_and_each_of_its_layouts_are_signed(tmp_path):
    files = write_hold(tmp_path)
    site = SiteFile(holds={"bay": {"layout": files.layout, "readings": files.readings, "rise_k": 9}})
    run = Run(ORIGIN, "bay", site.build_signed_settings("bay", site.analysis, {}), Originals(None))
    run.start()
    hold_watch = HoldWatch(site.holds["bay"])
    (first,) = hold_watch.read_reports(run)
    files.layout.write_text(files.layout.read_text().replace("ir1", "renamed", 1))
    run.time_s = 60
    (second,) = hold_watch.read_reports(run)

    for picture, imager in ((first, "ir1"), (second, "renamed")):
        values = json.loads(picture.report.settings_json)
        assert picture.report.settings == sha256(picture.report.settings_json.encode())
        assert values["limits"]["rise_k"] == 9
        assert imager in values["layout"]["imagers"]


def test_a_bad_threshold_is_named(tmp_path):
    (tmp_path / "site.yaml").write_text("cameras: {deck: {folder: ., thresholds: {fire: 60}}}")
    checked = keelwatch("check", tmp_path / "site.yaml")
    assert checked.status == 2
    assert "thresholds.fire" in checked.err
