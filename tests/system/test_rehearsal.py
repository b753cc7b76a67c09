"""What cannot work is refused first, with the address, the cause and the cure."""

import re
import shutil
from contextlib import ExitStack

import pytest
from attrs import evolve

from coordinator.audit import holdings, references, run, trades
from coordinator.scenario.model import FleetSettings, PressureSettings, Scenario, TargetSettings
from coordinator.targets import preflight, rehearsal
from coordinator.targets.resource_estimate import ResourceEstimate
from shared.base.errors import Refusal
from shared.db.connections import connect
from shared.db.dialects.mysql.dialect import MysqlDialect
from shared.db.queries import query
from shared.db.session_settings import PREPARED_PER_SESSION
from shared.world.catalog import TABLES
from tests.support.cli import Tipoc, stage_environment
from tests.support.fleets import running, settings
from tests.support.proxy import Proxy
from tests.support.servers import SqlServer, databases, global_settings, tables_in, url_of
from tests.support.statements import STATEMENTS
from tests.support.targets import target_at
from tests.system.conftest import prepared_on


def urls(*endpoints):
    return "--set", f"target.url={[url_of(each) for each in endpoints]}"


def sql(endpoint, statement):
    with connect(endpoint) as connection:
        return query(connection, statement)


@pytest.fixture(scope="module")
def logging(tmp_path_factory):
    """A second server, with its binary log on."""
    options = ["--log-bin=binlog", "--binlog-format=ROW", "--server-id=2"]
    with SqlServer(tmp_path_factory.mktemp("logging"), options=options) as server:
        yield server


@pytest.fixture(scope="module")
def world(logging, tmp_path_factory):
    folder = tmp_path_factory.mktemp("world")
    return prepared_on(folder, logging.unused_database(), "fleet.local_workers = 1")


@pytest.mark.full
def test_a_binary_log_of_statements_is_refused(logging, world, tmp_path):
    with global_settings(logging, binlog_format="STATEMENT"):
        at_init = Tipoc(tmp_path).refuses("init", *urls(logging.unused_database()))
        at_run = world.refuses("run")
        Tipoc(tmp_path).passes(
            "init",
            *urls(logging.unused_database()),
            *settings(target__session__binlog_format="ROW"),
        )
    for said in (at_init, at_run):
        assert f"{logging.endpoint.address}: The binary log is on" in said
        assert "SET GLOBAL binlog_format = 'ROW'" in said


@pytest.mark.full
def test_an_unrelated_server_is_refused_and_nothing_is_left(mariadb, logging, world, tmp_path):
    first = logging.unused_database()
    stranger = evolve(mariadb.endpoint, database=first.database)
    said = Tipoc(tmp_path).refuses("init", *urls(first, stranger))
    assert f"{stranger.address} does not show what was written at {first.address}" in said
    assert first.database not in databases(logging) | databases(mariadb)
    assert not (tmp_path / "runs").exists()

    stranger = evolve(stranger, database=world.endpoint.database)
    assert f"{stranger.address} does not" in world.refuses("run", *urls(world.endpoint, stranger))
    assert tables_in(logging, world.endpoint).keys() == TABLES.keys()


def test_a_lone_read_only_address_is_refused_with_one_next_step(mariadb, tmp_path):
    with global_settings(mariadb, read_only=1):
        said = Tipoc(tmp_path).refuses("init", *urls(mariadb.unused_database()))
    [line] = said.splitlines()
    assert f"{mariadb.endpoint.address} is read-only. Give the primary's address" in line
    assert not (tmp_path / "runs").exists()


@pytest.mark.full
@pytest.mark.parametrize(
    ("spoil", "mend", "cause"),
    [
        (
            "DROP INDEX i_t_s_symb_dts",
            MysqlDialect()
            .add_index_sql(TABLES["trade"], TABLES["trade"].late_indexes[0])
            .split(maxsplit=3)[3],
            "ADD INDEX `i_t_s_symb_dts`",
        ),
        ("RENAME COLUMN t_tax TO tax", "RENAME COLUMN tax TO t_tax", "t_tax"),
    ],
)
def test_a_table_that_the_sql_cannot_use_is_refused(world, spoil, mend, cause):
    sql(world.endpoint, f"ALTER TABLE trade {spoil}")
    try:
        said = world.refuses("run")
    finally:
        sql(world.endpoint, f"ALTER TABLE trade {mend}")
    assert f"{world.endpoint.address}: Table trade " in said
    assert cause in said


def test_the_indexes_that_are_checked_are_those_that_the_sql_names():
    texts = [each.sql for each in STATEMENTS]
    texts += [repr(vars(module)) for module in (holdings, references, run, trades)]
    named = set(re.findall(r"FORCE INDEX \((i_\w+)\)", "".join(texts)))
    assert named == {
        x.name for t in TABLES.values() for x in (*t.indexes, *t.late_indexes) if x.hinted
    }


