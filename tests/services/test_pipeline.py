"""All six services on Kafka, Triton and Postgres, with the shipped models."""

import io
import json
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import grpc
import numpy as np
import pytest
import rasterio
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import ProtoReflectionDescriptorDatabase
from rasterio.transform import from_origin

from keelwatch.cli.arguments.service import SERVICES
from keelwatch.core.clock import now_us
from keelwatch.core.errors import ModelError
from keelwatch.core.messages_pb2 import Event, Frame, Position, Report
from keelwatch.core.picture import encoded
from keelwatch.detect.card import Model, load_model
from keelwatch.detect.detector import Detector
from keelwatch.detect.engine import OpenVinoEngine
from keelwatch.services import topics
from keelwatch.services.bus import Bus, Letter
from keelwatch.services.client import IngestClient
from keelwatch.services.config import Triton
from keelwatch.services.reader import Reader
from keelwatch.services.triton import TritonEngine
from keelwatch.services.wire_pb2 import Parcel, Source
from stack import servers
from stack.servers import HOST, fetch, wait_until
from tests.services.support import BLACK, brightness_model
from tests.support import exported_records, keelwatch, seascape, seen

BURNING = seascape(9, fire_at_s=0, haze=0.3)


@pytest.fixture(scope="module")
def site(deploy, home):
    port = servers.free_port()
    site = deploy("pipeline", triton={"url": f"{HOST}:{port}"}, models={"thermal": brightness_model(home)})
    site.command("triton-models", "--backend", "python", "--out", site.folder / "models")
    site.triton = site.services["triton"] = servers.triton(site.folder, site.folder / "models", port).start()
    site.start().triton.wait()
    return site


def push(site, *arguments):
    return keelwatch("push", *arguments, "--to", site.address, "--token-file", site.folder / "site0.token")


def incidents(records, sensor):
    opened = (r for r in records if r["kind"] == "incident.opened" and r["sensor"] == sensor)
    return [(record["body"]["kind"], record["body"]["time_s"]) for record in opened]


def test_the_same_clips_give_the_same_incidents(site, fire_clip, data, tmp_path):
    clips = [fire_clip, *(data / "clips" / f"{name}.mp4" for name in ("fire-waterside-small", "boat-crossing-haze"))]
    assert push(site, *clips).status == keelwatch("scan", *clips, "--store", tmp_path / "s", "--json").status == 0
    for clip in clips:
        site.await_record(clip.name, "heartbeat", state="ended")
    site.await_record(fire_clip.name, "evidence.stored")
    embedded, apart = exported_records(tmp_path / "s", tmp_path / "bundle"), site.verified_records()
    assert [len(incidents(embedded, clip.name)) for clip in clips] == [1, 1, 0]
    for clip in clips:  # frames travel as JPEG, which can move a confirmation by a frame or two
        assert incidents(apart, clip.name) == [
            (kind, pytest.approx(at, abs=1)) for kind, at in incidents(embedded, clip.name)
        ]
    assert all(record["evidence"] for record in apart if record["kind"] == "evidence.stored")


def test_a_still_too_large_for_kafka_and_a_scene_are_judged_as_scan_judges_them(site, tmp_path):
    rng = np.random.default_rng(0)
    noisy = seascape(9, fire_at_s=0, size_wh=(1600, 900)) // 8 * 8 + rng.integers(0, 8, (900, 1600, 3), np.uint8)
    (tmp_path / "large.png").write_bytes(encoded(noisy, ".png"))
    radar = rng.rayleigh(60, (1, 500, 1200)).astype(np.uint16)
    radar[:, 200:209, 700:740] = 3000
    with rasterio.open(
        tmp_path / "scene.tif", "w", "GTiff", 1200, 500, 1, "EPSG:32631", from_origin(5e5, 6e6, 10, 10), "uint16"
    ) as scene:
        scene.write(radar)
    for name, option in (("large.png", "--far"), ("scene.tif", "--sensor=satellite")):
        assert push(site, tmp_path / name, option).status == 0
        (frame,) = keelwatch("scan", tmp_path / name, option, "--store", tmp_path / "s", "--json").lines("frame")
        targets = site.await_record(name, "observation")["body"]["targets"]
        assert [t["confidence"] for t in targets] == pytest.approx(
            [d["confidence"] for d in frame["detections"]], abs=2e-3
        )
        assert targets
    assert len(list(site.folder.glob("blobs/transit/stills/*/*"))) >= 2


