"""A sweep's statistics and its words, on model databases."""

import random
from math import exp, log, sqrt

import pytest
from attrs import evolve
from hypothesis import given
from hypothesis import strategies as st

from coordinator.analysis.comparison.ratios import critical_t
from coordinator.analysis.sweep.outcome import sweep_findings
from coordinator.analysis.sweep.plan import balanced_orders, confirming
from coordinator.evidence.global_variables import GlobalVariable
from coordinator.evidence.queries import Analytics, Staleness
from coordinator.report.sweeps import cell_rows, scaling_and_costs
from tests.support.observed import FLUSH, server_with
from tests.support.receipts import OUTAGE, window
from tests.support.sweeps import settings_of, swept

TWELVE = "sweep.vary.target.session.model=[0,1,2,3,4,5,6,7,8,9,10,11]"
THREE = "sweep.vary.target.session.model=[0,1,2]"
SESSIONS = "sweep.vary.pressure.concurrency=[4,16]"


def by_model(*speeds, **changes):
    """`changes` are by model, as in of_2={"failed": "..."}."""

    def model(cell, _trial):
        at = cell.session["model"]
        return window(qps=speeds[at], **changes.get(f"of_{at}", {}))

    return model


def noisy(seed, gains=(), slowing=0.0):
    chance, gains = random.Random(seed), dict(gains)

    def model(cell, trial):
        speed = 1000 * gains.get(cell.session["model"], 1) * (1 - slowing) ** trial
        return window(qps=speed * chance.lognormvariate(0, 0.2))

    return model


@given(st.integers(2, 64), st.integers(1, 20))
def test_each_round_has_another_order_and_the_places_even_out(cells, rounds):
    orders = balanced_orders(range(cells), rounds)
    assert [sorted(order) for order in orders] == [[*range(cells)]] * rounds
    assert all(order != orders[at] for at, order in enumerate(orders[1:]))
    lateness = [sum(order.index(cell) for order in orders) for cell in range(cells)]
    assert rounds == 1 or max(lateness) - min(lateness) <= 1


def test_the_intervals_are_those_worked_out_by_hand():
    speeds = {0: [100, 200, 400], 1: [1000, 1000, 1000], 2: [10, 10, 10]}
    settings = settings_of(THREE, "sweep.confirm=false")
    sweep = swept(settings, lambda cell, _: window(qps=speeds[cell.session["model"]].pop())).sweep
    # Two deviations of log 2, over six degrees of freedom, for which t is 2.447.
    factor = exp(2.447 * sqrt(2 * log(2) ** 2 / 6) / sqrt(3))
    for cell, mean in zip(sweep.cells, (200, 1000, 10), strict=True):
        assert cell.statement_qps == pytest.approx(mean)
        assert cell.interval == pytest.approx([mean / factor, mean * factor], rel=1e-3)
    assert (sweep.best, sweep.near_best, sweep.confirmation) == (1, [], None)
    assert "was model = 1. That was not confirmed" in sweep.summary
    assert "faster" not in sweep.summary
    assert critical_t(24, 0.995) == pytest.approx(3.091, abs=0.002)  # From the tables.


def test_equal_cells_are_seldom_confirmed_or_told_apart():
    settings = settings_of(TWELVE)
    sweeps = [swept(settings, noisy(seed)).sweep for seed in range(200)]
    assert sum(each.gain is not None for each in sweeps) <= 10
    assert sum(len(each.near_best) for each in sweeps) > 0.95 * 11 * len(sweeps)
    # Without the confirmation, the best would seem to be a good gain.
    seeming = sorted(x.best_cell.statement_qps / x.cells[0].statement_qps for x in sweeps)
    assert seeming[100] > 1.15


