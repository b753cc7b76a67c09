"""Figures as the report writes them. One that was not measured is a dash, and never a zero."""

from collections.abc import Mapping
from datetime import datetime
from math import floor, log10

from coordinator.evidence.load import Load
from coordinator.evidence.window import WindowResult
from shared.base.phrases import counted, format_size, some
from shared.workload.transaction_types import TransactionType

MISSING = "\N{EN DASH}"


def whole(value: float | None) -> str:
    return MISSING if value is None else f"{value:,.0f}"


def figure(value: float | None) -> str:
    """Three significant digits or more, without an exponent."""
    if value is None:
        return MISSING
    places = 0 if value >= 100 or not value else 1 if value >= 10 else 2 if value >= 1 else 3
    return f"{value:,.{places}f}"


def plain(value: float) -> str:
    """A setting, as it was given."""
    return f"{value:,.10g}"


def percent(share: float | None, places: int = 1) -> str:
    return MISSING if share is None else f"{share:.{places}%}"


def ratio(value: float | None) -> str:
    return MISSING if value is None else f"{value:.3f}"


def size(count: float | None) -> str:
    return MISSING if count is None else format_size(count)


def stored_phrase(load: Load | None) -> str:
    """Empty if it is not known."""
    if not (load and load.stored_bytes):
        return ""
    times = load.stored_bytes / load.source.bytes
    return f"{format_size(load.stored_bytes)} on disk, {times:.2f} times its CSV"


def audited_phrase(load: Load) -> str:
    """What the audit after the load covered."""
    coverage = load.audit_coverage
    if not coverage.sampled:
        return "every row"
    trades = f"{coverage.trades:,} of {load.tables['trade'].rows:,} trades"
    return f"a sample with {trades}, and all row counts and stored totals"


def money(amount: float, currency: str | None) -> str:
    """Three significant digits or more, however small it is."""
    places = max(0, 2 - floor(log10(amount))) if amount else 0
    return f"{amount:,.{places}f} {currency or ''}".rstrip()


def hourly_price(window: WindowResult) -> str:
    """Empty without a price, as is the next."""
    words = plain(window.cost_per_hour or 0), window.currency, "an hour"
    return " ".join(filter(None, words)) if window.cost_per_hour else ""


def price_phrase(window: WindowResult) -> str:
    if not (cost := window.cost_per_million_transactions):
        return ""
    return f"{money(cost, window.currency)} for a million transactions, at {hourly_price(window)}"


def moment(stamp: str) -> str:
    return f"{datetime.fromisoformat(stamp):%Y-%m-%d %H:%M:%S %Z}"


def transaction_name(name: str) -> str:
    """A query keeps the name that its scenario gave it."""
    return name.replace("_", "-").title() if name in set(TransactionType) else name


def words(name: str) -> str:
    return name.replace("_", " ")


def setting(value: object) -> str:
    match value:
        case None:
            return "not set"
        case bool():
            return str(value).lower()
        case Mapping():
            return ", ".join(f"{key} = {setting(each)}" for key, each in value.items()) or "none"
        case list() | tuple():
            return ", ".join(map(setting, value)) or "none"
        case _:
            return str(value)


FILTERS = (
    whole,
    figure,
    plain,
    percent,
    ratio,
    size,
    stored_phrase,
    audited_phrase,
    hourly_price,
    moment,
    transaction_name,
    words,
    counted,
    some,
    setting,
)
