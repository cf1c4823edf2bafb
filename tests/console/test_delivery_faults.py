"""A fire alert that one destination rejects is a fault at the others, ashore and aboard, until it is delivered."""

import contextlib

import pytest

from stack.cameras import WebhookReceiver
from stack.servers import wait_until
from stack.watch import RunningWatch
from tests.console.support import Vessel
from tests.support import keelwatch


@pytest.fixture
def rejecting():
    with contextlib.closing(WebhookReceiver()) as receiver:
        receiver.status = 413
        yield receiver


@pytest.fixture
def healthy():
    with contextlib.closing(WebhookReceiver()) as receiver:
        yield receiver


@pytest.fixture
def alerts(rejecting, healthy):
    return {
        "bridge": {"webhook": {"url": rejecting.url}},
        "chief": {"webhook": {"url": healthy.url}, "severity": "critical", "escalated_only": True},
    }


def test_shore_reports_a_rejected_alert_and_retries_it(new_office, alerts, rejecting, healthy, tmp_path):
    office = new_office(console={"alerts": alerts})
    ship = Vessel(tmp_path / "ship", office)
    fire = ship.tell("opened", "fire", "critical")
    ship.send()
    (fault,) = wait_until(lambda: healthy.alerts(type="incident.opened"), "the fault")
    assert (fault["kind"], fault["site_id"]) == ("alert_undelivered", ship.site)
    assert "bridge: the webhook answered 413" in fault["text"]
    rejecting.status = 204
    wait_until(lambda: healthy.alerts(type="incident.cleared", incident=fault["incident"]), "the fault to clear")
    assert len(rejecting.alerts(type="incident.opened", incident=fire)) == 1
    assert keelwatch("log", "audit", "--shore", office.file).status == 0


def test_a_site_reports_a_rejected_alert_and_retries_it(alerts, rejecting, healthy, fire_clip, tmp_path):
    (tmp_path / "clips").mkdir()
    (tmp_path / "clips/fire.mp4").write_bytes(fire_clip.read_bytes())
    watch = RunningWatch(tmp_path, cameras={"deck": {"folder": "clips"}}, alerts=alerts, analysis={"recover_s": 1})
    with contextlib.ExitStack() as running:
        running.callback(watch.kill)
        watch.start()
        (fault,) = wait_until(lambda: healthy.alerts(type="incident.opened", sensor="alerts"), "the fault")
        assert "bridge: the webhook answered 413" in fault["text"]
        rejecting.status = 204
        wait_until(lambda: healthy.alerts(type="incident.cleared", incident=fault["incident"]), "the fault to clear")
        assert len(rejecting.alerts(type="incident.opened", sensor="deck")) == 1
