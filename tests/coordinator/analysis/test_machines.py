"""Readings of exporters and of a cluster's load table, from their text to a diagnosis."""

import socket
from types import SimpleNamespace

import pytest
from attrs import asdict, evolve

from coordinator.analysis.diagnosis.machines import busy_local_server
from coordinator.analysis.diagnosis.rules import diagnosed
from coordinator.analysis.verdict.busy_machine import busy_machine
from coordinator.engines.tidb.cluster_load import loads_in
from coordinator.evidence.hosts import Host, HostLoad, HostSecond
from coordinator.evidence.observation import Cluster, EquippedNode
from coordinator.evidence.window import OpenLoop
from coordinator.observe.hosts.counters import load_between
from coordinator.observe.hosts.exporter import parse_page
from coordinator.observe.hosts.poller import Seen
from coordinator.observe.hosts.watch import NOT_SEEN, HostWatch
from coordinator.scenario.exporter_urls import parse_exporter_url
from coordinator.targets.host_source import Machine
from shared.base.dialect import ServerKind
from shared.db.endpoint import Endpoint
from shared.db.topology import Address, Role, Topology
from tests.standins import cluster_tables
from tests.support.exporters import page_after
from tests.support.observed import HEALTHY, observed

HOT, SLOW_DISK = {"cpu": 0.96}, {"disk": 0.99, "disk_ms": 12}
PACED = {"open_loop": OpenLoop(rate=100, offered=1000, completed=1000, dropped=0)}


def exported(name, **load):
    pages = [parse_page(parse_exporter_url(name), page_after(x, **load), x) for x in (5, 6)]
    return "node_exporter", pages[0][0], load_between(pages[0][1], pages[1][1])


def seen(readings, roles=(), nodes=(), seconds=10, **changes):
    """A window in which each of these readings came every second."""
    window = observed(**changes)
    cluster = Cluster(nodes=list(nodes), config={}, unreadable=[], dashboard=None)
    window = evolve(window, server=evolve(window.server, cluster=cluster))
    watch = HostWatch([SimpleNamespace(name=name) for name, *_ in readings], plan=None)
    for poller, (_, machine, load) in zip(watch._pollers, readings, strict=True):
        row = {**asdict(load), "seconds": 1, "window": 1, "address": machine.address}
        poller.seen += (Seen(machine, HostSecond(second=n, **row)) for n in range(seconds))
        poller.readings = seconds
    watch.take(0, to_the_end=True)
    addresses = (Address(Endpoint("u", "d", host), role) for host, role in dict(roles).items())
    topology = Topology(ServerKind.MARIADB, tuple(addresses))
    activity = watch.added_to(window.server_activity, window, topology, ())
    return diagnosed(evolve(window, server_activity=activity))


def causes(window):
    return [(each.code, each.host) for each in window.diagnosis]


@pytest.mark.parametrize(
    ("loads", "expected"),
    [
        ([HOT], [("server_cpu", "db0:9100")]),
        ([{}, SLOW_DISK, {}], [("server_disk", "db1:9100")]),
        ([{}, {}, HOT], [("uneven_nodes", "db2:9100"), ("server_cpu", "db2:9100")]),
        ([{"cpu": 0.9}, HOT, {"cpu": 0.9}], [("server_cpu", "db1:9100")]),
        ([HOT | SLOW_DISK], [("server_cpu", "db0:9100")]),
        ([{"disk": 1, "disk_ms": 0.1}], [("unknown", None)]),
        ([{"cpu": 0.5}, {"cpu": 0.05}, {"cpu": 0.05}], [("unknown", None)]),
    ],
)
def test_what_a_machine_lacks_is_named_with_its_host(loads, expected):
    window = seen([exported(f"db{number}", **load) for number, load in enumerate(loads)])
    assert causes(window) == expected
    assert all((each.host or "") in each.text for each in window.diagnosis)
    assert "target.host_metrics" not in window.diagnosis[0].text


def test_without_a_source_the_key_is_named():
    window = seen([])
    assert window.server_activity.unreadable == [NOT_SEEN]
    assert "target.host_metrics" in window.diagnosis[0].text


def test_a_slow_disk_stands_above_the_slow_commits_that_it_brings_about():
    slow = {"times_ms": HEALTHY | {"COMMIT": 25}, "server": {"flushes": 1000}}
    first, second = seen([exported("db", **SLOW_DISK)], **slow).diagnosis[:2]
    assert (first.code, second.code) == ("server_disk", "commit_flush")
    assert "busy 99% of the time, with 500 requests a second that took 12.0 ms" in first.text


