"""The server's readings on the timeline's axis, thinned as the timeline is."""

from collections import defaultdict
from collections.abc import Callable
from itertools import groupby
from math import nan
from typing import NamedTuple

from coordinator.evidence.observation import ServerSecond
from coordinator.report.evidence import Evidence
from coordinator.report.timeline import Timeline

Figure = Callable[[ServerSecond], float | None]


class Panel(NamedTuple):
    title: str
    figures: dict[str, Figure]  # By their legend.


def _rate(name: str, scale: float = 1) -> Figure:
    def figure(row: ServerSecond) -> float | None:
        count = getattr(row, name)
        return None if count is None or not row.seconds else scale * count / row.seconds

    return figure


def _level(name: str, scale: float = 1) -> Figure:
    return lambda row: None if (value := getattr(row, name)) is None else scale * value


def _server_cpu(row: ServerSecond) -> float | None:
    return _rate("server_cpu_ms", 0.1 / row.host_cores)(row) if row.host_cores else None


PANELS = (
    Panel(
        "Statements under way",
        {
            "tipoc's": _level("own_running"),
            "other clients'": _level("other_running"),
            "waiting for a lock": _level("lock_waiting"),
        },
    ),
    Panel("Rows read a second, thousands", {"rows": _rate("rows_read", 0.001)}),
    Panel("Buffer pool misses a second", {"misses": _rate("buffer_pool_misses")}),
    Panel(
        "Log writes and flushes a second",
        {"writes": _rate("redo_writes"), "flushes": _rate("flushes")},
    ),
    Panel("CPU, % of the machine", {"server": _server_cpu, "all": _level("host_cpu_share", 100)}),
    Panel("Replica lag, s", {"lag": _level("replica_lag_s")}),
)


def series_of(
    evidence: Evidence, line: Timeline, figure: Figure
) -> tuple[list[float], list[float]]:
    """Times and values, broken between windows. Of several addresses, the highest stands."""
    times: list[float] = []
    values: list[float] = []
    for window, points in line.windows:
        by_second: dict[int, dict[str, float]] = defaultdict(dict)
        for row in evidence.server_seconds.get(window.result.window, ()):
            if (value := figure(row)) is not None:
                for second in range(max(0, row.second + 1 - round(row.seconds)), row.second + 1):
                    by_second[second][row.address] = value
        steps = groupby(sorted(by_second), lambda second: second // line.step_s)
        found = {n: [max(by_second[x].values()) for x in xs] for n, xs in steps}
        for number, point in enumerate(points):
            seconds = found.get(number, [nan])
            times += point.start_s, point.end_s
            values += [sum(seconds) / len(seconds)] * 2
        times.append(nan)
        values.append(nan)
    return times, values
