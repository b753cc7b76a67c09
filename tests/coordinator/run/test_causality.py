import pytest

from coordinator.fleet.replay import RangeAccount, WindowRecord
from coordinator.run.causality import judge_causality
from shared.facts import Bound, Fact
from shared.leases import LeaseKind

ORIGIN_MS = 1_000_000
COUNTS = {
    Fact.TOKENS_CONSUMED: 890,
    Fact.TOKENS_HANDLED: 890,
    Fact.ORDERS_COMMITTED: 100,
    Fact.ORDERS_TRIGGERED: 10,
    Fact.ORDERS_SENT: 110,
    Fact.ORDERS_RECEIVED: 110,
    Fact.RESULTS_SENT: 70,
    Fact.FEEDS_SENT: 7,
}


def broken_rules(facts=None, history=None, **changes):
    record = WindowRecord(
        {"first_trade_id": 5000, "origin_ms": ORIGIN_MS},
        next_start={LeaseKind.DM_STEP: 12, LeaseKind.TRADE_IDS: 7000},
        phases={"cleanup": 20.0},
        dm_acknowledged=list(range(12)),
        cleaned=[(5000, 6000), (6000, 7000)],
    )
    record.accounts[LeaseKind.CE_TOKENS] = RangeAccount(1, 1780, used=890, returned=890)
    for name, value in changes.items():
        setattr(record, name, value)
    counted = {fact: Bound.exactly((COUNTS | (facts or {})).get(fact, 0)) for fact in Fact}
    seen = {
        "trades": 100,
        "paths": {"SBMT>CMPT": 60, "PNDG>SBMT>CMPT": 10, "PNDG>SBMT>CNCL": 30},
        "out_of_order": 0,
        "cancelled_buys": {"first_ms": ORIGIN_MS + 20_100},
    }
    rules = judge_causality(record, counted, seen | (history or {}))
    assert len(rules) == 6
    return [rule.name for rule in rules if not rule.passed]


def test_a_sound_window_breaks_no_rule():
    assert broken_rules() == []


@pytest.mark.parametrize(
    ("spoil", "rule"),
    [
        ({"facts": {Fact.TOKENS_HANDLED: 891}}, "token_before_brokerage"),
        ({"facts": {Fact.TOKENS_CONSUMED: 9, Fact.TOKENS_HANDLED: 9}}, "token_before_brokerage"),
        ({"facts": {Fact.ORDERS_SENT: 111}}, "commit_before_send_to_market"),
        ({"facts": {Fact.ORDERS_RECEIVED: 111}}, "commit_before_send_to_market"),
        ({"facts": {Fact.RESULTS_SENT: 111}}, "send_to_market_before_trade_result"),
        ({"history": {"paths": {"PNDG>CMPT": 1}}}, "send_to_market_before_trade_result"),
        ({"history": {"out_of_order": 1}}, "send_to_market_before_trade_result"),
        ({"facts": {Fact.FEEDS_SENT: 8}}, "ticker_before_market_feed"),
        ({"history": {"paths": {"PNDG>SBMT>CMPT": 11}}}, "ticker_before_market_feed"),
        ({"dm_acknowledged": list(range(11))}, "one_dm_step_at_a_time"),
        ({"dm_problems": ["Two at once."]}, "one_dm_step_at_a_time"),
        ({"cleaned": [(5000, 6000)]}, "cleanup_after_rotation"),
        ({"cleanup_problems": ["Too early."]}, "cleanup_after_rotation"),
        ({"phases": {}}, "cleanup_after_rotation"),
        ({"history": {"cancelled_buys": {"first_ms": ORIGIN_MS}}}, "cleanup_after_rotation"),
    ],
)
def test_each_rule_objects_to_its_own_fault(spoil, rule):
    assert broken_rules(**spoil) == [rule]
