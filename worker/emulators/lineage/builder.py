"""Turns a row of drawn numbers into a request, with the names that the database knows."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import assert_never

from shared.workload.deck import DECK_TYPES, DeckType
from shared.workload.transaction_types import TransactionType
from shared.world import calendar, customers, lcg, names, securities
from shared.world.customers import FIRST_ID
from shared.world.reference import DIVISION_TAX_RATES, INDUSTRIES, SECTORS
from shared.world.scale import World
from shared.world.trades import TRADE_TYPES
from worker.emulators.lineage import columns
from worker.emulators.lineage.columns import (
    ACCOUNT,
    AMOUNT,
    BOUND,
    CHOICE,
    CUSTOMER,
    FLAGS,
    NONE,
    SECURITY,
    VARIANT,
    WHEN,
)
from worker.emulators.lineage.selector import Integers
from worker.transactions import requests

Row = list[int]
Request = (
    requests.BrokerVolumeRequest
    | requests.CustomerPositionRequest
    | requests.MarketWatchRequest
    | requests.SecurityDetailRequest
    | requests.TradeLookupRequest
    | requests.TradeOrderRequest
    | requests.TradeStatusRequest
)
_CACHED_NAMES = 8192
_CACHED_BROKERS = 65_536  # A Broker-Volume needs thirty names at once.


class Builder:
    def __init__(self, world: World) -> None:
        self._world = world
        self._fewest_trades = world.account_trade_floor
        self._brokers = world.brokers
        self._end_ms = world.trading_end_ms
        self._range_length = min(world.companies, columns.COMPANIES_IN_A_RANGE)
        cached = lru_cache(_CACHED_NAMES)
        self.symbol = cached(partial(securities.symbol, securities=world.securities))
        self._person = cached(partial(names.person, world.seed))
        self._tax_id = cached(partial(names.tax_id, world.seed))
        self._company_and_issue = cached(self._name_security)
        self._broker_name = lru_cache(_CACHED_BROKERS)(partial(names.broker_name, world.seed))
        self.by_card = [(kind, self._builder_for(kind)) for kind in DECK_TYPES]

    def _builder_for(self, kind: DeckType) -> Callable[[Row, Integers, int], Request]:
        """A builder takes a row, the pass's lists of ids, and the row's place in the pass."""
        match kind:
            case TransactionType.BROKER_VOLUME:
                return self._broker_volume
            case TransactionType.CUSTOMER_POSITION:
                return self._customer_position
            case TransactionType.MARKET_WATCH:
                return self._market_watch
            case TransactionType.SECURITY_DETAIL:
                return self._security_detail
            case TransactionType.TRADE_LOOKUP:
                return partial(self._trade_search, requests.TradeLookupRequest)
            case TransactionType.TRADE_ORDER:
                return self._trade_order
            case TransactionType.TRADE_STATUS:
                return self._trade_status
            case TransactionType.TRADE_UPDATE:
                return partial(self._trade_search, requests.TradeUpdateRequest)
            case _:
                assert_never(kind)

    def _name_security(self, security: int) -> tuple[str, str]:
        company = names.company_name(self._world.seed, securities.company_of(security))
        return company, securities.ISSUES[securities.issue_of(security)]

    def _broker_volume(self, row: Row, lists: Integers, place: int) -> Request:
        brokers = list(map(self._broker_name, lists[place, : row[AMOUNT]].tolist()))
        return requests.BrokerVolumeRequest(brokers, SECTORS[row[CHOICE]].name, self._brokers)

    def _customer_position(self, row: Row, lists: Integers, place: int) -> Request:
        tax_id = self._tax_id(row[CUSTOMER]) if row[FLAGS] & columns.BY_TAX_ID else None
        history = None if row[CHOICE] == NONE else row[CHOICE]
        return requests.CustomerPositionRequest(row[CUSTOMER], tax_id, history, self._fewest_trades)

    def _market_watch(self, row: Row, lists: Integers, place: int) -> Request:
        if row[VARIANT] == columns.WATCH_LIST:
            return requests.MarketWatchRequest(row[WHEN], customer_id=row[CUSTOMER])
        if row[VARIANT] == columns.HOLDINGS:
            return requests.MarketWatchRequest(row[WHEN], account_id=row[ACCOUNT])
        return requests.MarketWatchRequest(
            row[WHEN],
            industry=INDUSTRIES[row[CHOICE]].name,
            first_company_id=row[BOUND],
            last_company_id=row[BOUND] + self._range_length - 1,
        )

    def _security_detail(self, row: Row, lists: Integers, place: int) -> Request:
        wants_body = bool(row[FLAGS] & columns.LARGE_OBJECT)
        symbol = self.symbol(row[SECURITY])
        return requests.SecurityDetailRequest(symbol, row[WHEN], row[AMOUNT], wants_body)

    def _trade_search(
        self, kind: type[requests.TradeLookupRequest], row: Row, lists: Integers, place: int
    ) -> Request:
        frame = row[VARIANT]
        if frame == 1:
            return kind(frame, lists[place, : columns.TRADES_IN_A_LIST].tolist())
        if frame == 3:
            symbol = self.symbol(row[SECURITY])
            return kind(frame, symbol=symbol, start_ms=row[WHEN], end_ms=self._end_ms)
        return kind(frame, account_id=row[ACCOUNT], start_ms=row[WHEN], end_ms=self._end_ms)

    def _trade_order(self, row: Row, lists: Integers, place: int) -> Request:
        account, security, flags = row[ACCOUNT], row[SECURITY], row[FLAGS]
        if flags & columns.BY_NAME:
            symbol, (company, issue) = None, self._company_and_issue(security)
        else:
            symbol, company, issue = self.symbol(security), "", ""
        person_id = customers.permitted_person(account, row[CHOICE])
        executor = self._person(person_id)
        return requests.TradeOrderRequest(
            account_id=account,
            security=security,
            symbol=symbol,
            company_name=company,
            issue=issue,
            trade_type=TRADE_TYPES[row[VARIANT]].id,
            quantity=row[AMOUNT],
            limit_cents=row[BOUND],
            executor_first_name=executor.first_name,
            executor_last_name=executor.last_name,
            executor_tax_id=self._tax_id(person_id),
            is_margin=bool(flags & columns.MARGIN),
            is_lifo=bool(flags & columns.LIFO),
            rolls_back=bool(flags & columns.ROLLBACK),
        )

    def _trade_status(self, row: Row, lists: Integers, place: int) -> Request:
        return requests.TradeStatusRequest(row[ACCOUNT], self._fewest_trades)

    def maintenance(self, seed: int, step: int) -> requests.MaintenanceRequest:
        """Data-Maintenance is rare, and no profile aims it."""
        world = self._world
        state = lcg.stream(seed, lcg.LINEAGE, step)
        state, owner = customers.pick_customer(state, world.load_units)
        state, account = customers.pick_account_of(state, owner)
        draw = lcg.Draws(state, lcg.LINEAGE, step)
        rates = DIVISION_TAX_RATES[draw(0, len(DIVISION_TAX_RATES) - 1)]
        # A trial world lacks some days of the month, so take that of a day which it has.
        day = calendar.date_of(calendar.market_day(draw(0, world.market_days - 1)))
        return requests.MaintenanceRequest(
            step=step,
            account_id=account,
            customer_id=FIRST_ID + draw(0, world.customers - 1),
            company_id=FIRST_ID + draw(0, world.companies - 1),
            symbol=self.symbol(draw(0, world.securities - 1)),
            tax_rate_id=rates[draw(0, len(rates) - 1)].id,
            day_of_month=day.day,
            volume_change=(-3, -2, -1, 1, 2, 3)[draw(0, 5)],
            company_address=draw(0, 99) < 33,
        )
