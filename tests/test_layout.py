"""Test modules share code only through support modules, so that any one can be run or removed."""

import ast

import pytest

from tests.support.servers import ROOT


def imported_test_modules(source):
    names = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            names += [f"{node.module or ''}.{alias.name}" for alias in node.names]
    return [name for name in names if ".test_" in f".{name}"]


def test_no_module_imports_a_test_module():
    paths = [path for folder in ("tests", "benchmarks") for path in (ROOT / folder).rglob("*.py")]
    found = {path: names for path in paths if (names := imported_test_modules(path.read_text()))}
    assert len(paths) > 100
    assert found == {}


@pytest.mark.parametrize(
    "source",
    [
        "from tests.test_a import b",
        "from tests import test_a",
        "import tests.test_a",
        "from . import test_a",
    ],
)
def test_each_way_to_import_one_is_found(source):
    assert imported_test_modules(source)
