"""From entries to a Scenario, with every mistake reported at once."""

import os
import re
from collections.abc import Container, Mapping, Sequence
from itertools import product
from math import prod
from pathlib import Path
from typing import Any

import attrs

from coordinator.scenario.commands import Command
from coordinator.scenario.entries import Entry, read_file, read_options
from coordinator.scenario.global_variables import GLOBAL
from coordinator.scenario.keys import (
    CASES,
    KEYS,
    SESSION,
    SIDES,
    VARY,
    cure_for_unknown,
    declared_key,
    reader_of,
)
from coordinator.scenario.model import (
    LONGEST_WINDOW_S,
    MOST_AXES,
    MOST_CELLS,
    OF_VARIANTS,
    PressureEvent,
    PressureSettings,
    Scenario,
    SchemaSettings,
    SideTarget,
    Variant,
)
from coordinator.scenario.own_sql import sql_problems
from coordinator.scenario.queries.reading import rival_of, statement_problems, with_statements
from coordinator.scenario.query_keys import AnalyticsSettings, QuerySettings
from coordinator.scenario.row_keys import with_rows_gathered
from coordinator.scenario.rules import cases_behind, conflicts, unused_keys
from coordinator.scenario.sweeps import Overrides, case_values, overrides_by_axis, varied_values
from coordinator.scenario.values import Mistake, require_short_numbers
from shared.base.errors import Refusal
from shared.base.phrases import some
from shared.base.redaction import quotable

_MOST_PROBLEMS = 100
NAME_WITHOUT_A_FILE = "tipoc"


@attrs.frozen
class Reading:
    scenario: Scenario
    warnings: list[str]


def load_scenario(path: Path, options: Sequence[str] = ()) -> Scenario:
    return read_scenario(path, read_file(path), read_options(options)).scenario


def name_of(path: Path | None, entries: Sequence[Entry]) -> str:
    """The run id alone, which says where to look for an attempt."""
    given = [entry for entry in entries if entry.key == "name"]
    try:
        name: str = value_of(given[-1]) if given else KEYS["name"].reader(_name_from_stem(path))
    except Mistake:
        return _name_from_stem(path)  # The full reading reports it, with all other mistakes.
    return name


def _name_from_stem(path: Path | None) -> str:
    if path is None:
        return NAME_WITHOUT_A_FILE
    return re.sub(r"[^\w .+=,@()\u0300-\u036f-]", "_", path.stem).strip(" .-")[:64] or "scenario"


def read_scenario(
    path: Path | None,
    *layers: Sequence[Entry],
    stage: str = "init",
    stored_sql: Container[str] = (),
) -> Reading:
    """Later layers win. `stored_sql` is what the attempt holds already."""
    entries: dict[str, Entry] = {}
    problems, where = [], path or "The scenario"
    for layer in layers:
        seen = set()
        tables = {entry.key for entry in layer if reader_of(entry.key)}  # They replace rows too.
        entries = {key: x for key, x in entries.items() if key.rpartition(".")[0] not in tables}
        for rival in filter(None, (rival_of(entry.key) for entry in layer)):
            entries.pop(rival, None)
        for entry in layer:
            if entry.key in seen:
                problems.append(
                    f"{entry.source}: {quotable(entry.key, 'A key')} is given twice. Keep one."
                )
            seen.add(entry.key)
            entries[entry.key] = entry

    found: dict[str, Any] = {"name": _name_from_stem(path)}
    for key, entry in entries.items():
        if len(problems) >= _MOST_PROBLEMS:
            raise Refusal(*problems[:_MOST_PROBLEMS], f"{where} may have more mistakes than these.")
        if not reader_of(key):
            # Its value is not shown, since it may be a misplaced secret.
            shown = quotable(key, "One of the names")
            problems.append(f"{entry.source}: {shown} is not a key. {cure_for_unknown(key)}")
            continue
        try:
            found[key] = value_of(entry)
        except Mistake as mistake:
            problems.append(f"{entry}: {mistake}")
    if "size" not in entries:
        problems.append(
            f'{path}: size is missing. Add a first line such as size = "1G".'
            if path
            else "size is missing. Add an option such as --set size=1G, or name a scenario file."
        )

    misread = entries.keys() - found.keys()
    reads_queries = stage != "cleanup"  # A query's file may be gone by then.
    found, of_queries = with_statements(found) if reads_queries else (found, {})
    axes, of_axes = overrides_by_axis(found, reads_queries)
    problems += (f"{entries[key]}: {problem}" for key, problem in (of_queries | of_axes).items())
    misread |= of_queries.keys() | of_axes.keys()
    misread |= {VARY for key in misread if key.startswith(VARY)}
    scenario = _assemble(found, axes)
    if stage != "cleanup":  # It neither runs nor stores any SQL of the scenario's.
        compares = stage == "run" and scenario.pressure.mode in OF_VARIANTS
        for key, problem in sql_problems(found, scenario, stored_sql, compares):
            problems.append(f"{entries[key]}: {problem}")
        problems += (f"{where}: {table}: {text}" for table, text in statement_problems(scenario))
    misread |= {key.rpartition(".")[0] for key in misread}  # A row stands for its table.
    clashes = [(keys, cure) for keys, cure in conflicts(scenario) if misread.isdisjoint(keys)]
    cases = cases_behind(scenario) if clashes else {}
    for keys, cure in clashes:
        given = [str(entries[key]) for key in keys if key in entries]
        names = [f'"{name}"' for name in cases.get((keys, cure), ())]
        within = f"In the case{'s' * (len(names) > 1)} {some(names)}: " if names else ""
        problems.append(f"{'; '.join(given) or where}: {within}{cure}")
    if problems:
        raise Refusal(*dict.fromkeys(problems))
    unused = unused_keys(scenario, entries.keys())
    return Reading(scenario, [f"{entries[key]} has no effect: {why}." for key, why in unused])


