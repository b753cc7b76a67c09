"""Money rules. Amounts are whole cents, and halves round away from zero."""

from shared.world.lcg import jitable

EXEMPT, WITHHELD, TAXED = 0, 1, 2  # ca_tax_st
COMMISSION_RATE_ONE = 10_000  # cr_rate is a percentage with two decimals: 0.40 is 40.
TAX_RATE_ONE = 100_000  # tx_rate is a fraction with five decimals: 0.15 is 15,000.
SETTLEMENT_DAYS = 2


@jitable
def divide_rounded(dividend: int, divisor: int) -> int:
    """`divisor` must be positive."""
    magnitude = (2 * abs(dividend) + divisor) // (2 * divisor)
    return -magnitude if dividend < 0 else magnitude


@jitable
def commission_cents(value_cents: int, rate: int) -> int:
    return divide_rounded(value_cents * rate, COMMISSION_RATE_ONE)


@jitable
def tax_cents(gain_cents: int, rate: int, tax_status: int) -> int:
    if gain_cents <= 0 or tax_status == EXEMPT:
        return 0
    return divide_rounded(gain_cents * rate, TAX_RATE_ONE)


@jitable
def settlement_cents(
    is_sell: bool, value_cents: int, charge: int, commission: int, tax: int, tax_status: int
) -> int:
    amount = (value_cents if is_sell else -value_cents) - charge - commission
    return amount - tax if tax_status == WITHHELD else amount
