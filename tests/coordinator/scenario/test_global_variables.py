import pytest

from coordinator.analysis.comparison.likeness import declared_differences
from coordinator.scenario.derived import global_tables
from coordinator.scenario.entries import read_options
from coordinator.scenario.reader import read_scenario
from shared.base.errors import Refusal

URL = "target.url=mysql://u@db/t"


def scenario_of(*options):
    return read_scenario(None, read_options(["size=1G", *options])).scenario


@pytest.mark.parametrize(
    ("typed", "value"),
    [("2", 2), ('"2"', 2), ('" 0.5"', 0.5), ("512 MB", "512MB"), ("off", "off"), ("true", True)],
)
def test_a_value_is_read_as_people_type_it(typed, value):
    scenario = scenario_of(f"target.global.Sync-Binlog={typed}")
    assert scenario.target.global_variables == {"sync_binlog": value}


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["target.global.x=a; DROP TABLE t"], "a single word"),
        (["target.global.x=it's"], "a single word"),
        (["target.global.x=[1, 2]"], "a single word"),
        (["target.global.x=nan"], "a single word"),
        (["target.global.1x=1"], "letters, digits and underscores"),
        (["target.global.wsrep_sst_auth=hunter2"], "may hold a password"),
        (["target.global.primary_conninfo=hunter2"], "may hold a password"),
        (["target.global.report_password=hunter2"], "may hold a password"),
        (["target.global.require_secure_transport=on"], "shut tipoc out"),
        (["target.global.work_mem=1", "target.session.work_mem=2"], "would hide the global"),
        ([URL, "target.global.fsync=off"], "all of the server's data"),
        ([URL, "target.global.binlog_expire_logs_seconds=60"], "delete logs"),
        ([URL, "target.global.max_slot_wal_keep_size=1G"], "delete logs"),
        ([URL, "target.global.zero_damaged_pages=on"], "overlook damage"),
        ([URL, "target.global.ignore_checksum_failure=on"], "set it yourself"),
        ([URL, "target.global.innodb_force_recovery=4"], "overlook damage"),
        ([URL, "target.global.sql_slave_skip_counter=1"], "lose its place"),
        ([URL, "pressure.mode=compare", "compare.b.target.global.full_page_writes=0"], "a crash"),
        ([URL, "pressure.mode=sweep", "sweep.vary.target.global.innodb_doublewrite=1,0"], "crash"),
    ],
)
def test_what_is_unsafe_is_refused_without_a_server(options, words):
    with pytest.raises(Refusal, match=words) as refused:
        scenario_of(*options)
    assert "hunter2" not in str(refused.value)


def test_the_private_server_may_risk_its_data():
    assert scenario_of("target.global.innodb_doublewrite=0").target.global_variables


def test_a_side_overrides_some_and_inherits_the_rest():
    sides = ("compare.a.target.global.y=2", "compare.b.target.global.pg_x.z=on")
    scenario = scenario_of("pressure.mode=compare", "target.global={x = 1, y = 1}", *sides)
    tables = [table for _, table in global_tables(scenario)]
    assert tables == [{"x": 1, "y": 2}, {"x": 1, "y": 1, "pg_x.z": "on"}]
    assert declared_differences(scenario) & {"x", "y", "pg_x.z"} == {"y", "pg_x.z"}
