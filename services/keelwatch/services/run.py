"""Wires one stage to its topics, and runs it until it is told to stop."""

import logging
import signal
from collections.abc import Callable, Iterator
from functools import partial

from keelwatch.core.failures import GuardedStage
from keelwatch.core.health import Health
from keelwatch.core.messages_pb2 import Event, Report
from keelwatch.dri.stage import Dri, DriState
from keelwatch.incidents.stage import Incidents, IncidentsState
from keelwatch.services import topics
from keelwatch.services.bus import Bus, Letter, letter
from keelwatch.services.config import Config
from keelwatch.services.consume import Consumer
from keelwatch.services.health import serve_health
from keelwatch.services.liveness import ProbeForwarder
from keelwatch.services.metrics import READY, start_counters
from keelwatch.services.parcels import build_event_message, report_letter
from keelwatch.services.stateful import Stateful

_SLOWEST_SCENES_S = 3600
_DRAIN_S = 25
"""Within the 30 s that Kubernetes allows by default."""
log = logging.getLogger(__name__)


def run_service(name: str, config: Config, health_address: str) -> None:
    health, bus = Health(), Bus(config.kafka, name)
    health.report("service", "starting")
    for stop in (signal.SIGTERM, signal.SIGINT):
        signal.signal(stop, lambda *_: health.stopping.set())
    start_counters(name)
    READY.set_function(lambda: not health.problems())
    serve_health(health, health_address)
    try:
        bus.require_topics()
        for part in _parts(name, config, bus, health):
            health.spawn(part)
        health.report("service")
        health.wait(_DRAIN_S)
    finally:
        bus.close()
    log.info("stopped")


def _parts(name: str, config: Config, bus: Bus, health: Health) -> list[Callable[[], None]]:
    # Each service imports only what it runs.
    match name:
        case "ingest":
            from keelwatch.services.ingest import IngestService  # noqa: PLC0415

            ingest = IngestService(config, bus, health)
            return [ingest.serve, ingest.answer, ingest.sweep]
        case "site":
            from keelwatch.services.site import SiteService  # noqa: PLC0415

            return SiteService(config, bus, health).parts()
        case "watchdog":
            from keelwatch.services.watchdog import WatchdogService  # noqa: PLC0415

            return WatchdogService(config, bus, health).get_workers()
        case "dehaze" | "detect":
            from keelwatch.services.agents import Agent  # noqa: PLC0415
            from keelwatch.services.pictures import PictureWorker  # noqa: PLC0415

            frames, stills = (PictureWorker(config, bus, lane) for lane in (topics.FRAMES, topics.STILLS))
            return [
                Agent(bus, health, frames).run,
                Consumer(bus, health, stills.source, stills, batch=16, patience_s=_SLOWEST_SCENES_S).run,
            ]
        case "thermal":
            from keelwatch.thermal.stage import Thermal, ThermalState  # noqa: PLC0415

            onward = partial(_to, topics.DETECTIONS)
            thermal = Stateful(
                bus,
                topics.READINGS,
                topics.THERMAL_STATE,
                ThermalState,
                lambda state: GuardedStage(Thermal(state)),
                onward,
            )
            return [Consumer(bus, health, topics.READINGS, thermal, batch=50).run]
        case "dri":
            onward = partial(_to, topics.TRACKS)
            dri = Stateful(
                bus,
                topics.DETECTIONS,
                topics.DRI_STATE,
                DriState,
                lambda state: GuardedStage(Dri(config.analysis, state)),
                onward,
            )
            return [Consumer(bus, health, topics.DETECTIONS, dri, batch=500).run]
        case "incidents":
            incidents = Stateful(
                bus,
                topics.TRACKS,
                topics.INCIDENTS_STATE,
                IncidentsState,
                lambda state: ProbeForwarder(Incidents(config.analysis, state)),
                _events,
            )
            return [Consumer(bus, health, topics.TRACKS, incidents, batch=500).run]
    from keelwatch.services.signing import Signing  # noqa: PLC0415

    return [Consumer(bus, health, topics.EVENTS, Signing(config, bus), batch=1000).run]


def _to(topic: topics.Topic, report: Report) -> Iterator[Letter]:
    yield report_letter(topic, report)


def _events(event: Event) -> Iterator[Letter]:
    yield build_event_message(event)
    if event.wants_picture:
        yield letter(topics.REQUESTS, event.at.origin, event.SerializeToString())