@pytest.mark.parametrize("shared_memory", [True, False])
@pytest.mark.parametrize("kind", ["visible", "thermal", "satellite"])
def test_tritons_boxes_match_those_made_in_process(site, kind, shared_memory):
    model = site.config.models.loaded()[kind]
    pictures = [BURNING, BURNING[:, ::-1].copy(), BURNING[:, 100:460].copy()]
    engines = [TritonEngine(model, Triton(url=site.config.triton.url, shared_memory=shared_memory)) for _ in pictures]
    with ThreadPoolExecutor() as pool:  # at once, so that Triton batches them
        remote = list(pool.map(lambda engine, pixels: Detector(model, engine).look(pixels, 0.01), engines, pictures))
    local = Detector(model, OpenVinoEngine(model))
    for pixels, found in zip(pictures, remote, strict=True):
        np.testing.assert_allclose(found, local.look(pixels, 0.01), atol=0.02)
    assert any(map(len, remote))
    assert [engine.sharing for engine in engines] == [shared_memory] * 3
    for engine in engines:
        engine.close()


def test_other_weights_on_triton_are_refused(site):
    ours = load_model("watch")
    with pytest.raises(ModelError, match="other weights"):
        TritonEngine(Model(ours.name, ours.card, b"newer"), site.config.triton)(np.zeros((128, 128, 3), np.uint8))


def test_losing_triton_is_a_fault_on_the_record_and_detection_resumes(site):
    def camera():
        image = encoded(seascape(), ".jpg")
        for n in range(150):
            if "incident.cleared" in (record["kind"] for record in site.records("mast")):
                return
            yield n / 2, image
            time.sleep(0.5)

    with ThreadPoolExecutor() as pool:
        stream = pool.submit(list, site.client().push_frames(Source(sensor="mast"), camera()))
        site.await_record("mast", "contact.started")
        site.triton.kill()
        fault = site.await_record("mast", "incident.opened", kind="sensor_fault")
        waiting = site.still("quay", encoded(seascape(), ".jpg"))
        site.await_record("quay", "incident.opened", kind="sensor_fault")
        assert fetch(site.services["detect"].port, "/readyz")[0] == 503
        site.triton.start().wait()
        assert stream.result()
    assert "Triton" in fault["body"]["reason"]
    assert site.await_record("mast", "incident.cleared")["incident"] == fault["incident"]
    assert site.await_record("quay", "observation", ship_count=1)["id"] == waiting.record


def test_bad_messages_stop_nothing_and_can_be_replayed(site):
    at = Position(origin="port/north", sensor="bad", epoch=1, step=1, observed_at_us=now_us())
    nan = Report(at=at, frame=Frame(width=9, height=9, detections=[seen("fire", (0, 0, 1, float("nan")))]))
    inputs = (
        topics.FRAMES.raw,
        topics.FRAMES.clear,
        topics.STILLS.raw,
        topics.STILLS.clear,
        topics.DETECTIONS,
        topics.TRACKS,
        topics.EVENTS,
    )
    letters = [Letter(topic, b"port/north", value) for topic in inputs for value in (b"\xff not protobuf", b"")]
    letters += [
        Letter(
            topics.FRAMES.raw,
            b"x",
            Parcel(
                report=Report(at=at, frame=Frame(width=9, height=9)), image=b"P5 50000 50000 255 "
            ).SerializeToString(),
        ),
        Letter(topics.DETECTIONS, b"port/north", nan.SerializeToString()),
        Letter(topics.EVENTS, b"port/north", Event(at=at, kind="nul\0").SerializeToString()),
        Letter(topics.EVENTS, b"port/north", b"\xff" * (topics.REPORT_BYTES - 1000)),
    ]
    bus = Bus(site.config.kafka, "test")
    bus.send(letters)
    bus.close()

    def dead(*options):
        return keelwatch("service", "dead-letters", "--config", site.file, "--json", *options).lines()

    listed = wait_until(lambda: len(found := dead()) >= len(letters) and found, "the dead letters")
    assert sorted(line["topic"] for line in listed) == sorted(letter.topic.name for letter in letters)
    assert any("megapixels" in line["reason"] for line in listed)
    assert dead("--replay") == listed
    again = wait_until(lambda: len(found := dead()) >= len(letters) and found, "the replayed letters to fail again")
    assert min(line["failed_at"] for line in again) > max(line["failed_at"] for line in listed)

    receipts = list(
        site.client().push_frames(
            Source(sensor="flaky", temporary=True), [(0, BLACK), (1, b"junk"), (0, BLACK), (2, BLACK)]
        )
    )
    assert [bool(receipt.refused) for receipt in receipts] == [False, True, True, False]
    assert site.await_record("flaky", "heartbeat", state="ended")["body"]["frames"] == 1
    assert not [record for record in site.records("flaky") if record["incident"]]
    assert not any(worker.exited() for worker in site.services.values())


