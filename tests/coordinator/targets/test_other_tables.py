import pytest

from coordinator.engines.open_target import open_target
from coordinator.scenario.model import Scenario, TargetSettings
from coordinator.targets import ownership
from coordinator.targets.rehearsal import table_problems
from shared.base.errors import Refusal
from shared.db.connections import connect
from shared.db.queries import query
from tests.support.cli import stage_environment
from tests.support.servers import url_of


@pytest.fixture
def env(each_family, tmp_path):
    endpoint = each_family.new_database()
    scenario = Scenario(
        name="trial", size=10 * 2**20, target=TargetSettings(url=(url_of(endpoint),))
    )
    with stage_environment(tmp_path, scenario) as env, connect(endpoint) as connection:
        yield env, lambda sql: query(connection, sql)


def test_a_database_that_never_held_the_world_is_still_refused(env):
    env, sql = env
    sql("CREATE TABLE heartbeat (beat INT)")
    with pytest.raises(Refusal, match="not this attempt's"), open_target(env):
        pass


def test_a_restore_that_was_killed_with_no_table_left_may_go_on(env):
    env, sql = env
    with open_target(env) as target:
        ownership.create_tables(target, env.attempt, ["sector"])
        sql("CREATE TABLE heartbeat (beat INT)")
        assert ownership.drop_tables(target, env.attempt) == ["sector"]
    with open_target(env):
        assert ["heartbeat" in each.text for each in env.findings.all] == [True]
    sql("CREATE TABLE sector (mine INT)")
    with pytest.raises(Refusal, match=r"\(1: sector\)"), open_target(env):
        pass


@pytest.mark.parametrize("each_family", ["mariadb"], indirect=True)
def test_a_table_that_was_moved_to_an_engine_without_transactions_stops_a_run(env):
    env, sql = env
    with open_target(env) as target:
        ownership.create_tables(target, env.attempt)
        sql("ALTER TABLE broker ENGINE=MyISAM")
        [problem] = table_problems(target, index_hints=False)
    assert "broker is in MyISAM, which has no transactions" in problem
