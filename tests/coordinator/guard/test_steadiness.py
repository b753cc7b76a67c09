import pytest

from tests.coordinator.guard.evidence import (
    INTERVALS,
    RECEIPT,
    findings_for,
    objections,
    steady_for,
)

FALLING = [12_000 + 200 * (10 - second) for second in range(21)]


@pytest.fixture
def falling(synthetic):
    """Its seconds fall about the same mean, and its receipt still calls them steady."""
    with synthetic.fixed(seconds=21).editing(INTERVALS) as rows:
        for row, statements in zip(rows, FALLING, strict=True):
            row["statements"] = statements
    return synthetic


def test_a_trend_must_be_stated_and_warned_of(falling):
    assert "steady.drift" in objections(falling.reseal().judge())["steady"]
    falling.set(RECEIPT, "steady", steady_for(FALLING)["steady"])
    assert "fell by 35%" in objections(falling.reseal().judge())["audit"]
    with falling.editing(RECEIPT) as receipt:
        receipt.update(findings_for(receipt))
    assert falling.reseal().judge().valid
    for key, value in (("steady/is_steady", True), ("steady", None)):
        falling.set(RECEIPT, key, value)
        assert "steady" in objections(falling.reseal().judge())
