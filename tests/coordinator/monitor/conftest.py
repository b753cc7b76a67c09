import json
import os
import subprocess
import sys
from contextlib import contextmanager

import pytest

from tests.support.servers import ROOT

MONITOR_KEY = "a monitor key for tests"


class Monitors:
    """Runs tipoc-monitor as its users do."""

    program = (sys.executable, "-m", "coordinator.monitor.cli")

    @contextmanager
    def start(self, *arguments, key=MONITOR_KEY, **options):
        env = os.environ | {"PYTHONPATH": str(ROOT), "TIPOC_MONITOR_KEY": key}
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        command = [*self.program, *map(str, arguments)]
        with subprocess.Popen(command, env=env, **pipes | options) as process:
            try:
                yield process
            finally:
                process.kill()

    def run(self, *arguments, status=0, **options):
        """What it printed: stdout if it passed, else stderr."""
        with self.start(*arguments, **options) as process:
            stdout, stderr = process.communicate(timeout=60)
        assert process.returncode == status, stderr
        assert "Traceback" not in stderr, stderr
        if status and "--json" in arguments:
            assert json.loads(stdout)["status"] == "refused"
        else:
            assert not (stdout if status else stderr)
        return stderr if status else stdout


@pytest.fixture
def monitors():
    return Monitors()
