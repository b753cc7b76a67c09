import json
import subprocess
import sys

import pytest
from click.testing import CliRunner

from coordinator.guard.cli import guard
from tests.coordinator.guard.evidence import RECEIPT, assert_valid, unmet
from tests.support.receipts import KEPT
from tests.support.schema import schema_problem
from tests.support.servers import ROOT


def call(root, *arguments):
    return CliRunner().invoke(
        guard, ["--attempt-root", str(root), *arguments], catch_exceptions=False
    )


@pytest.mark.parametrize("root", KEPT, ids=lambda root: root.name)
def test_the_attempts_of_earlier_releases_stay_valid(root):
    assert unmet(assert_valid(root)) == {1, 2, 3, 6, 7, 8}


def test_an_honest_small_attempt_is_valid_and_not_formal(kept):
    before = {path: path.stat().st_mtime_ns for path in kept.root.rglob("*")}
    brief = call(kept.root).stdout
    assert brief.endswith("1 run: 1 passed.\nThe evidence is valid.\n")
    assert "unmet" not in brief
    result = call(kept.root, "--verbose")
    assert result.exit_code == 0
    assert "valid, and not formal (unmet points: 1, 2, 3, 6, 7, 8)" in result.stdout
    assert "The world is 10M, under 50G." in result.stdout
    strict = call(kept.root, "--require-formal", "--json")
    judgement = json.loads(strict.stdout)
    assert (strict.exit_code, judgement["valid"], judgement["formal"]) == (1, True, False)
    assert schema_problem(judgement, "guard") is None
    assert list(judgement["chain_ends"]) == ["cleanup.json"]
    assert before == {path: path.stat().st_mtime_ns for path in kept.root.rglob("*")}


def test_a_formal_pass_names_its_run(synthetic):
    result = call(synthetic.fixed().root, "--require-formal")
    assert result.exit_code == 0
    assert "a formal pass by runs/0001" in result.stdout


def test_invalid_evidence_exits_1_and_cannot_steer_the_terminal(kept):
    kept.set(RECEIPT, "attempt_id", "\x1b[2Jother")
    result = CliRunner().invoke(guard, ["--attempt-root", str(kept.root)], color=True)
    assert result.exit_code == 1
    assert "NOT VALID" in result.stdout
    assert "?[2Jother" in result.stdout
    assert "\x1b[2J" not in result.stdout


@pytest.mark.parametrize(("name", "said"), [(".", "holds no attempt"), ("no", "does not exist")])
def test_a_folder_without_an_attempt_is_refused(tmp_path, name, said):
    result = call(tmp_path / name, "--json")
    assert (result.exit_code, json.loads(result.stdout)["status"]) == (2, "refused")
    assert said in result.stderr


def test_help_has_an_example_and_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "coordinator.guard.cli", "--help"]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True)
    assert "tipoc-guard --attempt-root runs/" in result.stdout
    assert not any(name in result.stderr for name in ("numpy", "jsonschema", "MySQLdb"))
    assert CliRunner().invoke(guard, ["--version"]).stdout.startswith("tipoc-guard ")
