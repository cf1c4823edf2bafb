import contextlib
import json
import random
import threading
import time

import pytest
from sqlalchemy import select, update

from keelwatch.core.ids import sha256
from keelwatch.core.messages_pb2 import Detection
from keelwatch.evidence.note import SigningKey
from keelwatch.shore import sites
from keelwatch.shore.access import NotFound
from keelwatch.store.holdings import removable
from keelwatch.store.log import stored_records
from keelwatch.store.marks import GLIMPSE, SITUATION, write_mark
from keelwatch.store.schema import orders
from keelwatch.uplink import parcels
from keelwatch.uplink.dialler import Dialler
from keelwatch.uplink.identity import Identity
from keelwatch.uplink.link import Link, Unreachable
from keelwatch.uplink.orders import signed_order
from keelwatch.uplink.wire_pb2 import Delivery
from stack.servers import wait_until
from tests.fleet.support import ADMIN, Ship, Shore, on_postgres, picture
from tests.fleet.thin_link import ThinLink
from tests.support import keelwatch

CLIP = random.Random(1).randbytes(300_000)


def logged(ship, kind):
    told = (json.loads(stored.leaf) for stored in stored_records(ship.database, ship.origin, ship.size))
    return [record for record in told if record["kind"] == kind]


def mark(ship, name, value):
    with ship.database.writing("marks") as connection:
        write_mark(connection, ship.origin, name, value)


def media(shore, incident):
    return {one.clip: one.state for one in shore.archive.story(ADMIN, incident).media}


@pytest.fixture
def sent(monkeypatch):
    """What each call carried. `stop_after` ends the uplink once that has been."""

    class Calls(list):
        stop_after, stopping, bytes = None, threading.Event(), 0

    calls, call = Calls(), Link.call

    def noting(link, method, request, reply):
        answer = call(link, method, request, reply)
        for piece in getattr(request, "pieces", ()):
            calls.bytes += len(piece.content)
            if piece.evidence:
                calls.append(piece.digest.hex())
            elif not piece.digest:
                fields = [field.name for field, _ in parcels.opened(piece.content).ListFields()]
                calls.extend(name for name in fields if name not in ("size", "situation_age_s"))
        if calls.stop_after and calls.stop_after(calls):
            calls.stopping.set()
        return answer

    monkeypatch.setattr(Link, "call", noting)
    return calls


def test_the_order_is_alarm_position_thumbnail_records_picture_clip_glimpse(shore, ship, sent):
    ship.routine(1500)
    incident = ship.alarm(picture=(jpeg := picture(size=(160, 90))), clip=CLIP)
    mark(ship, SITUATION, b'{"position": {"lat": 57.1, "lon": 2.5}}')
    mark(ship, GLIMPSE + "bow", glimpse := picture(1, (64, 36)))
    ship.send()
    assert list(dict.fromkeys(sent)) == [
        "alarms",
        "situation",
        "thumbnails",
        "batch",
        sha256(jpeg),
        sha256(CLIP),
        "glimpses",
    ]
    assert shore.archive.situations(ADMIN, ship.site) == {ship.site: {"position": {"lat": 57.1, "lon": 2.5}}}
    assert shore.archive.glimpse(ADMIN, ship.site, "bow") == glimpse
    assert shore.archive.evidence(ADMIN, ship.site, sha256(CLIP)).read() == CLIP
    assert media(shore, incident) == {False: "here", True: "here"}


def test_a_new_fire_passes_the_old_alarms_too(shore, ship, sent):
    for n in range(40):
        ship.alarm(*(("contact", "warning"), ("fire", "critical"))[n % 2])
    newest = ship.alarm()
    ship.alarm("contact", "info")
    sent.stop_after = lambda calls: "alarms" in calls
    ship.uplink().run(sent.stopping)
    assert [one.id for one in shore.incidents(ship.site)] == [newest]


