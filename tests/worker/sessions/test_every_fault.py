"""Each class of server error, and a cut connection, at every step of every transaction.

A proxy swaps one command for a SIGNAL or a RAISE, so the error is a real server's, in its place.
Each write also inserts a witness row, which says how often it was really committed.
"""

import random
import threading
from itertools import count

import pytest
from attrs import evolve

from shared.base.clock import RunClock, monotonic
from shared.db.connections import connect
from shared.db.queries import query
from shared.workload.orders import Order
from shared.workload.transaction_types import TransactionType
from tests.support.marks import POSTGRESQL
from tests.support.proxy import Proxy, framed
from tests.support.sessions import Rig, kind_of
from tests.support.worlds import load_world, small_world
from tests.worker.emulators.lineage.support import lineage_for
from tests.worker.sessions.bank import FORMS
from worker.sessions import session, transaction_runner
from worker.sessions.engine import EventKind, Job, JobStatus
from worker.sessions.mysql.packets import packet
from worker.transactions.catalog import PROCEDURES
from worker.transactions.requests import (
    MarketFeedRequest,
    TickerEntry,
    TradeCleanupRequest,
    TradeResultRequest,
)
from worker.transactions.statement import ROLLBACK, Statement, exactly

ERRORS = {
    "conflict": 1213,
    "interrupted": 1317,
    "throttled": 8252,
    "unavailable": 1047,
    "read-only": 1290,
    "shutting down": 1053,
    "over its quota": 1226,
    "unheard of": 54321,
}
STATES = dict(
    zip(
        ERRORS,
        ["40001", "57014", "53200", "57P03", "25006", "57P01", "53400", "ZZ999"],
        strict=True,
    )
)
CUTS = ("before", "after")
FAULTS = (*ERRORS, *CUTS)
# After these a job must still be done, or be unknown for want of a witness in the world.
PASSING = set(FAULTS) - {"over its quota", "unheard of"}
WITNESS = Statement("witness", expect=exactly(1), sql="INSERT INTO witness VALUES ({job:int})")
CLOCK = RunClock(1_900_000_000_000, monotonic())  # Past the loaded trades.
_QUERY, _PREPARE, _EXECUTE = 0x03, 0x16, 0x17


def is_commit(command):
    return command == b"\x03COMMIT"


def is_rollback(command):
    return command == b"\x03ROLLBACK"


def nth(step):
    """A prepared statement that runs several times is one step."""
    seen = set()

    def matches(command):
        seen.add(command[:5] if command[0] == _EXECUTE else len(seen))
        return len(seen) > step

    return matches


class Saboteur:
    """It works through a script of (which command, fault), one after another."""

    def __init__(self, proxy, script, rng):
        self.proxy, self.script, self.rng = proxy, list(script), rng
        proxy.edit_request = self.edit

    def edit(self, data):
        edited = b""
        while data:
            size = 4 + int.from_bytes(data[:3], "little")
            whole, data = data[:size], data[size:]
            is_command = whole[3] == 0 and whole[4] in (_QUERY, _PREPARE, _EXECUTE)
            if is_command and self.script and self.script[0][0](whole[4:]):
                whole = self.spoil(whole, self.script.pop(0)[1])
            edited += whole
        return edited

    def spoil(self, whole, fault):
        if fault in CUTS:
            self.proxy.cut_at(whole, fault)
            return whole
        sql = f"SIGNAL SQLSTATE 'HY000' SET MYSQL_ERRNO = {ERRORS[fault]}"
        may_land = is_commit(whole[4:]) and fault not in ("conflict", "read-only")
        if may_land and self.rng.random() < 0.5:
            sql = f"BEGIN NOT ATOMIC COMMIT; {sql}; END"
        return packet(bytes([_QUERY]) + sql.encode())


