import json

import pytest

from tests.coordinator.results.stored import fixed_runs, killed, labelled


def test_the_faster_side_is_named_in_either_order(call, made):
    slow, fast = fixed_runs(made, 990, 1000, 1010), fixed_runs(made, 1980, 2000, 2020)
    for folder in slow + fast:
        labelled(made, folder, "before" if folder in slow else "after")
    for a, b, outcome, ratio in ((slow, fast, "b_faster", 2), (fast, slow, "a_faster", 0.5)):
        found = json.loads(call("diff", "-a", *a, "--json", "-b", *b).stdout)
        comparison = found["comparison"]
        assert (comparison["outcome"], comparison["paired"]) == (outcome, False)
        assert comparison["median_ratio"] == pytest.approx(ratio)
        assert "after is 100.0% faster than before." in comparison["summary"]
        assert [x["code"] for x in found["findings"]] == ["not_paired"]


def test_too_few_runs_still_show_the_differences_and_what_else_differs(call, made, released):
    (new,) = fixed_runs(made, 26223, profile="hot-symbol")
    made.set("runs/0001/receipt.json", "deck", {"trade_order": 1})
    ended = call("diff", "-a", released.root / "runs/0001", "-b", new)
    assert "statements/s 13,112 26,223 +100.0%" in " ".join(ended.stdout.split())
    assert "Too few to say which is faster" in ended.stdout
    assert "not paired" in ended.stdout
    for text in ("size: A has 10M, and B has 50G", "mix", "profile: A has canonical"):
        assert f"The runs differ in {text}" in ended.stderr


@pytest.mark.parametrize(
    ("rates", "status", "said"),
    [
        ((890, 900, 910), 1, "10.0% below"),
        ((965, 970, 975), 0, ""),
        ((1990, 2000, 2010), 0, ""),
        ((600, 900, 1300), 0, "vary too much"),
        ((900,), 1, "10.0% below"),
        ((950,), 0, ""),
    ],
)
def test_only_a_loss_beyond_the_limit_fails(call, made, rates, status, said):
    a, b = fixed_runs(made, 1000, 1000, 1000), fixed_runs(made, *rates)
    stderr = call("diff", "-a", *a, "-b", *b, "--fail-if-slower", "5%", status=status).stderr
    assert said in stderr if said else not stderr


def test_a_run_that_was_only_too_slow_counts_and_so_does_a_ceiling(call, made):
    (slow,) = fixed_runs(made, 500, minimum=1000)
    made.steps("ceiling", {1: 500, 2: 1000, 4: 1000, 8: 1000})
    found = json.loads(call("diff", "-a", slow, "-b", made.root / "runs/0002", "--json").stdout)
    assert found["comparison"]["median_ratio"] == pytest.approx(2)
    assert "other_mode" in [x["code"] for x in found["findings"]]


def test_what_would_mislead_is_refused(call, made):
    good, other, broken = fixed_runs(made, 100, 100, 100)
    killed(made, broken)
    made.steps("ramp", {1: 100})
    ramp = made.root / "runs/0004"
    stderr = call("diff", "-a", good, broken, "-b", good, ramp, status=2).stderr
    for text in ("0003 is no valid result", "is the same run as", "0004 is a ramp run"):
        assert text in stderr
    for limit in ("0.5", "nan%", "100%"):
        ended = call("diff", "-a", good, "-b", other, "--fail-if-slower", limit, status=2)
        assert "such as 5%" in ended.stderr
