import re

import pytest

from coordinator.attempt.console import Console
from coordinator.report.evidence import read_evidence
from coordinator.report.terminal import show_summary
from tests.coordinator.report.runs import MARKUP

pytestmark = pytest.mark.full


def summary_of(run, capsys):
    show_summary(Console(stderr=False), read_evidence(run.folder))
    return capsys.readouterr().out


def test_a_costly_statement_opens_to_its_sql_and_another_clients_text_stays_text(run):
    run.receipt["server_activity"]["others"] = [{"user": MARKUP, "sql": MARKUP}]
    run.receipt["diagnosis"][0]["text"] = MARKUP
    page = run.page()
    assert "/* tipoc:" in page.says("causes")
    assert page.part("causes").count("<details") >= 10
    assert "Rows read a second" in page.says("causes")
    assert page.says("causes").count(MARKUP) == 3
    assert "<script" not in page.html


def test_a_ceiling_says_what_stopped_the_database(run, capsys):
    run.stepped("ceiling", {1: 500, 2: 900, 4: 910, 8: 880})
    for step in run.receipt["steps"]:
        step["diagnosis"] = [{"code": "server_cpu", "text": f"Cause {step['concurrency']}."}]
    assert "What stopped the database, at 4 sessions: Cause 4." in run.page().says("causes")
    assert "At 4 sessions: Cause 4." in summary_of(run, capsys)


def test_a_comparison_says_what_accounts_for_the_difference(run, capsys):
    for pair in run.compared(gain=0.5).receipt["pairs"]:
        slower = pair["b"]["statements"][0]
        slower["mean_ms"] *= 100
        pair["b"]["server_activity"]["rows_read"] *= 100
    said = run.page().says("causes").partition("What accounts for the difference")[2]
    assert f"A B {slower['id']} , ms" in said
    assert "Server counter rows_read" in said
    assert f"transaction:\n          {slower['id']} " in summary_of(run, capsys)


def test_nothing_accounts_for_a_difference_that_is_not_proved(run, capsys):
    for pair in run.compared(gain=1).receipt["pairs"]:
        pair["b"]["server_activity"]["rows_read"] *= 100
    page = run.page()
    assert "No difference is proved" in page.text
    assert "side by side" in page.text
    assert not re.search("accounts for|Server counter", page.text)
    assert "Differs" not in summary_of(run, capsys)


def test_a_cheap_statement_is_shown_if_it_keeps_missing_the_plan_cache(run):
    cheapest = run.receipt["statements"][-1]
    assert cheapest["plan_cache_hits"] is None
    assert "does not report plan-cache hits" in run.page().says("causes")
    cheapest |= {"plan_cache_hits": 3, "plan_cache_executions": 5000, "plan_cache_reason": None}
    assert "3 of 5,000 executions of this SQL used a cached plan" in run.page().says("causes")


def test_a_ceiling_that_was_not_observed_names_no_limit(run, capsys):
    run.stepped("ceiling", {1: 250, 2: 500, 4: 1000})
    for step in run.receipt["steps"]:
        step["diagnosis"] = [{"code": "commit_flush", "text": "COMMIT took long."}]
    assert "What stopped" not in run.page().html
    assert "COMMIT took long" not in summary_of(run, capsys)


def test_the_report_says_how_many_times_the_nominal_rate_the_run_had(run):
    run.receipt["throughput"]["trade_results_per_second"] = 180
    html = run.page().html
    assert (
        "had 90.0 times TPC-E's nominal rate, which is 2 Trade-Results a second for 1,000" in html
    )
    assert "that much hotter" in html
