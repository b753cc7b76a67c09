"""A tiny schema and its transactions. They borrow ids of the catalog, so as to be counted."""

from shared.db.connections import connect
from shared.db.queries import query
from shared.workload.statements import STATEMENT_IDS
from shared.workload.transaction_types import Isolation, TransactionType
from tests.support.sessions import kind_of
from worker.sessions.engine import Job
from worker.transactions.statement import (
    ANY_NUMBER,
    INT,
    MONEY,
    Procedure,
    Statement,
    between,
    exactly,
)

FORMS = {
    "tuned-binary": {"prepared_statements": True},
    "tuned-text": {"prepared_statements": False},
    "plain-prepared": {"transport": "plain", "prepared_statements": True},
    "plain-text": {"transport": "plain", "prepared_statements": False},
}
ADD = Statement(
    STATEMENT_IDS[0],
    expect=exactly(1),
    sql="UPDATE account SET balance = balance + {amount:money} WHERE id = {id:int}",
)
NOTE = Statement(STATEMENT_IDS[1], expect=exactly(1), sql="INSERT INTO note VALUES ({id:int})")
BALANCE = Statement(
    STATEMENT_IDS[2],
    expect=exactly(1),
    reads=[MONEY],
    sql="SELECT balance FROM account WHERE id = {id:int}",
)
NOTED = Statement(
    "commit_probe",
    expect=between(0, 1),
    reads=[INT],
    sql="SELECT id FROM note WHERE id = {id:int} FOR UPDATE",
)


def statement(sql, *reads, expect=ANY_NUMBER):
    return Statement(STATEMENT_IDS[3], sql=sql, reads=reads, expect=expect)


def job_of(
    *trips, writes=False, outcome=None, commit_probe=None, isolation=Isolation.READ_COMMITTED
):
    """A job that makes these trips, and returns its last results unless told otherwise."""

    def run(_request, _clock):
        results = None
        for trip in trips:
            results = yield trip
        return outcome or results

    return Job(Procedure(TransactionType.TRADE_ORDER, run, writes, isolation, commit_probe), None)


def deposit(note, account=1, probed=True):
    def commit_probe(_request, _outcome):
        (found,) = yield [NOTED(note)]
        return bool(found)

    trip = [ADD(100, account), NOTE(note)]
    return job_of(trip, writes=True, outcome="paid", commit_probe=commit_probe if probed else None)


class Bank:
    def __init__(self, server):
        self.endpoint = server.new_database()
        self.kind = kind_of(self.endpoint)
        self.connection = connect(self.endpoint)
        self.query("CREATE TABLE account (id INT PRIMARY KEY, balance DECIMAL(12, 2) NOT NULL)")
        self.query("CREATE TABLE note (id INT PRIMARY KEY)")
        self.query("INSERT INTO account VALUES (1, 0), (2, 0), (3, 0)")

    def query(self, sql):
        return query(self.connection, sql)

    def own(self, mysql, postgresql):
        """Whichever suits this server."""
        return postgresql if self.endpoint.protocol == "postgresql" else mysql

    def has_session(self, session):
        listed = self.own("information_schema.processlist WHERE id", "pg_stat_activity WHERE pid")
        return bool(self.query(f"SELECT 1 FROM {listed} = {session}"))

    def state(self):
        """Whole balances, and the notes."""
        balances = self.query("SELECT balance FROM account ORDER BY id")
        notes = self.query("SELECT id FROM note ORDER BY id")
        return [int(balance) for (balance,) in balances], [note for (note,) in notes]

    def lock(self, account):
        """A connection that holds the account's row until it ends."""
        holder = connect(self.endpoint)
        query(holder, "BEGIN")
        query(holder, "UPDATE account SET balance = balance WHERE id = %s", [account])
        return holder

    def locked(self, account):
        return not self.query(f"SELECT 1 FROM account WHERE id = {account} FOR UPDATE SKIP LOCKED")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.connection.close()
