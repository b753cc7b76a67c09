"""The tables of information_schema that describe the cluster's nodes, locks and transactions."""

from tests.standins.sql_text import select

NEED_A_PRIVILEGE = ("cluster_info", "cluster_hardware", "cluster_config")
_NO_TIER_HAS = ("cluster_hardware", "cluster_config")
HIDDEN = {  # By the tier of TiDB Cloud.
    "dedicated": _NO_TIER_HAS,
    "starter": (*_NO_TIER_HAS, "cluster_info", "cluster_statements_summary_history"),
}
NODES = {"tidb": "127.0.0.1:4000", "tikv": "127.0.0.1:20160", "pd": "127.0.0.1:2379"}


def warnings_of(name, play):
    silent = sorted(play.silent_nodes) if name in ("cluster_hardware", "cluster_config") else ()
    if "statements_summary" in name:
        silent = play.silent_nodes & {"tidb"}
    return [f"dial tcp {NODES[role]}: connect: connection refused" for role in silent]


def cluster_table(name, play):
    answering = {role: at for role, at in NODES.items() if role not in play.silent_nodes}
    match name:
        case "cluster_info":
            rows = [(*node, play.release.removeprefix("v")) for node in NODES.items()]
            return select(("TYPE", "INSTANCE", "VERSION"), rows)
        case "cluster_hardware":
            columns = ("TYPE", "INSTANCE", "DEVICE_TYPE", "DEVICE_NAME", "NAME", "VALUE")
            rows = [(*node, *x) for node in answering.items() for x in _hardware(play)]
            return select(columns, rows)
        case "cluster_config":
            rows = [(role, NODES[role], *x) for role, *x in _config(play) if role in answering]
            return select(("TYPE", "INSTANCE", "KEY", "VALUE"), rows)
        case "data_lock_waits":
            return select(("TRX_ID", "CURRENT_HOLDING_TRX_ID"), [])
        case "cluster_tidb_trx":
            return select(("ID", "SESSION_ID"), [])
    return None


def _hardware(play):
    yield "cpu", "cpu", "cpu-logical-cores", str(play.cores)
    yield "memory", "memory", "capacity", str(32 * 2**30)
    for number, (path, (total, free)) in enumerate(play.disks.items()):
        for mount in (path, *(() if number else play.bind_mounts)):
            for name, value in {"path": mount, "total": total, "free": free}.items():
                yield "disk", f"sda{number}", name, str(value)


def _config(play):
    yield "tidb", "temp-dir", "/tmp/tidb"
    yield "tikv", "storage.block-cache.capacity", "14GiB"
    yield "tikv", "rocksdb.max-open-files", str(play.open_files)
    yield "tikv", "security.key-path", "/etc/tikv.key"
    yield "pd", "replication.max-replicas", "3"
    yield "pd", "pd-server.dashboard-address", play.dashboard
