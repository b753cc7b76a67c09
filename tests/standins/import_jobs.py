"""IMPORT INTO's prechecks and jobs. A job really reads S3, and fills the table in MariaDB."""

import fnmatch
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from itertools import islice

import orjson
from attrs import define, field
from botocore.exceptions import BotoCoreError, ClientError

from shared.db.dialects.mysql.ddl import quote_name
from shared.db.queries import query
from tests.standins.import_grammar import ImportStatement
from tests.standins.mysql_proxy import HangUp
from tests.standins.s3_uri import S3Uri
from tests.standins.sql_text import SqlError, literal, select
from tests.standins.tidb_csv import read_rows
from tests.support.servers import wait_until

STORE_ERRORS = (BotoCoreError, ClientError, OSError)
ACTIVE = ("pending", "running")
_PRIVILEGES = ("SELECT", "INSERT", "UPDATE", "DELETE", "ALTER")
_ROWS_IN_AN_INSERT = 2000
_NEWER_COLUMNS = (
    "Last_Update_Time",
    "Cur_Step",
    "Cur_Step_Processed_Size",
    "Cur_Step_Total_Size",
    "Cur_Step_Progress_Pct",
    "Cur_Step_Speed",
    "Cur_Step_ETA",
)


@define
class Job:
    id: int
    statement: ImportStatement
    table_id: int
    user: str
    objects: dict
    status: str = "pending"
    phase: str = ""
    rows: int | None = None
    message: str = ""
    cancelled: bool = False
    created: datetime = field(factory=datetime.now)

    @property
    def table(self):
        return self.statement.table

    @property
    def sort_uri(self):
        return self.statement.options.get("cloud_storage_uri", "")

    def shown(self, newer_layout):
        return {
            "Job_ID": self.id,
            **({"Group_Key": ""} if newer_layout else {}),
            "Data_Source": S3Uri(self.statement.uri).masked(),
            "Target_Table": f"{quote_name(self.statement.database)}.{quote_name(self.table)}",
            "Table_ID": self.table_id,
            "Phase": self.phase,
            "Status": self.status,
            "Source_File_Size": f"{sum(self.objects.values()) / 1024:.4g}KiB",
            "Imported_Rows": self.rows,
            "Result_Message": self.message,
            "Create_Time": self.created,
            "Start_Time": None if self.status == "pending" else self.created,
            "End_Time": None if self.status in ACTIVE else self.created,
            "Created_By": f"{self.user}@%",
            **(dict.fromkeys(_NEWER_COLUMNS) if newer_layout else {}),
        }

    def parameters(self):
        options = dict(self.statement.options)
        if self.sort_uri:
            options["cloud_storage_uri"] = S3Uri(self.sort_uri).masked()
        return orjson.dumps({"format": "csv", "options": options}).decode()


def _precheck_failed(reason):
    return SqlError(8173, f"PreCheck failed: {reason}")


