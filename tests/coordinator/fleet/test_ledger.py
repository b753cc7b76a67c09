import pytest

from coordinator.fleet.ledger import (
    Ask,
    Effect,
    EffectKind,
    Expel,
    Fenced,
    Finish,
    Join,
    Leave,
    Ledger,
    Offer,
    Open,
    Renewal,
    Tick,
)
from shared.protocol.leases import Lease, LeaseKind

TOKENS, UNITS, DM = LeaseKind.CE_TOKENS, LeaseKind.GENERATION, LeaseKind.DM_STEP


@pytest.fixture
def ledger():
    ledger = Ledger(ttl_s=10)
    for event in (Join("a"), Join("b"), Open(TOKENS, 0), Open(DM, 0), Offer(UNITS, [range(7, 8)])):
        ledger.step(event, 0)
    return ledger


def grant(ledger, worker, kind, size=1):
    [effect] = ledger.step(Ask(worker, kind, size), 0)
    return effect.lease


def test_ranges_follow_one_another_under_rising_epochs(ledger):
    assert grant(ledger, "a", TOKENS, 100) == Lease(TOKENS, 0, 100, "a", 1)
    assert grant(ledger, "b", TOKENS, 50) == Lease(TOKENS, 100, 150, "b", 2)


def test_a_renewal_keeps_a_worker_and_silence_expels_it(ledger):
    ledger.step(Renewal("a"), 9)
    assert ledger.step(Tick(), 9.9) == []
    assert ledger.step(Tick(), 10) == [Effect(EffectKind.EXPELLED, "b", reason="silent for 10 s")]
    assert [effect.worker for effect in ledger.step(Tick(), 19)] == ["a"]


def test_nothing_moves_until_the_expelled_worker_is_fenced(ledger):
    unit, tokens = grant(ledger, "a", UNITS), grant(ledger, "a", TOKENS, 100)
    ledger.step(Expel("a", "gone"), 1)
    assert ledger.step(Ask("b", UNITS), 1) == []
    assert ledger.step(Fenced("a"), 2) == [
        Effect(EffectKind.FENCED, "a"),
        Effect(EffectKind.REQUEUED, "a", unit),
        Effect(EffectKind.WRITTEN_OFF, "a", tokens),
    ]
    assert grant(ledger, "b", UNITS).start == 7
    assert grant(ledger, "b", TOKENS).start == 100


def test_an_expelled_worker_can_do_nothing(ledger):
    unit = grant(ledger, "a", UNITS)
    ledger.step(Expel("a", "gone"), 1)
    for event in (
        Finish("a", unit.epoch, 1),
        Ask("a", TOKENS),
        Renewal("a"),
        Join("a"),
        Leave("a"),
    ):
        assert ledger.step(event, 2) == []
    assert "a" not in ledger.deadlines


def test_a_live_worker_cannot_be_fenced(ledger):
    grant(ledger, "a", UNITS)
    assert ledger.step(Fenced("a"), 1) == []


def test_an_old_or_foreign_epoch_is_dropped(ledger):
    first = grant(ledger, "a", UNITS)
    assert ledger.step(Finish("b", first.epoch, 1), 0) == []
    ledger.step(Finish("a", first.epoch, 0), 0)
    second = grant(ledger, "a", UNITS)
    assert ledger.step(Finish("a", first.epoch, 1), 0) == []
    assert not ledger.is_done(UNITS)
    assert ledger.step(Finish("a", second.epoch, 1), 0) == [
        Effect(EffectKind.FINISHED, "a", second, 1)
    ]
    assert ledger.is_done(UNITS)


def test_dm_goes_one_step_at_a_time_and_a_lost_step_is_not_reissued(ledger):
    assert grant(ledger, "a", DM).start == 0
    assert ledger.step(Ask("b", DM), 0) == []
    ledger.step(Expel("a", "gone"), 0)
    assert ledger.step(Ask("b", DM), 0) == []
    ledger.step(Fenced("a"), 0)
    assert grant(ledger, "b", DM).start == 1


def test_a_leaver_writes_nothing_off(ledger):
    tokens = grant(ledger, "a", TOKENS, 100)
    assert ledger.step(Leave("a"), 0) == [
        Effect(EffectKind.FINISHED, "a", tokens, 0),
        Effect(EffectKind.LEFT, "a"),
    ]
