import pytest

from coordinator.analysis.journal.causality import judge_causality
from coordinator.analysis.journal.replay import Replay
from coordinator.evidence.codec import decode, document_of, event_from
from coordinator.evidence.window import RangeAccount, TradeHistories
from shared.protocol.leases import LeaseKind
from shared.workload.counters import Bound, WorkloadCounter
from tests.support.receipts import window_opened


def lease(kind, start, stop, epoch, event="lease_granted", worker="w1", **more):
    return dict(event=event, worker=worker, kind=kind, start=start, stop=stop, epoch=epoch, **more)


def done(kind, start, stop, epoch, used=None):
    used = stop - start if used is None else used
    return [
        lease(kind, start, stop, epoch),
        lease(kind, start, stop, epoch, "lease_finished", used=used),
    ]


OPENING = [
    {"event": "worker_joined", "worker": "w1", "host": "host", "pid": 1},
    document_of(window_opened(first_trade_id=500, origin_ms=1_000_000)),
    *done("ce_tokens", 0, 890, 1, used=800),
    *done("trade_ids", 500, 600, 2, used=90),
]
ROTATION = [entry for step in range(12) for entry in done("dm_step", step, step + 1, 10 + step)]
CLEANUP = [
    {"event": "phase_began", "phase": "cleanup", "elapsed_s": 60},
    *done("trade_cleanup", 500, 600, 30),
]
HONEST = [*OPENING, *ROTATION, *CLEANUP, {"event": "window_closed", "window": 1}]
FACTS = {
    WorkloadCounter.TOKENS_CONSUMED: 800,
    WorkloadCounter.TOKENS_HANDLED: 800,
    WorkloadCounter.ORDERS_COMMITTED: 89,
    WorkloadCounter.ORDERS_TRIGGERED: 10,
    WorkloadCounter.ORDERS_SENT: 99,
    WorkloadCounter.ORDERS_RECEIVED: 99,
    WorkloadCounter.RESULTS_SENT: 64,
    WorkloadCounter.FEEDS_SENT: 6,
}
HISTORY = {
    "trades": 89,
    "paths": {"SBMT>CMPT": 54, "PNDG>SBMT>CMPT": 10, "PNDG>SBMT>CNCL": 25},
    "out_of_order": 0,
    "first_ms": 1_000_010,
    "last_ms": 1_060_020,
    "cancelled_buys": {"count": 12, "first_ms": 1_060_010},
}


def replayed(entries):
    replay = Replay()
    for entry in entries:
        replay.feed(event_from(entry))
    return replay


def broken_rules(journal=HONEST, facts=None, history=None):
    counts = FACTS | (facts or {})
    bounds = {fact: Bound.exactly(counts.get(fact, 0)) for fact in WorkloadCounter}
    histories = decode(HISTORY | (history or {}), TradeHistories)
    rules = judge_causality(replayed(journal).windows[0], bounds, histories)
    assert len(rules) == 6
    return [rule.name for rule in rules if not rule.passed]


def test_an_honest_journal_accounts_for_every_token():
    replay = replayed(HONEST)
    assert replay.problems == []
    assert replay.windows[0].accounts[LeaseKind.CE_TOKENS] == RangeAccount(1, 890, 800, 90, 0)
    assert broken_rules() == []


@pytest.mark.parametrize(
    ("entries", "complaint"),
    [
        ([lease("mee_shard", 0, 1, 3), lease("mee_shard", 0, 1, 4)], "overlaps"),
        ([lease("mee_shard", n, n + 1, 3 + k) for k, n in enumerate((5, 0, 5))], "overlaps"),
        ([lease("ce_tokens", 800, 900, 3)], "repeats or skips"),
        ([lease("ce_tokens", 890, 900, 2)], "new epoch"),
        ([lease("ce_tokens", 890, 900, 3, worker="w2")], "not live"),
        ([lease("ce_tokens", 890, 900, 3), {"event": "window_closed", "window": 1}], "never ended"),
        ([lease("ce_tokens", 890, 900, 3, "lease_finished", used=0)], "no such lease"),
        (done("ce_tokens", 890, 900, 3, used=11), "reports 11 used"),
        ([OPENING[1], lease("trade_ids", 500, 600, 3)], "repeats or skips"),
        (
            [
                lease("mee_shard", 0, 1, 3),
                {"event": "worker_expelled", "worker": "w1", "reason": "silent"},
                lease("mee_shard", 0, 1, 3, "lease_requeued"),
            ],
            "before its holder was fenced",
        ),
    ],
)
def test_an_unsound_journal_is_named(entries, complaint):
    [problem] = replayed([*OPENING, *entries]).problems
    assert complaint in problem


@pytest.mark.parametrize(
    ("spoiled", "rule"),
    [
        ({"facts": {WorkloadCounter.TOKENS_HANDLED: 801}}, "token_before_brokerage"),
        (
            {"facts": {WorkloadCounter.TOKENS_HANDLED: 801, WorkloadCounter.TOKENS_CONSUMED: 801}},
            "token_before_brokerage",
        ),
        ({"facts": {WorkloadCounter.ORDERS_SENT: 100}}, "commit_before_send_to_market"),
        ({"facts": {WorkloadCounter.ORDERS_RECEIVED: 100}}, "commit_before_send_to_market"),
        ({"facts": {WorkloadCounter.RESULTS_SENT: 100}}, "send_to_market_before_trade_result"),
        ({"history": {"paths": {"PNDG>CMPT": 1}}}, "send_to_market_before_trade_result"),
        ({"history": {"out_of_order": 1}}, "send_to_market_before_trade_result"),
        ({"facts": {WorkloadCounter.FEEDS_SENT: 7}}, "ticker_before_market_feed"),
        ({"history": {"paths": {"PNDG>SBMT>CMPT": 11}}}, "ticker_before_market_feed"),
        (
            {
                "journal": [
                    *OPENING,
                    *ROTATION[:1],
                    ROTATION[2],
                    ROTATION[1],
                    *ROTATION[3:],
                    *CLEANUP,
                ]
            },
            "one_dm_step_at_a_time",
        ),
        (
            {"journal": [*OPENING, *ROTATION[:-2], *CLEANUP, *ROTATION[-2:]]},
            "cleanup_after_rotation",
        ),
        (
            {"journal": [*OPENING, *ROTATION, CLEANUP[0], *done("trade_cleanup", 500, 599, 30)]},
            "cleanup_after_rotation",
        ),
        (
            {"history": {"cancelled_buys": {"count": 12, "first_ms": 1_050_000}}},
            "cleanup_after_rotation",
        ),
    ],
)
def test_each_rule_of_causality_can_fail(spoiled, rule):
    assert broken_rules(**spoiled) == [rule]
