"""A load's progress: its steps, their times and bars, and how long the rest will take."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from time import monotonic

from coordinator.attempt.console import Bar, Console
from coordinator.scenario.derived import baseline_kind
from coordinator.scenario.model import Scenario

# Percent, as measured on MariaDB.
_IN_THE_DRIVER = {"generate": 4.0, "verify_source": 3.0}
_IN_THE_SERVER = {
    "import": 42.0,
    "verify_tables": 15.0,
    "index": 6.0,
    "analyze": 0.5,
    "audit": 29.0,
}
SAMPLED_AUDIT_SHARE = 0.15
_BASELINES = {"reload": 0.0, "files": 7.0, "template": 7.0, "br": 7.0}
_ENOUGH_TO_JUDGE = 3.0


class Forecast:
    def __init__(self, scenario: Scenario) -> None:
        self._work = {
            **_IN_THE_DRIVER,
            **_IN_THE_SERVER,
            "after_load": _IN_THE_SERVER["verify_tables"] if scenario.schema.after_load else 0.0,
            "baseline": _BASELINES[baseline_kind(scenario)],
        }

    def reduce(self, step: str, share_left: float) -> None:
        """An earlier prepare has done the rest of it, or it is not asked for."""
        self._work[step] *= share_left

    def seconds_left(self, seconds: Mapping[str, float], share_of_last: float) -> float | None:
        """`seconds` has the steps so far, and last the one under way."""
        done = {step: self._work[step] for step in seconds}
        done[next(reversed(done))] *= share_of_last
        in_server = [step for step in done if step not in _IN_THE_DRIVER]
        # The driver's pace says little of the server's, so it counts only until that is known.
        paced_by = in_server if sum(map(done.__getitem__, in_server)) >= _ENOUGH_TO_JUDGE else done
        work = sum(done[step] for step in paced_by)
        left = sum(self._work.values()) - sum(done.values())
        return left * sum(seconds[step] for step in paced_by) / work if work else None


class Steps:
    def __init__(self, console: Console, forecast: Forecast | None = None) -> None:
        self._console, self._forecast = console, forecast
        self.seconds: dict[str, float] = {}

    @contextmanager
    def __call__(self, name: str) -> Iterator[None]:
        self._console.log(f"Step {name} begins.")
        self._console.steps = {**self.seconds, name: None}
        started_s = monotonic()
        if forecast := self._forecast:
            self._console.stage_left_s = lambda share: forecast.seconds_left(
                {**self.seconds, name: monotonic() - started_s}, share
            )
        try:
            yield
        finally:
            self.seconds[name] = round(monotonic() - started_s, 3)
            self._console.steps = {**self.seconds}
        self._console.say(f"{name.replace('_', ' ')}: done in {self.seconds[name]:,.1f} s")


class TaskProgress:
    def __init__(self, bar: Bar) -> None:
        self._bar = bar
        self._running: dict[int, int] = {}

    def report(self, number: int, bytes_so_far: int) -> None:
        self._bar.advance(bytes_so_far - self._running.get(number, 0))
        self._running[number] = bytes_so_far

    def finish(self, number: int, size: int) -> None:
        self._bar.advance(size - self._running.pop(number, 0))
