"""A large world's accounts and securities have thousands of trades. No search reads them all."""

from attrs import evolve

from shared.world.calendar import trade_time_ms
from worker.transactions import requests as rq

MOST_READS = 400
READS = """
    SHOW SESSION STATUS
    WHERE variable_name LIKE 'Handler_read%' OR variable_name = 'Handler_icp_attempts'"""


def test_a_search_for_trades_stops_at_its_limit(desk):
    def reads():
        return sum(int(count) for _, count in desk.sql(READS))

    moved = f"t_ca_id = {desk.account}, t_s_symb = '{desk.symbol}'"
    desk.sql(f"UPDATE trade SET {moved} WHERE t_id % 3 = 0")
    assert desk.value(f"SELECT COUNT(*) FROM trade WHERE t_ca_id = {desk.account}") > 4 * MOST_READS
    accounts = desk.value(f"SELECT COUNT(*) FROM customer_account WHERE ca_c_id = {desk.customer}")
    midway = trade_time_ms(desk.world.trading_ms // 2)
    frames = {rq.TradeLookupRequest: (2, 3, 4), rq.TradeUpdateRequest: (2, 3)}
    for request in (
        rq.TradeStatusRequest(desk.account),
        *(rq.CustomerPositionRequest(desk.customer, None, index) for index in range(accounts)),
        *(evolve(desk.selection(k, f), start_ms=midway) for k in frames for f in frames[k]),
    ):
        before = reads()
        desk.do(request)
        assert 0 < reads() - before < MOST_READS, request
