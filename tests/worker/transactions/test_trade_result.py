from datetime import date, timedelta
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shared.workload.statements import CANCELLATION_IDS
from shared.world import names
from shared.world.sizing import plan_world
from tests.support.worlds import load_world
from tests.worker.transactions.desk import Desk
from worker.transactions.requests import Settled, TradeResultRequest
from worker.transactions.statement import RowCheckFailed
from worker.transactions.trade_steps import close_lots

# Lots 7 and 9 were opened at the same moment, and after lot 8.
LOTS = (8, 1, 200, "20.00"), (9, 2, 100, "28.00"), (7, 2, 300, "22.00")
DUE = date(2030, 6, 2)


def lots(desk):
    pair = desk.account, desk.symbol
    held = desk.sql("SELECT h_t_id, h_qty FROM holding WHERE h_ca_id=%s AND h_s_symb=%s", *pair)
    summary = desk.sql(
        "SELECT hs_qty FROM holding_summary WHERE hs_ca_id=%s AND hs_s_symb=%s", *pair
    )
    assert summary == ([(sum(shares for _, shares in held),)] if held else [])
    return dict(held)


def lot_changes(desk, trade):
    rows = desk.sql(f"SELECT * FROM holding_history WHERE hh_t_id = {trade}")
    return {lot: (before, after) for lot, _, before, after in rows}


def totals(desk):
    [row] = desk.sql(
        "SELECT ca_bal, b_comm_total, b_num_trades FROM customer_account, broker "
        f"WHERE ca_id = {desk.account} AND b_id = {desk.broker}"
    )
    return row


def fill(desk, trade, price_cents):
    """How the account's balance, and the broker's commission and trades, moved."""
    before = totals(desk)
    assert desk.do(TradeResultRequest(trade, price_cents)) is Settled.FILLED
    assert not {sent.id for sent in desk.sent} & set(CANCELLATION_IDS)
    return [new - old for new, old in zip(totals(desk), before, strict=True)]


def test_a_cash_buy_opens_a_position_and_settles(desk):
    desk.hold()
    trade, placed = desk.place("TMB", 400), desk.clock.now
    now = desk.clock.now = placed + timedelta(seconds=1)
    # 400 at 24.31 cost 9,724.00; 0.32% of that is 31.1168; the charge is 4.50.
    amount, commission = Decimal("-9759.62"), Decimal("31.12")
    with desk.changing_only(
        *("trade", "trade_history", "holding", "holding_history", "holding_summary"),
        *("settlement", "cash_transaction", "customer_account", "broker"),
    ):
        assert fill(desk, trade, 2431) == [amount, commission, 1]
    assert desk.trips()[:4] == [
        {"trade"}, {"type", "account", "position"}, {"security", "tier"}, {"commission"}
    ]  # fmt: skip
    assert desk.sent[-1].id == "trade_result.f5.broker"
    assert desk.trade(trade, "t_st_id, t_dts, t_trade_price, t_comm, t_tax") == (
        ("CMPT", now, Decimal("24.31"), commission, 0)
    )
    assert desk.history(trade) == {"SBMT": placed, "CMPT": now}
    assert (lots(desk), lot_changes(desk, trade)) == ({trade: 400}, {trade: (0, 400)})
    assert desk.sql(f"SELECT h_dts, h_price FROM holding WHERE h_t_id = {trade}") == [
        (now, Decimal("24.31"))
    ]
    assert desk.sql(f"SELECT * FROM settlement WHERE se_t_id = {trade}") == [
        (trade, "Cash Account", DUE, amount)
    ]
    name = f"Market-Buy 400 shares of {names.security_name(desk.world.seed, desk.security)}"
    assert desk.sql(f"SELECT * FROM cash_transaction WHERE ct_t_id = {trade}") == [
        (trade, now, amount, name)
    ]


