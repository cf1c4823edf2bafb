"""Opens, updates and clears a hold's fire and its imagers' faults, from the thermal stage's verdicts."""

from collections import Counter
from dataclasses import dataclass, field

from keelwatch.core.hold_layout import layout_from
from keelwatch.core.hold_pb2 import Hold, Verdict
from keelwatch.core.hold_plain import summary_of, verdict_of
from keelwatch.core.messages_pb2 import Report
from keelwatch.incidents.journal import Incident, Journal, has_verdict_expired

_CLEAR_S, _LONGEST_COUNTED_STEP_S = 900, 300
_SURER, _HOTTER, _NOISE_K = 0.2, 1.3, 1.0
_MIN_REFERENCE_C = 50
_SOUND_LOOKS, _MOST_NAMED = 2, 4


@dataclass
class HeatSource:
    """One fire in a bay: its probability as last recorded, and the temperature against which heating is measured."""

    probability: float
    temperature_c: float
    unseen_s: float = 0


@dataclass
class HoldFire:
    incident: Incident
    slot: str = ""
    probability: float = 0
    temperature_c: float = 0
    """These three are only read, from state saved before schema 0005."""
    witnesses: dict[str, float] = field(default_factory=dict)
    """The imagers that have felt it, and how far each was above the rest of the hold when it first did."""
    time_s: float = 0
    sources: dict[str, HeatSource] = field(default_factory=dict)
    """By slot."""
    alarmed_at_us: int | None = None


@dataclass
class ImagerFault:
    """Imagers that fail in the same way at the same time, as behind one logger, are one incident."""

    incident: Incident
    reason: str
    sound_looks: dict[str, int]
    """For each that is not yet back, its looks since it was last at fault."""


@dataclass
class HoldsState:
    fires: dict[str, HoldFire] = field(default_factory=dict)
    """By hold, as are faults: an incident outlives a run."""
    faults: dict[str, list[ImagerFault]] = field(default_factory=dict)


def follow_hold(state: HoldsState, report: Report, journal: Journal) -> None:
    sensor = report.at.sensor
    if report.end.retired:
        for trouble in filter(None, (state.fires.pop(sensor, None), *state.faults.pop(sensor, ()))):
            journal.tell(trouble.incident, "cleared", unwatched=report.end.reason)
    elif report.HasField("end") and sensor in state.fires:
        journal.tell(state.fires[sensor].incident, "updated", unwatched=report.end.reason)
    if report.hold.HasField("verdict"):
        _fire(state.fires, report, journal)
        _faults(state.faults.setdefault(sensor, []), report.hold, journal)
    for problem in report.hold.problems:
        journal.write("gap", reason=problem, frames=1)


def _fire(fires: dict[str, HoldFire], report: Report, journal: Journal) -> None:
    sensor = report.at.sensor
    hold = report.hold
    verdict = hold.verdict
    if not hold.looks or not (sensor in fires or verdict.confirmed):
        return
    fire = fires.setdefault(sensor, HoldFire(Incident("hold_fire")))
    time_s = max(look.time_s for look in hold.looks)
    elapsed_s, fire.time_s = min(max(time_s - fire.time_s, 0), _LONGEST_COUNTED_STEP_S), time_s
    if verdict.fire:
        fire.incident.unseen_s = 0
        witnesses = [imager for source in (verdict, *verdict.other_fires) for imager in source.witnesses]
        fire.witnesses = {imager: _excess_k(hold, imager) for imager in witnesses} | fire.witnesses
        changes = _update_sources(fire, report, elapsed_s)
        if not fire.incident.id:
            _tell(journal, fire, "opened", hold)
        elif changes:
            _tell(journal, fire, "updated", hold, **changes)
    elif _has_cooled(fire, hold):
        fire.incident.unseen_s += elapsed_s
        if fire.incident.unseen_s >= _CLEAR_S:
            _tell(journal, fires.pop(sensor), "cleared", hold)


def _has_cooled(fire: HoldFire, hold: Hold) -> bool:
    """A witness may have been silenced by the fire, and a fire that smoulders evenly for hours becomes the baseline."""
    return all(
        imager not in hold.verdict.faults and _excess_k(hold, imager) <= first_k + _NOISE_K
        for imager, first_k in fire.witnesses.items()
    )


