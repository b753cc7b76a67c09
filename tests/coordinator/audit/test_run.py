import pytest

from coordinator.audit.catalog import RUN_CHECK_NAMES
from coordinator.audit.history import history_evidence
from coordinator.audit.run import audit_run
from coordinator.audit.snapshot import take_snapshot
from coordinator.audit.tallies import TALLY_CHECKS
from shared.db.queries import query
from shared.workload.counters import Bound, WorkloadCounter
from tests.coordinator.audit.spoils import (
    DONE,
    IN_BOTH,
    STRAY_TRADE,
    Spoil,
    dangling_in,
    detail_of_failed,
    failures,
    request,
    spoiled,
)
from tests.coordinator.audit.trading import Trading
from tests.support.drive import Driver, ms_of
from tests.support.worlds import small_world

SPOILS = [
    *dangling_in("customer_taxrate", "watch_item"),
    Spoil("row_counts_unchanged", "financial", names="table=financial"),
    Spoil("trades_finished", "trade", {"t_st_id": "'SBMT'"}),
    Spoil(
        "trades_within_grants", "trade", {"t_id": STRAY_TRADE}, names=str(STRAY_TRADE), adds=True
    ),
    request("no_request_left"),
    Spoil("account_cash", "customer_account", {"ca_bal": "ca_bal + 0.01"}, names="ca_id={ca_id}"),
    Spoil("account_cash", "cash_transaction", {"ct_amt": "ct_amt + 0.01"}, names="ca_id={t_ca_id}"),
    Spoil("account_shares", "holding_summary", {"hs_qty": "hs_qty + 1"}, names="ca_id={t_ca_id}"),
    Spoil("account_shares", "trade", {"t_qty": "t_qty + 1"}, DONE, names="ca_id={t_ca_id}"),
    *(
        Spoil("lot_changed_in_position", "trade", moved, f"{DONE} AND t_tt_id = 'TMS'")
        for moved in (
            {"t_s_symb": "(SELECT MAX(s_symb) FROM security)"},
            {"t_ca_id": "(SELECT MAX(ca_id) FROM customer_account)"},
        )
    ),
    # A tally names no row, so these only have to fail.
    Spoil("orders_stored", "trade", names=""),
    Spoil("order_ids", "trade", {"t_id": "t_id - MOD(t_id, 23)"}, "MOD(t_id, 23) = 1", names=""),
    Spoil("order_sides", "trade", {"t_tt_id": "'TMS'"}, "t_tt_id = 'TMB'", names=""),
    Spoil("fills_credited_to_brokers", "broker", {"b_num_trades": "b_num_trades + 1"}, names=""),
    Spoil("ticker_volume", "last_trade", {"lt_vol": "lt_vol + 1"}, names=""),
]
MISCOUNTS = [
    (WorkloadCounter.ORDERS_COMMITTED, 1, {"orders_stored"}),
    (WorkloadCounter.ORDER_ID_TOTAL, -1, {"order_ids"}),
    (WorkloadCounter.SELL_ORDERS, 1, {"order_sides"}),
    (WorkloadCounter.BUY_QUANTITY, 1, {"buy_quantity"}),
    (WorkloadCounter.SELL_QUANTITY, -1, {"sell_quantity"}),
    (WorkloadCounter.RESULTS_FILLED, 1, {"fills_stored", "fills_credited_to_brokers"}),
    (WorkloadCounter.SELLS_FILLED, 1, {"sell_fills_stored"}),
    (WorkloadCounter.RESULTS_CANCELLED, 1, {"cancellations_stored"}),
    (
        WorkloadCounter.CLEANUP_CANCELLED,
        None,
        {"cancellations_stored", "buys_cancelled_by_cleanup"},
    ),
    (WorkloadCounter.TICKER_QUANTITY, 1, {"ticker_volume"}),
    (WorkloadCounter.FEEDS_SENT, 1, {"feed_rate"}),
    (WorkloadCounter.FEEDS_COMMITTED, 1, {"feeds_committed"}),
]


class Window:
    """Real transactions in two blocks of ids, and their audit."""

    def __init__(self, target, driver):
        self.target, self.snapshot = target, take_snapshot(target, small_world())
        first = self.snapshot.last_trade_id + 50
        self.ranges = [(first, first + 120), (first + 10**6, first + 10**6 + 80)]
        self.trading = Trading(driver, small_world(), self.ranges).run()

    def audit(self, **changes):
        arguments = {
            "snapshot": self.snapshot,
            "trade_ranges": self.ranges[::-1],
            "counters": self.trading.counters,
            "first_trade_id": self.trading.first_trade_id,
            "tickers": 1,
        }
        return audit_run(self.target, small_world(), **arguments | changes)[0]


@pytest.fixture(scope="module")
def window(target):
    """The second on its world, which has therefore evolved."""
    with Driver(target.topology.writers[0]) as driver:
        assert failures(Window(target, driver).audit()) == {}
        return Window(target, driver)


def test_a_clean_run_on_an_evolved_world_passes(window):
    results = window.audit()
    assert failures(results) == {}
    assert tuple(result.name for result in results) == RUN_CHECK_NAMES
    assert all(window.trading.counts[fact] for fact, _, _ in MISCOUNTS)


