"""What an attempt keeps of its scenario, and holds later stages to."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs

from shared.errors import Refusal
from shared.redaction import HIDDEN, redact_values
from shared.scenario.commands import without_secrets
from shared.scenario.entries import Entry
from shared.scenario.model import Scenario
from shared.scenario.reader import value_of
from shared.scenario.urls import parse_url, without_password
from shared.units import format_size

_COMMANDS = ("compare.a.before", "compare.b.before")
_SIZES = ("size", "prepare.csv_object_target_bytes")


def public_form(scenario: Scenario) -> dict[str, Any]:
    """Every key, with its default filled in, and no secret."""
    form = attrs.asdict(scenario)
    form["target"]["url"] = [without_password(url) for url in scenario.target.url]
    for side in filter(None, (form["compare"]["a"], form["compare"]["b"])):
        side["before"] = without_secrets(side["before"])
    return dict(redact_values(form))


def bound_values(scenario: Scenario) -> dict[str, Any]:
    urls, prepare = scenario.target.url, scenario.prepare
    values = {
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
    return dict(redact_values(values))


def _shown(key: str, value: Any) -> str:
    if key in _SIZES:
        return f"{format_size(value)} ({value} bytes)"
    return "not set" if value is None else json.dumps(value, ensure_ascii=False)


def require_bound(scenario: Scenario, at_init: Mapping[str, Any]) -> None:
    problems = [
        f"{key} was {_shown(key, at_init[key])} at init, and is {_shown(key, value)} now. "
        "Put it back, or open a new attempt with `tipoc init`."
        for key, value in bound_values(scenario).items()
        if at_init.get(key, value) != value
    ]
    if problems:
        raise Refusal(*problems)


def overrides_to_keep(options: Sequence[Entry]) -> dict[str, Any]:
    kept = {entry.key: value_of(entry) for entry in options}
    if "target.url" in kept:
        kept["target.url"] = [without_password(url) for url in kept["target.url"]]
    kept |= {key: without_secrets(kept[key]) for key in kept if key in _COMMANDS}
    return dict(redact_values(kept))


def held_overrides(kept: Mapping[str, Any], options: Sequence[Entry]) -> list[Entry]:
    """What init's --set options still say, where this stage's own are silent."""
    held = {key: value for key, value in kept.items() if all(x.key != key for x in options)}
    if lost := [key for key, value in held.items() if HIDDEN in str(value)]:
        cure = "held a secret at init, so it was not kept. Give it again with --set."
        raise Refusal(*(f"{key} {cure}" for key in lost))
    return [Entry(key, value, "--set at init", Path.cwd()) for key, value in held.items()]
