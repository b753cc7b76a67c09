"""What a server really receives under each profile, by its general log and its trade rows."""

import math
import re
import uuid
from collections import Counter, defaultdict, deque

import pytest

from shared.db.connections import connect
from shared.db.queries import query
from shared.workload.deck import STANDARD_MIX
from shared.workload.transaction_types import TransactionType
from shared.workload.zipf import seeded_ranking
from shared.world.customers import FIRST_ID
from shared.world.securities import symbol
from shared.world.sizing import plan_world
from tests.shared.workload.support import plan_for
from tests.support.cli import Tipoc
from tests.support.fleets import OPEN_ENDED, journal_of, newest_run, running, settings
from tests.support.servers import SqlServer, url_of
from tests.worker.emulators.lineage.support import consume, of
from worker.emulators.lineage import Lineage

pytestmark = pytest.mark.full

WORLD = plan_world(100 * 2**20, 1)  # In a smaller one, most sales find no position.
SCENARIO = """
size = "100M"
pressure = { warmup = 0, concurrency = 3 }
fleet.local_workers = 3
"""
SHARE = 0.7
FEWEST_ORDERS = 100
LOG_ENTRY = re.compile(r"(\d+) (?:Query|Execute)\t(.*)")
STATEMENTS = {
    "status": re.compile(r"SELECT c_l_name, c_f_name, b_name .* ca_id = (\d+)"),
    "order": re.compile(r"SELECT ca_b_id, ca_c_id, ca_tax_st, ca_name .* ca_id = (\d+)"),
    "detail": re.compile(r"SELECT co_id, s_name, co_name, .* s_symb = '(\w+)'"),
}


@pytest.fixture(scope="module")
def tipoc(tmp_path_factory):
    folder = tmp_path_factory.mktemp("profiles")
    with SqlServer(folder / "server") as server:
        endpoint = server.unused_database()
        tipoc = Tipoc(folder, f'{SCENARIO}target.url = "{url_of(endpoint)}"')
        tipoc.endpoint = endpoint
        tipoc.passes("init")
        tipoc.passes("prepare")
        yield tipoc


def logged_run(tipoc, *arguments):
    """The receipt and general log of a run that is long enough to place FEWEST_ORDERS."""
    log = tipoc.folder / f"{uuid.uuid4().hex}.log"
    with connect(tipoc.endpoint) as connection:
        query(connection, "SET GLOBAL general_log_file = %s, general_log = ON", [str(log)])
        with running(tipoc, "run", *arguments, *settings(pressure__duration=OPEN_ENDED)) as stage:
            stage.until_second(2)
            stage.until_measured("trade_order", FEWEST_ORDERS)
            receipt = stage.finish().receipt()
        query(connection, "SET GLOBAL general_log = OFF")
    return receipt, log


class Received:
    """Runs a profile, and checks what must hold under any."""

    def __init__(self, tipoc, name, **hotspot):
        keys = {f"pressure__hotspot__{key}": value for key, value in hotspot.items()}
        receipt, log = logged_run(tipoc, *settings(pressure__workload_profile=name, **keys))
        with connect(tipoc.endpoint) as connection:
            self.orders = query(
                connection,
                """SELECT t_ca_id, t_s_symb, t_tt_id, t_qty,
                    (SELECT TIMESTAMPDIFF(MICROSECOND, '1970-01-01', MIN(th_dts)) / 1e6 - %s
                    FROM trade_history WHERE th_t_id = t_id)
                FROM trade WHERE t_id >= %s""",
                [
                    receipt["temporal_closeout"]["origin_ms"] / 1000,
                    receipt["leases"]["first_trade_id"],
                ],
            )
            accounts = query(connection, "SELECT ca_id, ca_c_id, ca_b_id FROM customer_account")
        self.owner = {str(account): owner for account, owner, _ in accounts}
        self.broker = {str(account): str(broker) for account, _, broker in accounts}
        self.statements = [
            (kind, entry[1], found[1])
            for entry in LOG_ENTRY.finditer(log.read_text(errors="replace"))
            for kind, pattern in STATEMENTS.items()
            if (found := pattern.search(entry[2])) and "EXPLAIN" not in entry[2]
        ]
        self.hot = set(receipt["workload_profile"]["hot_set"])
        assert {check["passed"] for check in receipt["audit"]} == {True}
        cancelled = receipt["temporal_closeout"]["facts"]["results_cancelled"]["high"]
        assert cancelled < 0.15 * len(self.orders)
        assert all(worker["tokens"] for worker in receipt["workers"])
        if name != "market-burst":
            self._is_what_one_worker_would_send(newest_run(tipoc), plan_for(name, WORLD, **hotspot))

    def _is_what_one_worker_would_send(self, run, plan):
        alone = Lineage(WORLD, plan, STANDARD_MIX)
        spans = sorted(
            (entry["start"], entry["start"] + entry["used"])
            for entry in journal_of(run)
            if entry["event"] == "lease_finished" and entry["kind"] == "ce_tokens"
        )
        dealt = consume(alone, [token for span in spans for token in range(*span)])
        assert Counter(order[:4] for order in self.orders) == Counter(
            (order.account_id, alone.symbol(order.security), order.trade_type, order.quantity)
            for order in of(TransactionType.TRADE_ORDER, dealt)
            if not order.rolls_back
        )
        statuses = [str(request.account_id) for request in of(TransactionType.TRADE_STATUS, dealt)]
        assert Counter(self.picks("status")) == Counter(statuses)
        details = [request.symbol for request in of(TransactionType.SECURITY_DETAIL, dealt)]
        assert Counter(self.picks("detail")) == Counter(details)

    def picks(self, kind):
        return [value for own, _, value in self.statements if own == kind]


