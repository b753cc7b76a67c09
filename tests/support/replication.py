"""A real primary with one read-only replica, of either family, and what a DBA does to them."""

import os
import re
import signal
from contextlib import contextmanager

from attrs import evolve

from shared.db.connections import connect, dialect_at
from shared.db.queries import query
from tests.support.postgresql import PostgresqlServer, programs
from tests.support.servers import SqlServer, wait_until

DATABASE = "tpce"


def as_root(server, *statements, database=None):
    """The last one's rows."""
    with connect(evolve(server.endpoint, database=database or server.endpoint.database)) as link:
        return [query(link, each) for each in statements][-1]


def in_world(server, *statements):
    return as_root(server, *statements, database=DATABASE)


def mark_on(server):
    with connect(evolve(server.endpoint, database=DATABASE)) as connection:
        comment = dialect_at(server.endpoint).comment_of(connection, "trade")
    return re.search(r"tipoc format[\w ]*", comment)[0]


def _set_mark(server, mark, *first):
    in_world(server, *first, dialect_at(server.endpoint).comment_sql(mark, "trade"))


class MariadbNode(SqlServer):
    SWITCHOVER = """#!/bin/sh
set -e
on() { mariadb --no-defaults -uroot -h127.0.0.1 -P"$1" -Ne "$2"; }
position=$(on "$1" "SET GLOBAL read_only = 1; SELECT @@gtid_binlog_pos")
on "$2" "DO MASTER_GTID_WAIT('$position'); STOP SLAVE; SET GLOBAL read_only = 0"
"""
    BLOCK_COMMITS = "FLUSH TABLES WITH READ LOCK"

    @classmethod
    @contextmanager
    def pair(cls, folder, options):
        common = ["--log-bin=binlog", "--binlog-format=ROW", "--innodb-buffer-pool-size=128M"]
        common += options
        with (
            cls(folder / "primary", options=[*common, "--server-id=1"]) as primary,
            cls(folder / "replica", options=[*common, "--server-id=2", "--read-only"]) as replica,
        ):
            port = primary.endpoint.port
            source = f"MASTER_HOST='127.0.0.1', MASTER_PORT={port}, MASTER_USER='root'"
            as_root(replica, f"CHANGE MASTER TO {source}, MASTER_USE_GTID=slave_pos", "START SLAVE")
            account = "bench@'127.0.0.1'"
            as_root(primary, f"CREATE USER {account}", f"GRANT ALL ON {DATABASE}.* TO {account}")
            yield primary, replica

    def catch_up_with(self, primary):
        [(position,)] = as_root(primary, "SELECT @@gtid_binlog_pos")
        assert as_root(self, f"SELECT MASTER_GTID_WAIT('{position}', 120)") == [(0,)]

    def stop_following(self):
        as_root(self, "STOP SLAVE")

    def follow(self):
        as_root(self, "SET GLOBAL read_only = 1", "START SLAVE")

    def delay(self, seconds):
        as_root(self, "STOP SLAVE", f"CHANGE MASTER TO MASTER_DELAY = {seconds}", "START SLAVE")

    def promote(self):
        as_root(self, "STOP SLAVE", "SET GLOBAL read_only = 0")

    def refuse_writes(self):
        as_root(self, "SET GLOBAL read_only = 1")

    def accept_writes(self):
        as_root(self, "SET GLOBAL read_only = 0")

    def come_back_read_only(self):
        """After SWITCHOVER, which has left it so."""

    def hold_commits_back_from(self, replica):
        replica.stop_following()

    def mark_alone(self, mark):
        _set_mark(self, mark, "SET sql_log_bin = 0")


