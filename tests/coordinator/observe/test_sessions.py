import pytest
from hypothesis import given
from hypothesis import strategies as st

from coordinator.observe.observer import figures_between
from coordinator.targets.process_list import Process, first_blocker, running_in, without_literals
from coordinator.targets.reader import Reading
from shared.workload.statements import marked

OURS = marked("trade_result.f5.broker", "UPDATE broker SET b_num_trades = 1")


def process(number, sql, seconds=0, database="world", state="", user="app"):
    return Process(number, user, database, "Query" if sql else "Sleep", seconds, state, sql)


@given(
    st.text(" ab'\"\\`/*-#\n", max_size=12),
    st.sampled_from(
        ["'{}'", '"{}"', "'it\\'s {}'", "x'{}", "$${}$$", "/* {} */", "-- {}", "-{}.5"]
    ),
)
def test_no_literal_survives(noise, form):
    assert "4111" not in without_literals(f"SELECT a FROM t2 WHERE {noise} = {form.format(4111)}")


def test_the_shape_of_a_statement_does():
    sql = "/* report */ SELECT a1 FROM t2 WHERE b > 15 AND c = 'x' LIMIT 3"
    assert without_literals(sql) == "SELECT a1 FROM t2 WHERE b > ? AND c = ..."


@pytest.mark.parametrize(
    ("seen", "own", "others"),
    [
        (process(1, OURS), 1, 0),
        (process(1, "COMMIT"), 1, 0),
        (process(1, OURS, database="another_attempt"), 0, 1),
        (process(1, "SELECT * FROM trade"), 0, 1),
        (process(1, marked("observer", "SHOW PROCESSLIST"), database=None), 0, 0),
        (process(1, "SELECT SLEEP(9)", state="User sleep"), 0, 0),
        (process(1, "INSERT INTO t VALUES (1)", user="system user"), 0, 0),
        (process(1, ""), 0, 0),
    ],
)
def test_whose_statement_it_is(seen, own, others):
    running = running_in([seen], "world")
    assert (running.own, len(running.others)) == (own, others)


def test_a_queue_is_followed_to_its_head_and_others_waits_are_not_ours():
    processes = [process(1, OURS), process(2, OURS), process(3, ""), process(9, "")]

    def blocker(*waits):
        return first_blocker(waits, processes, "world", lambda _: {1, 2, 3})

    assert (blocker((1, 2), (2, 3)).session, blocker((1, 2), (2, 3)).other_client) == (3, False)
    assert (blocker((1, 3), (2, 9)).session, blocker((1, 3), (2, 9)).other_client) == (9, True)
    assert blocker((9, 1)) is None
    assert blocker((1, 77)) is None


def test_a_counter_that_was_reset_says_nothing_and_a_growing_pool_evicts_nothing():
    before = Reading({"rows_read": 90, "buffer_pool_misses": 5, "buffer_pool_pages": 10})
    after = Reading({"rows_read": 3, "buffer_pool_misses": 25, "buffer_pool_pages": 30})
    assert figures_between(before, after) == {"buffer_pool_misses": 20, "buffer_pool_evictions": 0}
