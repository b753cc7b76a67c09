"""The Kubernetes manifests' own commands, variables and scenario, with a host for each pod."""

import json
import os
import secrets
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

import MySQLdb
import pytest

from coordinator.targets import target
from shared.db.connections import connect
from shared.db.endpoint import Endpoint
from shared.db.queries import query
from tests.coordinator.guard.evidence import assert_honest
from tests.deploy.manifests import Manifests, kustomization
from tests.support.fleets import OPEN_ENDED, Running, newest_run, settings
from tests.support.namespaces import Network
from tests.support.proxy import Proxy
from tests.support.s3 import ACCESS_KEY, SECRET_KEY, S3Server
from tests.support.servers import SqlServer, wait_until
from tests.support.targets import target_at
from tests.system.survival import (
    HELD_UP_S,
    TTL_S,
    events,
    is_exact,
    moved_at_s,
    shards_of,
    survived,
    until_worker_works,
)

pytestmark = [pytest.mark.full, pytest.mark.timed]
SECRETS = {
    "TIPOC_FLEET_KEY": secrets.token_hex(32),
    "TIPOC_MONITOR_KEY": secrets.token_hex(32),
    "TIPOC_DB_PASSWORD": secrets.token_hex(12),
    "AWS_ACCESS_KEY_ID": ACCESS_KEY,
    "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
}


class Cluster:
    def __init__(self, folder, stack):
        self.folder = self.folder_as_seen = folder
        network = stack.enter_context(Network(folder))
        self.manifests = Manifests(kustomization(folder / "kubernetes", SECRETS))
        self.servers = network.add("servers")
        self.coordinator = network.add(self.manifests.by_kind["Service"]["metadata"]["name"])
        self.hosts = [network.add(f"worker-{n}") for n in range(self.manifests.replicas)]
        with self.servers.entered():
            self._start_servers(stack)
        for host in self.hosts:
            log = stack.enter_context((folder / f"{host.name}.log").open("ab"))
            worker = stack.enter_context(self._start(host, self.manifests.worker, stderr=log))
            stack.callback(worker.terminate)

    def _start_servers(self, stack):
        options = ["--bind-address=0.0.0.0", "--skip-name-resolve"]
        database = stack.enter_context(SqlServer(self.folder / "database", options=options))
        self.endpoint = database.unused_database()
        rights = "SELECT, INSERT, UPDATE, DELETE, CREATE, ALTER, DROP"
        with connect(database.endpoint) as connection:
            query(connection, "CREATE USER tipoc IDENTIFIED BY %s", [SECRETS["TIPOC_DB_PASSWORD"]])
            query(connection, f"GRANT {rights} ON {self.endpoint.database}.* TO tipoc")
        self.store = S3Server(self.folder / "store", "minio", self.servers.address)
        stack.enter_context(self.store).client().create_bucket(Bucket="tipoc")

    @property
    def root(self):
        [root] = self.folder.glob("coordinator/runs/*/attempt-*")
        return root

    @contextmanager
    def stage(self, name, *more):
        container = self.manifests.stages[name]
        for path, text in self.manifests.files_of(container).items():
            file = self.folder / self.coordinator.name / path
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text)
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        with self._start(self.coordinator, container, *more, **pipes) as process:
            try:
                yield Running(self, process)
            finally:
                process.kill()

    def passes(self, name, *more):
        with self.stage(name, *more) as stage:
            _, stderr = stage.process.communicate()
        assert stage.process.returncode == 0, stderr

    def _start(self, host, container, *more, **options):
        """Its only variables are the manifest's, and those that stand in for the image's."""
        env = {
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
            "HOME": str(self.folder),
            "XDG_CACHE_HOME": os.environ.get("XDG_CACHE_HOME", str(Path.home() / ".cache")),
            "AWS_EC2_METADATA_DISABLED": "true",
            **self.manifests.env_of(container),
        }
        (self.folder / host.name).mkdir(exist_ok=True)
        command = [*host.prefix, *container["command"], *more]
        return subprocess.Popen(command, cwd=self.folder / host.name, env=env, **options)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """Prepared. What init is given holds for the later stages, whose commands need no change."""
    with ExitStack() as stack:
        cluster = Cluster(tmp_path_factory.mktemp("cluster"), stack)
        database = f"servers:{cluster.endpoint.port}/{cluster.endpoint.database}"
        trial = settings(
            size="10M",
            target__url=f"mysql://tipoc@{database}",
            object_store__endpoint=cluster.store.endpoint,
            pressure__concurrency=9,
            pressure__warmup=0,
            pressure__duration=3,
            fleet__lease_ttl=TTL_S,
        )
        cluster.passes("init", *trial)
        cluster.passes("prepare")
        yield cluster
        assert_honest(cluster.root)


