"""Refusals and TLS, on a real SMTP server and a real MQTT broker."""

import subprocess

import orjson
import pytest
from aiosmtpd.controller import Controller

from keelwatch.alerts.courier import MessageRejectedError, Undelivered
from keelwatch.alerts.mail import MailSender
from keelwatch.alerts.mqtt import MqttSender
from keelwatch.alerts.settings import Email, Mqtt
from keelwatch.store.outbox import Message
from stack.cameras import mosquitto
from stack.servers import HOST, TOOLS, free_port
from tests.certificates import create_self_signed, issue_certificate

ALERT = Message("1", orjson.dumps({"severity": "critical", "site": "Aurora", "text": "Fire"}))
MASTER = "master@example.com"
CHIEF = "chief@example.com"


class SmtpHandler:
    def __init__(self):
        self.recipient_replies = {}
        self.data_reply = "250 OK"
        self.deliveries = []

    async def handle_RCPT(self, _server, _session, envelope, address, _options):  # noqa: N802
        if address not in self.recipient_replies:
            envelope.rcpt_tos.append(address)
        return self.recipient_replies.get(address, "250 OK")

    async def handle_DATA(self, _server, _session, envelope):  # noqa: N802
        if self.data_reply == "250 OK":
            self.deliveries.extend(envelope.rcpt_tos)
        return self.data_reply


@pytest.fixture
def ca(tmp_path):
    return create_self_signed(tmp_path, "ca")


@pytest.fixture
def smtp(ca):
    context = issue_certificate(ca, "smtp").create_server_context()
    server = Controller(SmtpHandler(), HOST, free_port(), ready_timeout=60, tls_context=context, require_starttls=True)
    server.start()
    yield server
    server.stop()


def create_mail_sender(smtp, **tls):
    return MailSender(Email(host=HOST, port=smtp.port, sender="ship@example.com", to=[MASTER, CHIEF], tls=tls))


def test_refused_recipient_is_retried_alone(smtp, ca):
    send = create_mail_sender(smtp, ca=ca.path)
    smtp.handler.recipient_replies[CHIEF] = "550 no such user"
    for _ in range(2):
        with pytest.raises(MessageRejectedError, match=r"refused recipient 2 \(550\)$"):
            send(ALERT)
    smtp.handler.recipient_replies.clear()
    send(ALERT)
    assert smtp.handler.deliveries == [MASTER, CHIEF]


@pytest.mark.parametrize(("code", "error_type"), [(552, MessageRejectedError), (451, Undelivered)])
def test_refused_content_is_not_counted_as_delivered(smtp, ca, code, error_type):
    send = create_mail_sender(smtp, ca=ca.path)
    smtp.handler.data_reply = f"{code} refused"
    with pytest.raises(Undelivered, match=f"answered {code}") as raised:
        send(ALERT)
    smtp.handler.data_reply = "250 OK"
    send(ALERT)
    assert (raised.type, smtp.handler.deliveries) == (error_type, [MASTER, CHIEF])


def test_untrusted_mail_server_is_named_as_such(smtp):
    with pytest.raises(Undelivered, match="verification failed: unable to get local issuer certificate"):
        create_mail_sender(smtp)(ALERT)
    with pytest.raises(Undelivered, match="its SHA-256 is"):
        create_mail_sender(smtp, fingerprint="0" * 64)(ALERT)
    assert smtp.handler.deliveries == []


def test_mqtt_needs_a_trusted_broker_a_subscriber_and_an_acceptable_size(ca, tmp_path):
    port = free_port()
    certificate = issue_certificate(ca, "broker")
    settings = (f"certfile {certificate.path}", f"keyfile {certificate.key}", "allow_anonymous true")
    broker = mosquitto(tmp_path, port, *settings, "max_packet_size 1000").start()
    try:
        broker.wait()
        with pytest.raises(Undelivered, match="verification failed: unable to get local issuer certificate"):
            MqttSender(Mqtt(host=HOST, port=port, tls={}))(ALERT)
        with pytest.raises(Undelivered, match="its SHA-256 is"):
            MqttSender(Mqtt(host=HOST, port=port, tls={"fingerprint": "0" * 64}))(ALERT)
        send = MqttSender(Mqtt(host=HOST, port=port, tls={"ca": ca.path}))
        with pytest.raises(Undelivered, match="no subscriber"):
            send(ALERT)
        options = f"-h {HOST} -p {port} --cafile {ca.path} -t keelwatch/alerts -q 1 -c -i panel"
        subscribe = [TOOLS / "peers/bin/mosquitto_sub", *options.split()]
        subprocess.run([*subscribe, "-E"], check=True, timeout=60)
        with pytest.raises(MessageRejectedError, match="too large"):
            send(Message("2", b"x" * 2000))
        send(ALERT)
        assert subprocess.check_output([*subscribe, "-C", "1"], timeout=60).strip() == ALERT.payload
    finally:
        broker.kill()
