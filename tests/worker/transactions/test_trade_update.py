import pytest

from tests.support.marks import on_every_server
from worker.transactions.requests import TradeUpdateRequest

pytestmark = on_every_server


def with_middle_initial(name):
    first, last = name.split(" ")
    return f"{first} X {last}"


@pytest.mark.parametrize(
    ("frame", "table", "key", "text", "corrected"),
    [
        (1, "trade", "t_id", "t_exec_name", with_middle_initial),
        (
            2,
            "settlement",
            "se_t_id",
            "se_cash_type",
            {"Cash Account": "Cash", "Margin": "Margin Account"}.get,
        ),
        (
            3,
            "cash_transaction",
            "ct_t_id",
            "ct_name",
            lambda name: name.replace("shares", "Shares"),
        ),
    ],
)
def test_an_update_corrects_its_trades_and_the_next_undoes_it(
    desk, frame, table, key, text, corrected
):
    request = desk.selection(TradeUpdateRequest, frame)
    if frame == 2:
        request.account_id = desk.value(
            "SELECT t_ca_id FROM trade GROUP BY t_ca_id HAVING COUNT(DISTINCT t_is_cash) = 2 "
            "AND COUNT(*) <= 20 ORDER BY t_ca_id LIMIT 1"
        )
    chosen = {2: f"t_ca_id = {request.account_id}", 3: f"t_s_symb = '{desk.symbol}'"}.get(frame)
    found = chosen and desk.sql(f"SELECT t_dts, t_id FROM trade WHERE {chosen}")
    trades = [trade for _, trade in sorted(found)[:20]] if chosen else request.trade_ids

    def texts():
        return dict(desk.sql(f"SELECT {key}, {text} FROM {table}"))

    before = texts()
    with desk.changing_only(table):
        desk.do(request)
    assert len(desk.trips()) == 3
    assert texts() == before | {t: corrected(before[t]) for t in trades if t in before}
    desk.do(request)
    assert texts() == before


def test_trades_given_by_id_are_locked_in_ascending_order(desk):
    request = desk.selection(TradeUpdateRequest, 1)
    desk.do(request)
    locked = [int(sent.sql.split()[-3]) for sent in desk.sent if sent.trip == 1]
    assert locked == sorted(request.trade_ids) != request.trade_ids
