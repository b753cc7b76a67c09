"""Attempts with several runs, and runs with several windows."""

import shutil

import pytest

from coordinator.guard.judge import judge
from shared.base.finding_codes import Code
from tests.coordinator.guard.evidence import (
    PLAN,
    RECEIPT,
    assert_valid,
    failed,
    objections,
    outcomes,
    with_failure,
)
from tests.support.cli import Tipoc
from tests.support.fleets import running, settings
from tests.support.receipts import KEPT
from tests.support.servers import url_of

CURVE = {1: 1000, 2: 2000, 4: 2010}


def own_up(evidence, name, status="fail", failure="Audit check x failed.", code="made_up"):
    with evidence.editing(name) as receipt:
        receipt.update(with_failure(failure, code, status))
        receipt["audit"][0]["passed"] = False
    return evidence.reseal()


def test_a_failed_run_counts_for_nothing_and_spoils_no_other(synthetic):
    alone = own_up(synthetic.fixed(), RECEIPT).judge()
    assert (list(failed(alone)), outcomes(alone)) == (["result"], ["failed"])
    beside = synthetic.fixed(restore=True).judge()
    assert (beside.formal, outcomes(beside)) == (True, ["failed", "passed"])
    assert "Audit check x failed." in beside.runs[0].detail


@pytest.mark.parametrize("has_findings", [True, False])
def test_a_receipt_that_was_only_written_ahead_is_no_pass(kept, has_findings):
    own_up(kept, RECEIPT, "interrupted", "tipoc run did not finish.", Code.UNFINISHED)
    if not has_findings:  # As the first release wrote it.
        kept.set(RECEIPT, "findings", ...)
        kept.reseal()
    with (kept.root / "runs/0001/events.jsonl").open("a") as journal:
        journal.write('{"at_s": 9')
    judgement = kept.judge()
    assert (list(failed(judgement)), outcomes(judgement)) == (["result"], ["interrupted"])


def test_a_run_killed_before_it_began_does_no_harm(kept):
    (kept.root / "runs/0002").mkdir()
    assert outcomes(assert_valid(kept.root)) == ["passed", "interrupted"]


def test_a_slow_run_stands_unless_it_claims_a_pass(synthetic):
    assert outcomes(assert_valid(synthetic.fixed(qps=5).root)) == ["too_slow"]
    with synthetic.editing(RECEIPT) as receipt:
        receipt.update(status="pass", failures=[], warnings=[], findings=[])
    assert "claims a pass" in failed(synthetic.reseal().judge())["runs/0001 verdict"]


def test_a_latency_limit_is_worked_out_again(synthetic):
    def judged(limit, **fields):
        synthetic.set(PLAN, "scenario/pressure/max_p90", limit)
        with synthetic.editing(RECEIPT) as receipt:
            receipt.update(fields)
        return synthetic.reseal().judge()

    synthetic.fixed()
    tight, loose = {"trade_order": 1e-6}, {"trade_order": 60, "all": 60}
    assert outcomes(judged(loose)) == ["passed"]
    assert "claims a pass. The p90 of trade_order" in failed(judged(tight))["runs/0001 verdict"]
    past = with_failure("Past.", "latency_limit")
    earlier = synthetic.read(RECEIPT)
    past |= {"warnings": earlier["warnings"], "findings": past["findings"] + earlier["findings"]}
    owned = judged(tight, **past)
    assert (failed(owned), outcomes(owned)) == ({}, ["too_slow"])
    assert "number of latency limits" in failed(judged(loose))["runs/0001 verdict"]


def test_a_ceiling_must_have_run_its_repeats(synthetic):
    synthetic.steps("ceiling", {1: 1000}).set(PLAN, "scenario/pressure/max_p90", 1e-6)
    assert "search.latency_limits" in failed(synthetic.reseal().judge())["runs/0001 receipt"]
    limit = {"percentile": "p90", "transaction": "all", "ms": 0.001}
    synthetic.set(RECEIPT, "search/latency_limits", [limit])
    assert "a step that was due" in failed(synthetic.reseal().judge())["runs/0001 verdict"]


def test_a_deleted_run_is_missed(synthetic):
    synthetic.fixed(qps=5).fixed(seconds=2).remove("runs/0002")
    assert "runs/0002/receipt.json is missing" in failed(synthetic.judge())["chain"]
    assert "counts 2 windows" in failed(synthetic.reseal().judge())["no_run_hidden"]
    synthetic.fixed(restore=True)
    assert "runs/0002 is missing" in failed(synthetic.judge())["no_run_hidden"]


