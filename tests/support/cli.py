"""Runs `tipoc` as its users do."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from coordinator.attempt.environment import Environment
from coordinator.attempt.folder import Attempt, runtime_for
from coordinator.evidence.manifest import Origin
from tests.support.next_line import assert_next_parses, paste_next
from tests.support.servers import ROOT

TIPOC = [sys.executable, "-m", "coordinator.cli"]
# It changes no exit status, so every run of every test has to look out for it.
REPORT_FAULT = "not its report. tipoc met a fault of its own"


class Tipoc:
    """One scenario file in `folder`, which is also the working directory. None is no file."""

    def __init__(self, folder, scenario='size = "10M"', env=None, name="trial"):
        self.folder, self.name = Path(folder), name
        self.folder.mkdir(parents=True, exist_ok=True)
        self.scenario = self.folder / f"{name}.toml"
        self.names_file = scenario is not None
        if self.names_file:
            self.scenario.write_text(scenario)
        self.env = {"PYTHONPATH": str(ROOT), **(env or {})}
        self.program = TIPOC
        self.folder_as_seen = self.folder  # By that program, which may have mounts of its own.

    @property
    def root(self):
        """The newest attempt root."""
        return max((self.folder / "runs" / self.name).iterdir())

    def start(self, stage, *arguments, **options):
        command = [
            *self.program,
            stage,
            *[self.scenario.name] * self.names_file,
            *map(str, arguments),
        ]
        defaults = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        env = os.environ | self.env
        return subprocess.Popen(command, cwd=self.folder, env=env, **defaults | options)

    def run(self, stage, *arguments, **options):
        with self.start(stage, *arguments, **options) as process:
            try:
                stdout, stderr = process.communicate()
            finally:
                process.kill()
        assert "Traceback" not in stderr, stderr
        assert REPORT_FAULT not in stderr, stderr
        assert_next_parses(stderr, self.folder_as_seen)
        return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)

    def paste_next(self, said):
        """The suggested command's output, once it has passed."""
        ended = paste_next(said, self.folder, self.env)
        assert ended.returncode == 0, ended.stderr
        return ended.stderr

    def tool(self, name, *arguments):
        """Another of the commands, such as the guard."""
        command = [sys.executable, "-m", f"coordinator.{name}.cli", *map(str, arguments)]
        env = os.environ | self.env
        return subprocess.run(command, cwd=self.folder, env=env, capture_output=True, text=True)

    def passes(self, stage, *arguments, **options):
        """The receipt."""
        result = self.run(stage, "--json", *arguments, **options)
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout)

    def refuses(self, stage, *arguments, **options):
        """The message."""
        result = self.run(stage, *arguments, **options)
        assert result.returncode == 2, result.stderr
        return result.stderr


@contextmanager
def stage_environment(root, scenario, stage="prepare"):
    """An Environment on a new attempt, for calling a stage's parts in this process."""
    attempt = Attempt.new(Path(root), scenario, Origin("trial.toml", {}, None, None))
    attempt.logs.mkdir(parents=True, exist_ok=True)
    attempt.data.mkdir(exist_ok=True)
    with runtime_for(attempt):
        yield Environment(stage, scenario, attempt)
