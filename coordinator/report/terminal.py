"""A run's result, as the terminal shows it at the end."""

from collections.abc import Mapping, Sequence
from typing import assert_never

from coordinator.analysis.impact import impact_sentence
from coordinator.analysis.journal.stretches import pressure_phrase
from coordinator.analysis.queries import analytics_sentence
from coordinator.analysis.verdict.failures import durability_sentence
from coordinator.attempt.console import Console
from coordinator.evidence.experiments import (
    CeilingRun,
    CompareRun,
    Comparison,
    Pair,
    RampRun,
    RunResult,
    SweepRun,
)
from coordinator.evidence.sweeps import SweepCell
from coordinator.evidence.window import Stretch, TransactionFigures, WindowResult
from coordinator.report.causes import show_causes
from coordinator.report.evidence import Evidence
from coordinator.report.formats import figure, price_phrase
from coordinator.report.headline import comparison_reasons, comparison_sentence
from coordinator.report.queries import query_medians
from coordinator.report.summary import departures_by_side, shown_latency, step_rows
from coordinator.report.sweeps import cell_rows, scaling_and_costs
from coordinator.scenario.model import SIDE_LETTERS
from shared.base.phrases import counted, format_duration


def show_summary(console: Console, evidence: Evidence) -> None:
    receipt, world = evidence.receipt, evidence.attempt.world
    if receipt.result:
        _show_result(console, receipt.result)
    if receipt.unfinished and receipt.unfinished.measured:
        _show_window(console, receipt.unfinished)
    show_departures(console, departures_by_side(evidence))
    if evidence.scenario and evidence.scenario.label:
        console.say(f"Label:    {evidence.scenario.label}")
    if receipt.start:
        console.say(f"Server:   {receipt.start.server.description}")
    evolved = any(each.result.evolved for each in evidence.windows)
    evolved |= receipt.mode == "ramp" and evidence.writes
    console.say(
        f"World:    {'a trial of ' if world.trial else ''}{world.customers:,} customers and "
        f"{world.trade_days:.3g} trade days{', evolved' if evolved else ''}. "
        "TPC-E-derived, and not an audited TPC result."
    )
    show_causes(console, evidence)


def show_departures(console: Console, by_side: Mapping[str, Sequence[str]]) -> None:
    for whose, departures in by_side.items():
        console.say(f"{whose} is not the standard workload. {' '.join(departures)}", "yellow")


def _show_result(console: Console, result: RunResult) -> None:
    match result:
        case WindowResult():
            if result.measured or result.all_transactions.errors:
                _show_window(console, result)
        case CeilingRun():
            _show_steps(console, result, result.ceiling.summary)
            step = result.best_step if result.ceiling.observed else None
            if step and (price := price_phrase(step)):
                console.say(f"Price:    {price}")
        case RampRun():
            _show_steps(console, result, result.ramp.summary)
        case CompareRun():
            if result.pairs:
                show_pairs(console, result.pairs, result.comparison)
        case SweepRun():
            if result.rounds:
                _show_cells(console, result)
        case _:
            assert_never(result)


def speed_cells(window: WindowResult | None) -> tuple[str, str]:
    """Statements a second and p99, for a table."""
    if not window or not window.measured or not window.declared_mix.has_built_in:
        return "-", "-"
    return f"{window.qps:,.0f}", f"{window.p99_ms:,.2f}"


def cell_speed(cell: SweepCell) -> tuple[str, str]:
    if not (cell.statement_qps and cell.p99_ms):
        return "-", "-"
    return f"{cell.statement_qps:,.0f}", f"{cell.p99_ms:,.2f}"


def _show_window(console: Console, window: WindowResult) -> None:
    aside = {name: window.transactions[name] for name in window.aside}
    rows = {**window.headline_transactions, "all": window.all_transactions, **aside}
    console.table(
        ("transaction", "count", "p50 ms", "p90 ms", "p99 ms", "max ms", "retries", "errors"),
        [
            _transaction_row(name, figures)
            for name, figures in rows.items()
            if figures.count or figures.errors or name in aside
        ],
    )
    speed = window.throughput
    done = (
        f"{speed.transactions_per_second:,.0f} transactions/s, {speed.statement_qps:,.0f} "
        f"statements/s, {speed.trade_results_per_second:,.1f} Trade-Results/s"
    )
    if not window.declared_mix.has_built_in:
        executions = sum(window.transactions[name].count for name in window.queries)
        done = f"Only queries ran: {counted(executions, 'execution')}"
    console.say(f"{done} over {speed.elapsed_seconds:g} s{' (partial)' * window.partial}", "bold")
    if price := price_phrase(window):
        console.say(f"Price:    {price}")
    if window.analytics:
        console.say(f"Analytics: {analytics_sentence(window.analytics)}")
    if len(window.stretches) > 1:
        _show_stretches(console, window.stretches)
    if loop := window.open_loop:
        console.say(
            f"Tokens:   {loop.offered:,} offered, {loop.completed:,} completed, "
            f"{loop.dropped:,} dropped; latency counts from each scheduled start"
        )
    for event in window.events:
        console.say(f"Event:    {impact_sentence(event, speed.elapsed_seconds)}")
    for each in window.addresses:
        lag = "" if each.highest_lag_s is None else f", lag up to {each.highest_lag_s:g} s"
        p99 = "" if each.latency_ms.p99 is None else f", p99 {each.latency_ms.p99:,.2f} ms"
        console.say(
            f"{each.role.title()}:  {each.address} ran {each.share:.1%} of the customers' "
            f"transactions{p99}{lag}"
        )
    outcomes, passed = window.outcomes, sum(check.passed for check in window.audit)
    checks = [
        f"{passed} of {len(window.audit)} audit checks passed" if window.audit else "not audited"
    ]
    if window.durability:
        checks.append(durability_sentence(window.durability))
    if speed.required_min_qps:
        checks.append(f"{speed.required_min_qps:,.0f} statements/s required")
    console.say(f"Checks:   {', '.join(checks)}")
    if errors := outcomes.errors + outcomes.blocked:
        console.say(
            f"Errors:   {counted(errors, 'error')}, {window.all_transactions.errors:,} of them in "
            f"the window: {counted(outcomes.wrong_answers, 'wrong answer')}, "
            f"{outcomes.blocked:,} rejected by the server, "
            f"{outcomes.errors - outcomes.wrong_answers:,} out of retries"
        )


