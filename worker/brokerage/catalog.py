"""Every transaction, how it must be run, and every statement that it can send."""

from collections.abc import Iterator
from typing import Final

from shared.workload.families import Family
from worker.brokerage import (
    broker_volume,
    customer_position,
    data_maintenance,
    market_feed,
    market_watch,
    security_detail,
    sweep,
    trade_cleanup,
    trade_lookup,
    trade_order,
    trade_result,
    trade_status,
    trade_update,
    witnesses,
)
from worker.brokerage.statement import Isolation, Procedure, Statement
from worker.brokerage.trade_reads import Details

# Trade-Result and Market-Feed lock all that they go on to change, so READ COMMITTED serves them.
# Under a snapshot, which TiDB takes at BEGIN, they would read stale rows after a lock wait.
PROCEDURES: Final = {
    procedure.family: procedure
    for procedure in (
        Procedure(Family.BROKER_VOLUME, broker_volume.broker_volume),
        Procedure(Family.CUSTOMER_POSITION, customer_position.customer_position),
        Procedure(Family.MARKET_WATCH, market_watch.market_watch),
        Procedure(Family.SECURITY_DETAIL, security_detail.security_detail),
        Procedure(Family.TRADE_LOOKUP, trade_lookup.trade_lookup),
        Procedure(
            Family.TRADE_ORDER,
            trade_order.trade_order,
            writes=True,
            isolation=Isolation.REPEATABLE_READ,
            witness=witnesses.order_landed,
        ),
        Procedure(Family.TRADE_STATUS, trade_status.trade_status),
        Procedure(
            Family.TRADE_UPDATE,
            trade_update.trade_update,
            writes=True,
            isolation=Isolation.REPEATABLE_READ,
        ),
        Procedure(
            Family.TRADE_RESULT,
            trade_result.trade_result,
            writes=True,
            witness=witnesses.settling_landed,
        ),
        Procedure(
            Family.MARKET_FEED, market_feed.market_feed, writes=True, witness=witnesses.feed_landed
        ),
        Procedure(Family.DATA_MAINTENANCE, data_maintenance.data_maintenance, writes=True),
        Procedure(
            Family.TRADE_CLEANUP,
            trade_cleanup.trade_cleanup,
            writes=True,
            witness=witnesses.settling_landed,
        ),
    )
}


def _declared_in(*owners: object) -> Iterator[Statement]:
    for owner in owners:
        for value in vars(owner).values():
            if isinstance(value, Statement):
                yield value
            elif isinstance(value, Details):
                yield from _declared_in(value)


STATEMENTS: Final = tuple(
    _declared_in(
        broker_volume,
        customer_position,
        market_watch,
        security_detail,
        trade_lookup,
        trade_order,
        trade_status,
        trade_update,
        trade_result,
        market_feed,
        data_maintenance,
        trade_cleanup,
        witnesses,
        sweep,
    )
)
