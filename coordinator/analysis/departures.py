"""How a window departs from the standard workload, in sentences."""

from collections.abc import Iterable, Iterator

from coordinator.evidence.window import WindowResult
from coordinator.scenario.model import PressureSettings
from shared.workload.deck import READ_ONLY_MIX, STANDARD_MIX, Mix


def departures_of(window: WindowResult) -> list[str]:
    mix, think_s = window.declared_mix, window.think_time_seconds
    return [*_of_pressure(mix, think_s, window.topology.index_hints)]


def planned_departures(pressure: PressureSettings) -> list[str]:
    return [*_of_pressure(pressure.declared_mix, pressure.think_time, pressure.index_hints)]


def distinct_departures(windows: Iterable[WindowResult]) -> list[str]:
    return list(dict.fromkeys(text for window in windows for text in window.departures))


def _of_pressure(mix: Mix, think_s: float, index_hints: bool) -> Iterator[str]:
    if mix == READ_ONLY_MIX:
        yield "The mix is read-only."
    elif mix != STANDARD_MIX:
        weights = ", ".join(f"{kind} = {weight}" for kind, weight in mix.weights.items() if weight)
        yield f"The mix is {weights}."
    if think_s:
        yield f"Each session has a mean think time of {think_s:g} s."
    if not index_hints:
        yield "The SQL has no index or join-order hints."
