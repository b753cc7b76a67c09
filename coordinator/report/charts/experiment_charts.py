"""Charts across windows: the ceiling's curve, a ramp's steps, and a comparison's pairs."""

from collections.abc import Sequence
from math import ceil, floor, log2

from coordinator.analysis.search.points import flaw_of
from coordinator.evidence.experiments import Ceiling, Comparison, Pair, SearchLimits
from coordinator.evidence.window import WindowResult
from coordinator.report.charts.chart import (
    Axis,
    Box,
    Chart,
    Dot,
    Line,
    Panel,
    Rule,
    categories,
    from_zero,
)
from coordinator.report.formats import plain, whole
from coordinator.report.summary import load_of, shown_latency


def _style(window: WindowResult, usual: str) -> str:
    return "red" if flaw_of(window) else "amber" if window.driver.saturated else usual


def ceiling_curve(windows: Sequence[WindowResult], ceiling: Ceiling, search: SearchLimits) -> Chart:
    """The line joins valid steps only, and only an observed ceiling is drawn as one."""
    steps = sorted((x for x in windows if x.measured), key=lambda x: load_of(x, search))
    loads = [load_of(step, search) for step in steps]
    ticks = [2**n for n in range(floor(log2(loads[0])), ceil(log2(loads[-1])) + 1)]
    load = "tokens offered a second" if search.by == "rate" else "sessions"
    labels, title = {n: plain(n) for n in ticks}, f"{load.capitalize()}, on a log scale"
    x = Axis(ticks[0] / 1.15, ticks[-1] * 1.15, labels, title, is_log=True)

    def panel(title: str, values: list[float], limit: float | None, label: str) -> Panel:
        points = list(zip(steps, zip(loads, values, strict=True), strict=True))
        return Panel(
            title,
            x,
            from_zero(max(*values, limit or 0)),
            lines=[Line("dark", [[point for step, point in points if not flaw_of(step)]])],
            rules=[Rule("limit", (limit, limit), label=label)] if limit else [],
            dots=[Dot(_style(step, "dark"), *point) for step, point in points],
        )

    top = ceiling.statement_qps if ceiling.observed else 0
    speed = panel("Statements a second", [x.qps for x in steps], top, f"ceiling, {whole(top)}")
    shown = shown_latency(windows, search.latency_limits)
    limit = f"max_{shown.percentile}, {plain(shown.limit_ms or 0)} ms"
    values = [shown.of(step) or 0 for step in steps]
    latency = panel(f"{shown.name} latency, ms", values, shown.limit_ms, limit)
    return Chart(f"Throughput and latency against {load}", [speed, latency])


def ramp_steps(windows: Sequence[WindowResult], search: SearchLimits) -> Chart:
    """Bars in the order of the run. A curve would pass for a ceiling's."""
    sessions = [whole(step.concurrency) for step in windows]
    x = categories(sessions, "Sessions of each step, in the order run")

    def panel(title: str, values: list[float]) -> Panel:
        bars = [
            Box(_style(windows[at], "mid"), (at - 0.25, at + 0.25), (0, value))
            for at, value in enumerate(values)
        ]
        return Panel(f"{title}, on an evolving world", x, from_zero(max(values)), boxes=bars)

    speed = panel("Statements a second", [step.qps for step in windows])
    shown = shown_latency(windows, search.latency_limits)
    latency = panel(f"{shown.name} latency, ms", [shown.of(step) or 0 for step in windows])
    return Chart("The steps of a ramp on an evolving world", [speed, latency])


def paired_trials(pairs: Sequence[Pair], comparison: Comparison) -> Chart:
    x = categories([str(pair.number) for pair in pairs], "Pair")
    bars, highest = [], 0.0
    for at, pair in enumerate(pairs):
        for trial, left, usual in ((pair.a, at - 0.33, "pale"), (pair.b, at + 0.01, "dark")):
            if trial and trial.window:
                style = "red" if flaw_of(trial.window) else usual
                bars.append(Box(style, (left, left + 0.32), (0, trial.window.qps)))
                highest = max(highest, trial.window.qps)
    speed = Panel("Statements a second", x, from_zero(highest), boxes=bars, height_em=9)

    def ratios(
        title: str,
        values: list[float | None],
        limit: float,
        median: float | None,
        ends: Sequence[float] | None,
    ) -> Panel:
        dots = [Dot("dark", at, value) for at, value in enumerate(values) if value]
        boxes, rules = [], [Rule("limit", (limit, limit))]
        if ends and median:
            boxes.append(Box("interval", y=(ends[0], ends[1])))
            rules.append(Rule("mid", (median, median)))
        y = from_zero(max([limit, *(dot.y for dot in dots)]))
        return Panel(f"{title}, B over A", x, y, boxes=boxes, rules=rules, dots=dots, height_em=9)

    of_speed = 1 + comparison.min_gain, comparison.median_ratio, comparison.interval
    most_p99 = comparison.max_p99_ratio if comparison.min_gain else 1
    of_p99 = most_p99, comparison.p99_median_ratio, comparison.p99_interval
    gain = ratios("Throughput", [pair.ratio for pair in pairs], *of_speed)
    latency = ratios("p99 latency", [pair.p99_ratio for pair in pairs], *of_p99)
    return Chart("The trials and ratios of each pair", [speed, gain, latency])
