"""What a result costs, by the price that its scenario gives."""

from attrs import evolve

from coordinator.evidence.window import WindowResult
from coordinator.scenario.model import Scenario, Variant

_MILLIONS_AN_HOUR = 3600 / 1e6  # For each transaction a second.


def priced(window: WindowResult, scenario: Scenario, side: Variant | None) -> WindowResult:
    per_hour = (side and side.target.cost_per_hour) or scenario.target.cost_per_hour
    millions = window.throughput.transactions_per_second * _MILLIONS_AN_HOUR
    return evolve(
        window,
        cost_per_hour=per_hour,
        currency=scenario.target.currency if per_hour else None,
        cost_per_million_transactions=per_hour / millions if per_hour and millions else None,
    )
