"""Data-Maintenance: one small change to one reference table a step, twelve tables in turn.

Every change toggles or cycles, so the world stays valid after any number of rotations.
"""

from datetime import UTC, datetime

from shared.workload.transaction_types import DM_ROTATION
from shared.world.reference import COUNTRY_TAX_RATES, EMAIL_DOMAINS
from shared.world.securities import EXCHANGE_COUNT, NEWS_PER_COMPANY, QUARTERS
from worker.transactions.market_watch import WATCHED
from worker.transactions.requests import MaintenanceRequest
from worker.transactions.statement import (
    INT,
    TEXT,
    Clock,
    Statement,
    Transaction,
    at_least,
    between,
    exactly,
    require,
)

_NEXT_NATIONAL_RATE = {
    rate.id: rates[(n + 1) % len(rates)].id
    for rates in COUNTRY_TAX_RATES.values()
    for n, rate in enumerate(rates)
}
_NATIONAL_RATES = ", ".join(f"'{rate}'" for rate in _NEXT_NATIONAL_RATE)

ACL = Statement(
    "data_maintenance.f1.acl",
    expect=exactly(1),
    reads=[TEXT],
    sql="""
    SELECT ap_acl FROM account_permission WHERE ap_ca_id = {account:int}
    ORDER BY ap_acl DESC LIMIT 1""",
)
SET_ACL = Statement(
    "data_maintenance.f1.set_acl",
    expect=at_least(1),
    sql="""
    UPDATE account_permission SET ap_acl = {new:text}
    WHERE ap_ca_id = {account:int} AND ap_acl = {old:text}""",
)
CUSTOMER_ADDRESS = Statement(
    "data_maintenance.f1.customer_address",
    expect=exactly(1),
    reads=[INT, TEXT],
    sql="""
    SELECT ad_id, ad_line2 FROM customer JOIN address ON ad_id = c_ad_id
    WHERE c_id = {customer:int}""",
)
COMPANY_ADDRESS = Statement(
    "data_maintenance.f1.company_address",
    expect=exactly(1),
    reads=[INT, TEXT],
    sql="""
    SELECT ad_id, ad_line2 FROM company JOIN address ON ad_id = co_ad_id
    WHERE co_id = {company:int}""",
)
SET_ADDRESS = Statement(
    "data_maintenance.f1.set_address",
    expect=exactly(1),
    sql="UPDATE address SET ad_line2 = {line:text} WHERE ad_id = {address:int}",
)
RATING = Statement(
    "data_maintenance.f1.rating",
    expect=exactly(1),
    reads=[TEXT],
    sql="SELECT co_sp_rate FROM company WHERE co_id = {company:int}",
)
SET_RATING = Statement(
    "data_maintenance.f1.set_rating",
    expect=exactly(1),
    sql="UPDATE company SET co_sp_rate = {rating:text} WHERE co_id = {company:int}",
)
EMAIL = Statement(
    "data_maintenance.f1.email",
    expect=exactly(1),
    reads=[TEXT],
    sql="SELECT c_email_2 FROM customer WHERE c_id = {customer:int}",
)
SET_EMAIL = Statement(
    "data_maintenance.f1.set_email",
    expect=exactly(1),
    sql="UPDATE customer SET c_email_2 = {email:text} WHERE c_id = {customer:int}",
)
TAX_ID = Statement(
    "data_maintenance.f1.tax_id",
    expect=exactly(1),
    reads=[TEXT],
    sql=f"""
    SELECT cx_tx_id FROM customer_taxrate
    WHERE cx_c_id = {{customer:int}} AND cx_tx_id IN ({_NATIONAL_RATES})""",
)
SET_TAX_ID = Statement(
    "data_maintenance.f1.set_tax_id",
    expect=exactly(1),
    sql="""
    UPDATE customer_taxrate SET cx_tx_id = {new:text}
    WHERE cx_c_id = {customer:int} AND cx_tx_id = {old:text}""",
)
DAILY_VOLUME = Statement(
    "data_maintenance.f1.daily_volume",
    expect=between(1, 60),
    sql="""
    UPDATE daily_market FORCE INDEX (i_dm_s_symb_date)
    SET dm_vol = GREATEST(dm_vol + {change:int}, 0)
    WHERE dm_s_symb = {symbol:text} AND DAYOFMONTH(dm_date) = {day_of_month:int}""",
    variants={
        "postgresql": """
        UPDATE daily_market SET dm_vol = GREATEST(dm_vol + {change:int}, 0)
        WHERE dm_s_symb = {symbol:text} AND EXTRACT(DAY FROM dm_date) = {day_of_month:int}"""
    },
)
EXCHANGE = Statement(
    "data_maintenance.f1.exchange",
    expect=exactly(EXCHANGE_COUNT),
    sql="""
    UPDATE exchange SET ex_desc = CONCAT(
        SUBSTRING_INDEX(ex_desc, ' LAST UPDATED ', 1), ' LAST UPDATED ', {now:text})""",
    variants={
        "postgresql": """
        UPDATE exchange SET ex_desc =
            SPLIT_PART(ex_desc, ' LAST UPDATED ', 1) || ' LAST UPDATED ' || {now:text}"""
    },
)
FINANCIAL = Statement(
    "data_maintenance.f1.financial",
    expect=exactly(QUARTERS),
    sql="""
    UPDATE financial SET fi_qtr_start_date = DATE_ADD(
        fi_qtr_start_date, INTERVAL IF(DAYOFMONTH(fi_qtr_start_date) = 1, 1, -1) DAY)
    WHERE fi_co_id = {company:int}""",
    variants={
        "postgresql": """
        UPDATE financial SET fi_qtr_start_date = fi_qtr_start_date
            + CASE WHEN EXTRACT(DAY FROM fi_qtr_start_date) = 1 THEN 1 ELSE -1 END
        WHERE fi_co_id = {company:int}"""
    },
)
NEWS = Statement(
    "data_maintenance.f1.news",
    expect=exactly(NEWS_PER_COMPANY),
    sql="""
    UPDATE news_xref JOIN news_item ON ni_id = nx_ni_id
    SET ni_dts = DATE_ADD(ni_dts, INTERVAL 1 DAY) WHERE nx_co_id = {company:int}""",
    variants={
        "postgresql": """
        UPDATE news_item SET ni_dts = ni_dts + INTERVAL '1' DAY
        FROM news_xref WHERE ni_id = nx_ni_id AND nx_co_id = {company:int}"""
    },
)
SECURITY = Statement(
    "data_maintenance.f1.security",
    expect=exactly(1),
    sql="""
    UPDATE security SET s_exch_date = s_exch_date + INTERVAL '1' DAY
    WHERE s_symb = {symbol:text}""",
)
TAX_NAME = Statement(
    "data_maintenance.f1.tax_name",
    expect=exactly(1),
    reads=[TEXT],
    sql="SELECT tx_name FROM taxrate WHERE tx_id = {rate:text}",
)
SET_TAX_NAME = Statement(
    "data_maintenance.f1.set_tax_name",
    expect=exactly(1),
    sql="UPDATE taxrate SET tx_name = {name:text} WHERE tx_id = {rate:text}",
)
WATCH_ITEMS = Statement(
    "data_maintenance.f1.watch_items",
    expect=WATCHED,
    reads=[INT, TEXT],
    sql="""
    SELECT STRAIGHT_JOIN wl_id, wi_s_symb FROM watch_list JOIN watch_item ON wi_wl_id = wl_id
    WHERE wl_c_id = {customer:int} ORDER BY wi_s_symb""",
)
NEXT_SYMBOL = Statement(
    "data_maintenance.f1.next_symbol",
    expect=between(0, 1),
    reads=[TEXT],
    sql="""
    SELECT s_symb FROM security
    LEFT JOIN watch_item ON wi_wl_id = {watch_list:int} AND wi_s_symb = s_symb
    WHERE s_symb > {symbol:text} AND wi_s_symb IS NULL ORDER BY s_symb LIMIT 1""",
)
SET_WATCH_ITEM = Statement(
    "data_maintenance.f1.set_watch_item",
    expect=exactly(1),
    sql="""
    UPDATE watch_item SET wi_s_symb = {new:text}
    WHERE wi_wl_id = {watch_list:int} AND wi_s_symb = {old:text}""",
)


