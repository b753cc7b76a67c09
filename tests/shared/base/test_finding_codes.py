"""mypy admits only registered codes. These tests hold the sites to the registered severities."""

import ast
from collections import defaultdict
from pathlib import Path

import coordinator
from shared.base.finding_codes import REGISTRY, Code

SOURCE = Path(coordinator.__file__).parent
SEVERITIES = {
    **dict.fromkeys(("failure", "fail", "Failure", "Refusal"), "failure"),
    **dict.fromkeys(("warning", "warn"), "warning"),
    "note": "note",
}


def code_of(node):
    is_code = isinstance(node, ast.Attribute) and getattr(node.value, "id", None) == "Code"
    return Code[node.attr] if is_code else None


def test_every_code_is_used_and_only_at_a_registered_severity():
    used, severities = set(), defaultdict(set)
    for path in SOURCE.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            used.add(code_of(node))
            if isinstance(node, ast.Call):
                name = getattr(node.func, "id", None) or getattr(node.func, "attr", None)
                codes = map(code_of, (*node.args, *(each.value for each in node.keywords)))
                for code in filter(None, codes) if name in SEVERITIES else ():
                    severities[code].add(SEVERITIES[name])
    assert len(severities) > 40
    assert {x: found for x, found in severities.items() if found - {*REGISTRY[x].severities}} == {}
    # The guard names these notes after the receipt's fields.
    assert set(Code) - used == {Code.CEILING, Code.RAMP, Code.COMPARISON, Code.SWEEP}


def test_an_entry_belongs_to_its_code():
    assert Code.LOST_COMMITS == "lost_commits"
    assert "lost commits" in REGISTRY[Code.LOST_COMMITS].meaning
    assert REGISTRY[Code.RATE_NOT_MET].severities == ("warning", "note")
    assert all(entry.meaning.endswith(".") for entry in REGISTRY.values())
