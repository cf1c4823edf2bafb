"""What a service tells its supervisor: /healthz, /readyz, /metrics, and logs as JSON lines."""

import logging
import sys
import threading
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import orjson
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from keelwatch.core.clock import utc_text
from keelwatch.core.health import Health
from keelwatch.core.settings_types import host_and_port

log = logging.getLogger(__name__)


def serve_health(health: Health, address: str) -> None:
    class Handler(BaseHTTPRequestHandler):
        timeout = 5

        def do_GET(self) -> None:
            status, kind, body = HTTPStatus.NOT_FOUND, "application/json", b"{}"
            if self.path == "/metrics":
                status, kind, body = HTTPStatus.OK, CONTENT_TYPE_LATEST, generate_latest()
            elif check := {"/healthz": health.stuck, "/readyz": health.problems}.get(self.path):
                problems = check()
                status, body = HTTPStatus.SERVICE_UNAVAILABLE if problems else HTTPStatus.OK, orjson.dumps(problems)
            self.send_response(status)
            self.send_header("Content-Type", kind)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: object) -> None:
            """Probes would drown the log."""

    server = ThreadingHTTPServer(host_and_port(address), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    log.info("health and metrics are on port %d", server.server_port)


def log_as_json(service: str) -> None:
    class Formatter(logging.Formatter):
        def format(self, record: logging.LogRecord) -> str:
            line = {"time": utc_text(int(record.created * 1e6)), "level": record.levelname.lower(), "service": service}
            line |= {"logger": record.name, "message": record.getMessage()}
            if record.exc_info:
                line["exception"] = self.formatException(record.exc_info)
            return orjson.dumps(line).decode()

    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(Formatter())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    logging.getLogger("keelwatch").setLevel(logging.INFO)
    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)  # it logs each retry; our own report says it once
