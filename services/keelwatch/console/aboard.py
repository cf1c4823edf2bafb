"""The console beside a ship's watch. Whatever happens to it, the watch goes on."""

import contextlib
import logging
from collections.abc import Callable, Iterator

from keelwatch.console.app import Console
from keelwatch.console.desk import Desk
from keelwatch.core.errors import KeelwatchError
from keelwatch.core.health import Health
from keelwatch.shore.serve import serve_web

_DRAIN_S = 5
log = logging.getLogger(__name__)


@contextlib.contextmanager
def serving(open_desk: Callable[[], Desk], say: Callable[[str], None]) -> Iterator[None]:
    health = Health()
    try:
        console = Console(desk := open_desk(), health)
        serve_web(console.app, desk.listener, health)
        console.start(say)
    except (KeelwatchError, OSError) as error:
        log.error("the watch goes on without its console: %s", error)
        health.stopping.set()
    try:
        yield
    finally:
        health.stopping.set()
        health.wait(_DRAIN_S)
