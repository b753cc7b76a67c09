"""A comparison of two servers, in list, show, export and the guard."""

import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest
from attrs import evolve

from coordinator.analysis.comparison.fairness import findings_of_pairs
from coordinator.analysis.comparison.outcome import judge_comparison, with_ratios
from coordinator.compare.command import _result
from coordinator.compare.sides import Side, Sides
from coordinator.evidence.codec import decode, document_of
from coordinator.evidence.experiments import LatencyLimit, Pair
from coordinator.evidence.files import sha256_of
from coordinator.evidence.findings import Judged, failure
from coordinator.guard.checks import Unsound
from coordinator.guard.comparison import outcome, run_name
from coordinator.report.cautions import cautions_of_servers
from coordinator.report.headline import headline_of_servers
from coordinator.results.stored_comparisons import read_comparison
from coordinator.scenario.model import SideNames
from shared.base.finding_codes import Code
from tests.coordinator.report.runs import Page
from tests.coordinator.results.stored import PRIVATE_LABEL, PRIVATE_NOTE, exported, in_place
from tests.support.conditions import scenario_of

FASTER = "near is 25.6% faster than far."
RESULT, NAMES = "comparison.json", SideNames("near", "far")
LIMIT = LatencyLimit("p99", "all", 3_600_000)


def test_it_is_listed_and_each_trial_names_it(call, comparison):
    (row,) = json.loads(call("list", "--mode", "compare", "--json").stdout)
    assert (row["run"], row["outcome"]) == ("runs/comparisons/0001", "a_faster")
    assert FASTER in call("list", "--last", 1).stdout
    rows = json.loads(call("list", "runs/far", "--json").stdout)
    assert [(x["comparison"], x["side"], x["pair"]) for x in rows] == [
        (None, None, None),
        *((row["run"], "far", pair) for pair in range(1, 11)),
    ]
    assert "In pair 10 of runs/comparisons/0001." in call("list", "runs/near").stdout
    in_place(comparison).set(RESULT, "comparison/outcome", "b_faster")
    assert "comparison.outcome is given" in call("list", "--status", "rejected").stdout
    (comparison / RESULT).write_text("{")
    assert "Skipped a comparison" in call("list").stderr


def test_it_is_shown_and_drawn_with_links_to_its_trials(call, comparison):
    said = call("show", comparison, "--html", "out/again.html").stdout
    assert FASTER in said
    assert "The comparison passed." in said
    page = Page(Path("out/again.html"))
    assert page.says("verdict").startswith("near is faster")
    assert 'href="../runs/far/attempt-0001/runs/0011/report.html"' in page.html


def test_its_bundle_has_its_trials_and_no_path_of_its_maker(call, guard, comparison, tmp_path):
    root, ends = exported(call, comparison)
    shutil.rmtree("runs")
    files = [x for x in root.rglob("*") if x.is_file()]
    for text in (PRIVATE_LABEL, PRIVATE_NOTE, "engineers-home", str(tmp_path), "tipoc-export"):
        assert [x for x in files if text in x.read_text()] == []
    said = guard("--bundle", root)
    assert said.count("1 other run up to then. By the exporter's word, 1 of them failed.") == 2
    assert FASTER in said
    assert ends["bundle.json"] in said
    packed = root / "runs/comparisons/0001"
    assert (
        'href="../../far/attempt-0001/runs/0002/report.html"' in Page(packed / "report.html").html
    )
    assert "The comparison passed." in call("show", packed).stdout


def judged_again(result):
    pairs = decode(result["pairs"], list[Pair])
    result["comparison"] = document_of(judge_comparison(pairs, 10, 0.0, NAMES))


def with_a_faster_trial(result):
    pair = result["pairs"][0]
    pair["b"]["throughput"]["statement_qps"], pair["ratio"] = 1000, 1.0
    judged_again(result)


def cut_short(result):
    del result["pairs"][-1], result["runs"][-2:]
    judged_again(result)


def without_its_second_pair(result):
    del result["pairs"][1], result["runs"][2:4]


def with_its_first_pair_uncounted(result):
    for run in result["runs"][:2]:
        run["pair"] = None