def test_stolen_time_gets_its_own_advice():
    assert "hypervisor took 40%" in seen([exported("db", **HOT, steal=0.4)]).diagnosis[0].text


@pytest.mark.parametrize(
    ("busy", "used", "figures", "said"),
    [
        (1, 0.1, {"other_programs_share": 0.7}, "Other programs took the rest"),
        (1, 0.1, {"other_programs_share": 0, "steal_share": 0.7}, "hypervisor took 70%"),
        (1, 0.1, {}, "Give the server more cores"),  # A container beside it is no other program.
        (0.1, 1, {}, "was 100% busy"),  # It spent its quota.
    ],
)
def test_a_local_server_is_told_only_what_was_seen_of_its_cores(busy, used, figures, said):
    window, host = observed(), Host(address="here", source="local", **figures)
    activity = evolve(window.server_activity, host_cores=8, host_cpu_share=busy, hosts=[host])
    activity = evolve(activity, server_cpu_ms=round(8000 * used * activity.seconds))
    server = evolve(window.server, shares_driver_host=True)
    (cause,) = busy_local_server(evolve(window, server=server, server_activity=activity))
    assert said in cause.text


def test_a_machine_is_not_blamed_without_evidence_that_it_set_the_pace():
    pair = [exported("a", **HOT), exported("b")]
    assert causes(seen(pair, {"a": Role.PRIMARY, "b": Role.REPLICA})) == [("server_cpu", "a:9100")]
    assert causes(seen(pair, {"a": Role.STANDBY, "b": Role.PRIMARY})) == [("unknown", None)]
    assert causes(seen(pair, seconds=2)) == [("unknown", None)]
    assert causes(seen(pair, **PACED)) == [("offered_rate", None)]
    in_memory = {"redo_writes": 0, "buffer_pool_misses": 0}
    assert causes(seen([exported("a", **SLOW_DISK)], server=in_memory)) == [("unknown", None)]


def test_one_hot_tikv_of_three_is_found_in_the_clusters_own_table():
    idle = {"kv1:20160": 0.7, "kv2:20160": 0.02, "kv3:20160": 0.6, "kv1:2379": 0.7, "sql:4000": 0.9}
    roles = {"20160": "tikv", "2379": "pd", "4000": "tidb"}
    nodes = [EquippedNode(roles[x.split(":")[1]], x, "8.5.6", cpu_cores=16) for x in idle]
    rows = [
        (x.address, *row) for x in nodes for row in cluster_tables.load(x.role, idle[x.address])
    ]
    readings = [("cluster_load", *each) for each in loads_in(rows).items()]
    window = seen([*readings, exported("kv3", cpu=0.35)], nodes=nodes)
    assert causes(window) == [("uneven_nodes", "kv2"), ("server_cpu", "kv2")]
    assert "kv2 (tikv) was 93% busy, against 30% on kv3:9100" in window.diagnosis[0].text
    first, _, third, sql = window.server_activity.hosts
    assert (first.roles, first.cores, first.memory_bytes) == (["pd", "tikv"], 16, 32 * 2**30)
    assert (first.disk_busy_share, first.disk_latency_ms) == (0.2, 2)
    assert (first.network_bytes_per_s, first.memory_share) == (4000, 0.25)
    assert (third.source, third.roles) == ("node_exporter", ["tikv"])
    assert (sql.disk_busy_share, sql.other_programs_share) == (None, None)


@pytest.mark.parametrize(
    ("cpu", "others", "warned"),
    [(1, 0.6, True), (1, 0.3, True), (0.6, 0.55, True), (0.6, 0.3, False), (1, 0.1, False)],
)
def test_other_programs_are_what_the_server_and_the_driver_leave(cpu, others, warned):
    name, quiet = socket.gethostname(), observed()
    driver_share = quiet.driver.cpu_seconds / 10 / 2
    load = HostLoad(cpu_share=cpu, non_server_share=others + driver_share)
    _, machine, as_exported = exported("here")
    twice = ("node_exporter", evolve(machine, hostname=name), as_exported)
    window = seen([("local", Machine(name, name, name, cores=2), load), twice])
    [host] = window.server_activity.hosts
    assert host.other_programs_share == pytest.approx(others, abs=0.002)
    assert [f"used {others:.0%}" in each.text for each in busy_machine(window)] == [True] * warned


def test_a_machine_whose_server_is_not_known_is_never_called_busy():
    assert list(busy_machine(seen([exported("db", cpu=1)]))) == []
