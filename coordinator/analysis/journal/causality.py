"""The six rules of causality, each shown from the journal, the workers' counts and the history."""

from collections.abc import Mapping

from coordinator.analysis.journal.replay import WindowRecord
from coordinator.evidence.values import CheckResult
from coordinator.evidence.window import TradeHistories
from shared.protocol.leases import LeaseKind
from shared.workload.counters import Bound, WorkloadCounter

CLOCK_SLACK_MS = 1000  # A worker's run time is off by at most half a renewal's round trip.


def judge_causality(
    record: WindowRecord, counters: Mapping[WorkloadCounter, Bound], history: TradeHistories
) -> list[CheckResult]:
    if not record.opened.writes:
        return [_tokens(record, counters)]  # The others are about orders and maintenance.
    return [
        _tokens(record, counters),
        _orders(counters),
        _results(counters, history),
        _feeds(counters, history),
        _maintenance(record),
        _cleanup(record, history),
    ]


def _at_most(small: Bound, large: Bound) -> bool:
    return large.high is None or small.low <= large.high


def _agree(one: Bound, other: Bound) -> bool:
    return _at_most(one, other) and _at_most(other, one)


def _tokens(record: WindowRecord, counters: Mapping[WorkloadCounter, Bound]) -> CheckResult:
    account = record.accounts[LeaseKind.CE_TOKENS]
    leased = Bound(account.used, account.used + account.written_off)
    consumed = counters[WorkloadCounter.TOKENS_CONSUMED]
    handled = counters[WorkloadCounter.TOKENS_HANDLED]
    return CheckResult(
        "token_before_brokerage",
        _agree(leased, consumed) and _agree(consumed, handled),
        f"Leases account for {leased} tokens; {consumed} were consumed and {handled} handled.",
    )


def _orders(counters: Mapping[WorkloadCounter, Bound]) -> CheckResult:
    committed = (
        counters[WorkloadCounter.ORDERS_COMMITTED] + counters[WorkloadCounter.ORDERS_TRIGGERED]
    )
    sent = counters[WorkloadCounter.ORDERS_SENT]
    received = counters[WorkloadCounter.ORDERS_RECEIVED]
    return CheckResult(
        "commit_before_send_to_market",
        _agree(sent, committed) and _at_most(received, sent),
        f"{committed} orders were committed or triggered, {sent} sent and {received} received.",
    )


def _results(counters: Mapping[WorkloadCounter, Bound], history: TradeHistories) -> CheckResult:
    known = counters[WorkloadCounter.ORDERS_RECEIVED] + counters[WorkloadCounter.ORDERS_SWEPT]
    results = counters[WorkloadCounter.RESULTS_SENT]
    unsubmitted = sum(trades for path, trades in history.paths.items() if "SBMT" not in path)
    return CheckResult(
        "send_to_market_before_trade_result",
        _at_most(results, known) and not unsubmitted and not history.out_of_order,
        f"The market knew {known} orders and sent {results} results. Of {history.trades:,} "
        f"histories, {unsubmitted:,} lack a submission and {history.out_of_order:,} are out "
        "of order.",
    )


def _feeds(counters: Mapping[WorkloadCounter, Bound], history: TradeHistories) -> CheckResult:
    results, feeds = counters[WorkloadCounter.RESULTS_SENT], counters[WorkloadCounter.FEEDS_SENT]
    triggered = counters[WorkloadCounter.ORDERS_TRIGGERED]
    filled_limits = Bound.exactly(history.paths.get("PNDG>SBMT>CMPT", 0))
    return CheckResult(
        "ticker_before_market_feed",
        _at_most(Bound.exactly(10 * feeds.low), results) and _at_most(filled_limits, triggered),
        f"{results} results put two entries each on the ticker, for {feeds} feeds of twenty. "
        f"They triggered {triggered} limit orders, and the history shows {filled_limits} filled.",
    )


def _maintenance(record: WindowRecord) -> CheckResult:
    granted, acknowledged = record.accounts[LeaseKind.DM_STEP].granted, record.dm_acknowledged
    ending = "ending with" if record.rotation_complete else "without"
    summary = f"{granted} steps were granted and {len(acknowledged)} acknowledged"
    return CheckResult(
        "one_dm_step_at_a_time",
        record.rotation_complete and not record.dm_problems,
        " ".join([f"{summary}, {ending} a whole rotation.", *record.dm_problems[:3]]),
    )


def _cleanup(record: WindowRecord, history: TradeHistories) -> CheckResult:
    problems = record.cleanup_problems[:3]
    if not record.cleaned_all:
        problems.append("Its ranges do not cover the window's trade ids exactly.")
    began_s, first_ms = record.phases.get("cleanup"), history.cancelled_buys.first_ms
    if began_s is None:
        problems.append("It never began.")
    elif first_ms and first_ms < record.opened.origin_ms + began_s * 1000 - CLOCK_SLACK_MS:
        problems.append("The history has a buy that was cancelled before it began.")
    summary = f"Trade-Cleanup did {len(record.cleaned)} ranges, from run time {began_s} s."
    return CheckResult("cleanup_after_rotation", not problems, " ".join([summary, *problems]))
