"""The ingest service: the gRPC server, the answers to requests for pictures, and the sweeping of transit."""

import logging
from concurrent.futures import ThreadPoolExecutor

import grpc
from grpc_health.v1 import health as grpc_health
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from keelwatch.core.errors import InputError, StoreError
from keelwatch.core.health import Health
from keelwatch.core.messages_pb2 import Event
from keelwatch.ingest.originals import Originals
from keelwatch.services.api import IngestApi
from keelwatch.services.bus import Bus, Letter, letter
from keelwatch.services.config import Config
from keelwatch.services.consume import OUTAGES
from keelwatch.services.pictures import transit_store
from keelwatch.services.reader import Reader, Received
from keelwatch.services.stores import open_blobs
from keelwatch.services.topics import EVENTS, FRAMES, REQUESTS, STILLS
from keelwatch.services.wire_pb2 import DESCRIPTOR, Chunk, PushedFrame, Receipt

SERVICE = DESCRIPTOR.services_by_name["Ingest"].full_name
MAX_MESSAGE_BYTES = 16 * 2**20
_GRACE_S, _LAST_REQUESTS_S, _SWEEP_EVERY_S = 3, 2, 600
_OPTIONS = (
    ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
    ("grpc.keepalive_time_ms", 20_000),  # a vanished camera must not hold its thread for ever
    ("grpc.so_reuseport", 0),
)
log = logging.getLogger(__name__)


class IngestService:
    def __init__(self, config: Config, bus: Bus, health: Health) -> None:
        self._config, self._bus, self._health = config, bus, health
        self._originals = Originals(open_blobs(config).put, config.ingest.originals_mib << 20)
        self._api = IngestApi(config, bus, self._originals)
        # No consumer group: only the replica that holds a frame can answer, so each reads every request.
        self._requests = Reader(bus, "ingest.requests")
        self._requests.start_at_the_end([REQUESTS])
        health.report("api", "starting")

    def serve(self) -> None:
        settings = self._config.ingest
        calls = settings.max_calls + 8  # room for health checks
        threads = ThreadPoolExecutor(calls)
        server = grpc.server(threads, options=_OPTIONS, maximum_concurrent_rpcs=calls)
        methods = {
            "PushFrames": grpc.stream_stream_rpc_method_handler(
                self._api.push_frames, PushedFrame.FromString, Receipt.SerializeToString
            ),
            "PushStill": grpc.stream_unary_rpc_method_handler(
                self._api.push_still, Chunk.FromString, Receipt.SerializeToString
            ),
        }
        server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(SERVICE, methods)])
        status = grpc_health.HealthServicer()
        health_pb2_grpc.add_HealthServicer_to_server(status, server)
        reflection.enable_server_reflection((SERVICE, grpc_health.SERVICE_NAME, reflection.SERVICE_NAME), server)
        try:
            if tls := settings.tls:
                server.add_secure_port(
                    settings.listen, grpc.ssl_server_credentials([(tls.key.read_bytes(), tls.certificate.read_bytes())])
                )
            else:
                server.add_insecure_port(settings.listen)
        except RuntimeError as error:
            raise InputError(
                f"cannot listen on {settings.listen}: the port is taken, or the TLS files are wrong"
            ) from error
        server.start()
        self._health.report("api")
        while not self._health.stopping.wait(0.2):
            for name in ("", SERVICE):
                status.set(
                    name,
                    health_pb2.HealthCheckResponse.NOT_SERVING
                    if self._health.problems()
                    else health_pb2.HealthCheckResponse.SERVING,
                )
        status.enter_graceful_shutdown()
        server.stop(_GRACE_S).wait()
        threads.shutdown()  # each cut-off stream still writes the end of its run

    def answer(self) -> None:
        waiting: list[Received] = []
        last_polls = _LAST_REQUESTS_S * 2
        while last_polls := last_polls - self._health.stopping.is_set():
            self._health.beat(REQUESTS.name, 300)
            try:
                waiting += self._requests.read(0.5)
                self._bus.send([reply for asked in waiting for reply in self._reply(asked.key, asked.value)])
                self._api.tell_of_silences()
                if not waiting:
                    self._bus.probe()
                waiting = []
                self._health.report(REQUESTS.name)
            except OUTAGES as error:
                self._health.report(REQUESTS.name, str(error))
        self._requests.close()

    def sweep(self) -> None:
        stores = {lane: transit_store(self._config, lane) for lane in (FRAMES, STILLS)}
        while not self._health.stopping.wait(_SWEEP_EVERY_S):
            for lane, store in stores.items():
                try:
                    store.sweep(lane.raw.retention_s or 0)
                except (StoreError, OSError) as error:
                    log.warning("old pictures in transit were not removed: %s", error)

    def _reply(self, key: bytes, value: bytes) -> list[Letter]:
        try:
            request = Event.FromString(value)
            if not self._originals.had_run(request.at):
                return []
            return [letter(EVENTS, request.at.origin, self._originals.answer(request).SerializeToString())]
        except OUTAGES:
            raise
        except Exception as error:  # noqa: BLE001 - whatever a message does, it must not stop the others
            return [self._bus.dead_letter(REQUESTS, key, value, error)]
