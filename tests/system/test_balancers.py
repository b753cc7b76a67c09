"""A real HAProxy, in front of a real Galera cluster."""

import re

import pytest
from attrs import evolve

from coordinator.run.parts.counters import is_balanced
from tests.support.cli import Tipoc
from tests.support.clusters import GALERA, as_bench, galera, haproxy
from tests.support.fleets import OPEN_ENDED, running, settings
from tests.support.replication import as_root
from tests.support.servers import global_settings, url_of
from tests.system.conftest import prepared_on
from tests.system.survival import codes

pytestmark = [
    pytest.mark.full,
    pytest.mark.skipif("sys.platform != 'linux'", reason=f"Galera is looked for at {GALERA}"),
]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("galera")
    with galera(folder) as nodes:
        # The load must fit its pieces to both limits.
        with global_settings(nodes[0], wsrep_max_ws_rows=4000, wsrep_max_ws_size=1_000_000):
            tipoc = prepared_on(folder, as_bench(nodes[0]))
        yield tipoc, nodes


def url_at(port, node):
    return url_of(evolve(as_bench(node), port=port))


def test_an_address_that_rotates_between_a_writer_and_a_reader_is_refused(cluster, tmp_path):
    _, nodes = cluster
    with haproxy(tmp_path, nodes) as port, global_settings(nodes[1], read_only=1):
        url = url_of(evolve(nodes[0].unused_database(), port=port))
        for _ in range(2):
            said = Tipoc(tmp_path, f'size = "10M"\ntarget.url = "{url}"').refuses("init")
            assert f"127.0.0.1:{port} is a load balancer" in said


def test_one_nodes_count_of_statements_is_not_taken_for_the_clusters(cluster, tmp_path):
    tipoc, nodes = cluster
    with haproxy(tmp_path, nodes) as port:
        assert is_balanced(evolve(as_bench(nodes[0]), port=port))
        assert not is_balanced(as_bench(nodes[0]))
        arguments = ["--set", f"target.url={url_at(port, nodes[0])}"]
        arguments += settings(pressure__mix="read-only", pressure__duration=2)
        receipt = tipoc.passes("run", *arguments)
    assert "counts_differ" not in codes(receipt)


def test_a_balancer_with_too_few_connections_is_named_with_the_count(cluster, tmp_path):
    tipoc, nodes = cluster
    with haproxy(tmp_path, nodes[:1], "maxconn 10") as port:
        url = f"target.url={url_at(port, nodes[0])}"
        result = tipoc.run("run", "--set", url, *settings(pressure__concurrency=16))
    assert result.returncode == 1, result.stderr
    assert re.search(r"At best, [1-9] of \d\d are open", result.stderr), result.stderr
    assert "maxconn" in result.stderr
    assert "is over" not in result.stderr


def test_a_node_that_shuts_down_behind_the_balancer_fails_no_work(cluster, tmp_path):
    """It comes last, as the node stays down."""
    tipoc, nodes = cluster
    with haproxy(tmp_path, nodes) as port:
        arguments = ["--set", f"target.url={url_at(port, nodes[0])}"]
        arguments += settings(pressure__duration=OPEN_ENDED, pressure__rate=100)
        with running(tipoc, "run", *arguments) as stage:
            stage.until_second(1)
            # A node answers with error 1047 while it leaves. This makes that moment last.
            as_root(nodes[1], "SET GLOBAL wsrep_reject_queries = 'ALL'")
            stage.until_outage()
            nodes[1].process.terminate()
            nodes[1].process.wait(120)
            stage.until_working()
            receipt = stage.finish().receipt()
    assert not codes(receipt, "failure")
    assert receipt["outcomes"]["blocked"] == receipt["outcomes"]["errors"] == 0
    assert receipt["durability"]["lost"] == 0
    assert "error 1047" in receipt["outages"][0]["reason"]
    assert all(each["recovery_seconds"] is not None for each in receipt["outages"])
