import json
import random
from types import SimpleNamespace

import pytest
from attrs import evolve

from coordinator.analysis.comparison.outcome import judge_unpaired
from coordinator.evidence.findings import warning
from coordinator.results.diff import Sample, gate, p99_gate, warnings_of_runs
from shared.base.finding_codes import Code
from tests.coordinator.results import stored
from tests.coordinator.results.stored import killed, labelled
from tests.support.conditions import record_conditions
from tests.support.receipts import window


def fixed_runs(made, *rates, variables=None, **options):
    folders = stored.fixed_runs(made, *rates, **options)
    record_conditions(made, folders, **variables or {})
    return folders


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
    ended = call("diff", "-a", released.root / "runs/0001", "-b", new)
    assert "statements/s 13,112 26,223 +100.0%" in " ".join(ended.stdout.split())
    assert "Too few to say which is faster" in ended.stdout
    assert "not paired" in ended.stdout
    for text in (
        "size is 10M on A and 50G on B",
        "the rows differ in",
        "pressure.workload_profile is canonical on A and hot-symbol on B",
        "not known to be alike: most server variables",
    ):
        assert text in " ".join(ended.stderr.split())


def test_memory_and_durability_lead_and_every_difference_is_named(call, made):
    small = {"innodb_buffer_pool_size": str(8 * 2**20), "innodb_flush_log_at_trx_commit": "2"}
    a = fixed_runs(made, 100, variables=small | {"tmp_table_size": "7"})
    b = fixed_runs(made, 100, variables={"innodb_buffer_pool_size": str(256 * 2**20)})
    found = json.loads(call("diff", "-a", *a, "-b", *b, "--json").stdout)
    codes = [x["code"] for x in found["findings"]]
    assert codes == ["durability_differs", "memory_differs", "variables_differ", "not_paired"]
    assert "8M on A and 256M on B" in found["warnings"][1]
    last = {"name": "tmp_table_size", "topic": "variables", "a": ["7"], "b": ["1"]}
    assert found["differing_conditions"][2:] == [last]
    assert "tmp_table_size is 7 on A and 1 on B" in call("diff", "-a", *a, "-b", *b).stdout


@pytest.mark.parametrize(
    ("rates", "status", "said"),
    [
        ((890, 900, 910), 1, "10.0% below"),
        ((965, 970, 975), 0, ""),
        ((1990, 2000, 2010), 0, ""),
        ((600, 900, 1300), 1, "vary too much"),
        ((600, 1000, 1600), 0, ""),
        ((900,), 1, "too few to prove it"),
        ((950,), 0, ""),
    ],
)
def test_only_a_loss_beyond_the_limit_fails(call, made, rates, status, said):
    a, b = fixed_runs(made, 1000, 1000, 1000), fixed_runs(made, *rates)
    stderr = call("diff", "-a", *a, "-b", *b, "--fail-if-slower", "5%", status=status).stderr
    assert said in stderr if said else not stderr


@pytest.mark.parametrize(
    ("p99s", "said"),
    [
        ((12, 12, 12), None),
        ((5, 5, 5), None),
        ((25, 25.1, 24.9), "150.0% above A's, and --fail-if-p99-worse allows 20%."),
        ((8, 13, 30), "vary too much to prove it. More runs or a wider limit would help."),
        ((13,), "too few to prove it. More runs or a wider limit would help."),
    ],
)
def test_only_a_rise_of_the_p99_beyond_the_limit_fails(p99s, said):
    sides = ([window(qps=100, p99_ms=ms) for ms in side] for side in ((10, 10, 10), p99s))
    comparison = judge_unpaired(*sides)
    assert [(x.code, x.text[-len(said) :]) for x in p99_gate(comparison, 0.2)] == (
        [("p99_worse", said)] if said else []
    )
    assert not [*p99_gate(comparison, None)]


def gated(a, b):
    comparison = judge_unpaired(*([window(qps=qps) for qps in side] for side in (a, b)))
    return [each.text for each in gate(comparison, 0.05) if each.severity == "failure"]


def test_a_run_that_collapsed_does_not_let_a_slower_side_through():
    assert gated([30, 30, 30], [15, 15])
    assert "More runs or a wider limit" in gated([30, 30, 30], [15, 15, 1])[0]
    assert "prove" not in gated([30, 30, 30], [15, 15, 15])[0]


def test_a_slower_b_never_turns_the_gates_failure_into_a_pass():
    draw, failed = random.Random(1), 0
    for _ in range(200):
        a, b = ([draw.uniform(60, 140) for _ in range(draw.randint(1, 6))] for _ in "ab")
        if gated(a, b):
            failed += 1
            assert gated(a, [qps * draw.choice([1, 0.99, 0.5, 0.01]) for qps in b]), (a, b)
            assert gated(a, [*b, min(b) * draw.choice([1, 0.5, 0.01])]), (a, b)
    assert 40 < failed < 160


def test_a_run_that_was_only_too_slow_counts_and_so_does_a_ceiling(call, made):
    (slow,) = fixed_runs(made, 500, minimum=1000)
    made.steps("ceiling", {1: 500, 2: 1000, 4: 1000, 8: 1000})
    found = json.loads(call("diff", "-a", slow, "-b", made.root / "runs/0002", "--json").stdout)
    assert found["comparison"]["median_ratio"] == pytest.approx(2)
    assert "pressure.mode is fixed on A and ceiling on B" in " ".join(found["warnings"])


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


def test_a_runs_own_warnings_are_repeated_once_for_its_side():
    def step(*codes):
        return evolve(window(), findings=[warning(code, f"It is {code}.") for code in codes])

    def sample(name, *codes, in_another_step=()):
        steps = [SimpleNamespace(result=step(*each)) for each in (codes, in_another_step)]
        run = SimpleNamespace(folder=name, receipt=SimpleNamespace(windows=steps))
        return Sample(run, steps[0].result)

    side = [sample("1", Code.STALL), sample("2", Code.NOT_DURABLE, Code.NOT_STEADY)]
    side.append(sample("3", Code.NOT_DURABLE, Code.BUSY_MACHINE))
    side.append(sample("4", in_another_step=(Code.BUSY_MACHINE, Code.NOT_STEADY)))
    assert [each.text for each in warnings_of_runs("B", side)] == [
        "B, in 3 and 1 other run: It is busy_machine.",
        "B, in 2: It is not_steady.",
        "B, in 2 and 1 other run: It is not_durable.",
    ]
