import csv
import time
from contextlib import closing
from datetime import datetime
from types import SimpleNamespace

import pytest

from coordinator.evidence.side_files import IntervalFile, Second, read_seconds
from coordinator.run.figures import latency_of
from coordinator.run.run_files import RunFiles
from shared.protocol.latency import Histogram


@pytest.mark.parametrize("thousands", [1, 41])
def test_each_percentile_is_the_value_at_its_rank(thousands):
    counts = {1: 500, 2: 400, 4: 50, 8: 40, 16: 9, 32: 1}
    histogram = Histogram.of([ms / 1000 for ms, n in counts.items() for _ in range(n * thousands)])
    found = latency_of(histogram)
    figures = found.p50, found.p90, found.p95, found.p99, found.p999, found.max
    assert figures == pytest.approx(tuple(counts), rel=0.01)
    assert latency_of(Histogram()).p999 is None


def test_the_last_column_is_the_start_of_the_second_in_utc(tmp_path):
    path, seconds = tmp_path / "intervals.csv", [Second(1, 0), Second(1, 1)]
    with closing(IntervalFile(path)) as file:
        file.add_seconds(seconds, 86399.25)
    lines = path.read_bytes().splitlines(keepends=True)
    assert [line.decode().strip().split(",")[-1] for line in lines] == [
        *("time", "1970-01-01T23:59:59.250Z", "1970-01-02T00:00:00.250Z")
    ]
    assert list(read_seconds(lines, path.name, ())) == seconds


def test_a_window_is_placed_by_the_wall_clock_after_its_warm_up(tmp_path):
    files = RunFiles(tmp_path)
    window = SimpleNamespace(
        plan=SimpleNamespace(warmup_s=30),
        measurement=SimpleNamespace(measured=[Second(1, 0)], unwritten=[]),
        elapsed_s=lambda: 130,
    )
    before = time.time()
    files.write_seconds(window)
    window.measurement.measured.append(Second(1, 1))
    files.write_seconds(window)
    files.close()
    rows = csv.DictReader((tmp_path / "intervals.csv").read_text().splitlines())
    first, second = (datetime.fromisoformat(row["time"]).timestamp() for row in rows)
    assert before - 0.001 <= first + 100 <= time.time()
    assert second - first == pytest.approx(1)
