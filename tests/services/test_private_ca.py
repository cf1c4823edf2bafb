"""The Kafka and S3 clients accept a CA from plain `openssl req -x509`, and refuse any other."""

import asyncio
import contextlib
from http.server import BaseHTTPRequestHandler

import pytest
from aiokafka import AIOKafkaConsumer
from confluent_kafka.admin import AdminClient

from keelwatch.core.errors import StoreError
from keelwatch.services.bus import Bus
from keelwatch.services.config import Kafka
from keelwatch.store.s3 import S3Blobs
from stack import servers
from tests.certificates import HOST, create_self_signed, issue_certificate, serve_http


def test_both_kafka_clients_trust_a_private_ca(tmp_path):
    ca = create_self_signed(tmp_path, "ca")
    certificate = issue_certificate(ca, "broker")
    keystore = tmp_path / "keystore.pem"
    keystore.write_text(certificate.key.read_text() + certificate.path.read_text())
    address = f"{HOST}:{servers.free_port()}"
    listener = {"listeners": f",SSL://{address}", "ssl.keystore.type": "PEM", "ssl.keystore.location": keystore}
    listener["listener.security.protocol.map"] = "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SSL:SSL"
    settings = Kafka(servers=[address], tls={"ca": ca.path})

    async def list_topics_as_faust_does():
        options = {"security_protocol": "SSL", "ssl_context": settings.tls.context()}
        async with AIOKafkaConsumer(bootstrap_servers=address, **options) as client:
            return await client.topics()

    with contextlib.ExitStack() as running:
        broker = servers.kafka(tmp_path, servers.free_port(), **listener)
        running.callback(broker.start().kill)
        broker.wait()
        client = AdminClient(Bus(settings, "test").options)
        assert len(client.list_topics(timeout=120).brokers) == 1
        assert asyncio.run(list_topics_as_faust_does()) == set()


class ObjectHandler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.send_response(200)
        self.send_header("content-length", "7")
        self.end_headers()

    def log_message(self, *_):
        pass


def test_s3_trusts_a_private_ca_and_no_other(tmp_path, monkeypatch):
    ca = create_self_signed(tmp_path, "ca")
    credentials = dict.fromkeys(("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"), "test")
    options = {"AWS_EC2_METADATA_DISABLED": "true", "AWS_MAX_ATTEMPTS": "1", "AWS_CA_BUNDLE": str(ca.path)}
    for name, value in (credentials | options).items():
        monkeypatch.setenv(name, value)
    with serve_http(ObjectHandler, issue_certificate(ca, "s3")) as endpoint:
        assert S3Blobs("evidence", "", endpoint).size("0" * 64) == 7
    with (
        serve_http(ObjectHandler, create_self_signed(tmp_path, "other")) as endpoint,
        pytest.raises(StoreError, match="self-signed certificate"),
    ):
        S3Blobs("evidence", "", endpoint).size("0" * 64)
