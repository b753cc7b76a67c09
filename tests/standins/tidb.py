"""A strict stand-in for a TiDB cluster, in front of a real MariaDB.

It plays TiDB's statements and refusals as documented. Its locks, plans and speed are InnoDB's.
"""

import itertools
import math
import os
import re
import threading
import uuid
from collections.abc import Callable
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path

from attrs import Factory, define, evolve

from shared.db.connections import connect
from shared.db.dialects.mysql.ddl import quote_name
from shared.db.queries import query
from tests.standins import tidb_dialect, tiup
from tests.standins.cluster_tables import HIDDEN, NEED_A_PRIVILEGE, cluster_table, warnings_of
from tests.standins.import_grammar import parse_import
from tests.standins.import_jobs import ImportJobs
from tests.standins.mysql_proxy import MysqlProxy
from tests.standins.pd import Pd
from tests.standins.regions import split_regions
from tests.standins.sql_text import (
    FLAGS,
    NAME,
    STRING,
    TABLE,
    SqlError,
    literal,
    name_of,
    select,
    split,
    string_of,
    syntax_error,
    table_of,
)
from tests.standins.statement_summary import StatementSummary
from tests.standins.tidb_statistics import Statistics

_CLUSTERS = itertools.count()
_INSTANCE = "127.0.0.1:10080"
_ON_A_TABLE = r"(?:SELECT \w+ FROM|INSERT INTO|UPDATE|DELETE FROM|ALTER TABLE)"
_CLOSED_TO = r"(?:(?:DROP|TRUNCATE|ALTER|ANALYZE) TABLE|IMPORT INTO|SELECT .+? FROM)"
_PRIVILEGES = """
    SELECT PRIVILEGE_TYPE FROM information_schema.USER_PRIVILEGES WHERE GRANTEE LIKE %s
    UNION SELECT PRIVILEGE_TYPE FROM information_schema.SCHEMA_PRIVILEGES
    WHERE GRANTEE LIKE %s AND TABLE_SCHEMA = %s"""


@define
class Fault:
    """An error for the next statement in which the pattern is found."""

    pattern: str
    number: int
    message: str
    after_the_work: bool = False


@define
class Play:
    """What the cluster is like, and the faults that it acts out."""

    release: str = "v8.5.6"
    cores: int = 16
    open_files: int = 40960  # TiKV's default. The playground sets 256.
    cloud: str | None = None  # The tier of TiDB Cloud.
    disks: dict = Factory(lambda: {"/": (2**40, 2**39)})  # All and free bytes; temp-dir's is last.
    bind_mounts: tuple = ()  # More paths of the first disk, each listed under its device's name.
    dashboard: str = "http://127.0.0.1:2379"
    variables: dict = Factory(lambda: dict(tidb_dialect.TIDB_VARIABLES))
    new_collations: str = "True"
    newer_job_columns: bool = False
    own_keys: tuple = (None, None, None)
    roles: dict = Factory(dict)  # The keys that the nodes get for each (ARN, external id).
    log_backup: bool = False
    no_histograms: bool = False
    modified_rows: int = 0  # In each table, since its ANALYZE.
    counts_are_late: Callable = lambda: False  # A node has yet to store what was loaded.
    faults: list = Factory(list)  # Each Fault strikes once.
    failing_tables: set = Factory(set)
    lost_rows: set = Factory(set)  # These tables' jobs finish one row short.
    lost_replies: set = Factory(set)  # The job is made, then the connection breaks.
    held_tables: set = Factory(set)  # These jobs keep running until `released` is set.
    released: threading.Event = Factory(threading.Event)
    building_indexes: dict = Factory(dict)  # By name: how many more ALTERs its job will outlast.
    cancelled_indexes: set = Factory(set)  # The sessions of those jobs were killed.
    metadata_lock_holders: list = Factory(list)  # Their connection ids.
    scatter_ratio: float = 1.0
    unsplit_tables: set = Factory(set)  # TiKV fails to split these, which TiDB only logs.
    silent_nodes: set = Factory(set)  # By role. Their rows are left out, with a warning.
    stores: int = 1
    tiflash_progress: Callable = lambda: 1.0  # Of every replica, each time that it is asked.
    operators: Callable = list  # Gives the name of each that PD is running.
    br_fault: str | None = None  # "fail", "hang", "killed", or "silent": exit 0 with nothing done.
    table_modes: dict = Factory(dict)  # By table: "Import" or "Restore", in which it is closed.
    statements_until_normal: float = math.inf  # Of those that such a table refuses.


class Cluster:
    """What a test may ask of the stand-in and of a real cluster alike."""

    def unused_database(self):
        return evolve(self.endpoint, database=f"t{uuid.uuid4().hex[:12]}")

    def new_database(self):
        endpoint = self.unused_database()
        with connect(self.endpoint) as connection:
            query(connection, f"CREATE DATABASE {quote_name(endpoint.database)}")
        return endpoint


