"""How a window departs from the standard workload, in sentences."""

from collections.abc import Iterable, Iterator

from coordinator.evidence.table_schema import WindowSchema
from coordinator.evidence.window import WindowResult
from coordinator.scenario.model import PressureSettings
from shared.base.phrases import counted
from shared.workload.deck import READ_ONLY_MIX, STANDARD_MIX, Mix

MOST_DIFFERENCES_TOLD = 6


def departures_of(window: WindowResult) -> list[str]:
    mix, think_s = window.declared_mix, window.think_time_seconds
    found = [*_of_pressure(mix, think_s, window.topology.index_hints)]
    if replicas := window.topology.replicas:
        found.append(f"Reads go to {counted(len(replicas), 'replica')}.")
    return [*found, *(_of_schema(window.schema) if window.schema else ())]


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


def _of_schema(schema: WindowSchema) -> Iterator[str]:
    """What is declared departs even if no table shows it: it may act where tipoc cannot see."""
    if schema.table_options:
        yield "The tables were created with schema.table_options."
    if schema.after_load:
        yield f"schema.after_load ran {counted(len(schema.after_load), 'statement')}."
    yield from schema.differences[:MOST_DIFFERENCES_TOLD]
    if more := len(schema.differences[MOST_DIFFERENCES_TOLD:]):
        yield f"The schema has {counted(more, 'other difference')}."
