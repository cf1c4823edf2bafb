"""The outbox, orders, retention and lanes, on a real store."""

import base64
import hmac
import io
import json
import subprocess
import threading

import numpy as np
import pytest

from keelwatch.alerts.courier import Undelivered
from keelwatch.alerts.mqtt import MqttSender
from keelwatch.alerts.settings import Mqtt
from keelwatch.core.messages_pb2 import Frame, Start
from keelwatch.core.picture import Picture
from keelwatch.runtime.embedded import Recorder
from keelwatch.runtime.site_store import SiteStore
from keelwatch.store.holdings import mark_ashore
from keelwatch.store.outbox import Message
from keelwatch.watch.dispatch import Dispatch
from keelwatch.watch.lane import Lane
from keelwatch.watch.orders import site_event
from keelwatch.watch.retention import Storekeeper
from keelwatch.watch.settings import Retention, Watched
from stack.cameras import mosquitto
from stack.servers import HOST, TOOLS, free_port
from tests.support import exported_records, report

DAY_US = 86400 * 10**6


class Site:
    def __init__(self, folder):
        self.store = SiteStore.open(folder / "store", create=True)
        self.origin, self.recorder = self.store.key().verifier.name, Recorder(self.store.database, self.store.key())

    def write(self, events):
        self.recorder.take(events)
        self.recorder.flush()

    def incident(self, change="opened", severity="critical", incident="x/1", **body):
        self.write(
            [
                site_event(
                    self.origin, f"incident.{change}", {"kind": "fire", "severity": severity} | body, "bow", incident
                )
            ]
        )

    def order(self, action, incident="", **body):
        self.write([site_event(self.origin, "action", {"action": action} | body, incident=incident)])

    def picture(self, incident="", days_old=0, content=None):
        event = site_event(self.origin, "evidence.stored", {}, "bow", incident)
        event.evidence.append(self.store.blobs.put(io.BytesIO(content or np.random.bytes(1000))))
        event.at.observed_at_us -= days_old * DAY_US
        self.write([event])
        return event.evidence[0]

    def dispatch(self, **alerts):
        return Dispatch(self.origin, Watched(alerts=alerts), self.store.database, lambda _: None)

    def tidy(self, on_hold=(), **rules):
        keeper = Storekeeper(self.origin, Retention(reserve_gb=0, **rules), self.store.database, self.store.blobs)
        return keeper.tidy(on_hold, self.write)

    def has(self, *digests):
        return [bool(self.store.blobs.size(digest)) for digest in digests]


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)


def deliver(dispatch):
    dispatch.catch_up()
    for courier in dispatch.couriers.values():
        courier.deliver(threading.Event())


def test_alerts_wait_out_an_outage_and_a_restart_in_order_and_signed(site, webhook, tmp_path):
    (tmp_path / "secret").write_text("whsec_" + base64.b64encode(b"key").decode())
    to = {"webhook": {"url": webhook.url, "secret_file": tmp_path / "secret"}, "severity": "Critical"}
    site.incident(incident="x/history")
    before, webhook.status = site.dispatch(bridge=to), 503
    for change, severity in (("opened", "warning"), ("updated", "critical"), ("cleared", "critical")):
        site.incident(change, severity)
    with pytest.raises(Undelivered, match="answered 503"):
        deliver(before)
    webhook.status = 200
    for _ in range(2):
        deliver(site.dispatch(bridge=to))
    assert [alert["text"] for alert in webhook.alerts()] == ["Fire (bow)", "Cleared: Fire (bow)"]
    _, headers, body = webhook.received[0]
    signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body
    assert headers["webhook-signature"] == "v1," + base64.b64encode(hmac.digest(b"key", signed, "sha256")).decode()


def test_mqtt_waits_for_the_broker_and_notices_a_refusal(tmp_path):
    port, tools = free_port(), TOOLS / "peers/bin"
    subprocess.run([tools / "mosquitto_passwd", "-c", "-b", tmp_path / "users", "ship", "p#1"], check=True)
    (tmp_path / "rights").write_text("user ship\ntopic keelwatch/#\n")
    login = {"host": HOST, "port": port, "username": "ship", "password": "p#1"}
    with pytest.raises(Undelivered, match="cannot be reached"):
        MqttSender(Mqtt(**login))(Message("1", b"{}"))
    broker = mosquitto(tmp_path, port, f"password_file {tmp_path}/users", f"acl_file {tmp_path}/rights").start()
    try:
        broker.wait()
        for wrong in ({"password": "no"}, {"topic": "other"}):
            with pytest.raises(Undelivered, match="refused"):
                MqttSender(Mqtt(**login | wrong))(Message("1", b"{}"))
        listen = [
            tools / "mosquitto_sub",
            *f"-h {HOST} -p {port} -u ship -P p#1 -t keelwatch/alerts -q 1 -c -i panel".split(),
        ]
        subprocess.run([*listen, "-E"], check=True, timeout=20)
        MqttSender(Mqtt(**login))(Message("1", b'{"a": 1}'))
        assert json.loads(subprocess.check_output([*listen, "-C", "1"], timeout=20)) == {"a": 1}
    finally:
        broker.kill()


def test_routine_pictures_go_first_and_evidence_never_before_shore_has_it_or_while_on_hold(site, tmp_path):
    unsent, held, sent, newer = (site.picture(f"x/{n}", days_old=9 - n) for n in range(4))
    old, fresh = site.picture(days_old=2), site.picture()
    mark_ashore(site.store.database, site.origin, [held, sent, newer])
    everything = (unsent, held, sent, newer, old, fresh)
    assert (site.tidy(), site.has(*everything)) == ("", [True] * 6)
    assert (site.tidy({"x/1"}, budget_gb=5.5e-6), site.has(*everything)) == ("", [True] * 4 + [False, True])
    assert (site.tidy({"x/1"}, budget_gb=3.5e-6), site.has(*everything)) == (
        "",
        [True, True, False, True, False, False],
    )
    assert "on hold, or shore does not have it" in site.tidy({"x/1"}, budget_gb=1e-9)
    assert site.has(unsent, held, newer) == [True, True, False]
    site.tidy({"x/1"}, budget_gb=1e-9, remove_unsent=True)
    assert site.has(unsent, held) == [False, True]
    records = exported_records(site.store.folder, tmp_path / "bundle")
    removed = [digest for record in records for digest in record["body"].get("removed", ())]
    assert removed == [old, fresh, sent, newer, unsent]


def test_age_takes_a_routine_picture_but_not_one_that_an_incident_shares(site):
    old, shared = site.picture(days_old=31), site.picture(days_old=31, content=b"same")
    site.picture("x/1", days_old=31, content=b"same")
    site.tidy()
    assert site.has(old, shared) == [False, True]


def test_a_busy_lane_turns_the_oldest_frames_into_gaps_and_keeps_all_else():
    done, closing = [], threading.Event()
    lane = Lane(lambda picture, _: done.append((picture.report.WhichOneof("what"), picture.pixels is not None)))
    lane.offer(Picture(report(1, start=Start())))
    for step in range(2, 9):
        lane.offer(Picture(report(step, frame=Frame()), np.zeros(1)))
    lane.offer(Picture(report(1, sensor="stern", frame=Frame()), np.zeros(1)))
    closing.set()
    lane.run(closing)
    assert done == [("start", False), *[("gap", False)] * 4, *[("frame", True)] * 4]
