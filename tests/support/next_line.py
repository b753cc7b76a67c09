"""The `Next:` line with which a command ends."""

import os
import re
import shlex
import subprocess
import sys
from contextlib import chdir
from pathlib import Path

from coordinator.cli import tipoc
from coordinator.guard.cli import guard
from coordinator.scenario.entries import read_options
from coordinator.scenario.reader import value_of


def next_line(said):
    return next(reversed(re.findall(r"^Next: +(.*)", said, re.MULTILINE)), None)


def assert_next_parses(said, folder):
    """By the commands' own parsers, and by the scenario's reader of each option."""
    sweeps = re.findall(r"^Sweep: +(.*)", said, re.MULTILINE)
    for command in filter(None, (*sweeps, *(next_line(said) or "").split(" && "))):
        program, *words = shlex.split(command)
        assert program in ("tipoc", "tipoc-guard"), command
        parser = guard if program == "tipoc-guard" else tipoc.commands[words.pop(0)]
        with chdir(folder):
            given = parser.make_context(program, words).params
            for entry in read_options(given.get("options", ())):
                value_of(entry)


def paste_next(said, folder, env):
    """Into a shell that has tipoc on its path."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = os.environ | env | {"PATH": path}
    command = ["sh", "-c", next_line(said)]
    return subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
