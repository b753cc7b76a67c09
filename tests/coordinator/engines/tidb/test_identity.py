"""Whether two addresses lead to one server, on each kind of server."""

from attrs import evolve

from coordinator.engines.contact import is_one_database
from tests.support.targets import target_at


def assert_known_under_another_spelling(first):
    second = evolve(first, host="localhost")
    target = target_at(first, second)
    assert target.engine.is_one_server(*target.topology.addresses)
    assert is_one_database(first, second)
    assert not is_one_database(first, evolve(second, database="another"))


def test_a_server_is_known_under_another_spelling(sql_server):
    assert_known_under_another_spelling(sql_server.unused_database())


def test_so_is_a_front_end_of_tidb(standin):
    assert_known_under_another_spelling(standin.unused_database())
