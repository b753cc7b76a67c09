"""Charts along a run's timeline: its throughput and latency, and the server's readings."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import groupby
from statistics import fmean
from typing import TypeVar

from coordinator.evidence.hosts import HostSecond
from coordinator.evidence.observation import ServerSecond
from coordinator.report.charts import chart
from coordinator.report.charts.chart import Axis, Box, Chart, Flag, Line, Panel, Step
from coordinator.report.charts.timeline import Timeline
from coordinator.report.evidence import Evidence
from coordinator.report.machines import hosts_of

MOST_MARKED = 40
MOST_IN_FULL = 10
_BREAK = 0, 0, None  # No line joins two windows.

Figure = Callable[[ServerSecond], float | None]
Row = TypeVar("Row", ServerSecond, HostSecond)


def _rate(name: str, scale: float = 1) -> Figure:
    return lambda row: None if (rate := row.per_second(name)) is None else scale * rate


def _level(name: str, scale: float = 1) -> Callable[[ServerSecond | HostSecond], float | None]:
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
    "Cache misses a second": {"": _rate("buffer_pool_misses")},
    "Log writes and flushes a second": {
        "writes": _rate("redo_writes"),
        "flushes": _rate("flushes"),
    },
    "CPU, % of the machine": {"server": _server_cpu, "all": _level("host_cpu_share", 100)},
    "Replica lag, s": {"": _level("replica_lag_s")},
}

# By title: a figure, and the highest value at which its panel is left out.
HOST_PANELS = {
    "CPU, %": (_level("cpu_share", 100), 0),
    "CPU stolen by the hypervisor, %": (_level("steal_share", 100), 2),
    "Disk busy, %": (_level("disk_busy_share", 100), 2),
    "Disk latency, ms": (_level("disk_latency_ms"), 0),
    "Network, M a second": (_level("network_bytes_per_s", 2**-20), 0.01),
    "Memory in use, %": (_level("memory_share", 100), 0),
}
_HOST_STYLES = ("dark", "amber", "mid", "red")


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
            chart.stepped(style, _steps(evidence.server_seconds, line, figures[name]), name)
            for name, style in zip(figures, ("dark", "amber", "red"), strict=False)
        ]
        if any(each.highest for each in lines):
            drawn[title] = lines
    return _stacked(line, "The server's activity over time", drawn)


def host_load(evidence: Evidence, line: Timeline) -> Chart:
    """The busiest machines have a line each, and any others share one."""
    hosts = hosts_of(each.result for each in evidence.windows)
    hosts.sort(key=lambda each: -max(each.cpu_share or 0, each.disk_busy_share or 0))
    addresses = [each.address for each in hosts]
    groups = {(style, x): {x} for style, x in zip(_HOST_STYLES, addresses, strict=False)}
    if others := set(addresses[len(groups) :]):
        groups["pale", "highest of the others"] = others
    rows = {
        key: {n: [x for x in xs if x.address in group] for n, xs in evidence.host_seconds.items()}
        for key, group in groups.items()
    }
    drawn = {"Statements a second": [_series(line, "mean_qps", "dark")]}
    for title, (figure, trifle) in HOST_PANELS.items():
        lines = [
            chart.stepped(style, _steps(of_group, line, figure), name if hosts[1:] else "")
            for (style, name), of_group in rows.items()
        ]
        if any(each.highest > trifle for each in lines):
            drawn[title] = lines
    return _stacked(line, "The load of the servers' machines over time", drawn)


def _stacked(line: Timeline, description: str, drawn: Mapping[str, Sequence[Line]]) -> Chart:
    panels = []
    for title, lines in drawn.items():
        y = chart.from_zero(90 if "%" in title else max(each.highest for each in lines), 3)
        panels.append(Panel(title, _time_axis(line), y, lines, height_em=6))
    return _marked(line, description, panels)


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
    if any("(" in label for label in labels.values()):  # The names of a sweep's cells are long.
        return _time_axis(line)
    if len(labels) > MOST_IN_FULL:
        labels = {at_s: "".join(label.split()[1:]) for at_s, label in labels.items()}
    return Axis(0, line.length_s, labels) if len(labels) > 1 else _time_axis(line)


def _series(line: Timeline, figure: str, style: str, name: str = "") -> Line:
    steps: list[Step] = []
    for _, points in line.windows:
        steps += *((x.start_s, x.end_s, getattr(x, figure)) for x in points), _BREAK
    return chart.stepped(style, steps, name)


def _steps(
    rows: Mapping[int, Sequence[Row]], line: Timeline, figure: Callable[[Row], float | None]
) -> Iterator[Step]:
    """Of several addresses, the highest stands."""
    for window, points in line.windows:
        by_second: dict[int, dict[str, float]] = defaultdict(dict)
        for row in rows.get(window.result.window, ()):
            if (value := figure(row)) is not None:
                for second in range(max(0, row.second + 1 - round(row.seconds)), row.second + 1):
                    by_second[second][row.address] = value
        steps = groupby(sorted(by_second), lambda second: second // line.step_s)
        means = {n: fmean(max(by_second[x].values()) for x in xs) for n, xs in steps}
        yield from ((x.start_s, x.end_s, means.get(n)) for n, x in enumerate(points))
        yield _BREAK
