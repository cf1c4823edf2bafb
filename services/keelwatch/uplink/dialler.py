"""Opens a link. Attempts overlap: each has time for a slow handshake, and yet a link that returns is soon found."""

import contextlib
from concurrent.futures import Future, ThreadPoolExecutor, as_completed

from keelwatch.uplink.identity import Identity
from keelwatch.uplink.link import Link, Unreachable
from keelwatch.uplink.wire_pb2 import Delivery, Standing


class Dialler:
    def __init__(self, address: str, patience_s: float) -> None:
        self._address, self._patience_s = address, patience_s
        self._threads = ThreadPoolExecutor(4, "dial")
        self._ringing: dict[Future[Standing], Link] = {}

    def dial(self, identity: Identity, greeting: Delivery) -> tuple[Link, Standing] | None:
        """Begins one more attempt, and waits a while for any of them. None if it is too early to tell."""
        link, failure = Link(self._address, identity, self._patience_s), None
        self._ringing[newest := self._threads.submit(link.call, "Exchange", greeting, Standing)] = link
        with contextlib.suppress(TimeoutError):
            for done in as_completed(list(self._ringing), self._patience_s / 2):
                link = self._ringing.pop(done)
                if not (failure := done.exception()):
                    self.hang_up()
                    return link, done.result()
                link.close()
                if done is newest or not isinstance(failure, Unreachable):
                    break
        if failure:
            raise failure
        return None

    def hang_up(self) -> None:
        while self._ringing:
            self._ringing.popitem()[1].close()
