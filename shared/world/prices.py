"""Each security's price: a triangle wave between 20.00 and 30.00.

Loaded trading lasts a whole number of periods, so a run takes the wave up again at time 0.
"""

from shared.world.lcg import jitable

LOWEST_CENTS = 2000
HIGHEST_CENTS = 3000
PERIOD_MS = 900_000
_MS_PER_CENT = PERIOD_MS // 2 // (HIGHEST_CENTS - LOWEST_CENTS)


@jitable
def _phase_ms(security: int, time_ms: int) -> int:
    return (time_ms + 556_237 * security + 253_791) % PERIOD_MS


@jitable
def price_cents(security: int, time_ms: int) -> int:
    phase = _phase_ms(security, time_ms)
    return LOWEST_CENTS + (min(phase, PERIOD_MS - phase) + _MS_PER_CENT // 2) // _MS_PER_CENT


@jitable
def wait_for_limit_ms(security: int, time_ms: int, limit_cents: int, at_or_above: bool) -> int:
    """How long until the price meets a limit within the wave's range: 0 if it does now."""
    price = price_cents(security, time_ms)
    if price >= limit_cents if at_or_above else price <= limit_cents:
        return 0
    rising_phase = (limit_cents - LOWEST_CENTS) * _MS_PER_CENT
    wanted = rising_phase if at_or_above else PERIOD_MS - rising_phase
    return (wanted - _phase_ms(security, time_ms)) % PERIOD_MS
