"""A replica's room for sessions, and one that is gone between windows or before it is counted."""

from types import SimpleNamespace

import pytest
from attrs import evolve

from coordinator.analysis.verdict.rules import findings_of
from coordinator.engines.contact import target_of
from coordinator.evidence.window import AddressFigures
from coordinator.run.parts import replica_wait as replicas
from coordinator.run.shares.assignments import allocate
from coordinator.targets import preflight
from coordinator.targets.resource_estimate import SessionRoom
from shared.base.errors import Refusal
from shared.db.dialects.postgresql.faults import db_error
from shared.db.topology import Address, Role
from tests.coordinator.run.windows import (
    ENDPOINT,
    REPLICA,
    START,
    WITH_A_REPLICA,
    result_of,
    serving,
)
from tests.support.receipts import window

GONE, BEHIND = replicas._Lack("It is gone.", unreachable=True), replicas._Lack("It is behind.")


@pytest.fixture
def env(monkeypatch):
    """Its replica shows each of `lacks` in turn, and the last for good. A look takes a second."""
    console = SimpleNamespace(say=lambda text: None)
    env = SimpleNamespace(
        wait=replicas.ReplicaWait(None, "", None, 1800, console), lacks=[], now_s=0
    )

    def lack_of(replica):
        env.now_s += 1
        return env.lacks.pop(0) if env.lacks[1:] else env.lacks[0]

    monkeypatch.setattr(replicas, "_Primary", lambda *_: SimpleNamespace(lack_of=lack_of))
    monkeypatch.setattr(replicas, "monotonic", lambda: env.now_s)
    monkeypatch.setattr(replicas, "LOOK_EVERY_S", 0)
    return env


def test_a_replica_is_lost_only_once_it_has_been_unreachable_for_a_while(env):
    env.lacks = [*[GONE, GONE, BEHIND] * 9, None]
    assert env.wait.until_caught_up([REPLICA], may_lose=True) == {}
    env.lacks, env.now_s = [GONE], 0
    lost = env.wait.until_caught_up([REPLICA], may_lose=True)
    assert (lost, env.now_s) == ({REPLICA.address: GONE.text}, replicas.LOST_AFTER_S)


@pytest.mark.parametrize(("lack", "may_lose"), [(GONE, False), (BEHIND, True)])
def test_any_other_is_waited_for_up_to_the_limit(env, lack, may_lose):
    env.lacks = [lack]
    with pytest.raises(Refusal, match="After 1800 s"):
        env.wait.until_caught_up([REPLICA], may_lose=may_lose)


def test_a_window_opens_no_session_on_a_lost_replica_and_states_its_outage(tmp_path):
    lost = {REPLICA.address: GONE.text}
    sessions = evolve(WITH_A_REPLICA, topology=WITH_A_REPLICA.topology.with_lost(lost))
    with serving(tmp_path, evolve(START, lost=lost), sessions=sessions) as server:
        assert allocate(server.activity.plan, 8, None, 1)[0].replica_sessions == 0
        result = result_of(server)
        assert len(result.outages) == server.activity.record.outages
    assert [each.endpoint for each in result.outages] == result.topology.replicas == [*lost]


def test_a_stale_read_on_a_replica_that_then_dies_is_not_called_right_or_wrong(env):
    env.lacks = [GONE]
    count = env.wait.count_rows(REPLICA)
    assert count == replicas.RowCount(not_counted=GONE.text)
    figures = AddressFigures(
        address=REPLICA.address,
        role="replica",
        transactions=9,
        share=0.5,
        latency_ms=window().all_transactions.latency_ms,
        stale_reads=1,
        not_counted=count.not_counted,
    )
    new = set(findings_of(window(addresses=[figures]))) - set(findings_of(window()))
    assert [(each.code, each.severity) for each in new] == [("replica_not_checked", "warning")]


@pytest.mark.parametrize(("state", "is_wrong"), [("40001", False), ("42P01", True)])
def test_a_count_that_a_standbys_recovery_cancels_proves_no_loss(env, state, is_wrong):
    def connect():
        raise db_error(state, "no")

    env.lacks = [None]
    count = evolve(env.wait, target=SimpleNamespace(connect=connect)).count_rows(REPLICA)
    assert (bool(count.missing), bool(count.not_counted)) == (is_wrong, not is_wrong)


@pytest.mark.parametrize(("server", "at_primary"), [("other", 0), ("own", 1)])
def test_the_replicas_room_is_read_from_the_replicas(monkeypatch, server, at_primary):
    def limits(target, topology):
        allowed = {(ENDPOINT,): 100, (REPLICA,): 50}[topology.writers]
        return [SimpleNamespace(allowed=allowed, others=10)]

    monkeypatch.setattr(preflight, "_connection_limits", limits)
    addresses = Address(ENDPOINT, server="own"), Address(REPLICA, Role.REPLICA, server)
    topology = evolve(WITH_A_REPLICA.topology, addresses=addresses)
    assert preflight.session_room(target_of(topology, ""), topology, False) == SessionRoom(
        84, 36, at_primary
    )
