import pytest

from coordinator.engines.tidb import presplit
from coordinator.targets import ownership
from shared.base.errors import Failure
from shared.world.trade_stripes import TradeStripes
from tests.standins.tidb import Fault
from tests.support.targets import target_at

STRIPES = TradeStripes(2001 * 10**11, 16)
BY_TRADE_ID = {
    *((name, "") for name in ("trade", "trade_history", "trade_request", "settlement")),
    *((name, "") for name in ("cash_transaction", "holding", "holding_history")),
    ("holding_history", "i_hh_t_id"),
}


def split(bench):
    ownership.create_tables(bench.target, bench.env.attempt, {name for name, _ in BY_TRADE_ID})
    return presplit.split_regions(bench.target, STRIPES, bench.env.console, bench.env.findings)


def test_each_key_that_begins_with_a_trade_id_is_split_at_every_stripe(standin, bench_on):
    bench = bench_on(standin)
    done = split(bench)
    assert standin.splits == {key: list(STRIPES.starts) for key in BY_TRADE_ID}
    assert (done.regions, done.scatter_ratio, bench.env.findings.all) == (8 * 16, 1, [])


def test_regions_that_were_not_all_scattered_are_warned_of(standin, bench_on):
    standin.play.scatter_ratio = 0.5
    bench = bench_on(standin)
    assert split(bench).scatter_ratio == 0.5
    assert [finding.code for finding in bench.env.findings.all] == ["not_scattered"]


def test_a_split_that_failed_in_silence_is_warned_of(standin, bench_on):
    standin.play.unsplit_tables = {"settlement"}
    bench = bench_on(standin)
    assert split(bench).regions == 7 * 16
    assert [finding.code for finding in bench.env.findings.all] == ["not_split"]


def test_with_nothing_split_nothing_is_recorded_as_scattered(standin, bench_on):
    standin.play.unsplit_tables = {name for name, _ in BY_TRADE_ID}
    done = split(bench_on(standin))
    assert (done.regions, done.scatter_ratio) == (0, 0)


def test_a_refused_split_fails_with_the_way_out(standin, bench_on):
    standin.play.faults.append(Fault("^SPLIT", 1105, "not supported"))
    with pytest.raises(Failure, match=r"not supported.*pressure\.presplit"):
        split(bench_on(standin))


def test_another_server_is_refused(standin, mariadb, bench_on):
    bench = bench_on(standin, pressure={"presplit": True})
    assert bench.target.engine.presplit_problems(bench.env.scenario) == []
    [problem] = target_at(mariadb.endpoint).engine.presplit_problems(bench.env.scenario)
    assert "only TiDB" in problem
