"""Charts across windows: the ceiling's curve, a ramp's steps, and a comparison's pairs."""

from collections.abc import Sequence
from math import ceil, log2

from markupsafe import Markup
from matplotlib.axes import Axes

from coordinator.report.drawing import AMBER, DARK, INK, MID, PALE, RED, from_zero, inline, panels
from coordinator.report.evidence import Document, Window
from coordinator.report.formats import plain, whole

MOST_TICKS = 25
_LIMIT_LINE = (0, (4, 3))


def _colour(window: Window, usual: str) -> str:
    return RED if window.flaw else AMBER if window.result["driver"]["saturated"] else usual


def _tick_each(axes: Axes, labels: Sequence[str]) -> None:
    every = ceil(len(labels) / MOST_TICKS)
    axes.set_xticks(range(len(labels))[::every], labels[::every])
    axes.set_xlim(-0.7, len(labels) - 0.3)


def ceiling_curve(windows: Sequence[Window], ceiling: Document, search: Document) -> Markup:
    """The line joins valid steps only, and only an observed ceiling is drawn as one."""
    speed, latency = panels("Statements a second", "p99 latency, ms", height_in=1.5)
    steps = sorted((x for x in windows if x.measured), key=lambda step: step.result["concurrency"])
    sessions = [step.result["concurrency"] for step in steps]
    ticks = [2**n for n in range(int(log2(sessions[0])), ceil(log2(sessions[-1])) + 1)]
    for axes, values, limit in (
        (speed, [x.qps for x in steps], ceiling["observed"] and ceiling["statement_qps"]),
        (latency, [x.p99_ms for x in steps], search["max_p99_ms"]),
    ):
        valid = [at for at, step in enumerate(steps) if not step.flaw]
        axes.plot([sessions[at] for at in valid], [values[at] for at in valid], color=DARK)
        colours = [_colour(step, DARK) for step in steps]
        axes.scatter(sessions, values, c=colours, zorder=3, clip_on=False)
        from_zero(axes, "y", max(*values, limit or 0))
        axes.set_xscale("log", base=2)
        axes.minorticks_off()
        axes.set_xticks(ticks, map(whole, ticks))
        axes.set_xlim(ticks[0] / 1.15, ticks[-1] * 1.15)
        if limit:
            axes.axhline(limit, color=INK, linewidth=0.9, linestyle=_LIMIT_LINE)
            name = f"ceiling, {whole(limit)}" if axes is speed else f"max_p99, {plain(limit)} ms"
            axes.annotate(name, (ticks[0], limit), (0, 4), textcoords="offset points")
    latency.set_xlabel("Sessions, on a log scale")
    return inline(speed, "Throughput and latency against sessions")


def ramp_steps(windows: Sequence[Window]) -> Markup:
    """Bars in the order of the run. A curve would pass for a ceiling's."""
    titles = "Statements a second, on an evolving world", "p99 latency, ms, on an evolving world"
    speed, latency = panels(*titles, height_in=1.3)
    for axes, values in ((speed, [x.qps for x in windows]), (latency, [x.p99_ms for x in windows])):
        axes.bar(range(len(windows)), values, 0.5, color=[_colour(x, MID) for x in windows])
        from_zero(axes, "y", max(values))
        _tick_each(axes, [whole(step.result["concurrency"]) for step in windows])
    latency.set_xlabel("Sessions of each step, in the order run")
    return inline(speed, "The steps of a ramp on an evolving world")


def paired_trials(pairs: Sequence[Document], comparison: Document) -> Markup:
    titles = "Statements a second", "Throughput, B over A", "p99 latency, B over A"
    speed, gain, latency = panels(*titles, height_in=1.15)
    highest = 0.0
    for side, shift, colour in (("a", -0.17, PALE), ("b", 0.17, DARK)):
        found = {at: pair[side] for at, pair in enumerate(pairs)}
        trials = {at: Window("", x) for at, x in found.items() if x and "throughput" in x}
        heights = [trial.qps for trial in trials.values()]
        colours = [RED if trial.flaw else colour for trial in trials.values()]
        speed.bar([at + shift for at in trials], heights, 0.32, color=colours)
        highest = max([highest, *heights])
    from_zero(speed, "y", highest)
    for axes, key, prefix, limit in (
        (gain, "ratio", "", 1 + comparison["min_gain"]),
        (latency, "p99_ratio", "p99_", comparison["max_p99_ratio"]),
    ):
        ratios = {at: pair[key] for at, pair in enumerate(pairs) if pair[key]}
        if ratios:
            axes.axhspan(*comparison[f"{prefix}interval"], color=PALE, alpha=0.6, linewidth=0)
            axes.axhline(comparison[f"{prefix}median_ratio"], color=MID)
        axes.axhline(limit, color=INK, linewidth=0.9, linestyle=_LIMIT_LINE)
        axes.plot([*ratios], [*ratios.values()], "o", color=DARK, clip_on=False)
        from_zero(axes, "y", max([limit, *ratios.values()]))
    for axes in (speed, gain, latency):
        _tick_each(axes, [str(pair["number"]) for pair in pairs])
    latency.set_xlabel("Pair")
    return inline(speed, "The trials and ratios of each pair")
