"""`target.global` on real servers, seen by a session of the test's own."""

from contextlib import ExitStack

import pytest
from attrs import evolve

from coordinator.engines.open_target import open_target
from coordinator.scenario.model import Scenario, TargetSettings
from coordinator.stages.leftover_globals import put_back_leftovers
from coordinator.targets import global_keeper
from coordinator.targets.global_keeper import GlobalKeeper, global_problems, still_changed
from shared.base.errors import Failure
from shared.db.connections import connect
from shared.db.queries import query
from tests.standins.tidb import Tidb
from tests.support.cli import stage_environment
from tests.support.postgresql import PostgresqlServer
from tests.support.servers import global_settings, url_of, wait_until
from tests.support.targets import target_at

full = pytest.mark.full
FLUSH, POOL = "innodb_flush_log_at_trx_commit", "innodb_buffer_pool_size"


def run(endpoint, *statements):
    with connect(endpoint, select_database=False) as connection:
        return [query(connection, sql) for sql in statements][-1]


def seen(endpoint, *names):
    form = "SHOW {}" if endpoint.protocol == "postgresql" else "SHOW GLOBAL VARIABLES LIKE '{}'"
    return [run(endpoint, form.format(name))[0][-1] for name in names]


def codes(env):
    return [each.code for each in env.findings.all]


@pytest.fixture
def opened(tmp_path):
    """Gives the environment, the target and a keeper, which in the end puts all back."""
    with ExitStack() as stack:

        def open_for(endpoints, **values):
            settings = TargetSettings(tuple(map(url_of, endpoints)), global_variables=values)
            scenario = Scenario("trial", 10 * 2**20, target=settings)
            env = stack.enter_context(stage_environment(tmp_path / "root", scenario, "init"))
            target = target_at(*endpoints) if endpoints else stack.enter_context(open_target(env))
            keeper = GlobalKeeper(env, target)
            stack.callback(keeper.close)
            return env, target, keeper

        yield open_for


def problem_of(endpoint, tmp_path, name, value):
    settings = TargetSettings((url_of(endpoint),), global_variables={name: value})
    with stage_environment(tmp_path / "probe", Scenario("trial", 2**24, target=settings)) as env:
        return " ".join(global_problems(env, target_at(endpoint)))


def test_each_window_has_its_values_and_the_old_ones_for_the_rest(sql_server, opened, capsys):
    at, names = sql_server.endpoint, (FLUSH, POOL, "long_query_time", "innodb_stats_auto_recalc")
    wanted = dict(zip(names, (0, "384M", 0.5, False), strict=True))
    old, (env, target, keeper) = seen(at, *names), opened([at], **wanted)
    assert (global_problems(env, target), seen(at, *names)) == ([], old)

    held = keeper.hold(wanted)
    assert seen(at, *names) == ["0", str(384 * 2**20), "0.500000", "OFF"]
    assert (held[POOL].asked, held[POOL].old_value) == ("384M", old[1])
    assert f"by hand: SET GLOBAL {FLUSH} = {old[0]};" in capsys.readouterr().err

    held = keeper.hold({POOL: "384M"})
    assert seen(at, *names) == [old[0], str(384 * 2**20), *old[2:]]
    assert (held[FLUSH].asked, held[FLUSH].value) == (None, old[0])
    assert [each.name for each in still_changed(env.attempt)] == [POOL]

    keeper.close()
    assert (seen(at, *names), still_changed(env.attempt)) == (old, [])
    assert codes(env) == ["globals_put_back"]


def test_a_rounded_value_fails_and_is_put_back_too(sql_server, opened):
    at, name = sql_server.endpoint, "binlog_cache_size"
    old, (env, target, keeper) = seen(at, name), opened([at], **{name: 100_000})
    assert global_problems(env, target) == []
    with pytest.raises(Failure, match=f"{name} was set to 100000 at .*, and reads back as"):
        keeper.hold({name: 100_000})
    keeper.close()
    assert (seen(at, name), still_changed(env.attempt)) == (old, [])


