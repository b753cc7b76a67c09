"""A cause, a cure or a piece of advice is given only with the evidence for it."""

import pytest
from attrs import evolve

from coordinator.analysis.diagnosis.differences import what_stopped
from coordinator.analysis.diagnosis.rules import diagnosed
from coordinator.analysis.search.points import Point
from coordinator.analysis.search.sessions import judge_ceiling
from coordinator.analysis.table_schema import changed_indexes, standard_schema
from coordinator.analysis.verdict.driver import driver_cure, slow_worker_findings
from coordinator.evidence.conditions import WindowConditions, WindowSchema
from coordinator.evidence.experiments import CeilingRun, SearchLimits
from coordinator.evidence.observation import (
    Blocker,
    OtherStatement,
    ServerSecond,
    StallActivity,
    Tuning,
)
from coordinator.evidence.window import EventResult, Stall
from coordinator.observe.totals import ServerTotals
from coordinator.targets.process_list import Process, running_in
from shared.base.dialect import ServerKind
from tests.support.observed import (
    BUSY,
    FLUSH,
    FOREIGN,
    HEALTHY,
    MISSES,
    TRADES,
    observed,
    server_with,
)
from tests.support.receipts import window

SLOW_COMMITS = HEALTHY | {"COMMIT": 9}
COSTLY_COMMITS = {TRADES: 1, "market_watch.f1.holdings": 1, "COMMIT": 2}
MIB, GIB = 2**20, 2**30


def on(server, /, **given):
    return diagnosed(evolve(observed(**given), server=server))


def codes(result):
    return [each.code for each in result.diagnosis]


def test_commits_that_wait_for_no_flush_are_not_blamed_on_the_disk():
    careless, few = server_with(**{FLUSH: "2"}), {"flushes": 6}
    assert codes(on(careless, times_ms=SLOW_COMMITS, server=BUSY | few)) == ["server_cpu"]
    [cause] = on(careless, times_ms=SLOW_COMMITS, server=few).diagnosis
    assert (cause.code, cause.text[:11]) == ("unknown", "COMMIT took")
    during = StallActivity(second=2, readings=4, longest_statement="COMMIT", longest_statement_s=3)
    assert "commit_flush" not in codes(
        on(careless, stalls=[Stall(2, 4)], server={"stalls": [during]})
    )


def test_on_a_busy_machine_commits_must_stand_out_further():
    assert codes(observed(COSTLY_COMMITS))[0] == "commit_flush"
    assert codes(observed(COSTLY_COMMITS, server=BUSY)) == ["server_cpu"]
    assert codes(observed(SLOW_COMMITS, server=BUSY))[0] == "commit_flush"


@pytest.mark.parametrize(
    ("variables", "said", "unsaid"),
    [
        ({FLUSH: "1"}, "the log's disk", "replication"),
        ({FLUSH: "2", "rpl_semi_sync_master_enabled": "ON"}, "replication", "flush"),
        ({FLUSH: "2", "log_bin": "ON", "binlog_commit_wait_count": "9"}, "Lower binlog_", "disk"),
    ],
)
def test_slow_commits_are_put_down_to_what_they_wait_for(variables, said, unsaid):
    cause = on(server_with(**variables), times_ms=SLOW_COMMITS).diagnosis[0]
    assert (cause.code, said in cause.text, unsaid in cause.text) == ("commit_flush", True, False)


def test_a_cure_is_in_the_servers_own_words():
    text = on(evolve(server_with(), kind=ServerKind.TIDB), times_ms=SLOW_COMMITS).diagnosis[0].text
    assert ("TiKV" in text, "innodb" in text) == (True, False)
    for value, code in (("on", "commit_flush"), ("off", "unknown")):
        server = evolve(server_with(synchronous_commit=value), kind=ServerKind.POSTGRESQL)
        cause = on(server, times_ms=SLOW_COMMITS).diagnosis[0]
        assert (cause.code, "innodb" in cause.text) == (code, False)


def ceiling_of(*steps):
    steps = [evolve(each, window=number) for number, each in enumerate(steps, 1)]
    limits = SearchLimits(tuple(each.concurrency for each in steps))
    return CeilingRun(limits, steps, judge_ceiling([*map(Point.of, steps)], limits))


