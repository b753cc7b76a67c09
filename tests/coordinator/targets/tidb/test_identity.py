"""Whether two addresses lead to one server, on each kind of server."""

from attrs import evolve

from coordinator.targets.server_probe import is_one_database, is_one_server, probe_servers


def assert_known_under_another_spelling(first):
    second = evolve(first, host="localhost")
    topology, _ = probe_servers([first, second])
    assert is_one_server(*topology.addresses, topology.kind)
    assert is_one_database(first, second)
    assert not is_one_database(first, evolve(second, database="another"))


def test_a_server_is_known_under_another_spelling(sql_server):
    assert_known_under_another_spelling(sql_server.unused_database())


def test_so_is_a_front_end_of_tidb(standin):
    assert_known_under_another_spelling(standin.unused_database())
