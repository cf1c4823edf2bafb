"""Lines from a TCP server, a UDP port or a file."""

import contextlib
import math
import os
import socket
import stat
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from keelwatch.core.errors import InputError
from keelwatch.core.settings_types import host_and_port
from keelwatch.ingest.navigation_settings import NmeaSource
from keelwatch.ingest.nmea import Fix, Heard, NmeaDecoder, lines_of

_CHUNK_BYTES = 65536
_WAKE_S, _FILE_POLL_S = 0.5, 0.1


def sentences(
    source: NmeaSource, decoder: NmeaDecoder, stopping: threading.Event, silence_s: float
) -> Iterator[Fix | Heard | None]:
    """One item for each line. Raises InputError when the source fails, or is silent for `silence_s`."""
    heard_at, last_fix_s = time.monotonic(), math.inf
    try:
        for line in lines_of(_file(source.file, source.replay) if source.file else _socket(source)):
            said = decoder.decode(line)
            if source.replay and isinstance(said, Fix) and said.time_of_day_s is not None:
                pause_s, last_fix_s = said.time_of_day_s - last_fix_s, said.time_of_day_s
                stopping.wait(pause_s if 0 < pause_s <= silence_s else 0)
            if stopping.is_set():
                return
            if line:
                heard_at = time.monotonic()
                yield said
            elif time.monotonic() - heard_at > silence_s:
                recorded = source.file and not source.replay
                raise InputError("it is silent" + "; a recorded log needs `replay: true`" * bool(recorded))
    except OSError as error:
        raise InputError(str(error.strerror or error).lower()) from error


def _socket(source: NmeaSource) -> Iterator[bytes]:
    if source.tcp:
        link = socket.create_connection(host_and_port(source.tcp), timeout=5)
    else:
        family, kind, _, _, address = socket.getaddrinfo(*host_and_port(str(source.udp)), type=socket.SOCK_DGRAM)[0]
        link = socket.socket(family, kind)
    with link:
        if source.udp:
            link.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)  # a chart plotter may hear the same broadcast
            link.bind(address)
        link.settimeout(_WAKE_S)
        while True:
            try:
                chunk = link.recv(_CHUNK_BYTES)
            except TimeoutError:
                yield b""
                continue
            if source.tcp and not chunk:
                raise InputError("it closed the connection")
            yield chunk + b"\n" * bool(source.udp)


def _file(path: Path, from_the_start: bool) -> Iterator[bytes]:
    """Like `tail -F`: what a log already holds says where the ship once was."""
    while True:
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY)
        try:
            opened = os.fstat(descriptor)
            regular = stat.S_ISREG(opened.st_mode)
            if regular and not from_the_start:
                os.lseek(descriptor, 0, os.SEEK_END)
            while True:
                chunk = b""
                with contextlib.suppress(BlockingIOError):
                    chunk = os.read(descriptor, _CHUNK_BYTES)
                yield chunk
                if not chunk:
                    time.sleep(_FILE_POLL_S)
                    now = path.stat()
                    if now.st_ino != opened.st_ino or (regular and now.st_size < os.lseek(descriptor, 0, os.SEEK_CUR)):
                        break
        finally:
            os.close(descriptor)
        from_the_start = True  # it was rotated