def test_a_ceiling_is_stopped_by_a_limit_and_not_by_too_few_sessions():
    first = observed(concurrency=1, qps=900)
    step, cause = what_stopped(ceiling_of(first, observed(concurrency=2, qps=890, server=BUSY)))
    assert (step.concurrency, cause.code) == (2, "server_cpu")
    idle = observed(concurrency=2, qps=890, server={"own_running": 1, "host_cpu_share": 0.3})
    assert what_stopped(ceiling_of(first, idle)) is None
    assert what_stopped(ceiling_of(window(1), window(2))) is None


@pytest.mark.parametrize("think_s", [0.05, 0])
def test_a_ceiling_that_never_levels_off_names_no_limit(think_s):
    steps = [
        observed(SLOW_COMMITS, concurrency=n, qps=250 * n, think_time_seconds=think_s)
        for n in (2, 4, 8)
    ]
    assert "commit_flush" in codes(steps[-1])
    assert what_stopped(ceiling_of(*steps)) is None


def test_pauses_limit_a_window_before_its_commits_do():
    assert codes(observed(SLOW_COMMITS, think_time_seconds=1)) == ["offered_rate", "commit_flush"]


@pytest.mark.parametrize(
    ("sql", "database", "is_load"),
    [
        ("SET STATEMENT max_statement_time=60 FOR SELECT COUNT(*) FROM trade", "db", True),
        ("set statement a=1 for update t set a = 1", None, True),
        ("SET @n = (SELECT COUNT(*) FROM trade)", "db", True),
        ("SELECT @@port, COUNT(*) FROM trade", "db", True),
        ("EXECUTE s1", "theirs", True),
        ("EXECUTE s1", "db", False),
        ("SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED", "db", False),
        ("SET autocommit = 0;SELECT 1", "db", False),
        ("SELECT @@read_only", None, False),
        ("SHOW TABLES FROM db", None, False),
        ("DO 0", "db", False),
    ],
)
def test_a_query_is_load_whatever_it_begins_with(sql, database, is_load):
    running = running_in([Process(9, "dba", database, "Query", 3, "Sending data", sql)], "db")
    assert len(running.others) == is_load


def event(second, seconds):
    return EventResult(0, seconds, None, name="hold brokers", program="mysql", second=second)


@pytest.mark.parametrize(
    ("events", "is_named"),
    [
        ([event(3, 5)], True),
        ([event(3, 0.1)], True),
        ([event(6, 3)], False),
        ([event(0, 1)], False),
    ],
)
def test_what_began_with_the_scenarios_own_event_is_put_down_to_it(events, is_named):
    report = OtherStatement(user="dba", sql="SELECT ?")
    totals = ServerTotals(
        ServerSecond(window=1, second=n, address="db", blocker=FOREIGN, others=[report])
        for n in range(3, 7)
    )
    during = StallActivity(second=3, readings=4, lock_waiting=3)
    stalled = {"stalls": [Stall(3, 4)], "events": events}
    for given in (
        {"server": {"blocked_seconds": 4, "blockers": totals.blockers()}, "events": events},
        {"server": {"blocked_seconds": 4, "stalls": [during]}, **stalled},
        {"server": {"stalls": [during]}, **stalled},
        {"server": {"other_running": 1, "others": totals.others()}, "events": events},
    ):
        text = observed(**given).diagnosis[0].text
        assert ('event "hold brokers"' in text) == is_named
        assert not (is_named and ("Stop" in text or "again" in text))


def test_what_is_seen_of_other_clients_stays_bounded():
    def second(n):
        blocker = Blocker(session=n, user="", other_client=True, sql=None, statement=None)
        return ServerSecond(window=1, second=n, address="db", blocker=blocker)

    totals = ServerTotals(map(second, range(2000)))
    assert all(each.first_second == each.session for each in totals.blockers())
    assert len(totals._first_seconds) <= 401


def cure_for_a_scan(kind, change):
    standard = standard_schema(2)
    now = {key: x for key, x in (standard | change).items() if x}
    schema = WindowSchema(
        digest="0" * 64,
        differences=["It differs."] * len(change),
        changed_indexes=changed_indexes(standard, now),
    )
    return on(evolve(server_with(), kind=kind), bad_plan=TRADES, schema=schema).diagnosis[0].text


INDEX, ADD = ("trade", "index i_t_ca_id_dts"), "ADD INDEX i_t_ca_id_dts (t_ca_id, t_dts)."


