"""What the dispatcher remembers of the signed log: where its alerts begin, and the holds on evidence."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import orjson

from keelwatch.core.clock import now_us
from keelwatch.core.messages_pb2 import Event, Position
from keelwatch.watch.settings import CREW


@dataclass
class Orders:
    alerts_from: int = 0
    """The log's size when the first watch began: older incidents are history, and nobody is told of them."""
    on_hold: set[str] = field(default_factory=set)

    def obey(self, record: dict[str, Any]) -> None:
        """Apply the next record of the log."""
        action = record["body"].get("action") if record["kind"] == "action" else None
        if action == "hold":
            self.on_hold.add(record["incident"])
        elif action == "release":
            self.on_hold.discard(record["incident"])


def site_event(origin: str, kind: str, body: Mapping[str, object], sensor: str = CREW, incident: str = "") -> Event:
    """A record that belongs to no sensor's run."""
    at = Position(origin=origin, sensor=sensor, epoch=now_us(), observed_at_us=now_us())
    return Event(at=at, kind=kind, incident=incident, body_json=orjson.dumps(body))
