"""With --json, a command that ends without its result still prints JSON."""

import json
import os
from pathlib import Path

import pytest
from click.testing import CliRunner

from coordinator.compare.cli import compare
from coordinator.compare.sides import Side
from coordinator.compare.stage_process import StageProcesses
from coordinator.guard.cli import guard
from coordinator.monitor.cli import monitor
from coordinator.results.cli import results
from tests.support.cli import Tipoc
from tests.support.schema import schema_problem


def assert_refusal(status, stdout, stderr, said):
    printed = json.loads(stdout)
    assert (status, printed["status"]) == (2, "refused")
    assert schema_problem(printed, "ending") is None
    first = printed["findings"][0]
    assert (first["code"], first["severity"]) == ("error", "failure")
    assert said in first["text"]
    assert said in stderr


@pytest.mark.parametrize(
    ("command", "words", "said"),
    [
        (compare, ["a.toml", "b.toml"], "a.toml"),
        (guard, ["--attempt-root", os.fsdecode(b"\xff")], "does not exist"),
        (compare, ["a.toml", "b.toml", "--pairs", "9"], "--pairs"),
        (guard, [], "There is no attempt"),
        (monitor, [], "There is no attempt"),
        (monitor, ["--web", "8080"], "--web prints no snapshots"),
        (results, ["list"], "There is no runs/ here"),
        (results, ["diff", "-a", ".", "-b", "."], "is not a run's folder"),
    ],
)
def test_each_tool_prints_its_refusal(command, words, said, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ended = CliRunner().invoke(command, [*words, "--json"])
    assert_refusal(ended.exit_code, ended.stdout, ended.stderr, said)


def test_a_stage_prints_its_refusal(tmp_path):
    tipoc = Tipoc(tmp_path, "sise = 1")
    assert tipoc.run("init").stdout == ""
    ended = tipoc.run("init", "--json")
    assert_refusal(ended.returncode, ended.stdout, ended.stderr, "sise is not a key")


def test_tipoc_compare_reads_its_childs_problems_and_tells_them_only_once(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.toml").write_text('size = "10M"\nsise = 1\nsead = 2')
    told = []
    end = StageProcesses().run("init", Side(Path("a.toml"), None, None, []), [], told.append)
    assert (end.status, told) == (2, [])
    assert [each.split()[1] for each in end.problems] == ["sise", "sead"]