def test_every_check_has_a_case_that_breaks_it():
    by_tally = {name for _, _, names in MISCOUNTS for name in names}
    assert by_tally == {check.name for check in TALLY_CHECKS}
    assert sorted(by_tally | {spoil.check for spoil in IN_BOTH + SPOILS}) == sorted(RUN_CHECK_NAMES)


@pytest.mark.parametrize(
    "spoil", [*SPOILS, *(pytest.param(spoil, marks=pytest.mark.full) for spoil in IN_BOTH)], ids=str
)
def test_a_spoiled_row_is_named(window, connection, spoil):
    with spoiled(connection, spoil, window.trading.first_trade_id) as row:
        assert row in detail_of_failed(window.audit(), spoil.check)


@pytest.mark.parametrize(("fact", "error", "checks"), MISCOUNTS, ids=[m[0] for m in MISCOUNTS])
def test_a_wrong_or_absent_tally_fails_just_its_checks(window, fact, error, checks):
    counters = window.trading.counters
    count = counters.pop(fact)
    if error:
        counters[fact] = count + Bound.exactly(error)
    assert failures(window.audit(counters=counters)).keys() == checks


def test_lost_tallies_loosen_no_check_within_the_database(window, connection):
    floors = {fact: Bound(count // 2, None) for fact, count in window.trading.counts.items()}
    assert failures(window.audit(counters=floors)) == {}
    with spoiled(connection, Spoil("", "settlement"), window.trading.first_trade_id):
        assert failures(window.audit(counters=floors)).keys() == {"settlement_if_completed"}


def test_trades_in_a_block_that_was_never_granted_are_named(window):
    found = failures(window.audit(trade_ranges=window.ranges[1:]))
    assert found.keys() == {"trades_within_grants"}


def test_an_older_lot_that_the_run_touched_is_checked(window, connection):
    first = window.trading.first_trade_id
    closed = f"t_id < {first} AND hh_h_t_id = t_id AND t_id IN ({{}})".format(
        f"SELECT hh_h_t_id FROM holding_history WHERE hh_t_id >= {first}"
    )
    spoil = Spoil("", "holding_history", {"hh_after_qty": "hh_after_qty + 1"}, closed)
    with spoiled(connection, spoil) as row:
        assert row in detail_of_failed(window.audit(), "lot_history_totals_lot")


def test_a_large_world_shares_totals_between_accounts(target, connection, monkeypatch):
    monkeypatch.setattr("coordinator.audit.snapshot.MOST_ACCOUNT_TOTALS", 100)
    snapshot = take_snapshot(target, small_world())
    assert max(map(len, snapshot.amounts.values())) <= 101
    spoil = Spoil("", "customer_account", {"ca_bal": "ca_bal + 1"}, names="{ca_id}")
    with spoiled(connection, spoil) as account:
        found = failures(audit_run(target, small_world(), snapshot, [], {}, 0, tickers=0)[0])
    first = int(account) // 100 * 100
    assert found.keys() == {"account_cash"}
    assert f"ca_id={first}..{first + 99}" in found["account_cash"]


@pytest.mark.parametrize("any_server", ["mariadb"], indirect=True)  # It counts rows by table.
def test_the_audit_of_a_run_reads_few_of_the_loaded_trades(window):
    with window.target.connect() as connection:
        query(connection, "SET GLOBAL userstat = 1")
        query(connection, "FLUSH TABLE_STATISTICS")
        window.audit()
        history_evidence(window.target, window.ranges)
        read = dict(
            query(
                connection,
                "SELECT table_name, rows_read FROM information_schema.table_statistics"
                " WHERE table_schema = DATABASE()",
            )
        )
        query(connection, "SET GLOBAL userstat = 0")
    for table in ("trade", "trade_history", "settlement", "cash_transaction", "holding_history"):
        assert 0 < read[table] < small_world().loaded_trades / 2, table


def test_history_shows_each_path_and_its_times(window, connection):
    counts, first = window.trading.counts, window.trading.first_trade_id
    evidence = history_evidence(window.target, window.ranges)
    paths = evidence.paths
    assert paths.keys() == {"SBMT>CMPT", "SBMT>CNCL", "PNDG>SBMT>CMPT", "PNDG>SBMT>CNCL"}
    assert paths["SBMT>CMPT"] + paths["PNDG>SBMT>CMPT"] == counts[WorkloadCounter.RESULTS_FILLED]
    assert (evidence.trades, evidence.out_of_order) == (
        counts[WorkloadCounter.ORDERS_COMMITTED],
        0,
    )
    stamps = query(connection, f"SELECT th_dts FROM trade_history WHERE th_t_id >= {first}")
    times = [ms_of(stamp) for (stamp,) in stamps]
    assert (evidence.first_ms, evidence.last_ms) == (min(times), max(times))
    assert 0 < evidence.cancelled_buys.count <= counts[WorkloadCounter.CLEANUP_CANCELLED]
    assert min(times) < evidence.cancelled_buys.first_ms <= max(times)

    late = {"th_dts": "t_dts + INTERVAL '1' SECOND"}
    with spoiled(connection, Spoil("", "trade_history", late, "th_st_id = 'SBMT'"), first):
        assert history_evidence(window.target, window.ranges).out_of_order == 1


def test_history_of_no_trades_has_no_times(target):
    evidence = history_evidence(target, [(STRAY_TRADE, STRAY_TRADE + 10)])
    assert (evidence.trades, evidence.first_ms, evidence.last_ms) == (0, None, None)
