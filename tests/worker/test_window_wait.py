"""How long a window's loop may sleep, on a clock that the test moves."""

import math

import pytest

from tests.worker.emulators.test_customers import Paced
from worker.pressure.window import TICK_S, longest_wait_s


@pytest.mark.parametrize("rate", [70, 300, 5000])
def test_no_token_waits_for_the_end_of_the_transaction_before_it(rate):
    paced, late_s = Paced(rate, warmup_s=0, end_s=2), []
    while (now_s := paced.now_s) < 1:
        wait_s = longest_wait_s(TICK_S, paced.customers.due_s - now_s)
        # As the engine does, with sessions to spare and transactions that do not end.
        late_s += [now_s - due_s for due_s in paced.due_times_at(now_s)]
        paced.now_s += math.ceil(wait_s * 1000) / 1000
    assert len(late_s) >= 0.99 * rate
    assert max(late_s) <= 0.002


def test_without_a_schedule_it_sleeps_until_the_tick_and_never_past_it():
    assert longest_wait_s(TICK_S, math.inf) == TICK_S
    assert longest_wait_s(0.0002, -1) == longest_wait_s(0.0002, 0.005) == 0.0002
