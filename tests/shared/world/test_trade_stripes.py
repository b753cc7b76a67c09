from hypothesis import given
from hypothesis import strategies as st

from coordinator.evidence.world_state import TRADE_IDS_FOR_A_WINDOW
from shared.world.trade_stripes import PRESPLIT_STRIPES, STRIPE_IDS, TradeStripes

FIRST = 2001 * TRADE_IDS_FOR_A_WINDOW


@given(st.integers(1, PRESPLIT_STRIPES), st.integers(0, 200))
def test_the_ranges_hold_exactly_the_ids_of_the_numbers_dealt(count, dealt):
    stripes = TradeStripes(FIRST, count)
    ids = [stripes.id_of(FIRST + number) for number in range(dealt)]
    ranges = stripes.ids_below(FIRST + dealt)
    assert sorted(set(ids)) == [each for ids in ranges for each in ids]
    assert (len(set(ids)), len(ranges)) == (dealt, min(count, dealt))


def test_one_stripe_leaves_a_number_as_it_is():
    assert TradeStripes(FIRST).id_of(FIRST + 3 * STRIPE_IDS + 7) == FIRST + 3 * STRIPE_IDS + 7


def test_the_stripes_stay_in_their_windows_block():
    assert PRESPLIT_STRIPES * STRIPE_IDS <= TRADE_IDS_FOR_A_WINDOW
