"""Only the seam knows which kind of server it has. import-linter keeps the clients inside it."""

import ast

import pytest

from shared.base.dialect import ServerKind
from tests.support.servers import ROOT

SEAM = (
    "coordinator/engines/",
    "shared/base/dialect.py",
    "shared/db/connections.py",
    "shared/db/dialects/",
    "worker/sessions/mysql/",
    "worker/sessions/postgresql/",
)
KINDS = {kind.value for kind in ServerKind}
OWN_CLASSES = ("Engine", "Dialect")


def names_a_kind(node):
    if isinstance(node, ast.Attribute):
        return node.attr in ServerKind.__members__
    return isinstance(node, ast.Constant) and str(node.value).lower() in KINDS


def is_a_check(node):
    """A comparison with a kind or with its name, a match on one, or a test of an engine's class."""
    if isinstance(node, ast.Compare | ast.MatchValue):
        return any(map(names_a_kind, ast.walk(node)))
    is_isinstance = isinstance(node, ast.Call) and ast.unparse(node.func) == "isinstance"
    return is_isinstance and ast.unparse(node.args[1]).endswith(OWN_CLASSES)


def checks_in(source):
    return [ast.unparse(node) for node in ast.walk(ast.parse(source)) if is_a_check(node)]


def test_no_code_outside_the_seam_tests_a_servers_kind():
    paths = [x for name in ("coordinator", "shared", "worker") for x in (ROOT / name).rglob("*.py")]
    outside = [x for x in paths if not x.relative_to(ROOT).as_posix().startswith(SEAM)]
    assert len(outside) > 200
    assert {x: found for x in outside if (found := checks_in(x.read_text()))} == {}


@pytest.mark.parametrize(
    "source",
    [
        "target.kind is ServerKind.TIDB",
        "kind not in (None, ServerKind.MYSQL)",
        "server.kind == 'tidb'",
        "'MariaDB' in version",
        "isinstance(target.engine, TidbEngine)",
        "match kind:\n case ServerKind.MARIADB: pass",
    ],
)
def test_each_way_to_test_one_is_found(source):
    assert checks_in(source)


def test_no_stage_or_part_imports_one_servers_engine():
    outside = [x for x in (ROOT / "coordinator").rglob("*.py") if "engines" not in x.parts[-3:]]
    own = [f"coordinator.engines.{name}" for name in ("mysql", "postgresql", "tidb")]
    assert [x.name for x in outside if any(name in x.read_text() for name in own)] == []
