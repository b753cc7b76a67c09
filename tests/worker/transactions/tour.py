"""A sequence of requests that takes every frame and branch."""

from shared.world import names
from shared.world.calendar import FIRST_MARKET_DAY
from shared.world.customers import FIRST_ID
from shared.world.reference import INDUSTRIES, SECTORS
from worker.transactions import requests as rq
from worker.transactions.trade_cleanup import SWEEP


def take_tour(desk):
    _read(desk)
    for frame in (1, 2, 3):
        desk.do(desk.selection(rq.TradeUpdateRequest, frame))
    for step in range(12):
        desk.do(desk.maintenance(step))
    desk.do(desk.maintenance(1, company_address=True))
    _trade(desk)


def _read(desk):
    world = desk.world
    brokers = [names.broker_name(world.seed, FIRST_ID + n) for n in range(3)]
    floor = world.account_trade_floor
    for request in (
        rq.BrokerVolumeRequest(brokers, SECTORS[0].name, world.brokers),
        rq.BrokerVolumeRequest(brokers, SECTORS[0].name, world_brokers=100_000),
        rq.CustomerPositionRequest(0, names.tax_id(world.seed, desk.customer), 1, floor),
        desk.market_watch(customer_id=desk.customer),
        desk.market_watch(account_id=desk.account),
        desk.market_watch(
            industry=INDUSTRIES[0].name, first_company_id=FIRST_ID, last_company_id=FIRST_ID + 4999
        ),
        rq.SecurityDetailRequest(desk.symbol, FIRST_MARKET_DAY, 20),
        rq.SecurityDetailRequest(desk.symbol, FIRST_MARKET_DAY + 5, 5, wants_news_body=True),
        rq.TradeStatusRequest(desk.account, floor),
        *(desk.selection(rq.TradeLookupRequest, frame) for frame in (1, 2, 3, 4)),
    ):
        desk.do(request)


def _trade(desk):
    desk.hold()
    desk.tax(1)
    desk.quote(29)
    for trade_type, quantity, price in (
        ("TMB", 400, 2000),  # Opens the position.
        ("TMS", 100, 2900),  # Reduces the lot, at a gain.
        ("TMS", 800, 2900),  # Is not covered.
        ("TMS", 300, 2900),  # Closes the position.
    ):
        result = rq.TradeResultRequest(desk.place(trade_type, quantity), price)
        outcome = desk.do(result)
    account, person = desk.shared_account()
    desk.place("TLB", person=person, account_id=account, symbol=None, is_margin=True)
    desk.place("TLS", limit_cents=3000)
    desk.do(desk.feed((desk.security, 2400)))
    cleanup = desk.cleanup()
    desk.perform(SWEEP, rq.SweepRequest(result.trade_id, cleanup.stop_id))
    desk.do(rq.TradeCleanupRequest(result.trade_id, cleanup.stop_id))
    desk.commit_probe(result, outcome)