class Tidb(Cluster):
    def __init__(self, mariadb, folder):
        self.backend, self.folder, self.play = mariadb.endpoint, Path(folder), Play()
        self.started = datetime(2025, 1, 1) + timedelta(seconds=next(_CLUSTERS))
        self.jobs, self.statistics = ImportJobs(self), Statistics(self)
        self.refused = []  # Each statement turned down, with its error number, as TiDB logs it.
        self.restore_registry = set()  # The databases whose restore is on record as running.
        self.tiflash_replicas = {}  # By (database, table): how many. No query ever reads them.
        self.killed = []  # The id in each KILL.
        self.splits = {}  # By (table, index): the leading value at which each Region starts.
        self._system_grants = set()  # (user, table of `mysql`), which MariaDB does not have.
        self._warnings = {}  # By session: those of its last statement that MariaDB would not give.
        backend = (self.backend.host, self.backend.port)
        self._proxy, self._pd = MysqlProxy(backend, self.version, self._rewrite), Pd(self)
        self.summary = StatementSummary()
        self._proxy.on_execute = partial(self.summary.add, prepared=True)
        self.endpoint = evolve(self.backend, port=self._proxy.server_address[1])
        self.pd = f"127.0.0.1:{self._pd.server_address[1]}"
        self.folder.mkdir(parents=True, exist_ok=True)
        tiup.install(self.folder)

    def __enter__(self):
        for server in (self._proxy, self._pd):
            threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.play.released.set()
        self.jobs.close()
        for server in (self._proxy, self._pd):
            server.shutdown()
            server.server_close()

    def version(self):
        return f"8.0.11-TiDB-{self.play.release}"

    def put_behind_tiproxy(self):
        """It greets with ids of its own, sends each session to another node, and has TLS there."""
        self._proxy.id_offset = 10**9

    @property
    def _is_proxied(self):
        return bool(self._proxy.id_offset)

    def environment(self):
        return {"PATH": f"{self.folder}{os.pathsep}{os.environ['PATH']}"}

    def tiup_calls(self):
        calls = self.folder / "calls"
        return calls.read_text().splitlines() if calls.exists() else []

    def connect(self, database="mysql"):
        """Straight to MariaDB."""
        return connect(evolve(self.backend, database=database))

    def ask(self, sql, args=None):
        with self.connect() as connection:
            return query(connection, sql, args)

    def table_ids(self):
        """InnoDB's ids change on TRUNCATE and on a new CREATE, as TiDB's do."""
        rows = self.ask("SELECT NAME, TABLE_ID FROM information_schema.INNODB_SYS_TABLES")
        ids = {tuple(name.split("/")): number for name, number in rows}
        return {name: number for name, number in ids.items() if name[1:] and name[0] != "mysql"}

    def table_id(self, database, table):
        if not (number := self.table_ids().get((database, table))):
            raise SqlError(1146, f"Table '{database}.{table}' doesn't exist")
        return number

    def privileges(self, user, database=""):
        return {name for (name,) in self.ask(_PRIVILEGES, [f"'{user}'@%"] * 2 + [database])}

    def _rewrite(self, session, text, prepared):
        statements = split(text, ";")
        if len(statements) > 1 and (prepared or not session.multi_statements):
            raise SqlError(8130, "client has multi-statement capability disabled")
        rewritten = []
        for sql in statements:
            try:
                tidb_dialect.refuse_what_tidb_refuses(sql)
                rewritten.append(self._statement(session, sql))
                if not prepared:
                    self.summary.add(session, sql)
            except SqlError as error:
                self.refused.append((error.number, sql))
                if not rewritten:
                    raise
                return ";".join([*rewritten, error.signal()])
        return ";".join(rewritten)

    def _statement(self, session, sql):
        def matches(pattern):
            return re.fullmatch(pattern.replace(" ", r"\s+"), sql, FLAGS)

        variables = self.play.variables
        if (warnings := self._warnings.pop(session.id, None)) and matches("SHOW WARNINGS"):
            return select(("Level", "Code", "Message"), [("Warning", 1105, x) for x in warnings])
        if fault := next((x for x in self.play.faults if re.search(x.pattern, sql)), None):
            self.play.faults.remove(fault)
            error = SqlError(fault.number, fault.message)
            if not fault.after_the_work:
                raise error
            return f"BEGIN NOT ATOMIC {sql}; {error.signal()}; END"
        if self.play.table_modes and (match := matches(rf"{_CLOSED_TO} {TABLE}.*")):
            self._refuse_by_mode(table_of(match, session)[1])
        if matches(r"BEGIN( PESSIMISTIC)?|START TRANSACTION"):
            session.begun = True
            return "START TRANSACTION WITH CONSISTENT SNAPSHOT"  # TiDB's snapshot is at BEGIN.
        if matches(r"COMMIT|ROLLBACK"):
            session.begun = False
        elif match := matches(r"USE (.+)"):
            session.database = name_of(match[1])
        elif match := matches(r"SET (.+)"):
            return tidb_dialect.set_variables(match[1], session, variables)
        elif match := matches(r"KILL(?: TIDB)? (.+)"):
            self.killed.append(int(match[1].split()[-1]))
            return f"KILL {match[1]}"
        elif match := matches(rf"PREPARE (\S+) FROM ({STRING})"):
            tidb_dialect.refuse_what_tidb_refuses(string_of(match[2]))
            session.prepared[match[1]] = string_of(match[2])
        elif match := matches(r"(?:/\* .*? \*/ )?EXECUTE (\S+).*"):
            self.summary.add(session, session.prepared.get(match[1], ""), prepared=True)
        elif match := matches(rf"GRANT SELECT ON mysql\.(\w+) TO ({NAME})@.+"):
            self._system_grants.add((name_of(match[2]), match[1]))
            return "DO 0"
        elif match := matches(rf"{_ON_A_TABLE} (?=`[^`]+`\.){TABLE}.*"):
            self.table_id(*table_of(match, session))  # TiDB finds it missing before all else.
            granted = self.privileges(session.user, table_of(match, session)[0])
            if matches("UPDATE .*") and "UPDATE" not in granted:
                raise SqlError(8121, "privilege check for 'Update' fail")
        elif match := matches(rf"ALTER TABLE {TABLE} SET TIFLASH REPLICA (?P<count>\d+)"):
            self.tiflash_replicas[table_of(match, session)] = int(match["count"])
            return "DO 0"
        elif match := matches(rf"ALTER TABLE {TABLE} ADD INDEX (?P<index>{NAME}).*"):
            self._add_index(session, sql, name_of(match["index"]))
        elif match := matches(rf"SPLIT TABLE {TABLE}(?: INDEX (?P<index>{NAME}))? BY (?P<at>.+)"):
            if self.play.cloud == "starter":
                raise SqlError(1235, "SPLIT TABLE is not supported")
            index = name_of(match["index"] or "")
            return split_regions(self, *table_of(match, session), index, match["at"])
        elif matches(r"IMPORT .*"):
            return self.jobs.submit(parse_import(sql, session), session)
        elif match := matches(r"CANCEL IMPORT JOB (\d+)"):
            self.jobs.cancel(self.jobs.find(int(match[1])))
            return "DO 0"
        elif match := matches(rf"ANALYZE TABLE {TABLE}( ALL COLUMNS)?"):
            self.statistics.analyze(*table_of(match, session))
            return "DO 0"  # Unlike MySQL, TiDB returns no rows.
        elif matches(r"ANALYZE .*"):
            raise syntax_error(sql)
        elif match := matches(rf"EXPLAIN SELECT .+ FROM {TABLE} WHERE (?P<where>.+)"):
            self.statistics.load_for(*table_of(match, session), match["where"])
        elif matches(r"SHOW .*"):
            return self._show(session, sql, matches)
        elif matches(r"CREATE TABLE .*"):
            return re.sub(r"\)\s+(NON)?CLUSTERED\b", ")", sql, flags=FLAGS)
        return self._with_system_tables(session, sql)

    def _refuse_by_mode(self, table):
        play = self.play
        if table in play.table_modes and play.statements_until_normal:
            play.statements_until_normal -= 1
            raise SqlError(8258, f"Table {table} is in mode {play.table_modes[table]}")

    def _add_index(self, session, sql, name):
        building, (total, free) = self.play.building_indexes, [*self.play.disks.values()][-1]
        if free < total / 10 and not self.play.variables["tidb_cloud_storage_uri"]:
            raise SqlError(8256, "Check ingest environment failed: no enough space in /tmp/tidb")
        if building.get(name):
            building[name] -= 1
            message = "a background job is trying to add the same index"
            raise SqlError(1061, f"index already exist {name}; {message}")
        has_ended = building.pop(name, None) is not None
        if has_ended and name not in self.play.cancelled_indexes:
            with self.connect(session.database) as connection:
                query(connection, sql)

    def _show(self, session, sql, matches):
        if matches(r"SHOW IMPORT JOBS"):
            everyone = "SUPER" in self.privileges(session.user)
            return self.jobs.show([x for x in self.jobs.all if everyone or x.user == session.user])
        if match := matches(r"SHOW IMPORT JOB (\d+)"):
            return self.jobs.show([self.jobs.find(int(match[1]))])
        if match := matches(r"SHOW STATS_(META|HEALTHY|HISTOGRAMS)( WHERE .+)?"):
            what = match[1].lower()
            if what == "healthy" and "SELECT" not in self.privileges(session.user, "mysql"):
                raise SqlError(1044, f"Access denied for user '{session.user}' to database 'mysql'")
            self._require_select(session, f"stats_{what}")
            return getattr(self.statistics, f"show_{what}")(session.database, match[2])
        if match := matches(r"SHOW(?: (GLOBAL|SESSION))? VARIABLES(?: (.+))?"):
            variables = self.play.variables | {"version": self.version()}
            return tidb_dialect.show_variables(match[1], match[2], variables)
        if matches(r"SHOW( GLOBAL| SESSION)? STATUS.*"):  # No Questions, and no Com_ counters.
            has_cipher = self._is_proxied and "Ssl_cipher" in sql
            return select(("Variable_name", "Value"), [("Ssl_cipher", "AES128")] * has_cipher)
        return sql

    def _require_select(self, session, table):
        granted = (session.user, table) in self._system_grants
        if not granted and "SELECT" not in self.privileges(session.user, "mysql"):
            raise SqlError(1142, f"SHOW command denied to user '{session.user}' for '{table}'")

    def _with_system_tables(self, session, sql):
        def derived(match):
            table = self._system_table(session, match[1].lower(), match[2].lower(), sql)
            return f"({table}) AS {match[2]}" if table else match[0]

        sql = tidb_dialect.read_variables(sql, self.play.variables | {"version": self.version()})
        sql = re.sub(r"\b(TIDB_)?VERSION\(\)", literal(self.version()), sql, flags=FLAGS)
        # TiDB can't tell which connection holds a lock.
        sql = re.sub(r"\bIS_USED_LOCK(\([^()]*\))", r"SIGN(IS_USED_LOCK\1)", sql, flags=FLAGS)
        return re.sub(r"\b(information_schema|mysql)\.(\w+)", derived, sql, flags=FLAGS)

    def _system_table(self, session, schema, table, sql):
        if table in HIDDEN.get(self.play.cloud, ()):
            raise SqlError(1142, f"SELECT command denied to user '{session.user}' for '{table}'")
        restricted = schema == "mysql" or table in NEED_A_PRIVILEGE
        if restricted and "SUPER" not in self.privileges(session.user):
            raise SqlError(1142 if schema == "mysql" else 1227, f"Access denied to {table}")
        match table:
            case "tables" if "tidb_table_id" in sql.lower():
                rows = [(*name, number) for name, number in self.table_ids().items()]
                return select(("TABLE_SCHEMA", "TABLE_NAME", "TIDB_TABLE_ID"), rows)
            case "tikv_store_status":
                store = (1, "127.0.0.1:20160", self.started)
                return select(("STORE_ID", "ADDRESS", "START_TS"), [store])
            case "processlist" if self._is_proxied:
                return f"SELECT * FROM information_schema.PROCESSLIST WHERE ID = {session.id}"
            case "cluster_processlist":
                sessions = list(self._proxy.sessions.values())
                aliases = "".join(f" WHEN {x.id} THEN {literal(x.alias)}" for x in sessions)
                return f"""SELECT '{_INSTANCE}' AS INSTANCE, ID, USER, HOST, DB, COMMAND, TIME,
                    STATE, INFO, CASE ID{aliases} ELSE '' END AS SESSION_ALIAS
                    FROM information_schema.PROCESSLIST"""
            case "cluster_statements_summary" | "cluster_statements_summary_history":
                self._warnings[session.id] = warnings_of(table, self.play)
                return self.summary.table(_INSTANCE, "QUERY_SAMPLE_TEXT" in sql)
            case "tiflash_replica":
                columns = ("TABLE_SCHEMA", "TABLE_NAME", "REPLICA_COUNT", "AVAILABLE", "PROGRESS")
                progress = self.play.tiflash_progress() if self.tiflash_replicas else 0
                rows = [(*name, n, 1, str(progress)) for name, n in self.tiflash_replicas.items()]
                return select(columns, rows)
            case "tidb_mdl_view":
                rows = [(each, session.database) for each in self.play.metadata_lock_holders]
                return select(("session_id", "db_name"), rows)
            case "tidb_import_jobs":
                return select(("id", "parameters"), [(x.id, x.parameters()) for x in self.jobs.all])
            case "tidb":
                collations = ("new_collation_enabled", self.play.new_collations)
                return select(("VARIABLE_NAME", "VARIABLE_VALUE"), [collations])
        self._warnings[session.id] = warnings_of(table, self.play)
        return cluster_table(table, self.play)
