"""Bar charts of what one window measured."""

from collections.abc import Mapping, Sequence

from attrs import evolve

from coordinator.evidence.conditions import DimensionPicks, RankShare
from coordinator.evidence.window import TransactionFigures
from coordinator.report.charts.chart import Axis, Box, Chart, Panel, Rule, categories, from_zero
from coordinator.report.formats import transaction_name, words
from shared.workload.deck import Share


def _bar(style: str, row: int, length: float) -> Box:
    return Box(style, (0, length), (row - 0.31, row + 0.31))


def _rows(
    title: str, labels: Sequence[str], x: Axis, bars: Sequence[Box], rules: Sequence[Rule] = ()
) -> Chart:
    names = categories(labels)
    y = evolve(names, low=names.high, high=names.low)
    row_em = 2.7 if any("\n" in label for label in labels) else 1.75
    height_em = round(row_em * len(labels) + 0.5, 1)
    panel = Panel(title, x, y, boxes=bars, rules=rules, height_em=height_em, has_rows=True)
    return Chart(title, [panel])


def percentiles(transactions: Mapping[str, TransactionFigures]) -> Chart:
    ran = {name: each.latency_ms for name, each in transactions.items() if each.latency_ms.p99}
    bars = [
        _bar(style, row, getattr(each, key))
        for key, style in (("p99", "pale"), ("p90", "mid"), ("p50", "dark"))
        for row, each in enumerate(ran.values())
    ]
    x = from_zero(max((each.p99 or 0 for each in ran.values()), default=0), 8, title="Latency, ms")
    return _rows("Latency by transaction", [transaction_name(name) for name in ran], x, bars)


def _shares(title: str, rows: Sequence[tuple[str, float | None, float | None]], x: str) -> Chart:
    """Each row is a label, the observed share and the wanted one."""
    observed = [100 * (share or 0) for _, share, _ in rows]
    wanted = {at: 100 * share for at, (_, _, share) in enumerate(rows) if share is not None}
    axis = from_zero(min(90, max([*observed, *wanted.values()])), 8, "%", x)
    bars = [_bar("mid", at, share) for at, share in enumerate(observed)]
    ticks = [Rule("target", (at - 0.42, at + 0.42), (share, share)) for at, share in wanted.items()]
    return _rows(title, [label for label, _, _ in rows], axis, bars, ticks)


def mix(shares: Sequence[Share]) -> Chart:
    rows = [(transaction_name(each.name), each.observed, each.target) for each in shares]
    return _shares("Mix against target", rows, "Share of customer transactions")


def hot_shares(dimensions: Mapping[str, DimensionPicks]) -> Chart:
    rows = [
        (words(name if hot.when == "always" else f"{name},\n{hot.when}"), *shares)
        for name, dimension in dimensions.items()
        for hot in dimension.hot or ()
        for shares in [(hot.share, hot.declared)]
    ]
    return _shares("Picks that went to the hot set", rows, "Share of picks")


def zipf_shares(dimensions: Mapping[str, DimensionPicks]) -> Chart:
    rows = [
        (f"{words(name)},\n{_ranks(each)}", each.share, each.declared)
        for name, dimension in dimensions.items()
        for each in dimension.ranks or ()
    ]
    return _shares("Picks by rank", rows, "Share of the dimension's picks")


def _ranks(bucket: RankShare) -> str:
    first, last = bucket.first_rank, bucket.last_rank
    return f"{first:,}" if first == last else f"{first:,} to {last:,}"
