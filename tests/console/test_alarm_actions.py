"""Revisions, verdicts, the queue and each site's status, through the REST API."""

import io
import zipfile
from concurrent.futures import ThreadPoolExecutor

import orjson
import pytest
from PIL import Image

from keelwatch.core.clock import now_us, utc_text
from keelwatch.core.errors import InputError
from keelwatch.core.ids import sha256
from keelwatch.store.listings import listing_faults
from tests.console.support import Vessel
from tests.fleet.support import picture

MINUTE_US = 60 * 10**6


@pytest.fixture
def ship(world, tmp_path):
    """The only one of its fleet."""
    return Vessel(tmp_path, world.office, fleet=tmp_path.name)


@pytest.fixture
def operator(world, ship, tmp_path):
    with world.office.program("operator", tmp_path.name) as client:
        yield client


def get_incident(client, incident):
    return client.api("incident", id=incident)["incident"]


def post_action(client, action, revisions, **fields):
    body = {"incidents": list(revisions), "revisions": revisions, "action": action}
    return client.post("/api/v1/actions", json=body | fields)


def test_dialog_that_was_opened_on_smoke_cannot_close_the_fire(ship, operator):
    incident = ship.tell("opened", "smoke", "warning")
    ship.send()
    ship.tell("updated", "fire", "critical", incident, escalated_from="smoke")
    ship.send()
    reply = post_action(operator, "close", {incident: 1}, verdict="false")
    (conflict,) = reply.json()["conflicts"]
    assert (reply.status_code, conflict["seen_revision"], conflict["incident"]["kind"]) == (409, 1, "fire")
    assert [(change["revision"], change["text"]) for change in conflict["changes"]] == [(2, "its kind changed")]
    assert [entry["record"]["kind"] for entry in operator.api("incident", id=incident)["records"]] == [
        "incident.opened",
        "incident.updated",
    ]
    assert operator.act(incident, "acknowledge").status_code == 204  # it names no revision
    assert get_incident(operator, incident)["state"] == "acknowledged"


def test_of_two_simultaneous_verdicts_one_is_refused(ship, operator):
    incidents = [ship.tell("opened", "fire", "critical") for _ in range(5)]
    ship.send()
    with ThreadPoolExecutor(2) as pool:
        for incident in incidents:
            futures = {
                verdict: pool.submit(post_action, operator, "close", {incident: 1}, verdict=verdict)
                for verdict in ("real", "false")
            }
            replies = {future.result().status_code: verdict for verdict, future in futures.items()}
            assert replies.keys() == {204, 409}
            assert get_incident(operator, incident)["verdict"] == replies[204]
            assert futures[replies[409]].result().json()["detail"].endswith(f"closed it as {replies[204]}")


def test_reminder_comment_and_clearing_leave_a_dialog_valid(ship, operator):
    incident = ship.tell("opened", "fire", "critical")
    ship.send()
    operator.act(incident, "comment", comment="looking").raise_for_status()
    ship.tell("updated", "fire", "critical", incident, continues=True)
    ship.tell("cleared", "fire", "critical", incident)
    ship.send()
    assert post_action(operator, "close", {incident: 1}, verdict="real").status_code == 204


def test_bulk_action_neither_overwrites_a_verdict_nor_reopens(ship, operator):
    real, unanswered = (ship.tell("opened", "fire", "critical") for _ in range(2))
    ship.send()
    operator.act(real, "close", verdict="real").raise_for_status()
    current = {real: 2, unanswered: 1}
    for action, fields in (("close", {"verdict": "false"}), ("shelve", {"until": utc_text(now_us() + MINUTE_US)})):
        reply = post_action(operator, action, current, **fields)
        assert [conflict["incident"]["id"] for conflict in reply.json()["conflicts"]] == [real]
    assert {name: get_incident(operator, name)["revision"] for name in current} == current
    assert operator.act(real, "acknowledge", revisions={unanswered: 1}).status_code == 400
    assert post_action(operator, "close", {real: 2}, verdict="false").status_code == 204


def test_alarm_that_jumps_the_backlog_alarms_once(world, ship, operator):
    incident = ship.tell("opened", "fire", "critical")
    ship.send()
    ship.routine(300)
    ship.tell("updated", "fire", "critical", incident, spread=True)
    ship.send(mib_a_day=1e-9)
    assert operator.api("incident", id=incident)["records"][-1]["ahead"]
    post_action(operator, "close", {incident: 2}, verdict="false").raise_for_status()
    ship.send()
    assert not operator.api("incident", id=incident)["records"][1]["ahead"]
    assert get_incident(operator, incident)["state"] == "closed"
    with world.office.desk.database.reading() as connection:
        assert list(listing_faults(connection)) == []