def test_a_stale_frame_is_skipped_on_the_record(site):
    at = Position(origin="port/north", sensor="late", epoch=1, step=1, observed_at_us=now_us() - 60_000_000)
    parcel = Parcel(report=Report(at=at, frame=Frame(width=64, height=64)), image=BLACK, perishable=True)
    bus = Bus(site.config.kafka, "test")
    bus.send([Letter(topics.FRAMES.raw, b"late", parcel.SerializeToString())])
    bus.close()
    assert "stale" in site.await_record("late", "gap", frames=1)["body"]["reason"]
    assert 'dropped_frames_total{reason="stale",stage="dehaze"} 1' in fetch(site.services["dehaze"].port, "/metrics")[1]


def test_keys_keep_the_partitions_of_the_first_release(site):
    """Each site's saved state lies in the partition that its name had then."""
    partitions = {b"port/north": 1, b"port/east": 0, b"a": 0, b"b": 0, b"c": 0, b"d": 1, b"e": 0, b"f": 1}
    with closing(Bus(site.config.kafka, "test")) as bus, closing(Reader(bus, "test")) as reader:
        reader.start_at_the_end([topics.READINGS])
        bus.send(Letter(topics.READINGS, key, b"") for key in partitions)
        read = []
        wait_until(lambda: read.extend(reader.read(1)) or len(read) == len(partitions), "the messages")
    assert {message.key: message.partition for message in read} == partitions


def status_of(call):
    with pytest.raises(grpc.RpcError) as refused:
        call()
    return refused.value.code().name


def test_the_api_refuses_strangers_and_bad_input(site):
    stranger, client, source = IngestClient(site.address, "not the token"), site.client(), Source(sensor="x")
    assert status_of(lambda: stranger.push_still(source, io.BytesIO(BLACK))) == "UNAUTHENTICATED"
    assert status_of(lambda: list(stranger.push_frames(source, [(0, BLACK)]))) == "UNAUTHENTICATED"
    assert status_of(lambda: list(client.push_frames(source, [(0, bytes(17 * 2**20))]))) in (
        "RESOURCE_EXHAUSTED",
        "INVALID_ARGUMENT",
    )
    for sensor, content in (("", BLACK), ("a\0b", BLACK), ("x" * 201, BLACK), ("x", b""), ("x", b"junk")):
        assert status_of(lambda: site.still(sensor, content)) == "INVALID_ARGUMENT"  # noqa: B023
    assert site.client(1).push_still(source, io.BytesIO(BLACK)).at.origin == "port/east"


def test_the_api_has_health_and_reflection(site):
    channel = site.client().channel
    wait_until(lambda: health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest()).status == 1, "health")
    reflected = ProtoReflectionDescriptorDatabase(channel)
    assert "keelwatch.v1.Ingest" in reflected.get_services()
    assert [m.name for m in reflected.FindFileContainingSymbol("keelwatch.v1.Ingest").service[0].method] == [
        "PushFrames",
        "PushStill",
    ]


def test_metrics_json_logs_and_a_clean_drain(site):
    receipt = site.still("last", BLACK)
    assert site.await_record("last", "observation")["id"] == receipt.record
    secret_texts = [
        path.read_text().strip() for path in (site.folder / "site0.token", site.config.database.password_file)
    ]
    for name in SERVICES:
        worker = site.services[name]
        metrics = fetch(worker.port, "/metrics")[1]
        assert f'keelwatch_work_seconds_count{{stage="{name}"}}' in metrics
        assert name == "ingest" or (
            "keelwatch_lag_messages{" in metrics and "keelwatch_latency_seconds_count" in metrics
        )
        assert fetch(worker.port, "/healthz")[0] == 200
    with ThreadPoolExecutor() as pool:
        assert list(pool.map(lambda name: site.services[name].stop(), SERVICES)) == [0] * 6
    for name in SERVICES:
        log = site.services[name].log.read_text()
        assert "stopped" in [json.loads(line)["message"] for line in log.splitlines()]
        assert not any(secret in log for secret in secret_texts)
