"""A satellite link between two loopback ports: slow, late, and able to stall or be cut."""

import contextlib
import queue
import socket
import threading
import time

from stack.servers import HOST, free_port

_PACKET, _HEADERS = 1200, 52


class ThinLink:
    def __init__(self, to_port, kbit_s=None, delay_s=0.0):
        self.to_port, self.kbit_s, self.delay_s, self.carried = to_port, kbit_s, delay_s, 0
        self.address = f"{HOST}:{(port := free_port())}"
        self._listener, self._state = socket.create_server((HOST, port)), "up"
        self._sockets, self._live, self._free_at, self._lock = [], set(), [0.0, 0.0], threading.Lock()
        _spawn(self._accept)

    def stall(self):
        """Nothing arrives and nothing says so. No connection of this time ever recovers, as if TCP had backed off."""
        self._state = "stalled"
        self._live.clear()

    def cut(self):
        self._state = "cut"
        self._live.clear()
        for end in self._sockets:
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)
            end.close()

    def restore(self):
        self._state = "up"

    def close(self):
        self._sockets.append(self._listener)
        self.cut()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                _spawn(self._connect, self._listener.accept()[0])

    def _connect(self, near):
        self._sockets.append(near)
        if self._state == "stalled":
            return
        try:
            if self._state == "cut":
                raise ConnectionRefusedError
            self._live.add(near)
            time.sleep(2 * self.delay_s)  # TCP's own handshake
            self._sockets.append(far := socket.create_connection((HOST, self.to_port)))
            for direction, (source, sink) in enumerate(((near, far), (far, near))):
                sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                _spawn(self._read, source, direction, packets := queue.SimpleQueue())
                _spawn(self._write, sink, near, packets)
        except OSError:
            near.close()

    def _read(self, source, direction, packets):
        with contextlib.suppress(OSError):
            while packet := source.recv(_PACKET if self.kbit_s else 2**16):
                with self._lock:
                    self.carried += len(packet) + _HEADERS
                    takes_s = (
                        (len(packet) + _HEADERS) / (self.kbit_s * 125) if self.kbit_s and self._state == "up" else 0
                    )
                    self._free_at[direction] = max(self._free_at[direction], time.monotonic()) + takes_s
                packets.put((self._free_at[direction] + self.delay_s, packet))
        packets.put((0, b""))

    def _write(self, sink, connection, packets):
        with contextlib.suppress(OSError):
            for due, packet in iter(packets.get, (0, b"")):
                time.sleep(max(due - time.monotonic(), 0))
                if connection in self._live:
                    sink.sendall(packet)
            if connection in self._live:
                sink.shutdown(socket.SHUT_RDWR)


def _spawn(work, *arguments):
    threading.Thread(target=work, args=arguments, daemon=True).start()
