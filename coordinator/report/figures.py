"""The few figures that stand under a headline, and the main cause behind them."""

from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

from attrs import Factory, evolve, frozen

from coordinator.analysis.comparison.outcome import only_latency_differs
from coordinator.analysis.diagnosis.differences import Account
from coordinator.analysis.verdict.latency_limits import limits_of
from coordinator.evidence.experiments import (
    CeilingRun,
    CompareRun,
    Comparison,
    LatencyLimit,
    Pair,
    RampRun,
    SweepRun,
    windows_by_side,
)
from coordinator.evidence.window import WindowResult
from coordinator.report.causes import ceiling_limit, comparison_account
from coordinator.report.evidence import Evidence
from coordinator.report.formats import figure, hourly_price, money, percent, plain, ratio
from coordinator.report.queries import per_hour
from coordinator.report.summary import featured, shown_latency
from coordinator.report.sweeps import cell_rows, scaling_and_costs
from coordinator.scenario.model import SIDE_LETTERS, SideNames
from shared.base.phrases import counted, format_duration


class Tile(NamedTuple):
    value: str
    name: str
    note: str = ""


@frozen
class KeyFigures:
    """Only figures that may be quoted get tiles. Others get a sentence."""

    tiles: list[Tile] = Factory(list)
    sentence: str = ""
    cause: str = ""


def key_figures(evidence: Evidence) -> KeyFigures:
    receipt, result = evidence.receipt, evidence.receipt.result
    if isinstance(result, CompareRun):
        if not receipt.stands:
            return KeyFigures()
        return comparison_figures(result.comparison, result.pairs, comparison_account(evidence))
    if isinstance(result, SweepRun):
        return _of_sweep(result, comparison_account(evidence)) if receipt.stands else KeyFigures()
    shown = next((each for each in featured(evidence) if each.result.measured), None)
    if shown is None:
        return KeyFigures()
    window, pressure = shown.result, evidence.scenario and evidence.scenario.pressure
    cause = shown.prefix + window.diagnosis[0].text if window.diagnosis else ""
    if not isinstance(result, CeilingRun | RampRun):
        limits = limits_of(pressure) if pressure else ()
        if receipt.stands and len(window.stretches) <= 1:
            return KeyFigures(_tiles(window, limits), cause=cause)
        over = f"Over {format_duration(window.throughput.elapsed_seconds)}"
        over += " of changing pressure" * (len(window.stretches) > 1)
        over += ", until it was cut short" * window.broke_off
        return KeyFigures(sentence=_sentence(over, window, limits), cause=cause)
    limits, load = result.search.latency_limits, counted(window.concurrency, "session")
    if result.search.by == "rate" and window.open_loop:
        load = f"{plain(window.open_loop.rate)} tokens a second"
    if isinstance(result, CeilingRun):
        cause = ""
        if (limit := ceiling_limit(evidence)) and limit[1].code != "unknown":
            cause = f"At {counted(limit[0].concurrency, 'session')}: {limit[1].text}"
        if receipt.stands and result.ceiling.observed:
            return KeyFigures(_tiles(window, limits, f"at {load}"), cause=cause)
    where = f"In {shown.label}, at {load}"
    return KeyFigures(sentence=_sentence(where, window, limits), cause=cause)


def _of_sweep(result: SweepRun, account: Account | None) -> KeyFigures:
    """Unless a gain is confirmed, the best cell's figures are flattered, and get no tiles."""
    sweep, sentences = result.sweep, [*scaling_and_costs(result.sweep)]
    if sweep.confirmation and sweep.gain is not None:
        confirmed = comparison_figures(sweep.confirmation, result.pairs, account)
        return evolve(confirmed, sentence=" ".join(sentences))
    if not (best := next((row for row in cell_rows(result) if row.is_best), None)):
        return KeyFigures(sentence=" ".join(sentences))
    cell = best.cell
    speed = (
        f"With {cell.name}: {figure(cell.transactions_per_second)} transactions and "
        f"{figure(cell.statement_qps)} statements a second. "
        f"The p99 of all transactions was {figure(cell.p99_ms)} ms."
    )
    return KeyFigures(sentence=" ".join([speed, *sentences]), cause=best.cause_text)


