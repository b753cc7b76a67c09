"""PostgreSQL's causes and cures, and its comparison with another family."""

import pytest
from attrs import evolve

from coordinator.analysis.comparison.conditions import conditions_of
from coordinator.analysis.comparison.fairness import findings_of_pairs
from coordinator.analysis.diagnosis.differences import account_for
from coordinator.analysis.diagnosis.plans import problem_of
from coordinator.analysis.diagnosis.rules import diagnosed
from coordinator.evidence.conditions import WindowSchema
from coordinator.evidence.experiments import Pair, Trial
from coordinator.evidence.observation import StallActivity, Tuning
from coordinator.evidence.side_files import Plan
from coordinator.evidence.window import Stall, Steadiness
from coordinator.scenario.model import SideNames
from shared.base.dialect import ServerKind
from tests.support.conditions import having, scenario_of
from tests.support.observed import FOREIGN, HEALTHY, observed
from tests.support.receipts import window

SETTINGS = {
    "fsync": "on",
    "full_page_writes": "on",
    "max_wal_size": "1GB",
    "shared_buffers": "128MB",
    "synchronous_commit": "on",
    "synchronous_standby_names": "",
}
ON_DISK = {"IO:DataFileRead": 3, "LWLock:WALWrite": 3, "CPU": 1}
AUTOVACUUM = evolve(FOREIGN, is_vacuum=True)


def postgresql(**settings):
    kind, version = ServerKind.POSTGRESQL, "PostgreSQL 15.1"
    return evolve(window().server, kind=kind, version=version, variables=SETTINGS | settings)


def on_postgresql(times_ms=HEALTHY, settings=(), steady=None, **seen):
    made = observed(times_ms, server=seen)
    made = evolve(made, server=postgresql(**dict(settings)), steady=steady or made.steady)
    return diagnosed(made)


def cause_on_postgresql(**changes):
    return on_postgresql(**changes).diagnosis[0]


def missing(count):
    return {"buffer_pool_misses": count, "buffer_pool_evictions": count}


FALLING = Steadiness(-0.4, False)


@pytest.mark.parametrize(
    ("seen", "code", "said"),
    [
        (missing(3000), "unknown", ""),
        (missing(3000) | {"wait_events": ON_DISK}, "buffer_pool", "operating system's cache"),
        (missing(20_000), "buffer_pool", "Try shared_buffers = 256MB"),
        ({"redo_bytes": 2**29, "forced_checkpoints": 1}, "checkpoint", "max_wal_size = 30GB"),
        ({"redo_bytes": 2**29, "forced_checkpoints": 0}, "unknown", ""),
        ({"redo_bytes": 2**24, "forced_checkpoints": 1}, "unknown", ""),
        ({"oldest_snapshot_age": 5000}, "unknown", ""),
        ({"oldest_snapshot_age": 5000, "steady": FALLING}, "vacuum", "5,000 later ones"),
        ({"oldest_snapshot_age": 9, "steady": FALLING}, "unknown", ""),
        ({"vacuum_running": 1, "wait_events": {"CPU": 4}}, "unknown", ""),
        ({"vacuum_running": 1, "wait_events": ON_DISK}, "vacuum", "75% of their time"),
        ({"vacuum_running": 1, "wait_events": {"IO:WALSync": 1}}, "unknown", ""),
        ({"blocked_seconds": 3, "blockers": [AUTOVACUUM]}, "vacuum", "vacuum_truncate"),
        ({"lock_waiting": 5, "wait_events": {"Lock:tuple": 5, "CPU": 5}}, "lock_wait", "50% of"),
        (
            {"wait_events": {"LWLock:ProcArray": 1, "CPU": 3}},
            "unknown",
            "LWLock:ProcArray, with 1.0",
        ),
    ],
)
def test_a_cause_is_named_only_with_its_evidence(seen, code, said):
    cause = cause_on_postgresql(**seen)
    assert cause.code == code
    assert said in cause.text


def test_a_size_to_try_is_in_bytes():
    tuning = cause_on_postgresql(**missing(20_000)).tuning
    assert tuning == Tuning("server", "shared_buffers", 2**27, [2**28])


def test_a_standby_is_waited_for_even_without_a_flush():
    settings = {"fsync": "off", "synchronous_standby_names": "*"}
    slow = HEALTHY | {"COMMIT": 9}
    assert "for a standby" in cause_on_postgresql(times_ms=slow, settings=settings).text
    local = settings | {"synchronous_commit": "local"}
    assert cause_on_postgresql(times_ms=slow, settings=local).code == "unknown"


@pytest.mark.parametrize(
    ("seen", "code"),
    [
        ({"checkpoint_running": 1, "wait_events": ON_DISK}, "checkpoint"),
        ({"vacuum_running": 1, "wait_events": ON_DISK}, "vacuum"),
        ({"lock_waiting": 3, "blockers": [AUTOVACUUM]}, "vacuum"),
        ({"checkpoint_running": 1, "vacuum_running": 1, "wait_events": {"CPU": 3}}, "unknown"),
    ],
)
def test_a_stall_is_put_down_to_background_work_only_if_statements_waited(seen, code):
    made = observed(
        stalls=[Stall(2, 4)], server={"stalls": [StallActivity(second=2, readings=4, **seen)]}
    )
    assert diagnosed(evolve(made, server=postgresql())).stalls[0].cause == code


