"""What an attempt keeps of its scenario, and holds later stages to."""

import json
import re
from collections.abc import Mapping
from operator import attrgetter
from typing import Any

from attrs import evolve

from coordinator.scenario.commands import with_public_commands
from coordinator.scenario.keys import CASES, KEYS, VARY, is_url_of_queries
from coordinator.scenario.model import PressureSettings, Scenario, SweepSettings, Variant
from coordinator.scenario.urls import parse_url, without_password
from shared.base.errors import Refusal
from shared.base.phrases import format_size
from shared.base.redaction import HIDDEN

URL_KEYS = ("target.url", "target.read_url", "target.host_metrics")  # They may hold passwords.
_SIZES = ("size", "prepare.csv_object_target_bytes")


def public_form(scenario: Scenario) -> Scenario:
    """The scenario without any secret, so fit for the evidence."""
    target = scenario.target
    urls: dict[str, Any] = {
        key.removeprefix("target."): tuple(map(without_password, attrgetter(key)(scenario)))
        for key in URL_KEYS
    }
    a, b = (side and public_side(side) for side in (scenario.compare.a, scenario.compare.b))
    return with_public_commands(
        evolve(
            scenario,
            target=evolve(target, **urls),
            pressure=_public_pressure(scenario.pressure),
            compare=evolve(scenario.compare, a=a, b=b),
            sweep=_public_sweep(scenario.sweep),
        )
    )


def public_side(side: Variant) -> Variant:
    pressure, overrides = _public_pressure(side.pressure), without_passwords(side.overrides)
    return with_public_commands(evolve(side, pressure=pressure, overrides=overrides))


def without_passwords(values: Mapping[str, Any]) -> dict[str, Any]:
    """`values` are by dotted key."""
    return {key: _without_password(key, value) for key, value in values.items()}


def _without_password(key: str, value: Any) -> Any:
    if key == CASES:
        return tuple(map(without_passwords, value))
    if key.startswith(VARY):
        return tuple(_without_password(key.removeprefix(VARY), each) for each in value)
    return [*map(without_password, value)] if key in URL_KEYS or is_url_of_queries(key) else value


def _public_sweep(sweep: SweepSettings) -> SweepSettings:
    return evolve(
        sweep,
        vary={key: _without_password(VARY + key, values) for key, values in sweep.vary.items()},
        cases=_without_password(CASES, sweep.cases),
        cells=tuple(map(public_side, sweep.cells)),
    )


def _public_pressure(pressure: PressureSettings) -> PressureSettings:
    def public(settings: Any) -> Any:
        return evolve(settings, url=tuple(map(without_password, settings.url)))

    queries = {name: public(each) for name, each in pressure.queries.items()}
    return evolve(pressure, queries=queries, analytics=public(pressure.analytics))


def bound_values(scenario: Scenario) -> dict[str, str | int | None]:
    urls = scenario.target.url
    values = {name: attrgetter(name)(scenario) for name, key in KEYS.items() if key.bound}
    if isinstance(options := scenario.schema.table_options, dict):
        values["schema.table_options"] = json.dumps(options, sort_keys=True) if options else None
    return values | {"the database in target.url": parse_url(urls[0]).database if urls else None}


def is_stored_as(value: Any, stored: Any) -> bool:
    """Release 0.1.0 masked any part of a stored text that happened to equal a secret."""
    if isinstance(value, str) and isinstance(stored, str):
        return bool(re.fullmatch(".+".join(map(re.escape, stored.split(HIDDEN))), value))
    return bool(value == stored)


def _shown(key: str, value: Any, text: str) -> str:
    if key in _SIZES:
        return f"{format_size(value)} ({value} bytes)"
    if value and key in KEYS and KEYS[key].free_text:  # It may hold a secret.
        return text
    return "not set" if value is None else json.dumps(value, ensure_ascii=False)


def require_bound(scenario: Scenario, at_init: Mapping[str, object]) -> None:
    problems = [
        f"{key} was {_shown(key, at_init.get(key), 'as in manifest.json')} at init, and is "
        f"{_shown(key, value, 'other text')} now. "
        "Put it back, or open a new attempt with `tipoc init`."
        for key, value in bound_values(scenario).items()
        if not is_stored_as(value, at_init.get(key))
    ]
    if problems:
        raise Refusal(*problems)
