"""The console as a web application, with the duties that go on beside it."""

import gc
import logging
from collections.abc import Callable
from functools import partial
from pathlib import Path

from fastapi import FastAPI
from fastapi.responses import FileResponse, Response
from prometheus_client import Gauge
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

from keelwatch.alerts.courier import Courier
from keelwatch.alerts.senders import sender
from keelwatch.console import accounts, rates, sessions
from keelwatch.console.api import admin, entry, events, fleet, incidents, review, satellite, suppressions
from keelwatch.console.api.common import identify
from keelwatch.console.desk import Desk
from keelwatch.console.guard import Guard
from keelwatch.console.herald import Herald, backlog
from keelwatch.console.oidc import Provider
from keelwatch.console.scenes import Scenes
from keelwatch.core.errors import StoreError
from keelwatch.core.health import Health
from keelwatch.shore.delivery_faults import DeliveryMonitor
from keelwatch.shore.rest import create_app

_STATIC = Path(__file__).with_name("static")
_HERALD_EVERY_S, _CHORES_EVERY_S = 0.5, 30
_DELIVERY_CHECK_INTERVAL_S = 2
_ALERT_WAIT = Gauge(
    "keelwatch_console_alert_wait_seconds", "The age of the oldest alert not yet taken.", ["destination"]
)
log = logging.getLogger(__name__)


class _Files(StaticFiles):
    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        response.headers["cache-control"] = "no-cache"
        return response


class Console:
    def __init__(self, desk: Desk, health: Health) -> None:
        """Whatever is wrong with the settings shows here, before anything has started."""
        self.desk, self._health, self._herald, self._scenes = desk, health, Herald(desk), Scenes(desk)
        ours = {} if desk.aboard else desk.destinations  # a ship's watch has couriers of its own
        self._couriers = [Courier(desk.database, name, sender(to), shared=True) for name, to in ours.items()]
        self.app = self._web()

    def start(self, say: Callable[[str], None]) -> None:
        """Begins the duties, and says where the console is."""
        desk, health = self.desk, self._health
        gc.freeze()  # or a full collection, through all that was imported, stalls a request now and then
        if not desk.settings.oidc and (link := accounts.first_link(desk)):
            say(f"To make the first administrator, open this link within {accounts.LINK_HOURS} hours: {link}")
        else:
            say(f"The console is at {desk.url}")
        health.spawn(partial(self._repeat, "alerts", _HERALD_EVERY_S, self._herald.look))
        health.spawn(partial(self._repeat, "chores", _CHORES_EVERY_S, self._chores))
        if self._couriers:
            monitor = DeliveryMonitor(desk.journal, self._couriers)
            health.spawn(partial(self._repeat, "delivery faults", _DELIVERY_CHECK_INTERVAL_S, monitor.update_faults))
        for duty in (self._scenes.run, *(courier.run for courier in self._couriers)):
            health.spawn(partial(duty, health.stopping))

    def _web(self) -> FastAPI:
        desk, app = self.desk, create_app(self.desk.archive, self._health)
        app.state.desk, app.state.identify, app.state.scenes = desk, identify, self._scenes
        app.state.provider = desk.settings.oidc and Provider(desk.settings.oidc, desk.url)
        for part in (entry, fleet, incidents, events, review, satellite, admin):
            app.include_router(part.router)
        app.include_router(entry.public)
        app.include_router(suppressions.router if desk.aboard else admin.ashore)
        app.add_api_route("/", _page, include_in_schema=False)
        app.mount("/static", _Files(directory=_STATIC))
        app.add_middleware(Guard)
        return app

    def _chores(self) -> None:
        sessions.sweep(self.desk.database)
        for line in backlog(self.desk):
            _ALERT_WAIT.labels(line.name).set(line.oldest_s)
        rates.count_watching(self.desk.database)

    def _repeat(self, name: str, every_s: float, work: Callable[[], None]) -> None:
        failing = False
        while not self._health.stopping.wait(every_s):
            try:
                work()
                failing = False
            except Exception as error:  # whatever fails here, the ships' alarms must still come in
                if not failing:
                    log.error("the console's %s must wait: %s", name, error, exc_info=not isinstance(error, StoreError))
                failing = True


async def _page() -> Response:
    return FileResponse(_STATIC / "index.html")
