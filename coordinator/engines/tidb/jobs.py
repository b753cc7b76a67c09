"""IMPORT INTO jobs: the statement, the server's account of each, and its refusals.

TiDB closes a table while an import or a restore fills it, and may be slow to open it again.
"""

import math
from collections.abc import Container
from enum import Enum

import orjson
from attrs import frozen

from coordinator.engines.tidb.store_uri import (
    endpoint_for_server,
    place_in,
    safe_to_show,
    uri_for_sql,
)
from coordinator.scenario.model import Scenario
from shared.base.errors import Failure
from shared.base.waiting import polls
from shared.db.dialects.mysql.ddl import quote_name
from shared.db.errors import DbError, Fault, tolerating
from shared.db.queries import Connection, Row, query, query_named
from shared.object_store import StoreSpec

FILES = "*.csv"
GLOBAL_SORT_THREADS = 8
_STORE_ERRORS = (8158, 8159, 8160)
_JOB_HAS_ENDED = 8171
TABLE_IS_CLOSED = 8258
PATIENCE_S = 60.0


class Precheck(Enum):
    """Words of TiDB's messages, in the order of its checks. They share one error number."""

    ACTIVE_JOB = "there is active job"
    NO_FILE = "No file matched"
    THREADS = "global sort requires at least"
    NOT_EMPTY = "target table is not empty"
    LOG_BACKUP = "PiTR"
    CHANGEFEED = "changefeed"
    SORT_ACCESS = "check cloud storage uri access"


@frozen
class Job:
    id: int
    table_id: int  # TRUNCATE and CREATE give a table a new one.
    source: str
    status: str
    phase: str
    rows: int
    message: str
    times: dict[str, str]

    @classmethod
    def of(cls, row: Row) -> "Job":
        """By name, since newer releases put a column in among the others."""
        named = {name.lower(): value for name, value in row.items()}
        return cls(
            int(named["job_id"]),
            int(named["table_id"]),
            place_in(named["data_source"]),
            named["status"],
            named["phase"] or "",
            int(named["imported_rows"] or 0),
            safe_to_show(named["result_message"] or ""),
            {name: str(named[name]) for name in ("create_time", "start_time", "end_time")},
        )

    @property
    def ended(self) -> bool:
        return self.status in ("finished", "failed", "cancelled", "canceled")


def submit(
    connection: Connection,
    scenario: Scenario,
    table: str,
    columns_sql: str,
    folder: StoreSpec,
    sort_workspace: StoreSpec | None,
) -> Job:
    settings = scenario.object_store
    # An empty URI keeps the server's tidb_cloud_storage_uri from applying.
    sort_uri = uri_for_sql(sort_workspace, settings) if sort_workspace else ""
    [row] = query_named(
        connection,
        f"IMPORT INTO {quote_name(table)} {columns_sql} FROM %s FORMAT 'csv' "
        "WITH CLOUD_STORAGE_URI=%s, THREAD=%s, DETACHED",
        [uri_for_sql(folder, settings, FILES), sort_uri, scenario.prepare.import_threads],
    )
    return Job.of(row)


def refreshed(connection: Connection, job: Job) -> Job:
    [row] = query_named(connection, f"SHOW IMPORT JOB {job.id:d}")
    return Job.of(row)


def latest_jobs(connection: Connection, database: str) -> dict[str, Job]:
    """For each table, the last job that wrote to it since it was created or emptied."""
    sql = "SELECT TIDB_TABLE_ID, TABLE_NAME FROM information_schema.TABLES WHERE TABLE_SCHEMA = %s"
    names = dict(query(connection, sql, [database]))
    jobs = sorted(map(Job.of, query_named(connection, "SHOW IMPORT JOBS")), key=lambda job: job.id)
    return {names[job.table_id]: job for job in jobs if job.table_id in names}


def cancel_jobs(connection: Connection, database: str, tables: Container[str]) -> None:
    """Before a DROP: a job that outlived its table would go on writing to its workspace."""
    for table, job in latest_jobs(connection, database).items():
        if table in tables and not job.ended:
            try:
                query(connection, f"CANCEL IMPORT JOB {job.id:d}")  # It waits for the job to stop.
            except DbError as error:
                if error.number != _JOB_HAS_ENDED:
                    raise


