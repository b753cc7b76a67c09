"""The totals that a run will move, and the row counts that it must not. No trade is scanned."""

from collections.abc import Iterable
from functools import partial
from hashlib import sha256

import orjson
from attrs import frozen

from coordinator.audit.balances import (
    ACCOUNT_BALANCES,
    BROKER_BALANCES,
    Amounts,
    Balance,
    read_amounts,
)
from coordinator.audit.jobs import run_jobs
from coordinator.audit.scope import AuditSession
from coordinator.audit.trades import ORPHANS
from coordinator.targets.target import Target
from shared.db.queries import Connection, query
from shared.world.catalog import TABLES
from shared.world.customers import ACCOUNT_SLOTS
from shared.world.scale import World

MOST_ACCOUNT_TOTALS = 100_000
_GROWING = ("trade", "holding", "holding_summary", *ORPHANS)
FIXED_TABLES = tuple(table for table in TABLES if table not in _GROWING)


@frozen
class Snapshot:
    last_trade_id: int  # Every trade above it is the run's.
    volume: int
    rows: dict[str, int]
    amounts: dict[Balance, Amounts]
    widths: dict[Balance, int]  # How many neighbouring keys share one amount.

    def hashes(self) -> dict[str, str]:
        """Enough to tell later whether, and where, something else has changed the world."""
        parts: dict[str, object] = {
            each.place: [(key, str(x)) for key, x in sorted(amounts.items())]
            for each, amounts in self.amounts.items()
        }
        parts["last_trade.lt_vol"] = self.volume
        return {name: sha256(orjson.dumps(part)).hexdigest() for name, part in parts.items()}


def take_snapshot(target: Target, world: World, counted: Iterable[str] = FIXED_TABLES) -> Snapshot:
    """Take it while nothing writes and no trade is open."""
    account_width = -(-world.customers * ACCOUNT_SLOTS // MOST_ACCOUNT_TOTALS)
    widths = dict.fromkeys(BROKER_BALANCES, 1) | dict.fromkeys(ACCOUNT_BALANCES, account_width)
    rows: dict[str, int] = {}
    amounts: dict[Balance, Amounts] = {each: {} for each in widths}

    def count(table: str, session: AuditSession) -> None:
        rows[table] = _number(session.connection, f"SELECT COUNT(*) FROM {table}")

    def read(balance: Balance, session: AuditSession) -> None:
        amounts[balance] = read_amounts(session, balance, widths[balance])

    run_jobs(target, [*(partial(read, x) for x in widths), *(partial(count, x) for x in counted)])
    with target.connect() as connection:
        volume = _number(connection, "SELECT SUM(lt_vol) FROM last_trade")
        return Snapshot(last_trade_id(connection), volume, rows, amounts, widths)


def last_trade_id(connection: Connection) -> int:
    return _number(connection, "SELECT MAX(t_id) FROM trade")


def _number(connection: Connection, sql: str) -> int:
    return int(query(connection, sql)[0][0] or 0)
