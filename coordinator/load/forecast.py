"""How long the rest of a prepare will take, from each step's usual share of its time."""

from collections.abc import Mapping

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
_BASELINES = {"reload": 0.0, "files": 7.0, "br": 7.0}
_ENOUGH_TO_JUDGE = 3.0


class Forecast:
    def __init__(self, scenario: Scenario) -> None:
        self._work = {
            **_IN_THE_DRIVER,
            **_IN_THE_SERVER,
            "after_load": _IN_THE_SERVER["verify_tables"] * bool(scenario.schema.after_load),
            "baseline": _BASELINES[baseline_kind(scenario)],
        }

    def reduce(self, step: str, share_left: float) -> None:
        """An earlier prepare has done the rest of it."""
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
