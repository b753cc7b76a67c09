"""Trade-Status: an account's latest trades, and who looks after it."""

from worker.transactions.requests import TradeStatusRequest
from worker.transactions.statement import Clock, Statement, Transaction, between, exactly, require

LATEST_TRADES = 50

# Outer joins let every planner stop at the limit before it joins.
TRADES = Statement(
    "trade_status.f1.trades",
    expect=between(0, LATEST_TRADES),
    sql=f"""
    SELECT t_id, t_dts, st_name, tt_name, t_s_symb, t_qty, t_exec_name, t_chrg, s_name, ex_name
    FROM trade FORCE INDEX (i_t_ca_id_dts)
    LEFT JOIN status_type ON st_id = t_st_id
    LEFT JOIN trade_type ON tt_id = t_tt_id
    LEFT JOIN security ON s_symb = t_s_symb
    LEFT JOIN exchange ON ex_id = s_ex_id
    WHERE t_ca_id = {{account:int}} ORDER BY t_dts DESC LIMIT {LATEST_TRADES}""",
)
NAMES = Statement(
    "trade_status.f1.names",
    expect=exactly(1),
    sql="""
    SELECT c_l_name, c_f_name, b_name FROM customer_account
    JOIN customer ON c_id = ca_c_id
    JOIN broker ON b_id = ca_b_id
    WHERE ca_id = {account:int}""",
)


def trade_status(request: TradeStatusRequest, _clock: Clock) -> Transaction[None]:
    trades, _ = yield TRADES(request.account_id), NAMES(request.account_id)
    require(trades >= min(request.fewest_trades, LATEST_TRADES), "the account lacks trades")