def test_three_workers_on_other_hosts_prepare_and_run_a_world_that_audits_clean(cluster):
    cluster.passes("run")
    prepared = json.loads((cluster.root / "prepare.json").read_text())
    receipt = json.loads((newest_run(cluster) / "receipt.json").read_text())
    for audit in (prepared["audit"], receipt["audit"]):
        assert {check["passed"] for check in audit} == {True}
    assert prepared["tables"]["trade"]["objects"][0]["uri"].startswith("s3://tipoc/")
    names = [host.name for host in cluster.hosts]
    lines = (cluster.root / "logs" / "prepare-events.jsonl").read_text().splitlines()
    joined = [entry for entry in map(json.loads, lines) if entry["event"] == "worker_joined"]
    assert sorted(entry["host"] for entry in joined) == names
    assert receipt["topology"]["worker_hosts"] == names
    assert receipt["topology"]["local_workers"] == 0
    assert all(worker["tokens"] for worker in receipt["workers"])
    assert is_exact(receipt)


def test_a_distant_worker_is_named_and_holds_nobody_back(cluster):
    """20 ms lie between one host and the database."""
    far = cluster.hosts[1]

    def run_through(proxy):
        url = f"mysql://tipoc@servers:{proxy.endpoint.port}/{cluster.endpoint.database}"
        longer = settings(target__url=url, pressure__warmup=2, pressure__duration=6)
        with cluster.stage("run", "--json", *longer) as stage:
            return stage.receipt()

    def slow_ones(receipt):
        return [each["text"] for each in receipt["findings"] if each["code"] == "slow_worker"]

    assert slow_ones(json.loads((newest_run(cluster) / "receipt.json").read_text())) == []
    with cluster.servers.entered(), Proxy(cluster.endpoint, cluster.servers.address) as proxy:
        proxy.delay_s, proxy.delayed_host = 0.02, far.address
        receipt = run_through(proxy)
    [text] = slow_ones(receipt)
    assert [host.name in text for host in cluster.hosts] == [False, True, False]
    workers = {each["host"]: each for each in receipt["workers"]}
    assert workers[far.name]["round_trip_ms"] > 20
    assert workers[far.name]["latency_ms"]["p50"] > 20
    assert workers[far.name]["holding_back_share"] == 0
    assert all(each["host_cores"] and each["host_cpu_share"] for each in workers.values())


def test_partitions_heal(cluster):
    """One worker loses everything. Another loses only the coordinator, and could go on writing."""
    isolated, orphan, spared = cluster.hosts

    def sessions_from(host):
        with connect(cluster.endpoint) as connection:
            listed = "SELECT id FROM information_schema.processlist WHERE host LIKE %s"
            return query(connection, listed, [f"{host.address}:%"])

    arguments = ["--json", *settings(pressure__duration=OPEN_ENDED)]
    with cluster.stage("run", *arguments) as stage, cluster.servers.entered():
        before = stage.until_second(2)
        ids = {worker["host"]: worker["id"] for worker in before["workers"]}
        assert all(map(sessions_from, cluster.hosts))
        with isolated.unplugged(), orphan.cut_off_from(cluster.coordinator):
            stage.until(lambda now: len(shards_of(now, ids[spared.name])) == 12, "shards to move")
            assert not sessions_from(isolated)
            assert not sessions_from(orphan)
        for again in ("w4", "w5"):
            until_worker_works(stage, again)
        receipt = survived(stage)
    lost = {ids[isolated.name], ids[orphan.name]}
    assert set(receipt["leases"]["lost_workers"]) == lost
    for worker in lost:
        assert moved_at_s(receipt, shards_of(before, worker)) - before["at_s"] < TTL_S + HELD_UP_S
    assert {event["host"] for event in events(receipt, "worker_joined")} == {
        isolated.name,
        orphan.name,
    }
    assert [bool(x["tokens"]) for x in receipt["workers"] if not x["lost"]] == [True] * 3


def test_the_coordinators_own_statement_ends_when_the_servers_host_vanishes(cluster, monkeypatch):
    monkeypatch.setattr(target, "KEEPALIVE_S", 1)
    endpoint = Endpoint(
        "tipoc",
        cluster.endpoint.database,
        cluster.servers.address,
        cluster.endpoint.port,
        SECRETS["TIPOC_DB_PASSWORD"],
    )
    with cluster.coordinator.entered():
        connection = target_at(endpoint, version="MariaDB").connect()
    with cluster.servers.entered():
        watcher = connect(cluster.endpoint)
    with connection, watcher:
        connection.send_query("SELECT SLEEP(200)")
        # The request must have been acknowledged, or its resending would end the connection.
        sleeping = "SELECT id FROM information_schema.processlist WHERE state = 'User sleep'"
        wait_until(lambda: query(watcher, f"{sleeping} AND time > 0"))
        with cluster.servers.unplugged(), pytest.raises(MySQLdb.OperationalError):
            connection.read_query_result()


def test_cleanup_empties_the_store_and_no_secret_is_left_in_a_file(cluster):
    cluster.passes("cleanup")
    with cluster.servers.entered():
        assert cluster.store.keys("tipoc") == []
    files = [*cluster.root.rglob("*"), *cluster.folder.glob("*.log")]
    text = b"".join(path.read_bytes() for path in files if path.is_file())
    assert b"Joined run" in text
    hidden = SECRETS.keys() - {"AWS_ACCESS_KEY_ID"}
    assert [name for name in hidden if SECRETS[name].encode() in text] == []
