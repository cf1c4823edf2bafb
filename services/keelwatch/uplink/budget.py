"""How much may be sent, and how much at once."""

import math
import time

from keelwatch.core.clock import now_us
from keelwatch.store.database import Database
from keelwatch.store.marks import read_mark, write_mark
from keelwatch.uplink.settings import UplinkSettings

_SMALLEST, _LARGEST = 2048, 2**19
_QUICK_S, _SLOW_S = 0.6, 1.5
"""On top of the link's round trip. An alarm waits for the call before it, so none may be long."""
_OVERHEAD_BYTES, _OVERHEAD_SHARE = 400, 1.05
"""HTTP/2, TLS, TCP and IP, both ways."""
_MARK, _SAVE_EVERY_BYTES, _DAY_US = "uplink spent", 2**16, 86400 * 10**6


class Budget:
    def __init__(self, settings: UplinkSettings, database: Database, origin: str) -> None:
        self._database, self._origin = database, origin
        self._bytes_a_second, self._bytes_a_day = settings.kbit_s * 125, (settings.mib_a_day or math.inf) * 2**20
        self._free_at, self._round_trip_s = 0.0, math.inf
        self.room = _SMALLEST
        """The bytes that one call should carry."""
        with database.reading() as connection:
            self._day, self._spent = map(int, (read_mark(connection, origin, _MARK) or b"0 0").split())

    def owed_s(self) -> float:
        return self._free_at - time.monotonic()

    def exhausted(self) -> bool:
        return self._day == now_us() // _DAY_US and self._spent >= self._bytes_a_day

    def spend(self, size: int, took_s: float) -> None:
        cost = round(size * _OVERHEAD_SHARE) + _OVERHEAD_BYTES
        self._free_at = max(self._free_at, time.monotonic() - took_s) + cost / self._bytes_a_second
        self._round_trip_s = min(self._round_trip_s, took_s)
        if took_s > self._round_trip_s + _SLOW_S:
            self.room = max(self.room // 2, _SMALLEST)
        elif took_s < self._round_trip_s + _QUICK_S and 2 * size > self.room:
            self.room = max(min(2 * self.room, _LARGEST, int(2 * self._bytes_a_second)), _SMALLEST)
        before = self._spent if self._day == (today := now_us() // _DAY_US) else 0
        self._day, self._spent = today, before + cost
        if self._bytes_a_day < math.inf and before // _SAVE_EVERY_BYTES != self._spent // _SAVE_EVERY_BYTES:
            with self._database.writing(f"uplink {self._origin}") as connection:
                write_mark(connection, self._origin, _MARK, b"%d %d" % (self._day, self._spent))

    def start_over(self) -> None:
        """The link that comes back may be another, and much slower."""
        self.room, self._round_trip_s = _SMALLEST, math.inf
