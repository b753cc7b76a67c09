"""Names and times the steps of a load."""

from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic

from coordinator.attempt.console import Console
from coordinator.load.forecast import Forecast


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
