"""Look-alikes, outages and hot work on a simulated clock, at both ends of the link."""

from datetime import UTC, datetime, timedelta

import pytest
import yaml

from keelwatch.console.hot_work import HotWork, SuppressionRequest
from keelwatch.core.clock import now_us, utc_text
from keelwatch.core.errors import InputError
from keelwatch.shore.access import Forbidden, NotFound, Principal
from tests.console.alarm_simulation import SHORE_SETTINGS, STALE_S, SimulatedClock, SimulatedShip, Source
from tests.console.support import Office
from tests.support import keelwatch

LAMP = Source((100, 360, 140, 400), still=True)
LEFT_FLAME = Source((100, 360, 140, 400))
MIDDLE_FLAME = Source((480, 360, 520, 400))
RIGHT_FLAME = Source((800, 360, 840, 400))
BOSUN = Principal("Bosun", "operator")


@pytest.fixture(scope="module")
def office(tmp_path_factory):
    running = Office(tmp_path_factory.mktemp("shore"), **SHORE_SETTINGS).start()
    yield running
    running.stop()


@pytest.fixture
def ship(office, tmp_path, monkeypatch):
    simulated = SimulatedShip(tmp_path / "store", office, SimulatedClock(monkeypatch))
    yield simulated
    simulated.close()


@pytest.fixture
def run_command(ship, tmp_path):
    site_file = tmp_path / "site.yaml"
    site_file.write_text(yaml.safe_dump({"cameras": ship.camera_settings}))

    def run(command, *options):
        return keelwatch(command, site_file, *options, *([] if command == "suppressions" else ["--by", "Bosun"]))

    return run


def show(ship, seconds, *sources, camera="port"):
    ship.scene[camera] = list(sources)
    ship.run_for(seconds)


@pytest.mark.parametrize("answering_end", ["crew", "operator"])
def test_lamp_that_comes_and_goes_is_quiet_only_where_it_was_closed(ship, answering_end):
    show(ship, 10, LAMP)
    client = getattr(ship, answering_end)
    other = ship.operator if client is ship.crew else ship.crew
    (first,) = client.list_unanswered()
    client.act(first, "close", verdict="false").raise_for_status()
    ship.is_link_up = False
    for _ in range(2):
        show(ship, 20)
        ship.restart()
        show(ship, 10, LAMP)
    ship.is_link_up = True
    ship.routine(300)  # a backlog, which the alarms overtake
    show(ship, 1, LAMP)
    assert (len(client.list_unanswered()), len(other.list_unanswered())) == (0, 3)
    assert client.get_status()["condition"] == "look_alike"
    opened_alerts = [alert for alert in ship.alerts if alert["type"] == "incident.opened"]
    assert len(opened_alerts) == (1 if client is ship.crew else 3)

    show(ship, 12, LEFT_FLAME)
    assert len(client.list_unanswered()) == 1
    assert ship.alerts[-1]["details"]["flickering"]


def test_verdict_ends_after_12_hours_and_shelving_does_not(ship):
    show(ship, 10, LAMP)
    (incident,) = ship.crew.list_unanswered()
    ship.crew.act(incident, "shelve").raise_for_status()
    ship.operator.act(incident, "close", verdict="false").raise_for_status()
    ship.clock.offset_s += 12 * 3600
    show(ship, 5, LAMP)
    assert (ship.crew.list_unanswered(), ship.operator.list_unanswered()) == ([], [incident])
    assert len(ship.alerts) == 1


def test_shelving_from_the_command_line_mutes_reminders_only(ship, run_command):
    show(ship, 5, LEFT_FLAME)
    (incident,) = ship.crew.list_unanswered()
    shelve = ("shelve", "--for", "8h", "--reason", "a lamp", "--incident")
    assert "no incident x/1" in run_command(*shelve, "x/1").err
    assert "at revision 1, not 7" in run_command(*shelve, incident, "--revision", 7).err
    assert run_command(*shelve, incident).status == 0
    ship.restart()
    show(ship, 5, LEFT_FLAME)
    assert (ship.crew.list_unanswered(), len(ship.alerts)) == ([], 1)
    show(ship, 5, LEFT_FLAME, RIGHT_FLAME)
    assert (ship.crew.list_unanswered(), ship.alerts[-1]["details"]["spread"]) == ([incident], True)


def test_acknowledgement_that_crosses_a_new_alarm_is_not_shown_aboard(ship):
    show(ship, 5, LEFT_FLAME)
    (incident,) = ship.operator.list_unanswered()
    ship.is_link_up = False
    ship.operator.act(incident, "acknowledge").raise_for_status()
    show(ship, 5, LEFT_FLAME, RIGHT_FLAME)
    ship.is_link_up = True
    ship.synchronise()
    assert ship.crew.get_incident(incident)["shore_acknowledged_by"] is None
    assert ship.operator.list_unanswered() == [incident]


