"""Security-Detail: everything known about a security and its company."""

from shared.world.securities import NEWS_PER_COMPANY, QUARTERS, RIVALS_PER_COMPANY
from worker.transactions.requests import SecurityDetailRequest
from worker.transactions.statement import (
    INT,
    Clock,
    Statement,
    Transaction,
    between,
    exactly,
    require,
)

PROFILE = Statement(
    "security_detail.f1.profile",
    expect=exactly(1),
    reads=[INT],
    sql="""
    SELECT co_id, s_name, co_name, co_sp_rate, co_ceo, co_desc, co_open_date, co_st_id,
        ca.ad_line1, ca.ad_line2, cz.zc_town, cz.zc_div, ca.ad_zc_code, ca.ad_ctry,
        s_num_out, s_start_date, s_exch_date, s_pe, s_52wk_high, s_52wk_high_date,
        s_52wk_low, s_52wk_low_date, s_dividend, s_yield,
        ea.ad_line1, ea.ad_line2, ez.zc_town, ez.zc_div, ea.ad_zc_code, ea.ad_ctry,
        ex_close, ex_desc, ex_name, ex_num_symb, ex_open
    FROM security
    JOIN company ON co_id = s_co_id
    JOIN address AS ca ON ca.ad_id = co_ad_id
    JOIN zip_code AS cz ON cz.zc_code = ca.ad_zc_code
    JOIN exchange ON ex_id = s_ex_id
    JOIN address AS ea ON ea.ad_id = ex_ad_id
    JOIN zip_code AS ez ON ez.zc_code = ea.ad_zc_code
    WHERE s_symb = {symbol:text}""",
)
DAILY = Statement(
    "security_detail.f1.daily",
    expect=between(5, 20),
    sql="""
    SELECT dm_date, dm_close, dm_high, dm_low, dm_vol
    FROM daily_market FORCE INDEX (i_dm_s_symb_date)
    WHERE dm_s_symb = {symbol:text} AND dm_date >= {start:date}
    ORDER BY dm_date LIMIT {days:int}""",
)
LAST_TRADE = Statement(
    "security_detail.f1.last_trade",
    expect=exactly(1),
    sql="SELECT lt_price, lt_open_price, lt_vol FROM last_trade WHERE lt_s_symb = {symbol:text}",
)
COMPETITORS = Statement(
    "security_detail.f1.competitors",
    expect=exactly(RIVALS_PER_COMPANY),
    sql="""
    SELECT STRAIGHT_JOIN co_name, in_name FROM company_competitor
    JOIN company ON co_id = cp_comp_co_id
    JOIN industry ON in_id = cp_in_id
    WHERE cp_co_id = {company:int} LIMIT 3""",
)
FINANCIALS = Statement(
    "security_detail.f1.financials",
    expect=exactly(QUARTERS),
    sql="""
    SELECT fi_year, fi_qtr, fi_qtr_start_date, fi_revenue, fi_net_earn, fi_basic_eps, fi_dilut_eps,
        fi_margin, fi_inventory, fi_assets, fi_liability, fi_out_basic, fi_out_dilut
    FROM financial WHERE fi_co_id = {company:int} ORDER BY fi_year, fi_qtr LIMIT 20""",
)
NEWS_FULL = Statement(
    "security_detail.f1.news_full",
    expect=exactly(NEWS_PER_COMPANY),
    sql="""
    SELECT STRAIGHT_JOIN ni_item, ni_dts, ni_source, ni_author
    FROM news_xref JOIN news_item ON ni_id = nx_ni_id WHERE nx_co_id = {company:int} LIMIT 2""",
)
NEWS_BRIEF = Statement(
    "security_detail.f1.news_brief",
    expect=exactly(NEWS_PER_COMPANY),
    sql="""
    SELECT STRAIGHT_JOIN ni_headline, ni_summary, ni_dts, ni_source, ni_author
    FROM news_xref JOIN news_item ON ni_id = nx_ni_id WHERE nx_co_id = {company:int} LIMIT 2""",
)


def security_detail(request: SecurityDetailRequest, _clock: Clock) -> Transaction[None]:
    symbol = request.symbol
    [(company,)], days, _ = yield (
        PROFILE(symbol),
        DAILY(symbol, request.start_day, request.days),
        LAST_TRADE(symbol),
    )
    require(days == request.days, "the security lacks market days")
    news = NEWS_FULL if request.wants_news_body else NEWS_BRIEF
    yield COMPETITORS(company), FINANCIALS(company), news(company)