def test_a_margin_buy_adds_a_lot_and_moves_no_cash(desk):
    desk.hold(*LOTS)
    trade = desk.place("TMB", 100, is_margin=True)
    assert fill(desk, trade, 2000) == [0, Decimal("7.20"), 1]
    assert lots(desk) == {7: 300, 8: 200, 9: 100, trade: 100}
    assert desk.sql(f"SELECT * FROM settlement WHERE se_t_id = {trade}") == [
        (trade, "Margin", DUE, Decimal("-2011.70"))
    ]
    assert desk.sql(f"SELECT * FROM cash_transaction WHERE ct_t_id = {trade}") == []


# 400 at 25.01 bring 10,004.00, less 4.50 and a commission of 32.01: 9,967.49.
# Oldest first, the gain is 200 * 5.01 + 200 * 3.01 = 1,604.00, and 42.5% of that is 681.70.
# Newest first, it is 100 * -2.99 + 300 * 3.01 = 604.00, and the tax 256.70.
@pytest.mark.parametrize(
    ("is_lifo", "tax_status", "tax", "amount", "changes"),
    [
        (False, 1, "681.70", "9285.79", {8: (200, 0), 7: (300, 100)}),
        (False, 2, "681.70", "9967.49", {8: (200, 0), 7: (300, 100)}),
        (False, 0, "0", "9967.49", {8: (200, 0), 7: (300, 100)}),
        (True, 1, "256.70", "9710.79", {9: (100, 0), 7: (300, 0)}),
    ],
)
def test_a_covered_sale_closes_lots_in_order(desk, is_lifo, tax_status, tax, amount, changes):
    desk.hold(*LOTS)
    desk.tax(tax_status)
    trade = desk.place("TMS", 400, is_lifo=is_lifo)
    assert fill(desk, trade, 2501) == [Decimal(amount), Decimal("32.01"), 1]
    assert desk.trade(trade, "t_tax") == (Decimal(tax),)
    assert lot_changes(desk, trade) == changes
    assert lots(desk) == ({8: 200} if is_lifo else {7: 100, 9: 100})


def test_a_sale_of_the_whole_position_at_a_loss_is_filled_untaxed(desk):
    desk.hold((1, 1, 100, "29.00"), (2, 2, 100, "21.00"))
    desk.tax(1)
    trade = desk.place("TMS", 200)
    assert fill(desk, trade, 2000) == [Decimal("3981.10"), Decimal("14.40"), 1]
    assert lots(desk) == {}
    assert not desk.names() & {"tax", "tax_rate"}


@pytest.mark.parametrize("held", [(), ((1, 1, 100, 20), (2, 2, 299, 20)), ((1, 1, -500, 20),)])
def test_an_uncovered_sale_is_cancelled_whole(desk, held):
    desk.hold(*held)
    trade, placed = desk.place("TMS", 400), desk.clock.now
    rest = "t_tt_id, t_qty, t_bid_price, t_trade_price, t_comm, t_tax"
    ordered = desk.trade(trade, rest)
    now = desk.clock.now = placed + timedelta(seconds=1)
    with desk.changing_only("trade", "trade_history"):
        assert desk.do(TradeResultRequest(trade, 2500)) is Settled.CANCELLED
    *_, locked_lots, cancel, history = desk.sent
    assert locked_lots.id == "trade_result.f2.lots"
    assert locked_lots.sql.endswith("FOR UPDATE")
    assert (cancel.id, history.id) == CANCELLATION_IDS
    assert desk.trade(trade, f"t_st_id, t_dts, {rest}") == ("CNCL", now, *ordered)
    assert desk.history(trade) == {"SBMT": placed, "CNCL": now}


def test_a_buy_covers_a_short_before_it_opens_a_lot(desk):
    desk.hold((1, 1, -100, "28.00"))
    desk.tax(2)
    trade = desk.place("TMB", 400)
    fill(desk, trade, 2000)
    assert lot_changes(desk, trade) == {1: (-100, 0), trade: (0, 300)}
    assert lots(desk) == {trade: 300}
    assert desk.trade(trade, "t_tax") == (340,)


