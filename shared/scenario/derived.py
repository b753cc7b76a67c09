"""What follows from a scenario's keys, taken together."""

from shared.host import usable_cores
from shared.scenario.model import PressureSettings, Scenario


def local_workers(scenario: Scenario) -> int:
    fleet = scenario.fleet
    if fleet.local_workers is not None:
        return fleet.local_workers
    return 0 if fleet.listen else usable_cores()


def expected_workers(scenario: Scenario) -> int:
    return scenario.fleet.expect_workers or local_workers(scenario)


def baseline_kind(scenario: Scenario) -> str:
    return scenario.baseline.kind or ("br" if scenario.baseline.pd else "reload")


def restores_first(scenario: Scenario) -> bool:
    """Whether a run begins by restoring the baseline."""
    return scenario.pressure.restore or scenario.pressure.mode in ("ceiling", "compare")


def pressures(scenario: Scenario) -> list[PressureSettings]:
    """The settings that a run will use: one for each side of a comparison, else just one."""
    compare = scenario.compare
    if scenario.pressure.mode == "compare" and compare.a and compare.b:
        return [compare.a.pressure, compare.b.pressure]
    return [scenario.pressure]


def sessions_asked(scenario: Scenario) -> int:
    """The most CE sessions that the scenario names. A search with no steps names only its first."""
    if scenario.pressure.mode in ("ceiling", "ramp"):
        most = scenario.pressure.max_concurrency
        return max((step for step in scenario.pressure.steps if step <= most), default=1)
    return max(pressure.concurrency for pressure in pressures(scenario))


def most_sessions(scenario: Scenario) -> int:
    """The most CE sessions that a run may come to."""
    if scenario.pressure.mode in ("ceiling", "ramp") and not scenario.pressure.steps:
        return scenario.pressure.max_concurrency
    return sessions_asked(scenario)
