"""From a Scenario back to the keys that give it, and to a file that anyone may be shown."""

from collections.abc import Mapping
from operator import attrgetter
from pathlib import PurePosixPath
from typing import Any

from coordinator.scenario.commands import as_data
from coordinator.scenario.entries import as_toml
from coordinator.scenario.global_variables import GLOBAL
from coordinator.scenario.keys import (
    AS_A_SIDE,
    CASES,
    KEYS,
    QUERY_KEYS,
    SESSION,
    SIDES,
    VARY,
    declared_key,
)
from coordinator.scenario.model import Scenario
from coordinator.scenario.query_keys import QuerySettings
from coordinator.scenario.record import public_form
from coordinator.scenario.rules import unused_keys
from shared.base.phrases import SIZE_UNITS

# A reader looks for these, and a manual run has another default duration.
_ALWAYS_WRITTEN = ("pressure.mode", "pressure.concurrency", "pressure.warmup", "pressure.duration")
_NEVER_WRITTEN = ("note", "object_store.external_id")
_SIZES = ("size", "prepare.csv_object_target_bytes")


def chosen_values(
    scenario: Scenario, other_defaults: Mapping[str, object] | None = None
) -> dict[str, object]:
    """Each key that does not have its default, by its dotted name."""
    defaults, found = Scenario("", 0), {}
    for key in KEYS:
        value, default = (attrgetter(key)(each) for each in (scenario, defaults))
        if value != (other_defaults or {}).get(key, default):
            found[key] = as_data(value)
    tables: dict[str, Mapping[str, object]] = {
        SESSION: scenario.target.session,
        GLOBAL: scenario.target.global_variables,
        "analytics.session.": scenario.analytics.session,
        VARY: scenario.sweep.vary,
    }
    for name, query in scenario.pressure.queries.items():
        given = (x for x in QUERY_KEYS if getattr(query, x) != getattr(QuerySettings(), x))
        tables[f"queries.{name}."] = {key: getattr(query, key) for key in given}
        tables[f"queries.{name}.session."] = query.session
    for prefix, side in zip(SIDES, (scenario.compare.a, scenario.compare.b), strict=True):
        if side:
            own = {"name": side.name, "before": list(side.before)}
            tables[prefix] = {**side.overrides, **{key: x for key, x in own.items() if x}}
    for prefix, table in tables.items():
        found |= {prefix + name: as_data(value) for name, value in table.items()}
    return found


def as_shareable_file(scenario: Scenario) -> str:
    """TOML with no password, no command's arguments, no folder and no key that goes unread."""
    scenario = public_form(scenario)
    values = chosen_values(scenario) | {key: attrgetter(key)(scenario) for key in _ALWAYS_WRITTEN}
    left_out = {*_NEVER_WRITTEN, *(key for key, _ in unused_keys(scenario, values))}
    tables = [*dict.fromkeys(key.rpartition(".")[0].partition(".")[0] for key in KEYS)]

    def place(key: str) -> int:
        table = key.rpartition(".")[0].partition(".")[0]
        return tables.index(table) if table in tables else len(tables)

    keys = sorted((key for key in values if key not in left_out), key=place)
    return "\n".join(f"{_written(key)} = {as_toml(_shareable(key, values[key]))}" for key in keys)


def shareable(overrides: Mapping[str, Any]) -> dict[str, Any]:
    """A side's keys, without the folders of their programs."""
    return {key: _shareable(AS_A_SIDE + key, as_data(value)) for key, value in overrides.items()}


def _written(key: str) -> str:
    return f'{VARY}"{key.removeprefix(VARY)}"' if key.startswith(VARY) else key


def _shareable(key: str, value: Any) -> Any:
    declared, leaf = declared_key(key), key.rpartition(".")[2]
    if key.startswith(VARY):
        return [_shareable(AS_A_SIDE + key.removeprefix(VARY), each) for each in value]
    if key == CASES:
        return [*map(shareable, value)]
    if key in _SIZES:
        units = (x for x, factor in reversed(SIZE_UNITS.items()) if not value % factor)
        return next((f"{value // SIZE_UNITS[unit]}{unit}" for unit in units), value)
    if key.endswith("pressure.events"):
        return [_shareable_event(each) for each in value]
    if declared and leaf == "before":
        return [*map(without_folder, value[:1])]
    if declared and declared.is_path:
        return without_folder(value)
    is_whole = isinstance(value, float) and value.is_integer()
    return int(value) if declared and is_whole else value


def _shareable_event(event: Mapping[str, Any]) -> dict[str, Any]:
    command = [*map(without_folder, event["command"][:1])]
    return {
        "at": event["at"],
        "name": event["name"],
        "command": command or None,
        "sql": event.get("sql"),
    }


def without_folder(path: str) -> str:
    """A program that was found on PATH keeps its bare name."""
    return f"./{PurePosixPath(path).name}" if "/" in path else path
