"""What a first screen says, from made-up evidence."""

import re

import pytest
from attrs import evolve

from coordinator.analysis.comparison.outcome import judge_comparison
from coordinator.attempt.console import Console
from coordinator.evidence.experiments import CompareRun, LatencyLimit
from coordinator.evidence.findings import failure
from coordinator.report.evidence import read_evidence
from coordinator.report.figures import key_figures
from coordinator.report.headline import headline_of
from coordinator.report.markup import breakable
from coordinator.report.page import draw_report
from coordinator.report.summary import step_rows
from coordinator.report.terminal import show_pairs, show_summary
from coordinator.scenario.model import SideNames
from shared.base.finding_codes import Code
from tests.coordinator.guard.evidence import RECEIPT, with_failure
from tests.coordinator.guard.synthetic import Synthetic
from tests.coordinator.report.runs import text_of
from tests.support.receipts import pairs_of, window
from tests.support.sweeps import settings_of, swept

NOISE = [0.9, 1.1] * 5


@pytest.fixture
def made(tmp_path):
    return Synthetic(tmp_path / "attempt-0001")


def evidence_of(made):
    return read_evidence(made.root / "runs/0001")


def page_of(made):
    return text_of(draw_report(evidence_of(made), "0001").partition("<body>")[2])


@pytest.mark.parametrize(
    ("ratios", "p99", "min_gain", "title", "said"),
    [
        ([0.8] * 10, 1, 0, "old is faster", "old is 25.0% faster"),
        ([1.25] * 10, 1, 0, "new is faster", "new is 25.0% faster"),
        (NOISE, 1, 0, "No difference is proved", "No difference is proved between"),
        (NOISE, 0.7, 0, "Only the latency differs", "but new's p99 is 30.0% lower."),
        (NOISE, 1.5, 0, "Only the latency differs", "but new's p99 is 50.0% higher."),
        (NOISE, 0.7, 0.05, "NO-GO for new: only the latency differs", "NO-GO. No difference in"),
        ([1.02] * 10, 1, 0.05, "NO-GO for new", "must be above 1.05"),
        ([1.25] * 10, 1, 0.05, "GO for new", "GO. new is 25.0% faster"),
        ([1.25] * 4, 1, 0.05, "Interrupted", "4 of the 10 pairs were run."),
    ],
)
def test_no_go_is_said_only_of_a_finished_comparison_with_a_least_gain(
    made, capsys, ratios, p99, min_gain, title, said
):
    pairs = pairs_of(ratios, [p99] * len(ratios))
    comparison = judge_comparison(pairs, 10, min_gain, SideNames("old", "new"))
    receipt = evolve(
        evidence_of(made.fixed(seconds=2)).receipt, result=CompareRun({}, pairs, comparison)
    )
    if len(ratios) < 10:
        ended = {"status": "interrupted", "findings": [failure(Code.INTERRUPTED, "Ended.")]}
        receipt = evolve(receipt, header=evolve(receipt.header, **ended))
    assert headline_of(receipt).title == title
    show_pairs(Console(stderr=False), pairs, comparison)
    terminal = " ".join(capsys.readouterr().out.split())
    assert said in terminal
    assert ("GO" in terminal) == ("GO" in title)
    assert comparison.verdict == ("GO" if ratios == [1.25] * 10 else "NO-GO")


def test_a_faster_side_is_never_named_without_the_limit_that_it_missed(made):
    pairs = pairs_of([2] * 10)
    comparison = judge_comparison(pairs, 10, 0, limits=[LatencyLimit("p99", "all", 1)])
    receipt = evidence_of(made.fixed(seconds=2)).receipt
    headline = headline_of(evolve(receipt, result=CompareRun({}, pairs, comparison)))
    assert headline.title == "B is faster, but B missed a latency limit"
    assert "past the 1 ms of pressure.max_p99" in headline.reasons[0]


@pytest.mark.parametrize(
    ("speeds", "option", "title"),
    [
        ((2, 3), "seed=1", "A gain of 50.0% is confirmed"),
        ((2, 3), "sweep.confirm=false", "No gain is confirmed"),
        ((3, 2), "seed=1", "No cell beat the baseline"),
        ((2, 3), "pressure.max_p99=1ms", "No cell qualifies"),
    ],
)
def test_a_sweep_leads_with_a_gain_only_if_it_is_confirmed(made, speeds, option, title):
    settings = settings_of("sweep.vary.target.session.model=[0,1]", option)
    result = swept(settings, lambda cell, _: window(qps=speeds[cell.session["model"]]))
    evidence = evidence_of(made.fixed(seconds=2))
    evidence = evolve(evidence, receipt=evolve(evidence.receipt, result=result))
    assert headline_of(evidence.receipt).title == title
    assert bool(key_figures(evidence).tiles) == ("%" in title)


def test_transactions_lead_and_the_main_cause_comes_before_the_cautions_and_the_note(made):
    made.fixed(seconds=2).set("runs/0001/manifest.json", "scenario/note", "A long note.")
    made.set(RECEIPT, "diagnosis", [{"code": "server_cpu", "text": "It was busy."}])
    order = "Passed", "transactions a", "statements a", "figures. It was busy.", "Before you"
    assert re.search(".*".join([*order, "A long note"]), page_of(made).partition("Over time")[0])


def test_a_run_that_was_cut_short_gives_the_time_that_it_measured(made):
    with made.fixed(seconds=30).editing(RECEIPT) as receipt:
        receipt |= with_failure("Ended.", status="interrupted") | {"partial": True}
        receipt["throughput"]["elapsed_seconds"] = 6
        receipt["temporal_closeout"]["complete"] = False
    page = page_of(made)
    assert "6 s measured of the 30 s planned" in page
    assert re.search(r"Over 6 s, until it was cut short: [\d,.]+ transactions and", page)


def test_a_search_shows_the_figure_that_its_limit_is_on(made, capsys):
    limits = [LatencyLimit("p99", "trade_order", 400), LatencyLimit("p90", "trade_result", 300)]
    with made.steps("ceiling", {1: 1000, 2: 2000, 4: 3000}).editing(RECEIPT) as receipt:
        receipt["search"]["latency_limits"] = [
            {"percentile": x.percentile, "transaction": x.transaction, "ms": x.ms} for x in limits
        ]
        for step, order, result in zip(receipt["steps"], (111, 222, 987), (9, 333, 9), strict=True):
            step["all_transactions"]["latency_ms"]["p99"] = 374.78
            step["transactions"]["trade_order"]["latency_ms"]["p99"] = order
            step["transactions"]["trade_result"]["latency_ms"]["p90"] = result
    assert [row.note for row in step_rows(evidence_of(made).receipt.result)] == [
        "",
        "Trade-Result p90 of 333 ms past 300 ms",
        "Trade-Order p99 past 400 ms",
    ]
    steps = page_of(made).partition("Ceiling search")[2].partition("Over time")[0]
    show_summary(Console(stderr=False), evidence_of(made))
    for shown in (steps, capsys.readouterr().out):
        assert re.search(r"Trade-Order p99,? ms", shown)
        assert "987" in shown
        assert not re.search(r"\b37[45]\b", shown)
    assert "max_p99, 400 ms" in steps


def test_a_plans_cell_may_break_between_names_and_stays_text():
    assert breakable("PRIMARY,i_t_st_id db.t 1.5 <b>") == (
        "PRIMARY,<wbr>i_t_st_id db.<wbr>t 1.5 &lt;b&gt;"
    )
