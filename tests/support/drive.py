"""The least that can run a transaction: one statement at a time, on a plain connection."""

from datetime import UTC, datetime
from typing import NamedTuple

from MySQLdb.constants import CLIENT

from shared.db.connections import connect
from shared.db.queries import query
from shared.world.calendar import day_number
from shared.world.catalog import TABLES
from worker.sessions.mysql import spelling as mysql
from worker.sessions.postgresql import spelling as postgresql
from worker.transactions.statement import ROLLBACK, Kind, require


def ms_of(moment):
    return round(moment.replace(tzinfo=UTC).timestamp() * 1000)


def checksums(connection):
    """Of each table, as this session sees it."""
    if not hasattr(connection, "pgconn"):
        rows = query(connection, f"CHECKSUM TABLE {', '.join(TABLES)}")
        return dict(zip(TABLES, [checksum for _, checksum in rows], strict=True))
    sql = "SELECT SUM(hash_record_extended(t, 0)) FROM {} t"
    return {name: query(connection, sql.format(name))[0][0] for name in TABLES}


_READERS = {
    Kind.INT: int,
    Kind.TEXT: str,
    Kind.MONEY: lambda value: int(value * 100),
    Kind.RATE: lambda value: int(value * 100_000),
    Kind.TIME: ms_of,
    Kind.DATE: lambda day: day_number(day.year, day.month, day.day),
}


class SetClock:
    def __init__(self, now=datetime(2030, 5, 31, 23, 30, 0, 125_000)):
        self.now = now

    def now_ms(self):
        return ms_of(self.now)


class Sent(NamedTuple):
    trip: int
    id: str
    sql: str
    rows: list  # Every column, as the server gave it.


class Driver:
    def __init__(self, endpoint):
        self.clock = SetClock()
        self.sent = []  # By the latest transaction.
        self.before_sending = lambda statement, sql: None
        self.values = ()  # Of the call that is being sent.
        self.on_postgresql = endpoint.protocol == "postgresql"
        if self.on_postgresql:
            self.connection = connect(endpoint)
            self.sql("BEGIN")
            return
        self.connection = connect(endpoint, client_flag=CLIENT.FOUND_ROWS, autocommit=False)
        self.sql("SET SESSION sql_mode = CONCAT(@@sql_mode, ',ONLY_FULL_GROUP_BY')")
        self.sql("SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.sql("ROLLBACK")
        self.connection.close()

    def sql(self, sql, *args):
        if self.on_postgresql and sql in ("COMMIT", "ROLLBACK"):
            sql += "; BEGIN"  # As with autocommit off.
        return query(self.connection, sql, args or None)

    def value(self, sql, *args):
        [(value,)] = self.sql(sql, *args)
        return value

    def perform(self, procedure, request):
        """Run it inside the open transaction, which stays open."""
        return self.step_through(procedure.run(request, self.clock))

    def commit(self, procedure, request):
        """Run it as a transaction of its own."""
        self.sql(f"SET TRANSACTION ISOLATION LEVEL {procedure.isolation}")
        outcome = self.perform(procedure, request)
        self.sql("ROLLBACK" if outcome is ROLLBACK else "COMMIT")
        return outcome

    def step_through(self, transaction):
        self.sent, results, trip = [], None, 0
        while True:
            try:
                calls = transaction.send(results)
            except StopIteration as stop:
                return stop.value
            assert calls, "a trip must not be empty"
            trip += 1
            results = [self._send(trip, *call) for call in calls]

    def _send(self, trip, statement, values):
        spelling, self.values = postgresql if self.on_postgresql else mysql, values
        sql = spelling.text_form(statement)(*values).decode()
        self.before_sending(statement, sql)
        count, rows = self._execute(statement, sql)
        self.sent.append(Sent(trip, statement.id, sql, rows))
        require(count in statement.expect, f"{statement.id}: {count} rows")
        if not statement.reads:
            return count
        readers = [_READERS[kind] for kind in statement.reads]
        return [
            tuple(v if v is None else read(v) for read, v in zip(readers, row, strict=False))
            for row in rows
        ]

    def _execute(self, statement, sql):
        if self.on_postgresql:
            reads = statement.sql.startswith("SELECT")
            rows = self.sql(sql if reads else f"{sql} RETURNING 1")
            return len(rows), rows if reads else []
        with self.connection.cursor() as cursor:
            count = cursor.execute(sql)
            rows = list(cursor.fetchall())
        assert not self.connection.warning_count(), (sql, self.sql("SHOW WARNINGS"))
        return count, rows

    def rows_of(self, name):
        """All that the latest transaction got from statements whose id ends in `name`."""
        return [row for sent in self.sent if sent.id.endswith(f".{name}") for row in sent.rows]

    def trips(self):
        """The latest transaction's statement names, a set for each round trip."""
        trips = {}
        for sent in self.sent:
            trips.setdefault(sent.trip, set()).add(sent.id.rpartition(".")[2])
        return list(trips.values())

    def names(self):
        return set().union(*self.trips())