@pytest.mark.parametrize(
    ("kind", "change", "cure"),
    [
        ("mysql", {INDEX: "(t_qty)"}, f"ALTER TABLE trade DROP INDEX i_t_ca_id_dts, {ADD}"),
        ("tidb", {INDEX: "(t_qty)"}, f"DROP INDEX i_t_ca_id_dts; ALTER TABLE trade {ADD}"),
        ("mysql", {INDEX: None}, f"is missing. Mend it with: ALTER TABLE trade {ADD}"),
        ("mysql", {("holding_history", "index i_hh_t_id"): "(a)"}, "look at those changes first."),
        ("mysql", {}, "ANALYZE TABLE trade."),
    ],
)
def test_a_bad_plan_gets_the_cure_that_the_schema_calls_for(kind, change, cure):
    text = cure_for_a_scan(ServerKind(kind), change)
    assert text.endswith(cure)
    assert ("ANALYZE" in text) == (not change)


@pytest.mark.parametrize(
    ("pool", "world", "values", "said"),
    [
        (8 * MIB, 30 * MIB, [128 * MIB], "= 128M, which would hold the whole world"),
        (GIB, 10 * GIB, [4 * GIB, 30 * GIB], "= 30G, which"),
        (4 * GIB, GIB, [8 * GIB], "= 8G, or as much"),
    ],
)
def test_a_small_pool_gets_a_size_to_try(pool, world, values, said):
    name = "innodb_buffer_pool_size"
    conditions = WindowConditions(scenario={"size": world}, tables={}, variables={})
    cause = on(server_with(**{name: str(pool)}), server=MISSES, conditions=conditions).diagnosis[0]
    assert (cause.tuning, said in cause.text) == (Tuning("server", name, pool, values), True)


def test_a_cure_that_is_a_setting_comes_with_its_values():
    def tuning(**given):
        return observed(**given).diagnosis[0].tuning

    assert tuning(concurrency=1) == Tuning("scenario", "pressure.concurrency", 1, [2, 4])
    assert tuning(server={"lock_wait_ms": 70_000}).values == [4, 2]
    assert tuning(server=MISSES | {"buffer_pool_evictions": 0}).setting == "pressure.warmup"
    redo = Tuning("server", "innodb_log_file_size", 32 * MIB, [128 * MIB])
    assert tuning(server={"checkpoint_share": 0.99}) == redo
    assert tuning(server=BUSY) is None


def test_a_cache_is_neither_full_nor_cold_without_a_count_of_evictions():
    assert codes(observed(server={"buffer_pool_misses": 9000})) == ["unknown"]


def test_a_hot_spot_is_blamed_only_if_the_profile_has_one():
    waits = observed(server={"lock_wait_ms": 70_000, "lock_waits": 9})
    for name, is_blamed in (("canonical", False), ("hot-symbol", True)):
        result = diagnosed(
            evolve(waits, workload_profile=evolve(waits.workload_profile, name=name))
        )
        assert ("hot spot" in result.diagnosis[0].text) == is_blamed


@pytest.mark.parametrize(
    ("hosts", "is_blamed"), [("db db", False), ("a a", False), ("a db", False), ("db a", True)]
)
def test_a_host_is_blamed_for_a_slow_worker_only_if_the_way_from_it_is_slow(hosts, is_blamed):
    workers = [
        evolve(window().workers[0], id=f"w{ms}", host=host, round_trip_ms=ms)
        for host, ms in zip(hosts.split(), (0.2, 20), strict=True)
    ]
    server = evolve(server_with(hostname="db"), shares_driver_host="db" in hosts)
    assert any(slow_worker_findings(window(workers=workers, server=server))) == is_blamed


@pytest.mark.parametrize(
    ("share", "cure"),
    [
        ("cpu_share", "Add workers"),
        ("lag_share", "Give the workers cores"),
        ("lease_wait_share", "Look at the coordinator"),
        ("holding_back_share", "Look at those workers"),
    ],
)
def test_a_saturated_driver_gets_the_cure_for_its_reason(share, cure):
    calm = {"cpu_share": 0, "lag_share": 0, "lease_wait_share": 0}
    assert driver_cure([evolve(window().workers[0], **calm | {share: 0.9})]).startswith(cure)
