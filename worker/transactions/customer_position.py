"""Customer-Position: what a customer's accounts are worth, and what one of them did lately."""

from worker.transactions.requests import CustomerPositionRequest
from worker.transactions.statement import (
    INT,
    Clock,
    Statement,
    Transaction,
    between,
    exactly,
    require,
)

RECENT_TRADES = 10

BY_TAX_ID = Statement(
    "customer_position.f1.by_tax_id",
    expect=exactly(1),
    reads=[INT],
    sql="SELECT c_id FROM customer WHERE c_tax_id = {tax_id:text}",
)
CUSTOMER = Statement(
    "customer_position.f1.customer",
    expect=exactly(1),
    sql="""
    SELECT c_st_id, c_l_name, c_f_name, c_m_name, c_gndr, c_tier, c_dob, c_ad_id,
        c_ctry_1, c_area_1, c_local_1, c_ext_1, c_ctry_2, c_area_2, c_local_2, c_ext_2,
        c_ctry_3, c_area_3, c_local_3, c_ext_3, c_email_1, c_email_2
    FROM customer WHERE c_id = {customer:int}""",
)
ACCOUNTS = Statement(
    "customer_position.f1.accounts",
    expect=between(1, 10),
    reads=[INT],
    sql="""
    SELECT ca_id, ca_bal, IFNULL(SUM(hs_qty * lt_price), 0) AS assets
    FROM customer_account
    LEFT JOIN holding_summary ON hs_ca_id = ca_id
    LEFT JOIN last_trade ON lt_s_symb = hs_s_symb
    WHERE ca_c_id = {customer:int}
    GROUP BY ca_id, ca_bal ORDER BY assets, ca_id LIMIT 10""",
)
HISTORY = Statement(
    "customer_position.f2.history",
    expect=between(0, 30),
    sql=f"""
    SELECT STRAIGHT_JOIN t_id, t_s_symb, t_qty, st_name, th_dts
    FROM (
        SELECT t_id, t_s_symb, t_qty FROM trade FORCE INDEX (i_t_ca_id_dts)
        WHERE t_ca_id = {{account:int}} ORDER BY t_dts DESC LIMIT {RECENT_TRADES}
    ) AS recent
    JOIN trade_history ON th_t_id = t_id
    JOIN status_type ON st_id = th_st_id
    ORDER BY th_dts DESC LIMIT 30""",
)


def customer_position(request: CustomerPositionRequest, _clock: Clock) -> Transaction[None]:
    # Frame 1: the customer and the accounts.
    customer = request.customer_id
    if request.tax_id is not None:
        [[(customer,)]] = yield (BY_TAX_ID(request.tax_id),)
    _, accounts = yield CUSTOMER(customer), ACCOUNTS(customer)

    # Frame 2: the history of one account's latest trades.
    if request.history_index is not None:
        require(request.history_index < len(accounts), "the customer lacks an account")
        (account,) = accounts[request.history_index]
        (events,) = yield (HISTORY(account),)
        require(events >= min(request.fewest_trades, RECENT_TRADES), "the account lacks history")
