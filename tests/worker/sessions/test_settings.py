import pytest
from attrs import evolve

from shared.base.dialect import ServerKind
from shared.base.errors import Refusal
from shared.db.endpoint import Endpoint
from shared.db.session_settings import (
    PREPARED_PER_SESSION,
    SessionSettings,
    fit_prepared_limit,
    variable_problems,
)
from shared.db.session_tags import session_name
from shared.db.topology import Topology

ENDPOINT = Endpoint("user", "database")
DEFAULTS = SessionSettings(Topology.of_one_server(ServerKind.MYSQL, [ENDPOINT]))


def test_the_default_gives_way_to_the_prepared_limit_and_a_choice_is_refused():
    limit = 10 * PREPARED_PER_SESSION
    assert fit_prepared_limit(DEFAULTS, 10, limit).prepared
    assert fit_prepared_limit(DEFAULTS, 11, -1).prepared
    assert not fit_prepared_limit(DEFAULTS, 11, limit).prepared
    with pytest.raises(Refusal, match=f"max_prepared_stmt_count is {limit}"):
        fit_prepared_limit(evolve(DEFAULTS, prepared_statements=True), 11, limit)


def test_the_users_variables_win_over_the_defaults_for_tidb():
    tidb = evolve(DEFAULTS.topology, kind=ServerKind.TIDB)
    settings = SessionSettings(tidb, {"TIDB_session_plan_cache_size": 9})
    assert settings.all_variables == {
        "tidb_session_plan_cache_size": 9,
    }


@pytest.mark.parametrize("variables", [{"@@x": 1}, {"x\n": 1}, {"autocommit": 1}, {"x": 1e999}])
def test_variables_that_cannot_work_are_named_without_a_server(variables):
    assert len(variable_problems(variables | {"sql_mode": ""})) == 1


def test_long_tags_give_short_distinct_names():
    names = {session_name("x" * 200 + end, slot) for end in "ab" for slot in (0, 4095)}
    assert len(names) == 4
    assert max(map(len, names)) <= 64