def _show_stretches(console: Console, stretches: Sequence[Stretch]) -> None:
    console.table(
        ("pressure", "from", "for", "statements/s", "p99 ms", "errors"),
        [
            (
                pressure_phrase(each) + (f": {each.mark}" if each.mark else ""),
                format_duration(each.second),
                format_duration(each.seconds),
                f"{each.statement_qps:,.0f}",
                f"{p99:,.2f}" if (p99 := each.latency_ms and each.latency_ms.p99) else "-",
                f"{each.errors:,}",
            )
            for each in stretches
        ],
    )


def _transaction_row(name: str, figures: TransactionFigures) -> tuple[str, ...]:
    ms = figures.latency_ms
    latencies = ("-" if x is None else f"{x:,.2f}" for x in (ms.p50, ms.p90, ms.p99, ms.max))
    return name, f"{figures.count:,}", *latencies, f"{figures.retries:,}", f"{figures.errors:,}"


def _show_steps(console: Console, result: CeilingRun | RampRun, summary: str) -> None:
    if not result.steps:
        return
    load = "tokens/s" if result.search.by == "rate" else "sessions"
    latency = shown_latency(result.steps, result.search.latency_limits)
    console.table(
        ("step", load, "statements/s", f"{latency.name} ms", "restored", "note"),
        [
            (
                str(row.step.window),
                f"{row.load:,.10g}",
                speed_cells(row.step)[0],
                "-" if (ms := latency.of(row.step)) is None else f"{ms:,.2f}",
                "yes" if row.step.restored else "no",
                row.note,
            )
            for row in step_rows(result)
        ],
    )
    console.say(summary, "bold")


def _show_cells(console: Console, result: SweepRun) -> None:
    sweep = result.sweep
    console.table(
        ("cell", "statements/s", "95% interval", "p99 ms", "cause", "note"),
        [
            (
                row.cell.name,
                cell_speed(row.cell)[0],
                " to ".join(f"{end:,.0f}" for end in row.cell.interval or ()) or "-",
                cell_speed(row.cell)[1],
                row.cause,
                ", ".join(row.marks),
            )
            for row in cell_rows(result)
        ],
    )
    for sentence in scaling_and_costs(sweep):
        console.say(sentence)
    console.say(sweep.summary, "bold")
    if sweep.confirmation and sweep.finished:
        for reason in comparison_reasons(sweep.confirmation, result.pairs):
            console.say(f"- {reason}")


def show_pairs(console: Console, pairs: Sequence[Pair], comparison: Comparison) -> None:
    rows = []
    for pair in pairs:
        (a_qps, a_p99), (b_qps, b_p99) = (
            speed_cells(x.window if x else None) for x in (pair.a, pair.b)
        )
        ratio, p99_ratio = (f"{x:.3f}" if x else "-" for x in (pair.ratio, pair.p99_ratio))
        rows.append((f"{pair.number} {pair.order}", a_qps, b_qps, ratio, a_p99, b_p99, p99_ratio))
    header = ("pair", "A statements/s", "B statements/s", "B/A", "A p99 ms", "B p99 ms", "B/A")
    console.table(header, rows)
    if medians := query_medians(pairs):
        console.table(
            ("query", "A an hour", "B an hour", "A p50 ms", "B p50 ms", "A p99 ms", "B p99 ms"),
            [
                (name, *(figure(x[at] if x else None) for at in range(3) for x in sides))
                for name, sides in medians.items()
            ],
        )
    if (names := (comparison.a_name, comparison.b_name)) != SIDE_LETTERS:
        console.say(f"A is {names[0]}, and B is {names[1]}.")
    console.say(comparison_sentence(comparison, pairs), "bold")
    for reason in comparison_reasons(comparison, pairs):
        console.say(f"- {reason}")
