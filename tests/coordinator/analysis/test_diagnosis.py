import re

import pytest
from attrs import evolve

from coordinator.analysis.diagnosis.differences import account_for
from coordinator.analysis.diagnosis.plans import change_between, problem_of
from coordinator.evidence.hosts import Host
from coordinator.evidence.observation import RoundTrip, StallActivity, Unreadable
from coordinator.evidence.side_files import Plan
from coordinator.evidence.window import OpenLoop, Stall, Stretch
from tests.support.observed import BUSY, FOREIGN, HEALTHY, MISSES, TRADES, observed
from tests.support.receipts import OUTAGE, window
from tests.support.servers import ROOT

HOST = Host(address="db", source="node_exporter", seconds=10, cpu_share=0.1)
CASES = {
    "unknown": {},
    "server_cpu": {"server": BUSY},
    "server_disk": {"server": {"hosts": [evolve(HOST, disk_busy_share=1)]}},
    "uneven_nodes": {"server": {"hosts": [HOST, evolve(HOST, cpu_share=0.9)]}},
    "too_few_sessions": {"server": BUSY, "concurrency": 1},
    "slow_statement": {"server": BUSY | MISSES, "bad_plan": TRADES, "saturated": True},
    "buffer_pool": {"server": BUSY | MISSES, "times_ms": HEALTHY | {TRADES: 30}},
    "cold_cache": {"server": BUSY | MISSES | {"buffer_pool_evictions": 0}},
    "other_load": {"server": BUSY | MISSES | {"other_statements": 8000}, "saturated": True},
    "lock_wait": {"server": {"blocked_seconds": 3, "blockers": [FOREIGN]}, "bad_plan": TRADES},
    "commit_flush": {"server": {"lock_wait_ms": 70_000}, "times_ms": HEALTHY | {"COMMIT": 9}},
    "network": {"round_trip_ms": RoundTrip(fastest=5, p50=6, p99=9), "round_trips": 2000},
    "driver": {"server": BUSY, "saturated": True, "times_ms": HEALTHY | {"COMMIT": 9}},
    "checkpoint": {"server": {"checkpoint_share": 0.99}},
    "vacuum": {"server": BUSY | MISSES | {"oldest_snapshot_age": 10**6}},
    "offered_rate": {
        "server": BUSY,
        "open_loop": OpenLoop(rate=100, offered=1000, completed=1000, dropped=0),
    },
    "outage": {"stalls": [Stall(1, 4)], "outages": [OUTAGE]},
}


@pytest.mark.parametrize("code", CASES)
def test_a_cause_stands_above_those_that_it_brings_about(code):
    assert observed(**CASES[code]).diagnosis[0].code == code


@pytest.mark.parametrize(("rates", "named"), [((100, 100), 100), ((60,), 60), ((100, 60), None)])
def test_an_offered_rate_is_named_only_if_it_held_throughout(rates, named):
    stretches = [
        Stretch(second=n, seconds=1, concurrency=8, rate=rate, paused=False, mark=None)
        for n, rate in enumerate(rates)
    ]
    found = observed(**CASES["offered_rate"], stretches=stretches).diagnosis
    said = [f"the {named} transactions" in x.text for x in found if x.code == "offered_rate"]
    assert said == [True] * bool(named)


def test_the_manual_lists_exactly_the_codes():
    page = (ROOT / "docs/reading-a-result.md").read_text()
    table = page.split("## What limited the run")[1].split("\n#")[0]
    assert set(re.findall(r"^\| `(\w+)` \|", table, re.MULTILINE)) == set(CASES)


def test_round_trips_that_are_slow_only_under_load_are_not_the_networks():
    loaded = RoundTrip(fastest=0.1, p50=6, p99=30)
    assert observed(round_trip_ms=loaded, round_trips=9000).diagnosis[0].code == "unknown"


@pytest.mark.parametrize(
    ("machine", "code"),
    [
        ({}, "unknown"),
        ({"host_cpu_share": 0.3}, "too_few_sessions"),
        ({"host_cpu_share": 0.1, "host_cores": 1, "server_cpu_ms": 10_000}, "server_cpu"),
    ],
)
def test_few_running_statements_mean_too_few_sessions_only_with_cpu_to_spare(machine, code):
    cause = observed(concurrency=8, server={"own_running": 0.6} | machine).diagnosis[0]
    assert (cause.code, "target.host_metrics" in cause.text) == (code, not machine)


