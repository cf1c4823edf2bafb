"""Simulated equipment on loopback: cameras that answer HTTP, a navigation receiver, and a link that can be cut."""

import contextlib
import functools
import operator
import socket
import socketserver
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler
from typing import Any, NamedTuple

from pyais.encode import encode_dict

from keelwatch.core.earth import KNOT_M_S, travelled

HOST = "127.0.0.1"


class Neighbour(NamedTuple):
    """A vessel that keeps station, and sends AIS."""

    mmsi: int
    name: str
    relative_deg: float
    range_m: float


class Passage(NamedTuple):
    lat: float
    lon: float
    course_deg: float
    speed_kn: float
    neighbours: Sequence[Neighbour] = ()

    def sentences(self, time_s: float) -> Iterator[str]:
        lat, lon = travelled(self.lat, self.lon, self.course_deg, self.speed_kn * KNOT_M_S * time_s)
        now, place = datetime.now(UTC), f"{_minutes(lat, 2, 'NS')},{_minutes(lon, 3, 'EW')}"
        yield _checked(f"GPRMC,{now:%H%M%S},A,{place},{self.speed_kn},{self.course_deg},{now:%d%m%y},,,A")
        yield _checked(f"HEHDT,{self.course_deg},T")
        for other in self.neighbours:
            there = travelled(lat, lon, self.course_deg + other.relative_deg, other.range_m)
            moving: dict[str, Any] = {
                "lat": there[0],
                "lon": there[1],
                "course": self.course_deg,
                "speed": self.speed_kn,
            }
            yield from encode_dict({"type": 1, "mmsi": other.mmsi} | moving, sentence_type="VDM")
            yield from encode_dict({"type": 5, "mmsi": other.mmsi, "shipname": other.name}, sentence_type="VDM")


class _Server(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def handle_error(self, *_: object) -> None:
        """A peer that hangs up is no error."""


class Gear(contextlib.ExitStack):
    def __init__(self, clock: Callable[[], float]) -> None:
        super().__init__()
        self._clock, self._closing = clock, threading.Event()
        self.callback(self._closing.set)

    def cameras(self, views: Mapping[str, Callable[[float], bytes]]) -> dict[str, str]:
        """Each camera's address."""
        clock = self._clock

        class Snapshots(BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                jpeg = views[self.path[1:]](clock())
                self.send_response(200)
                self.send_header("content-type", "image/jpeg")
                self.end_headers()
                self.wfile.write(jpeg)

            def log_message(self, *_: object) -> None:
                pass

        address = self._serve(Snapshots)
        return {name: f"http://{address}/{name}" for name in views}

    def receiver(self, passage: Passage) -> str:
        clock, closing = self._clock, self._closing

        class Sentences(socketserver.StreamRequestHandler):
            def handle(self) -> None:
                while not closing.wait(1):
                    self.wfile.write("".join(f"{line}\r\n" for line in passage.sentences(clock())).encode())

        return self._serve(Sentences)

    def link(self, to_port: int, is_down: Callable[[float], bool]) -> str:
        clock = self._clock

        def carry(source: socket.socket, sink: socket.socket) -> None:
            with contextlib.suppress(OSError):
                while (data := source.recv(2**16)) and not is_down(clock()):
                    sink.sendall(data)
            with contextlib.suppress(OSError):
                sink.shutdown(socket.SHUT_RDWR)

        class Relay(socketserver.BaseRequestHandler):
            def handle(self) -> None:
                with socket.create_connection((HOST, to_port)) as far:
                    threading.Thread(target=carry, args=(far, self.request), daemon=True).start()
                    carry(self.request, far)

        return self._serve(Relay)

    def _serve(self, handler: type[socketserver.BaseRequestHandler]) -> str:
        server = self.enter_context(_Server((HOST, 0), handler))
        threading.Thread(target=server.serve_forever, args=(0.1,), daemon=True).start()
        self.callback(server.shutdown)
        return f"{HOST}:{server.server_address[1]}"


def free_port(preferred: int = 0) -> int:
    try:
        with socket.create_server((HOST, preferred)) as probe:
            return int(probe.getsockname()[1])
    except OSError:
        if not preferred:
            raise
        return free_port()


def _minutes(degrees: float, width: int, sides: str) -> str:
    whole, parts = divmod(round(abs(degrees) * 600_000), 600_000)
    return f"{whole:0{width}d}{parts / 10_000:07.4f},{sides[degrees < 0]}"


def _checked(sentence: str) -> str:
    return f"${sentence}*{functools.reduce(operator.xor, sentence.encode()):02X}"
