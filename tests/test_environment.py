"""No test depends on the folder that it starts in, or on the user's environment."""

import os
import subprocess
import sys

from tests.support.servers import ROOT

SENSITIVE = "tests/coordinator/monitor/test_cli.py::test_bad_requests_are_refused_with_their_cure"


def test_a_test_passes_beside_a_demos_runs_and_under_a_users_settings(tmp_path):
    attempt = tmp_path / "runs" / "demo" / "attempt-0001"
    attempt.parent.mkdir(parents=True)
    attempt.symlink_to(ROOT / "tests" / "fixtures" / "attempt-0.1.0")
    settings = {"FORCE_COLOR": "1", "COLUMNS": "20", "TIPOC_FLEET_KEY": "x"}
    command = [sys.executable, "-m", "pytest", "-q", f"--basetemp={tmp_path / 'inner'}"]
    ended = subprocess.run(
        [*command, "-p", "no:cacheprovider", ROOT / SENSITIVE],
        cwd=tmp_path,
        env=os.environ | settings,
        capture_output=True,
        text=True,
    )
    assert ended.returncode == 0, ended.stdout
