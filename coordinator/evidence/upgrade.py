"""Gives what an earlier release stored today's form, before it is decoded. No file is changed."""

import re
from collections.abc import Mapping
from functools import cache
from typing import Any

from msgspec import ValidationError
from msgspec import inspect as types

from coordinator.evidence.experiments import SkippedTrial, Trial
from coordinator.evidence.window import WindowResult
from shared.base.finding_codes import Code
from shared.workload.deck import STANDARD_MIX

Stored = Mapping[str, Any]

# Release 0.1.0's rules count as 0. It alone kept no histograms.
SECOND_RELEASE_RULES = 2


def _findings(judged: Stored) -> list[Stored]:
    """Release 0.1.0 wrote only sentences, one of which marks a receipt that was written ahead."""
    found: list[Stored] = []
    for severity in ("failure", "warning"):
        for text in judged.get(f"{severity}s", ()):
            is_unfinished = re.fullmatch(r"tipoc \w+ did not finish\.", text)
            code = Code.UNFINISHED if is_unfinished else Code.UNCLASSIFIED
            found.append({"code": code.value, "severity": severity, "text": text})
    return found


def _latency_limits(search: Stored) -> list[Stored]:
    ms = search.get("max_p99_ms")
    return [{"percentile": "p99", "transaction": "all", "ms": round(ms, 9)}] if ms else []


def _full_audit(load: Stored) -> Stored:
    match load:
        case {"tables": {"trade": {"rows": trades}}}:
            return {"scope": "full", "trades": trades, "sampled": {}}
    return {"scope": "full", "trades": 0, "sampled": {}}  # The guard names the missing table.


def _each(value: object, names: str) -> Stored:
    return dict.fromkeys(names.split(), value)


_JUDGED = {"failures": [], "warnings": [], "findings": _findings}
# By class: each field that release 0.1.0 or 0.2.0 lacked, and its value or a function that gives
# it. What was not measured is None or empty. The guard relies on these only under today's rules.
ADDED: dict[str, Stored] = {
    "Receipt": _JUDGED,
    "SkippedTrial": _JUDGED,
    "Manifest": _each(None, "private_overrides written"),
    "Attachment": {"proof": None},
    "Load": {
        **_each(None, "schema stored_bytes"),
        "stored_bytes_reason": "the release that loaded it did not record that",
        "audit_coverage": _full_audit,
    },
    "Cleanup": {"gone": lambda x: x.get("dropped", []) if x.get("status") == "pass" else []},
    "WorldState": {
        "trade_id_blocks": lambda x: x.get("windows"),
        "token_streams": lambda x: x.get("windows_since_baseline"),
    },
    "RunManifest": {"rules": None},
    "RulesUsed": {"rules": 0},
    "WindowOpened": {
        **_each(None, "windows_before earlier_windows rate"),
        "writes": True,
        "trade_id_stripes": 1,
    },
    "WindowResult": {
        **_JUDGED,
        **_each(None, "schema start_check presplit durability conditions"),
        **_each(None, "round_trip_ms round_trips server_activity"),
        **_each([], "departures addresses stalls unanswered events skipped_events stretches"),
        **_each([], "statements diagnosis"),
        "deck": dict(STANDARD_MIX.weights),
        "standard": True,
        "think_time_seconds": 0.0,
        "partial": False,
        "audit_scope": "run",
        "ended_late": {"count": 0, "max_ms": None},
    },
    "StatementTime": {
        **_each(None, "plan_cache_hits plan_cache_executions"),
        "plan_cache_reason": "The release that made this run did not record plan-cache hits.",
    },
    "Latency": _each(None, "p95 p999"),
    "Outcomes": _each(0, "wrong_answers reconnects stale_reads"),
    "WorkerFigures": {
        **_each(None, "round_trip_ms latency_ms errors host_cores host_cpu_share"),
        "holding_back_share": 0.0,
    },
    "Server": {"shares_driver_host": False, "cluster": None},
    "Deployment": {"standbys": [], "replicas": [], "tls": None, "index_hints": True},
    "LeaseSummary": {"trade_id_stripes": 1},
    "SearchLimits": {"latency_limits": _latency_limits, "by": "sessions", "first_rate": None},
    "Ceiling": {"rate": None, "step": None, "confirmed": False, "set_aside": []},
    "Comparison": {"outcome": None, "a_name": "A", "b_name": "B"},
    "ServerComparison": {"differing_conditions": []},
}


def upgraded(document: Any, kind: Any) -> Any:
    """A run's file that names later rules than 0.2.0's gains nothing, and may lack nothing."""
    rules = document.get("rules") if isinstance(document, dict) else None
    return _walk(document, _info(kind), isinstance(rules, int) and rules > SECOND_RELEASE_RULES)


def _walk(value: Any, info: types.Type, is_current: bool) -> Any:
    """A value of the wrong shape is left for the decoder to name."""
    match info, value:
        case types.UnionType(types=(inner, types.NoneType())), _:
            return _walk(value, inner, is_current)
        case types.ListType(item_type=inner), list():
            return [_walk(each, inner, is_current) for each in value]
        case types.DictType(value_type=inner), dict():
            return {key: _walk(each, inner, is_current) for key, each in value.items()}
        case types.CustomType(cls=kind), dict() if kind is Trial:
            return _walk(value, _info(outcome_type(value)), is_current)
        case types.DataclassType(cls=kind) | types.StructType(cls=kind), dict():
            value = {**value, **_missing(value, kind.__name__, is_current)}
            for field in (x for x in _fields_to_walk(kind) if x.encode_name in value):
                value[field.encode_name] = _walk(value[field.encode_name], field.type, is_current)
    return value


def _missing(stored: Stored, class_name: str, is_current: bool) -> Stored:
    lacking = {name: x for name, x in ADDED.get(class_name, {}).items() if name not in stored}
    if lacking and is_current:
        raise ValidationError(f"Object missing required field `{next(iter(lacking))}`")
    try:
        return {name: x(stored) if callable(x) else x for name, x in lacking.items()}
    except TypeError as error:
        raise ValidationError(f"A field of {class_name} has the wrong type") from error


def outcome_type(trial: object) -> Any:
    return WindowResult if isinstance(trial, dict) and "window" in trial else SkippedTrial


@cache
def _fields_to_walk(kind: type) -> list[types.Field]:
    """Most of a receipt never changed, and hundreds may be read at once."""
    return [x for x in getattr(_info(kind), "fields", ()) if _has_changed(x.type)]


def _has_changed(info: types.Type) -> bool:
    match info:
        case types.UnionType(types=(inner, types.NoneType())):
            return _has_changed(inner)
        case types.ListType(item_type=inner) | types.DictType(value_type=inner):
            return _has_changed(inner)
        case types.DataclassType(cls=kind) | types.StructType(cls=kind):
            return kind.__name__ in ADDED or bool(_fields_to_walk(kind))
    return isinstance(info, types.CustomType) and info.cls is Trial


_info = cache(types.type_info)