COST = "(cost=0.00..9.00 rows=20000 width=4)"


@pytest.mark.parametrize(
    ("lines", "problem"),
    [
        ([f"->  Parallel Seq Scan on trade t  {COST}"], "scans all of trade (about 9,000 rows)"),
        ([f"Index Scan Backward using i on trade  {COST}", "  Filter: (a = 1)"], "scans all of"),
        ([f"Index Scan using i on trade  {COST}", "  Index Cond: (a = 1)"], None),
        ([f"Seq Scan on security  {COST}"], None),
        ([f"Index Scan using address_pkey on address  {COST}"], None),
        ([f"Seq Scan on security  {COST}", "  Filter: (a = 1)"], "scans all of security"),
        (
            [
                f"Sort  {COST}",
                f"  ->  Bitmap Heap Scan on trade  {COST}",
                "        Recheck Cond: (a = 1)",
                f"        ->  Bitmap Index Scan on i  {COST}",
            ],
            "sorts about 20,000 rows of trade",
        ),
    ],
)
def test_a_plan_is_read(lines, problem):
    columns, steps = ["QUERY PLAN", "table rows", "table pages"], [[x, "9000", "99"] for x in lines]
    found = problem_of(Plan(window=1, id="x", sql="", columns=columns, steps=steps))
    assert found.startswith(problem) if problem else found is None


def side_on_postgresql(**settings):
    recorded = conditions_of(scenario_of(), None, None, SETTINGS | settings)
    recorded = evolve(recorded, tables=having().conditions.tables)
    schema = WindowSchema(digest="1" * 64, differences=[])
    made = window(conditions=recorded, schema=schema)
    made = evolve(made, topology=evolve(made.topology, statement_form="extended protocol"))
    overall = evolve(made.all_transactions, count=2000, retries=25)
    return evolve(made, server=postgresql(**settings), all_transactions=overall)


def side_on_mariadb(*options, differences=(), **variables):
    made = having(*options, innodb_doublewrite="ON", **variables)
    topology = evolve(made.topology, index_hints=not options)
    schema = WindowSchema(digest="2" * 64, differences=list(differences))
    server = evolve(made.server, variables=made.conditions.variables)
    return evolve(made, schema=schema, topology=topology, server=server)


def said(a, b):
    found = findings_of_pairs([Pair(1, "AB", Trial(a), Trial(b))], SideNames("a", "b"))
    return {each.code: each.text for each in found}


def test_two_families_that_are_alike_get_notes_and_no_warning():
    found = said(side_on_mariadb(), side_on_postgresql())
    assert list(found) == ["families_differ", "one_sided_hints", "retries"]
    assert "flushes each commit (yes)" in found["families_differ"]
    assert found["one_sided_hints"].startswith("Only a's SQL has index hints")
    assert "and b 12.5." in found["retries"]
    unhinted = side_on_mariadb("pressure.index_hints=false")
    assert list(said(unhinted, side_on_postgresql())) == ["families_differ", "retries"]
    assert "world_differs" in said(side_on_mariadb(differences=["An index."]), side_on_postgresql())


@pytest.mark.parametrize(
    ("settings", "code", "across"),
    [
        ({"fsync": "off"}, "durability_differs", 'commit" is yes on a and no (fsync = off) on b'),
        ({"full_page_writes": "off"}, "durability_differs", 'torn pages" is yes on a and no'),
        ({"synchronous_standby_names": "*"}, "durability_differs", 'commit" is no on a and yes'),
        ({"shared_buffers": "2GB"}, "memory_differs", "and 2G (shared_buffers) on b"),
    ],
)
def test_durability_and_memory_are_compared_across_families_and_within_one(settings, code, across):
    changed = side_on_postgresql(**settings)
    assert across in said(side_on_mariadb(), changed)[code]
    [(found, text)] = said(side_on_postgresql(), changed).items()
    assert (found, f"{next(iter(settings))} is " in text) == (code, True)


def test_what_has_no_common_terms_is_not_taken_to_be_alike():
    tidb = side_on_mariadb()
    tidb = evolve(tidb, server=evolve(tidb.server, kind=ServerKind.TIDB))
    assert "settings_not_compared" in said(tidb, side_on_postgresql())


def test_only_counters_that_mean_the_same_account_for_a_difference():
    few, many = ({"redo_bytes": n, "server_cpu_ms": n} for n in (1000, 9000))
    b = [on_postgresql(**many)] * 3
    assert [x.name for x in account_for([observed(server=few)] * 3, b).counters] == [
        "server_cpu_ms"
    ]
    names = {x.name for x in account_for([on_postgresql(**few)] * 3, b).counters}
    assert names == {"wal_bytes", "server_cpu_ms"}
