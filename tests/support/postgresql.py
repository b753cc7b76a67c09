"""A real PostgreSQL for tests, on loopback. It has the interface of `SqlServer`."""

import os
import pwd
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

from attrs import evolve

from shared.db.connections import connect
from shared.db.endpoint import Endpoint
from shared.db.errors import Fault, tolerating
from shared.db.queries import query
from tests.support.ports import free_port
from tests.support.servers import SqlServer, wait_until

_SETTINGS = """
listen_addresses = '127.0.0.1'
max_connections = 300
shared_buffers = 128MB
dynamic_shared_memory_type = mmap
fsync = off
"""
_TABLES = "FROM pg_class WHERE relkind = 'r' AND relnamespace = 'public'::regnamespace"
_ASK_FOR_PASSWORDS = "host all +with_password 127.0.0.1/32 scram-sha-256\n"


def programs():
    """TIPOC_TEST_POSTGRESQL names the bin folder of another release."""
    if given := os.environ.get("TIPOC_TEST_POSTGRESQL"):
        return Path(given)
    found = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")) or [shutil.which("initdb")]
    assert found[-1], "Install PostgreSQL, or name its bin folder in TIPOC_TEST_POSTGRESQL."
    return Path(found[-1]).resolve().parent


def unprivileged():
    """Options for subprocess, since PostgreSQL and PgBouncer refuse to run as root."""
    if os.geteuid():
        return {}
    account = pwd.getpwnam("nobody")
    return {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": []}


def hand_over(path):
    if account := unprivileged():
        os.chown(path, account["user"], account["group"])
    return path


def own_folder():
    """Only root may enter root's pytest folders, and their paths are too long for a socket."""
    return hand_over(Path(tempfile.mkdtemp(prefix="tipoc-pg-")))


class PostgresqlServer(SqlServer):
    """Its superuser, postgres, has no password. `options` are settings, such as "fsync=on".

    With `standby_of`, it is a streaming standby of that running server. Its log is in `folder`.
    """

    LAST_LAYOUT = 1
    DATABASES = "SELECT datname FROM pg_database"
    COMMENTS = f"SELECT relname, concat(obj_description(oid, 'pg_class')) {_TABLES}"
    TABLE_IDS = f"SELECT relname, relfilenode {_TABLES}"
    RUNNING = """SELECT pid FROM pg_stat_activity
        WHERE datname = current_database() AND state = 'active' AND query LIKE %s"""
    BLOCK_INSERTS = "LOCK TABLE {0} IN SHARE MODE"
    DROP_KEY = "ALTER TABLE {0} DROP CONSTRAINT {0}_pkey"

    def __init__(self, folder, options=(), standby_of=None):
        self.folder, self.kind, self.options = Path(folder), "postgresql", list(options)
        self.endpoint = Endpoint("postgres", "postgres", port=free_port(), protocol="postgresql")
        self.process = None
        self.folder.mkdir(parents=True, exist_ok=True)
        self.home = own_folder()
        self.data = self.home / "data"
        self.socket = self.home / f".s.PGSQL.{self.endpoint.port}"
        common = ["--pgdata", self.data, "--username=postgres", "--no-sync"]
        if standby_of:
            source = ["--host=127.0.0.1", f"--port={standby_of.endpoint.port}"]
            self._run("pg_basebackup", *common, *source, "--write-recovery-conf", "-cfast")
        else:
            self._run("initdb", *common, "--auth=trust", "--encoding=UTF8", "--locale=C")
            with (self.data / "postgresql.conf").open("a") as file:
                file.write(_SETTINGS)
            rules = self.data / "pg_hba.conf"
            rules.write_text(_ASK_FOR_PASSWORDS + rules.read_text())

    def _run(self, program, *arguments):
        command = [programs() / program, *arguments]
        ended = subprocess.run(command, capture_output=True, cwd=self.home, **unprivileged())
        assert ended.returncode == 0, ended.stderr

    def start(self):
        command = [programs() / "postgres", "-D", self.data, "-k", self.home]
        command += [f"--{each}" for each in (f"port={self.endpoint.port}", *self.options)]
        with (self.folder / "server.log").open("ab") as log:
            self.process = subprocess.Popen(
                command, stdout=log, stderr=log, cwd=self.home, **unprivileged()
            )
        wait_until(self._answers, 120, "PostgreSQL to start")
        return self

    def account(self, password=None):
        endpoint = self.unused_database()
        with connect(self.endpoint) as admin:
            query(admin, f"CREATE ROLE {endpoint.database} LOGIN CREATEDB PASSWORD %s", [password])
            if password:
                with tolerating(Fault.EXISTS):
                    query(admin, "CREATE ROLE with_password")
                query(admin, f"GRANT with_password TO {endpoint.database}")
        return evolve(endpoint, user=endpoint.database)

    def kill(self):
        """A crash: every process quits at once, and what was only in memory is lost."""
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait()

    def stop(self):
        """A clean shutdown, which first sends a standby all of the log."""
        self.process.send_signal(signal.SIGINT)
        self.process.wait()

    def __exit__(self, *_):
        super().__exit__()
        shutil.rmtree(self.home)
