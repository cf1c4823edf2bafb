"""No alert is given up silently: retries, ordering and faults, on a real store and a real HTTP server."""

import base64
import hmac
import threading
from http.server import BaseHTTPRequestHandler
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from keelwatch.alerts import courier as courier_module
from keelwatch.alerts.courier import FAULT_AFTER_S, REJECTION_EXPIRY_S, Courier, MessageRejectedError, Undelivered
from keelwatch.alerts.settings import Webhook
from keelwatch.alerts.webhook import WebhookSender
from keelwatch.core.errors import InputError
from keelwatch.store.database import Database
from keelwatch.store.outbox import Message, enqueue, waiting
from tests.certificates import serve_http

RUNNING = threading.Event()


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=1000.0)
    monkeypatch.setattr(courier_module, "time", SimpleNamespace(monotonic=lambda: clock.now))
    return clock


@pytest.fixture
def database(tmp_path):
    return Database.sqlite(tmp_path / "outbox.sqlite")


@pytest.fixture
def receiver():
    receiver = SimpleNamespace(statuses={}, accepted_ids=[], requests=[])

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["content-length"]))
            receiver.requests.append(SimpleNamespace(path=self.path, headers=self.headers, body=body))
            status = receiver.statuses.get(self.headers["webhook-id"], 204)
            if status == 204:
                receiver.accepted_ids.append(self.headers["webhook-id"])
            self.send_response(status)
            self.end_headers()

        def log_message(self, *_):
            pass

    with serve_http(Handler) as receiver.url:
        yield receiver


def enqueue_messages(database, message_ids, destination="bridge"):
    with database.writing("test") as connection:
        for message_id in message_ids:
            enqueue(connection, destination, Message(message_id, b"{}"))


def create_courier(database, receiver, **options):
    return Courier(database, "bridge", WebhookSender(Webhook(url=receiver.url)), **options)


@pytest.mark.parametrize("status", [400, 413, 422])
def test_rejected_alert_is_a_fault_and_is_retried_without_blocking_others(database, receiver, clock, status):
    receiver.statuses["a"] = status
    enqueue_messages(database, "ab")
    courier = create_courier(database, receiver)
    courier.deliver(RUNNING)
    assert (receiver.accepted_ids, courier.get_fault()) == (["b"], f"the webhook answered {status} (alert a)")
    receiver.statuses.clear()
    clock.now += 1
    courier.deliver(RUNNING)
    assert (receiver.accepted_ids, courier.get_fault(), waiting(database, "bridge")) == (["b", "a"], "", [])


def test_rejected_alert_survives_a_restart(database, receiver):
    receiver.statuses["a"] = 413
    enqueue_messages(database, "a")
    create_courier(database, receiver).deliver(RUNNING)
    receiver.statuses.clear()
    create_courier(database, receiver).deliver(RUNNING)
    assert receiver.accepted_ids == ["a"]


def test_retries_back_off_and_the_fault_lasts_until_expiry(database, receiver, clock, caplog):
    receiver.statuses["a"] = 413
    enqueue_messages(database, "a")
    courier = create_courier(database, receiver)
    for _ in range(60):
        courier.deliver(RUNNING)
        clock.now += 1
        assert courier.get_fault()
    assert len(receiver.requests) == 7
    clock.now += REJECTION_EXPIRY_S
    courier.deliver(RUNNING)
    assert (courier.get_fault(), waiting(database, "bridge")) == ("", [])
    assert "message a expired" in caplog.text


def test_unavailable_destination_is_a_fault_after_the_grace_period(database, receiver, clock):
    receiver.statuses["a"] = 503
    enqueue_messages(database, "ab")
    courier = create_courier(database, receiver)
    stop_requests = iter([False, True])
    courier.run(SimpleNamespace(wait=lambda _: next(stop_requests), is_set=lambda: False))
    assert (receiver.accepted_ids, courier.get_fault()) == ([], "")
    clock.now += FAULT_AFTER_S + 1
    assert courier.get_fault() == "the webhook answered 503"


def test_fault_clears_when_another_replica_delivers_the_alert(database, receiver, clock):
    receiver.statuses["a"] = 413
    enqueue_messages(database, "a")
    first, second = (create_courier(database, receiver, shared=True) for _ in range(2))
    first.deliver(RUNNING)
    receiver.statuses.clear()
    second.deliver(RUNNING)
    clock.now += 1
    first.deliver(RUNNING)
    assert (receiver.accepted_ids, first.get_fault()) == (["a"], "")


def test_more_than_a_page_of_failing_alerts_blocks_no_later_one(database, clock):
    delivered_ids = []

    def send(message):
        if message.id != "fire":
            raise KeyError(message.id)
        delivered_ids.append(message.id)

    enqueue_messages(database, [*map(str, range(120)), "fire"])
    courier = Courier(database, "bridge", send)
    for _ in range(2):
        courier.deliver(RUNNING)
    assert (delivered_ids, courier.get_fault()) == (["fire"], "the message could not be sent (KeyError) (alert 0)")


@settings(max_examples=20)
@given(st.lists(st.sampled_from([None, Undelivered, MessageRejectedError]), max_size=12))
def test_every_alert_is_delivered_once_whatever_fails_first(database, clock, failures):
    delivered_ids = []

    def send(message):
        if failures and (error_type := failures.pop()):
            raise error_type("failed")
        delivered_ids.append(message.id)

    enqueue_messages(database, "abcd")
    courier = Courier(database, "bridge", send)
    for _ in range(len(failures) + 1):
        clock.now += 300
        try:
            courier.deliver(RUNNING)
        except Undelivered:
            continue
        assert bool(courier.get_fault()) == bool(waiting(database, "bridge"))
    assert sorted(delivered_ids) == list("abcd")


@pytest.mark.parametrize(
    ("secret", "expected_keys"),
    [
        ("whsec_a2V5cw==", [b"keys"]),
        ("whsec_a2V5cw", [b"keys"]),
        ("a2V5cw==", [b"keys", b"a2V5cw=="]),
        ("not base64!", [b"not base64!"]),
    ],
)
def test_secret_is_decoded_as_base64_with_or_without_its_prefix(receiver, tmp_path, secret, expected_keys):
    (tmp_path / "secret").write_text(secret)
    WebhookSender(Webhook(url=receiver.url, secret_file=tmp_path / "secret"))(Message("a", b"{}"))
    headers = receiver.requests[0].headers
    content = f"a.{headers['webhook-timestamp']}.{{}}".encode()
    expected = [f"v1,{base64.b64encode(hmac.digest(key, content, 'sha256')).decode()}" for key in expected_keys]
    assert headers["webhook-signature"].split(" ") == expected


@pytest.mark.parametrize("secret", ["whsec_", "whsec_not base64!"])
def test_prefixed_secret_must_be_base64(tmp_path, secret):
    (tmp_path / "secret").write_text(secret)
    with pytest.raises(InputError, match="base64"):
        WebhookSender(Webhook(url="http://127.0.0.1", secret_file=tmp_path / "secret"))


def test_webhook_goes_through_the_configured_proxy(receiver):
    proxy = receiver.url.replace("//", "//user:password@")
    WebhookSender(Webhook(url=f"{receiver.url}/hook", proxy=proxy))(Message("a", b"{}"))
    (request,) = receiver.requests
    assert request.path == f"{receiver.url}/hook", "only a request to a proxy has an absolute URL"
    assert request.headers["proxy-authorization"] == f"Basic {base64.b64encode(b'user:password').decode()}"
