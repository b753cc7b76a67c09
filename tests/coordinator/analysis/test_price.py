import pytest
from attrs import evolve

from coordinator.analysis.comparison.outcome import judge_comparison, judge_unpaired, order_of
from coordinator.analysis.price import priced
from coordinator.analysis.search.points import Point
from coordinator.analysis.search.sessions import judge_ceiling
from coordinator.evidence.codec import read_part
from coordinator.evidence.experiments import Pair, SearchLimits, Trial
from coordinator.evidence.window import WindowResult
from coordinator.report.figures import comparison_figures
from coordinator.report.formats import price_phrase
from shared.base.errors import Refusal
from tests.coordinator.guard.evidence import PLAN, RECEIPT, Evidence, objections
from tests.support.conditions import scenario_of
from tests.support.receipts import KEPT

KEPT_WINDOW = read_part(KEPT[-1] / RECEIPT, WindowResult)


def window(speed, *options):
    throughput = evolve(KEPT_WINDOW.throughput, transactions_per_second=speed, statement_qps=speed)
    return priced(evolve(KEPT_WINDOW, throughput=throughput), scenario_of(*options), None)


def at(price, currency="USD"):
    return f"target.cost_per_hour={price}", f"target.currency={currency}"


def pairs_of(a, b):
    return [Pair(n, order_of(n), Trial(a), Trial(b), ratio=b.qps / a.qps) for n in range(1, 11)]


def test_a_million_transactions_cost_the_hours_that_they_take():
    assert window(1000, *at(7.2)).cost_per_million_transactions == pytest.approx(2)
    assert price_phrase(window(1e6, *at(0.9, "€"))) == (
        "0.000250 € for a million transactions, at 0.9 € an hour"
    )
    for unpriced in (window(0, *at(7.2)), window(1000, "target.currency=USD")):
        assert (unpriced.cost_per_million_transactions, price_phrase(unpriced)) == (None, "")


@pytest.mark.parametrize("option", ["cost_per_hour=$3", "cost_per_hour=0", "currency=3 USD"])
def test_a_price_that_is_no_number_or_a_currency_that_has_one_is_refused(option):
    with pytest.raises(Refusal, match=f"target.{option.partition('=')[0]}"):
        scenario_of(f"target.{option}")


def test_a_side_may_have_its_own_price():
    scenario = scenario_of("pressure.mode=compare", *at(2), "compare.b.target.cost_per_hour=6")
    sides = scenario.compare.a, scenario.compare.b
    assert [priced(KEPT_WINDOW, scenario, side).cost_per_hour for side in sides] == [2, 6]


def test_a_ceiling_has_the_price_of_its_step():
    curve = {1: 500, 2: 1000, 4: 900, 8: 800}
    points = [Point.of(evolve(window(x, *at(7.2)), concurrency=n)) for n, x in curve.items()]
    ceiling = judge_ceiling(points, SearchLimits(tuple(curve)))
    assert ceiling.cost_per_million_transactions == pytest.approx(2)


def test_twice_the_speed_at_three_times_the_price_is_dearer_by_half():
    a, b = window(1000, *at(1)), window(2000, *at(3, "usd"))
    paired = judge_comparison(pairs_of(a, b), 10, 0.0)
    for found in (paired, judge_unpaired([a] * 3, [b] * 3)):
        assert [found.median_ratio, found.price_median_ratio] == pytest.approx([2, 1.5])
        assert found.price_interval == pytest.approx([1.5, 1.5])
        assert "Its price for a transaction is 1.500 times A's" in found.summary
        assert found.verdict == "GO"
    tiles = comparison_figures(paired, pairs_of(a, b), None).tiles
    assert [each[:2] for each in tiles[2:4]] == [
        ("2.000", "throughput, B over A"),
        ("1.500", "price, B over A"),
    ]


@pytest.mark.parametrize(
    ("of_a", "of_b", "reason"),
    [
        ((), (), None),
        (at(1), (), "B lacks target.cost_per_hour"),
        (at(1), at(1, "EUR"), "they are not in one currency"),
    ],
)
def test_prices_that_cannot_be_compared_have_no_ratio(of_a, of_b, reason):
    found = judge_comparison(pairs_of(window(1000, *of_a), window(2000, *of_b)), 10, 0.0)
    assert (found.price_median_ratio, found.price_reason) == (None, reason)
    assert ("price" in found.summary) == bool(reason)


def test_the_guard_works_the_price_out_again(tmp_path):
    evidence = Evidence(tmp_path / "attempt").under_present_rules()
    evidence.set(PLAN, "scenario/target/cost_per_hour", 3.6)
    with evidence.editing(RECEIPT) as receipt:
        cost = 1000 / receipt["throughput"]["transactions_per_second"]
        receipt |= {"cost_per_hour": 3.6, "cost_per_million_transactions": cost}
    assert evidence.reseal().judge().valid
    evidence.set(RECEIPT, "cost_per_million_transactions", cost / 2)
    assert "cost_per_million_transactions is" in objections(evidence.reseal().judge())["receipt"]
