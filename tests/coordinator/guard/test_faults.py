"""Stalls and lost commits can be neither hidden nor made up."""

import pytest

from tests.coordinator.guard.evidence import INTERVALS, RECEIPT, findings_for, objections, unmet

STALL = {"second": 5, "seconds": 3, "held_back": False}


@pytest.fixture
def stalled(synthetic):
    """Its seconds show a stall, of which its receipt says nothing."""
    synthetic.fixed()
    assert synthetic.judge().formal
    with synthetic.editing(INTERVALS) as rows:
        for row in rows:
            row["oldest_in_flight_ms"] = 2000 * (5 <= int(row["second"]) < 8)
    return synthetic


def test_a_receipt_that_hides_a_stall_is_rejected(stalled):
    judgement = stalled.reseal().judge()
    assert not judgement.valid
    assert "shows a stall of 3 s" in objections(judgement)["stalls"]


def test_a_stall_must_be_among_the_findings_and_is_then_valid_but_not_formal(stalled):
    stalled.set(RECEIPT, "stalls", [STALL])
    assert "leave out a warning" in objections(stalled.reseal().judge())["audit"]
    with stalled.editing(RECEIPT) as receipt:
        receipt.update(findings_for(receipt))
    judgement = stalled.reseal().judge()
    assert judgement.valid
    assert unmet(judgement)


@pytest.mark.parametrize(
    ("path", "value"),
    [
        ("durability", None),
        ("durability/acknowledged", lambda count: count + 1),
        ("durability/lost_trade_ids", [7]),
    ],
)
def test_figures_of_durability_that_do_not_add_up_are_rejected(synthetic, path, value):
    synthetic.fixed().set(RECEIPT, path, value)
    assert "durability" in objections(synthetic.reseal().judge())
