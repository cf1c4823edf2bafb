"""The thermal stage: keeps each hold's baseline, and adds a verdict to its reports."""

from dataclasses import dataclass, field

from keelwatch.core.hold_layout import layout_from
from keelwatch.core.ids import sha256
from keelwatch.core.messages_pb2 import Report
from keelwatch.core.progress import Progress
from keelwatch.thermal.history import History, Imager
from keelwatch.thermal.judge import judge


@dataclass
class WatchedHold:
    layout: str
    """Its hash. Another layout means other cargo, and so a new baseline."""
    history: History
    epoch: int = 0
    time_s: float = 0


@dataclass
class ThermalState:
    progress: Progress = field(default_factory=Progress)
    holds: dict[str, WatchedHold] = field(default_factory=dict)
    """By sensor: a baseline outlives a run."""


class Thermal:
    def __init__(self, state: ThermalState | None = None) -> None:
        self.state = state or ThermalState()

    def process(self, report: Report) -> list[Report]:
        if report.end.retired:
            self.state.holds.pop(report.at.sensor, None)
        if not report.HasField("hold"):
            return [report]
        at, hold = report.at, report.hold
        layout, digest = layout_from(hold.layout_json), sha256(hold.layout_json.encode())
        if not self.state.progress.advance(at):
            return []
        watched = self.state.holds.get(at.sensor)
        if not watched or watched.layout != digest:
            history = History({name: Imager() for name in layout.imagers})
            watched = self.state.holds[at.sensor] = WatchedHold(digest, history)
        for imager in watched.history.imagers.values():
            imager.unheard_s += max(at.time_s - watched.time_s, 0) if at.epoch == watched.epoch else 0
            imager.timed &= at.epoch == watched.epoch
        watched.epoch, watched.time_s = at.epoch, at.time_s
        looks = watched.history.on_one_clock(hold.looks, hold.silent_s / 2, backlog=hold.backlog)
        if not hold.backlog:
            watched.history.follow_clock(looks)
        watched.history.add(layout, looks)
        hold.verdict.CopyFrom(judge(hold, watched.history))
        hold.ClearField("cargo")
        return [report]
