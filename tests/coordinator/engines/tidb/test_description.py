"""What a receipt says of a TiDB cluster."""

import pytest

from coordinator.engines.tidb import cluster as tidb_cluster


def described(bench):
    return tidb_cluster.describe_cluster(bench.target, bench.env.scenario)


def test_nodes_hardware_and_settings_are_recorded(standin, bench_on):
    cluster = described(bench_on(standin))
    assert [(x.role, x.version, x.cpu_cores, x.memory_bytes) for x in cluster.nodes] == [
        (role, "8.5.6", 16, 32 * 2**30) for role in ("pd", "tidb", "tikv")
    ]
    assert cluster.config == {
        "pd replication.max-replicas": "3",
        "tikv rocksdb.max-open-files": "40960",
        "tikv storage.block-cache.capacity": "14GiB",
    }
    assert cluster.unreadable == []
    links = tidb_cluster.during(cluster, 1000.5, 60).dashboard_links
    assert links["statements"] == "http://127.0.0.1:2379/dashboard/#/statement?from=1000&to=1061"


def test_a_user_without_the_privileges_is_told_which(standin, bench_on):
    cluster = described(bench_on(standin).as_user("ALL"))
    assert (cluster.nodes, cluster.config) == ([], {})
    assert {x.grant for x in cluster.unreadable} == {"GRANT PROCESS ON *.*", "GRANT CONFIG ON *.*"}
    assert cluster.dashboard == f"http://{standin.pd}"


def test_a_node_that_does_not_answer_is_named(standin, bench_on):
    standin.play.silent_nodes = {"tikv"}
    cluster = described(bench_on(standin))
    assert [x.cpu_cores for x in cluster.nodes] == [16, 16, None]
    assert [x.what for x in cluster.unreadable] == ["the nodes' hardware", "the nodes' settings"]
    assert all("127.0.0.1:20160" in x.reason and not x.grant for x in cluster.unreadable)


@pytest.mark.parametrize(("files", "warnings"), [(256, 1), (20480, 0), (-1, 0)])
def test_the_playgrounds_limit_on_open_files_is_warned_of(standin, bench_on, files, warnings):
    standin.play.open_files = files
    bench = bench_on(standin, baseline={"kind": "reload"})
    assert bench.target.engine.method_problems(bench.env) == []
    found = bench.env.findings.all
    assert [(x.code, "--kv.config" in x.text) for x in found] == [
        ("few_open_files", True)
    ] * warnings


@pytest.mark.parametrize("address", ["none", "javascript:alert(1)"])
def test_only_a_web_address_is_linked(standin, bench_on, address):
    standin.play.dashboard = address
    assert tidb_cluster.during(described(bench_on(standin)), 1000, 60).dashboard_links == {}