def data_maintenance(request: MaintenanceRequest, clock: Clock) -> Transaction[None]:
    return _STEPS[request.step % DM_ROTATION](request, clock)


def _account_permission(request: MaintenanceRequest, _clock: Clock) -> Transaction[None]:
    [[(acl,)]] = yield (ACL(request.account_id),)
    yield (SET_ACL("0011" if acl == "1111" else "1111", request.account_id, acl),)


def _address(request: MaintenanceRequest, _clock: Clock) -> Transaction[None]:
    if request.company_address:
        [[(address, line)]] = yield (COMPANY_ADDRESS(request.company_id),)
    else:
        [[(address, line)]] = yield (CUSTOMER_ADDRESS(request.customer_id),)
    yield (SET_ADDRESS("Apt. 22" if line == "Apt. 10C" else "Apt. 10C", address),)


def _company(request: MaintenanceRequest, _clock: Clock) -> Transaction[None]:
    [[(rating,)]] = yield (RATING(request.company_id),)
    yield (SET_RATING("AAA" if rating == "ABA" else "ABA", request.company_id),)


def _customer(request: MaintenanceRequest, _clock: Clock) -> Transaction[None]:
    [[(email,)]] = yield (EMAIL(request.customer_id),)
    require(email, "the customer lacks a second e-mail address")
    mailbox, _, domain = email.partition("@")
    one, other = EMAIL_DOMAINS[-2:]
    yield (SET_EMAIL(f"{mailbox}@{other if domain == one else one}", request.customer_id),)


