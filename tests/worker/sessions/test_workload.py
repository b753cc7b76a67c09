"""The real transactions, over every transport and statement form."""

import pytest

from shared.db.connections import connect
from shared.db.queries import query
from shared.db.session_settings import PREPARED_PER_SESSION
from shared.workload.orders import Order
from shared.workload.statements import STATEMENT_IDS
from shared.workload.transaction_types import DM_ROTATION, TransactionType
from tests.support.drive import checksums
from tests.support.marks import EVERY_SERVER, on_every_server
from tests.support.sessions import Rig, kind_of
from tests.support.statements import STATEMENTS
from tests.support.worlds import load_world, small_world
from tests.worker.emulators.lineage.support import lineage_for
from tests.worker.sessions.bank import FORMS
from worker.sessions.engine import Job, JobStatus
from worker.transactions.catalog import PROCEDURES
from worker.transactions.requests import (
    MarketFeedRequest,
    SweepRequest,
    TickerEntry,
    TradeCleanupRequest,
    TradeResultRequest,
)
from worker.transactions.trade_cleanup import SWEEP

TOKENS = 890
pytestmark = pytest.mark.usefixtures("marks_alone")


class CountingClock:
    """Gives each run the same row times."""

    def __init__(self):
        self.ms = 1_900_000_000_000

    def elapsed_s(self):
        return 0.0

    def now_ms(self):
        self.ms += 7
        return self.ms


def play(rig, world):
    """A deck of tokens, the market's answer, and closeout."""
    lineage = lineage_for("canonical", world)
    first_id = world.last_loaded_trade_id + 1

    def run(kind, requests):
        return rig.run_all(Job(PROCEDURES[kind], request) for request in requests)

    for token in range(TOKENS):
        kind, request = lineage.request(token, 0.0)
        if kind is TransactionType.TRADE_ORDER:
            request.trade_id = first_id + token
        rig.waiting.append(Job(PROCEDURES[kind], request))
    rig.drain()
    orders = [job.outcome for job in rig.ended if isinstance(job.outcome, Order)]
    entries = [TickerEntry(o.security, lineage.symbol(o.security), 2500, 100) for o in orders]
    feeds = run(
        TransactionType.MARKET_FEED, (MarketFeedRequest(entries[n : n + 20]) for n in (0, 20, 40))
    )
    due = [order for order in orders if not order.waits]
    due += [order for feed in feeds for order in feed.outcome]
    run(
        TransactionType.TRADE_RESULT,
        (TradeResultRequest(order.trade_id, 2950) for order in due[3:]),
    )
    run(TransactionType.DATA_MAINTENANCE, map(lineage.maintenance, range(DM_ROTATION)))
    rig.run(Job(SWEEP, SweepRequest(first_id, first_id + TOKENS)))
    run(TransactionType.TRADE_CLEANUP, [TradeCleanupRequest(first_id, first_id + TOKENS)])


def observe(server, **options):
    endpoint = server.new_database()
    load_world(endpoint)
    with Rig([endpoint], kind_of(endpoint), clock=CountingClock(), **options) as rig:
        play(rig, small_world())
    with connect(endpoint) as connection:
        tables = checksums(connection)
    with connect(server.endpoint) as connection:
        query(connection, f"DROP DATABASE {endpoint.database}")
    assert [job.problem for job in rig.ended if job.status is not JobStatus.DONE] == []
    assert rig.engine.reconnects == 0, "a trip was given up"
    return {
        "tables": tables,
        "counts": rig.engine.statement_counts(),
        "jobs": [(job.outcome, job.statements) for job in rig.ended],
    }


@pytest.fixture(scope="module")
def oracle(sql_server):
    return observe(sql_server, **FORMS["plain-text"])


@pytest.mark.parametrize(
    ("form", "batch"),
    [
        ("tuned-binary", True),
        pytest.param("tuned-text", True, marks=pytest.mark.full),
        pytest.param("plain-prepared", True, marks=pytest.mark.full),
        pytest.param("tuned-binary", False, marks=pytest.mark.full),
    ],
)
@on_every_server
def test_the_same_requests_leave_the_same_database_and_counts(sql_server, oracle, form, batch):
    observed = observe(sql_server, batch_statements=batch, **FORMS[form])
    for part in oracle:
        assert observed[part] == oracle[part]
    executions = [count for count, _ in observed["counts"].values()]
    assert sum(executions) == sum(statements for _, statements in observed["jobs"])
    assert sum(map(bool, executions)) > 115


@pytest.mark.full
@pytest.mark.parametrize("secure", EVERY_SERVER, indirect=True)
def test_the_tuned_transport_does_the_same_over_tls(secure):
    assert observe(secure, **FORMS["tuned-binary"]) == observe(secure, **FORMS["plain-text"])


def test_the_preflight_allows_for_all_that_a_session_prepares():
    assert sum(statement.id in STATEMENT_IDS for statement in STATEMENTS) <= PREPARED_PER_SESSION
