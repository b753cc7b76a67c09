"""What follows from a scenario's keys, taken together."""

import os
from contextlib import suppress
from typing import NamedTuple

import attrs
from attrs import evolve

from coordinator.scenario.keys import SIDES
from coordinator.scenario.model import (
    COPY,
    IMPORT_INTO,
    LOAD_DATA,
    LONGEST_WINDOW_S,
    OF_VARIANTS,
    BaselineKind,
    Executor,
    PressureSettings,
    Scenario,
    TargetSettings,
    Variant,
)
from coordinator.scenario.urls import parse_url
from coordinator.scenario.values import Mistake
from shared.base.phrases import format_duration
from shared.base.redaction import remember
from shared.db.endpoint import Endpoint
from shared.db.session_settings import SessionValue
from shared.workload.profiles import Hotspot, ProfilePlan, plan_profile
from shared.world.scale import World

OF_A_CELL = "sweep: "


class Methods(NamedTuple):
    """What the servers of one protocol may be asked for."""

    executors: tuple[Executor, ...]
    usual_baseline: BaselineKind


_METHODS = {
    "mysql": Methods((LOAD_DATA, IMPORT_INTO), "reload"),
    "postgresql": Methods((COPY,), "template"),
}


def protocol_of(scenario: Scenario) -> str:
    """The private MariaDB's, unless there is a URL that can be read."""
    with suppress(Mistake):
        for url in scenario.target.url:
            return parse_url(url).protocol
    return "mysql"


def methods_of(scenario: Scenario) -> Methods:
    return _METHODS[protocol_of(scenario)]


def baseline_kind(scenario: Scenario) -> BaselineKind:
    without_br = methods_of(scenario).usual_baseline if scenario.target.url else "files"
    return scenario.baseline.kind or ("br" if scenario.baseline.pd else without_br)


def restores_first(scenario: Scenario) -> bool:
    """Whether a run begins by restoring the baseline."""
    return scenario.pressure.restore or scenario.pressure.mode in ("ceiling", *OF_VARIANTS)


def sides_of(scenario: Scenario) -> list[tuple[str, Variant]]:
    """A comparison's sides or the cells that a sweep runs, each with the prefix of its keys."""
    sides = zip(SIDES, (scenario.compare.a, scenario.compare.b), strict=True)
    cells = [(OF_A_CELL, cell) for cell in scenario.sweep.cells if not cell.pressure.is_idle]
    return cells or [(prefix, side) for prefix, side in sides if side]


def pressures(scenario: Scenario) -> list[PressureSettings]:
    """The settings that a run will use: one for each side or cell, else just one."""
    return [side.pressure for _, side in sides_of(scenario)] or [scenario.pressure]


def global_tables(scenario: Scenario) -> list[tuple[str, dict[str, SessionValue]]]:
    """`target.global` of each side or cell, else just one, each with the prefix of its keys."""
    of_sides = [(prefix, side.global_variables) for prefix, side in sides_of(scenario)]
    return of_sides or [("", scenario.target.global_variables)]


def only_reads(scenario: Scenario) -> bool:
    """Whether a run writes nothing at all."""
    return not (
        restores_first(scenario)
        or scenario.pressure.has_sql_events
        or scenario.pressure.declared_mix.writes
        or any(x.writes and not x.url for x in scenario.pressure.running_queries.values())
    )


def sessions_asked(scenario: Scenario) -> int:
    """The most CE sessions that the scenario names. A search with no steps names only its first."""
    if scenario.pressure.steps_sessions:
        most = scenario.pressure.max_concurrency
        return max((step for step in scenario.pressure.steps if step <= most), default=1)
    return max(pressure.concurrency for pressure in pressures(scenario))


def most_sessions(scenario: Scenario) -> int:
    """The most CE sessions that a run may come to."""
    if scenario.pressure.steps_sessions and not scenario.pressure.steps:
        return scenario.pressure.max_concurrency
    return sessions_asked(scenario)


def timing_phrase(warmup_s: float, duration_s: float) -> str:
    measured = f"{format_duration(duration_s)} measured"
    if duration_s == LONGEST_WINDOW_S:
        measured = f"measured until it is told to finish, or for {format_duration(duration_s)}"
    return f"{format_duration(warmup_s)} of warm-up, then {measured}"


def profile_of(pressure: PressureSettings, world: World) -> ProfilePlan:
    seed = world.seed if pressure.lineage_seed is None else pressure.lineage_seed
    hotspot = Hotspot(**attrs.asdict(pressure.hotspot))
    return plan_profile(pressure.workload_profile, hotspot, seed, world)


def replicas_of(target: TargetSettings) -> TargetSettings:
    """The same settings, with the replicas as the front ends."""
    return evolve(target, url=target.read_url, read_url=(), socket=None)


def endpoints_of(target: TargetSettings) -> tuple[Endpoint, ...]:
    """One for each SQL front end; none for the private MariaDB. `auto` is not yet settled."""
    from_environment = os.environ.get("TIPOC_DB_PASSWORD", "")
    remember(from_environment)
    return tuple(
        evolve(
            endpoint,
            password=endpoint.password or from_environment,
            unix_socket=target.socket,
            tls="off" if target.tls == "auto" else target.tls,
            tls_ca=target.tls_ca,
            tls_cert=target.tls_cert,
            tls_key=target.tls_key,
        )
        for endpoint in map(parse_url, target.url)
    )
