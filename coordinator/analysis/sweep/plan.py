"""A sweep's cells, the order in which they run, and what confirms a winner. No I/O."""

from collections.abc import Sequence
from itertools import product
from pathlib import PurePath
from typing import NamedTuple

from attrs import evolve

from coordinator.evidence.sweeps import SweepAxis
from coordinator.scenario.commands import as_data
from coordinator.scenario.entries import as_toml
from coordinator.scenario.model import CASE, FEWEST_PAIRS, Axis, SweepSettings, Variant
from coordinator.scenario.record import without_passwords
from shared.base.phrases import counted

SESSIONS, ANALYTIC_SESSIONS = "pressure.concurrency", "analytics.sessions"
CONFIRMING_PAIRS = FEWEST_PAIRS
_LONGEST_LABEL = 48
_NOUNS = {SESSIONS: "session", ANALYTIC_SESSIONS: "analytic session"}


class PlannedCell(NamedTuple):
    place: tuple[int, ...]  # On each axis.
    name: str
    values: dict[str, object]  # Without secrets.
    x: float | None
    variant: Variant


class Confirming(NamedTuple):
    baseline: int  # The cell that A is, but perhaps for its sessions.
    a: Variant
    b: Variant


def axes_of(sweep: SweepSettings) -> list[SweepAxis]:
    return [SweepAxis(axis.key, _labels(axis)) for axis in sweep.axes]


def cells_of(sweep: SweepSettings) -> list[PlannedCell]:
    """The last axis changes fastest."""
    axes, labelled, cells = sweep.axes, axes_of(sweep), []
    places = product(*(range(len(axis.values)) for axis in axes))
    for place, variant in zip(places, sweep.cells, strict=True):
        name = ", ".join(name_on(labelled, axis, at) for axis, at in enumerate(place))
        values = {x.key: _public(x.key, x.values[at]) for x, at in zip(axes, place, strict=True)}
        x = sweep.cases[place[0]].get("x") if sweep.cases else None
        x = float(x) if isinstance(x, int | float) else None
        cells.append(PlannedCell(place, name, values, x, evolve(variant, name=name)))
    return cells


def title_of(key: str) -> str:
    if key in _NOUNS:
        return f"{_NOUNS[key]}s"
    return key.rpartition(".")[2] if key.startswith("target.") else key.removeprefix("pressure.")


def name_on(axes: Sequence[SweepAxis], axis: int, at: int) -> str:
    key, label = axes[axis].key, axes[axis].labels[at]
    if key == SESSIONS and any(each.key == ANALYTIC_SESSIONS for each in axes):
        return counted(int(label), "customer session")
    if key in _NOUNS:
        return counted(int(label), _NOUNS[key])
    return label if key == CASE else f"{title_of(key)} = {label}"


def _public(key: str, value: object) -> object:
    return as_data(without_passwords({key: value})[key])


def _labels(axis: Axis) -> list[str]:
    if axis.key == CASE:
        return [*map(str, axis.values)]
    labels = [_label(axis.key, _public(axis.key, each)) for each in axis.values]
    if len(set(labels)) < len(labels):  # They differ only in what is cut off, or secret.
        return [f"{label} ({number})" for number, label in enumerate(labels, 1)]
    return labels


def _label(key: str, value: object) -> str:
    match value:
        case float():
            text = f"{value:.10g}"
        case str():
            text = PurePath(value).name if key.endswith(".file") else value
        case list():
            text = "; ".join(x if isinstance(x, str) else as_toml(x) for x in value) or "none"
        case _:
            text = as_toml(value)
    text = " ".join(text.split())
    return text if len(text) <= _LONGEST_LABEL else f"{text[: _LONGEST_LABEL - 3]}..."


def orders_of(sweep: SweepSettings) -> list[list[int]]:
    running = [at for at, cell in enumerate(sweep.cells) if not cell.pressure.is_idle]
    return balanced_orders(running, sweep.rounds)


def balanced_orders(cells: Sequence[int], rounds: int) -> list[list[int]]:
    """Each cell's places add up to about the same, which cancels a steady drift.

    A round is followed by its reverse. Of an odd number, the last three even out together.
    """
    orders: list[list[int]] = []
    while left := rounds - len(orders):
        first = _rotated(cells, len(orders) // 2 % max(1, len(cells) - 1))
        if left == 3:
            second = _rotated(first, (len(cells) + 1) // 2)
            lateness = {cell: first.index(cell) + second.index(cell) for cell in cells}
            orders += first, second, sorted(first, key=lateness.__getitem__, reverse=True)
        else:
            orders += [first, first[::-1]][:left]
    return orders


def _rotated(cells: Sequence[int], by: int) -> list[int]:
    return [*cells[by:], *cells[:by]]


def baseline_for(sweep: SweepSettings, best: int) -> int:
    """The first cell, or the first that has the winner's place on a second axis of sessions."""
    keys, cells = [axis.key for axis in sweep.axes], cells_of(sweep)
    if len(keys) == 1:
        return 0
    own = zip(keys, cells[best].place, strict=True)
    return [cell.place for cell in cells].index(tuple(at * (key == SESSIONS) for key, at in own))


def confirming(sweep: SweepSettings, best: int | None) -> Confirming | None:
    """The two sides that confirm `best`, or None if no confirmation is due."""
    if best is None or not sweep.confirm or (baseline := baseline_for(sweep, best)) == best:
        return None
    cells = cells_of(sweep)
    a, b = cells[baseline].variant, cells[best].variant
    sessions = b.pressure.concurrency
    varies_more = any(cell.before or cell.overrides.keys() - {SESSIONS} for cell in sweep.cells)
    if varies_more and a.pressure.concurrency != sessions:
        a = evolve(
            a,
            name=f"{a.name} at {counted(sessions, 'session')}",
            pressure=evolve(a.pressure, concurrency=sessions),
            overrides=a.overrides | {SESSIONS: sessions},
        )
    return Confirming(baseline, a, b) if a.pressure.declared_mix.has_built_in else None
