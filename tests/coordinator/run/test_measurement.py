from attrs import evolve

from coordinator.run.tallies.measurement import Measurement
from shared.protocol.latency import Histogram
from shared.protocol.tallies import Interval, TransactionTally
from shared.workload.transaction_types import TransactionType
from tests.coordinator.run.windows import PLAN

STATUS = TransactionType.TRADE_STATUS


def add(measurement, worker, *seconds):
    """One transaction of ten statements in each, beside a backlog of one."""
    for second in seconds:
        tally = TransactionTally(1, 10, latency=Histogram.of([0.001]))
        measurement.add(worker, Interval(second, {STATUS: tally}), backlog=1)


def rows(seconds):
    return [(x.second, x.statements, x.workers, x.mee_backlog) for x in seconds]


def test_a_late_joiners_work_in_a_complete_second_counts_once_in_the_next():
    measurement = Measurement(PLAN)
    add(measurement, "early", 0, 1, 2)
    measurement.settle(2)
    add(measurement, "late", 1, 2)
    measurement.settle(3)
    assert rows(measurement.measured) == [(0, 10, 1, 1), (1, 10, 1, 1), (2, 30, 2, 2)]
    assert measurement.overall().statements == 50
    late = measurement.loads["late"]
    assert (late.seconds, late.transactions) == (1, 2)


def test_seconds_that_nobody_reported_are_measured_as_empty():
    measurement = Measurement(evolve(PLAN, duration_s=4.5))
    add(measurement, "lost", 1)
    add(measurement, "next", 3)
    measurement.settle_all(5)
    assert [x.statements for x in measurement.measured] == [0, 10, 0, 10, 0]
    assert [x.p99_ms is None for x in measurement.measured] == [True, False, True, False, True]
    assert measurement.measured_s == 4.5


def test_a_window_that_broke_early_is_not_padded():
    measurement = Measurement(PLAN)
    add(measurement, "only", 0, 1)
    measurement.settle_all(0)
    assert (measurement.measured_s, measurement.overall().statements) == (2, 20)


def test_totals_leave_out_the_warm_up_the_closeout_and_seconds_still_open():
    measurement = Measurement(evolve(PLAN, warmup_s=1, duration_s=2))
    add(measurement, "only", -1, 0, 1, 2)
    measurement.settle(1)
    assert (measurement.by_type[STATUS].count, measurement.outside[STATUS]) == (1, 1)
    measurement.settle_all(2)
    assert (measurement.by_type[STATUS].count, measurement.outside[STATUS]) == (2, 2)
    assert [x.second for x in measurement.measured] == [0, 1]
