import os
import subprocess
import sys

from click.testing import CliRunner

from coordinator.cli import tipoc
from tests.support.cli import Tipoc


def test_there_are_four_stages_each_with_an_example():
    assert list(tipoc.commands) == ["init", "prepare", "run", "cleanup"]
    for stage in tipoc.commands:
        assert f"tipoc {stage} trial.toml" in CliRunner().invoke(tipoc, [stage, "--help"]).output
    assert CliRunner().invoke(tipoc, ["--version"]).output.startswith("tipoc 0.")


def test_the_shell_completes_a_stage():
    env = {"_TIPOC_COMPLETE": "bash_complete", "COMP_WORDS": "tipoc pre", "COMP_CWORD": "1"}
    assert CliRunner().invoke(tipoc, env=env, prog_name="tipoc").output == "plain,prepare\n"


def test_help_loads_no_heavy_library():
    code = "import sys, coordinator.cli; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"MySQLdb", "attrs", "boto3", "numba", "numpy", "rich", "zmq"} & set(loaded)


def test_a_reader_that_has_left_is_no_failure(tmp_path):
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing, "wb") as pipe:
        result = Tipoc(tmp_path).run("init", "--dry-run", stdout=pipe)
    assert (result.returncode, result.stderr) == (0, "This was a dry run: nothing was changed.\n")


def test_a_refused_stage_says_why_and_leaves_no_folder(tmp_path):
    cli = Tipoc(tmp_path)
    assert "Run `tipoc init trial.toml` first" in cli.refuses("run")
    assert "nearest known key is seed" in cli.refuses("init", "--set", "sead=2")
    assert "is not empty" in cli.refuses("init", "--attempt-root", ".")
    assert "is not UTF-8" in cli.refuses("init", "--attempt-root", os.fsdecode(b"caf\xe9"))
    assert list(tmp_path.iterdir()) == [cli.scenario]
