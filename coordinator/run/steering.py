"""Carries out a user's commands to a window. Each takes effect as a second begins."""

import math
from collections import deque

from attrs import evolve
from msgspec.structs import replace

from coordinator.analysis.journal.stretches import steering_phrase
from coordinator.evidence.events import Marked, PressureChanged, SteeringEvent, WindowShortened
from coordinator.fleet.journal import Journal
from coordinator.run.shares.assignments import Load
from coordinator.run.tallies.measurement import StretchTally
from coordinator.run.window_state import WindowState
from coordinator.scenario.steering import SteeringCommand, read_steering
from shared.base.errors import Refusal
from shared.base.phrases import counted
from shared.protocol.messages import Steered
from shared.protocol.window import Phase

MOST_COMMANDS = 1000
LEAD_S = 0.1  # About what a change takes to reach the workers.
NOTICE_OF_THE_END_S = 1.0  # Even a large fleet hears of it in time.


class Steering:
    def __init__(self, window: WindowState, journal: Journal) -> None:
        self._window, self._journal = window, journal
        self._load = window.assignments.load  # With the changes that are still to come.
        self._due: deque[tuple[int, Load]] = deque()
        if window.start.manual:
            window.measurement.stretches[0] = StretchTally()

    def take(self, text: str) -> Steered:
        window, command = self._window, read_steering(text)
        self._require_allowed(command)
        now_s = window.second() or 0
        second = math.ceil(now_s + (NOTICE_OF_THE_END_S if command.finish else LEAD_S))
        if second >= window.plan.duration_s:
            raise Refusal("The window is about to end, so nothing was changed.")
        event: SteeringEvent
        if command.finish:
            second = window.plan.duration_s = max(1, second)
            event = WindowShortened(second)
        elif command.mark:
            event = Marked(second, command.mark)
        else:
            load = self._load = self._changed(command)
            self._due.append((second, load))
            event = PressureChanged(second, load.concurrency, load.rate, load.paused)
        if window.start.manual and not command.finish:
            window.measurement.stretches.setdefault(max(0, second), StretchTally())
        self._journal.record(event)
        window.events.append(replace(event, second=second))
        if command.finish and now_s < 0:
            return Steered("The run will finish one second after its warm-up.", 0)
        return Steered(f"{steering_phrase(event)}.", second - now_s)

    def apply_what_is_due(self) -> None:
        while self._due and (self._window.second() or 0) >= self._due[0][0] - LEAD_S:
            self._window.assignments.steer(self._due.popleft()[1])

    def _require_allowed(self, command: SteeringCommand) -> None:
        window, mode = self._window, self._window.start.mode
        if window.phase is Phase.SETUP:
            raise Refusal("The workers are still opening their sessions. Send the command again.")
        if window.phase is not Phase.PRESSURE or window.record.shortened_to_s:
            raise Refusal("The window is ending, so nothing was changed.")
        if not (window.start.manual or command.mark or (command.finish and mode == "fixed")):
            takes = "mark=TEXT and finish" if mode == "fixed" else "mark=TEXT"
            raise Refusal(
                f"A {mode} run takes only {takes}. To steer, run with --set pressure.mode=manual."
            )
        if len(window.record.changes) >= MOST_COMMANDS and not command.finish:
            raise Refusal(f"A window takes {MOST_COMMANDS:,} commands. Finish it, and run again.")

    def _require_room(self, sessions: int) -> None:
        left, asked = self._window.assignments.room_beside(sessions), counted(sessions, "session")
        cure = "Send fewer, or raise max_connections and max_prepared_stmt_count for the next run."
        if left.at_primary < 0:
            raise Refusal(f"The server has no room for {asked} and the market's. {cure}")
        if left.at_replicas < 0:
            raise Refusal(f"The replicas have no room for {asked}. {cure}")

    def _changed(self, command: SteeringCommand) -> Load:
        load = self._load
        if command.rate and not load.rate:
            raise Refusal(
                "This run began without pressure.rate, so it has no rate to change. Send "
                "sessions=N, or run again with a rate."
            )
        if command.sessions and not load.concurrency:
            raise Refusal(
                "This run began with pressure.concurrency = 0, so it has no customers to change. "
                "Run again with 1 or more."
            )
        if command.sessions and command.sessions > self._window.start.concurrency:
            self._require_room(command.sessions)
        return evolve(
            load,
            concurrency=command.sessions or load.concurrency,
            rate=command.rate or load.rate,
            paused=load.paused if command.paused is None else command.paused,
            changes=load.changes + 1,
        )
