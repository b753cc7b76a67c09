"""What each mode makes of its windows, worked out again."""

from collections.abc import Sequence
from typing import assert_never

from attrs import evolve

from coordinator.analysis.comparison.conditions import scenario_conditions, table_digests
from coordinator.analysis.comparison.outcome import (
    judge_comparison,
    must_share_text,
    order_of,
    with_ratios,
)
from coordinator.analysis.price import priced
from coordinator.analysis.search.plan import next_pressure, planned_limits
from coordinator.analysis.search.points import Point
from coordinator.analysis.search.sessions import judge_ceiling, judge_ramp
from coordinator.analysis.sweep.outcome import judge_sweep
from coordinator.analysis.verdict.departures import departures_of
from coordinator.analysis.verdict.latency_limits import (
    limit_findings,
    limits_of,
    unmeasured_in_search,
)
from coordinator.analysis.verdict.rules import required_qps
from coordinator.evidence.experiments import (
    Ceiling,
    CeilingRun,
    CompareRun,
    Comparison,
    Pair,
    Ramp,
    RampRun,
    RunResult,
    Sweep,
    SweepRun,
    windows_by_side,
    windows_of,
)
from coordinator.evidence.findings import texts_of
from coordinator.evidence.load import Load
from coordinator.evidence.receipt import MANIFEST, RUN_RECEIPT, Receipt
from coordinator.evidence.run import RunManifest
from coordinator.evidence.window import WindowResult
from coordinator.guard.chain import require_texts_of_findings
from coordinator.guard.checks import Unsound, require, require_same, require_same_fields
from coordinator.guard.reading.root import Root
from coordinator.guard.run.queries import require_planned_queries
from coordinator.guard.run.sweeps import planned_trials, require_same_sweep
from coordinator.guard.run.windows import WindowEvidence
from coordinator.scenario.derived import pressures
from coordinator.scenario.global_variables import as_typed
from coordinator.scenario.model import CompareSettings, PressureSettings, Scenario, Variant
from coordinator.scenario.urls import parse_url
from shared.base.finding_codes import Code

_PLAN = "the run's scenario"
_SEARCH = "the search"
_CLOCK_SHARE = 0.01

Conclusion = Ceiling | Ramp | Comparison | Sweep


def require_as_planned(result: RunResult, scenario: Scenario) -> None:
    """These hold under any release's rules."""
    pressure = scenario.pressure
    match result:
        case WindowResult():
            _require_window(result, pressure, pressure.restore, pressure.concurrency)
        case CeilingRun() | RampRun():
            for step in result.steps:
                first = step is result.steps[0]
                restored = isinstance(result, CeilingRun) or (pressure.restore and first)
                _require_window(step, pressure, restored, step.concurrency)
            search, planned = result.search, planned_limits(pressure)
            for name in ("steps", "max_concurrency", "max_p99_ms", "by", "first_rate"):
                require_same(f"search.{name}", getattr(search, name), getattr(planned, name), _PLAN)
            require(
                search.latency_limits == planned.latency_limits,
                f"search.latency_limits are not those of {_PLAN}.",
            )
        case CompareRun():
            _require_pairs(result.pairs, scenario.compare)
            _require_variants(result, scenario.compare)
        case SweepRun():
            for done, (window, cell) in enumerate(planned_trials(result, scenario.sweep)):
                restored = scenario.sweep.restore == "each" or not done
                _require_window(window, cell.pressure, restored, cell.pressure.concurrency)
        case _:
            assert_never(result)


def require_declared_replicas(result: RunResult, scenario: Scenario) -> None:
    planned = [parse_url(url).address for url in scenario.target.read_url]
    for window in (each.result for each in windows_of(result)):
        require_same("topology.replicas", window.topology.replicas, planned, _PLAN)
        if planned and not window.leases.lost_workers:
            served = sum(each.transactions for each in window.addresses)
            completed = sum(window.transactions[kind].count for kind in window.declared_mix.kinds)
            # A worker's clock may be corrected just as the window begins or ends.
            require(
                abs(served - completed) <= window.concurrency + _CLOCK_SHARE * completed,
                f"Its addresses ran {served:,} transactions, and its customers {completed:,}.",
            )


def require_declared_schema(result: RunResult, scenario: Scenario) -> None:
    """The schema must be the scenario's, in an attempt that made its own tables."""
    for window, side in _with_sides(result, scenario):
        stated = window.schema
        options = stated.table_options if stated else None
        require_same("schema.table_options", options, scenario.schema.table_options or None, _PLAN)
        for sql in (*scenario.schema.after_load, *(side.schema.after_load if side else ())):
            require(stated and sql in stated.after_load, f"Its after_load is not that of {_PLAN}.")


def require_declared_globals(result: RunResult, scenario: Scenario) -> None:
    for window, side in _with_sides(result, scenario):
        stated = {name: x.asked for name, x in window.global_variables.items() if x.asked}
        due = {name: as_typed(x) for name, x in (side or scenario.target).global_variables.items()}
        require(stated == due, f"Its global_variables are not those of {_PLAN}.")


