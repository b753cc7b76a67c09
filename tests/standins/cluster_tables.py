"""The tables of information_schema that describe the cluster's nodes, locks and transactions."""

from tests.standins.sql_text import select

NEED_A_PRIVILEGE = ("cluster_info", "cluster_hardware", "cluster_config", "cluster_load")
_NO_TIER_HAS = ("cluster_hardware", "cluster_config", "cluster_load")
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
        case "cluster_load":
            columns = ("TYPE", "INSTANCE", "DEVICE_TYPE", "DEVICE_NAME", "NAME", "VALUE")
            return select(
                columns, [(*node, *x) for node in answering.items() for x in load(node[0])]
            )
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


def load(role, idle=0.6, busy_ms=200):
    """As TiKV and the Go nodes give it. The latter list their disks as "net"."""
    yield "cpu", "cpu", "load1", "1.50"
    for name, share in {"user": 0.95 - idle, "idle": idle, "iowait": 0.05, "steal": 0}.items():
        yield "cpu", "usage", name, f"{share:.2f}"
    yield "memory", "virtual", "total", str(32 * 2**30)
    yield "memory", "virtual", "used-percent", "0.25"
    yield "memory", "swap", "used-percent", "NaN"
    if role != "tikv":
        yield "net", "eth0", "bytes-recv", "987654321"
        yield "net", "sda", "write_count/s", "300.00"
        return
    for device, scale in {"lo": 9, "eth0": 1}.items():
        yield "net", device, "rx-bytes/s", f"{scale * 3000:.2f}"
        yield "net", device, "tx-bytes/s", f"{scale * 1000:.2f}"
    disk = {"read_io/s": 100, "write_io/s": 300, "read_ticks/s": 100, "write_ticks/s": 700}
    for name, value in (disk | {"io_ticks/s": busy_ms}).items():
        yield "io", "sda", name, f"{value:.2f}"
        yield "io", "sdb", name, "0.00"


def _config(play):
    yield "tidb", "temp-dir", "/tmp/tidb"
    yield "tikv", "storage.block-cache.capacity", "14GiB"
    yield "tikv", "rocksdb.max-open-files", str(play.open_files)
    yield "tikv", "security.key-path", "/etc/tikv.key"
    yield "pd", "replication.max-replicas", "3"
    yield "pd", "pd-server.dashboard-address", play.dashboard