def test_an_alarm_that_jumped_can_be_exported_and_proved_while_the_backlog_waits(shore, ship, sent, tmp_path):
    ship.routine(1200)
    incident = ship.alarm(picture=picture())
    sent.stop_after = lambda calls: calls.count("batch") == 3
    ship.uplink().run(sent.stopping)
    trust = shore.trust(tmp_path / "trust.yaml")
    one = keelwatch("log", "verify", shore.export(tmp_path / "one", "--incident", incident), "--trust", trust)
    assert (one.status, "countersigned the first 1,202" in one.out, "on their way to shore: 1 picture" in one.out) == (
        3,
        True,
        True,
    )
    whole = keelwatch("log", "verify", shore.export(tmp_path / "all", "--site", ship.site), "--trust", trust)
    assert (whole.status, "At least 1,202 records were signed" in whole.out) == (3, True)
    audited = keelwatch("log", "audit", "--shore", shore.file, "--trust", trust, "--json").lines()
    assert [line["status"] for line in audited if line["origin"] == ship.origin] == ["partial"]
    ship.send()
    assert (
        keelwatch("log", "verify", shore.export(tmp_path / "later", "--site", ship.site), "--trust", trust).status == 0
    )


def test_a_clip_resumes_where_it_broke_off_and_retention_waits_for_it(shore, ship, sent):
    incident = ship.alarm(clip=CLIP)
    sent.stop_after = lambda calls: calls.bytes > len(CLIP) / 3
    ship.uplink().run(sent.stopping)
    assert (media(shore, incident), removable(ship.database, ship.origin, (), even_unsent=False)) == (
        {True: "coming"},
        [],
    )
    ship.send()
    assert sent.bytes < len(CLIP) + 2000
    assert [one.digest for one in removable(ship.database, ship.origin, (), even_unsent=False)] == [sha256(CLIP)]


def test_a_record_larger_than_any_call_arrives(shore, ship):
    boxes = [Detection(label="vessel", xyxy=(n, 1, n + 9, 9)) for n in range(3000)]
    ship.append([ship.event("observation", {}, targets=boxes)])
    assert ship.send().standing.copied == 1


def test_a_lost_or_damaged_picture_does_not_hold_up_the_rest(shore, ship):
    lost, damaged, good = (ship.alarm(picture=picture(n, (64, 36))) for n in range(3))
    ship.store.blobs.remove(sha256(picture(0, (64, 36))))
    next(ship.folder.glob(f"evidence/*/{sha256(picture(1, (64, 36)))}")).write_bytes(b"rot")
    ship.send()
    assert [media(shore, one)[False] for one in (lost, damaged, good)] == ["gone", "gone", "here"]


def test_orders_reach_the_ship_once_and_a_clip_comes_on_request(shore, ship):
    incident = ship.alarm(clip=CLIP)
    ship.send(clips="on_request")
    assert media(shore, incident) == {True: "coming"}
    for action in ("acknowledge", "hold", "request_clip", "release"):
        shore.centre.actions.act(ADMIN, incident, action)
    shore.centre.actions.act(ADMIN, incident, "close", verdict="real")
    ship.send(clips="on_request")
    with shore.centre.database.writing("replay") as connection:
        connection.execute(update(orders).where(orders.c.origin == ship.origin).values(outcome=None))
    ship.send(clips="on_request")
    heard = [(record["body"]["action"], record["body"]["by"], record["incident"]) for record in logged(ship, "action")]
    assert heard == [(action, "test", incident) for action in ("acknowledge", "hold", "request_clip", "release")]
    (listed,) = shore.incidents(ship.site)
    assert (media(shore, incident), listed.state, listed.verdict, listed.active) == (
        {True: "here"},
        "closed",
        "real",
        True,
    )


@pytest.mark.parametrize("fault", ["another key", "another ship"])
def test_an_order_that_shore_did_not_sign_for_this_ship_is_refused(shore, ship, fault):
    incident = ship.alarm()
    ship.send()
    shore.centre.actions.act(ADMIN, incident, "hold")
    key = SigningKey(shore.centre.witness.verifier.name, bytes(32)) if fault == "another key" else shore.centre.witness
    order = {"origin": "test/other" if fault == "another ship" else ship.origin, "incident": incident, "number": 1}
    note = signed_order(key, order | {"action": "release", "by": "x", "at": "2027-01-01T00:00:00Z"})
    with shore.centre.database.writing("forgery") as connection:
        connection.execute(update(orders).where(orders.c.origin == ship.origin).values(note=note, id=sha256(note)[:32]))
    ship.send()
    with shore.centre.database.reading() as connection:
        assert connection.scalar(select(orders.c.outcome).where(orders.c.origin == ship.origin)) == "refused"
    assert logged(ship, "action") == []


