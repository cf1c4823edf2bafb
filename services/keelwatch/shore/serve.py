"""One replica of a shore centre. It keeps nothing in memory that another would need."""

import logging
import socket
from collections.abc import Callable
from functools import partial

import uvicorn
from fastapi import FastAPI

from keelwatch.core.errors import InputError, StoreError
from keelwatch.core.health import Health
from keelwatch.core.settings_types import host_and_port
from keelwatch.shore import metrics
from keelwatch.shore.centre import Centre
from keelwatch.shore.holder import Publisher
from keelwatch.shore.rpc import audit_server, uplink_server
from keelwatch.shore.settings import ApiListener
from keelwatch.shore.watchdog import Watchdog

_GRACE_S, _LOOK_EVERY_S, _STUCK_AFTER_S = 3, 2, 300
log = logging.getLogger(__name__)


def serve(centre: Centre, app: FastAPI, health: Health) -> None:
    """Until `health.stopping` is set. It needs no main thread, and leaves signals to the caller."""
    settings = centre.settings
    health.report("store", "starting")
    metrics.READY.set_function(lambda: not health.problems())
    servers = [uplink_server(centre)]
    if settings.api.grpc_listen:
        servers.append(audit_server(centre, settings.api.grpc_listen))
    serve_web(app, settings.api, health)
    for server in servers:
        server.start()
    watchdog = Watchdog(centre)
    every_s = min(_LOOK_EVERY_S, settings.silent_after_s / 4)
    health.spawn(partial(_repeat, health, "store", every_s, watchdog.look, watchdog.restart))
    if settings.holder:
        publisher, every_s = Publisher(centre, settings.holder), min(_LOOK_EVERY_S, settings.holder.every_s)
        health.spawn(partial(_repeat, health, "holder", every_s, publisher.publish_if_due, lambda: None))
        for courier in publisher.couriers:
            health.spawn(partial(courier.run, health.stopping))
    log.info("sites connect to %s, and people to %s", settings.uplink.listen, settings.api.listen)
    health.stopping.wait()
    for stopped in [server.stop(_GRACE_S) for server in servers]:
        stopped.wait()
    health.wait(2 * _GRACE_S)


def serve_web(app: FastAPI, settings: ApiListener, health: Health) -> None:
    """Returns once it listens, and goes on in threads of `health`."""
    host, port = host_and_port(settings.listen)
    config = uvicorn.Config(
        app,
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=settings.behind_proxy,
        forwarded_allow_ips="*",
        timeout_graceful_shutdown=_GRACE_S,
        ssl_certfile=settings.tls.certificate if settings.tls else None,
        ssl_keyfile=settings.tls.key if settings.tls else None,
    )
    try:
        config.load()
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise InputError(f"cannot listen on {settings.listen}, or use its TLS files: {error.strerror}") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # asyncio leaves it off on a socket it is given
    server = uvicorn.Server(config)

    def stop() -> None:
        health.stopping.wait()
        server.should_exit = True

    health.spawn(partial(server.run, [listener]))
    health.spawn(stop)


def _repeat(health: Health, part: str, every_s: float, work: Callable[[], None], failed: Callable[[], None]) -> None:
    while not health.stopping.is_set():
        health.beat(part, _STUCK_AFTER_S)
        try:
            work()
            health.report(part)
        except StoreError as error:
            health.report(part, str(error))
            failed()
        health.stopping.wait(every_s)
