import copy

import pytest
from attrs import evolve
from msgspec import ValidationError

from coordinator.analysis.verdict.version import RULES
from coordinator.evidence.codec import decode, document_of
from coordinator.evidence.experiments import LatencyLimit, Pair, SearchLimits, SkippedTrial
from coordinator.evidence.files import read_json
from coordinator.evidence.findings import Finding, warning
from coordinator.evidence.receipt import Cleanup, Receipt
from coordinator.evidence.run import RunReceipt
from coordinator.evidence.schema import generate_schema
from coordinator.evidence.upgrade import ADDED
from coordinator.evidence.window import WindowResult
from shared.base.finding_codes import Code
from tests.coordinator.guard.evidence import RECEIPT, outcomes
from tests.coordinator.guard.synthetic import Synthetic
from tests.support.receipts import KEPT, window

PLACES = {
    "WindowResult": (),
    "Latency": ("transactions", "trade_order", "latency_ms"),
    "Outcomes": ("outcomes",),
    "WorkerFigures": ("workers", 0),
    "Server": ("server",),
    "Deployment": ("topology",),
    "LeaseSummary": ("leases",),
}


def first_release():
    return read_json(KEPT[0] / RECEIPT)


def test_the_table_names_fields_that_exist():
    classes = generate_schema()["$defs"]
    assert not [(x, y) for x in ADDED for y in ADDED[x] if y not in classes[x]["properties"]]


def test_what_was_not_measured_stays_unknown_and_the_document_is_left_alone():
    stored = first_release()
    result = RunReceipt.of(stored).result
    assert stored == first_release()
    latency = result.all_transactions.latency_ms
    unknown = result.durability, result.conditions, result.topology.tls, latency.p95, latency.p999
    assert set(unknown) == {None}


def test_the_first_releases_sentences_become_findings():
    stored = first_release() | {"failures": ["tipoc run did not finish."], "warnings": ["Odd."]}
    assert decode(stored, Receipt).findings == [
        Finding("unfinished", "failure", "tipoc run did not finish."),
        Finding("unclassified", "warning", "Odd."),
    ]
    with pytest.raises(ValidationError):
        decode(stored | {"failures": [1]}, Receipt)


def test_a_code_that_the_registry_lacks_is_kept():
    found = {"code": "of_another_release", "severity": "note", "text": "Odd."}
    assert decode(first_release() | {"findings": [found]}, Receipt).findings == [Finding(**found)]


def test_both_kinds_of_trial_are_upgraded():
    before = {"exit_status": 1, "seconds": 1, "problem": "No."}
    skipped = {"concurrency": 1, "restored": False, "before": before, "failures": ["No."]}
    pair = decode({"number": 1, "order": "AB", "a": first_release(), "b": skipped}, Pair)
    assert pair.a.window == decode(first_release(), WindowResult)
    assert isinstance(pair.b.outcome, SkippedTrial)
    assert pair.b.outcome.has(Code.UNCLASSIFIED)


def test_fields_that_follow_from_older_ones():
    limits = decode({"max_p99_ms": 50}, SearchLimits).latency_limits
    assert limits == (LatencyLimit("p99", "all", 50),)
    for status, gone in (("pass", ["source"]), ("fail", [])):
        assert decode({"status": status, "dropped": ["source"]}, Cleanup).gone == gone


def test_failures_and_warnings_are_always_those_of_the_findings():
    stored = document_of(
        evolve(window(failed="No."), findings=[warning(Code.STALL, "It stalled.")])
    )
    assert (stored["failures"], stored["warnings"]) == ([], ["It stalled."])
    assert document_of(window(failed="No."))["failures"] == ["No."]


def test_a_receipt_of_todays_rules_may_lack_no_field():
    whole = document_of(window()) | {"rules": RULES}
    decode(whole, WindowResult)
    for name, path in PLACES.items():
        for field in ADDED[name]:
            place = lacking = copy.deepcopy(whole)
            for key in path:
                place = place[key]
            del place[field]
            with pytest.raises(ValidationError, match=f"missing required field `{field}`"):
                decode(lacking, WindowResult)


def test_the_guard_rejects_a_trial_of_todays_rules_that_lacks_a_field(tmp_path):
    made = Synthetic(tmp_path / "attempt").compare(a=1000, b=2000)
    assert outcomes(made.judge()) == ["passed"]
    made.set(RECEIPT, "pairs/0/b/events", ...)
    [run] = made.reseal().judge().runs
    assert run.outcome == "rejected"
    assert "`events`" in run.detail
