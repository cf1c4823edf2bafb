"""TLS and SASL to Kafka, TLS to ingest, evidence in S3, and detection in process."""

import io
import json
from pathlib import Path

import boto3
import grpc
import pytest

from keelwatch.core.ids import sha256
from keelwatch.services.stores import open_blobs
from keelwatch.services.wire_pb2 import Source
from stack.servers import HOST, TOOLS, Process, free_port
from tests.services.support import BLACK, WHITE, brightness_model


@pytest.fixture
def s3(home, monkeypatch):
    variables = {"AWS_ACCESS_KEY_ID": "ship", "AWS_SECRET_ACCESS_KEY": "test-secret", "AWS_DEFAULT_REGION": "us-east-1"}
    for name, value in (variables | {"AWS_EC2_METADATA_DISABLED": "true"}).items():
        monkeypatch.setenv(name, value)
    identity = {
        "name": "ship",
        "credentials": [{"accessKey": "ship", "secretKey": "test-secret"}],
        "actions": ["Admin"],
    }
    (home / "s3.json").write_text(json.dumps({"identities": [identity]}))
    (home / "s3").mkdir()
    ports = {
        f"{part}.port{kind}": free_port() for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")
    }
    command = [TOOLS / "s3/bin/weed", "server", f"-dir={home / 's3'}", f"-ip={HOST}", f"-ip.bind={HOST}", "-s3"]
    command += [
        f"-s3.config={home / 's3.json'}",
        "-s3.port.iceberg=0",
        "-master.telemetry=false",
        "-master.volumeSizeLimitMB=64",
    ]
    server = Process(
        "s3", home, [*command, *(f"-{name}={port}" for name, port in ports.items())], ports["s3.port"]
    ).start()
    try:
        endpoint = f"http://{HOST}:{server.wait().port}"
        boto3.Session().client("s3", endpoint_url=endpoint).create_bucket(Bucket="evidence")
        yield {"bucket": "evidence", "endpoint": endpoint}
    finally:
        server.kill()


def test_a_fire_reaches_the_log_over_secured_links(deploy, home, kafka, tls, s3):
    secured = {
        "servers": [f"{HOST}:{kafka.secure_port}"],
        "tls": {"ca": tls["certificate"]},
        "sasl": {"username": "ship", "password_file": str(home / "kafka.password")},
    }
    models = dict.fromkeys(("visible", "thermal", "satellite"), brightness_model(home))
    site = deploy(
        "secured", secured, evidence=s3, ingest={"tls": tls, "silent_s": 2}, models=models, analysis={"dehaze": "off"}
    ).start()
    with pytest.raises(grpc.RpcError):
        site.still("in the clear", WHITE)
    list(site.client(ca=Path(tls["certificate"])).push_frames(Source(sensor="deck"), [(n, WHITE) for n in range(5)]))
    assert site.await_record("deck", "evidence.stored")["evidence"] == [sha256(WHITE)]
    assert "incident.opened" in [record["kind"] for record in site.verified_records()]

    def stalling():
        yield 0, BLACK
        assert "no frames" in site.await_record("mast", "incident.opened", kind="sensor_fault")["body"]["reason"]
        yield 1, BLACK

    list(site.client(ca=Path(tls["certificate"])).push_frames(Source(sensor="mast"), stalling()))
    site.await_record("mast", "incident.cleared")
    site.await_record("mast", "incident.opened", kind="sensor_fault", reason="offline: the camera's stream ended")

    transit = open_blobs(site.config, "transit/frames")
    digest = transit.put(io.BytesIO(b"frame"))
    transit.sweep(3600)
    assert transit.open(digest).read() == b"frame"
    transit.sweep(-5)
    with pytest.raises(FileNotFoundError):
        transit.open(digest)
    assert open_blobs(site.config).open(sha256(WHITE)).read() == WHITE