def test_a_variable_that_the_server_moves_along_comes_back(mariadb, opened):
    at, names = mariadb.endpoint, ("innodb_io_capacity", "innodb_io_capacity_max")
    old, (_, _, keeper) = seen(at, *names), opened([at], innodb_io_capacity=0)
    keeper.hold({names[0]: 50_000})
    assert seen(at, names[1]) != old[1:]
    keeper.hold({names[0]: 300})
    assert seen(at, *names) == ["300", old[1]]
    keeper.hold({names[0]: 50_000})
    keeper.close()
    assert seen(at, *names) == old


def test_a_value_that_someone_else_changed_is_seen_left_and_named(mariadb, opened):
    at = mariadb.endpoint
    with global_settings(mariadb, **{FLUSH: 2}):
        env, _, keeper = opened([at], **{FLUSH: 1})
        keeper.hold({FLUSH: 1})
        assert keeper.changes(()) == {}
        run(at, f"SET GLOBAL {FLUSH} = 0")
        assert keeper.changes(()) == {FLUSH: {at.address: "0"}}
        keeper.close()
        assert (seen(at, FLUSH), codes(env)) == (["0"], ["global_left"])
        assert FLUSH in env.findings.all[0].text


@pytest.mark.parametrize(("interrupts", "is_back"), [(1, True), (2, False)])
def test_putting_back_survives_one_interrupt(mariadb, opened, monkeypatch, interrupts, is_back):
    at = mariadb.endpoint
    old, (env, _, keeper) = seen(at, FLUSH), opened([at], **{FLUSH: 0})
    keeper.hold({FLUSH: 0})
    put_back, left = keeper.put_back, iter(range(interrupts))

    def interrupted():
        for _ in left:
            env.interrupts.seen.set()
            raise KeyboardInterrupt
        put_back()

    monkeypatch.setattr(keeper, "put_back", interrupted)
    with pytest.raises(KeyboardInterrupt):
        keeper.close()
    assert (seen(at, FLUSH) == old) == is_back
    assert codes(env) == ["globals_put_back" if is_back else "globals_not_put_back"]


def test_what_cannot_be_set_is_refused_and_nothing_changes(sql_server, tmp_path):
    at = sql_server.endpoint
    for name, value, words in (
        ("no_such_variable", 1, "no global variable"),
        ("innodb_flush_method", "fsync", "`before`"),
        ("wait_timeout", 5, "each of its sessions"),
        ("datadir", "x", "free text"),
        ("binlog_format", "rwo", "Correct the value"),
        (FLUSH, "often", "Correct the value"),
    ):
        assert words in problem_of(at, tmp_path, name, value)
    run(at, "CREATE USER IF NOT EXISTS unprivileged")
    try:
        assert "SUPER" in problem_of(evolve(at, user="unprivileged"), tmp_path, FLUSH, 0)
    finally:
        run(at, "DROP USER unprivileged")


def test_tidb_has_one_value_behind_two_addresses(mariadb, opened, tmp_path):
    name = "tidb_mem_quota_query"
    with Tidb(mariadb, tmp_path) as tidb:
        at = tidb.endpoint
        old = seen(at, name)
        env, target, keeper = opened([at, evolve(at, host="localhost")], **{name: "2G"})
        assert (global_problems(env, target), seen(at, name)) == ([], old)
        for gibibytes in (2, 3):
            keeper.hold({name: f"{gibibytes}G"})
            assert seen(at, name) == [str(gibibytes * 2**30)]
        keeper.close()
        assert (seen(at, name), codes(env)) == (old, ["globals_put_back"])
        tidb.play.variables[POOL] = "134217728"
        assert "does not heed" in problem_of(at, tmp_path, POOL, "1G")


