"""Real database servers for tests, on loopback."""

import getpass
import shutil
import subprocess
import time
import uuid
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

from attrs import evolve

from coordinator.engines.private.server import find_programs
from shared.db.connections import connect, dialect_at
from shared.db.endpoint import Endpoint
from shared.db.errors import DbError, Fault, tolerating
from shared.db.queries import query
from tests.support.ports import free_port

ROOT = Path(__file__).parents[2]
TOOLS = ROOT / ".tools" / "servers" / "bin"


def wait_until(condition, timeout_s=60, what="the condition"):
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.05)
    return value


def url_of(endpoint):
    return f"{endpoint.protocol}://{endpoint.user}@{endpoint.address}/{endpoint.database}"


class SqlServer:
    """A MariaDB or MySQL in `folder`, whose root has no password."""

    LAST_LAYOUT = 2
    DATABASES = "SHOW DATABASES"
    COMMENTS = """SELECT table_name, table_comment FROM information_schema.tables
        WHERE table_schema = DATABASE()"""
    # InnoDB gives a table a new id whenever it is emptied or recreated.
    TABLE_IDS = """SELECT SUBSTRING_INDEX(name, '/', -1), table_id
        FROM information_schema.innodb_sys_tables WHERE name LIKE CONCAT(DATABASE(), '/%')"""
    RUNNING = "SELECT id FROM information_schema.processlist WHERE db = DATABASE() AND info LIKE %s"
    BLOCK_INSERTS = "SELECT * FROM {0} FOR UPDATE"
    DROP_KEY = "ALTER TABLE {0} DROP PRIMARY KEY"

    def __init__(self, folder, kind="mariadb", options=()):
        self.folder, self.kind, self.options = Path(folder), kind, list(options)
        self.endpoint = Endpoint(user="root", database="mysql", port=free_port())
        self.process = None
        self.folder.mkdir(parents=True, exist_ok=True)
        (self.folder / "tmp").mkdir()
        self._common = [
            "--no-defaults",
            f"--datadir={self.folder / 'data'}",
            f"--tmpdir={self.folder / 'tmp'}",
            f"--user={getpass.getuser()}",
        ]
        if kind == "mariadb":
            self._program, installer = find_programs()
            install = [installer, *self._common, "--skip-test-db"]
            if not any(each.startswith("--ssl") for each in self.options):
                self.options.append("--skip-ssl")  # From 11.4, it would make its own certificate.
            install.append("--auth-root-authentication-method=normal")
        else:
            self._program = TOOLS / "mysqld"
            self.options += ["--mysqlx=off", "--skip-log-bin", "--performance-schema=off"]
            install = [self._program, *self._common, "--initialize-insecure"]
        subprocess.run(install, check=True, capture_output=True)

    def start(self):
        command = [
            self._program,
            *self._common,
            f"--port={self.endpoint.port}",
            "--bind-address=127.0.0.1",
            "--socket=sql.sock",
            "--local-infile=1",
            "--max-connections=1000",
            "--innodb-buffer-pool-size=512M",
            "--innodb-flush-log-at-trx-commit=2",
            *self.options,
        ]
        with (self.folder / "server.log").open("ab") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log, cwd=self.folder)
        wait_until(self._answers, 120, f"{self.kind} to start")
        return self

    def _answers(self):
        assert self.process.poll() is None, (self.folder / "server.log").read_text()
        try:
            connect(self.endpoint).close()
        except DbError:
            return False
        return True

    def kill(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()
        shutil.rmtree(self.folder)

    def unused_database(self):
        """The endpoint of a database that does not exist yet."""
        return evolve(self.endpoint, database=f"t{uuid.uuid4().hex[:12]}")

    def new_database(self):
        endpoint = self.unused_database()
        with connect(self.endpoint) as connection:
            query(connection, f"CREATE DATABASE {dialect_at(endpoint).quote(endpoint.database)}")
        return endpoint

    def account(self, password):
        """A new user, who may make the database of the endpoint. That lacks the password."""
        endpoint = self.unused_database()
        name = endpoint.database
        with connect(self.endpoint) as admin:
            query(admin, f"CREATE USER {name}@localhost IDENTIFIED BY %s", [password])
            query(admin, f"GRANT ALL ON {name}.* TO {name}@localhost")
        return evolve(endpoint, user=name)


def tables_in(server, endpoint):
    with (
        tolerating(Fault.NO_TABLE),
        connect(evolve(server.endpoint, database=endpoint.database)) as connection,
    ):
        return dict(query(connection, server.COMMENTS))
    return {}


def files_by_table(folder):
    """The bytes that InnoDB's files in a database's folder take on disk."""
    found = Counter()
    for path in folder.glob("*.ibd"):
        found[path.stem.partition("#")[0]] += 512 * path.stat().st_blocks
    return found


def databases(server):
    with connect(server.endpoint) as connection:
        return {name for (name,) in query(connection, server.DATABASES)}


@contextmanager
def global_settings(server, **values):
    """Those that this server has. They are put back afterwards."""
    with connect(server.endpoint) as admin:
        names = dict(query(admin, "SHOW GLOBAL VARIABLES WHERE Variable_name IN %s", [[*values]]))
        before = {name: query(admin, f"SELECT @@global.{name}")[0][0] for name in names}
        try:
            for name in names:
                query(admin, f"SET GLOBAL {name} = %s", [values[name]])
            yield list(names)
        finally:
            for name, value in before.items():
                query(admin, f"SET GLOBAL {name} = %s", [value])
