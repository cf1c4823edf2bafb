import base64
import email
import email.policy
import hmac
import ssl
import threading
from datetime import UTC, datetime, timedelta

import orjson
import pytest
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult
from hypothesis import example, given
from hypothesis import strategies as st
from sqlalchemy import update

from keelwatch.alerts.courier import Courier, Undelivered
from keelwatch.alerts.mail import MailSender
from keelwatch.alerts.settings import Email
from keelwatch.store.console_schema import allowances
from keelwatch.store.database import Database
from keelwatch.store.outbox import Message, enqueue
from stack.cameras import WebhookReceiver
from stack.servers import HOST, free_port, wait_until
from tests.console.support import FORMULA, MARKUP, Vessel
from tests.fleet.support import on_postgres
from tests.support import keelwatch

MAIL = {"host": HOST, "sender": "shore@example.com", "to": "desk@example.com"}
ALERT = {"severity": "info", "site": "Aurora", "text": "A test"}


class Mailbox:
    def __init__(self, **options):
        self.letters, self.server = [], Controller(self, HOST, free_port(), ready_timeout=60, **options)
        self.server.start()
        self.settings = MAIL | {"port": self.server.port, "security": "none"}

    async def handle_DATA(self, _server, _session, envelope):  # noqa: N802
        self.letters.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return "250 OK"


@pytest.fixture
def mailbox():
    yield (box := Mailbox())
    box.server.stop()


@pytest.fixture
def hook():
    yield (receiver := WebhookReceiver())
    receiver.close()


def test_an_alarm_goes_out_signed_and_by_mail_even_across_a_restart(new_office, hook, mailbox, tmp_path):
    (tmp_path / "secret").write_text("shared secret")
    alerts = {
        "hook": {"webhook": {"url": hook.url, "secret_file": str(tmp_path / "secret")}},
        "mail": {"email": mailbox.settings, "severity": "critical"},
        "other fleet": {"email": mailbox.settings, "fleets": "south"},
    }
    office, hook.status = new_office(console={"alerts": alerts}), 503
    ship = Vessel(tmp_path / "ship", office, name=MARKUP)
    smoke, admin = ship.tell("opened", "smoke", "warning"), office.program("admin")
    ship.send()
    wait_until(lambda: hook.refused, "a first attempt")
    ship.tell("updated", "fire", "critical", smoke, escalated_from="smoke", reason=FORMULA)
    ship.send()
    wait_until(lambda: mailbox.letters, "the letter")
    wait_until(lambda: [one["waiting"] for one in admin.api("alerts")] == [2, 0, 0], "the outbox")
    office.stop()
    hook.status = 204
    new_office(console={"alerts": alerts})
    wait_until(lambda: len(hook.received) == 2, "both alerts")
    assert [(a["type"], a["kind"], a["incident"]) for a in hook.alerts()] == [
        ("incident.opened", "smoke", smoke),
        ("incident.updated", "fire", smoke),
    ]
    for _, headers, body in hook.received:
        signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body
        assert (
            headers["webhook-signature"]
            == f"v1,{base64.b64encode(hmac.digest(b'shared secret', signed, 'sha256')).decode()}"
        )
    (letter,) = mailbox.letters
    assert letter.get_content_type() == "text/plain" and letter["subject"].startswith(f"[CRITICAL] {MARKUP}: Fire")
    assert all(text in letter.get_content() for text in (MARKUP, FORMULA, office.page(smoke)))


def test_replicas_escalate_an_unanswered_alarm_together_and_leave_the_others(new_office, postgres, hook, tmp_path):
    console = {
        "escalation": {"critical_s": 1, "warning_s": 1, "times": 2},
        "alerts": {"chief": {"webhook": {"url": hook.url}, "escalated_only": True}},
    }
    settings = on_postgres(postgres, "escalation") | {"console": console}
    office, _ = new_office(**settings), new_office(**settings)
    ship, operator = Vessel(tmp_path / "ship", office), office.program()
    with office.desk.database.writing("herald"):  # no clock runs until each alarm has been dealt with
        ignored, answered, shelved, lapsing = (ship.tell("opened", "fire", "critical") for _ in range(4))
        gone = ship.tell("cleared", "smoke", "warning", ship.tell("opened", "smoke", "warning"))
        ship.send()
        operator.act(answered, "acknowledge").raise_for_status()
        for incident, seconds in ((shelved, 3600), (lapsing, 6)):
            until = (datetime.now(UTC) + timedelta(seconds=seconds)).isoformat()
            operator.act(incident, "shelve", until=until).raise_for_status()

    def escalations():
        stories = (operator.api("incident", id=one)["records"] for one in (ignored, lapsing, answered, shelved, gone))
        return [sum(one["record"]["body"].get("action") == "escalate" for one in story) for story in stories]

    wait_until(lambda: escalations()[:2] == [2, 2], "the escalations")
    wait_until(lambda: hook.alerts(type="incident.escalated", incident=ignored), "the chief's alert")
    assert escalations() == [2, 2, 0, 0, 0]
    assert len({alert["id"] for alert in hook.alerts()}) == len(hook.received)
    assert all(alert["text"].startswith("Unanswered: Fire") for alert in hook.alerts())
    assert [group["alarms"][0]["escalations"] for group in operator.api("queue")["groups"][:2]] == [2, 2]
    assert keelwatch("log", "audit", "--shore", office.file).status == 0