def test_a_run_made_in_the_place_of_a_deleted_one_gives_it_away(synthetic):
    synthetic.fixed(qps=5).remove("runs/0001")
    synthetic.runs = 0
    judgement = synthetic.fixed(restore=True).judge()
    assert failed(judgement) == {
        "no_run_hidden": "By its own count, a window of runs/0001 followed 1 others. "
        "The journals show 0."
    }


@pytest.mark.parametrize(
    ("mode", "path", "value", "said"),
    [
        ("ceiling", "ceiling/statement_qps", 3000, "ceiling.statement_qps"),
        ("ceiling", "ceiling/limited_by", "max_p99", "ceiling.limited_by"),
        ("ceiling", "steps/1/restored", False, "restored"),
        ("ceiling", "steps/1/throughput/statement_qps", 1, "Window 2: statement_qps"),
        ("ceiling", "steps/2", ..., "list of windows"),
        ("ceiling", "search/max_p99_ms", 1, "max_p99_ms"),
        ("ceiling", "search/by", "rate", "search.by"),
        ("ceiling", "ceiling/confirmed", True, "ceiling.confirmed"),
        ("ramp", "ramp/stopped_by", "plateau", "ramp.stopped_by"),
        ("ramp", "steps/0", lambda step: step | with_failure("No."), "Window 1 failed"),
        ("ramp", "steps/0/failures", ["No."], "of window 1 are not those of its findings"),
        ("ramp", "steps/1/evolved", False, "Window 2: evolved"),
    ],
)
def test_every_step_and_the_conclusion_are_worked_out_again(synthetic, mode, path, value, said):
    assert synthetic.steps(mode, CURVE).judge().valid
    synthetic.set(RECEIPT, path, value)
    assert said in " ".join(failed(synthetic.reseal().judge()).values())


@pytest.mark.full
def test_a_comparison_is_worked_out_again(synthetic):
    honest = assert_valid(synthetic.compare(a=1000, b=990).root)
    assert honest.runs[0].detail.startswith("NO-GO. A is 1.0% faster than B.")
    intact = synthetic.read(RECEIPT)
    for path, value, said in (
        ("comparison/verdict", "GO", "comparison.verdict"),
        ("comparison/outcome", "b_faster", "comparison.outcome"),
        ("comparison/a_name", "theirs", "comparison.a_name"),
        ("pairs/3/b/topology/prepared_statements", lambda x: not x, "and others text"),
        ("pairs/3/b/restored", False, "restored"),
        ("pairs/4/ratio", 1.5, "ratio of pair 5"),
        ("pairs/0/order", "BA", "list of windows"),
        ("pairs/2/a/workload_profile/name", "hot-symbol", "pressure.workload_profile"),
    ):
        synthetic.write(RECEIPT, intact)
        synthetic.set(RECEIPT, path, value)
        assert said in " ".join(failed(synthetic.reseal().judge()).values())


@pytest.mark.full
def test_a_real_attempt_with_a_killed_run_and_every_kind_of_start(tmp_path, mariadb):
    tipoc = Tipoc(
        tmp_path,
        f'size = "10M"\ntarget.url = "{url_of(mariadb.unused_database())}"\n'
        "prepare.layout_version = 2\nfleet.local_workers = 1\n"
        "pressure = {concurrency = 2, warmup = 0, duration = 1.5}",
    )
    tipoc.passes("init")
    tipoc.passes("prepare")
    with running(tipoc, "run", *settings(pressure__duration=600)) as run:
        run.until_second(1)
    assert tipoc.run("run", *settings(pressure__min_statement_qps=10**9)).returncode == 1
    tipoc.passes("run", *settings(pressure__mode="ceiling", pressure__steps=[2]))
    tipoc.passes("cleanup")
    judgement = assert_valid(tipoc.root)
    assert outcomes(judgement) == ["interrupted", "too_slow", "passed"]
    assert (judgement.build_matches, judgement.formal) == (True, False)
    shutil.copy(KEPT[-1] / RECEIPT, tipoc.root / RECEIPT)
    assert "belongs to attempt" in failed(judge(tipoc.root))["receipts"]


def test_a_go_beyond_a_latency_limit_is_rejected(synthetic):
    assert outcomes(synthetic.compare(a=1000, b=2000).judge()) == ["passed"]
    synthetic.set(PLAN, "scenario/pressure/max_p99", 1e-6)
    assert "verdict is given as GO" in objections(synthetic.reseal().judge())["verdict"]
