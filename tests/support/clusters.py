"""Real clusters of two nodes, and a real HAProxy, all on loopback."""

import shutil
import socket
import subprocess
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from attrs import evolve

from shared.db.errors import DbError
from tests.support.ports import free_port
from tests.support.replication import as_root
from tests.support.servers import SqlServer, wait_until

GALERA = Path("/usr/lib/galera/libgalera_smm.so")
ACCOUNT = ("CREATE USER bench@'127.0.0.1'", "GRANT ALL ON tpce.* TO bench@'127.0.0.1'")
_SMALL = "--innodb-buffer-pool-size=128M"


def as_bench(server):
    return evolve(server.endpoint, user="bench", database="tpce")


def wait_for_rows(server, sql, rows):
    def answers():
        with suppress(DbError):
            return as_root(server, sql) == rows

    wait_until(answers, 180, f"{sql} to give {rows}")


@contextmanager
def haproxy(folder, servers, defaults="", each="check inter 200 fall 1 rise 1"):
    """Its port, at which the servers take turns."""
    port, config = free_port(), folder / f"haproxy-{uuid.uuid4().hex[:8]}.cfg"
    backends = (f"server s{x.endpoint.port} {x.endpoint.address} {each}" for x in servers)
    lines = [
        *("defaults", "mode tcp", "timeout connect 5s", "timeout client 1h", "timeout server 1h"),
        *("option redispatch", defaults, "listen sql", f"bind 127.0.0.1:{port}"),
        *("balance roundrobin", *backends, ""),
    ]
    config.write_text("\n".join(lines))
    program = shutil.which("haproxy") or "/usr/sbin/haproxy"
    with subprocess.Popen([program, "-db", "-q", "-f", config]) as process:

        def listens():
            assert process.poll() is None
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", port)) == 0

        try:
            wait_until(listens, what="HAProxy to listen")
            yield port
        finally:
            process.kill()


@contextmanager
def galera(folder):
    """The nodes start as after a power cut, with like data, so neither needs a state transfer."""
    with ThreadPoolExecutor() as pool:
        nodes = list(pool.map(lambda name: SqlServer(folder / name), ("first", "second")))
    ports, cluster = [free_port() for _ in nodes], uuid.uuid4()
    names = sorted(uuid.uuid4() for _ in nodes)
    members = "".join(f"member: {name} 0\n" for name in names)
    view = f"#vwbeg\nview_id: 3 {names[0]} 2\nbootstrap: 0\n{members}#vwend\n"
    peers = ",".join(f"127.0.0.1:{port}" for port in ports)
    with ExitStack() as stack:
        for node, port, name in zip(nodes, ports, names, strict=True):
            state = f"version: 2.1\nuuid: {cluster}\nseqno: 0\nsafe_to_bootstrap: 1\n"
            (node.folder / "data" / "grastate.dat").write_text(state)
            (node.folder / "data" / "gvwstate.dat").write_text(f"my_uuid: {name}\n{view}")
            provider = (
                f"gmcast.listen_addr=tcp://127.0.0.1:{port};ist.recv_addr=127.0.0.1:{free_port()};"
                "gcache.size=16M;evs.suspect_timeout=PT60S;evs.inactive_timeout=PT90S;"
                "evs.install_timeout=PT60S"
            )
            node.options += [
                *(_SMALL, "--binlog-format=ROW", "--innodb-autoinc-lock-mode=2", "--wsrep-on=ON"),
                f"--wsrep-provider={GALERA}",
                f"--wsrep-provider-options={provider}",
                f"--wsrep-cluster-address=gcomm://{peers}",
                f"--wsrep-node-address=127.0.0.1:{port}",
                f"--wsrep-start-position={cluster}:0",
                "--wsrep-sst-method=skip",
            ]
        _start_together(nodes, stack)
        _await_status(nodes, "wsrep_ready", "ON")
        as_root(nodes[0], *ACCOUNT)
        wait_for_rows(nodes[1], "SELECT COUNT(*) FROM mysql.user WHERE user = 'bench'", [(1,)])
        yield nodes


def _start_together(nodes, stack):
    def start(node):
        stack.push(node)  # Also one that never comes to answer.
        node.start()

    with ThreadPoolExecutor() as pool:
        list(pool.map(start, nodes))


def _await_status(nodes, name, value):
    for node in nodes:
        wait_for_rows(node, f"SHOW STATUS LIKE '{name}'", [(name, value)])


def await_members(node, count):
    members = "performance_schema.replication_group_members"
    wait_for_rows(node, f"SELECT COUNT(*) FROM {members} WHERE member_state = 'ONLINE'", [(count,)])


@contextmanager
def group_replication(folder):
    """The first is the primary."""
    group = uuid.uuid4()

    def member(number):
        node = SqlServer(folder / f"member{number}", "mysql")
        node.options = [
            *(_SMALL, "--mysqlx=off", "--log-bin=binlog", "--sync-binlog=0", "--relay-log=relay"),
            *("--gtid-mode=ON", "--enforce-gtid-consistency=ON", f"--server-id={number + 1}"),
            *("--report-host=127.0.0.1", "--plugin-load-add=group_replication.so"),
            f"--group-replication-group-name={group}",
            "--group-replication-start-on-boot=OFF",
            # XCom's own stack would listen on every address of the machine.
            "--group-replication-communication-stack=MYSQL",
            f"--group-replication-local-address={node.endpoint.address}",
            "--group-replication-member-expel-timeout=120",
            "--group-replication-recovery-get-public-key=ON",
        ]
        return node

    with ThreadPoolExecutor() as pool:
        nodes = list(pool.map(member, range(2)))
    with ExitStack() as stack:
        _start_together(nodes, stack)
        first, second = nodes
        seeds = ",".join(node.endpoint.address for node in nodes)
        for node in nodes:
            as_root(
                node,
                f"SET GLOBAL group_replication_group_seeds = '{seeds}'",
                "CHANGE REPLICATION SOURCE TO SOURCE_USER = 'root' "
                "FOR CHANNEL 'group_replication_recovery'",
            )
        bootstrap = "SET GLOBAL group_replication_bootstrap_group = {}".format
        as_root(first, bootstrap("ON"), "START GROUP_REPLICATION", bootstrap("OFF"))
        wait_for_rows(first, "SELECT @@super_read_only", [(0,)])
        as_root(first, *ACCOUNT)
        as_root(second, "START GROUP_REPLICATION")
        await_members(second, 2)
        yield nodes
