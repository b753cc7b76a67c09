"""The facts behind the fixed tables, which are the same in every world."""

from typing import NamedTuple

from shared.world.lcg import jitable
from shared.world.securities import EXCHANGE_IDS, INDUSTRY_COUNT
from shared.world.trades import STOP_LOSS, is_market
from shared.world.words import capital, spell

STATUSES = {
    "ACTV": "Active",
    "CMPT": "Completed",
    "CNCL": "Canceled",
    "PNDG": "Pending",
    "SBMT": "Submitted",
}
TIERS = (1, 2, 3)
EMAIL_DOMAINS = ("example.com", "example.net", "example.org")
CASH_SETTLEMENT, MARGIN_SETTLEMENT = "Cash Account", "Margin"
ZIP_CODE_COUNT = 14_741
_US_ZIP_CODES = 9215
_US_DIVISIONS = 51
_DIVISION_RATES = 311


class Sector(NamedTuple):
    id: str
    name: str


class Industry(NamedTuple):
    id: str
    name: str
    sector_id: str


class TaxRate(NamedTuple):
    id: str
    name: str
    rate: int  # In units of 1 / TAX_RATE_ONE.


SECTORS = tuple(
    Sector(f"S{capital(n)}", f"{spell(n * 40_507 + 11, 3).capitalize()} Sector") for n in range(12)
)
INDUSTRIES = tuple(
    Industry(
        capital(n // 26) + capital(n),
        f"{spell(n * 400_009 + 7, 4).capitalize()} Industries",
        SECTORS[n % len(SECTORS)].id,
    )
    for n in range(INDUSTRY_COUNT)
)

DIVISIONS = tuple(first + second for first in "ABDEFGHJ" for second in "AEIKLMOR")
COUNTRY_TAX_RATES = {
    country: tuple(
        TaxRate(f"{prefix}{n}", f"{country} Income Tax Bracket {n}", rate)
        for n, rate in enumerate(rates, 1)
    )
    for country, prefix, rates in (
        ("USA", "US", (15_000, 27_500, 30_500, 35_500, 39_100)),
        ("CANADA", "CN", (16_000, 22_000, 26_000, 29_000)),
    )
}


def _division_rates(division: int) -> tuple[TaxRate, ...]:
    first, stop = (
        _DIVISION_RATES * n // len(DIVISIONS) + n % 2 * 2 for n in (division, division + 1)
    )
    code = DIVISIONS[division]
    return tuple(
        TaxRate(
            f"{code}{n}", f"Division {code} Tax Bracket {n}", n * (2500 + division * 370 % 2600)
        )
        for n in range(1, stop - first + 1)
    )


DIVISION_TAX_RATES = tuple(_division_rates(division) for division in range(len(DIVISIONS)))
TAX_RATES = tuple(
    sorted(rate for rates in (*COUNTRY_TAX_RATES.values(), *DIVISION_TAX_RATES) for rate in rates)
)


def zip_code(index: int) -> str:
    """Codes sort as their indexes do."""
    if index < _US_ZIP_CODES:
        return f"{1001 + index * 10 + index % 7:05}"
    area, digits = divmod((index - _US_ZIP_CODES) * 47, 10_000)
    first, second, third, fourth = map(int, f"{digits:04}")
    return f"{capital(area)}{first}{capital(second * 2)} {third}{capital(area * 7)}{fourth}"


def country_of(zip_index: int) -> str:
    return "USA" if zip_index < _US_ZIP_CODES else "CANADA"


def division_of(zip_index: int) -> int:
    if zip_index < _US_ZIP_CODES:
        return zip_index % _US_DIVISIONS
    return _US_DIVISIONS + zip_index % (len(DIVISIONS) - _US_DIVISIONS)


COMMISSION_BANDS = ((1, 200), (201, 500), (501, 2000), (2001, 999_999))
_BAND_RATES = (40, 36, 32, 20)
_DEAR_EXCHANGE = EXCHANGE_IDS.index("PCX")


@jitable
def commission_rate(tier: int, exchange: int, quantity: int) -> int:
    """In units of 1 / COMMISSION_RATE_ONE."""
    band = 0
    while quantity > COMMISSION_BANDS[band][1]:
        band += 1
    return _BAND_RATES[band] - 4 * (tier - 1) + (8 if exchange == _DEAR_EXCHANGE else 0)


@jitable
def charge_cents(tier: int, trade_type: int) -> int:
    if is_market(trade_type):
        return (500, 450, 250)[tier - 1]
    return (600, 500, 300)[tier - 1] + (50 if trade_type == STOP_LOSS else 0)
