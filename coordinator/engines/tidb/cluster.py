"""A TiDB cluster's nodes, hardware and settings, and its Dashboard's pages for a window."""

import math
import re
from collections.abc import Sequence
from typing import Any

from attrs import evolve

from coordinator.attempt.environment import FindingLog
from coordinator.engines.tidb.pd import pd_urls
from coordinator.engines.tidb.reader import NODES, PROCESS
from coordinator.evidence.observation import Cluster, EquippedNode, Unreadable
from coordinator.scenario.model import Scenario
from coordinator.targets.target import Target
from shared.base.finding_codes import Code
from shared.base.phrases import some
from shared.base.redaction import redact
from shared.db.errors import DbError, Fault
from shared.db.queries import query

_CONFIG = "GRANT CONFIG ON *.*"
_PATIENCE_S = 30  # Each of these tables asks every node.
_HARDWARE = """SELECT TYPE, INSTANCE, NAME, VALUE FROM information_schema.CLUSTER_HARDWARE
    WHERE DEVICE_TYPE IN ('cpu', 'memory') AND NAME IN ('cpu-logical-cores', 'capacity')"""
_SETTINGS = "SELECT TYPE, `KEY`, VALUE FROM information_schema.CLUSTER_CONFIG WHERE `KEY` IN %s"
_DASHBOARD = "pd-server.dashboard-address"
# Those that bear on a result. Others may name keys and their files, so none is read unasked.
_KEYS = (
    "coprocessor.region-split-size",
    "performance.max-procs",
    "pessimistic-txn.in-memory",
    "pessimistic-txn.pipelined",
    "raftstore.apply-pool-size",
    "raftstore.store-pool-size",
    "readpool.unified.max-thread-count",
    "replication.max-replicas",
    "rocksdb.max-open-files",
    "server.grpc-concurrency",
    "storage.block-cache.capacity",
    "storage.engine",
)
_FEWEST_OPEN_FILES = 4096  # The playground sets 256, and TiKV itself 40,960.
_PAGES = {"statements": "statement", "slow_queries": "slow_query", "top_sql": "topsql"}
_WEB_ADDRESS = re.compile(r"https?://[\w.:\[\]-]+")


def describe_cluster(target: Target, scenario: Scenario) -> Cluster:
    """What cannot be read is named, and fails nothing."""
    unreadable: list[Unreadable] = []

    def ask(what: str, sql: str, grant: str, args: Sequence[Any] | None = None) -> list[Any]:
        try:
            with target.connect(select_database=False, read_timeout=_PATIENCE_S) as connection:
                rows = query(connection, sql, args)
                # A node that does not answer is left out, with only a warning.
                if warnings := [text for *_, text in query(connection, "SHOW WARNINGS")]:
                    unreadable.append(Unreadable(what, redact(some(warnings)), None))
                return rows
        except DbError as error:
            cure = grant if error.fault is Fault.DENIED else None
            unreadable.append(Unreadable(what, error.text, cure))
            return []

    listed = ask("the cluster's nodes", NODES, PROCESS)
    hardware = {
        (role, address, name): int(value)
        for role, address, name, value in ask("the nodes' hardware", _HARDWARE, _CONFIG)
        if str(value).isdecimal()
    }
    nodes = [
        EquippedNode(
            role,
            address,
            str(version),
            cpu_cores=hardware.get((role, address, "cpu-logical-cores")),
            memory_bytes=hardware.get((role, address, "capacity")),
        )
        for role, address, version in listed
    ]
    values: dict[str, set[str]] = {}
    for role, key, value in ask("the nodes' settings", _SETTINGS, _CONFIG, [[*_KEYS, _DASHBOARD]]):
        values.setdefault(f"{role} {key}", set()).add(str(value))
    # Any PD sends a browser on to the one that serves the Dashboard.
    addresses = sorted(values.pop(f"pd {_DASHBOARD}", ())) or pd_urls(scenario.baseline)
    return Cluster(
        nodes=nodes,
        config={name: ", ".join(sorted(found)) for name, found in sorted(values.items())},
        unreadable=unreadable,
        dashboard=next(filter(_WEB_ADDRESS.fullmatch, addresses), None),
    )


def warn_of_settings(cluster: Cluster, findings: FindingLog) -> None:
    """Once in a stage. A negative limit is none."""
    values = cluster.config.get("tikv rocksdb.max-open-files", "").split(", ")
    few = [int(x) for x in values if x.isdecimal() and int(x) < _FEWEST_OPEN_FILES]
    if few and not any(each.code == Code.FEW_OPEN_FILES for each in findings.all):
        findings.warn(
            Code.FEW_OPEN_FILES,
            f"TiKV keeps at most {min(few)} files open, whatever ulimit allows, so on a large "
            "world it must keep reopening them. Set rocksdb.max-open-files = 20480 in TiKV's "
            "configuration, and restart it with a ulimit -n of 42216 or more. tiup playground "
            "takes that file as --kv.config.",
        )


def during(cluster: Cluster, unix_start_s: float, seconds: float) -> Cluster:
    """With links to the Dashboard for those seconds."""
    if not (cluster.dashboard and unix_start_s):
        return cluster
    times = f"from={math.floor(unix_start_s)}&to={math.ceil(unix_start_s + seconds)}"
    links = {name: f"{cluster.dashboard}/dashboard/#/{x}?{times}" for name, x in _PAGES.items()}
    return evolve(cluster, dashboard_links=links)