@full
def test_the_private_server_restarts_only_where_it_must(opened):
    wanted = {
        "innodb_doublewrite": False,
        "log_bin": "on",
        "innodb_log_buffer_size": "8M",
        FLUSH: 2,
    }
    env, target, keeper = opened([], **wanted, **{POOL: "8M"})
    server, at = target.engine.server, target.topology.writers[0]
    old = seen(at, *wanted)
    assert global_problems(env, target) == []

    def pid_after(values):
        keeper.hold(values)
        return (server.folder / "server.pid").read_text()

    assert pid_after({}) == pid_after({POOL: "8M"}) != pid_after(wanted) == pid_after(wanted)
    with server.restarted():  # As a restore does.
        server.kill()
    assert seen(at, *wanted) == ["OFF", "ON", str(8 * 2**20), "2"]
    keeper.hold({})
    assert (seen(at, *wanted), still_changed(env.attempt)) == (old, [])
    for name, value in (("skip_networking", False), ("innodb_flush_method", "quick")):
        settings = TargetSettings(global_variables={name: value})
        assert global_problems(evolve(env, scenario=evolve(env.scenario, target=settings)), target)


@full
def test_postgresql_gets_its_entries_back_on_a_standby_and_after_a_crash(
    opened, tmp_path, monkeypatch, capsys
):
    monkeypatch.setattr(global_keeper, "BACK_WITHIN_S", 0)
    wanted = {"synchronous_commit": False, "work_mem": "64M", "checkpoint_timeout": "10m"}
    with PostgresqlServer(tmp_path / "primary") as primary:
        at, file = primary.new_database(), primary.data / "postgresql.auto.conf"
        run(at, "ALTER SYSTEM SET work_mem = '5MB'", "SELECT pg_reload_conf()")
        wait_until(lambda: seen(at, "work_mem") == ["5MB"])
        entries, old = file.read_text(), seen(at, *wanted)
        with PostgresqlServer(tmp_path / "standby", standby_of=primary) as standby:
            other = evolve(at, port=standby.endpoint.port)
            env, target, _ = opened([at, other], **wanted)
            keeper = GlobalKeeper(env, target)
            assert (global_problems(env, target), file.read_text()) == ([], entries)
            keeper.hold(wanted)
            assert seen(at, *wanted) == seen(standby.endpoint, *wanted) == ["off", "64MB", "10min"]
            said = capsys.readouterr().err
            assert "ALTER SYSTEM RESET synchronous_commit; SELECT pg_reload_conf();" in said
            assert "ALTER SYSTEM SET work_mem = '5MB';" in said

            primary.kill()
            keeper.close()
            assert seen(standby.endpoint, *wanted) == old
            assert codes(env) == ["globals_not_put_back", "globals_put_back"]
            assert {each.address for each in still_changed(env.attempt)} == {at.address}
            primary.start()
            assert seen(at, "synchronous_commit") == ["off"]
            put_back_leftovers(env)
            assert (seen(at, *wanted), file.read_text()) == (old, entries)
            assert still_changed(env.attempt) == []

        run(at, "CREATE ROLE tuner LOGIN", "ALTER ROLE postgres SET jit = off")
        for name, value, words in (
            ("shared_buffers", "1G", "`before`"),
            ("lock_timeout", "1s", "each of its sessions"),
            ("jit", True, "ALTER ROLE"),
            ("synchronous_commit", "of", "Use one of"),
            ("work_mem", "much", "Give a number"),
            ("temp_tablespaces", "x", "free text"),
        ):
            assert words in problem_of(at, tmp_path, name, value)
        tuner = evolve(at, user="tuner")
        run(at, problem_of(tuner, tmp_path, "work_mem", "1G").partition("run: ")[2])
        assert problem_of(tuner, tmp_path, "work_mem", "1G") == ""
        _, _, keeper = opened([tuner], work_mem=8192)
        assert keeper.hold({"work_mem": 8192})["work_mem"].value == "8MB"
        run(at, "ALTER SYSTEM SET work_mem = '5MB'")  # As if it was killed ahead of its reload.
        keeper.close()
        assert seen(at, "work_mem") == ["5MB"]
        run(at, "ALTER SYSTEM SET random_page_cost = 2")
        assert "to random_page_cost." in problem_of(at, tmp_path, "work_mem", "1G")
