"""One detached IMPORT INTO for each table.

The server is the only record of jobs. Each round reads them all and takes every table one step
on, so a first run, a resumed one and one whose connection broke are the same loop.
"""

import time
from collections.abc import Sequence

from attrs import define

from coordinator.attempt.environment import Environment
from coordinator.engines.tidb import jobs
from coordinator.engines.tidb.jobs import Job, Precheck, send_once_open
from coordinator.engines.tidb.store_uri import safe_to_show
from coordinator.evidence.load import ImportDetail, ImportReceipt
from coordinator.scenario.model import IMPORT_INTO
from coordinator.targets.loading import Imported, TableSource
from coordinator.targets.target import Target
from shared.base.errors import Failure
from shared.db.dialects.mysql.ddl import csv_columns_sql, quote_name
from shared.db.errors import DbError, Fault
from shared.db.queries import Connection
from shared.protocol.leases import Advance
from shared.world.catalog import TABLES

OUTAGE_PATIENCE_S = 120.0
_SHORTEST_PAUSE_S, _LONGEST_PAUSE_S = 0.1, 5.0
_READ_TIMEOUT_S = 600  # A submission lists every object of its table.
_OUTAGES = (Fault.NO_ANSWER, Fault.THROTTLED, Fault.UNAVAILABLE)
_LONG_JOB_BYTES = 2**30
_MOST_SUBMISSIONS = 5  # All but one were turned down or never arrived.


@define
class _Table:
    source: TableSource
    seen: bool = False
    adopted: bool = False
    holds_stray_rows: bool = False
    submissions: int = 0
    reported_bytes: int = 0
    phase: str = ""

    @property
    def name(self) -> str:
        return self.source.table

    @property
    def sort_uri(self) -> str:
        return self.source.sort_workspace.uri if self.source.sort_workspace else ""

    def is_source_of(self, job: Job) -> bool:
        return job.source == self.source.store.child(self.name).uri_of(jobs.FILES)

    def is_filled_by(self, job: Job) -> bool:
        return job.status == "finished" and job.rows == self.source.rows


