"""Drives a ship and shore through random histories, against a model of what each person has been shown.

KEELWATCH_ALARM_EXAMPLES sets the number of histories, for a longer run.
"""

import os
from collections import Counter
from dataclasses import dataclass, field

from hypothesis import event, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test

from keelwatch.core.clock import now_us
from keelwatch.evidence.record import parse_utc
from keelwatch.store.listings import listing_faults
from tests.console.alarm_simulation import SHORE_SETTINGS, STALE_S, SimulatedClock, SimulatedShip, Source

STEP_S = 15
"""Enough to confirm a source and to measure its growth or flicker; or to lose it and forget its region."""
ENDS = ("ship", "shore")
PEOPLE = {"crew": "ship", "operator": "shore", "colleague": "shore"}
POSITIONS = (("port", 100), ("port", 150), ("port", 800), ("starboard", 500))
"""A camera and the left edge of a box that is 40 wide, so the first two lie side by side."""
ANSWERS = (
    ("close", {"verdict": "false"}),
    ("acknowledge", {}),
    ("shelve", {}),
    ("close", {"verdict": "real"}),
    ("reopen", {}),
)


@dataclass(eq=False)
class Fire:
    """One stage of a real fire. When it grows, that is another."""

    camera: str
    source: Source
    scale: int
    started_at_us: int
    is_sighted: bool = False
    seen_at: set = field(default_factory=set)
    """The ends at which someone answered an incident while it showed this fire."""

    def is_shown_by(self, sensor, observed_at, boxes):
        return sensor == self.camera and parse_utc(observed_at) > self.started_at_us and list(self.source.xyxy) in boxes

    def is_shown_in(self, case):
        return any(
            self.is_shown_by(
                entry["record"]["sensor"],
                entry["record"]["observed_at"],
                [position["box"] for position in entry["positions"]],
            )
            for entry in case["records"]
        )


def build_box(left, scale=1):
    return (left, 400 - 40 * scale**2, left + 40, 400)