def test_killed_ship_is_stale_and_her_coverage_ends(ship):
    show(ship, 5, LEFT_FLAME)
    (incident,) = ship.operator.list_unanswered()
    killed_at_us = now_us()
    assert not ship.operator.get_incident(incident)["stale"]
    assert not any(watch["lapses"] for watch in ship.operator.get(f"sites/{ship.site}/watches"))
    ship.clock.offset_s += 5 * STALE_S
    for client in (ship.crew, ship.operator):
        assert client.get_status()["stale"] and client.get_incident(incident)["stale"]
        assert client.get_queue()["groups"][0]["alarms"][0]["stale"]
    for watch in ship.operator.get(f"sites/{ship.site}/watches"):
        (lapse,) = watch["lapses"]
        assert lapse["until_us"] is None and lapse["from_us"] <= killed_at_us


def test_uplink_that_outlives_its_watch_is_not_quiet(ship):
    show(ship, 5)
    assert ship.operator.get_status()["quiet"]
    ship.clock.offset_s += 6 * STALE_S
    ship.send()
    assert ship.operator.get_status()["condition"] == "watch_stopped"


def test_longer_permit_stands_and_each_ends_by_itself(ship, run_command):
    suppress = ("suppress", "--camera", "port", "--reason", "permit 7", "--zone", "left")
    assert run_command(*suppress, "--zone", "right", "--for", "2h").status == 0
    assert run_command(*suppress, "--for", "1h").status == 0
    assert len(run_command("suppressions", "--json").lines()) == 2
    ship.clock.offset_s += 3700
    show(ship, 5, LEFT_FLAME, RIGHT_FLAME)
    assert (ship.alerts, ship.operator.get_status()["condition"]) == ([], "suppressed")
    assert "port (left), port (right)  Bosun: permit 7" in run_command("suppressions").out
    assert run_command("resume", "--camera", "port", "--zone", "right").status == 0
    show(ship, 5, LEFT_FLAME, RIGHT_FLAME)
    assert [alert["details"]["zones"] for alert in ship.alerts] == [["right"]]

    ship.clock.offset_s += 3600
    show(ship, 5, LEFT_FLAME, RIGHT_FLAME)
    assert ship.alerts[-1]["details"]["zones"] == ["left", "right"]
    ship.clock.offset_s -= 7200  # no step of the clock or restart brings it back
    ship.restart()
    assert run_command("suppressions", "--json").lines() == []


def test_space_is_suppressed_from_a_later_time_until_it_is_ended(ship):
    hot_work = HotWork(ship.desk.journal, {name: camera.on_record for name, camera in ship.settings.cameras.items()})
    starts_at = utc_text(now_us() + 3600 * 10**6)
    hot_work.suppress(BOSUN, SuppressionRequest(space="Engine", starts_at=starts_at, for_s=7200, reason="drill"))
    show(ship, 5, MIDDLE_FLAME)
    show(ship, 20)
    assert [alert["type"] for alert in ship.alerts] == ["incident.opened", "incident.cleared"]
    ship.clock.offset_s += 3600
    ship.restart()
    ship.scene["starboard"] = [LEFT_FLAME]
    show(ship, 5, MIDDLE_FLAME)
    (listed,) = hot_work.list_suppressions()
    assert (len(ship.alerts), listed.active, listed.by, len(listed.targets)) == (2, True, "Bosun", 2)
    with pytest.raises(Forbidden):
        hot_work.end_suppression(Principal("Visitor", "auditor"), listed.id)
    hot_work.end_suppression(BOSUN, listed.id)
    show(ship, 5, MIDDLE_FLAME)
    assert [alert["sensor"] for alert in ship.alerts[2:]] == ["port", "starboard"]
    with pytest.raises(NotFound):
        hot_work.end_suppression(BOSUN, listed.id)


def test_bad_suppression_is_refused_and_leaves_no_record(ship, run_command):
    hot_work = HotWork(ship.desk.journal, {name: camera.on_record for name, camera in ship.settings.cameras.items()})
    size = ship.size
    for fields, message in (
        ({}, "either a camera or a space"),
        ({"camera": "bow"}, "there are: port, starboard"),
        ({"space": "Hold"}, "there are: Engine"),
        ({"space": "Engine", "zones": ["left"]}, "zones belong to one camera"),
        ({"camera": "port", "zones": [""]}, "it has: left, right"),
        ({"camera": "port", "for_s": 13 * 3600}, "12 hours"),
        ({"camera": "port", "reason": " "}, "needs a reason"),
        ({"camera": "port", "starts_at": datetime.now(UTC) - timedelta(hours=1)}, "starts now or within 7 days"),
        ({"camera": "port", "starts_at": datetime.now(UTC) + timedelta(days=8)}, "starts now or within 7 days"),
    ):
        with pytest.raises(InputError, match=message):
            hot_work.suppress(BOSUN, SuppressionRequest(**{"for_s": 60, "reason": "permit 7"} | fields))
    suppress = ("suppress", "--reason", "permit 7", "--for", "1h", "--camera", "port")
    assert "may be given once" in run_command(*suppress, "--camera", "starboard").err
    assert ship.size == size
    assert run_command(*suppress).status == 0
    assert "resume it without --zone" in run_command("resume", "--camera", "port", "--zone", "left").err
