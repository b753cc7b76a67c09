"""Every transaction, how it must be run, and every statement that it can send."""

from collections.abc import Iterator
from typing import Final, assert_never

from shared.workload.transaction_types import TransactionType
from worker.transactions import (
    broker_volume,
    commit_probes,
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
)
from worker.transactions.statement import Isolation, Procedure, Statement
from worker.transactions.trade_reads import Details


def _procedure(kind: TransactionType) -> Procedure:
    match kind:
        case TransactionType.BROKER_VOLUME:
            return Procedure(kind, broker_volume.broker_volume)
        case TransactionType.CUSTOMER_POSITION:
            return Procedure(kind, customer_position.customer_position)
        case TransactionType.MARKET_WATCH:
            return Procedure(kind, market_watch.market_watch)
        case TransactionType.SECURITY_DETAIL:
            return Procedure(kind, security_detail.security_detail)
        case TransactionType.TRADE_LOOKUP:
            return Procedure(kind, trade_lookup.trade_lookup)
        case TransactionType.TRADE_ORDER:
            return Procedure(
                kind,
                trade_order.trade_order,
                writes=True,
                isolation=Isolation.REPEATABLE_READ,
                commit_probe=commit_probes.order_landed,
            )
        case TransactionType.TRADE_STATUS:
            return Procedure(kind, trade_status.trade_status)
        case TransactionType.TRADE_UPDATE:
            return Procedure(
                kind, trade_update.trade_update, writes=True, isolation=Isolation.REPEATABLE_READ
            )
        case TransactionType.TRADE_RESULT:
            # This and Market-Feed lock all that they go on to change, so READ COMMITTED serves.
            # Under a snapshot, which TiDB takes at BEGIN, they would read stale rows after a wait.
            return Procedure(
                kind,
                trade_result.trade_result,
                writes=True,
                commit_probe=commit_probes.settling_landed,
            )
        case TransactionType.MARKET_FEED:
            return Procedure(
                kind, market_feed.market_feed, writes=True, commit_probe=commit_probes.feed_landed
            )
        case TransactionType.DATA_MAINTENANCE:
            return Procedure(kind, data_maintenance.data_maintenance, writes=True)
        case TransactionType.TRADE_CLEANUP:
            return Procedure(
                kind,
                trade_cleanup.trade_cleanup,
                writes=True,
                commit_probe=commit_probes.settling_landed,
            )
        case _:
            assert_never(kind)


PROCEDURES: Final = {kind: _procedure(kind) for kind in TransactionType}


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
        commit_probes,
        sweep,
    )
)