def test_a_trade_that_is_not_submitted_is_left_alone(desk):
    desk.hold()
    pending, cancelled, filled = desk.place("TLB"), desk.place("TMS"), desk.place("TMB")
    desk.do(TradeResultRequest(cancelled, 2500))
    fill(desk, filled, 2500)
    with desk.changing_only():
        for trade in (pending, cancelled, filled):
            assert desk.do(TradeResultRequest(trade, 2600)) is Settled.REPEATED
            assert desk.trips() == [{"trade"}]


def test_a_summary_that_disagrees_with_its_lots_is_an_error_and_no_cancellation(desk):
    desk.hold(*LOTS)
    trade = desk.place("TMS", 400)
    desk.sql("DELETE FROM holding WHERE h_t_id = 7")
    with pytest.raises(RowCheckFailed, match="do not add up"):
        desk.do(TradeResultRequest(trade, 2500))


@pytest.fixture
def desk_with_sales(sql_server):
    """In the smallest world each account has about one trade, so none is a sale."""
    endpoint, world = sql_server.new_database(), plan_world(16 * 2**20, seed=1)
    load_world(endpoint, world)
    with Desk(endpoint, world) as desk:
        yield desk


@pytest.mark.full
def test_settling_loaded_trades_again_gives_the_rows_that_the_generator_wrote(desk_with_sales):
    desk = desk_with_sales
    sales = desk.sql("SELECT t_ca_id, t_s_symb FROM trade WHERE t_tt_id IN ('TMS', 'TLS', 'TSL')")
    pairs = sorted(set(sales))
    assert len(pairs) >= 60
    trades = desk.sql(
        "SELECT t_dts, t_id, t_trade_price FROM trade WHERE (t_ca_id, t_s_symb) IN %s", pairs
    )
    ids = [trade for _, trade, _ in trades]
    taxed = desk.sql("SELECT DISTINCT t_lifo FROM trade WHERE t_tax > 0 AND t_id IN %s", ids)
    assert sorted(taxed) == [(0,), (1,)]
    with desk.changing_only("broker", "customer_account"):
        desk.sql("DELETE FROM holding_summary WHERE (hs_ca_id, hs_s_symb) IN %s", pairs)
        for undo in (
            "UPDATE trade SET t_st_id = 'SBMT', t_comm = 0, t_tax = 0 WHERE t_id",
            "DELETE FROM trade_history WHERE th_st_id = 'CMPT' AND th_t_id",
            "DELETE FROM holding WHERE h_t_id",
            "DELETE FROM holding_history WHERE hh_t_id",
            "DELETE FROM settlement WHERE se_t_id",
            "DELETE FROM cash_transaction WHERE ct_t_id",
        ):
            desk.sql(f"{undo} IN %s", ids)
        for completed, trade, price in sorted(trades):
            desk.clock.now = completed
            assert desk.do(TradeResultRequest(trade, int(price * 100))) is Settled.FILLED


@given(
    st.lists(st.tuples(st.integers(1, 9), st.integers(2000, 3000)), max_size=6),
    st.integers(1, 40),
    st.booleans(),
    st.sampled_from([1, -1]),
)
def test_closing_lots_agrees_with_closing_one_share_at_a_time(held, quantity, is_lifo, sign):
    lots = [(lot, sign * shares, price) for lot, (shares, price) in enumerate(held)]
    singles = [(lot, price) for lot, shares, price in lots for _ in range(abs(shares))]
    closed = (singles[::-1] if is_lifo else singles)[:quantity]
    changes, gain, left_over = close_lots(lots, -sign * quantity, 2500, is_lifo)
    assert [lot for lot, old, new in changes for _ in range(sign * (old - new))] == [
        lot for lot, _ in closed
    ]
    assert gain == sign * sum(2500 - price for _, price in closed)
    assert left_over == -sign * (quantity - len(closed))
