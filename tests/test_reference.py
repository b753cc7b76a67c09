"""docs/reference.md is what its generator makes of today's code, and leaves no name out."""

import json
import re

import pytest
from attrs import fields_dict, frozen

from coordinator.audit.catalog import LOAD_CHECK_NAMES, RUN_CHECK_NAMES
from coordinator.evidence import schema
from coordinator.guard.judge import judge
from coordinator.scenario.model import Scenario
from coordinator.scenario.query_keys import QuerySettings
from coordinator.scenario.values import declared_keys
from scripts import reference
from shared.base.finding_codes import Code
from shared.workload.statements import STATEMENT_IDS
from tests.support.servers import ROOT

TEXT = reference.PAGE.read_text()


def section(title):
    return TEXT.partition(f"\n## {title}\n")[2].partition("\n## ")[0]


def rows(title):
    return dict(re.findall(r"^\| `([\w.]+)` \|(.*)\|$", section(title), re.MULTILINE))


def test_it_is_current():
    assert reference.page_text() == TEXT, "Run `make reference`."


@pytest.mark.parametrize(
    ("title", "names"),
    [("Findings", set(Code)), ("Audit checks", {*LOAD_CHECK_NAMES, *RUN_CHECK_NAMES})],
)
def test_it_lists_exactly_the_names_that_exist(title, names):
    assert rows(title).keys() == names


def test_it_has_every_statement_id():
    assert set(re.findall(r"`(\w+\.f\d\.\w+)`", section("Statement ids"))) == set(STATEMENT_IDS)


def test_it_has_every_field_of_the_schema_that_is_no_scenario_key():
    definitions = json.loads(schema.SCHEMA_PATH.read_text())["$defs"]
    fields = {name for each in definitions.values() for name in each.get("properties", ())}
    keys = {part for name, _ in declared_keys(Scenario) for part in name.split(".")}
    keys |= {*fields_dict(QuerySettings), "vary"}
    assert fields - rows("Fields").keys() - keys == {"at"}  # Of `pressure.events`.


def test_the_guards_checks_are_listed_with_their_claims():
    judgement = judge(ROOT / "tests" / "fixtures" / "attempt-0.1.0")
    made = {check.name.split()[-1] for check in judgement.checks if check.kind == "evidence"}
    listed = rows("Guard checks")
    assert {"chain", "leases", "verdict"} <= made <= listed.keys()
    assert [name for name, claim in listed.items() if not claim.strip()] == []


@frozen
class Novel:
    """A class that a change has added."""

    lag_s: float | None  # Behind a | b.


def test_a_new_class_of_evidence_needs_no_edit(monkeypatch):
    monkeypatch.setattr(schema, "TYPES", (Novel,))
    text = "\n".join(reference.fields())
    assert "### Novel\nA class that a change has added.\n" in text
    assert "| `lag_s` | number or null | Behind a \\| b. |" in text