def comparison_figures(
    comparison: Comparison, pairs: Sequence[Pair], account: Account | None
) -> KeyFigures:
    def of_side(name: str, windows: Sequence[WindowResult]) -> Tile:
        speed = median(each.throughput.transactions_per_second for each in windows)
        return Tile(figure(speed), f"transactions a second in {name}", of_pairs)

    def of_ratio(name: str, value: float | None, ends: Sequence[float] | None) -> Tile:
        note = "too few pairs for an interval"
        if ends:
            note = f"{percent(comparison.confidence, 0)} interval {' to '.join(map(ratio, ends))}"
        return Tile(ratio(value), f"{name}, B over A", note)

    a, b = windows_by_side([pair for pair in pairs if pair.ratio])
    if not (a and b):
        return KeyFigures()
    of_pairs = f"median of {counted(len(a), 'pair')}"
    names = SideNames(comparison.a_name, comparison.b_name)
    keyed = names if names == SIDE_LETTERS else SideNames(f"A, {names.a}", f"B, {names.b}")
    tiles = [
        of_side(keyed.a, a),
        of_side(keyed.b, b),
        of_ratio("throughput", comparison.median_ratio, comparison.interval),
        of_ratio("p99 latency", comparison.p99_median_ratio, comparison.p99_interval),
    ]
    if price := comparison.price_median_ratio:
        tiles.insert(3, of_ratio("price", price, comparison.price_interval))
    differs = comparison.outcome in ("a_faster", "b_faster") or only_latency_differs(comparison)
    if differs and account and account.statements:
        most = account.statements[0]
        text = (
            f"The time differs most in {most.name}: {figure(most.a)} ms of the average "
            f"transaction in A, and {figure(most.b)} ms in B."
        )
        return KeyFigures(tiles, cause=text)
    # Two sides with the same limit need it said only once.
    told = {
        cause.code: f"In {side}'s last trial: {cause.text}"
        for side, last in (("A", a[-1]), ("B", b[-1]))
        for cause in last.diagnosis[:1]
    }
    return KeyFigures(tiles, cause=" ".join(told.values()))


def _tiles(window: WindowResult, limits: Sequence[LatencyLimit], load: str = "") -> list[Tile]:
    if not window.declared_mix.has_built_in:
        return _query_tiles(window)
    speed, latency = window.throughput, shown_latency([window], limits)
    limit = f"the limit is {plain(latency.limit_ms)} ms" if latency.limit_ms else ""
    tiles = [
        Tile(figure(speed.transactions_per_second), "transactions a second", load),
        Tile(figure(speed.statement_qps), "statements a second"),
        Tile(figure(speed.trade_results_per_second), "Trade-Results a second"),
        Tile(f"{figure(latency.of(window))} ms", latency.phrase, limit),
    ]
    if cost := window.cost_per_million_transactions:
        hourly = f"at {hourly_price(window)}"
        tiles.append(Tile(money(cost, window.currency), "for a million transactions", hourly))
    return tiles


def _query_tiles(window: WindowResult) -> list[Tile]:
    """Where only queries ran, they are the result."""
    tiles = [
        Tile(f"{figure(ms.p50)} ms", f"p50 of {name}", f"{figure(per_hour(window, name))} an hour")
        for name in window.queries
        if (ms := window.transactions[name].latency_ms).p50 is not None
    ]
    if analytics := window.analytics:
        tiles.insert(0, Tile(figure(analytics.queries_per_hour), "analytic queries an hour"))
    return tiles[:4]


def _sentence(where: str, window: WindowResult, limits: Sequence[LatencyLimit]) -> str:
    speed, latency = window.throughput, shown_latency([window], limits)
    return (
        f"{where}: {figure(speed.transactions_per_second)} transactions and "
        f"{figure(speed.statement_qps)} statements a second. "
        f"The {latency.phrase} was {figure(latency.of(window))} ms."
    )
