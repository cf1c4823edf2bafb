"""What the verifier tells someone who is no programmer."""

import io

import orjson
import pytest

from keelwatch.core.ids import record_id
from keelwatch.core.messages_pb2 import Event, Position
from keelwatch.runtime.site_store import SiteStore
from keelwatch.signer.stage import Signer
from keelwatch.store.log import LogWriter
from tests.support import KEY, ORIGIN, keelwatch

INCIDENT = f"{ORIGIN}/abc"


class Diary:
    def __init__(self, folder):
        self.folder, self.store = folder, SiteStore.open(folder / "store", create=True)
        self._writer = LogWriter(self.store.database, KEY)

    def write(self, minute, kind, body, sensor="bow", **more):
        at = Position(origin=ORIGIN, sensor=sensor, observed_at_us=minute * 60 * 10**6)
        event = Event(at=at, sequence=minute, kind=kind, body_json=orjson.dumps(body), **more)
        self._writer.append([Signer(KEY).record(event, at.observed_at_us)])
        return record_id(ORIGIN, sensor, 0, minute, kind)

    def beat(self, minute, state="watching", sensor="bow", **more):
        self.write(minute, "heartbeat", {"state": state, "every_s": 300} | more, sensor)

    def verified(self, *selection, name="bundle", report=()):
        keelwatch("log", "export", "--store", self.store.folder, "--out", self.folder / name, *selection)
        return keelwatch("log", "verify", self.folder / name, "--key", KEY.verifier, *report)


@pytest.fixture
def diary(tmp_path):
    return Diary(tmp_path)


def test_it_says_when_each_sensor_was_not_watching(diary, tmp_path):
    diary.beat(0, "started", "<b>stern</b>")
    diary.beat(0, "started")
    diary.beat(5)
    diary.write(6, "incident.opened", {"kind": "sensor_fault", "reason": "frozen"}, incident=INCIDENT)
    diary.write(8, "incident.cleared", {"kind": "sensor_fault"}, incident=INCIDENT)
    diary.beat(10)
    diary.beat(30)
    diary.beat(32, "ended", reason="shut down")
    diary.beat(100, "started")
    diary.beat(105)
    diary.beat(107, "started")
    diary.write(108, "gap", {"frames": 12})
    result = diary.verified(report=("--report", tmp_path / "report.html"))
    page = (tmp_path / "report.html").read_text()
    for sentence in (
        "from 1970-01-01 00:00:00 UTC on (its heartbeats stopped)",
        "00:06:00 UTC to 1970-01-01 00:08:00 UTC, 2 min 0 s (a fault: frozen)",
        "00:10:00 UTC to 1970-01-01 00:30:00 UTC, 20 min 0 s (its heartbeats stopped)",
        "1 h 8 min (it was stopped: shut down)",
        "01:45:00 UTC to 1970-01-01 01:47:00 UTC, 2 min 0 s (it broke off",
        "with 4 interruptions; 12 frames went unexamined",
    ):
        assert (sentence in result.out, sentence in page) == (True, True), sentence
    assert (result.status, "&lt;b&gt;stern" in page, "<b>stern" in page) == (0, True, False)


def test_a_picture_that_retention_removed_is_told_from_a_missing_one(diary):
    removed, lost = (diary.store.blobs.put(io.BytesIO(content)) for content in (b"old", b"new"))
    diary.write(1, "evidence.stored", {}, incident=INCIDENT, evidence=[removed])
    diary.write(2, "observation", {}, evidence=[lost])
    diary.write(3, "evidence.removed", {"removed": [removed], "reason": "older than 30 days"})
    diary.store.blobs.remove(removed)
    audit = ("log", "audit", "--store", diary.store.folder)
    results = [diary.verified(), diary.verified("--incident", INCIDENT, name="one"), keelwatch(*audit)]
    assert [result.status for result in results] == [0, 3, 0]
    assert all("Removed by retention, as signed records say: 1 picture" in result.out for result in results)
    diary.store.blobs.remove(lost)
    for result in (diary.verified(name="later"), keelwatch(*audit)):
        assert (result.status, f"{lost}, which is missing" in result.out, removed in result.out) == (1, True, False)


def test_a_hole_in_an_incidents_story_shows(diary, tmp_path):
    previous = ""
    for minute, change in enumerate(("opened", "updated", "cleared")):
        previous = diary.write(minute, f"incident.{change}", {"kind": "fire"}, incident=INCIDENT, previous=previous)
    diary.beat(9)
    assert "left out" not in diary.verified("--incident", INCIDENT).out
    for file in (*tmp_path.glob("bundle/*/records.jsonl"), *tmp_path.glob("bundle/*/proofs.jsonl")):
        file.write_bytes(b"".join(file.read_bytes().splitlines(keepends=True)[::2]))
    result = keelwatch("log", "verify", tmp_path / "bundle", "--key", KEY.verifier)
    assert (result.status, f"Part of the story is left out of 1 incident, such as {INCIDENT}" in result.out) == (
        3,
        True,
    )
