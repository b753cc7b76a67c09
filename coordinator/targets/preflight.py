"""What would stop a stage, found before it starts. Each problem gives both numbers and a cure."""

import re
import shutil
import socket
import uuid
from pathlib import Path

import MySQLdb
from MySQLdb.connections import Connection

from coordinator.scenario.derived import expected_workers, local_workers, pressures
from coordinator.scenario.keys import SIDES
from coordinator.scenario.model import LOAD_DATA, Scenario
from coordinator.scenario.rules import listen_addresses
from coordinator.scenario.values import host_and_port
from coordinator.targets.locations import import_executor
from coordinator.targets.private_server import redo_log_bytes
from coordinator.targets.resource_estimate import ResourceEstimate
from coordinator.targets.target import Target
from shared.base.dialect import ServerKind, quote_name
from shared.base.errors import Refusal
from shared.base.host import raise_open_file_limit
from shared.base.units import format_size
from shared.db.connections import error_number, error_text
from shared.db.queries import query
from shared.db.session_settings import SessionSettings, fit_prepared_limit
from shared.world.catalog import HASHED_LAYOUT, LOADED_WATERMARK

_OLDEST = {ServerKind.MYSQL: (8, 0), ServerKind.MARIADB: (10, 5)}
_DATABASE_BYTES_PER_CSV_BYTE = 2.5  # Rows, indexes, and the sort files of the late indexes.
_DENIED = {1044, 1142, 1143}
# A server checks the privilege before it finds the table missing, or the columns doubled.
_PRIVILEGE_PROBES = {
    "SELECT": "SELECT a FROM {}",
    "INSERT": "INSERT INTO {} VALUES (1)",
    "UPDATE": "UPDATE {} SET a = 1",
    "DELETE": "DELETE FROM {}",
    "CREATE": "CREATE TABLE {} (a INT, a INT)",
    "ALTER": "ALTER TABLE {} ADD INDEX i (a)",
    "DROP": "DROP TABLE {}",
}


def disk_problems(scenario: Scenario, root: Path, csv_bytes: int) -> list[str]:
    parts = {}
    if not scenario.object_store.uri:
        parts["the CSV"] = csv_bytes
    if not scenario.target.url:
        tables = round(csv_bytes * _DATABASE_BYTES_PER_CSV_BYTE)
        parts["the private MariaDB"] = tables + redo_log_bytes(scenario.size)
    free = shutil.disk_usage(next(x for x in (root, *root.parents) if x.exists())).free
    if sum(parts.values()) <= free:
        return []
    return [
        f"The attempt needs about {format_size(sum(parts.values()))} of disk for "
        f"{' and '.join(parts)}, and {format_size(free)} is free. Free some, choose a smaller "
        "size, or give an --attempt-root on a larger disk."
    ]


def port_problems(scenario: Scenario) -> list[str]:
    problems = []
    for key, address in listen_addresses(scenario).items():
        host, port = host_and_port(address)
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            with socket.socket(family) as probe:
                probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
                probe.bind((host, port))
        except OSError as error:
            problems.append(
                f"{key}: cannot listen on {address}: {error.strerror}. "
                "Choose a free port, on an address of this machine."
            )
    return problems


def open_file_problems(scenario: Scenario, ce_sessions: int, workers: int) -> list[str]:
    estimate, limit = ResourceEstimate.of(scenario, ce_sessions, workers), raise_open_file_limit()
    needed = estimate.worker_files if local_workers(scenario) else 0
    needed = max(needed, estimate.coordinator_files)
    if needed <= limit:
        return []
    return [
        f"{ce_sessions} sessions on {workers} workers need {needed} open files in one process, "
        f"and the hard limit is {limit}. Raise it (`ulimit -Hn`), or use fewer sessions."
    ]


def session_problems(
    scenario: Scenario, target: Target, ce_sessions: int, workers: int | None = None
) -> list[str]:
    """Whether the server and this machine can carry `ce_sessions`, and all that go with them."""
    workers = workers or expected_workers(scenario)
    estimate, variables = ResourceEstimate.of(scenario, ce_sessions, workers), target.variables()
    problems = open_file_problems(scenario, ce_sessions, workers)
    problems += [
        f"{ce_sessions} CE sessions on {workers} workers come to {estimate.for_pressure} "
        f"connections with the market's and the coordinator's, and {name} allows {limit}. "
        f"Raise {name}, or use fewer sessions or workers."
        for name, limit in _connection_limits(target, variables).items()
        if 0 < limit < estimate.for_pressure
    ]
    if any(pressure.prepared_statements for pressure in pressures(scenario)):
        settings = SessionSettings(target.bulk, prepared_statements=True)
        limit = int(variables.get("max_prepared_stmt_count", -1)) * len(target.topology.writers)
        try:
            fit_prepared_limit(settings, estimate.sessions, limit)
        except Refusal as refusal:
            problems += refusal.problems
    return problems