@pytest.mark.parametrize(
    ("kind", "change"),
    [
        ("fire", {"spread": True}),
        ("fire", {"also_seen_by": "stern"}),
        ("hold_fire", {"slot": "060208"}),
        ("contact", {"flags": ["guard_zone", "closing"]}),
    ],
)
def test_record_of_an_earlier_release_withdraws_the_verdict(ship, operator, kind, change):
    incident = ship.tell("opened", kind, "critical")
    ship.send()
    operator.act(incident, "close", verdict="false").raise_for_status()
    ship.tell("updated", kind, "critical", incident, **change)
    ship.send()
    assert get_incident(operator, incident).items() >= {"state": "new", "verdict": None}.items()
    assert sum(day["false"] for day in operator.api("false-alarms")["days"]) == 0


def test_fire_is_never_in_a_group_and_burns_while_shelved(ship, operator):
    fire = ship.tell("opened", "hold_fire", "critical")
    contacts = [ship.tell("opened", "contact", "critical") for _ in range(5)]
    ship.situate()
    ship.send()
    groups = operator.api("queue")["groups"]
    assert [group["revisions"] for group in groups] == [{fire: 1}, dict.fromkeys(contacts, 1)]
    post_action(operator, "close", groups[1]["revisions"], verdict="false").raise_for_status()
    operator.act(fire, "shelve", until=utc_text(now_us() + 60 * MINUTE_US)).raise_for_status()
    queue = operator.api("queue")
    assert (queue["all_quiet"], queue["sites"][ship.site]["burning"]) == (False, 1)
    assert operator.api(f"sites/{ship.site}")["status"]["condition"] == "burning"


def test_card_shows_the_latest_image(ship, operator):
    incident = ship.tell("opened", "smoke", "warning")
    for content in (picture(size=(160, 90)), picture(size=(120, 90))):
        links = {"incident": incident, "previous": ship.last, "evidence": [ship.keep(content)]}
        ship.append([ship.event("evidence.stored", {"media": "picture"}, **links)])
        ship.send()
        thumbnail = operator.get("/api/v1/incident/small.jpg", params={"id": incident}).content
        assert Image.open(io.BytesIO(thumbnail)).size == Image.open(io.BytesIO(content)).size
        assert operator.api("queue")["groups"][0]["alarms"][0]["picture"] == sha256(content)


@pytest.mark.parametrize("clock_offset_us", [5 * MINUTE_US, -5 * MINUTE_US])
def test_training_set_holds_what_was_shown_whatever_the_ship_s_clock(ship, operator, clock_offset_us):
    incident = ship.alarm(picture=picture(size=(160, 90)), at_us=now_us() + clock_offset_us)
    ship.send()
    operator.act(incident, "close", verdict="false").raise_for_status()
    archive = zipfile.ZipFile(io.BytesIO(operator.get("/api/v1/training-set.zip").content))
    assert [image["incident"] for image in orjson.loads(archive.read("labels.json"))["images"]] == [incident]


@pytest.mark.parametrize(
    ("situation", "expected"),
    [
        ({}, "quiet"),
        ({"sensors": {"deck": {"state": "starting"}}}, "sensor_not_watching"),
        ({"sensors": {}}, "no_watch"),
        ({"sensors": [1]}, "no_watch"),
        ({"at": "2020-01-01T00:00:00Z"}, "watch_stopped"),
        ({"suppressions": [{"camera": "deck", "zone": "hatch"}]}, "suppressed"),
        ({"suppressions": [{"camera": "deck", "zone": None, "active": False}]}, "quiet"),
    ],
)
def test_site_is_quiet_only_while_all_is_known_to_be(ship, operator, situation, expected):
    assert not operator.api("queue")["all_quiet"]
    ship.situate(**situation)
    ship.send()
    assert operator.api(f"sites/{ship.site}")["status"]["condition"] == expected
    assert operator.api("queue")["all_quiet"] == (expected == "quiet")


def test_scheduled_outage_shows_its_details_and_can_be_extended(ship, operator):
    ship.send()
    starts_at = utc_text(now_us() + 60 * MINUTE_US)
    for minutes in (120, 180):
        outage = {"from": starts_at, "until": utc_text(now_us() + minutes * MINUTE_US), "reason": "dry dock"}
        operator.put(f"/api/v1/sites/{ship.site}/outage", json=outage).raise_for_status()
        site = operator.api(f"sites/{ship.site}")
        assert (site["state"], site["outage_reason"]) == ("reporting", "dry dock")
        assert (site["outage_from"][:19], site["outage_until"][:19]) == (starts_at[:19], outage["until"][:19])
    reversed_outage = {"from": outage["until"], "until": starts_at}
    assert operator.put(f"/api/v1/sites/{ship.site}/outage", json=reversed_outage).status_code == 400


def test_fleet_that_differs_only_in_case_is_refused(world):
    with pytest.raises(InputError, match="spelt north"):
        world.office.token("operator", frozenset({"North"}))
    with pytest.raises(InputError, match="spelt north"):
        world.office.invite("vega", fleet="NORTH")
    assert not world.office.program("operator", "no ships").api("queue")["all_quiet"]
