"""The six rules of causality, each shown from the journal, the workers' counts and the history."""

from collections.abc import Mapping
from typing import Any

from coordinator.audit.checks import CheckResult
from coordinator.fleet.replay import WindowRecord
from shared.facts import Bound, Fact
from shared.leases import LeaseKind

CLOCK_SLACK_MS = 1000  # A worker's run time is off by at most half a renewal's round trip.


def judge_causality(
    record: WindowRecord, facts: Mapping[Fact, Bound], history: Mapping[str, Any]
) -> list[CheckResult]:
    return [
        _tokens(record, facts),
        _orders(facts),
        _results(facts, history),
        _feeds(facts, history),
        _maintenance(record),
        _cleanup(record, history),
    ]


def _at_most(small: Bound, large: Bound) -> bool:
    return large.high is None or small.low <= large.high


def _agree(one: Bound, other: Bound) -> bool:
    return _at_most(one, other) and _at_most(other, one)


def _tokens(record: WindowRecord, facts: Mapping[Fact, Bound]) -> CheckResult:
    account = record.accounts[LeaseKind.CE_TOKENS]
    leased = Bound(account.used, account.used + account.written_off)
    consumed, handled = facts[Fact.TOKENS_CONSUMED], facts[Fact.TOKENS_HANDLED]
    return CheckResult(
        "token_before_brokerage",
        _agree(leased, consumed) and _agree(consumed, handled),
        f"Leases account for {leased} tokens; {consumed} were consumed and {handled} handled.",
    )


def _orders(facts: Mapping[Fact, Bound]) -> CheckResult:
    committed = facts[Fact.ORDERS_COMMITTED] + facts[Fact.ORDERS_TRIGGERED]
    sent, received = facts[Fact.ORDERS_SENT], facts[Fact.ORDERS_RECEIVED]
    return CheckResult(
        "commit_before_send_to_market",
        _agree(sent, committed) and _at_most(received, sent),
        f"{committed} orders were committed or triggered, {sent} sent and {received} received.",
    )


def _results(facts: Mapping[Fact, Bound], history: Mapping[str, Any]) -> CheckResult:
    known = facts[Fact.ORDERS_RECEIVED] + facts[Fact.ORDERS_SWEPT]
    results = facts[Fact.RESULTS_SENT]
    unsubmitted = sum(trades for path, trades in history["paths"].items() if "SBMT" not in path)
    return CheckResult(
        "send_to_market_before_trade_result",
        _at_most(results, known) and not unsubmitted and not history["out_of_order"],
        f"The market knew {known} orders and sent {results} results. Of {history['trades']:,} "
        f"histories, {unsubmitted:,} lack a submission and {history['out_of_order']:,} are out "
        "of order.",
    )


def _feeds(facts: Mapping[Fact, Bound], history: Mapping[str, Any]) -> CheckResult:
    results, feeds = facts[Fact.RESULTS_SENT], facts[Fact.FEEDS_SENT]
    triggered = facts[Fact.ORDERS_TRIGGERED]
    filled_limits = Bound.exactly(history["paths"].get("PNDG>SBMT>CMPT", 0))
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


def _cleanup(record: WindowRecord, history: Mapping[str, Any]) -> CheckResult:
    problems = record.cleanup_problems[:3]
    if not record.cleaned_all:
        problems.append("Its ranges do not cover the window's trade ids exactly.")
    began_s, first_ms = record.phases.get("cleanup"), history["cancelled_buys"]["first_ms"]
    if began_s is None:
        problems.append("It never began.")
    elif first_ms and first_ms < record.opened["origin_ms"] + began_s * 1000 - CLOCK_SLACK_MS:
        problems.append("The history has a buy that was cancelled before it began.")
    summary = f"Trade-Cleanup did {len(record.cleaned)} ranges, from run time {began_s} s."
    return CheckResult("cleanup_after_rotation", not problems, " ".join([summary, *problems]))