def test_a_flood_is_one_group_and_one_alert_and_hides_no_fire(new_office, hook, tmp_path):
    office = new_office(console={"alerts": {"hook": {"webhook": {"url": hook.url}}}})
    ship, operator = Vessel(tmp_path / "ship", office), office.program()
    for n in range(3):
        ship.tell("opened", "sensor_fault", "warning", sensor=f"first {n}")
        ship.send()
        wait_until(lambda n=n: len(hook.received) > n, "an alert")
    faults = [ship.tell("opened", "sensor_fault", "warning", sensor=f"camera {n}") for n in range(40)]
    ship.tell("cleared", "sensor_fault", "warning", faults[0])
    fire = ship.tell("opened", "fire", "critical")
    ship.send()
    groups = operator.api("queue")["groups"]
    assert [(group["count"], len(group["alarms"])) for group in groups] == [(1, 1), (42, 3)]
    assert groups[0]["alarms"][0]["id"] == fire
    wait_until(lambda: hook.alerts(incident=fire), "the fire's alert")
    with office.desk.database.writing("herald") as connection:  # the minute is over
        connection.execute(update(allowances).values(expires_at_us=1))
    wait_until(lambda: hook.alerts(type="incident.flood"), "the flood's alert")
    assert (len(hook.received), hook.alerts(type="incident.flood")[0]["count"]) == (5, 40)


def test_a_replica_leaves_alone_the_alert_that_another_is_sending(tmp_path):
    database, sent, going = Database.sqlite(tmp_path / "a.sqlite"), [], threading.Event()
    with database.writing("test") as connection:
        for name in "ab":
            enqueue(connection, "desk", Message(name, b""))

    def slowly(message):
        other.deliver(going)
        sent.append(message.id)

    other = Courier(database, "desk", lambda message: sent.append(message.id), shared=True)
    Courier(database, "desk", slowly, shared=True).deliver(going)
    assert sent == ["a", "b"]


@pytest.mark.parametrize("security", ["starttls", "tls"])
def test_mail_is_encrypted_and_logs_in(tls, security):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(tls["certificate"], tls["key"])
    ways = {"tls_context": context} if security == "starttls" else {"ssl_context": context, "auth_require_tls": False}
    box = Mailbox(
        **ways, authenticator=lambda *given: AuthResult(success=given[-1].password == b"right", handled=False)
    )
    good = box.settings | {
        "security": security,
        "username": "u",
        "password": "right",
        "tls": {"ca": tls["certificate"]},
    }
    try:
        for wrong in ({"password": "wrong"}, {"tls": {}}):
            with pytest.raises(Undelivered):
                MailSender(Email(**good | wrong))(Message("1", orjson.dumps(ALERT)))
        MailSender(Email(**good))(Message("1", orjson.dumps(ALERT)))
        assert [letter["subject"] for letter in box.letters] == ["[INFO] Aurora: A test"]
    finally:
        box.server.stop()


SENDER = MailSender(Email(**MAIL))


@given(st.text(max_size=300))
@example("x\r\nBcc: other@example.com")
@example("=?utf-8?q?=0D=0ABcc:_other@example.com?=")
def test_no_text_adds_a_header_or_a_line(text):
    written = SENDER._letter(Message("1", orjson.dumps(ALERT | {"site": text, "text": f"Fire {text}"}))).as_bytes()
    letter = email.message_from_bytes(written, policy=email.policy.default)
    assert (len(letter.keys()), letter["bcc"]) == (9, None)
    assert len(letter.get_content().splitlines()) == 2 + bool(text)
