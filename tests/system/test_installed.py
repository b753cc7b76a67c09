"""The README's commands, from a read-only installation of the wheel, as a user who is not root."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from shared.base.build import build_id
from tests.support.servers import ROOT, wait_until

INSTALLED = os.environ.get("TIPOC_TEST_INSTALLED")
AS_A_USER = ["unshare", "--map-user=4321", "--map-group=4321"] if os.geteuid() == 0 else []

pytestmark = [
    pytest.mark.full,
    pytest.mark.skipif(not INSTALLED, reason="Run pytest through scripts/test-installed.sh."),
]


@pytest.fixture
def shell(tmp_path):
    home = tmp_path / "home of Zoë"
    home.mkdir()
    system = os.pathsep.join(p for p in os.get_exec_path() if not Path(p).is_relative_to(ROOT))
    env = {"HOME": str(home), "PATH": f"{INSTALLED}/bin{os.pathsep}{system}", "LANG": "C.UTF-8"}

    def start(script):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen([*AS_A_USER, "sh", "-ec", script], cwd=home, env=env, **pipes)

    start.home = home
    return start


def output_of(process):
    stdout, stderr = process.communicate()
    assert process.returncode == 0, stderr
    return stdout


def test_the_installation_is_read_only_to_this_user(shell):
    assert output_of(shell(f"id -u; test ! -w '{INSTALLED}/lib'")).strip() != "0"


@pytest.mark.timeout(600)
def test_the_quick_start_passes_with_monitor_guard_and_report(shell):
    [commands] = re.findall(r"```sh\n(tipoc init.*?)```", (ROOT / "README.md").read_text(), re.S)
    root = shell.home / "runs" / "tipoc" / "attempt-0001"

    def snapshot():
        assert stages.poll() is None, stages.communicate()[1]
        once = shell("tipoc-monitor --attempt-root runs/tipoc/attempt-0001 --json --once")
        seen = json.loads(once.communicate()[0] or "{}")
        return seen.get("leases") and seen

    with shell(commands) as stages:
        wait_until(lambda: (root / "runs").exists() or stages.poll() is not None, 400)
        assert wait_until(snapshot, 120)["stage"] == "run"
        output_of(stages)

    verdict = json.loads(output_of(shell(f"tipoc-guard --json --attempt-root '{root}'")))
    assert (verdict["valid"], verdict["formal"], verdict["build_matches"]) == (True, False, True)
    receipt = json.loads((root / "runs" / "0001" / "receipt.json").read_text())
    assert receipt["build"] == build_id()
    assert "<svg" in (root / "runs" / "0001" / "report.html").read_text()


@pytest.mark.parametrize(
    "command",
    ["tipoc", "tipoc-worker", "tipoc-monitor", "tipoc-guard", "tipoc-results", "tipoc-compare"],
)
def test_each_command_has_a_version_an_example_and_completion(shell, command):
    assert re.search(r"\d+\.\d+\.\d+", output_of(shell(f"{command} --version")))
    assert "Example" in output_of(shell(f"{command} --help"))
    variable = f"_{command.upper().replace('-', '_')}_COMPLETE"
    words = f"COMP_WORDS='{command} --ver' COMP_CWORD=1"
    assert "--version" in output_of(shell(f"{words} {variable}=bash_complete {command}"))
