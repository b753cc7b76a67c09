from types import SimpleNamespace

import pytest

from coordinator.engines.tidb import balance
from tests.support.servers import free_port


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now_s=0)
    clock.monotonic = lambda: clock.now_s
    clock.sleep = lambda seconds: setattr(clock, "now_s", clock.now_s + seconds)
    monkeypatch.setattr(balance, "time", clock)
    monkeypatch.setattr("shared.base.waiting.time", clock)
    return clock


@pytest.fixture
def bench(standin, bench_on, clock):
    standin.play.stores = 3
    return bench_on(standin, baseline={"balance_timeout": 60})


def waited(bench):
    return bench.target.engine.await_balance(bench.env)


def test_a_short_lull_does_not_end_the_wait(standin, bench, clock):
    busy = {*range(5), *range(12, 21)}
    standin.play.operators = lambda: ["balance-region-scheduler"] * (clock.now_s in busy)
    wait = waited(bench)
    assert (wait.settled, wait.seconds, wait.limit_seconds) == (True, 20 + balance.QUIET_S, 60)
    assert bench.env.findings.all == []


def test_other_work_of_pd_is_not_waited_for(standin, bench):
    standin.play.operators = lambda: ["merge-region", "transfer-hot-read-leader"]
    assert waited(bench).seconds == balance.QUIET_S


def test_at_the_limit_the_run_goes_on_with_a_warning(standin, bench):
    standin.play.operators = lambda: ["balance-leader", "scatter-region"]
    wait = waited(bench)
    assert (wait.settled, wait.seconds, wait.operators) == (False, 60, 2)
    assert [finding.code for finding in bench.env.findings.all] == ["still_balancing"]


def test_one_store_has_nothing_to_balance(standin, bench):
    standin.play.stores = 1
    assert (waited(bench).settled, waited(bench).seconds) == (True, 0)


def test_a_pd_that_cannot_be_asked_is_recorded_and_the_next_one_is_tried(standin, bench):
    nowhere = f"127.0.0.1:{free_port()}"
    for pd, words in ((None, "baseline.pd is not set"), (nowhere, "PD did not answer")):
        bench.change("baseline", pd=pd)
        wait = waited(bench)
        assert wait.settled is None
        assert words in wait.reason
    bench.change("baseline", pd=f"{nowhere},{standin.pd}")
    assert waited(bench).settled
