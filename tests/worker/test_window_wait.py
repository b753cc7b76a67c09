"""How long a window's loop sleeps, on a clock that the test moves."""

from types import SimpleNamespace

import pytest

from tests.worker.emulators.paced import Paced
from worker.pressure import window


@pytest.mark.parametrize("rate", [7, 300, 5000])
def test_no_token_waits_for_the_end_of_the_transaction_before_it(monkeypatch, rate):
    paced, late_s, waits_s = Paced(rate, warmup_s=0, end_s=2), [], []
    monkeypatch.setattr(window, "monotonic", lambda: paced.now_s)

    def offer():
        late_s.extend(paced.now_s - due_s for due_s in paced.due_times_at(paced.now_s))

    def poll(timeout_s, punctually=False):
        """No transaction ever ends."""
        waits_s.append(timeout_s)
        paced.now_s += timeout_s + (1e-6 if punctually else 1e-3)
        loop._over = paced.now_s >= 1

    loop = SimpleNamespace(
        _engine=SimpleNamespace(offer=offer, poll=poll),
        _customers=paced.customers,
        _clock=SimpleNamespace(zero_s=0),
        _tick_s=window.TICK_S,
        _tick=lambda now_s, since_s: None,
        **dict.fromkeys(("_terminals", "_split", "_over", "_closed", "_leave_by_s")),
    )
    window._WindowLoop.run(loop)
    assert len(late_s) >= 0.99 * rate
    assert max(late_s) <= 0.0011
    assert sorted(late_s)[len(late_s) // 2] <= 1e-5
    assert max(waits_s) <= window.TICK_S + 1e-9
