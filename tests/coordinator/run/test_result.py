"""A window's result, asked for before the window has ended."""

import json

import pytest
from attrs import evolve

from coordinator.evidence.codec import document_of
from coordinator.evidence.files import to_json
from coordinator.evidence.findings import failure
from shared.base.clock import monotonic
from shared.base.dialect import ServerKind
from shared.base.finding_codes import Code
from tests.coordinator.run.windows import ENDPOINT, SESSIONS, report, result_of, serving
from tests.support.schema import schema_problem
from worker.transactions.catalog import PROCEDURES


def test_a_part_done_window_has_only_the_seconds_that_all_have_reported(fleet_server):
    report(fleet_server, "quick", {})
    report(fleet_server, "slow", {})
    fleet_server.activity.zero_s = monotonic()
    report(fleet_server, "quick", dict.fromkeys(range(5), 0.001))
    report(fleet_server, "slow", dict.fromkeys(range(3), 0.002))
    early = result_of(fleet_server)
    stored = to_json(document_of(early))
    speed = early.throughput
    assert (speed.elapsed_seconds, speed.executed_statement_count, early.qps) == (3, 60, 20)
    assert [(each.seconds, each.transactions) for each in early.workers] == [(3, 3), (3, 3)]
    assert (early.audit, early.temporal_closeout.complete) == ([], False)
    assert early.has("no_closeout")
    assert schema_problem(json.loads(stored), "WindowResult") is None

    report(fleet_server, "slow", {3: 0.002})
    assert result_of(fleet_server).throughput.elapsed_seconds == 4
    assert to_json(document_of(early)) == stored, "a result does not move with its window"


def test_a_window_that_never_began_says_only_why(fleet_server):
    fleet_server.activity.failures.append(failure(Code.WINDOW_BROKEN, "No session opened."))
    result = result_of(fleet_server)
    assert (result.throughput.elapsed_seconds, result.qps) == (0, 0)
    assert result.failures == ["No session opened."]


@pytest.mark.parametrize(
    ("changes", "transport", "form"),
    [
        ({}, "tuned", "binary protocol"),
        ({"prepared_statements": False}, "tuned", "text"),
        ({"transport": "plain", "prepared_statements": True}, "plain", "SQL PREPARE"),
        (
            {"topology": SESSIONS.topology.through([evolve(ENDPOINT, tls="verify")])},
            "tuned",
            "binary protocol",
        ),
        (
            {"transport": "plain", "topology": evolve(SESSIONS.topology, kind=ServerKind.TIDB)},
            "plain",
            "SQL PREPARE",
        ),
    ],
)
def test_the_receipt_names_what_is_really_used(tmp_path, changes, transport, form):
    with serving(tmp_path, sessions=evolve(SESSIONS, **changes)) as server:
        used = result_of(server).topology
    assert (used.transport, used.statement_form) == (transport, form)


def test_the_receipt_names_the_isolation_of_each_procedure(fleet_server):
    levels = {kind: procedure.isolation for kind, procedure in PROCEDURES.items()}
    assert result_of(fleet_server).topology.isolation == levels
