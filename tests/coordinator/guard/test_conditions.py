"""A window's conditions follow from the manifest and the load."""

import pytest

from coordinator.analysis.comparison.conditions import conditions_of
from coordinator.evidence.codec import decode, document_of
from coordinator.evidence.load import Load
from coordinator.evidence.run import RunManifest
from tests.coordinator.guard.evidence import PLAN, RECEIPT, objections
from tests.support.conditions import record_conditions


@pytest.mark.parametrize(
    ("path", "value", "said"),
    [
        ("scenario/pressure.concurrency", 3, "condition pressure.concurrency is given as 3"),
        ("scenario/target.session", "sql_log_bin = 0", "condition target.session"),
        ("scenario/target.global", "sync_binlog = 0", "condition target.global"),
        ("scenario/pressure.observe", ..., "have other keys"),
        ("tables/trade", "0" * 64, "conditions.tables"),
    ],
)
def test_an_edited_condition_is_rejected(synthetic, path, value, said):
    record_conditions(synthetic.fixed(seconds=2), [synthetic.root / "runs/0001"])
    assert synthetic.judge().valid
    synthetic.set(RECEIPT, f"conditions/{path}", value)
    assert said in objections(synthetic.reseal().judge())["receipt"]


def test_each_trial_has_the_conditions_of_its_own_side(synthetic):
    synthetic.compare(a=1000, b=1200)
    synthetic.set(PLAN, "scenario/compare/b/session", {"sql_log_bin": 0})
    scenario = decode(synthetic.read(PLAN), RunManifest).scenario
    load = decode(synthetic.read("prepare.json"), Load)
    a, b = (
        document_of(conditions_of(scenario, side, load, {}))
        for side in (scenario.compare.a, scenario.compare.b)
    )
    with synthetic.editing(RECEIPT) as receipt:
        for pair in receipt["pairs"]:
            pair["a"]["conditions"], pair["b"]["conditions"] = a, b
            pair["b"]["topology"]["variables"] = {"sql_log_bin": 0}
    assert synthetic.reseal().judge().valid
    synthetic.set(RECEIPT, "pairs/3/b/conditions", a)
    assert "target.session" in objections(synthetic.reseal().judge())["receipt"]


def test_a_window_must_have_been_given_its_global_variables(synthetic):
    synthetic.fixed(seconds=2)
    synthetic.set(PLAN, "scenario/target/global_variables", {"log_bin": True})
    assert "global_variables are not" in objections(synthetic.reseal().judge())["receipt"]
    for asked, is_valid in (("true", True), ("false", False), (None, False)):
        held = {"asked": asked, "value": "ON", "old_value": "OFF", "changed": {}}
        synthetic.set(RECEIPT, "global_variables", {"log_bin": held})
        assert synthetic.reseal().judge().valid == is_valid
