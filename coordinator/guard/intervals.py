"""intervals.csv, added up as it is read, since a long run's rows outgrow memory."""

import csv
from collections import Counter, defaultdict
from pathlib import Path

from attrs import Factory, define

from coordinator.evidence.limits import MOST_SECONDS, MOST_WINDOWS, bounded_lines
from coordinator.guard.checks import MALFORMED, Unsound, require
from shared.workload.families import Family

_COUNTS = ("window", "second", "statements", "transactions", "retries", "errors", *Family)
_LATENCIES = ("p50", "p99", "max")


@define
class Seconds:
    """The rows of one window."""

    count: int = 0
    in_order: bool = True
    totals: Counter[str] = Factory(Counter)
    unbalanced: int | None = None  # The first second whose families do not add up.
    # The lowest and highest of each latency, or None if a second with transactions lacks it.
    latency_ms: dict[str, tuple[float, float] | None] = Factory(dict)

    def add(self, counts: dict[str, int], latency_ms: dict[str, float | None]) -> None:
        self.in_order &= counts["second"] == self.count
        self.count += 1
        self.totals.update(counts)
        if self.unbalanced is None and counts["transactions"] != sum(counts[x] for x in Family):
            self.unbalanced = counts["second"]
        for name, value in latency_ms.items() if counts["transactions"] else ():
            if value is not None and (span := self.latency_ms.get(name, (value, value))):
                self.latency_ms[name] = min(span[0], value), max(span[1], value)
            else:
                self.latency_ms[name] = None


def read_intervals(path: Path, name: str) -> dict[int, Seconds]:
    """By window."""
    windows: defaultdict[int, Seconds] = defaultdict(Seconds)
    with path.open("rb") as file:
        lines = (line.decode(errors="replace") for _, line in bounded_lines(file, name))
        rows = csv.DictReader(lines)
        try:
            for row in rows:
                counts = {key: int(row[key]) for key in _COUNTS}
                require(min(counts.values()) >= 0, f"{name} has a negative count.")
                texts = {key: row[f"{key}_ms"] for key in _LATENCIES}
                seconds = windows[counts["window"]]
                seconds.add(counts, {key: float(x) if x else None for key, x in texts.items()})
                if len(windows) > MOST_WINDOWS or seconds.count > MOST_SECONDS:
                    raise Unsound(
                        f"{name} holds more than a run can: {MOST_WINDOWS:,} windows of "
                        f"{MOST_SECONDS:,} seconds."
                    )
        except (csv.Error, *MALFORMED) as error:
            raise Unsound(f"Line {rows.line_num} of {name} is damaged.") from error
    return dict(windows)
