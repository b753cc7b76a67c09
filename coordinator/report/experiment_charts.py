"""Charts across windows: the ceiling's curve, a ramp's steps, and a comparison's pairs."""

from collections.abc import Sequence
from math import ceil, floor, log2

from markupsafe import Markup
from matplotlib.axes import Axes

from coordinator.analysis.points import flaw_of
from coordinator.evidence.experiments import Ceiling, Comparison, Pair, SearchLimits
from coordinator.evidence.window import WindowResult
from coordinator.report.drawing import AMBER, DARK, INK, MID, PALE, RED, from_zero, inline, panels
from coordinator.report.formats import plain, whole
from coordinator.report.step_rows import load_of

MOST_TICKS = 25
_LIMIT_LINE = (0, (4, 3))


def _colour(window: WindowResult, usual: str) -> str:
    return RED if flaw_of(window) else AMBER if window.driver.saturated else usual


def _tick_each(axes: Axes, labels: Sequence[str]) -> None:
    every = ceil(len(labels) / MOST_TICKS)
    axes.set_xticks(range(len(labels))[::every], labels[::every])
    axes.set_xlim(-0.7, len(labels) - 0.3)


def ceiling_curve(
    windows: Sequence[WindowResult], ceiling: Ceiling, search: SearchLimits
) -> Markup:
    """The line joins valid steps only, and only an observed ceiling is drawn as one."""
    speed, latency = panels("Statements a second", "p99 latency, ms", height_in=1.5)
    steps = sorted((x for x in windows if x.measured), key=lambda x: load_of(x, search))
    loads = [load_of(step, search) for step in steps]
    ticks = [2**n for n in range(floor(log2(loads[0])), ceil(log2(loads[-1])) + 1)]
    for axes, values, limit in (
        (speed, [x.qps for x in steps], ceiling.statement_qps if ceiling.observed else None),
        (latency, [x.p99_ms for x in steps], search.max_p99_ms),
    ):
        valid = [at for at, step in enumerate(steps) if not flaw_of(step)]
        axes.plot([loads[at] for at in valid], [values[at] for at in valid], color=DARK)
        colours = [_colour(step, DARK) for step in steps]
        axes.scatter(loads, values, c=colours, zorder=3, clip_on=False)
        from_zero(axes, "y", max(*values, limit or 0))
        axes.set_xscale("log", base=2)
        axes.minorticks_off()
        axes.set_xticks(ticks, map(plain, ticks))
        axes.set_xlim(ticks[0] / 1.15, ticks[-1] * 1.15)
        if limit:
            axes.axhline(limit, color=INK, linewidth=0.9, linestyle=_LIMIT_LINE)
            name = f"ceiling, {whole(limit)}" if axes is speed else f"max_p99, {plain(limit)} ms"
            axes.annotate(name, (ticks[0], limit), (0, 4), textcoords="offset points")
    load = "tokens offered a second" if search.by == "rate" else "sessions"
    latency.set_xlabel(f"{load.capitalize()}, on a log scale")
    return inline(speed, f"Throughput and latency against {load}")


def ramp_steps(windows: Sequence[WindowResult]) -> Markup:
    """Bars in the order of the run. A curve would pass for a ceiling's."""
    titles = "Statements a second, on an evolving world", "p99 latency, ms, on an evolving world"
    speed, latency = panels(*titles, height_in=1.3)
    for axes, values in ((speed, [x.qps for x in windows]), (latency, [x.p99_ms for x in windows])):
        axes.bar(range(len(windows)), values, 0.5, color=[_colour(x, MID) for x in windows])
        from_zero(axes, "y", max(values))
        _tick_each(axes, [whole(step.concurrency) for step in windows])
    latency.set_xlabel("Sessions of each step, in the order run")
    return inline(speed, "The steps of a ramp on an evolving world")


def paired_trials(pairs: Sequence[Pair], comparison: Comparison) -> Markup:
    titles = "Statements a second", "Throughput, B over A", "p99 latency, B over A"
    speed, gain, latency = panels(*titles, height_in=1.15)
    highest = 0.0
    for side, shift, colour in (
        ([x.a for x in pairs], -0.17, PALE),
        ([x.b for x in pairs], 0.17, DARK),
    ):
        trials = {at: trial.window for at, trial in enumerate(side) if trial and trial.window}
        heights = [trial.qps for trial in trials.values()]
        colours = [RED if flaw_of(trial) else colour for trial in trials.values()]
        speed.bar([at + shift for at in trials], heights, 0.32, color=colours)
        highest = max([highest, *heights])
    from_zero(speed, "y", highest)
    for axes, values, middle, interval, limit in (
        (
            gain,
            [x.ratio for x in pairs],
            comparison.median_ratio,
            comparison.interval,
            1 + comparison.min_gain,
        ),
        (
            latency,
            [x.p99_ratio for x in pairs],
            comparison.p99_median_ratio,
            comparison.p99_interval,
            comparison.max_p99_ratio,
        ),
    ):
        ratios = {at: value for at, value in enumerate(values) if value}
        if interval and middle:
            axes.axhspan(interval[0], interval[1], color=PALE, alpha=0.6, linewidth=0)
            axes.axhline(middle, color=MID)
        axes.axhline(limit, color=INK, linewidth=0.9, linestyle=_LIMIT_LINE)
        axes.plot([*ratios], [*ratios.values()], "o", color=DARK, clip_on=False)
        from_zero(axes, "y", max([limit, *ratios.values()]))
    for axes in (speed, gain, latency):
        _tick_each(axes, [str(pair.number) for pair in pairs])
    latency.set_xlabel("Pair")
    return inline(speed, "The trials and ratios of each pair")
