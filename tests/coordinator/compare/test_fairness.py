"""What a comparison of two servers warns of."""

import pytest
from attrs import evolve

from coordinator.compare.fairness import findings_of_pairs
from coordinator.evidence.experiments import Pair, Trial
from coordinator.evidence.findings import warning, with_findings
from coordinator.scenario.model import SideNames
from tests.support.receipts import window


def having(**variables):
    usual = {"log_bin": "ON", "sync_binlog": "1", "innodb_flush_log_at_trx_commit": "1"}
    usual["innodb_buffer_pool_size"] = str(2**27)
    return window(server=evolve(window().server, variables=usual | variables))


def deployed(**changes):
    return evolve(having(), topology=evolve(window().topology, **changes))


def warnings(a, b):
    pairs = [Pair(number, "AB", Trial(a), Trial(b)) for number in (1, 2, 3)]
    found = findings_of_pairs(pairs, SideNames("old", "new"))
    return [(each.code, each.text) for each in found if each.severity == "warning"]


@pytest.mark.parametrize(
    ("b", "code", "said"),
    [
        (having(sync_binlog="0"), "durability_differs", "sync_binlog is 1 on old and 0 on new"),
        (having(log_bin="OFF"), "durability_differs", "log_bin is ON on old and OFF on new"),
        (having(innodb_flush_log_at_trx_commit="2"), "durability_differs", "trx_commit is 1"),
        (having(innodb_buffer_pool_size=str(2**30)), "memory_differs", "1.00 GiB on new"),
        (evolve(having(), concurrency=9), "pressure_differs", "8 on old and 9 on new"),
        (evolve(having(), think_time_seconds=2), "pressure_differs", "0 s on old and 2 s on new"),
        (deployed(index_hints=False), "pressure_differs", "index_hints is true on old and false"),
        (deployed(replicas=["db2:3306"]), "pressure_differs", "replicas is 0 on old and 1 on new"),
        (evolve(having(), earlier_windows=4), "history_differs", "--restore"),
        (
            evolve(having(), topology=evolve(window().topology, statement_form="other")),
            "statement_forms_differ",
            "other on new",
        ),
        (
            with_findings(having(), [warning("stall", "It stalled.")]),
            "stall",
            "new, in pair 1, and in 2 more: It stalled.",
        ),
    ],
)
def test_each_difference_is_warned_of_once(b, code, said):
    [(found, text)] = warnings(having(), b)
    assert found == code
    assert said in text


def test_sides_that_are_alike_in_effect_get_no_warning():
    assert warnings(having(), having(max_connections="9")) == []
    assert warnings(having(log_bin="OFF"), having(log_bin="OFF", sync_binlog="0")) == []
