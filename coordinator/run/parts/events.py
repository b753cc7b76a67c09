"""The part that runs a window's `pressure.events`."""

import math
import threading
from collections.abc import Callable, Sequence

from attrs import evolve

from coordinator.analysis.impact import Period, period_of
from coordinator.attempt.console import Console
from coordinator.evidence.events import AnyEvent, CommandBegan, CommandEnded
from coordinator.evidence.window import EventResult, WindowResult
from coordinator.run.commands import run_command
from coordinator.run.parts.event_schema import EventSchema
from coordinator.run.parts.part import Part
from coordinator.run.tallies.totals import FleetTotals
from coordinator.scenario.model import PressureEvent
from shared.base.clock import monotonic


class Events(Part):
    """Runs each of a window's events at its second, in a thread of its own."""

    def __init__(
        self,
        events: Sequence[PressureEvent],
        console: Console,
        journal: Callable[[AnyEvent], None],
        schema: EventSchema,
    ) -> None:
        self._events, self._console, self._journal = events, console, journal
        self._schema = schema
        self._results: list[EventResult] = []
        self._periods: dict[int, Period] = {}  # Of those that have begun.
        self._threads: list[threading.Thread] = []
        self._window_over, self._stop = threading.Event(), threading.Event()

    def start(self, measuring_s: float) -> None:
        for number in range(len(self._events)):
            self._threads.append(threading.Thread(target=self._run, args=[number, measuring_s]))
            self._threads[-1].start()

    def periods(self) -> list[Period]:
        """An event that is under way has no end."""
        return list(self._periods.values())

    def contribute(self, result: WindowResult, totals: FleetTotals) -> WindowResult:
        scheduled = self._events[: len(self._threads)] if self._window_over.is_set() else ()
        return evolve(
            result,
            events=sorted(self._results, key=lambda each: each.second),
            skipped_events=[x.name for n, x in enumerate(scheduled) if n not in self._periods],
        )

    def finish(self) -> None:
        """Start no more, and wait for those under way: one may be bringing the server back."""
        self._window_over.set()
        for thread in self._threads:
            thread.join(1)
            if thread.is_alive():
                self._console.say("Waiting for an event to end.")
                thread.join()

    def close(self) -> None:
        self._stop.set()
        self._schema.stop()
        self.finish()

    def _run(self, number: int, zero_s: float) -> None:
        event = self._events[number]
        is_over = self._window_over.wait(zero_s + event.at - monotonic())
        if is_over or not self.window.reaches(event.at):
            return
        began_s = monotonic()
        second = round(began_s - zero_s, 3)
        self._periods[number] = second, math.inf
        self._journal(CommandBegan(event.name))
        self._console.say(f"Event at {event.at:g} s: {event.name}.")
        status, problem = self._carry_out(event)
        result = EventResult(
            status,
            round(monotonic() - began_s, 3),
            problem,
            name=event.name,
            program=event.command.program if event.command else "",
            sql=list(event.sql or ()),
            second=second,
        )
        self._journal(CommandEnded(event.name, status))
        self._periods[number] = period_of(result)
        self._results.append(result)
        if not self._stop.is_set():
            self._schema.after_event(event.sql or ())

    def _carry_out(self, event: PressureEvent) -> tuple[int | None, str | None]:
        if not event.sql:
            return run_command(event.command, "Its command", self._console, self._stop)
        problem = self._schema.run_sql(event.sql)
        return int(bool(problem)), problem
