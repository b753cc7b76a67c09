"""Leases that generate objects or read them back: what is asked for, and what is reported."""

import hashlib
from collections.abc import Iterable
from enum import StrEnum

from attrs import frozen

from shared.db.digest import Digest
from shared.object_store import ObjectReceipt, Store, StoreSpec
from shared.protocol.leases import Advance
from shared.world.scale import World


class Subject(StrEnum):
    """What a unit is about. Each subject is cut into numbered slices, the least a unit holds."""

    TRADING = "trading"  # A slice is one broker, with all that its customers traded.
    NEWS = "news"  # One company's.
    MARKET_HISTORY = "market_history"  # One day of one load unit's securities.
    CUSTOMERS = "customers"  # One broker's.
    COMPANIES = "companies"  # One load unit's.
    REFERENCE = "reference"  # The fixed tables, whole.


TABLES_OF = {
    Subject.TRADING: (
        "trade",
        "trade_history",
        "settlement",
        "cash_transaction",
        "holding",
        "holding_history",
        "holding_summary",
        "broker",
    ),
    Subject.NEWS: ("news_item", "news_xref"),
    Subject.MARKET_HISTORY: ("daily_market",),
    Subject.CUSTOMERS: (
        "customer",
        "customer_account",
        "account_permission",
        "customer_taxrate",
        "watch_list",
        "watch_item",
        "address",
    ),
    Subject.COMPANIES: (
        "company",
        "company_competitor",
        "financial",
        "security",
        "last_trade",
        "address",
    ),
    Subject.REFERENCE: (
        "charge",
        "commission_rate",
        "exchange",
        "industry",
        "sector",
        "status_type",
        "taxrate",
        "trade_type",
        "zip_code",
        "address",
    ),
}


@frozen
class GenerationUnit:
    number: int
    subject: Subject
    first: int  # Slices, from `first` up to but not including `stop`.
    stop: int
    estimated_bytes: int = 0


@frozen
class GenerationTask:
    world: World
    unit: GenerationUnit
    object_target_bytes: int
    layout: int
    store: StoreSpec


@frozen
class TableResult:
    digest: Digest
    objects: tuple[ObjectReceipt, ...]

    @property
    def rows(self) -> int:
        return self.digest.count

    @property
    def bytes(self) -> int:
        return sum(receipt.bytes for receipt in self.objects)


@frozen
class UnitResult:
    number: int
    tables: dict[str, TableResult]  # Only those for which the unit has rows.
    wall_seconds: float
    cpu_seconds: float

    @property
    def bytes(self) -> int:
        return sum(table.bytes for table in self.tables.values())


def object_key(table: str, unit_number: int, object_number: int) -> str:
    return f"{table}/{unit_number:08}-{object_number:06}.csv"


@frozen
class SourceObject:
    """An object's receipt without its parts, small enough to keep a million of."""

    key: str
    bytes: int
    sha256: str
    rows: int

    @property
    def table(self) -> str:
        return self.key.partition("/")[0]


@frozen
class VerificationTask:
    store: StoreSpec
    objects: tuple[SourceObject, ...]


@frozen
class VerificationResult:
    found: tuple[SourceObject, ...]  # As read, in the task's order. The coordinator judges them.


def read_back(
    store: Store, objects: Iterable[SourceObject], advance: Advance
) -> VerificationResult:
    found = []
    for expected in objects:
        sha256, size, rows = hashlib.sha256(), 0, 0
        for chunk in store.read(expected.key):
            sha256.update(chunk)
            size += len(chunk)
            rows += chunk.count(b"\n")  # Line ends inside text are escaped.
            advance(len(chunk))
        found.append(SourceObject(expected.key, size, sha256.hexdigest(), rows))
    return VerificationResult(tuple(found))
