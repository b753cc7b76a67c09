import pytest
from attrs import evolve

from shared.database import Endpoint, ServerKind
from shared.errors import Refusal
from shared.session_settings import (
    PREPARED_PER_SESSION,
    SessionSettings,
    fit_prepared_limit,
    resolve,
    variable_problems,
)
from shared.session_tags import session_name

ENDPOINT = Endpoint("user", "database")
DEFAULTS = SessionSettings((ENDPOINT,), ServerKind.MYSQL)


@pytest.mark.parametrize(
    ("changes", "transport", "form"),
    [
        ({}, "tuned", "binary protocol"),
        ({"prepared_statements": False}, "tuned", "text"),
        ({"transport": "plain", "prepared_statements": True}, "plain", "SQL PREPARE"),
        ({"endpoints": (evolve(ENDPOINT, tls="verify"),)}, "plain", "text"),
        ({"transport": "plain", "kind": ServerKind.TIDB}, "plain", "SQL PREPARE"),
    ],
)
def test_the_receipt_names_what_is_really_used(changes, transport, form):
    resolved = resolve(evolve(DEFAULTS, **changes))
    assert (resolved["transport"], resolved["statement_form"]) == (transport, form)


def test_the_default_gives_way_to_the_prepared_limit_and_a_choice_is_refused():
    limit = 10 * PREPARED_PER_SESSION
    assert fit_prepared_limit(DEFAULTS, 10, limit).prepared
    assert fit_prepared_limit(DEFAULTS, 11, -1).prepared
    assert not fit_prepared_limit(DEFAULTS, 11, limit).prepared
    with pytest.raises(Refusal, match=f"max_prepared_stmt_count is {limit}"):
        fit_prepared_limit(evolve(DEFAULTS, prepared_statements=True), 11, limit)


def test_the_users_variables_win_over_the_defaults_for_tidb():
    settings = evolve(DEFAULTS, kind=ServerKind.TIDB, variables={"TIDB_session_plan_cache_size": 9})
    assert settings.all_variables == {
        "tidb_txn_mode": "pessimistic",
        "tidb_session_plan_cache_size": 9,
    }


@pytest.mark.parametrize("variables", [{"@@x": 1}, {"x\n": 1}, {"autocommit": 1}, {"x": 1e999}])
def test_variables_that_cannot_work_are_named_without_a_server(variables):
    assert len(variable_problems(variables | {"sql_mode": ""})) == 1


def test_long_tags_give_short_distinct_names():
    names = {session_name("x" * 200 + end, slot) for end in "ab" for slot in (0, 4095)}
    assert len(names) == 4
    assert max(map(len, names)) <= 64