class PostgresqlSaboteur(Saboteur):
    """It hands the script each command as MySQL's would look. An Execute runs the last Bind."""

    sql = bound = b""

    def edit(self, data):
        edited = b""
        while data and data[0]:  # A login's first message has no kind.
            size = 1 + int.from_bytes(data[1:5])
            whole, data = data[:size], data[size:]
            kind, (first, second, *_) = whole[:1], [*whole[5:].split(b"\0"), b""]
            command = None
            if kind == b"Q":
                command = bytes([_QUERY]) + first
            elif kind == b"P":
                self.sql = second
            elif kind == b"B":
                self.bound = bytes([_EXECUTE]) + second.ljust(4) if second else b"\3" + self.sql
            elif kind == b"E":
                command = self.bound
            if command and self.script and self.script[0][0](command):
                whole = self.spoil(whole, self.script.pop(0)[1])
            edited += whole
        return edited + data

    def spoil(self, whole, fault):
        if fault in CUTS:
            self.proxy.cut_at(whole, fault)
            return whole
        sql = b"DO $$BEGIN RAISE SQLSTATE '%s'; END$$\0" % STATES[fault].encode()
        if whole.startswith(b"Q"):
            return framed(b"Q", sql)
        return (
            framed(b"P", b"\0" + sql + bytes(2)) + framed(b"B", bytes(8)) + framed(b"E", bytes(5))
        )


class Trials:
    def __init__(self, endpoint, proxy, direct, connection):
        self.endpoint, self.proxy, self.direct = endpoint, proxy, direct
        self.connection, self.kind = connection, kind_of(endpoint)
        self.saboteur = PostgresqlSaboteur if endpoint.protocol == "postgresql" else Saboteur
        self.lineage = lineage_for("canonical", small_world())
        self.tokens, self.numbers = count(), count()
        self.trade_ids = count(small_world().last_loaded_trade_id + 1)

    def drawn(self, wanted):
        drawn = (self.lineage.request(token, 0.0) for token in self.tokens)
        request = next(request for kind, request in drawn if kind is wanted)
        if wanted is TransactionType.TRADE_ORDER:
            request.trade_id = next(self.trade_ids)
        return request

    def placed(self, trade_type):
        while True:
            request = self.drawn(TransactionType.TRADE_ORDER)
            order = self.direct.run(Job(PROCEDURES[TransactionType.TRADE_ORDER], request)).outcome
            if isinstance(order, Order) and order.trade_type == trade_type:
                return order

    def request(self, kind):
        """Each of those that write has something to write."""
        match kind:
            case TransactionType.TRADE_ORDER:
                orders = (self.drawn(kind) for _ in count())
                return next(each for each in orders if not each.rolls_back)
            case TransactionType.TRADE_RESULT:
                return TradeResultRequest(self.placed("TMB").trade_id, 2500)
            case TransactionType.MARKET_FEED:
                security = self.placed("TLB").security
                entry = TickerEntry(security, self.lineage.symbol(security), 2000, 100)
                return MarketFeedRequest([entry])
            case TransactionType.TRADE_CLEANUP:
                trade_id = self.placed("TLB").trade_id
                return TradeCleanupRequest(trade_id, trade_id + 1)
            case TransactionType.DATA_MAINTENANCE:
                return self.lineage.maintenance(next(self.numbers))
        return self.drawn(kind)

    def run(self, kind, form, script, rng, from_the_login=False):
        """The job, once its count is checked. None if it ended before the script's last fault."""
        number, procedure = next(self.numbers), PROCEDURES[kind]

        def witnessed(request, clock):
            outcome = yield from procedure.run(request, clock)
            yield [WITNESS(number)]
            return outcome

        run = witnessed if procedure.writes else procedure.run
        job = Job(evolve(procedure, run=run), self.request(kind))
        saboteur = self.saboteur(self.proxy, script if from_the_login else [], rng)
        with Rig([self.proxy.endpoint], self.kind, clock=CLOCK, **FORMS[form]) as rig:
            if not from_the_login:
                rig.until_connected()
                saboteur.script += script
            rig.waiting.append(job)
            rig.until(lambda: rig.ended or EventKind.FATAL in [x.kind for x in rig.events])
            unused, saboteur.script = saboteur.script, []
        for thread in threading.enumerate():  # Or a late login would meet the next script.
            if thread.name in ("connect", "probe"):
                thread.join()
        witnesses = f"SELECT job FROM witness WHERE job = {number} FOR UPDATE"
        commits = len(query(self.connection, witnesses))
        what = kind, form, [fault for _, fault in script], job.status, job.problem
        if job.status is JobStatus.UNKNOWN:
            assert commits <= 1, what
        else:
            is_done = job.status is JobStatus.DONE
            assert commits == (is_done and procedure.writes and job.outcome is not ROLLBACK), what
        counted = sum(times for times, _ in rig.engine.statement_counts().values())
        assert counted == job.statements, what
        assert bool(job.statements) == (job.status is JobStatus.DONE), what
        if {fault for _, fault in script} <= PASSING:
            assert job.status in (JobStatus.DONE, JobStatus.UNKNOWN), what
        return None if unused else job

    def at_every_step(self, kind, fault, rng, after=list, **options):
        """The jobs, one for each step. `after` gives the faults that come first."""
        form, jobs = rng.choice(list(FORMS)), []
        while job := self.run(kind, form, [*after(), (nth(len(jobs)), fault)], rng, **options):
            jobs.append(job)
        return jobs


