import re

import pytest

from coordinator.engines.tidb.statistics import TidbStatistics
from coordinator.targets import ownership
from coordinator.targets.rehearsal import address_problems
from shared.db.connections import connect
from shared.db.queries import query
from tests.coordinator.engines.tidb.bench import ROWS

DOCUMENTED = ("SELECT", "INSERT", "UPDATE", "DELETE", "CREATE", "ALTER", "DROP")


def problems_of(bench):
    return address_problems(bench.env, bench.target)


def test_the_grants_that_init_gives_are_enough_to_validate_statistics(standin, bench_on):
    bench = bench_on(standin).as_user(", ".join(DOCUMENTED))
    [problem] = problems_of(bench)
    grants = re.findall(r"GRANT SELECT ON (mysql\.\w+) TO (\S+`)", problem)
    assert [table for table, _ in grants] == ["mysql.stats_meta", "mysql.stats_histograms"]
    with connect(standin.endpoint) as admin:
        for table, account in grants:
            query(admin, f"GRANT SELECT ON {table} TO {account}")
    assert problems_of(bench) == []
    assert not ownership.database_exists(bench.target)

    bench.publish().load()
    statistics = TidbStatistics(0)
    with connect(bench.endpoint) as connection:
        statistics.analyze(connection, "sector")
        assert statistics.validate(connection, {"sector": len(ROWS["sector"])})["sector"].valid


@pytest.mark.parametrize("missing", DOCUMENTED)
def test_a_missing_privilege_is_named_in_an_empty_database(standin, bench_on, missing):
    bench = bench_on(standin).as_user(", ".join(set(DOCUMENTED) - {missing}))
    assert f" lacks {missing} on database" in problems_of(bench)[0]
    assert not ownership.database_exists(bench.target)


def test_probing_the_attempts_own_table_changes_no_row(standin, bench_on):
    bench = bench_on(standin).publish()
    bench.load()
    bench.as_user(", ".join(set(DOCUMENTED) - {"ALTER"}))
    assert " lacks ALTER on database" in problems_of(bench)[0]
    assert bench.rows("sector") == ROWS["sector"]
