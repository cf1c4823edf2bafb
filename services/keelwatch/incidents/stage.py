"""The incidents stage: logs what changes. The same reports always give the same events."""

from dataclasses import dataclass, field

import orjson

from keelwatch.core.failures import replace_with_gap
from keelwatch.core.liveness import ANALYSIS_TIMEOUT_S, has_input
from keelwatch.core.messages_pb2 import SATELLITE, Event, Modality, Report
from keelwatch.core.plain import number
from keelwatch.core.progress import Progress, other_runs, run_name
from keelwatch.core.roster import Roster
from keelwatch.core.settings import Analysis
from keelwatch.core.settings_match import flag_mismatch
from keelwatch.incidents.blaze import judge
from keelwatch.incidents.contacts import Flagged, as_detection, end_contact, follow_flagged, log_contacts
from keelwatch.incidents.exclusions import record_exclusions
from keelwatch.incidents.faults import Fault, follow_fault, has_repeated_failures
from keelwatch.incidents.fires import Blaze, FireHistory, follow_fire
from keelwatch.incidents.holds import HoldsState, follow_hold
from keelwatch.incidents.journal import Incident, Journal, Step
from keelwatch.incidents.watch import Watch, get_input_timeout_s

_LONGEST_COUNTED_STEP_S = 10
"""Time in which nobody was looking does not count towards clearing a fire."""
_MAX_COUNTED_STEP_AFTER_GAP_S = 2
_MIN_BLIND_FRAMES = 3
"""One skipped frame of a slow camera is a gap, however long its interval."""
_REMEMBERED_SETTINGS = 1000


@dataclass
class IncidentsState:
    progress: Progress = field(default_factory=Progress)
    watches: dict[str, Watch] = field(default_factory=dict)
    blazes: dict[str, Blaze] = field(default_factory=dict)
    """By space, or else by sensor, as are the others: an incident outlives a run."""
    faults: dict[str, Fault] = field(default_factory=dict)
    flagged: dict[str, list[Flagged]] = field(default_factory=dict)
    settings: list[str] = field(default_factory=list)
    """The hashes of the settings that are on record."""
    roster: Roster = field(default_factory=Roster)
    last_still_us: dict[str, int] = field(default_factory=dict)
    holds: HoldsState = field(default_factory=HoldsState)
    fire_history: FireHistory = field(default_factory=FireHistory)
    failure_times_us: dict[str, list[int]] = field(default_factory=dict)
    """By sensor: when a stage recently raised on one of its reports."""