def trials_on(server):
    endpoint = server.new_database()
    load_world(endpoint)
    with (
        pytest.MonkeyPatch.context() as patch,
        Proxy(endpoint) as proxy,
        Rig([endpoint], kind_of(endpoint), clock=CLOCK) as direct,
        connect(endpoint) as connection,
    ):
        patch.setattr(session, "FIRST_RECONNECT_S", 0.001)
        patch.setattr(transaction_runner, "FIRST_PAUSE_S", 0.0001)
        patch.setattr("shared.db.session_tags._LOOK_AGAIN_S", 0.001)
        query(connection, "CREATE TABLE witness (job INT)")
        query(connection, "CREATE INDEX job ON witness (job)")
        yield Trials(endpoint, proxy, direct, connection)


@pytest.fixture(scope="module")
def on_mariadb(mariadb):
    yield from trials_on(mariadb)


@pytest.fixture(scope="module")
def on_postgresql(postgresql):
    yield from trials_on(postgresql)


@pytest.fixture
def trials(request):
    return request.getfixturevalue(f"on_{getattr(request, 'param', 'mariadb')}")


@pytest.mark.full
@pytest.mark.parametrize(
    ("trials", "kind"),
    [
        *(("mariadb", kind) for kind in TransactionType),
        *(("postgresql", TransactionType(x)) for x in ("trade_status", "market_feed")),
    ],
    indirect=["trials"],
)
def test_every_fault_at_every_step_of_a_transaction(trials, kind):
    rng = random.Random(str(kind))
    for fault in FAULTS:
        assert trials.at_every_step(kind, fault, rng)


@pytest.mark.parametrize("fault", FAULTS)
def test_every_fault_at_the_rollback_of_every_transaction(trials, fault):
    rng = random.Random(fault)
    for kind in TransactionType:
        first = rng.choice(["conflict", "unheard of"])
        script = [(nth(0), first), (is_rollback, fault)]
        job = trials.run(kind, rng.choice(list(FORMS)), script, rng)
        if fault in ("conflict", "interrupted", "throttled", "over its quota", "unheard of"):
            expected = JobStatus.DONE if first == "conflict" else JobStatus.BLOCKED
            assert job.status is expected, "a live server's rejection stands"


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("trials", ["mariadb", POSTGRESQL], indirect=True)
def test_every_fault_at_every_step_of_a_sessions_set_up(trials, fault):
    rng = random.Random(fault)
    jobs = trials.at_every_step(TransactionType.TRADE_STATUS, fault, rng, from_the_login=True)
    assert len(jobs) > (4 if trials.saboteur is Saboteur else 3)


@pytest.mark.full
@pytest.mark.parametrize("kind", [x for x in TransactionType if PROCEDURES[x].commit_probe])
def test_every_fault_at_every_step_from_a_lost_commit_to_the_end_of_its_probe(trials, kind):
    rng = random.Random(str(kind))
    for fault in FAULTS:
        jobs = trials.at_every_step(kind, fault, rng, after=lambda: [(is_commit, "after")])
        assert len(jobs) > 8
        for step in (lambda command: b"commit_probe" in command, is_rollback):
            script = [(is_commit, "before"), (step, fault)]
            assert trials.run(kind, "tuned-text", script, rng)


def test_an_unheard_of_answer_to_commit_is_settled_by_looking(trials):
    rng, script = random.Random(1), [(is_commit, "unheard of")]
    jobs = [trials.run(TransactionType.TRADE_RESULT, "tuned-binary", script, rng) for _ in range(8)]
    assert {job.status for job in jobs} == {JobStatus.DONE, JobStatus.BLOCKED}