class AlarmMachine(RuleBasedStateMachine):
    def __init__(self, ship):
        super().__init__()
        self.ship = ship
        self.people = {"crew": ship.crew, "operator": ship.operator, "colleague": ship.connect_colleague()}
        self.open_pages = {}
        self.burning = {}
        self.lamps = set()
        self.fires = []
        self.advance_time()

    def teardown(self):
        self.people["colleague"].client.close()
        self.ship.close()

    def advance_time(self, seconds=STEP_S):
        sources = {position: Source(build_box(position[1]), still=True) for position in self.lamps}
        sources |= {position: fire.source for position, fire in self.burning.items()}
        for camera in self.ship.scene:
            self.ship.scene[camera] = [sources[position] for position in sorted(sources) if position[0] == camera]
        self.ship.run_for(seconds)
        for fire in self.burning.values():
            fire.is_sighted |= self.ship.is_stage_alive

    @rule(position=st.sampled_from(POSITIONS))
    def start_or_grow_fire(self, position):
        """It may start on top of a lamp, in the very same box."""
        scale = self.burning[position].scale * 2 if position in self.burning else 1
        if scale <= 2:
            event(f"fire of scale {scale}, on a lamp: {position in self.lamps}")
            self.burning[position] = Fire(position[0], Source(build_box(position[1], scale)), scale, now_us())
            self.fires.append(self.burning[position])
        self.advance_time()

    @precondition(lambda self: self.burning and self.ship.is_stage_alive)
    @rule(data=st.data())
    def extinguish_fire(self, data):
        del self.burning[data.draw(st.sampled_from(sorted(self.burning)))]
        self.advance_time()

    @precondition(lambda self: self.ship.is_stage_alive)
    @rule(position=st.sampled_from(POSITIONS))
    def toggle_lamp(self, position):
        self.lamps ^= {position}
        self.advance_time()

    @precondition(lambda self: self.fires or self.lamps)
    @rule(person=st.sampled_from(sorted(PEOPLE)), index=st.integers(0, 2))
    def open_page(self, person, index):
        incidents = self.people[person].list_incidents()
        if incidents:
            self.open_pages[person] = self.people[person].get("incident", id=incidents[index % len(incidents)]["id"])

    @precondition(lambda self: self.open_pages)
    @rule(data=st.data(), answer=st.sampled_from(ANSWERS))
    def answer_open_page(self, data, answer):
        """The page may have been open through any number of other steps."""
        self.submit_answer(data.draw(st.sampled_from(sorted(self.open_pages))), *answer)

    @precondition(lambda self: self.fires or self.lamps)
    @rule(answer=st.sampled_from(ANSWERS), people=st.sampled_from((("operator",), ("crew",), ("crew", "colleague"))))
    def answer_at_once(self, answer, people):
        for person in people:
            self.open_page(person, 0)
            if person in self.open_pages:
                self.submit_answer(person, *answer)

    def submit_answer(self, person, action, fields):
        case = self.open_pages.pop(person)
        shown = case["incident"]
        client = self.people[person]
        before = client.get_incident(shown["id"])
        reply = client.act(shown["id"], action, shown["revision"], **fields)
        event(f"answer: {reply.status_code}")
        assert reply.status_code in (204, 409)
        if reply.status_code == 409:
            assert client.get_incident(shown["id"])["change"] == before["change"]
            assert before["revision"] != shown["revision"] or before["state"] == "closed"
        else:
            assert (before["state"], before["verdict"]) == (shown["state"], shown["verdict"]), "an answer was lost"
            for fire in self.fires:
                if fire.is_shown_in(case):
                    fire.seen_at.add(PEOPLE[person])
        self.ship.synchronise()

    @rule()
    def restart_ship(self):
        self.ship.is_stage_alive = True
        self.ship.restart()
        self.advance_time()

    @rule()
    def toggle_link(self):
        self.ship.is_link_up = not self.ship.is_link_up
        self.advance_time()

    @rule()
    def toggle_stage(self):
        self.ship.is_stage_alive = not self.ship.is_stage_alive
        self.advance_time(STALE_S + 5)

    @invariant()
    def check_unseen_fires_are_unanswered(self):
        for end, client in zip(ENDS, (self.ship.crew, self.ship.operator), strict=True):
            unseen = [fire for fire in self.fires if fire.is_sighted and end not in fire.seen_at]
            if unseen and (end == "ship" or self.ship.is_link_up):
                cases = [client.get("incident", id=incident) for incident in client.list_unanswered()]
                for fire in unseen:
                    assert any(map(fire.is_shown_in, cases)), f"{end}: no unanswered alarm shows {fire}"

    @invariant()
    def check_crew_was_alerted(self):
        shown = [(a["sensor"], a["observed_at"], [target["box"] for target in a["targets"]]) for a in self.ship.alerts]
        for fire in self.fires:
            assert not fire.is_sighted or any(fire.is_shown_by(*alert) for alert in shown), f"no alert shows {fire}"

    @invariant()
    def check_quiet_is_earned(self):
        is_calm = not (self.burning or self.lamps)
        for end, client in zip(ENDS, (self.ship.crew, self.ship.operator), strict=True):
            is_quiet = client.get_status()["quiet"]
            is_informed = end == "ship" or self.ship.is_link_up
            event(f"quiet: {is_quiet}")
            if is_quiet:
                assert self.ship.is_stage_alive, f"{end}: quiet while no frame is analysed"
                assert is_calm or not is_informed, f"{end}: quiet while something is in view"
            elif is_informed and is_calm and self.ship.is_stage_alive:
                states = Counter(incident["state"] for incident in client.list_incidents())
                assert states["new"], f"{end}: not quiet, for no reason: {client.get_status()}"

    @invariant()
    def check_audit_agrees(self):
        with self.ship.database.reading() as connection:
            assert list(listing_faults(connection)) == []


def test_no_history_hides_a_fire_or_a_blind_sensor(new_office, tmp_path_factory, monkeypatch):
    simulated_clock = SimulatedClock(monkeypatch)
    office = new_office(**SHORE_SETTINGS)
    example_count = int(os.environ.get("KEELWATCH_ALARM_EXAMPLES", 4))
    run_state_machine_as_test(
        lambda: AlarmMachine(SimulatedShip(tmp_path_factory.mktemp("ship"), office, simulated_clock)),
        settings=settings(max_examples=example_count, stateful_step_count=20),
    )
    with office.desk.database.reading() as connection:
        assert list(listing_faults(connection)) == []
