"""No later receipt seals the last one, so it is edited here with no hash put right."""

import pytest

from coordinator.analysis.verdict.version import RULES
from tests.coordinator.guard.evidence import (
    HISTOGRAMS,
    PLAN,
    READINGS,
    RECEIPT,
    failed,
    outcomes,
    with_failure,
)

EARLIER = {"build": "0" * 64, "rules": 2}


def of_the_second_release(evidence):
    """It had no readings, and its rules only in the receipt."""
    evidence.set(PLAN, "rules", ...)
    evidence.remove(READINGS)
    with evidence.editing(RECEIPT) as receipt:
        receipt |= EARLIER
    return evidence.reseal()


def said_after(evidence, **fields):
    with evidence.editing(RECEIPT) as receipt:
        receipt |= fields
    judgement = evidence.judge()
    assert outcomes(judgement) == ["rejected"]
    return " ".join(failed(judgement).values())


@pytest.fixture(params=["0.3.0", "0.2.0"])
def too_slow(request, synthetic):
    synthetic.fixed(seconds=2).remove("cleanup.json")
    synthetic.set(PLAN, "scenario/pressure/max_p90", 1e-4)
    with synthetic.editing(RECEIPT) as receipt:
        receipt["findings"].append({"code": "latency_limit", "severity": "failure", "text": "No."})
        receipt.update(status="fail", failures=["No."])
    synthetic.reseal()
    if request.param == "0.2.0":
        of_the_second_release(synthetic)
    judgement = synthetic.judge()
    assert (judgement.valid, outcomes(judgement)) == (True, ["too_slow"])
    return synthetic


@pytest.mark.parametrize("p90", [None, 0.05])
@pytest.mark.parametrize("more", [{}, EARLIER, EARLIER | {"rules": 0}, EARLIER | {"rules": 99}])
def test_a_missed_limit_cannot_be_made_a_pass_under_any_rules(too_slow, p90, more):
    if p90:
        too_slow.set(RECEIPT, "all_transactions/latency_ms/p90", p90)
    others = too_slow.read(RECEIPT)["findings"][:-1]
    assert said_after(too_slow, status="pass", failures=[], findings=others, **more)


def test_a_percentile_of_one_type_must_be_that_of_its_histogram(too_slow):
    too_slow.set(RECEIPT, "transactions/trade_order/latency_ms/p90", lambda ms: ms - 0.001)
    said = failed(too_slow.reseal().judge())["runs/0001 latency"]
    assert said.startswith("trade_order.latency_ms.p90 is given as")
    too_slow.remove(HISTOGRAMS)
    assert "histograms.jsonl is missing" in failed(too_slow.reseal().judge())["runs/0001 receipt"]


@pytest.mark.parametrize("more", [{}, EARLIER, {"rules": RULES + 1, "build": "0" * 64}])
def test_a_failure_that_no_figure_shows_cannot_be_taken_out(synthetic, more):
    synthetic.fixed(seconds=2).remove("cleanup.json")
    with synthetic.editing(RECEIPT) as receipt:
        honest = {key: receipt[key] for key in ("status", "failures", "warnings", "findings")}
        receipt |= with_failure("A worker crashed.", "worker_crashed")
    assert outcomes(synthetic.reseal().judge()) == ["failed"]
    assert " is given as " in said_after(synthetic, **honest, **more)


def test_a_poor_result_cannot_be_passed_off_as_a_failed_run(synthetic):
    synthetic.fixed(seconds=2).remove("cleanup.json")
    assert "by readings.json" in said_after(synthetic, **with_failure("No."))


def test_a_pass_needs_its_readings(synthetic):
    synthetic.fixed(seconds=2).remove(READINGS)
    assert "readings.json is missing" in said_after(synthetic.reseal(readings=False))


@pytest.mark.parametrize("old", [False, True])
def test_a_rate_must_be_the_scenarios(synthetic, old):
    synthetic.fixed(seconds=2)
    loop = {"rate": 9, "offered": 18, "completed": 18, "dropped": 0}
    (of_the_second_release(synthetic) if old else synthetic).set(RECEIPT, "open_loop", loop)
    assert "open_loop.rate is given as 9" in said_after(synthetic.reseal())


def test_the_second_releases_pass_has_no_failed_audit(synthetic):
    of_the_second_release(synthetic.fixed(seconds=2)).set(RECEIPT, "audit/0/passed", False)
    assert "failed. Synthetic." in said_after(synthetic.reseal())


@pytest.mark.parametrize(
    "path", ["ceiling/statement_qps", "pairs/0/ratio", "comparison/median_ratio"]
)
def test_an_earlier_releases_conclusion_quotes_its_windows(synthetic, path):
    if path.startswith("ceiling"):
        synthetic.steps("ceiling", {1: 1000, 2: 2000, 4: 2010})
    else:
        synthetic.compare(a=1000, b=990)
    synthetic.set(RECEIPT, "build", EARLIER["build"])
    assert synthetic.judged_by(RULES - 1).judge().valid
    synthetic.set(RECEIPT, path, lambda figure: figure * 2)
    assert " given as " in said_after(synthetic.reseal())


@pytest.mark.parametrize("mode", ["ceiling", "ramp"])
def test_a_search_cannot_pass_with_a_limit_that_it_did_not_measure(synthetic, mode):
    synthetic.steps(mode, {1: 1000, 2: 2000, 4: 2010})
    kind = "data_maintenance"
    synthetic.set(RECEIPT, f"steps/1/transactions/{kind}/latency_ms/p99", None)
    synthetic.set(RECEIPT, f"steps/2/transactions/{kind}/latency_ms/p99", None)
    synthetic.set(PLAN, "scenario/pressure/max_p99", {kind: 1.0})
    limit = {"percentile": "p99", "transaction": kind, "ms": 1000}
    synthetic.set(RECEIPT, "search/latency_limits", [limit])
    assert f"No {kind} transaction was measured" in said_after(synthetic.reseal())