class PostgresqlNode(PostgresqlServer):
    SWITCHOVER = """#!/bin/sh
set -e
on() { PSQL -XAtq -Upostgres -h127.0.0.1 -p"$1" -c "$2"; }
pid_file=$(on "$1" "SHOW data_directory")/postmaster.pid
kill -INT "$(head -1 "$pid_file")"
while [ -e "$pid_file" ]; do sleep 0.1; done
on "$2" "SELECT pg_promote()"
"""
    BLOCK_COMMITS = "BEGIN; LOCK TABLE trade IN SHARE MODE"
    # With these, and its WAL writer stopped, no commit leaves the server's memory.
    CARELESS = (
        *("synchronous_commit=off", "wal_buffers=64MB"),
        *("autovacuum=off", "bgwriter_lru_maxpages=0"),
    )
    _stopped_writer = None

    @classmethod
    @contextmanager
    def pair(cls, folder, options):
        common = ["wal_keep_size=1GB", "wal_retrieve_retry_interval=100ms", *options]
        with cls(folder / "primary", common) as primary:
            as_root(primary, "CREATE ROLE bench LOGIN CREATEDB")
            with cls(folder / "replica", common, standby_of=primary) as replica:
                replica.primary = primary
                yield primary, replica

    def configure(self, **settings):
        changes = (f"ALTER SYSTEM SET {name} = '{value}'" for name, value in settings.items())
        as_root(
            self, "SET default_transaction_read_only = off", *changes, "SELECT pg_reload_conf()"
        )
        for name, value in settings.items():
            wait_until(lambda name=name, value=value: as_root(self, f"SHOW {name}") == [(value,)])

    def _process(self, kind):
        sql = f"SELECT pid, wait_event FROM pg_stat_activity WHERE backend_type = '{kind}'"
        return as_root(self, sql)[0]

    def catch_up_with(self, primary):
        [(position,)] = as_root(primary, "SELECT pg_current_wal_flush_lsn()::text")
        has_it = f"SELECT pg_last_wal_replay_lsn() >= '{position}'"
        wait_until(lambda: as_root(self, has_it) == [(True,)], 120, "the standby")

    def stop_following(self):
        """It has then applied all that it will get."""
        self.configure(primary_conninfo="")
        wait_until(lambda: self._process("startup")[1] == "RecoveryRetrieveRetryInterval")

    def follow(self):
        port = self.primary.endpoint.port
        self.configure(primary_conninfo=f"host=127.0.0.1 port={port} user=postgres")

    def delay(self, seconds):
        self.configure(recovery_min_apply_delay=f"{seconds}s" if seconds else "0")

    def promote(self):
        assert as_root(self, "SELECT pg_promote(true, 120)") == [(True,)]

    def refuse_writes(self):
        """The setting alone would let the transactions under way commit."""
        self.configure(default_transaction_read_only="on")
        ours = f"pg_stat_activity WHERE datname = '{DATABASE}' AND usename = 'bench'"
        as_root(self, f"SELECT pg_terminate_backend(pid, 60000) FROM {ours}")

    def accept_writes(self):
        self.configure(default_transaction_read_only="off")

    def come_back_read_only(self):
        self.process.wait()
        (self.data / "standby.signal").touch()
        self.start()

    def hold_commits_back_from(self, replica=None):
        """As a stalled disk would. The writer is stopped while it sleeps, and so holds no lock."""

        def is_stopped():
            pid, _ = self._process("walwriter")
            os.kill(pid, signal.SIGSTOP)
            if all(str(self._process("walwriter")[1]) == "WalWriterMain" for _ in range(2)):
                return pid
            return os.kill(pid, signal.SIGCONT)

        self._stopped_writer = wait_until(is_stopped)

    def kill(self):
        if writer := self._stopped_writer:
            self._stopped_writer = None
            self.process.send_signal(signal.SIGQUIT)
            os.kill(writer, signal.SIGKILL)
        super().kill()

    def mark_alone(self, mark):
        """A standby can differ from its primary only by being behind."""
        if as_root(self, "SELECT pg_is_in_recovery()") == [(False,)]:
            return _set_mark(self, mark)
        own, anyhow = mark_on(self.primary), "SET default_transaction_read_only = off"
        self.follow()
        _set_mark(self.primary, mark, anyhow)
        self.catch_up_with(self.primary)
        self.stop_following()
        return _set_mark(self.primary, own, anyhow)


def catch_up(primary, replica):
    replica.catch_up_with(primary)


def switchover_script(primary, folder):
    """It takes the ports of the primary and of the replica."""
    script = folder / "failover.sh"
    text = primary.SWITCHOVER
    script.write_text(text.replace("PSQL", str(programs() / "psql")) if "PSQL" in text else text)
    script.chmod(0o755)
    return f"./{script.name}"


@contextmanager
def replicated(folder, kind="mariadb", options=()):
    """The primary, the replica, and the endpoint on each of an account that read_only binds."""
    node = {"mariadb": MariadbNode, "postgresql": PostgresqlNode}[kind]
    with node.pair(folder, list(options)) as servers:
        catch_up(*servers)
        yield *servers, [evolve(x.endpoint, user="bench", database=DATABASE) for x in servers]