def test_a_lock_is_named_without_its_holder_and_with_the_grant():
    unreadable = [Unreadable("who blocks whom", "denied", "GRANT PROCESS ON *.*")]
    cause = observed(server={"blocked_seconds": 5, "unreadable": unreadable}).diagnosis[0]
    assert (cause.code, "GRANT PROCESS" in cause.text) == ("lock_wait", True)


@pytest.mark.parametrize(
    ("seen", "code"),
    [
        ({"lock_waiting": 3, "blockers": [FOREIGN]}, "lock_wait"),
        ({"longest_statement": "COMMIT", "longest_statement_s": 3}, "commit_flush"),
        ({"longest_statement": TRADES, "longest_statement_s": 3}, "slow_statement"),
        ({"checkpoint_share": 0.99}, "checkpoint"),
        ({"other_running": 4}, "other_load"),
        ({"readings": 0}, "outage"),
        ({}, "unknown"),
    ],
)
def test_a_stall_gets_its_cause(seen, code):
    during = StallActivity(**{"second": 2, "readings": 4} | seen)
    result = observed(stalls=[Stall(2, 4)], server={"stalls": [during]})
    assert (result.stalls[0].cause, result.diagnosis[0].code) == (code, code)
    assert "stalled for 4 s from second 2" in result.diagnosis[0].text


def test_a_difference_is_put_down_to_the_statement_and_the_counter_that_changed():
    a = observed(server={"rows_read": 1000, "sorts": 500})
    b = observed(HEALTHY | {TRADES: 5}, server={"rows_read": 90_000, "sorts": 520})
    account = account_for([a] * 4, [b] * 3)
    assert [(x.name, x.a, x.b) for x in account.statements] == [(TRADES, 0.3, 5)]
    assert [(x.name, x.a, x.b) for x in account.counters] == [("rows_read", 1, 90)]
    costliest, *others = account.side_by_side
    assert (costliest.name, costliest.a.mean_ms, costliest.b.mean_ms) == (TRADES, 0.3, 5)
    assert {each.name for each in others} >= HEALTHY.keys() - {TRADES}
    assert (account_for([a], [a]).statements, account_for([a], [window()])) == ([], None)


def test_neither_the_machines_disks_nor_one_odd_window_account_for_a_difference():
    usual = {"flushes": 1000, "disk_write_bytes": 10**6}
    b = [observed(server=usual | {"disk_write_bytes": 10**9})] * 9
    b.append(observed(HEALTHY | {TRADES: 50}, server=usual | {"flushes": 90_000}))
    account = account_for([observed(server=usual)] * 10, b)
    assert (account.statements, account.counters) == ([], [])


def mysql_plan(*step):
    columns = ["table", "type", "key", "rows", "Extra"]
    return Plan(window=1, id=TRADES, sql="", columns=columns, steps=[list(step)])


def tidb_plan(*steps):
    columns = ["id", "estRows", "access object"]
    return Plan(window=1, id=TRADES, sql="", columns=columns, steps=[*map(list, steps)])


BY_KEY = mysql_plan("trade", "ref", "i_t_ca_id_dts", "3400", "Using where")
SCAN = mysql_plan("trade", "ALL", None, "9000", "Using filesort")


@pytest.mark.parametrize(
    ("plan", "problem"),
    [
        (BY_KEY, None),
        (mysql_plan("sector", "ALL", None, "12", None), None),
        (mysql_plan("<derived2>", "ALL", None, "9000", None), None),
        (mysql_plan("trade", "index", "i", "50", "Using where"), "scans trade in the order of i"),
        (SCAN, "scans all of trade (about 9,000 rows)"),
        (mysql_plan("trade", "ref", "i", "80000", "Using filesort"), "sorts about 80,000 rows"),
        (tidb_plan(("└─IndexRangeScan_8", "50.00", "table:trade, index:i(t_ca_id)")), None),
        (tidb_plan(("TopN_7", "50", ""), ("TableFullScan_9", "9000.00", "table:trade")), "scans"),
    ],
)
def test_plans_that_are_flagged(plan, problem):
    assert problem_of(plan).startswith(problem) if problem else problem_of(plan) is None


def test_a_plan_has_changed_only_if_a_table_is_read_in_another_way():
    assert change_between(BY_KEY, SCAN).startswith("trade is read by a scan, and was read by i_t")
    assert change_between(BY_KEY, mysql_plan("trade", "range", "i_t_ca_id_dts", "7", "")) is None
    assert change_between(BY_KEY, mysql_plan(None, None, None, None, "Impossible WHERE")) is None