@pytest.mark.parametrize(
    ("forge", "said"),
    [
        (lambda x: x["comparison"].update(outcome="b_faster"), "outcome is given as b_faster"),
        (lambda x: x["comparison"].update(interval=[0.1, 0.2]), "comparison.interval is given"),
        (lambda x: x.update(findings=[], warnings=[]), "Its findings leave this out"),
        (lambda x: x.update(build="0" * 64), "Its build is not that of its trials"),
        (lambda x: x["a"].update(label="tuned"), "The label of near"),
        (lambda x: x["runs"][0].update(receipt_sha256="0" * 64), "comparison.json sealed"),
        (lambda x: x.update(latency_limits=[document_of(LIMIT)]), "latency_limits are not far's"),
        (with_a_faster_trial, "Trial B of pair 1 is not what its run measured"),
        (cut_short, "It claims a pass, with 9 of 10 pairs"),
        (without_its_second_pair, "some were picked out"),
        (with_its_first_pair_uncounted, "leaves out trials that should count"),
    ],
)
def test_the_guard_works_it_out_again_from_its_trials(guard, comparison, forge, said):
    with in_place(comparison).editing(RESULT) as result:
        forge(result)
    assert said in guard("--attempt-root", comparison, status=1)


@pytest.mark.parametrize(("rules", "status"), [(3, 1), (2, 0)])
def test_it_may_leave_out_the_limits_of_b_only_by_earlier_rules(guard, comparison, rules, status):
    far = in_place(Path("runs/far/attempt-0001"))
    far.set("runs/0002/manifest.json", "scenario/pressure/max_p99", 3600)
    for name in ("manifest.json", "receipt.json"):
        far.set(f"runs/0002/{name}", "rules", rules)
    far.set("runs/0002/receipt.json", "build", "0" * 64)
    far.reseal()
    with in_place(comparison).editing(RESULT) as result:
        del result["latency_limits"]
        for run in (each for each in result["runs"] if each["side"] == "B"):
            run["receipt_sha256"] = sha256_of(far.root / run_name(run["run"]) / "receipt.json")
    said = guard("--attempt-root", comparison, status=status)
    assert ("latency_limits are not far's" in said) == bool(status)


def test_a_faster_b_beyond_its_latency_limit_is_no_go(comparison):
    stored = read_comparison(comparison).result
    pairs = [with_ratios(evolve(each, a=each.b, b=each.a)) for each in stored.pairs]
    trials = SimpleNamespace(pairs=pairs, runs=[], findings=[])
    attempt = SimpleNamespace(root=comparison, id="0", manifest=stored)

    def result_with(*options):
        a, b = (Side(Path("x.toml"), scenario_of(*x), attempt, []) for x in ((), options))
        return _result(SimpleNamespace(pairs=10), Sides(a, b, False), trials, stored.started_at)

    within, beyond = result_with("pressure.max_p99=1h"), result_with("pressure.max_p99=1ms")
    assert (within.comparison.verdict, beyond.comparison.verdict) == ("GO", "NO-GO")
    assert "missed a latency limit" in headline_of_servers(beyond).title
    assert outcome(beyond)
    with pytest.raises(Unsound, match="verdict is given as GO"):
        outcome(evolve(beyond, comparison=within.comparison))


def test_a_caution_that_it_lacks_is_taken_from_its_trials(comparison):
    result = read_comparison(comparison).result
    due = cautions_of_servers(result)
    assert due
    assert cautions_of_servers(evolve(result, findings=[])) == due
    small = evolve(result, world=evolve(result.world, trial=True))
    assert "Trial world" in dict(cautions_of_servers(small))


def test_one_with_a_damaged_date_gets_no_document(call, comparison):
    in_place(comparison).set(RESULT, "started_at", "yesterday")
    assert "started_at is no time" in call("report", comparison, "-o", "x.md", status=2).stderr


def test_one_that_owns_up_to_an_interrupt_is_valid(guard, comparison):
    with in_place(comparison).editing(RESULT) as result:
        cut_short(result)
        found = findings_of_pairs(decode(result["pairs"], list[Pair]), NAMES)
        found.append(failure(Code.INTERRUPTED, "It was stopped."))
        result.update(document_of(Judged(findings=found)), status="interrupted")
    assert "Too few to say which is faster" in guard("--attempt-root", comparison)


def test_a_copy_goes_by_the_trials_beside_it_and_is_refused_if_one_is_damaged(call, comparison):
    far = in_place(Path("runs/far/attempt-0001"))
    far.set("runs/0005/intervals.csv", "0/statements", 1)
    assert "The guard rejects this comparison" in call("show", comparison).stdout
    assert "no report was drawn" in call("show", comparison, "--html", "x.html", status=2).stderr
    assert "The guard rejects" in call("export", comparison, "-o", "x.tgz", status=2).stderr
    shutil.rmtree(far.root)
    in_place(comparison).set(RESULT, "b/attempt_root", "/gone/runs/far/attempt-0001")
    assert "is no longer in" in call("export", comparison, "-o", "x.tgz", status=2).stderr
    assert not Path("x.tgz").exists()
