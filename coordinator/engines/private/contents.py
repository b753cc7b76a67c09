"""What the private MariaDB holds that neither its installer nor this attempt put there."""

import re
import shutil
import socket
from collections.abc import Iterator
from pathlib import Path

from coordinator.attempt.environment import Environment
from coordinator.attempt.folder import Attempt, runtime_for
from coordinator.engines.private.files import DATA
from coordinator.engines.private.server import folder_of, private_server
from coordinator.scenario.own_sql import PRIVATE_DATABASE
from shared.base.errors import TipocError
from shared.db.connections import connect
from shared.db.errors import DbError
from shared.db.queries import Connection, query
from shared.world.catalog import TABLES

_SERVERS_FILE = re.compile(
    r"aria_log[._]\w+|ib_buffer_pool(\.incomplete)?|ib_logfile\d+|ibdata1|ibtmp1|undo\d+|tc\.log"
    r"|ddl_recovery(-backup)?\.log|multi-master\.info|(mysql|mariadb)_upgrade_info|\.DS_Store"
)
_SYSTEM_DATABASES = ("mysql", "performance_schema", "sys")
_SYSTEM_INNODB_TABLE = re.compile(r"innodb_\w+_stats|gtid_slave_pos|transaction_registry")
_TABLES_SUFFIX = r"\.(frm|ibd|isl|par|M[AY][DI]|TRG)"
# Of tipoc's tables, with their partitions and triggers, or left by a statement cut short.
_TABLES_FILE = re.compile(
    rf"({'|'.join(TABLES)}|tipoc_probe_[0-9a-f]{{16}})(#.*)?{_TABLES_SUFFIX}"
    r"|.*\.TRN|#sql.*|FTS_\w+\.ibd|db\.opt|\.DS_Store"
)
_ACCOUNTS = """
    SELECT CONCAT('account ', user, '@', host) FROM mysql.global_priv
    WHERE user NOT IN ('mariadb.sys', 'PUBLIC') AND NOT (user IN ('root', '') AND host IN %s)"""
_OTHER_OBJECTS = (
    """SELECT CONCAT(LOWER(type), ' ', db, '.', name) FROM mysql.proc
    WHERE db NOT IN ('mysql', 'sys') OR definer NOT IN (
        SELECT definer FROM mysql.proc WHERE name IN ('format_bytes', 'AddGeometryColumn'))""",
    "SELECT CONCAT('event ', db, '.', name) FROM mysql.event",
    "SELECT CONCAT('function ', name) FROM mysql.func",
    "SELECT CONCAT('plugin ', name) FROM mysql.plugin",
    "SELECT CONCAT('server ', server_name) FROM mysql.servers",
)
# The system tables need no InnoDB, which might first recover from a crash for minutes.
_ONLY_TO_LOOK = ("--skip-innodb", "--default-storage-engine=Aria", "--skip-grant-tables")
# On a full disk, the server would wait for room. Without InnoDB, it writes next to nothing.
_ROOM_TO_START_BYTES, _ROOM_TO_LOOK_BYTES = 32 * 2**20, 4 * 2**20


def of_stopped_server(env: Environment) -> list[str] | None:
    """None if it cannot start and its files show nothing, since they do not show an account."""
    data, found = folder_of(env.attempt) / DATA, in_files(env.attempt)
    if data.is_symlink() or not data.is_dir():
        return []  # There is nothing that a cleanup would remove.
    try:
        if has_room_to_start(env.attempt, _ROOM_TO_LOOK_BYTES):
            with (
                runtime_for(env.attempt),
                private_server(env, *_ONLY_TO_LOOK) as server,
                connect(server.endpoint, select_database=False) as connection,
            ):
                return found + in_system_tables(connection)
    except (TipocError, DbError, OSError) as error:
        env.console.log(f"The private MariaDB could not be asked: {error}")
    return found or None


def has_room_to_start(attempt: Attempt, needed: int = _ROOM_TO_START_BYTES) -> bool:
    return shutil.disk_usage(folder_of(attempt)).free >= needed


def in_system_tables(connection: Connection) -> list[str]:
    here = ("localhost", "127.0.0.1", "::1", socket.gethostname().lower())
    rows = query(connection, _ACCOUNTS, [here])
    rows += [row for sql in _OTHER_OBJECTS for row in query(connection, sql)]
    return [name for (name,) in rows]


def in_files(attempt: Attempt) -> list[str]:
    data = folder_of(attempt) / DATA
    found = (x for path in sorted(data.glob("*")) for x in _others_at(path, attempt))
    # A file's name need not be UTF-8, as evidence must be.
    return [name.encode(errors="backslashreplace").decode() for name in dict.fromkeys(found)]


def _others_at(path: Path, attempt: Attempt) -> Iterator[str]:
    if not path.is_dir():
        if not (_SERVERS_FILE.fullmatch(path.name) or path.is_socket()):
            yield f"the file {path.name}"
    elif path.name == PRIVATE_DATABASE:
        yield from (_named(x) for x in sorted(path.iterdir()) if not _is_attempts(x, attempt))
    elif path.name in _SYSTEM_DATABASES:
        tables = sorted(path.glob("*.ibd"))
        yield from (_named(x) for x in tables if not _SYSTEM_INNODB_TABLE.fullmatch(x.stem))
    else:
        yield f"database {_decoded(path.name)}"


def _is_attempts(file: Path, attempt: Attempt) -> bool:
    if file.suffix == ".frm" and file.stem in TABLES:  # It holds the table's comment.
        return f" attempt {attempt.id}".encode() in file.read_bytes()
    return bool(_TABLES_FILE.fullmatch(file.name))


def _named(file: Path) -> str:
    if re.fullmatch(_TABLES_SUFFIX, file.suffix):
        return f"table {file.parent.name}.{_decoded(file.stem.partition('#')[0])}"
    return f"the file {file.parent.name}/{file.name}"


def _decoded(name: str) -> str:
    """In a file's name, the server writes most signs as @ and their code."""
    return re.sub(r"@(00[2-7][0-9a-f])", lambda code: chr(int(code[1], 16)), name)
