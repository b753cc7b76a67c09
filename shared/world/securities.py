"""Securities and their companies. A security is known by its index in the world, from 0."""

from shared.world.customers import FIRST_ID
from shared.world.lcg import jitable

COMPANIES_PER_UNIT = 500
SECURITIES_PER_UNIT = 685
NEWS_PER_COMPANY = 2
RIVALS_PER_COMPANY = 3
QUARTERS = 20
INDUSTRY_COUNT = 102
EXCHANGE_IDS = ("NYSE", "NASDAQ", "AMEX", "PCX")
EXCHANGE_COUNT = len(EXCHANGE_IDS)
ISSUES = ("COMMON", "PREF_A", "PREF_B", "PREF_C", "PREF_D")
_ISSUE_STARTS = (0, 500, 600, 650, 675)  # Within a load unit.


@jitable
def issue_of(security: int) -> int:
    """An index into ISSUES."""
    issue = len(_ISSUE_STARTS) - 1
    while security % SECURITIES_PER_UNIT < _ISSUE_STARTS[issue]:
        issue -= 1
    return issue


@jitable
def company_of(security: int) -> int:
    offset = security % SECURITIES_PER_UNIT - _ISSUE_STARTS[issue_of(security)]
    return FIRST_ID + security // SECURITIES_PER_UNIT * COMPANIES_PER_UNIT + offset


@jitable
def exchange_of(security: int) -> int:
    """An index into EXCHANGE_IDS."""
    return security % EXCHANGE_COUNT


@jitable
def industry_of(company_id: int) -> int:
    """An index into the industries. Each has companies in every load unit."""
    return company_id * 37 % INDUSTRY_COUNT


@jitable
def symbol_width(securities: int) -> int:
    width, symbols = 4, 26**4
    while symbols < securities:
        width, symbols = width + 1, symbols * 26
    return width


@jitable
def symbol_spacing(securities: int) -> int:
    symbols: int = 26 ** symbol_width(securities)
    return symbols // securities


@jitable
def packed_symbol(security: int, securities: int) -> int:
    """A symbol's capitals, the first in the lowest byte. Symbols sort as their indexes do."""
    number, packed = security * symbol_spacing(securities), 0
    for _ in range(symbol_width(securities)):
        packed = packed << 8 | (65 + number % 26)
        number //= 26
    return packed


def symbol(security: int, securities: int) -> str:
    return packed_symbol(security, securities).to_bytes(8, "little").rstrip(b"\0").decode()


def security_of(symbol: str, securities: int) -> int:
    number = 0
    for letter in symbol.encode():
        number = number * 26 + letter - 65
    return number // symbol_spacing(securities)