def value_of(entry: Entry) -> Any:
    reader = reader_of(entry.key)
    assert reader
    require_short_numbers(entry.value)
    value = reader(entry.value)
    if entry.key == CASES:
        return case_values(entry, value, value_of)
    if entry.key.startswith(VARY):
        return varied_values(entry, value, value_of)
    if (declared := declared_key(entry.key)) and declared.is_path:
        return _anchored(value, entry)
    return _with_anchored_programs(value, entry)


def _with_anchored_programs(value: Any, entry: Entry) -> Any:
    match value:
        case Command() if type(value) is Command and value and "/" in value[0]:
            return Command((_anchored(value[0], entry), *value[1:]))
        case (PressureEvent(), *_):
            return tuple(
                attrs.evolve(x, command=_with_anchored_programs(x.command, entry)) for x in value
            )
        case _:
            return value


def _anchored(path: str, entry: Entry) -> str:
    return str(entry.folder / os.path.expanduser(path))  # noqa: PTH111 (never raises)


def _under(prefix: str, found: Mapping[str, Any]) -> dict[str, Any]:
    return {key.removeprefix(prefix): x for key, x in found.items() if key.startswith(prefix)}


def _settings(kind: Any, found: Mapping[str, Any]) -> Any:
    """An instance of the attrs class `kind`, and of those within it, from dotted keys."""
    given = {}
    for field in attrs.fields(kind):
        if field.name in found:
            given[field.name] = found[field.name]
        elif attrs.has(field.type):
            given[field.name] = _settings(field.type, _under(f"{field.name}.", found))
    return kind(**given)


def _with_queries(found: Mapping[str, Any]) -> dict[str, Any]:
    """Their tables stand at the scenario's top, and their settings among the pressure's."""

    def settings(kind: type, table: str) -> Any:
        given = _under(f"{table}.", found)
        return _settings(kind, given | {"session": _under("session.", given)})

    names = dict.fromkeys(key.partition(".")[0] for key in _under("queries.", found))
    return {
        **found,
        "pressure.queries": {name: settings(QuerySettings, f"queries.{name}") for name in names},
        "pressure.analytics": settings(AnalyticsSettings, "analytics"),
    }


def _assemble(found: Mapping[str, Any], axes: Sequence[Sequence[Overrides]]) -> Scenario:
    found = with_rows_gathered(found, {})
    whole = {"size": 0, **_with_queries(found), "target.session": _under(SESSION, found)}
    whole["target.global_variables"] = _under(GLOBAL, found)
    if found.get("pressure.mode") == "manual":
        whole.setdefault("pressure.duration", float(LONGEST_WINDOW_S))
    if found.get("pressure.mode") == "compare":
        for side in SIDES:
            whole[side.rstrip(".")] = _variant(found, _under(side, found))
    whole["sweep.vary"] = {key: values for key, values in _under(VARY, found).items() if values}
    is_in_bounds = 0 < len(axes) <= MOST_AXES and prod(map(len, axes)) <= MOST_CELLS
    if found.get("pressure.mode") == "sweep" and is_in_bounds:
        cells = ({k: x for each in place for k, x in each.items()} for place in product(*axes))
        whole["sweep.cells"] = tuple(_variant(found, cell) for cell in cells)
    scenario: Scenario = _settings(Scenario, whole)
    return scenario


def _variant(found: Mapping[str, Any], given: Overrides) -> Variant:
    overrides = with_rows_gathered(given, found)
    before, name = overrides.pop("before", Command()), overrides.pop("name", "")
    merged = _with_queries({**found, **overrides})
    pressure = _settings(PressureSettings, _under("pressure.", merged))
    session = _under(SESSION, merged)
    schema = _settings(SchemaSettings, _under("schema.", overrides))
    target = _settings(SideTarget, _under("target.", overrides))
    return Variant(
        pressure, session, before, overrides, name, schema, _under(GLOBAL, merged), target
    )