def test_naming_another_ships_picture_does_not_reveal_it(shore, ship, tmp_path):
    ship.alarm(picture=(jpeg := picture(9, (64, 36))))
    ship.send()
    other = Ship(tmp_path / "other", shore)
    other.append([other.event("observation", {}, evidence=[sha256(jpeg)])])
    other.send()
    with pytest.raises(NotFound):
        shore.archive.evidence(ADMIN, other.site, sha256(jpeg))
    keelwatch("log", "export", "--shore", shore.file, "--site", other.site, "--out", tmp_path / "bundle")
    assert list(tmp_path.glob("bundle/*/evidence/*")) == []


def test_the_link_is_used_within_the_budget(new_shore, tmp_path):
    shore = new_shore()
    ship, link = Ship(tmp_path / "ship", shore), ThinLink(shore.port)
    ship.alarm(clip=CLIP)
    began = time.monotonic()
    ship.send(shore=link.address, kbit_s=400)
    one_call = 2 * 400 * 125
    assert len(CLIP) < link.carried < 400 * 125 * (time.monotonic() - began) + one_call
    link.close()


def test_attempts_overlap_during_a_stall_which_is_still_reported(new_shore, tmp_path):
    shore = new_shore()
    ship = Ship(tmp_path / "ship", shore)
    ship.send()
    with contextlib.closing(ThinLink(shore.port)) as link:
        link.stall()
        dialler, identity = Dialler(link.address, 4), Identity.read(ship.database, ship.origin)
        assert dialler.dial(identity, Delivery()) is None
        with pytest.raises(Unreachable, match="deadline"):
            for _ in range(10):
                assert dialler.dial(identity, Delivery()) is None
        link.restore()

        def answer():
            with contextlib.suppress(Unreachable):
                return dialler.dial(identity, Delivery())

        answered, _ = wait_until(answer, "the link")
        answered.close()


def test_past_the_daily_budget_alarms_still_go(shore, ship):
    ship.routine(4000)
    copied = ship.send(mib_a_day=0.07).standing.copied
    assert 0 < copied < 4000
    incident = ship.alarm(picture=picture())
    assert ship.send(mib_a_day=0.05).standing.copied == copied
    assert [(one.state, one.thumbnail) for one in shore.archive.story(ADMIN, incident).media] == [("coming", True)]


def test_a_silent_site_raises_one_fault_except_in_a_declared_outage(new_shore, tmp_path):
    shore = new_shore(silent_after_s=1)
    silent, excused = Ship(tmp_path / "silent", shore), Ship(tmp_path / "excused", shore)
    sites.declare_outage(shore.centre.journal, ADMIN, excused.site, time.time_ns() // 1000 + 3600 * 10**6, "dry dock")
    excused.send()
    silent.send()
    (fault,) = wait_until(lambda: shore.incidents(silent.site, active=True), "the fault")
    assert (fault.kind, shore.archive.site(ADMIN, silent.site).state) == ("site_silent", "silent")
    assert (shore.incidents(excused.site), shore.archive.site(ADMIN, excused.site).state) == ([], "outage")
    with silent.sending():
        wait_until(lambda: not shore.archive.story(ADMIN, fault.id).incident.active, "the fault to clear")
    assert shore.command("outage", excused.site, "--end").status == 0
    wait_until(lambda: shore.incidents(excused.site), "the fault")


def test_replicas_share_the_work_and_outlive_each_other(postgres, tmp_path):
    database = on_postgres(postgres, "replicas")
    one, two = (Shore(tmp_path / "shore", f"{name}.yaml", **database).start() for name in ("one", "two"))
    ship = Ship(tmp_path / "ship", one)
    ship.routine(3000)
    incident = ship.alarm(picture=picture(), clip=CLIP)
    ship.send(mib_a_day=0.001)
    with ship.sending(shore=one.address), ship.sending(shore=two.address) as second:
        wait_until(lambda: second.standing.copied > 1000, "the backlog")
        one.stop()
        wait_until(lambda: media(two, incident) == {False: "here", True: "here"}, "the clip")
    two.stop()
    audited = keelwatch("log", "audit", "--shore", two.file, "--json")
    assert (audited.status, [line["records"] for line in audited.lines() if line["origin"] == ship.origin]) == (
        0,
        [3003],
    )
    assert [one.id for one in two.incidents(ship.site)] == [incident]