class TidbImporter:
    def __init__(self, env: Environment, target: Target) -> None:
        self._env, self._target = env, target

    def import_tables(
        self, sources: Sequence[TableSource], advance: Advance, imported: Imported
    ) -> None:
        # TiDB queues what it has no cores for, so the longest job should start first.
        tables = {x.table: _Table(x) for x in sorted(sources, key=lambda x: -x.bytes)}
        problems: list[str] = []
        pause_s, silent_since_s = _SHORTEST_PAUSE_S, None
        while tables:
            try:
                ended = self._round(list(tables.values()), advance)
                silent_since_s = None
            except DbError as error:
                ended, silent_since_s = [], silent_since_s or time.monotonic()
                self._bear_outage(error, time.monotonic() - silent_since_s)
            for name, result in ended:
                source = tables.pop(name).source
                if isinstance(result, ImportReceipt):
                    imported(source, result)
                else:
                    problems.append(result)
                    self._env.console.say(f"The import of {name} failed; the others go on.")
            pause_s = _SHORTEST_PAUSE_S if ended else min(pause_s * 1.5, _LONGEST_PAUSE_S)
            time.sleep(pause_s)
        if problems:
            raise Failure(*problems)

    def _round(
        self, tables: list[_Table], advance: Advance
    ) -> list[tuple[str, ImportReceipt | str]]:
        """The tables whose job has ended, each with its receipt or its problem."""
        ended = []
        with self._target.connect(read_timeout=_READ_TIMEOUT_S) as connection:
            latest = jobs.latest_jobs(connection, self._target.database)
            for table in tables:
                job = latest.get(table.name)
                if not table.seen:
                    job = job and self._inherit(connection, table, job)
                    table.seen = True
                if job is None:
                    self._submit(connection, table)
                    continue
                self._show_progress(table, job, advance)
                if job.ended or job.status == "awaiting-resolution":
                    ended.append((table.name, self._result(connection, table, job)))
        return ended

    def _show_progress(self, table: _Table, job: Job, advance: Advance) -> None:
        source = table.source
        done = max(source.bytes * min(job.rows, source.rows) // source.rows, table.reported_bytes)
        advance(done - table.reported_bytes)
        # No row counts as imported while TiDB sorts, so a long job also shows its phase.
        if job.phase not in ("", table.phase) and source.bytes >= _LONG_JOB_BYTES:
            self._env.console.say(f"Import job {job.id} of {table.name}: {job.phase}.")
        table.reported_bytes, table.phase = done, job.phase

    def _inherit(self, connection: Connection, table: _Table, job: Job) -> Job | None:
        """Adopt an earlier prepare's job, or clear away what it left."""
        say = self._env.console.say
        if not job.ended or (
            table.is_filled_by(job)
            and _as_planned(table, job, jobs.recorded_sort_uri(connection, job))
        ):
            say(f"Adopting import job {job.id} of {table.name}, which is {job.status}.")
            table.adopted = True
            return job
        say(f"Emptying {table.name}: import job {job.id} did not fill it as planned.")
        _empty(connection, table)
        return None

    def _submit(self, connection: Connection, table: _Table) -> None:
        if table.holds_stray_rows:
            self._env.console.say(f"Emptying {table.name}: no import job explains its rows.")
            _empty(connection, table)
        scenario, source = self._env.scenario, table.source
        columns = csv_columns_sql(TABLES[table.name], self._env.attempt.layout)
        folder = source.store.child(table.name)
        table.submissions += 1
        try:
            job = jobs.submit(
                connection, scenario, table.name, columns, folder, source.sort_workspace
            )
        except DbError as error:
            precheck = jobs.precheck_of(error)
            may_try_again = table.submissions < _MOST_SUBMISSIONS
            if may_try_again and error.fault in _OUTAGES:
                raise  # The next round shows whether the job was made.
            if not (may_try_again and precheck in (Precheck.ACTIVE_JOB, Precheck.NOT_EMPTY)):
                raise Failure(jobs.explain(error, scenario, table.name)) from None
            # A statement from before a crash may have made a job since we looked.
            table.holds_stray_rows = precheck is Precheck.NOT_EMPTY
        else:
            self._env.console.log(f"Import job {job.id} fills {table.name}.")

    def _result(self, connection: Connection, table: _Table, job: Job) -> ImportReceipt | str:
        subject = f"Import job {job.id} of {table.name}"
        again = f"run prepare again, which empties and imports only {table.name}."
        if not job.ended:
            return f"{subject} is {job.status}. Run CANCEL IMPORT JOB {job.id}, then {again}"
        if job.status != "finished":
            return f"{subject} {job.status} in TiDB: {job.message}. Put that right, and {again}"
        if not table.is_filled_by(job):
            return (
                f"{subject} imported {job.rows:,} rows, but {table.source.rows:,} were "
                f"generated. The table is kept for inspection; then {again}"
            )
        recorded = jobs.recorded_sort_uri(connection, job)
        if not _as_planned(table, job, recorded):
            return f"{subject} had another source or sort workspace than planned, so {again}"
        detail = ImportDetail(
            job_id=job.id,
            status=job.status,
            data_source=job.source,
            sort_confirmed_by_server=recorded is not None,
            create_time=job.times["create_time"],
            start_time=job.times["start_time"],
            end_time=job.times["end_time"],
        )
        return ImportReceipt(IMPORT_INTO, job.rows, table.adopted, table.sort_uri or None, detail)

    def _bear_outage(self, error: DbError, silent_s: float) -> None:
        reason = safe_to_show(error.text)
        if error.fault not in _OUTAGES or silent_s > OUTAGE_PATIENCE_S:
            raise Failure(
                f"tipoc could not follow the import in TiDB: {reason}. Jobs that were submitted "
                "go on without it: run prepare again to adopt them."
            ) from None
        self._env.console.log(f"Waiting for TiDB: {reason}.")


def _as_planned(table: _Table, job: Job, recorded_sort_uri: str | None) -> bool:
    return table.is_source_of(job) and recorded_sort_uri in (None, table.sort_uri)


def _empty(connection: Connection, table: _Table) -> None:
    """TiDB rolls no import back, and may leave index entries where there are no rows."""
    send_once_open(connection, f"TRUNCATE TABLE {quote_name(table.name)}")
    table.holds_stray_rows = False
