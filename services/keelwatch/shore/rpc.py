"""The gRPC servers: the uplink for sites, and audit queries for people's programs."""

import logging
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import grpc
from pydantic import ValidationError

from keelwatch.core.errors import InputError, KeelwatchError, StoreError
from keelwatch.core.settings_file import describe
from keelwatch.shore import metrics, wire_pb2
from keelwatch.shore.access import Forbidden, NotFound, Principal, Unauthenticated, bearer
from keelwatch.shore.authority import Peer
from keelwatch.shore.centre import Centre
from keelwatch.shore.enrolment import enrol, renew
from keelwatch.shore.exchange import Exchange
from keelwatch.shore.views import RecordQuery
from keelwatch.uplink import parcels
from keelwatch.uplink.wire_pb2 import Delivery, Enrolment

AUDIT_SERVICE = wire_pb2.DESCRIPTOR.services_by_name["Audit"].full_name
_MOST_CALLS, _MOST_WORKING = 1000, 12
"""A call holds a thread while its bytes crawl in, so there are many threads, of which few work at once."""
_OPTIONS = (
    ("grpc.max_receive_message_length", 2 * parcels.MAX_PIECE_BYTES),
    ("grpc.max_connection_idle_ms", 600_000),  # a ship that lost its link never says goodbye
    ("grpc.so_reuseport", 0),
)
_STATUS = {
    Unauthenticated: grpc.StatusCode.UNAUTHENTICATED,
    Forbidden: grpc.StatusCode.PERMISSION_DENIED,
    NotFound: grpc.StatusCode.NOT_FOUND,
    StoreError: grpc.StatusCode.UNAVAILABLE,
}
log = logging.getLogger(__name__)


def uplink_server(centre: Centre) -> Any:
    def peer(context: Any) -> Peer:
        return Peer.of(context.auth_context()["x509_pem_cert"][0])

    key, certificate = centre.authority.server_identity(centre.settings.uplink.names)
    mutual = grpc.ssl_server_credentials([(key.encode(), certificate.encode())], centre.authority.pem.encode(), True)
    methods: dict[str, Any] = {
        "Enrol": (Enrolment, lambda request, context: enrol(centre, peer(context), request)),
        "Renew": (Enrolment, lambda request, context: renew(centre, peer(context), request)),
        "Exchange": (Delivery, lambda request, context: Exchange(centre, peer(context), request).answer()),
    }
    return _server(parcels.SERVICE, methods, centre.settings.uplink.listen, mutual)


def audit_server(centre: Centre, listen: str) -> Any:
    def who(context: Any) -> Principal:
        return bearer(centre.database, dict(context.invocation_metadata()).get("authorization", ""))

    def list_sites(_: wire_pb2.SitesRequest, context: Any) -> wire_pb2.Sites:
        fields = set(wire_pb2.Site.DESCRIPTOR.fields_by_name)
        found = centre.archive.sites(who(context))
        return wire_pb2.Sites(sites=[site.model_dump(mode="json", include=fields) for site in found])

    def list_records(request: wire_pb2.RecordsRequest, context: Any) -> wire_pb2.Records:
        asker = who(context)
        asked = {field.name: list(value) if field.is_repeated else value for field, value in request.ListFields()}
        try:
            page = centre.archive.records(asker, RecordQuery.model_validate(asked))
        except ValidationError as error:
            raise InputError(describe(error)) from error
        fields = wire_pb2.Record.DESCRIPTOR.fields_by_name
        return wire_pb2.Records(records=[{f: getattr(one, f) for f in fields} for one in page.records], next=page.next)

    tls = centre.settings.api.tls
    secure = tls and grpc.ssl_server_credentials([(tls.key.read_bytes(), tls.certificate.read_bytes())])
    methods: dict[str, Any] = {
        "ListSites": (wire_pb2.SitesRequest, list_sites),
        "ListRecords": (wire_pb2.RecordsRequest, list_records),
    }
    return _server(AUDIT_SERVICE, methods, listen, secure)


def _server(
    service: str, methods: Mapping[str, tuple[Any, Callable[[Any, Any], Any]]], listen: str, secure: Any
) -> Any:
    server = grpc.server(ThreadPoolExecutor(_MOST_CALLS), options=_OPTIONS, maximum_concurrent_rpcs=_MOST_CALLS)
    turns = threading.Semaphore(_MOST_WORKING)
    handlers = {
        name: grpc.unary_unary_rpc_method_handler(
            _guarded(name, call, turns), kind.FromString, lambda m: m.SerializeToString()
        )
        for name, (kind, call) in methods.items()
    }
    server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(service, handlers)])
    try:
        server.add_secure_port(listen, secure) if secure else server.add_insecure_port(listen)
    except RuntimeError as error:
        raise InputError(f"cannot listen on {listen}: the port is taken, or the TLS files are wrong") from error
    return server


def _guarded(name: str, call: Callable[[Any, Any], Any], turns: threading.Semaphore) -> Callable[[Any, Any], Any]:
    def handle(request: Any, context: Any) -> Any:
        began, status = time.monotonic(), grpc.StatusCode.INTERNAL
        try:
            with turns:
                if not context.is_active():
                    raise StoreError("a call waited so long that its caller gave up")
                reply, status = call(request, context), grpc.StatusCode.OK
        except KeelwatchError as error:
            status, reason = _STATUS.get(type(error), grpc.StatusCode.INVALID_ARGUMENT), str(error)
            if isinstance(error, StoreError):
                log.warning("%s: %s", name, error)
                reason = "shore's store is not available just now"
        except Exception:
            log.exception("%s failed", name)
            reason = "shore failed; its log says why"
        metrics.CALLS.labels(name, status.name).observe(time.monotonic() - began)
        return reply if status == grpc.StatusCode.OK else context.abort(status, reason)

    return handle