def _excess_k(hold: Hold, imager: str) -> float:
    celsius = hold.verdict.celsius
    own = [celsius[slot] for slot in layout_from(hold.layout_json).watched.get(imager, ()) if slot in celsius]
    return max(own) - sorted(celsius.values())[len(celsius) // 4] if own else 0


def _update_sources(fire: HoldFire, report: Report, elapsed_s: float) -> dict[str, object]:
    """Compare each fire in the verdict with what is on record, and return the fields that say what changed."""
    verdict = report.hold.verdict
    if fire.slot:  # saved before schema 0005
        fire.sources[fire.slot] = HeatSource(fire.probability, fire.temperature_c)
        fire.slot = ""
    for source in fire.sources.values():
        source.unseen_s += elapsed_s
    changes: dict[str, object] = {}
    unmatched = set(fire.sources)
    estimates = [verdict, *(other for other in verdict.other_fires if other.confirmed)]
    for estimate in sorted(estimates, key=lambda estimate: estimate.candidates[0].slot not in fire.sources):
        changes |= _update_source(fire.sources, unmatched, estimate, is_alone=len(estimates) == 1)
    fire.sources = {slot: source for slot, source in fire.sources.items() if source.unseen_s < _CLEAR_S}

    at_us = report.at.observed_at_us
    if changes.keys() - {"refined"}:
        changes.pop("refined", None)
        fire.alarmed_at_us = at_us
    elif fire.alarmed_at_us is None:
        fire.alarmed_at_us = at_us
    elif has_verdict_expired(fire.alarmed_at_us, report):
        changes["persists"] = True
        fire.alarmed_at_us = at_us
    return changes


def _update_source(
    sources: dict[str, HeatSource], unmatched: set[str], estimate: Verdict, *, is_alone: bool
) -> dict[str, object]:
    """Match one located fire with a slot of `unmatched`. Near-equal candidates that trade places are no change."""
    likeliest = estimate.candidates[0]
    probabilities = {candidate.slot: candidate.probability for candidate in estimate.candidates}
    slot = max(sorted(unmatched), key=lambda slot: probabilities.get(slot, 0), default=None)
    if slot is None or likeliest.probability >= probabilities.get(slot, 0) + _SURER:
        sources[likeliest.slot] = HeatSource(likeliest.probability, estimate.temperature_c)
        if not (is_alone and len(unmatched) == 1):
            return {"spread": True}
        previous_slot = unmatched.pop()
        del sources[previous_slot]
        return {"moved_from": previous_slot}
    unmatched.remove(slot)
    source = sources[slot]
    source.unseen_s = 0
    changes: dict[str, object] = {}
    if slot == likeliest.slot and likeliest.probability >= source.probability + _SURER:
        source.probability = likeliest.probability
        changes["refined"] = True
    if estimate.temperature_c >= _HOTTER * max(source.temperature_c, _MIN_REFERENCE_C):
        source.temperature_c = estimate.temperature_c
        changes["hotter"] = True
    elif estimate.temperature_c * _HOTTER**2 <= source.temperature_c:  # it has died down, and may flare up again
        source.temperature_c = estimate.temperature_c * _HOTTER
    return changes


def _tell(journal: Journal, fire: HoldFire, change: str, hold: Hold, **changes: object) -> None:
    body = verdict_of(hold)
    journal.tell(fire.incident, change, summary=summary_of(body), **body, **changes)


def _faults(faults: list[ImagerFault], hold: Hold, journal: Journal) -> None:
    reasons, heard = hold.verdict.faults, Counter(look.imager for look in hold.looks)
    watched = layout_from(hold.layout_json).watched
    for fault in list(faults):
        before = list(fault.sound_looks)
        counts = {name: 0 if name in reasons else count + heard[name] for name, count in fault.sound_looks.items()}
        fault.sound_looks = {
            name: count for name, count in counts.items() if count < _SOUND_LOOKS and watched.get(name)
        }
        if not fault.sound_looks:
            faults.remove(fault)
            journal.tell(fault.incident, "cleared", imagers=before)
        elif len(fault.sound_looks) < len(before):
            _tell_fault(journal, fault, "updated")

    failed: dict[str, list[str]] = {}
    for name in sorted(reasons.keys() - {name for fault in faults for name in fault.sound_looks}):
        failed.setdefault(reasons[name], []).append(name)
    for reason, names in failed.items():
        faults.append(ImagerFault(Incident("sensor_fault"), reason, dict.fromkeys(names, 0)))
        _tell_fault(journal, faults[-1], "opened")


def _tell_fault(journal: Journal, fault: ImagerFault, change: str) -> None:
    names = list(fault.sound_looks)
    more = f" and {len(names) - _MOST_NAMED} more" * (len(names) > _MOST_NAMED)
    who = f"imager {names[0]}" if len(names) == 1 else f"each of the imagers {', '.join(names[:_MOST_NAMED])}{more}"
    journal.tell(fault.incident, change, imagers=names, reason=f"{who}: {fault.reason}")
