"""Writes a run's rows for each second, as its windows go."""

import time
from collections.abc import Collection
from contextlib import closing
from pathlib import Path

from coordinator.evidence.receipt import INTERVALS
from coordinator.evidence.side_files import IntervalFile, SideFiles
from coordinator.run.window_state import WindowState


class RunFiles:
    def __init__(self, folder: Path, queries: Collection[str] = ()) -> None:
        self.side = SideFiles(folder)
        self.unix_start_s = 0.0  # Of the present window's second 0.
        self._folder, self._queries = folder, queries
        self._intervals: IntervalFile | None = None
        self._seconds_written = 0

    def next_window(self) -> None:
        self._seconds_written = 0

    def write_seconds(self, window: WindowState) -> None:
        self._intervals = self._intervals or IntervalFile(self._folder / INTERVALS, self._queries)
        measurement = window.measurement
        seconds, by_type = measurement.measured[self._seconds_written :], measurement.unwritten[:]
        if not self._seconds_written:
            # By the wall clock, as a server's graphs are. Run time starts ahead of the set-up.
            measured_s = (window.elapsed_s() or 0) - window.plan.warmup_s
            self.unix_start_s = time.time() - measured_s
        self._seconds_written += len(seconds)
        del measurement.unwritten[: len(by_type)]
        self._intervals.add_seconds(seconds, self.unix_start_s)
        self.side.add_type_seconds(by_type, self.unix_start_s)

    def close(self) -> None:
        with closing(self.side):
            if self._intervals:
                self._intervals.close()