def assert_share(hits, declared):
    """Within four standard errors, and two more for rare hits."""
    hits = list(hits)
    count = len(hits)
    assert count >= 20
    assert abs(sum(hits) - declared * count) <= 4 * math.sqrt(count * declared * (1 - declared)) + 2


def test_canonical_has_no_hotspot(tipoc):
    received = Received(tipoc, "canonical")
    for kind in STATEMENTS:
        picks = received.picks(kind)
        assert max(Counter(picks).values()) < 5 + 0.02 * len(picks)


def test_hot_symbol(tipoc):
    received = Received(tipoc, "hot-symbol", size=5, share=SHARE)
    assert len(received.hot) == 5
    assert_share((order[1] in received.hot for order in received.orders), SHARE)
    assert_share((pick in received.hot for pick in received.picks("detail")), SHARE)


def test_hot_account(tipoc):
    received = Received(tipoc, "hot-account", size=5, share=SHARE)
    assert_share((str(order[0]) in received.hot for order in received.orders), SHARE)
    assert_share((pick in received.hot for pick in received.picks("status")), SHARE)


def test_hot_broker(tipoc):
    received = Received(tipoc, "hot-broker", size=1, share=SHARE)
    for kind in ("order", "status"):
        assert_share(
            (received.broker[pick] in received.hot for pick in received.picks(kind)), SHARE
        )


def test_hot_trade_status(tipoc):
    received = Received(tipoc, "hot-trade-status", size=3, share=SHARE)
    # Each worker has one session, which therefore takes its tokens in their order.
    latest, hits = defaultdict(lambda: deque(maxlen=3)), []
    for kind, session, account in received.statements:
        if kind == "order":
            latest[session].append(account)
        elif kind == "status" and len(latest[session]) == 3:
            hits.append(account in latest[session])
    assert_share(hits, SHARE)


def test_market_burst(tipoc):
    received = Received(tipoc, "market-burst", size=5, share=SHARE, burst_every=2, burst_for=1)
    # An order is stamped a little after its token was taken, so each spell's start is left out.
    phases = [(order[4] % 2, order[1] in received.hot) for order in received.orders]
    assert_share((hot for at_s, hot in phases if 0.2 < at_s < 1), SHARE)
    assert_share((hot for at_s, hot in phases if at_s > 1.2), 5 / WORLD.securities)


def test_zipf_skew(tipoc):
    received = Received(tipoc, "zipf-skew", theta=1.2)
    symbols = [symbol(index, WORLD.securities) for index in range(WORLD.securities)]
    owners = [received.owner[pick] for pick in received.picks("status")]
    customers = range(FIRST_ID, FIRST_ID + WORLD.customers)
    for picks, entities in ((received.picks("detail"), symbols), (owners, customers)):
        count, stride, first, _ = seeded_ranking(len(entities), WORLD.seed)
        weights = [rank**-1.2 for rank in range(1, count + 1)]
        for top in (1, 10, 100):
            popular = {entities[(first + rank * stride) % count] for rank in range(top)}
            assert_share((pick in popular for pick in picks), sum(weights[:top]) / sum(weights))
