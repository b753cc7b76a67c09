"""What a comparison of two servers warns of."""

import pytest
from attrs import evolve

from coordinator.analysis.comparison.fairness import findings_of_pairs
from coordinator.evidence.experiments import Pair, Trial
from coordinator.evidence.findings import warning
from coordinator.scenario.model import SideNames
from shared.base.finding_codes import Code
from tests.support.conditions import EVENT, having

REPLICA = "target.read_url=mysql://u@replica.invalid/tipoc"


def deployed(**changes):
    return evolve(having(), topology=evolve(having().topology, **changes))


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
        (having(wsrep_on="ON"), "durability_differs", "wsrep_on is OFF on old and ON on new"),
        (having(innodb_buffer_pool_size=str(2**30)), "memory_differs", "128M on old and 1G on new"),
        (having("pressure.concurrency=9"), "pressure_differs", "8 on old and 9 on new"),
        (having("pressure.think_time=2s"), "pressure_differs", "0 on old and 2 on new"),
        (having("pressure.index_hints=false"), "pressure_differs", "is true on old and false"),
        (having("pressure.observe=false"), "pressure_differs", "observe is true on old and false"),
        (having(EVENT), "pressure_differs", "pressure.events is not set on old and set"),
        (having(REPLICA), "pressure_differs", "read_url is not set on old and 1 server on new"),
        (having("target.session.sql_log_bin=0"), "pressure_differs", "sql_log_bin = 0 on new"),
        (deployed(transport="plain"), "pressure_differs", "tuned on old and plain on new"),
        (deployed(workers=77), "pressure_differs", "77 on new"),
        (having("prepare.layout_version=2"), "world_differs", "layout_version is 1 on old and 2"),
        (evolve(having(), earlier_windows=4), "history_differs", "--restore"),
        (deployed(statement_form="other"), "statement_forms_differ", "other on new"),
        (
            evolve(having(), findings=[warning(Code.STALL, "It stalled.")]),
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


def test_a_server_that_is_changed_in_one_pair_is_seen():
    pairs = [Pair(1, "AB", Trial(having()), Trial(having(tmp_table_size=x))) for x in "121"]
    found = {each.code: each.text for each in findings_of_pairs(pairs, SideNames("old", "new"))}
    assert "tmp_table_size is 1 on old and 1 or 2 on new" in found["variables_differ"]
