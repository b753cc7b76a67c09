from types import SimpleNamespace

import pytest

from coordinator.engines.tidb.statistics import TidbStatistics
from coordinator.targets import ownership
from shared.base.errors import Failure
from shared.db.connections import connect
from tests.coordinator.engines.tidb.bench import ROWS
from tests.standins.tidb import Fault

COUNTS = {table: len(rows) for table, rows in ROWS.items()} | {"trade_request": 0}


def loaded(bench):
    bench.publish().load()
    ownership.create_tables(bench.target, bench.env.attempt, ["trade_request"])
    return bench


def verdicts(bench, analyze=COUNTS, patience_s=0, counts=COUNTS):
    statistics = TidbStatistics(patience_s)
    with connect(bench.endpoint) as connection:
        for table in analyze:
            statistics.analyze(connection, table)
        return statistics.validate(connection, counts)


def test_analyzed_tables_and_the_empty_one_are_valid(tidb, bench_on):
    found = verdicts(loaded(bench_on(tidb)), patience_s=60)
    assert {table: (x.valid, x.row_count) for table, x in found.items()} == {
        table: (True, count) for table, count in COUNTS.items()
    }
    assert {"in_id", "i_in_name", "i_in_sc_id"} <= set(found["industry"].detail.histograms)


@pytest.fixture
def clock(monkeypatch):
    """The statistics' own time, in which a pause is ten times as long and takes none."""
    clock = SimpleNamespace(now_s=0)
    clock.monotonic = lambda: clock.now_s
    clock.sleep = lambda seconds: setattr(clock, "now_s", clock.now_s + 10 * seconds)
    monkeypatch.setattr("coordinator.engines.tidb.statistics.time", clock)
    monkeypatch.setattr("shared.base.waiting.time", clock)
    return clock


def verdict_on_sector(bench):
    statistics = TidbStatistics()
    with connect(bench.endpoint) as connection:
        statistics.analyze(connection, "sector")
        return statistics.validate(connection, {"sector": COUNTS["sector"]})["sector"]


def test_analyze_waits_two_minutes_for_a_count_that_would_double_its_own(standin, bench_on, clock):
    standin.play.counts_are_late = lambda: clock.now_s <= 120
    assert verdict_on_sector(loaded(bench_on(standin))).valid
    assert standin.statistics.history == ["sector"]


def test_a_doubled_count_is_analyzed_once_more(standin, bench_on, clock):
    standin.play.counts_are_late = lambda: not standin.statistics.history
    assert verdict_on_sector(loaded(bench_on(standin))).valid
    assert standin.statistics.history == ["sector", "sector"]


def test_a_count_that_stays_wrong_is_not_valid(standin, bench_on, clock):
    standin.play.counts_are_late = lambda: True
    assert "count 14 rows, but it holds 7" in verdict_on_sector(loaded(bench_on(standin))).problem
    assert standin.statistics.history == ["sector", "sector"]


def test_a_failed_analyze_is_tried_three_times_in_all(standin, bench_on, clock):
    bench, deadlock = loaded(bench_on(standin)), Fault("^ANALYZE", 1213, "Deadlock found")
    standin.play.faults = [deadlock] * 2
    assert verdict_on_sector(bench).valid
    standin.play.faults = [deadlock] * 3
    with pytest.raises(Failure, match="could not analyze sector: Deadlock found"):
        verdict_on_sector(bench)


def test_a_health_of_100_without_histograms_is_not_valid(standin, bench_on):
    standin.play.no_histograms = True
    found = verdicts(loaded(bench_on(standin)))
    assert [table for table, x in found.items() if x.valid] == ["trade_request"]
    assert found["sector"].detail.healthy == 100
    assert "no histogram for i_sc_name, sc_id" in found["sector"].problem


def test_an_import_alone_is_not_valid(standin, bench_on):
    found = verdicts(loaded(bench_on(standin)), analyze=["sector"])
    assert [table for table, x in found.items() if x.valid] == ["sector", "trade_request"]


def test_an_index_added_after_analyze_is_not_valid(standin, bench_on):
    bench = loaded(bench_on(standin))
    bench.sql("ALTER TABLE industry DROP INDEX i_in_name")
    verdicts(bench)
    bench.sql("ALTER TABLE industry ADD INDEX i_in_name (in_name)")
    assert "no histogram for i_in_name." in verdicts(bench, analyze=[])["industry"].problem


def test_another_row_count_is_not_valid(standin, bench_on):
    found = verdicts(loaded(bench_on(standin)), counts={"industry": 4, "sector": 0})
    assert "count 3 rows, but it holds 4" in found["industry"].problem
    assert not found["sector"].valid


def test_rows_that_changed_since_analyze_lower_the_health(standin, bench_on):
    standin.play.modified_rows = 1
    found = verdicts(loaded(bench_on(standin)))
    assert "have a health of 85, not 100" in found["sector"].problem