@pytest.mark.parametrize("slowing", [0, 0.02])
def test_a_true_gain_is_mostly_confirmed_even_on_a_machine_that_slows(slowing):
    """At 2% a trial, the machine ends at a third of its speed."""
    settings = settings_of(TWELVE)
    sweeps = [swept(settings, noisy(n, {n % 11 + 1: 1.5}, slowing)).sweep for n in range(55)]
    right = [x.gain for n, x in enumerate(sweeps) if x.gain and x.best == n % 11 + 1]
    assert len(right) > 0.7 * len(sweeps)
    assert sorted(right)[len(right) // 2] == pytest.approx(0.5, abs=0.1)


def test_the_gain_that_is_quoted_is_the_confirmations():
    def flattered(cell, trial):
        return window(qps=1000 * (1 if not cell.session["model"] else 3 if trial < 9 else 1.2))

    sweep = swept(settings_of(THREE), flattered).sweep
    assert sweep.gain == pytest.approx(0.2)
    assert "against the baseline (model = 0), it was 20.0% faster" in sweep.summary
    assert sweep.summary.endswith("The rounds cannot tell the best from model = 2.")
    lucky = swept(settings_of(THREE), lambda x, n: flattered(x, n) if n < 9 else window()).sweep
    assert (lucky.gain, lucky.confirmation.outcome) == (None, "no_difference")
    assert "%" not in lucky.summary


def test_a_gain_is_told_with_the_latency_that_it_costs():
    sweep = swept(settings_of(THREE), by_model(1, 2, 3, of_2={"p99_ms": 15})).sweep
    assert sweep.summary.endswith("200.0% to 200.0%). Its p99 was 50.0% higher.")


def test_a_winner_that_fails_its_confirmation_is_said_to():
    def summary(**later):
        def model(cell, trial):
            at = cell.session["model"]
            return window(**{"qps": 1000 * (at + 1)} | (later if at and trial >= 9 else {}))

        return swept(settings_of(THREE, "pressure.max_p99=20ms"), model).sweep.summary

    assert summary(qps=500).endswith("against the baseline (model = 0), it was slower.")
    assert "It did not keep to the latency limits in those pairs." in summary(p99_ms=30)
    assert "limits" not in summary()


def test_a_baseline_that_wins_needs_no_confirmation():
    result = swept(settings_of(THREE), by_model(3, 2, 1))
    assert (result.pairs, result.sweep.confirmation, result.sweep.finished) == ([], None, True)
    assert result.sweep.summary == "The fastest of the 3 cells was the baseline (model = 0)."


def test_both_sides_have_the_winners_sessions_unless_those_are_the_only_axis():
    def sides(best, *options):
        found = confirming(settings_of(*options), best)
        return found and [(x.name, x.pressure.concurrency) for x in found[1:]]

    assert sides(1, SESSIONS) == [("4 sessions", 4), ("16 sessions", 16)]
    assert sides(5, THREE, SESSIONS)[0] == ("model = 0, 16 sessions", 16)
    assert sides(5, SESSIONS, THREE)[0] == ("16 sessions, model = 0", 16)
    assert sides(1, THREE, SESSIONS) is None  # It has the baseline's setting.
    cases = 'sweep.cases=[{name="a"}, {name="b", pressure.concurrency=24%s}]'
    assert sides(1, cases % "") == [("a", 8), ("b", 24)]
    assert sides(1, cases % ', before=["true"]') == [("a at 24 sessions", 24), ("b", 24)]


def test_the_best_keeps_to_the_latency_limits_in_every_round():
    def model(cell, trial):
        at = cell.session["model"]
        return window(qps=1000 * (at + 1), p99_ms=30 if (at, trial) == (2, 2) else 10)

    sweep = swept(settings_of(THREE, "pressure.max_p99=20ms"), model).sweep
    assert sweep.best == 1
    assert "in 1 of 3 trials. There, the p99 was 30.00 ms, past the 20" in sweep.cells[2].past_limit
    settings = settings_of(THREE, "pressure.max_p99=5ms", "pressure.min_statement_qps=1")
    none = swept(settings, model).sweep
    assert (none.best, none.summary) == (None, "No cell kept to the latency limits.")
    assert [each.code for each in sweep_findings(none, settings)] == ["too_slow"]


def test_a_failed_cell_is_never_the_best_and_a_disturbed_window_does_not_count():
    def model(cell, trial):
        if trial == 1:
            return window(qps=1, outages=[OUTAGE])
        return by_model(10, 20, 30)(cell, trial) if trial != 2 else window(failed="It broke.")

    result = swept(settings_of(THREE), model)
    assert (result.sweep.best, result.sweep.cells[1].statement_qps) == (1, pytest.approx(20))
    assert result.sweep.summary.startswith("The fastest of the 2 cells with a valid throughput was")
    assert result.sweep.summary.endswith("1 cell failed: model = 2.")
    marks = [row.marks for row in cell_rows(result)]
    assert marks == [["baseline"], ["best", "a window is not valid"], ["failed"]]


def test_a_cell_that_gives_up_durability_is_marked():
    servers = {f"of_{at}": {"server": server_with(**{FLUSH: x})} for at, x in enumerate("112")}
    sweep = swept(settings_of(THREE), by_model(10, 20, 30, **servers)).sweep
    assert [cell.durable for cell in sweep.cells] == [True, True, False]
    assert "It is not durable. The fastest durable cell was model = 1." in sweep.summary


def test_a_cell_that_turns_off_the_guard_against_torn_pages_is_not_durable():
    def model(cell, _):
        asked, value = [("1", "ON"), (None, "OFF"), ("0", "OFF")][cell.session["model"]]
        held = {"innodb_doublewrite": GlobalVariable(asked=asked, value=value, old_value="OFF")}
        return evolve(window(server=server_with(**{FLUSH: "1"})), global_variables=held)

    sweep = swept(settings_of(THREE, "sweep.confirm=false"), model).sweep
    assert [cell.durable for cell in sweep.cells] == [True, True, False]


def test_an_unfinished_sweep_names_no_winner():
    for trials in (2, 9, 28):
        result = swept(settings_of(THREE), by_model(10, 20, 30), trials)
        assert (result.sweep.finished, result.sweep.gain) == (False, None)
        assert result.sweep.summary.startswith("The sweep did not finish.")
        assert not any(row.is_best for row in cell_rows(result))


def test_efficiency_is_against_the_first_case_of_each_line():
    cases = 'sweep.cases=[{name="2", x=2, target.session.n=2}, {name="8", x=8, target.session.n=8}]'
    speeds = {(2, 4): 100, (2, 16): 200, (8, 4): 100, (8, 16): 600}

    def model(cell, _):
        return window(qps=speeds[cell.session["n"], cell.pressure.concurrency])

    sweep = swept(settings_of(cases, SESSIONS), model).sweep
    assert [cell.efficiency for cell in sweep.cells] == pytest.approx([1, 1, 0.25, 0.75])
    assert "At x = 8 (8, 16 sessions), throughput was 75% of" in next(scaling_and_costs(sweep))


@pytest.mark.parametrize(
    "axes",
    [
        ("sweep.vary.analytics.sessions=[0,2]", "sweep.vary.pressure.concurrency=[8,0]"),
        (
            'sweep.cases=[{name="t"}, {name="both", analytics.sessions=2}, '
            '{name="a", analytics.sessions=2, pressure.concurrency=0}, '
            '{name="other", analytics.sessions=2, before=["true"]}]',
        ),
    ],
)
def test_each_side_is_set_against_itself_alone(axes):
    def model(cell, _):
        trading, analytic = cell.pressure.concurrency, cell.pressure.analytics.sessions
        made = window(trading, (600 if analytic else 1000) * bool(trading))
        of_analytics = Analytics(
            sessions=analytic,
            queries_per_hour=80 if trading else 100,
            queries=[],
            staleness_seconds=Staleness(),
        )
        return evolve(made, analytics=of_analytics if analytic else None)

    sweep = swept(settings_of(*axes), model).sweep
    kept = [(x.trading_kept, x.analytics_kept) for x in sweep.cells]
    assert [each for each in kept if each != (None, None)] == [pytest.approx((0.6, 0.8))]
    trading, analytics = scaling_and_costs(sweep)
    assert ("trading kept 60%" in trading, "analytics kept 80%" in analytics) == (True, True)
    assert (sweep.best, sweep.finished) == (0, True)
