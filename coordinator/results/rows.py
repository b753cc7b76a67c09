"""`list --json` and `list --csv`: a flat row for each window, with one set of columns."""

import csv
import io
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import attrs
from attrs import evolve, frozen

from coordinator.attempt.console import printable
from coordinator.evidence.experiments import LabelledWindow, SweepRun, comparison_of
from coordinator.results.stored_comparisons import StoredComparison, of_both
from coordinator.results.stored_runs import StoredRun
from shared.workload.transaction_types import TransactionType

_FORMULA_STARTS = ("=", "+", "-", "@")


@frozen(kw_only=True)
class Row:
    run: str  # Its folder, which the other subcommands take.
    label: str
    status: str  # The receipt's, or "rejected" if the receipt differs from its readings.
    started_at: str
    name: str
    attempt_id: str
    mode: str | None
    server: str | None
    size: int | None
    seed: int | None
    profile: str | None
    window: int | None = None
    window_label: str | None = None
    side: str | None = None  # The name of its side in a comparison, or of its cell in a sweep.
    partial: bool | None = None
    sessions: int | None = None
    offered_rate: float | None = None  # pressure.rate.
    seconds: float | None = None
    statement_qps: float | None = None
    transactions_per_second: float | None = None
    trade_results_per_second: float | None = None
    p50_ms: float | None = None
    p90_ms: float | None = None
    p95_ms: float | None = None
    p99_ms: float | None = None
    p999_ms: float | None = None
    max_ms: float | None = None
    retries: int | None = None
    errors: int | None = None
    driver_saturated: bool | None = None
    outcome: str | None  # Of a comparison, or of a sweep's confirmation.
    finding: str  # The first failure, the conclusion, or the first notable warning.
    note: str
    standard: bool | None = None
    departures: str | None = None
    analytic_queries_per_hour: float | None = None
    staleness_seconds: float | None = None  # The median, of the analytic answers.
    cell: int | None = None  # Its cell's index, in the rounds of a sweep.
    # The folder of the comparison of two servers that it is a trial of. A comparison has a row of
    # its own too, with its own folder here, the mode "compare" and no window.
    comparison: str | None = None
    pair: int | None = None  # Of such a trial. None if it does not count.
    main_cause: str | None = None  # The code of the window's first diagnosis.
    main_cause_text: str | None = None
    broker_volume_p99_ms: float | None = None
    customer_position_p99_ms: float | None = None
    market_watch_p99_ms: float | None = None
    security_detail_p99_ms: float | None = None
    trade_lookup_p99_ms: float | None = None
    trade_order_p99_ms: float | None = None
    trade_status_p99_ms: float | None = None
    trade_update_p99_ms: float | None = None
    trade_result_p99_ms: float | None = None
    market_feed_p99_ms: float | None = None
    data_maintenance_p99_ms: float | None = None
    cost_per_million_transactions: float | None = None
    currency: str | None = None


_OF_TYPES = {
    kind: name for kind in TransactionType if (name := f"{kind}_p99_ms") in attrs.fields_dict(Row)
}


def shown(folder: Path) -> str:
    return str(folder).encode(errors="replace").decode()


def rows_of(run: StoredRun | StoredComparison) -> list[Row]:
    """A run without a window still has its row, so that none goes missing."""
    if isinstance(run, StoredComparison):
        return [_of_comparison(run)]
    header, start, result = run.receipt.header, run.receipt.start, run.receipt.result
    compared = comparison_of(result)
    row = Row(
        run=shown(run.folder),
        label=run.label,
        status=run.status,
        started_at=header.started_at,
        name=header.name,
        attempt_id=header.attempt_id,
        mode=run.receipt.mode,
        server=start.server.version if start else None,
        size=start.world.size if start else None,
        seed=start.world.seed if start else None,
        profile=start.workload_profile.name if start else None,
        outcome=compared[1].outcome if compared else None,
        finding=run.main_finding,
        note=run.scenario.note if run.scenario else "",
    )
    if turn := run.turn:
        row = evolve(row, comparison=shown(turn.comparison), side=turn.side, pair=turn.pair)
    own = {}  # By window.
    if compared:
        names = {"A": compared[1].a_name, "B": compared[1].b_name}
        trials = (each for pair in compared[0] for each in pair.trials())
        own = {x.window.window: evolve(row, side=names[side]) for side, x in trials if x.window}
    if isinstance(result, SweepRun):
        for at, cell in enumerate(result.sweep.cells):
            own |= {x.window: evolve(row, side=cell.name, cell=at) for x in result.windows_of(at)}
    return [_with_window(own.get(x.result.window, row), x) for x in run.receipt.windows] or [row]


def _of_comparison(stored: StoredComparison) -> Row:
    """Its trials have rows of their own."""
    result, windows = stored.result, stored.windows
    return Row(
        run=shown(stored.folder),
        label=stored.label,
        status=stored.status,
        started_at=result.started_at,
        name=of_both([result.a.name, result.b.name]),
        attempt_id=of_both([result.a.attempt_id, result.b.attempt_id]),
        mode=stored.mode,
        server=of_both(each.server.version for each in windows) or None,
        size=result.world.size,
        seed=result.world.seed,
        profile=windows[0].workload_profile.name if windows else None,
        outcome=result.comparison.outcome,
        finding=stored.main_finding,
        note=of_both([result.a.note, result.b.note]),
        comparison=shown(stored.folder),
    )


def _with_window(row: Row, labelled: LabelledWindow) -> Row:
    window = labelled.result
    speed, overall, analytics = window.throughput, window.all_transactions, window.analytics
    row = evolve(
        row,
        server=window.server.version,
        profile=window.workload_profile.name,
        window=window.window,
        window_label=labelled.label,
        partial=window.partial,
        sessions=window.concurrency,
        offered_rate=window.open_loop.rate if window.open_loop else None,
        seconds=speed.elapsed_seconds,
        standard=window.standard,
        departures=" ".join(window.departures),
    )
    if not speed.elapsed_seconds:  # A rate of 0 would pass for a measurement.
        return row
    cause = next(iter(window.diagnosis), None)
    of_types: dict[str, Any] = {
        name: window.transactions[kind].latency_ms.p99
        for kind, name in _OF_TYPES.items()
        if kind in window.transactions
    }
    return evolve(
        row,
        **of_types,
        main_cause=cause.code if cause else None,
        main_cause_text=cause.text if cause else None,
        cost_per_million_transactions=window.cost_per_million_transactions,
        currency=window.currency,
        statement_qps=speed.statement_qps,
        transactions_per_second=speed.transactions_per_second,
        trade_results_per_second=speed.trade_results_per_second,
        p50_ms=overall.latency_ms.p50,
        p90_ms=overall.latency_ms.p90,
        p95_ms=overall.latency_ms.p95,
        p99_ms=overall.latency_ms.p99,
        p999_ms=overall.latency_ms.p999,
        max_ms=overall.latency_ms.max,
        retries=overall.retries,
        errors=overall.errors,
        driver_saturated=window.driver.saturated,
        analytic_queries_per_hour=analytics.queries_per_hour if analytics else None,
        staleness_seconds=analytics.staleness_seconds.median if analytics else None,
    )


def as_csv(rows: Iterable[Row]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(field.name for field in attrs.fields(Row))
    writer.writerows(map(_cell, attrs.astuple(row)) for row in rows)
    return text.getvalue()


def _cell(value: object) -> object:
    """A spreadsheet takes a cell for text, and not for a formula, after an apostrophe."""
    if not isinstance(value, str):
        return value
    return printable(f"'{value}" if value.lstrip().startswith(_FORMULA_STARTS) else value)