def scenario_at(*endpoints, **pressure):
    target = TargetSettings(url=tuple(map(url_of, endpoints)))
    pressure, fleet = PressureSettings(**pressure), FleetSettings(local_workers=1)
    return Scenario("trial", 10 * 2**20, target=target, pressure=pressure, fleet=fleet)


def test_the_connections_of_other_clients_are_counted(mariadb):
    scenario, target = scenario_at(mariadb.endpoint), target_at(mariadb.endpoint)
    with global_settings(mariadb, max_connections=100), ExitStack() as others:
        assert preflight.session_problems(scenario, target, 8) == []
        for _ in range(85):
            others.enter_context(connect(mariadb.endpoint))
        [problem] = preflight.session_problems(scenario, target, 8)
    assert re.search(f"allows 100 at {mariadb.endpoint.address}, of which .* hold [89]", problem)
    assert "on 1 worker come" in problem


@pytest.mark.full
def test_init_and_run_agree_on_the_prepared_limit_of_two_addresses(logging, world, tmp_path):
    needed = ResourceEstimate.of(scenario_at(world.endpoint), 8, 1).sessions * PREPARED_PER_SESSION
    chosen = settings(pressure__prepared_statements="true", fleet__local_workers=1)
    fresh = logging.unused_database()
    with Proxy(world.endpoint) as proxy:
        at_init = (*urls(fresh, evolve(proxy.endpoint, database=fresh.database)), *chosen)
        at_run = (*urls(world.endpoint, proxy.endpoint), *chosen)
        with global_settings(logging, max_prepared_stmt_count=needed - 1):
            said = Tipoc(tmp_path).refuses("init", *at_init)
            assert f"max_prepared_stmt_count is {needed - 1}" in said
            assert world.refuses("run", *at_run) == said
        with global_settings(logging, max_prepared_stmt_count=needed):
            Tipoc(tmp_path).passes("init", *at_init)
            assert world.passes("run", *at_run)["topology"]["prepared_statements"]
    assert tables_in(logging, fresh).keys() == TABLES.keys()


def test_what_is_stored_already_counts_towards_the_disk_that_a_stage_needs(tmp_path, monkeypatch):
    usage, scenario = shutil.disk_usage(tmp_path), scenario_at()
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=2**20))
    on_a_server = evolve(scenario, target=TargetSettings(url=("mysql://u@localhost/d",)))
    assert "1M is free" in preflight.disk_problems(on_a_server, tmp_path, 2**21)[0]
    (tmp_path / "data" / "source").mkdir(parents=True)
    (tmp_path / "data" / "source" / "a.csv").write_bytes(bytes(2**20))
    assert preflight.disk_problems(on_a_server, tmp_path, 2**21) == []
    assert "the run's evidence" in preflight.run_disk_problems(scenario, tmp_path, 2**21)[0]


@pytest.mark.full
def test_a_killed_stages_probe_table_is_removed(logging, world):
    sql(world.endpoint, "CREATE TABLE tipoc_probe_0123456789abcdef (id INT PRIMARY KEY)")
    unfit = settings(target__session__sql_mode="ORACLE")
    assert "ORACLE changes what the SQL means" in world.refuses("run", *unfit)
    assert tables_in(logging, world.endpoint).keys() == TABLES.keys()


@pytest.mark.full
def test_a_window_stops_once_a_statement_is_rejected(world):
    with running(world, "run", *settings(pressure__duration=600)) as stage:
        stage.until_second(1)
        sql(world.endpoint, "ALTER TABLE daily_market RENAME INDEX i_dm_s_symb_date TO other")
        try:
            receipt = stage.receipt(1)
        finally:
            sql(world.endpoint, "ALTER TABLE daily_market RENAME INDEX other TO i_dm_s_symb_date")
    assert "error 1176" in receipt["failures"][0]
    assert receipt["findings"][-1]["code"] == "stopped_early"
    assert receipt["throughput"]["elapsed_seconds"] < 60
    world.passes("run")


def test_an_address_that_is_not_ready_is_named(mariadb, tmp_path):
    """As a Galera node answers until it has joined its cluster."""

    def not_ready(connection):
        return query(connection, "SIGNAL SQLSTATE '08S01' SET MYSQL_ERRNO = 1047")

    said = f"{mariadb.endpoint.address} cannot read the database"
    scenario = Scenario(name="trial", size=2**24)
    with stage_environment(tmp_path, scenario) as env, pytest.raises(Refusal, match=said):
        rehearsal._not_showing(
            env.console, target_at(mariadb.endpoint), [mariadb.endpoint], not_ready
        )