class Incidents:
    def __init__(self, rules: Analysis, state: IncidentsState | None = None) -> None:
        self._rules = rules
        self.state = state or IncidentsState()

    def process(self, report: Report) -> list[Event]:
        state, journal = self.state, Journal(report)
        # A still that comes twice gives the same ids twice, and the store keeps one of each.
        if not (ahead := report.HasField("still") or state.progress.advance(report.at)):
            return []
        if report.settings_json and report.settings not in state.settings:
            journal.write("settings", values=orjson.loads(report.settings_json))
            state.settings = [*state.settings[-_REMEMBERED_SETTINGS:], report.settings]
        step = Step(report, state.roster.settings_of(report), self._rules)
        try:
            self._process_step(step, ahead - 1, journal)
        except Exception as error:  # noqa: BLE001 - the events so far are kept, as the state already reflects them
            if replace_with_gap(report, error):
                self._process_step(step, 0, journal)
        return journal.events

    def _process_step(self, step: Step, missed: int, journal: Journal) -> None:
        report = step.report
        flag_mismatch(report.frame, self._rules)
        if report.HasField("still"):
            self._still(step, journal)
        else:
            self._follow(step, missed, journal)
        if step.sensor.role and report.HasField("frame") and self._is_from_file(report):
            for run in other_runs(self.state.watches, report.at):
                self.state.watches[run].record_file(report)

    def _is_from_file(self, report: Report) -> bool:
        return report.HasField("still") or bool(self.state.watches[run_name(report.at)].footage)

    def _follow(self, step: Step, missed: int, journal: Journal) -> None:
        report, at = step.report, step.report.at
        watch = self.state.watches.setdefault(run_name(at), Watch())
        watch.skip("lost between the stages", missed)
        if report.alive.is_probe_only:
            return
        timeout_s = get_input_timeout_s(step)
        watch.pause_if_idle(at.time_s, timeout_s, journal)
        match report.WhichOneof("what"):
            case "start":
                watch.footage = report.start.footage
                self._start(step, journal)
            case "gap":
                watch.skip(report.gap.reason, report.gap.frames)
            case "end":
                self._end(watch, step, journal)
            case _:
                max_step_s = (
                    _MAX_COUNTED_STEP_AFTER_GAP_S if watch.consecutive_skipped_frames else _LONGEST_COUNTED_STEP_S
                )
                elapsed_s = min(max(at.time_s - watch.time_s, 0), max_step_s)
                watch.time_s = at.time_s
                if has_input(report, is_camera=bool(step.sensor.role)):
                    watch.record_input(report)
                if watch.has_recent_input(at.time_s, timeout_s):
                    step.elapsed_s = elapsed_s
                    watch.beat(report, self._rules.heartbeat_s, journal)
        if report.HasField("frame"):
            self._frame(watch, step, journal)
        follow_hold(self.state.holds, report, journal)
        watch.write_gaps_when_due(at.time_s, journal)
        blind = (
            report.gap.frames > 0
            and watch.consecutive_skipped_frames >= _MIN_BLIND_FRAMES
            and at.time_s - watch.time_s > ANALYSIS_TIMEOUT_S
        )
        self._follow_fault(step, journal, blind=blind)

    def _follow_fault(self, step: Step, journal: Journal, *, blind: bool) -> None:
        failing = has_repeated_failures(self.state.failure_times_us, step.report)
        if (
            not failing or step.report.gap.failed or step.report.gap.fault
        ):  # a good frame between failures clears nothing
            follow_fault(self.state.faults, step, journal, blind=blind or failing)

    def _start(self, step: Step, journal: Journal) -> None:
        state, at = self.state, step.report.at
        for run in other_runs(state.watches, at):
            if step.report.start.footage and step.sensor.role and not state.watches[run].footage:
                continue  # a directory camera's own run outlasts those of its videos
            broken = state.watches.pop(run)
            broken.write_gaps(journal)
            for track in broken.contacts:
                journal.write("contact.ended", track=track, reason="lost: the sensor's last run broke off")
        state.fire_history.exclusions_at_s.pop(at.sensor, None)
        for flagged in state.flagged.get(at.sensor, ()):
            flagged.track = 0  # a new run numbers its tracks afresh
        for space, blaze in list(state.blazes.items()):
            if seat := blaze.seats.get(at.sensor):
                seat.interrupted = True
                if space != (step.sensor.space or at.sensor):
                    self._leave(space, at.sensor, journal, "the camera was moved to another space")

    def _frame(self, watch: Watch, step: Step, journal: Journal) -> None:
        tracks, flagged, sensor = step.report.frame.tracks, self.state.flagged, step.report.at.sensor
        log_contacts(watch.contacts, step, journal)
        things = [as_detection(track) for track in tracks if track.in_view or track.label == "vessel"]
        history = self.state.fire_history
        step.is_video_file = bool(watch.footage)
        follow_fire(self.state.blazes, history, things, step, journal)
        record_exclusions(history.exclusions_at_s.setdefault(sensor, {}), things, step, journal)
        if step.sensor.role:
            follow_flagged(flagged.setdefault(sensor, []), step, journal)

    def _end(self, watch: Watch, step: Step, journal: Journal) -> None:
        """The end of footage does not put a fire out, so an open incident is not cleared."""
        state, end, sensor = self.state, step.report.end, step.report.at.sensor
        watch.write_gaps(journal)
        for track in end.lost:
            end_contact(watch.contacts, track, "lost: the run ended", journal)
        for space, blaze in list(state.blazes.items()):
            if sensor in (blaze.seats or (space,)):
                journal.tell(blaze, "updated", unwatched=end.reason)
                if end.final:
                    self._leave(space, sensor, journal, end.reason if end.retired else "")
        if end.final:
            for incident in filter(None, (state.faults.pop(sensor, None), *state.flagged.pop(sensor, ()))):
                journal.tell(incident, "cleared" if end.retired else "updated", unwatched=end.reason)
        elif not step.sensor.role and sensor in state.faults:  # a camera's fault says as much already
            journal.tell(state.faults[sensor], "updated", unwatched=end.reason)
        state.fire_history.exclusions_at_s.pop(sensor, None)
        watch.end(end.reason, journal)
        del state.watches[run_name(step.report.at)]

    def _leave(self, space: str, sensor: str, journal: Journal, cleared_because: str) -> None:
        blaze = self.state.blazes[space]
        blaze.seats.pop(sensor, None)
        if not blaze.seats:
            del self.state.blazes[space]
            if cleared_because:
                journal.tell(blaze, "cleared", unwatched=cleared_because)

    def _still(self, step: Step, journal: Journal) -> None:
        report, frame, at = step.report, step.report.frame, step.report.at
        if report.HasField("frame"):
            journal.write(
                "observation",
                frame.detections,
                targets=[],
                ship_count=sum(found.label == "vessel" for found in frame.detections),
                file=report.still.file,
                modality=Modality.Name(frame.modality).lower(),
                haze=number(frame.haze, 2),
                dehazed=frame.dehazed,
            )
            if step.sensor.role and frame.modality != SATELLITE:
                # A camera's stills show one place, and it takes two of them at least to clear its fire.
                since_s = (at.observed_at_us - self.state.last_still_us.get(at.sensor, at.observed_at_us)) / 1e6
                step.elapsed_s = min(max(since_s, 0), self._rules.clear_s / 2)
                self.state.last_still_us[at.sensor] = at.observed_at_us
                follow_fire(self.state.blazes, self.state.fire_history, list(frame.detections), step, journal)
            elif judged := judge(frame.detections, (frame.width, frame.height)):
                journal.tell(Incident(judged[0]), "opened", judged[1], still=True)
            record_exclusions({}, list(frame.detections), step, journal)
        elif not report.gap.fault:  # after a fault, the still is tried again
            journal.write("gap", reason=report.gap.reason, frames=1)
        self._follow_fault(step, journal, blind=False)
