"""Market-Watch: how far a set of securities has moved since a day, in percent."""

from shared.world.customers import FEWEST_WATCHED, MOST_WATCHED
from worker.transactions.requests import MarketWatchRequest
from worker.transactions.statement import (
    INT,
    Clock,
    Statement,
    Transaction,
    between,
    exactly,
    require,
)

WATCHED = between(FEWEST_WATCHED, MOST_WATCHED)


def _change(name: str, *, securities: str, where: str) -> Statement:
    # A total has a row whatever is missing, so the row check counts the securities instead.
    return Statement(
        f"market_watch.f1.{name}",
        expect=exactly(1),
        reads=[INT, INT],
        sql=f"""
        SELECT STRAIGHT_JOIN COUNT(*), COUNT(lt_price + dm_close), IFNULL(
            100 * SUM(s_num_out * lt_price) / NULLIF(SUM(s_num_out * dm_close), 0) - 100, 0)
        FROM {securities}
        LEFT JOIN last_trade ON lt_s_symb = s_symb
        LEFT JOIN daily_market ON dm_date = {{day:date}} AND dm_s_symb = s_symb
        WHERE {where}""",
    )


WATCH_LIST = _change(
    "watch_list",
    securities="watch_list JOIN watch_item ON wi_wl_id = wl_id JOIN security ON s_symb = wi_s_symb",
    where="wl_c_id = {customer:int}",
)
HOLDINGS = _change(
    "holdings",
    securities="holding_summary JOIN security ON s_symb = hs_s_symb",
    where="hs_ca_id = {account:int}",
)
INDUSTRY = _change(
    "industry",
    securities="industry JOIN company ON co_in_id = in_id JOIN security ON s_co_id = co_id",
    where="in_name = {industry:text} AND co_id BETWEEN {first_company:int} AND {last_company:int}",
)


def market_watch(request: MarketWatchRequest, _clock: Clock) -> Transaction[None]:
    if request.customer_id is not None:
        call, fewest = WATCH_LIST(request.day, request.customer_id), WATCHED.start
    elif request.account_id is not None:
        call, fewest = HOLDINGS(request.day, request.account_id), 0
    else:
        companies = request.first_company_id, request.last_company_id
        call, fewest = INDUSTRY(request.day, request.industry, *companies), 1
    [[(securities, priced)]] = yield (call,)
    require(priced == securities, "a security lacks its last trade or that day's close")
    require(securities >= fewest, "the watch list or the industry lacks securities")
