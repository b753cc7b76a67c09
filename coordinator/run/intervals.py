"""intervals.csv: a row for each measured second, from which any rate can be worked out again."""

import csv
import io
from collections.abc import Iterable
from pathlib import Path

from coordinator.evidence.files import write_text
from coordinator.run.measurement import Second
from shared.workload.families import Family

COLUMNS = (
    "window", "second", "statements", "transactions", "retries", "errors", "p50_ms", "p99_ms",
    "max_ms", "outage", "workers", "mee_backlog", "worker_cpu_seconds", *Family,
)  # fmt: skip


class IntervalFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._text = io.StringIO()
        self._rows = csv.writer(self._text, lineterminator="\n")
        self._rows.writerow(COLUMNS)

    def add(self, window: int, seconds: Iterable[Second]) -> None:
        for each in seconds:
            work = each.statements, each.transactions, each.retries, each.errors
            latency = each.p50_ms, each.p99_ms, each.max_ms
            fleet = int(each.outage), each.workers, each.backlog, round(each.cpu_s, 4)
            self._rows.writerow(
                (window, each.second, *work, *latency, *fleet, *each.counts.values())
            )
        write_text(self.path, self._text.getvalue())
