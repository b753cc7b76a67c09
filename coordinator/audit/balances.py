"""Running totals, which must move by just what the trades in scope say."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from decimal import Decimal

from attrs import frozen

from coordinator.audit.scope import AuditSession
from coordinator.audit.walk import AuditCheck, Offenders
from shared.db.queries import Row

Amounts = Mapping[int, Decimal]


@frozen
class Balance(AuditCheck):
    table: str
    key: str
    column: str
    moved_by: str  # The name of a walk's total.

    @property
    def place(self) -> str:
        return f"{self.table}.{self.column}"


BROKER_TRADES = Balance(
    "broker_trade_count",
    "Each broker's b_num_trades counts the completed trades of its accounts.",
    table="broker",
    key="b_id",
    column="b_num_trades",
    moved_by="completed",
)
BROKER_COMMISSION = Balance(
    "broker_commission",
    "Each broker's b_comm_total adds up the commission of those trades.",
    table="broker",
    key="b_id",
    column="b_comm_total",
    moved_by="commission",
)
ACCOUNT_CASH = Balance(
    "account_cash",
    "Each ca_bal moved by the cash transactions of the run's trades.",
    table="customer_account",
    key="ca_id",
    column="ca_bal",
    moved_by="cash",
)
ACCOUNT_SHARES = Balance(
    "account_shares",
    "Each account's total hs_qty moved by the shares that it bought and sold in the run.",
    table="holding_summary",
    key="hs_ca_id",
    column="hs_qty",
    moved_by="shares",
)
BROKER_BALANCES = (BROKER_TRADES, BROKER_COMMISSION)
ACCOUNT_BALANCES = (ACCOUNT_CASH, ACCOUNT_SHARES)


class Ledger:
    """What one balance should be, for each group of `width` neighbouring keys."""

    def __init__(self, balance: Balance, opening: Amounts, width: int = 1) -> None:
        self.balance, self.width = balance, width
        self._expected = defaultdict(Decimal, opening)

    def post(self, groups: Iterable[Row], key: str) -> None:
        for group in groups:
            if group[key] is not None:  # A trade without an account offends another check.
                self._expected[group[key] // self.width] += group[self.balance.moved_by] or 0

    def compare(self, stored: Amounts, offenders: Offenders) -> None:
        for group in sorted(stored.keys() | self._expected.keys()):
            if stored.get(group, 0) != self._expected[group]:
                first = group * self.width
                keys = first if self.width == 1 else f"{first}..{first + self.width - 1}"
                offender = {self.balance.key: keys, self.balance.column: stored.get(group)}
                offenders.add(self.balance, offender | {"expected": self._expected[group]})


def read_amounts(session: AuditSession, balance: Balance, width: int = 1) -> Amounts:
    sql = f"""
        SELECT {balance.key} @div {width} AS part, SUM({balance.column})
        FROM {balance.table} GROUP BY part"""
    return dict(session.query(sql))
