"""The sweep that would test a cause's cure."""

import shlex
from collections.abc import Mapping
from math import ceil
from pathlib import Path

from coordinator.analysis.diagnosis.window_facts import server_of
from coordinator.analysis.server_terms import terms_of
from coordinator.evidence.observation import Diagnosis, Tuning
from coordinator.evidence.window import WindowResult
from coordinator.report.causes import ceiling_limit
from coordinator.report.evidence import Evidence, read_result
from coordinator.report.summary import featured
from coordinator.scenario.entries import as_toml
from coordinator.scenario.keys import CASES, VARY
from coordinator.scenario.model import OF_VARIANTS, PressureSettings
from shared.base.phrases import SIZE_UNITS

_PAGE_BYTES = 2**14
_LONGEST_WARMUP_S = 600


def sweep_for_main_cause(folder: Path) -> dict[str, object]:
    evidence = read_result(folder)
    if not evidence.receipt.stands:
        return {}
    if limit := ceiling_limit(evidence):
        return sweep_for(evidence, *limit)
    if evidence.receipt.mode == "ceiling":  # No step shows what limits the database.
        return {}
    for window in (each.result for each in featured(evidence) if each.result.diagnosis):
        return sweep_for(evidence, window, window.diagnosis[0])
    return {}


def sweep_for(evidence: Evidence, window: WindowResult, cause: Diagnosis) -> dict[str, object]:
    """The keys to add to the run's scenario. There are none if no sweep of it would do."""
    scenario, tuning = evidence.scenario, cause.tuning
    # An attached attempt cannot restore, and a variant's window is not that of the scenario.
    if not (scenario and tuning and evidence.prepared and window.declared_mix.has_built_in):
        return {}
    pressure = scenario.pressure
    if pressure.mode in OF_VARIANTS or tuning.setting in terms_of(window).needs_restart:
        return {}
    key = tuning.setting if tuning.scope == "scenario" else f"target.global.{tuning.setting}"
    values = [_written(tuning, each) for each in dict.fromkeys((tuning.present, *tuning.values))]
    keys: dict[str, object] = {"pressure.mode": "sweep"}
    keys |= {VARY + other: [] for other in scenario.sweep.vary}
    keys |= {CASES: []} if scenario.sweep.cases else {}
    keys[VARY + key] = values
    if key != "pressure.concurrency" and window.concurrency != pressure.concurrency:
        keys["pressure.concurrency"] = window.concurrency
    if (
        cause.code == "buffer_pool"
        and (fill_s := _fill_s(evidence, window, tuning)) > pressure.warmup
    ):
        keys["pressure.warmup"] = fill_s
    if pressure.mode == "manual":
        keys["pressure.duration"] = min(pressure.duration, PressureSettings().duration)
    # Only a restore empties the cache again, or undoes an event's SQL.
    if key == "pressure.warmup" or pressure.has_sql_events:
        keys["sweep.restore"] = "each"
    if not scenario.sweep.confirm:
        keys["sweep.confirm"] = True
    return keys


def _fill_s(evidence: Evidence, window: WindowResult, tuning: Tuning) -> int:
    """A cache that was just enlarged shows its gain only once it is full."""
    server = server_of(window)
    needed = min(max(tuning.values), terms_of(window).cache_for_world * evidence.attempt.size)
    read = (server.buffer_pool_misses or 0) * _PAGE_BYTES
    return min(ceil(needed * server.seconds / read), _LONGEST_WARMUP_S) if read else 0


def _written(tuning: Tuning, value: float) -> object:
    """A server's settings that are cures are all sizes."""
    if tuning.scope == "server":
        for unit, factor in reversed(SIZE_UNITS.items()):
            if value >= factor and not value % factor:
                return f"{value // factor:.0f}{unit}"
    return int(value) if value == int(value) else value


def as_options(keys: Mapping[str, object]) -> str:
    return shlex.join(
        x for key, value in keys.items() for x in ("--set", f"{key}={as_toml(value)}")
    )