def step_problems(scenario: Scenario, target: Target, *, loads: bool) -> list[str]:
    """Whether the server has room for the audit, and for a load or a restore if there is one."""
    estimate, problems = ResourceEstimate.of(scenario), []
    for name, limit in _connection_limits(target, target.variables()).items():
        if loads and 0 < limit < estimate.for_load:
            problems.append(
                f"A load or a restore with {scenario.prepare.import_threads} threads comes to "
                f"{estimate.for_load} connections with the coordinator's, and {name} allows "
                f"{limit}. Raise {name}, or lower prepare.import_threads."
            )
        if 0 < limit < estimate.for_audit:
            problems.append(
                f"The audit comes to {estimate.for_audit} connections with the coordinator's, "
                f"and {name} allows {limit}. Raise {name}."
            )
    return problems


def _connection_limits(target: Target, variables: dict[str, str]) -> dict[str, int]:
    """0 is no limit. Each TiDB front end has a limit of its own."""
    servers = len(target.topology.writers) if target.kind is ServerKind.TIDB else 1
    with target.connect(select_database=False) as connection:
        of_user = query(connection, "SHOW SESSION VARIABLES LIKE 'max_user_connections'")
    return {
        "max_connections": int(variables.get("max_connections", 0)) * servers,
        "max_user_connections": int(of_user[0][1]) if of_user else 0,
    }


def load_problems(scenario: Scenario, target: Target) -> list[str]:
    """What would stop prepare on any kind of server."""
    problems = [
        *version_problems(target.version),
        *infile_problems(scenario, target),
        *step_problems(scenario, target, loads=True),
    ]
    with target.connect(select_database=False) as connection:
        problems += _privilege_problems(connection, target)
        if scenario.prepare.layout_version == HASHED_LAYOUT:
            problems += _layout_problems(connection)
    return problems


def infile_problems(scenario: Scenario, target: Target) -> list[str]:
    if target.kind is ServerKind.TIDB or import_executor(scenario, target.kind) != LOAD_DATA:
        return []
    if target.variables().get("local_infile") != "OFF":
        return []
    return [
        "The server's local_infile is OFF, and the import needs it ON. "
        "Run SET GLOBAL local_infile = ON."
    ]


def version_problems(version: str) -> list[str]:
    kind = ServerKind.of(version)
    release = tuple(map(int, re.findall(r"\d+", version.removeprefix("5.5.5-"))[:2]))
    if kind not in _OLDEST or release >= _OLDEST[kind]:
        return []
    return [f"The server is {version}. Use {'.'.join(map(str, _OLDEST[kind]))} or later."]


def _privilege_problems(connection: Connection, target: Target) -> list[str]:
    database = quote_name(target.database)
    missing = []
    for privilege, sql in _PRIVILEGE_PROBES.items():
        try:
            query(connection, sql.format(f"{database}.tipoc_absent_{uuid.uuid4().hex}"))
        except MySQLdb.Error as error:
            if error_number(error) in _DENIED:
                missing.append(privilege)
    if not missing:
        return []
    [(account,)] = query(connection, "SELECT CURRENT_USER()")
    grantee = "@".join(map(quote_name, account.rsplit("@", 1)))
    return [
        f"User {account} lacks {', '.join(missing)} on database {target.database}. "
        f"Run GRANT {', '.join(missing)} ON {database}.* TO {grantee}."
    ]


def _layout_problems(connection: Connection) -> list[str]:
    sql = "SELECT LENGTH(UNHEX(SHA2('', 256))), CAST(%s AS DATETIME(6)) < CURRENT_TIMESTAMP(6)"
    try:
        if query(connection, sql, (LOADED_WATERMARK,)) == [(32, 1)]:
            return []
    except MySQLdb.Error as error:
        if 2000 <= error_number(error) < 3000:
            raise  # The connection failed, not the statement.
    return ["Layout 2 needs SHA2 and microsecond times, which this server lacks. Use layout 1."]


def session_variable_problems(scenario: Scenario, target: Target) -> list[str]:
    """The server is the judge of its variables and their values."""
    tables = {"": scenario.target.session}
    for prefix, side in zip(SIDES, (scenario.compare.a, scenario.compare.b), strict=True):
        tables[prefix] = side.session if side else {}
    prefixes = {item: prefix for prefix in reversed(tables) for item in tables[prefix].items()}
    problems = []
    for (name, value), prefix in prefixes.items():
        with target.connect(select_database=False) as connection:
            try:
                query(connection, f"SET SESSION {name} = %s", (value,))
            except MySQLdb.Error as error:
                problems.append(
                    f"{prefix}target.session.{name}: the server says: "
                    f"{error_text(error)}. Correct it, or leave it out."
                )
    return problems