def recorded_sort_uri(connection: Connection, job: Job) -> str | None:
    """The job's workspace in TiDB's own record: "" for a local sort, None if we may not look."""
    with tolerating(Fault.DENIED):
        sql = "SELECT parameters FROM mysql.tidb_import_jobs WHERE id = %s"
        [(parameters,)] = query(connection, sql, [job.id])
        return place_in(orjson.loads(parameters).get("options", {}).get("cloud_storage_uri") or "")
    return None


def precheck_of(error: DbError) -> Precheck | None:
    if error.number != 8173:
        return None
    return next((check for check in Precheck if check.value in str(error)), None)


def explain(error: DbError, scenario: Scenario, what: str) -> str:
    """Why TiDB would not import `what`, and the cure."""
    text = _cause_and_cure(error, scenario, what)
    if scenario.object_store.server_credentials == "own" or error.is_of_connection:
        return text
    return (
        f"{text} TiDB logs a statement that it refuses, so its log may now hold the store's keys."
    )


def _cause_and_cure(error: DbError, scenario: Scenario, what: str) -> str:
    if error.number == TABLE_IS_CLOSED:
        return closed_table_problem(error)
    precheck, reason = precheck_of(error), safe_to_show(error.text)
    if error.number in _STORE_ERRORS or precheck in (Precheck.NO_FILE, Precheck.SORT_ACCESS):
        endpoint = endpoint_for_server(scenario.object_store) or "AWS"
        own = scenario.object_store.server_credentials == "own"
        keys = "TiDB's own keys" if own else "the keys that tipoc sends"
        if scenario.object_store.role_arn:
            keys = "the role in object_store.role_arn"
        return (
            f"TiDB, not tipoc, could not use the store at {endpoint} for {what}: {reason}. Set "
            "object_store.server_endpoint to the store's address as the TiDB and TiKV nodes see "
            f"it, and check object_store.addressing, and what {keys} may do."
        )
    cure = "See TiDB's log, put that right, and run the stage again."
    if error.fault is Fault.DENIED:
        cure = "Grant the user ALL PRIVILEGES on the database."
    elif precheck is Precheck.THREADS:
        cure = (
            f"TiDB caps the threads at a node's cores. Give it {GLOBAL_SORT_THREADS} cores, "
            "or set prepare.global_sort to false."
        )
    elif precheck in (Precheck.LOG_BACKUP, Precheck.CHANGEFEED):
        cure = "Stop log backup and changefeeds, which an import would break."
    elif precheck is Precheck.ACTIVE_JOB:
        cure = "This user cannot see that job. Wait for it, or cancel it with CANCEL IMPORT JOB."
    return f"TiDB refused to import {what}: {reason}. {cure}"


def send_once_open(connection: Connection, sql: str) -> None:
    """Import mode can outlast its job by a moment. Restore mode lasts as long as its restore."""
    for waited_s in polls(math.inf, 0.05, longest_pause_s=2.0):
        try:
            query(connection, sql)
            return
        except DbError as error:
            if error.number != TABLE_IS_CLOSED:
                raise
            if _is_restoring(error) or waited_s >= PATIENCE_S:
                raise Failure(closed_table_problem(error)) from error


def closed_table_problem(error: DbError) -> str:
    if _is_restoring(error):
        cure = (
            "A point-in-time restore, which tipoc never starts, is filling it or was killed. Let "
            "it finish, or run the same `br restore point` again. `br abort` may leave the mode on"
        )
    else:
        cure = (
            "An import job is filling it, or TiDB has yet to clean up after one. End any that "
            "SHOW IMPORT JOBS lists as running with CANCEL IMPORT JOB, and give TiDB ten minutes"
        )
    return (
        f"TiDB keeps a table closed: {error.text}. {cure}. Then run the stage again. "
        "If the mode stays, start TiDB with repair-mode on and the table in repair-table-list, "
        "and run ADMIN REPAIR TABLE."
    )


def _is_restoring(error: DbError) -> bool:
    return error.text.endswith("Restore")
