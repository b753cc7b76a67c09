"""Reads a sweep's axes. Each of their values is read as a side of a comparison would give it."""

from collections.abc import Callable, Mapping
from operator import eq
from typing import Any

from attrs import evolve

from coordinator.scenario import values as read
from coordinator.scenario.entries import Entry, flattened
from coordinator.scenario.global_variables import GLOBAL, are_equal
from coordinator.scenario.keys import AS_A_SIDE, CASES, SESSION, VARY, cure_for_swept, reader_of
from coordinator.scenario.queries.reading import with_statements
from coordinator.scenario.values import Mistake
from shared.base.redaction import quotable

Overrides = dict[str, Any]  # By dotted key.
ValueOf = Callable[[Entry], Any]

_read_x = read.number(1e-6, 1e12)


def varied_values(entry: Entry, given: tuple[Any, ...], value_of: ValueOf) -> tuple[Any, ...]:
    """An empty list is no axis, so that --set can take one away."""
    key, found = AS_A_SIDE + entry.key.removeprefix(VARY), list[Any]()
    is_same = are_equal if entry.key.startswith((VARY + GLOBAL, VARY + SESSION)) else eq
    for number, each in enumerate(given, 1):
        try:
            value = value_of(evolve(entry, key=key, value=each))
        except Mistake as mistake:
            raise Mistake(f"Value {number}: {mistake}") from None
        if any(is_same(value, earlier) for earlier in found):
            raise Mistake(f"Value {number} is the same as an earlier one. Give each only once.")
        found.append(value)
    if len(found) == 1:
        raise Mistake("Give a list of two values or more. The first is the baseline.")
    return tuple(found)


def case_values(entry: Entry, given: tuple[Any, ...], value_of: ValueOf) -> tuple[Overrides, ...]:
    cases = []
    for number, table in enumerate(given, 1):
        try:
            cases.append(_case(entry, table, value_of))
        except Mistake as mistake:
            raise Mistake(f"Case {number}: {mistake}") from None
    if len(cases) == 1:
        raise Mistake("Give two cases or more. The first is the baseline.")
    if len({case["name"] for case in cases}) < len(cases):
        raise Mistake("Two cases have one name. Give each its own.")
    if len({"x" in case for case in cases}) > 1:
        raise Mistake("Only some cases have an x. Give one to all of them, or to none.")
    return tuple(cases)


def _case(entry: Entry, table: dict[str, Any], value_of: ValueOf) -> Overrides:
    case: Overrides = {}
    for key, value in flattened(table, AS_A_SIDE):
        name = key.removeprefix(AS_A_SIDE)
        if name != "x" and not reader_of(key):
            shown = quotable(name, "One of the names")
            raise Mistake(f"{shown} is not a key of a case. {cure_for_swept(name)}")
        if name in case:
            raise Mistake(f"{name} is given twice. Keep one.")
        try:
            read.require_short_numbers(value)
            is_x = name == "x"
            case[name] = _read_x(value) if is_x else value_of(evolve(entry, key=key, value=value))
        except Mistake as mistake:
            raise Mistake(f"For {name}: {mistake}") from None
    if not case.get("name"):
        raise Mistake('It has no name. Give it one, such as name = "three nodes".')
    return case


def overrides_by_axis(
    found: Mapping[str, Any], reads_queries: bool
) -> tuple[list[list[Overrides]], dict[str, str]]:
    """What each value of each axis overrides, with the cases first; and the problems, by key."""
    axes = {CASES: [{k: x for k, x in case.items() if k != "x"} for case in found.get(CASES, ())]}
    for key in (each for each in found if each.startswith(VARY)):
        axes[key] = [{key.removeprefix(VARY): value} for value in found[key]]
    problems, url = {}, {"target.url": found.get("target.url", ())}
    for key, axis in axes.items() if reads_queries else ():
        for at, overrides in enumerate(axis):
            axis[at], of_queries = with_statements(overrides | url)
            del axis[at]["target.url"]
            for name, problem in of_queries.items():
                problems[key] = f"For {name} in entry {at + 1}: {problem}"
    return [axis for axis in axes.values() if axis], problems