def require_prices(result: RunResult, scenario: Scenario) -> None:
    for window, side in _with_sides(result, scenario):
        due = priced(window, scenario, side)
        for name in ("cost_per_hour", "currency", "cost_per_million_transactions"):
            require_same(name, getattr(window, name), getattr(due, name), _PLAN)


def require_conditions(result: RunResult, scenario: Scenario, load: Load | None) -> None:
    """Comparisons read them. A window that has none is never taken to be alike."""
    for window, side in _with_sides(result, scenario):
        if not (stated := window.conditions):
            continue
        require(stated.tables == table_digests(load), "conditions.tables are not prepare.json's.")
        due = scenario_conditions(scenario, side)
        require(
            stated.scenario.keys() == due.keys(), f"Its conditions have other keys than {_PLAN}."
        )
        for key, value in due.items():
            require_same(f"The condition {key}", stated.scenario[key], value, _PLAN)


def _with_sides(
    result: RunResult, scenario: Scenario
) -> Sequence[tuple[WindowResult, Variant | None]]:
    """Each window, with the side or the cell of which it is a trial."""
    if isinstance(result, SweepRun):
        return [*planned_trials(result, scenario.sweep)]
    sides = {"A": scenario.compare.a, "B": scenario.compare.b}
    return [(each.result, sides.get(each.label[-1:])) for each in windows_of(result)]


def _require_window(
    stated: WindowResult, pressure: PressureSettings, restored: bool, concurrency: int
) -> None:
    require_same("restored", stated.restored, restored, _PLAN)
    require_same("concurrency", stated.concurrency, concurrency, _PLAN)
    require_same("warmup_seconds", stated.warmup_seconds, pressure.warmup, _PLAN)
    if not pressure.searches_rate:
        rate = stated.open_loop.rate if stated.open_loop else None
        require_same("open_loop.rate", rate, pressure.rate, _PLAN)
    elapsed_s = stated.throughput.elapsed_seconds
    may_finish_early = pressure.mode == "manual" or (pressure.mode == "fixed" and stated.partial)
    if not (may_finish_early and elapsed_s < pressure.duration):
        require_same("pressure.duration", elapsed_s, pressure.duration, _PLAN)
        require(not stated.partial, "It is called partial, and ran its whole length.")
    require_same("Having stretches", bool(stated.stretches), pressure.mode == "manual", _PLAN)
    profile = stated.workload_profile.name
    require_same("pressure.workload_profile", profile, pressure.workload_profile, _PLAN)
    require(stated.declared_mix == pressure.declared_mix, f"Its deck is not that of {_PLAN}.")
    require_same("think_time_seconds", stated.think_time_seconds, pressure.think_time, _PLAN)
    require_same("index_hints", stated.topology.index_hints, pressure.index_hints, _PLAN)
    require_planned_queries(stated, pressure, _PLAN)
    due = departures_of(stated, pressure)  # Another build may word them differently.
    require_same("standard", stated.standard, not due, _PLAN)
    require_same("The number of departures", len(stated.departures), len(due), _PLAN)


def _require_pairs(pairs: list[Pair], plan: CompareSettings) -> None:
    require_same("The number of pairs", len(pairs), plan.pairs, _PLAN)
    for number, pair in enumerate(pairs, 1):
        require_same(f"The number of pair {number}", pair.number, number, "its place")
        require_same(f"The order of pair {number}", pair.order, order_of(number), "its place")
        for trial, side in ((pair.a, plan.a), (pair.b, plan.b)):
            if not (trial and trial.window and side):
                raise Unsound(f"Pair {number} lacks a trial.")
            restored = plan.restore == "each" or trial is pairs[0].a
            _require_window(trial.window, side.pressure, restored, side.pressure.concurrency)


def _require_variants(result: CompareRun, plan: CompareSettings) -> None:
    for name, side in (("a", plan.a), ("b", plan.b)):
        stated = {key: x for key, x in result.variants[name].items() if key != "before"}
        require(side and stated == side.overrides, f"variants.{name} is not that of {_PLAN}.")


def conclusions(
    result: CeilingRun | RampRun | CompareRun | SweepRun, scenario: Scenario
) -> tuple[str, Conclusion, Conclusion]:
    """The conclusion's field, what it states, and what the present rules give."""
    match result:
        case CeilingRun():
            found = judge_ceiling([*map(Point.of, result.steps)], result.search)
            return "ceiling", result.ceiling, found
        case RampRun():
            return "ramp", result.ramp, judge_ramp([*map(Point.of, result.steps)], result.search)
        case CompareRun():
            plan, limits = scenario.compare, limits_of(scenario.pressure)
            return (
                "comparison",
                result.comparison,
                judge_comparison(result.pairs, plan.pairs, plan.min_gain, plan.names, limits),
            )
        case SweepRun():
            return "sweep", result.sweep, judge_sweep(scenario.sweep, result.rounds, result.pairs)


