"""Charts along a run's timeline: its throughput and latency, and the server's readings."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import groupby
from statistics import fmean

from coordinator.evidence.observation import ServerSecond
from coordinator.report.charts import chart
from coordinator.report.charts.chart import Axis, Box, Chart, Flag, Line, Panel, Step
from coordinator.report.charts.timeline import Timeline
from coordinator.report.evidence import Evidence

MOST_MARKED = 40
MOST_IN_FULL = 10
_BREAK = 0, 0, None  # No line joins two windows.

Figure = Callable[[ServerSecond], float | None]


def _rate(name: str, scale: float = 1) -> Figure:
    return lambda row: None if (rate := row.per_second(name)) is None else scale * rate


def _level(name: str, scale: float = 1) -> Figure:
    return lambda row: None if (value := getattr(row, name)) is None else scale * value


def _server_cpu(row: ServerSecond) -> float | None:
    return _rate("server_cpu_ms", 0.1 / row.host_cores)(row) if row.host_cores else None


# By title, and then by legend.
SERVER_PANELS: dict[str, dict[str, Figure]] = {
    "Statements under way": {
        "tipoc's": _level("own_running"),
        "other clients'": _level("other_running"),
        "waiting for a lock": _level("lock_waiting"),
    },
    "Rows read a second, thousands": {"": _rate("rows_read", 0.001)},
    "Buffer pool misses a second": {"": _rate("buffer_pool_misses")},
    "Log writes and flushes a second": {
        "writes": _rate("redo_writes"),
        "flushes": _rate("flushes"),
    },
    "CPU, % of the machine": {"server": _server_cpu, "all": _level("host_cpu_share", 100)},
    "Replica lag, s": {"": _level("replica_lag_s")},
}


def speed(line: Timeline) -> Chart:
    series = partial(_series, line)
    speeds = [series("mean_qps", "dark")]
    if line.step_s > 1:
        speeds.append(series("lowest_qps", "pale", "slowest second"))
    latencies = [series("p50_ms", "dark", "p50"), series("p99_ms", "mid", "p99")]
    latencies.append(series("max_ms", "pale", "slowest"))
    above = chart.line_panel("Statements a second", _window_axis(line), *speeds)
    below = chart.line_panel("Latency, ms", _time_axis(line), *latencies)
    return _marked(line, "Throughput and latency over time", [above, below])


def server_activity(evidence: Evidence, line: Timeline) -> Chart:
    """A panel in which nothing happened is left out."""
    drawn = {"Statements a second": [_series(line, "mean_qps", "dark")]}
    for title, figures in SERVER_PANELS.items():
        lines = [
            chart.stepped(style, _server_steps(evidence, line, figures[name]), name)
            for name, style in zip(figures, ("dark", "amber", "red"), strict=False)
        ]
        if any(each.highest for each in lines):
            drawn[title] = lines
    panels = []
    for title, lines in drawn.items():
        y = chart.from_zero(90 if "%" in title else max(each.highest for each in lines), 3)
        panels.append(Panel(title, _time_axis(line), y, lines, height_em=6))
    return _marked(line, "The server's activity over time", panels)


def _marked(line: Timeline, description: str, panels: Sequence[Panel]) -> Chart:
    """Shades every other window, the user's events, the stalls and the outages, and adds flags."""
    points = [point for _, each in line.windows for point in each]
    spans = [Box("window", (xs[0].start_s, xs[-1].end_s)) for _, xs in line.windows[1::2]]
    spans += chart.shaded("event", line.event_spans)
    spans += chart.shaded("stall", ((x.start_s, x.end_s) for x in points if x.stall))
    spans += chart.shaded("outage", ((x.start_s, x.end_s) for x in points if x.outage))
    events = enumerate(line.events[:MOST_MARKED], 1)
    flags = [Flag(x.at_s, number, x.fault) for number, x in events if x.at_s is not None]
    return Chart(description, panels, spans, flags)


def _time_axis(line: Timeline) -> Axis:
    ticks = chart.from_zero(line.length_s, 10).ticks
    within = {at_s: label for at_s, label in ticks.items() if at_s <= line.length_s}
    return Axis(0, line.length_s, within, "Measured time, s")


def _window_axis(line: Timeline) -> Axis:
    labels = {(xs[0].start_s + xs[-1].end_s) / 2: window.label for window, xs in line.windows}
    if len(labels) > MOST_IN_FULL:
        labels = {at_s: "".join(label.split()[1:]) for at_s, label in labels.items()}
    return Axis(0, line.length_s, labels) if len(labels) > 1 else _time_axis(line)


def _series(line: Timeline, figure: str, style: str, name: str = "") -> Line:
    steps: list[Step] = []
    for _, points in line.windows:
        steps += *((x.start_s, x.end_s, getattr(x, figure)) for x in points), _BREAK
    return chart.stepped(style, steps, name)


def _server_steps(evidence: Evidence, line: Timeline, figure: Figure) -> Iterator[Step]:
    """Of several addresses, the highest stands."""
    for window, points in line.windows:
        by_second: dict[int, dict[str, float]] = defaultdict(dict)
        for row in evidence.server_seconds.get(window.result.window, ()):
            if (value := figure(row)) is not None:
                for second in range(max(0, row.second + 1 - round(row.seconds)), row.second + 1):
                    by_second[second][row.address] = value
        steps = groupby(sorted(by_second), lambda second: second // line.step_s)
        means = {n: fmean(max(by_second[x].values()) for x in xs) for n, xs in steps}
        yield from ((x.start_s, x.end_s, means.get(n)) for n, x in enumerate(points))
        yield _BREAK
