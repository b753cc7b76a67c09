"""The 33 tables. DDL, CSV and digests all derive from these declarations."""

from shared.world.schema import (
    BIGINT,
    BLOB,
    DATE,
    DATETIME,
    INT,
    SMALLINT,
    TINYINT,
    Column,
    Index,
    Kind,
    Table,
    code,
    decimal,
    text,
)

PRICE = decimal(8, 2)
MONEY = decimal(10, 2)
TOTAL = decimal(15, 2)
ACCOUNT = BIGINT.to("customer_account")
ADDRESS = BIGINT.to("address")
BROKER = BIGINT.to("broker")
COMPANY = BIGINT.to("company")
CUSTOMER = BIGINT.to("customer")
EXCHANGE = code(6).to("exchange")
INDUSTRY = code(2).to("industry")
STATUS = code(4).to("status_type")
SYMBOL = code(15).to("security")
TRADE = BIGINT.to("trade")
TRADE_TYPE = code(3).to("trade_type")


def _phone(number: int) -> dict[str, Column]:
    lengths = {"ctry": 3, "area": 3, "local": 10, "ext": 5}
    return {f"c_{part}_{number}": text(length).or_null() for part, length in lengths.items()}


DECLARED = (
    Table(
        "account_permission",
        ("ap_ca_id", "ap_tax_id"),
        {
            "ap_ca_id": ACCOUNT,
            "ap_acl": code(4),
            "ap_tax_id": text(20),
            "ap_l_name": text(25),
            "ap_f_name": text(20),
        },
    ),
    Table(
        "address",
        ("ad_id",),
        {
            "ad_id": BIGINT,
            "ad_line1": text(80).or_null(),
            "ad_line2": text(80).or_null(),
            "ad_zc_code": code(12).to("zip_code"),
            "ad_ctry": text(80).or_null(),
        },
    ),
    Table(
        "broker",
        ("b_id",),
        {
            "b_id": BIGINT,
            "b_st_id": STATUS,
            "b_name": text(49),
            "b_num_trades": BIGINT,
            "b_comm_total": TOTAL,
        },
        indexes=(Index("i_b_name", ("b_name",), hinted=True),),
    ),
    Table(
        "cash_transaction",
        ("ct_t_id",),
        {"ct_t_id": TRADE, "ct_dts": DATETIME, "ct_amt": MONEY, "ct_name": text(100).or_null()},
    ),
    Table(
        "charge",
        ("ch_tt_id", "ch_c_tier"),
        {"ch_tt_id": TRADE_TYPE, "ch_c_tier": TINYINT, "ch_chrg": MONEY},
    ),
    Table(
        "commission_rate",
        ("cr_c_tier", "cr_tt_id", "cr_ex_id", "cr_from_qty"),
        {
            "cr_c_tier": TINYINT,
            "cr_tt_id": TRADE_TYPE,
            "cr_ex_id": EXCHANGE,
            "cr_from_qty": INT,
            "cr_to_qty": INT,
            "cr_rate": decimal(5, 2),
        },
    ),
    Table(
        "company",
        ("co_id",),
        {
            "co_id": BIGINT,
            "co_st_id": STATUS,
            "co_name": text(60),
            "co_in_id": INDUSTRY,
            "co_sp_rate": code(4),
            "co_ceo": text(46),
            "co_ad_id": ADDRESS,
            "co_desc": text(150),
            "co_open_date": DATE,
        },
        indexes=(Index("i_co_name", ("co_name",)), Index("i_co_in_id", ("co_in_id",))),
    ),
    Table(
        "company_competitor",
        ("cp_co_id", "cp_comp_co_id", "cp_in_id"),
        {"cp_co_id": COMPANY, "cp_comp_co_id": COMPANY, "cp_in_id": INDUSTRY},
    ),
    Table(
        "customer",
        ("c_id",),
        {
            "c_id": BIGINT,
            "c_tax_id": text(20),
            "c_st_id": STATUS,
            "c_l_name": text(25),
            "c_f_name": text(20),
            "c_m_name": code(1).or_null(),
            "c_gndr": code(1).or_null(),
            "c_tier": TINYINT,
            "c_dob": DATE,
            "c_ad_id": ADDRESS,
            **_phone(1),
            **_phone(2),
            **_phone(3),
            "c_email_1": text(50).or_null(),
            "c_email_2": text(50).or_null(),
        },
        indexes=(Index("i_c_tax_id", ("c_tax_id",)),),
    ),
    Table(
        "customer_account",
        ("ca_id",),
        {
            "ca_id": BIGINT,
            "ca_b_id": BROKER,
            "ca_c_id": CUSTOMER,
            "ca_name": text(50).or_null(),
            "ca_tax_st": TINYINT,
            "ca_bal": TOTAL,
        },
        indexes=(Index("i_ca_c_id", ("ca_c_id",)),),
    ),
    Table(
        "customer_taxrate",
        ("cx_c_id", "cx_tx_id"),
        {"cx_tx_id": code(4).to("taxrate"), "cx_c_id": CUSTOMER},
    ),
    Table(
        "daily_market",
        ("dm_date", "dm_s_symb"),
        {
            "dm_date": DATE,
            "dm_s_symb": SYMBOL,
            "dm_close": PRICE,
            "dm_high": PRICE,
            "dm_low": PRICE,
            "dm_vol": BIGINT,
        },
        late_indexes=(Index("i_dm_s_symb_date", ("dm_s_symb", "dm_date"), hinted=True),),
    ),
    Table(
        "exchange",
        ("ex_id",),
        {
            "ex_id": code(6),
            "ex_name": text(100),
            "ex_num_symb": INT,
            "ex_open": SMALLINT,
            "ex_close": SMALLINT,
            "ex_desc": text(150).or_null(),
            "ex_ad_id": ADDRESS,
        },
    ),
    Table(
        "financial",
        ("fi_co_id", "fi_year", "fi_qtr"),
        {
            "fi_co_id": COMPANY,
            "fi_year": SMALLINT,
            "fi_qtr": TINYINT,
            "fi_qtr_start_date": DATE,
            "fi_revenue": TOTAL,
            "fi_net_earn": TOTAL,
            "fi_basic_eps": MONEY,
            "fi_dilut_eps": MONEY,
            "fi_margin": MONEY,
            "fi_inventory": TOTAL,
            "fi_assets": TOTAL,
            "fi_liability": TOTAL,
            "fi_out_basic": BIGINT,
            "fi_out_dilut": BIGINT,
        },
    ),
    Table(
        "holding",
        ("h_t_id",),
        {
            "h_t_id": TRADE,
            "h_ca_id": ACCOUNT,
            "h_s_symb": SYMBOL,
            "h_dts": DATETIME,
            "h_price": PRICE,
            "h_qty": INT,
        },
        late_indexes=(
            Index("i_holding_ca_symb_dts", ("h_ca_id", "h_s_symb", "h_dts"), hinted=True),
        ),
    ),
    Table(
        "holding_history",
        ("hh_h_t_id", "hh_t_id"),
        {"hh_h_t_id": TRADE, "hh_t_id": TRADE, "hh_before_qty": INT, "hh_after_qty": INT},
        indexes=(Index("i_hh_t_id", ("hh_t_id",), hinted=True),),
    ),
    Table(
        "holding_summary",
        ("hs_ca_id", "hs_s_symb"),
        {"hs_ca_id": ACCOUNT, "hs_s_symb": SYMBOL, "hs_qty": INT},
    ),
    Table(
        "industry",
        ("in_id",),
        {"in_id": code(2), "in_name": text(50), "in_sc_id": code(2).to("sector")},
        indexes=(Index("i_in_name", ("in_name",)), Index("i_in_sc_id", ("in_sc_id",))),
    ),
    Table(
        "last_trade",
        ("lt_s_symb",),
        {
            "lt_s_symb": SYMBOL,
            "lt_dts": DATETIME,
            "lt_price": PRICE,
            "lt_open_price": PRICE,
            "lt_vol": BIGINT,
        },
    ),
    Table(
        "news_item",
        ("ni_id",),
        {
            "ni_id": BIGINT,
            "ni_headline": text(80),
            "ni_summary": text(255),
            "ni_item": BLOB,
            "ni_dts": DATETIME,
            "ni_source": text(30),
            "ni_author": text(30).or_null(),
        },
    ),
    Table(
        "news_xref",
        ("nx_co_id", "nx_ni_id"),
        {"nx_ni_id": BIGINT.to("news_item"), "nx_co_id": COMPANY},
    ),
    Table(
        "sector",
        ("sc_id",),
        {"sc_id": code(2), "sc_name": text(30)},
        indexes=(Index("i_sc_name", ("sc_name",)),),
    ),
    Table(
        "security",
        ("s_symb",),
        {
            "s_symb": code(15),
            "s_issue": code(6),
            "s_st_id": STATUS,
            "s_name": text(70),
            "s_ex_id": EXCHANGE,
            "s_co_id": COMPANY,
            "s_num_out": BIGINT,
            "s_start_date": DATE,
            "s_exch_date": DATE,
            "s_pe": MONEY,
            "s_52wk_high": PRICE,
            "s_52wk_high_date": DATE,
            "s_52wk_low": PRICE,
            "s_52wk_low_date": DATE,
            "s_dividend": MONEY,
            "s_yield": decimal(5, 2),
        },
        indexes=(Index("i_s_co_id_issue", ("s_co_id", "s_issue")),),
    ),
    Table(
        "settlement",
        ("se_t_id",),
        {"se_t_id": TRADE, "se_cash_type": text(40), "se_cash_due_date": DATE, "se_amt": MONEY},
    ),
    Table("status_type", ("st_id",), {"st_id": code(4), "st_name": Column(Kind.TEXT, "CHAR(10)")}),
    Table("taxrate", ("tx_id",), {"tx_id": code(4), "tx_name": text(50), "tx_rate": decimal(6, 5)}),
    Table(
        "trade",
        ("t_id",),
        {
            "t_id": BIGINT,
            "t_dts": DATETIME,
            "t_st_id": STATUS,
            "t_tt_id": TRADE_TYPE,
            "t_is_cash": TINYINT,
            "t_s_symb": SYMBOL,
            "t_qty": INT,
            "t_bid_price": PRICE,
            "t_ca_id": ACCOUNT,
            "t_exec_name": text(49),
            "t_trade_price": PRICE.or_null(),
            "t_chrg": MONEY,
            "t_comm": MONEY,
            "t_tax": MONEY,
            "t_lifo": TINYINT,
        },
        indexes=(Index("i_t_ca_id_dts", ("t_ca_id", "t_dts"), hinted=True),),
        late_indexes=(Index("i_t_s_symb_dts", ("t_s_symb", "t_dts"), hinted=True),),
    ),
    Table(
        "trade_history",
        ("th_t_id", "th_st_id"),
        {"th_t_id": TRADE, "th_dts": DATETIME, "th_st_id": STATUS},
    ),
    Table(
        "trade_request",
        ("tr_t_id",),
        {
            "tr_t_id": TRADE,
            "tr_tt_id": TRADE_TYPE,
            "tr_s_symb": SYMBOL,
            "tr_qty": INT,
            "tr_bid_price": PRICE,
            "tr_b_id": BROKER,
        },
        indexes=(
            Index(
                "i_tr_s_symb",
                ("tr_s_symb", "tr_tt_id", "tr_bid_price", "tr_b_id", "tr_qty"),
                hinted=True,
            ),
            Index("i_tr_b_id", ("tr_b_id",), hinted=True),
        ),
    ),
    Table(
        "trade_type",
        ("tt_id",),
        {"tt_id": code(3), "tt_name": text(12), "tt_is_sell": TINYINT, "tt_is_mrkt": TINYINT},
    ),
    Table(
        "watch_item",
        ("wi_wl_id", "wi_s_symb"),
        {"wi_wl_id": BIGINT.to("watch_list"), "wi_s_symb": SYMBOL},
    ),
    Table(
        "watch_list",
        ("wl_id",),
        {"wl_id": BIGINT, "wl_c_id": CUSTOMER},
        indexes=(Index("i_wl_c_id", ("wl_c_id",)),),
    ),
    Table("zip_code", ("zc_code",), {"zc_code": code(12), "zc_town": text(80), "zc_div": text(80)}),
)
