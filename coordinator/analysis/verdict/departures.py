"""How a window departs from the standard workload, in sentences."""

from collections.abc import Iterable, Iterator
from itertools import starmap
from operator import attrgetter

from coordinator.evidence.conditions import WindowSchema
from coordinator.evidence.window import WindowResult
from coordinator.scenario.model import PressureSettings
from coordinator.scenario.query_keys import query_departure
from coordinator.scenario.values import declared_keys
from shared.base.phrases import counted

MOST_DIFFERENCES_TOLD = 6
_STANDARD = PressureSettings()


def departures_of(window: WindowResult, pressure: PressureSettings) -> list[str]:
    found = planned_departures(pressure)
    if replicas := window.topology.replicas:
        found.append(f"Reads go to {counted(len(replicas), 'replica')}.")
    return [*found, *(_of_schema(window.schema) if window.schema else ())]


def planned_departures(pressure: PressureSettings) -> list[str]:
    """The departures that the keys themselves declare."""
    values = ((key, attrgetter(name)) for name, key in declared_keys(PressureSettings))
    found = (
        key.departure(value(pressure))
        for key, value in values
        if key.departure and value(pressure) != value(_STANDARD)
    )
    queries = starmap(query_departure, pressure.running_queries.items())
    return [text for text in (*found, *queries) if text]


def distinct_departures(windows: Iterable[WindowResult]) -> list[str]:
    return list(dict.fromkeys(text for window in windows for text in window.departures))


def _of_schema(schema: WindowSchema) -> Iterator[str]:
    """What is declared departs even if no table shows it: it may act where tipoc cannot see."""
    if schema.table_options:
        yield "The tables were created with schema.table_options."
    if schema.after_load:
        yield f"schema.after_load ran {counted(len(schema.after_load), 'statement')}."
    if earlier := schema.earlier_events:
        yield f"Since the baseline, earlier events have sent {counted(len(earlier), 'statement')}."
    yield from schema.differences[:MOST_DIFFERENCES_TOLD]
    if more := len(schema.differences[MOST_DIFFERENCES_TOLD:]):
        yield f"The schema has {counted(more, 'other difference')}."
    if changes := schema.in_window:
        yield " ".join(["The schema changed in the window.", *changes[:MOST_DIFFERENCES_TOLD]])
