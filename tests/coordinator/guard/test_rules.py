"""Which rules judge a run, and what the guard makes of evidence that has grown."""

import pytest

from coordinator.analysis.verdict.version import RULES
from coordinator.guard.text import lines_of
from tests.coordinator.guard.evidence import (
    INTERVALS,
    JOURNAL,
    RECEIPT,
    assert_valid,
    failed,
    findings_for,
    objections,
    outcomes,
    summaries_for,
    unmet,
)


def notes(judgement):
    [run] = judgement.runs
    assert {each.severity for each in run.findings} == {"note"}
    return {each.code: each.text for each in run.findings}


def test_an_earlier_releases_verdict_stands_and_is_said_to_be_its_own(kept):
    judgement = assert_valid(kept.root)
    assert (judgement.rules, judgement.runs[0].rules, judgement.formal) == (RULES, 0, False)
    assert notes(judgement)["other_rules"].startswith("An earlier release judged this run")
    assert not {"runs/0001 audit", "runs/0001 mix"} & {each.name for each in judgement.checks}


def test_the_present_rules_need_no_notes(present):
    [run] = assert_valid(present.root).runs
    assert (run.rules, run.findings) == (RULES, [])


@pytest.mark.parametrize(
    ("path", "value", "code"),
    [
        ("audit/0/passed", False, "audit_failed"),
        ("outcomes/errors", 500, "errors"),
        ("temporal_closeout/rules/0/passed", False, "causality_broken"),
        ("throughput/server_statement_count", 10**9, "counts_differ"),
    ],
)
def test_what_todays_rules_find_in_an_earlier_releases_run_is_a_note(kept, path, value, code):
    assert code not in notes(kept.judge())
    kept.set(RECEIPT, path, value)
    judgement = kept.reseal().judge()
    assert (judgement.valid, outcomes(judgement)) == (True, ["passed"])
    assert notes(judgement)[code].startswith("Today's rules find a ")
    assert "Today's rules find a " in "\n".join(lines_of(judgement))


@pytest.mark.parametrize(("rules", "release"), [(0, "An earlier"), (RULES + 1, "A later")])
def test_a_run_under_other_rules_is_never_formal(synthetic, rules, release):
    synthetic.fixed().set(RECEIPT, "build", "other")
    assert unmet(synthetic.reseal().judge()) == set()
    judgement = synthetic.judged_by(rules).judge()
    assert (judgement.valid, judgement.formal, unmet(judgement)) == (True, False, {7, 8})
    assert notes(judgement)["other_rules"].startswith(release)


def test_another_releases_ceiling_stands_beside_todays_conclusion(synthetic):
    with synthetic.steps("ceiling", {1: 1000, 2: 2000, 4: 2010}).editing(RECEIPT) as receipt:
        receipt.update(build="other")
        receipt["ceiling"]["limited_by"] = "another reason"
    judgement = synthetic.judged_by(RULES - 1).judge()
    assert judgement.valid
    assert notes(judgement)["ceiling"].startswith("Today's rules conclude: The ceiling is 2,010")


@pytest.mark.parametrize("rules", [RULES - 1, ...])
def test_this_builds_receipt_cannot_escape_the_rules_by_naming_others(synthetic, rules):
    synthetic.fixed(seconds=2).set(RECEIPT, "rules", rules)
    judgement = synthetic.reseal().judge()
    assert (judgement.valid, outcomes(judgement)) == (False, ["rejected"])
    assert "The number of its rules" in objections(judgement)["receipt"]


def test_a_receipt_cannot_hide_a_warning(present):
    with present.editing(RECEIPT) as receipt:
        receipt["workers"][0]["cpu_share"] = 0.97
        receipt.update(summaries_for(receipt))
        honest = findings_for(receipt)
        receipt.update(honest)
    assert present.reseal().judge().valid

    present.set(RECEIPT, "warnings", [])
    assert "not those of its findings" in objections(present.reseal().judge())["receipts"]

    others = [each for each in honest["findings"] if each["severity"] != "warning"]
    present.set(RECEIPT, "findings", others)
    assert "leave out a warning. The driver" in objections(present.reseal().judge())["audit"]


def test_a_warning_cannot_be_passed_off_as_a_note(present):
    with present.editing(RECEIPT) as receipt:
        receipt["driver"].update(saturated=True, reasons=["w1 used 97% of a core."])
        notes_only = [each | {"severity": "note"} for each in findings_for(receipt)["findings"]]
        receipt.update(findings=notes_only, warnings=[])
    assert "leave out a warning" in objections(present.reseal().judge())["audit"]


def test_intervals_are_read_by_column_name_and_unknown_columns_are_passed_over(present):
    rows = present.read(INTERVALS)
    present.write(INTERVALS, [{"later": "a, b"} | dict(reversed(row.items())) for row in rows])
    assert present.reseal().judge().valid
    present.write(INTERVALS, [{k: v for k, v in row.items() if k != "trade_order"} for row in rows])
    assert "intervals.csv is damaged" in objections(present.reseal().judge())["receipt"]


def test_an_unknown_kind_of_event_is_passed_over(present):
    with present.editing(JOURNAL) as journal:
        journal.insert(3, {"at_s": 0.5, "event": "of_a_later_release"})
    assert present.reseal().judge().valid


def test_the_transaction_types_are_those_that_the_receipt_names(kept):
    with kept.editing(RECEIPT) as receipt, kept.editing(INTERVALS) as rows:
        for place in (receipt["transactions"], receipt["outcomes"]["outside_window"], *rows):
            place["later_type"] = place.pop("market_feed")
    assert int(rows[0]["later_type"]) + int(rows[1]["later_type"])
    assert failed(kept.reseal().judge()) == {}
    kept.set(RECEIPT, "transactions/later_type/count", lambda count: count + 1)
    assert "The count of later_type" in objections(kept.reseal().judge())["throughput"]


def test_under_todays_rules_every_type_is_built_in_or_a_query(present):
    with present.editing(RECEIPT) as receipt, present.editing(INTERVALS) as rows:
        for place in (receipt["transactions"], *rows):
            place["other_type"] = place.pop("market_feed")
    assert "other_type is neither" in objections(present.reseal().judge())["receipt"]


def test_a_torn_last_line_of_the_intervals_counts_as_never_written(present):
    path = present.root / INTERVALS
    whole = path.read_bytes()
    path.write_bytes(whole + b"1,2,99999")
    assert present.reseal().judge().valid
    path.write_bytes(whole[:-3])
    assert "2 seconds once" in objections(present.reseal().judge())["throughput"]