class ImportJobs:
    def __init__(self, cluster):
        self.cluster, self.all = cluster, []
        self._submitting = threading.Lock()
        self._runner = ThreadPoolExecutor(2)

    def close(self):
        self._runner.shutdown(cancel_futures=True)

    def of(self, database):
        return [job for job in self.all if job.statement.database == database]

    def submit(self, statement, session):
        play = self.cluster.play
        if session.begun or not session.autocommit:
            raise SqlError(1105, "cannot run IMPORT INTO in explicit transaction")
        granted = self.cluster.privileges(session.user, statement.database)
        for privilege in _PRIVILEGES:
            if privilege not in granted:
                raise SqlError(1142, f"{privilege} command denied to user '{session.user}'")
        table_id = self.cluster.table_id(statement.database, statement.table)
        objects = self._matching_objects(statement.uri)
        with self._submitting:
            job = Job(len(self.all) + 1, statement, table_id, session.user, objects)
            self._precheck(job)
            self.all.append(job)
        reply = self.show([job])
        running = self._runner.submit(self._run, job)
        if job.table in play.lost_replies:
            play.lost_replies.remove(job.table)
            raise HangUp
        if "detached" in statement.options:
            return reply
        running.result()
        return self.show([job])

    def find(self, number):
        if not 0 < number <= len(self.all):
            raise SqlError(8170, f"Job ID {number} doesn't exist")
        return self.all[number - 1]

    def cancel(self, job):
        if job.status not in ACTIVE:
            raise SqlError(8171, "The current job status cannot perform the operation. CANCEL")
        job.cancelled = True
        wait_until(lambda: job.status not in ACTIVE, what="the job to stop")

    def show(self, jobs):
        rows = [job.shown(self.cluster.play.newer_job_columns) for job in jobs]
        return select(rows[0] if rows else ["Job_ID"], [row.values() for row in rows])

    def _client(self, uri):
        return uri.client(self.cluster.play.own_keys, self.cluster.play.roles)

    def _matching_objects(self, uri):
        try:
            source = S3Uri(uri)
        except ValueError as error:
            raise SqlError(8158, f"The URI of data source is invalid. Reason: {error}") from None
        try:
            client = self._client(source)
            found = source.list(client, re.split(r"[*\[]", source.path)[0])
        except STORE_ERRORS as error:
            # The URI is echoed with its keys, as some of TiDB's messages do.
            message = f"Access to the data source has been denied. Reason: {uri}: {error}"
            raise SqlError(8159, message) from None
        pattern = source.path.replace("?", "[?]")
        return {
            key: size
            for key, size in found.items()
            if fnmatch.fnmatchcase(key, pattern) and key.count("/") == pattern.count("/")
        }

    def _precheck(self, job):
        statement, play = job.statement, self.cluster.play
        if any(x.table == job.table and x.status in ACTIVE for x in self.of(statement.database)):
            raise _precheck_failed("there is active job on the target table already")
        if not sum(job.objects.values()):
            raise _precheck_failed(
                "No file matched, or the file is empty. Please provide a valid file location."
            )
        threads = min(int(statement.options.get("thread", play.cores // 2)), play.cores)
        if job.sort_uri and threads < 8:
            raise _precheck_failed("global sort requires at least 8 threads")
        table = f"{quote_name(statement.database)}.{quote_name(job.table)}"
        if self.cluster.ask(f"SELECT 1 FROM {table} LIMIT 1"):
            raise _precheck_failed("target table is not empty")
        if play.log_backup:
            raise _precheck_failed("found PiTR log streaming task(s): [pitr],")
        if job.sort_uri:
            try:
                # TiDB clears its workspace only later, so cleanup may find something there.
                workspace = S3Uri(job.sort_uri)
                key = f"{workspace.path}/{job.id}/plan/meta.json"
                self._client(workspace).put_object(Bucket=workspace.bucket, Key=key)
            except (*STORE_ERRORS, ValueError) as error:
                raise _precheck_failed(f"check cloud storage uri access: {error}") from None

    def _run(self, job):
        job.status, job.rows = "running", 0
        job.phase = "global-sorting" if job.sort_uri else "importing"
        try:
            self._ingest(job)
        except Exception as error:
            job.message, job.phase = str(error), ""
            job.status = "cancelled" if job.cancelled else "failed"
        else:
            job.phase, job.status = "", "finished"

    def _ingest(self, job):
        statement, play = job.statement, self.cluster.play
        rows = self._rows(job)
        if job.table in play.lost_rows:
            next(rows)
        with self.cluster.connect(statement.database) as connection:
            head, values_of = _insert_for(connection, statement)
            while batch := list(islice(rows, _ROWS_IN_AN_INSERT)):
                query(connection, head + ",".join(map(values_of, batch)))
                job.rows, job.phase = job.rows + len(batch), "importing"
                if job.table in play.failing_tables:  # What it has written stays.
                    raise OSError(f"failed to read {statement.uri}: connection reset by peer")
                while job.table in play.held_tables and not play.released.wait(0.05):
                    if job.cancelled:
                        raise OSError("cancelled by user")
        job.phase = "validating"

    def _rows(self, job):
        source = S3Uri(job.statement.uri)
        client = self._client(source)
        for key in sorted(job.objects):
            body = client.get_object(Bucket=source.bucket, Key=key)["Body"]
            yield from read_rows(body.read().decode())


def _insert_for(connection, statement):
    table = quote_name(statement.table)
    fields = statement.fields or [row[0] for row in query(connection, f"DESCRIBE {table}")]
    slots = {name: f"{{{number}}}" for number, name in enumerate(fields)}
    values = {name: slot for name, slot in slots.items() if not name.startswith("@")}
    for name, expression in statement.assignments.items():
        values[name] = re.sub(r"@\w+", lambda variable: slots[variable[0]], expression)
    template = f"({','.join(values.values())})"

    def values_of(row):
        if len(row) != len(fields):
            raise ValueError(f"a row has {len(row)} fields for {len(fields)} columns")
        return template.format(*map(literal, row))

    return f"INSERT INTO {table} ({','.join(map(quote_name, values))}) VALUES ", values_of