def _customer_taxrate(request: MaintenanceRequest, _clock: Clock) -> Transaction[None]:
    [[(rate,)]] = yield (TAX_ID(request.customer_id),)
    yield (SET_TAX_ID(_NEXT_NATIONAL_RATE[rate], request.customer_id, rate),)


def _daily_market(request: MaintenanceRequest, _clock: Clock) -> Transaction[None]:
    yield (DAILY_VOLUME(request.volume_change, request.symbol, request.day_of_month),)


def _exchange(_request: MaintenanceRequest, clock: Clock) -> Transaction[None]:
    now = datetime.fromtimestamp(clock.now_ms() // 1000, UTC)
    yield (EXCHANGE(f"{now:%Y-%m-%d %H:%M:%S}"),)


def _financial(request: MaintenanceRequest, _clock: Clock) -> Transaction[None]:
    yield (FINANCIAL(request.company_id),)


def _news_item(request: MaintenanceRequest, _clock: Clock) -> Transaction[None]:
    yield (NEWS(request.company_id),)


def _security(request: MaintenanceRequest, _clock: Clock) -> Transaction[None]:
    yield (SECURITY(request.symbol),)


def _taxrate(request: MaintenanceRequest, _clock: Clock) -> Transaction[None]:
    [[(name,)]] = yield (TAX_NAME(request.tax_rate_id),)
    swapped = {"Tax": "tax", "tax": "Tax"}
    name = " ".join(swapped.get(word, word) for word in name.split(" "))
    yield (SET_TAX_NAME(name, request.tax_rate_id),)


def _watch_item(request: MaintenanceRequest, _clock: Clock) -> Transaction[None]:
    (items,) = yield (WATCH_ITEMS(request.customer_id),)
    watch_list, middle = items[(len(items) - 1) // 2]
    (unwatched,) = yield (NEXT_SYMBOL(watch_list, middle),)
    if unwatched:
        yield (SET_WATCH_ITEM(unwatched[0][0], watch_list, middle),)


_STEPS = (
    _account_permission,
    _address,
    _company,
    _customer,
    _customer_taxrate,
    _daily_market,
    _exchange,
    _financial,
    _news_item,
    _security,
    _taxrate,
    _watch_item,
)
