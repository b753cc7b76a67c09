"""What an attempt keeps of its scenario, and holds later stages to."""

import json
import re
from collections.abc import Mapping
from typing import Any

from shared.errors import Refusal
from shared.redaction import HIDDEN
from shared.scenario.commands import as_data
from shared.scenario.model import Scenario
from shared.scenario.urls import parse_url, without_password
from shared.units import format_size

_SIZES = ("size", "prepare.csv_object_target_bytes")


def public_form(scenario: Scenario) -> dict[str, Any]:
    """Every key, with its default filled in, and no secret."""
    form: dict[str, Any] = as_data(scenario)
    form["target"]["url"] = [without_password(url) for url in scenario.target.url]
    return form


def bound_values(scenario: Scenario) -> dict[str, Any]:
    urls, prepare = scenario.target.url, scenario.prepare
    return {
        "name": scenario.name,
        "size": scenario.size,
        "seed": scenario.seed,
        "the database in target.url": parse_url(urls[0]).database if urls else None,
        "object_store.uri": scenario.object_store.uri,
        "prepare.source_kind": prepare.source_kind,
        "prepare.source_format": prepare.source_format,
        "prepare.csv_object_target_bytes": prepare.csv_object_target_bytes,
        "prepare.layout_version": prepare.layout_version,
    }


def is_stored_as(value: Any, stored: Any) -> bool:
    """Release 0.1.0 masked any part of a stored text that happened to equal a secret."""
    if isinstance(value, str) and isinstance(stored, str):
        return bool(re.fullmatch(".+".join(map(re.escape, stored.split(HIDDEN))), value))
    return bool(value == stored)


def _shown(key: str, value: Any) -> str:
    if key in _SIZES:
        return f"{format_size(value)} ({value} bytes)"
    return "not set" if value is None else json.dumps(value, ensure_ascii=False)


def require_bound(scenario: Scenario, at_init: Mapping[str, Any]) -> None:
    problems = [
        f"{key} was {_shown(key, at_init[key])} at init, and is {_shown(key, value)} now. "
        "Put it back, or open a new attempt with `tipoc init`."
        for key, value in bound_values(scenario).items()
        if not is_stored_as(value, at_init.get(key, value))
    ]
    if problems:
        raise Refusal(*problems)
