"""Charts of what windows measured. No text of a user's is drawn in them."""

from collections.abc import Mapping, Sequence
from functools import partial
from math import isnan, nan

from markupsafe import Markup
from matplotlib.axes import Axes

from coordinator.evidence.profile import DimensionPicks, RankShare
from coordinator.evidence.window import TransactionFigures
from coordinator.report.drawing import DARK, GREY, INK, MID, PALE, RED, from_zero, inline, panels
from coordinator.report.formats import plain, transaction_name, words
from coordinator.report.timeline import Timeline
from shared.workload.deck import Share

MOST_MARKED = 40
MOST_LABELLED = 24
MOST_IN_FULL = 10
_BAR_IN = 0.21


def timeline_series(line: Timeline, name: str) -> tuple[list[float], list[float]]:
    """Times and values: level across each point's seconds, and broken between windows."""
    times: list[float] = []
    values: list[float] = []
    for _, points in line.windows:
        times += *(at_s for point in points for at_s in (point.start_s, point.end_s)), nan
        values += *(getattr(point, name) for point in points for _ in range(2)), nan
    return times, values


def over_time(line: Timeline) -> Markup:
    speed, latency = panels("Statements a second", "Latency, ms", height_in=1.5)
    series = partial(timeline_series, line)
    if line.step_s > 1:
        speed.plot(*series("lowest_qps"), color=PALE, linewidth=1)
    speed.plot(*series("mean_qps"), color=DARK)
    for name, colour in (("max_ms", PALE), ("p99_ms", MID), ("p50_ms", DARK)):
        latency.plot(*series(name), color=colour)
    for axes, name in ((speed, "mean_qps"), (latency, "max_ms")):
        from_zero(axes, "y", max((x for x in series(name)[1] if not isnan(x)), default=0))
        axes.set_xlim(0, line.length_s)
        axes.xaxis.set_major_formatter(lambda value, _: plain(value))
        mark_faults(axes, line, numbered=axes is speed)
    if len(line.windows) > 1:
        _mark_windows(speed, latency, line)
    latency.set_xlabel("Measured time, s")
    return inline(speed, "Throughput and latency over time")


def mark_faults(axes: Axes, line: Timeline, numbered: bool) -> None:
    place = axes.get_xaxis_transform()
    down = [(x.start_s, x.end_s - x.start_s) for _, xs in line.windows for x in xs if x.outage]
    axes.broken_barh(down, (0, 1), transform=place, facecolor=RED, alpha=0.12)
    for number, event in enumerate(line.events[:MOST_MARKED], 1):
        if event.at_s is not None:
            colour = RED if event.fault else GREY
            axes.axvline(event.at_s, color=colour, linewidth=0.9, linestyle=(0, (3, 2)))
            if numbered:
                ring = {"boxstyle": "circle,pad=0.2", "facecolor": colour, "linewidth": 0}
                style = {"color": "white", "size": 7.5, "ha": "center", "va": "center"}
                axes.text(event.at_s, 0.94, str(number), style, transform=place, bbox=ring)


def _mark_windows(speed: Axes, latency: Axes, line: Timeline) -> None:
    spans = [(points[0].start_s, points[-1].end_s) for _, points in line.windows]
    shaded = [(start_s, end_s - start_s) for start_s, end_s in spans[1::2]]
    for axes in (speed, latency):
        place = axes.get_xaxis_transform()
        axes.broken_barh(shaded, (0, 1), transform=place, facecolor=INK, alpha=0.04)
    every = -(-len(spans) // MOST_LABELLED) | 1  # Odd, so that both sides of pairs are named.
    labels = [window.label for window, _ in line.windows]
    if len(spans) > MOST_IN_FULL:
        labels = ["".join(label.split()[1:]) for label in labels]
    speed.set_xticks([sum(span) / 2 for span in spans][::every], labels[::every])
    speed.tick_params(bottom=False)


def _bars(title: str, labels: Sequence[str], left_in: float = 1.35) -> Axes:
    (axes,) = panels(title, height_in=_BAR_IN * (len(labels) + 0.5), left_in=left_in)
    axes.set_yticks(range(len(labels)), labels, color=INK)
    axes.set_ylim(len(labels) - 0.35, -0.65)
    return axes


def percentiles(transactions: Mapping[str, TransactionFigures]) -> Markup:
    ran = {name: each.latency_ms for name, each in transactions.items() if each.latency_ms.p99}
    axes = _bars("Latency by transaction", [transaction_name(name) for name in ran])
    for key, colour in (("p99", PALE), ("p90", MID), ("p50", DARK)):
        axes.barh(
            range(len(ran)), [getattr(each, key) for each in ran.values()], 0.62, color=colour
        )
    from_zero(axes, "x", max(each.p99 or 0 for each in ran.values()))
    axes.set_xlabel("Latency, ms")
    return inline(axes, "Latency percentiles of each transaction")


def _shares(title: str, rows: Sequence[tuple[str, float | None, float | None]], x: str) -> Markup:
    """Each row is a label, the observed share and the wanted one."""
    labels = [label for label, _, _ in rows]
    axes = _bars(title, labels, max(1.35, 0.068 * max(map(len, labels)) + 0.15))
    observed = [100 * (share or 0) for _, share, _ in rows]
    wanted = {at: 100 * share for at, (_, _, share) in enumerate(rows) if share is not None}
    axes.barh(range(len(rows)), observed, 0.62, color=MID)
    axes.plot([*wanted.values()], [*wanted], "|", color=INK, markersize=13, markeredgewidth=1.8)
    from_zero(axes, "x", min(90, max([*observed, *wanted.values()])), "%")
    axes.set_xlabel(x)
    return inline(axes, title)


def mix(shares: Sequence[Share]) -> Markup:
    rows = [(transaction_name(each.name), each.observed, each.target) for each in shares]
    return _shares("Mix against target", rows, "Share of customer transactions")


def hot_shares(dimensions: Mapping[str, DimensionPicks]) -> Markup:
    rows = [
        (words(name if hot.when == "always" else f"{name}, {hot.when}"), *shares)
        for name, dimension in dimensions.items()
        for hot in dimension.hot or ()
        for shares in [(hot.share, hot.declared)]
    ]
    return _shares("Picks that went to the hot set", rows, "Share of picks")


def zipf_shares(dimensions: Mapping[str, DimensionPicks]) -> Markup:
    rows = [
        (f"{words(name)}, {_ranks(each)}", each.share, each.declared)
        for name, dimension in dimensions.items()
        for each in dimension.ranks or ()
    ]
    return _shares("Picks by rank", rows, "Share of the dimension's picks")


def _ranks(bucket: RankShare) -> str:
    first, last = bucket.first_rank, bucket.last_rank
    return f"{first:,}" if first == last else f"{first:,} to {last:,}"