def verdict(root: Root, run: str, windows: list[WindowEvidence]) -> str:
    """The pass, the ceiling or the comparison follows from the windows and the scenario."""
    scenario, receipt = root.part(f"{run}/{MANIFEST}", RunManifest).scenario, root.receipt(run)
    result = receipt.result
    assert result, "a run that stands has one"
    if isinstance(result, WindowResult):
        return _fixed(receipt.header, scenario.pressure, windows[0])
    for window in windows:
        stated = window.stated
        require_texts_of_findings(f"window {stated.window}", stated)
        failed = stated.failures or stated.qps < stated.throughput.required_min_qps
        require(not failed, f"Window {stated.window} failed, and the run claims a pass.")
    _require_minimums(result, scenario)
    if isinstance(result, CompareRun | SweepRun):
        _require_statement_forms(result, scenario)
        for pair in result.pairs:
            due = with_ratios(pair)
            require_same(f"The ratio of pair {pair.number}", pair.ratio, due.ratio, "its trials")
            require_same(
                f"The p99_ratio of pair {pair.number}", pair.p99_ratio, due.p99_ratio, "its trials"
            )
    else:
        _require_steps_chosen(result, scenario.pressure)
        best = max(step.qps for step in result.steps)
        require(
            best >= (scenario.pressure.min_statement_qps or 0), "No step reached the required rate."
        )
        unmeasured = texts_of(unmeasured_in_search(result), "failure")
        require(not unmeasured, " ".join(["It claims a pass.", *unmeasured[:3]]))
    field, given, found = conclusions(result, scenario)
    is_ours = root.is_of_this_build(f"{run}/{RUN_RECEIPT}")
    if isinstance(given, Sweep) and isinstance(found, Sweep):
        require_same_sweep(given, found, scenario.sweep, is_ours)
    else:
        given = given if is_ours else _worded_as(given, found)
        require_same_fields(field, given, found, "the windows")
    return found.summary


def _require_minimums(result: RunResult, scenario: Scenario) -> None:
    """A trial has its side's. A step or a cell has none, since the minimum is asked of the best."""
    for window, side in _with_sides(result, scenario):
        due = (isinstance(result, CompareRun) and side and side.pressure.min_statement_qps) or 0
        require_same("required_min_qps", window.throughput.required_min_qps, due, _PLAN)


def _require_steps_chosen(result: CeilingRun | RampRun, pressure: PressureSettings) -> None:
    """Each step follows from those before it, and none is missing, not even a repeat."""
    for done, step in enumerate(result.steps):
        due = next_pressure(result.steps[:done], pressure, result.search)
        if due is None:
            raise Unsound(f"Step {done + 1} comes after the end of the search.")
        loop, of_step = step.open_loop, f"of step {done + 1}"
        require_same(f"The concurrency {of_step}", step.concurrency, due.concurrency, _SEARCH)
        require_same(f"The rate {of_step}", loop and loop.rate, due.rate, _SEARCH)
    require(
        next_pressure(result.steps, pressure, result.search) is None,
        "The search ends before a step that was due.",
    )


def _require_statement_forms(result: CompareRun | SweepRun, scenario: Scenario) -> None:
    asked = [pressure.prepared_statements for pressure in pressures(scenario)]
    groups = [*windows_by_side(result.pairs)]
    if isinstance(result, SweepRun):
        groups += map(result.windows_of, range(len(scenario.sweep.cells)))
    sides = [{x.topology.prepared_statements for x in group} for group in groups if group]
    require(
        all(len(forms) == 1 for forms in sides) and not must_share_text(asked, [*map(any, sides)]),
        f"Some trials had prepared statements and others text, which is not by {_PLAN}.",
    )


def _worded_as(given: Conclusion, found: Conclusion) -> Conclusion:
    """Another build may word the same conclusion differently."""
    if isinstance(given, Comparison) and isinstance(found, Comparison):
        given = evolve(given, reasons=found.reasons)
        if len(given.past_limits) == len(found.past_limits):
            given = evolve(given, past_limits=found.past_limits)
    return evolve(given, summary=found.summary)


def _fixed(header: Receipt, pressure: PressureSettings, window: WindowEvidence) -> str:
    minimum = required_qps(pressure, window.world)
    require_same("required_min_qps", window.stated.throughput.required_min_qps, minimum, _PLAN)
    found = f"{window.qps:,.1f} statements a second over {window.duration_s:g} s"
    due = limit_findings(window.stated, pressure)
    past = texts_of(due, "failure")
    require(not (past and header.claims_pass), " ".join(["It claims a pass.", *past[:3]]))
    owned = sum(each.code == Code.LATENCY_LIMIT for each in header.findings)
    require_same("The number of latency limits passed", owned, len(past), "its latencies")
    for each in due:
        require(header.has(Code(each.code)), f"Its findings leave this out: {each.text}")
    if window.qps >= minimum:
        if past:
            return f"It measured {found}, and missed a latency limit. {past[0]}"
        return f"It passed, at {found}."
    require(not header.claims_pass, f"It claims a pass at {found}; {minimum:,.0f} are required.")
    return f"It measured {found}, and so missed its scenario's minimum of {minimum:,.0f}."
