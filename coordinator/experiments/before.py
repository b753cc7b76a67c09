"""A side's `before` command, and the wait for the server that it may have restarted."""

import os
import signal
import subprocess
import tempfile
import time

from coordinator.attempt.console import Console
from coordinator.evidence.window import CommandResult
from coordinator.scenario.commands import Command
from coordinator.targets.server_probe import probe_servers
from coordinator.targets.target import Target
from shared.base.errors import Refusal

COMMAND_LIMIT_S = 3600.0
SERVER_BACK_WITHIN_S = 300.0
_LOGGED_BYTES = 2**16


def run_before(words: Command, target: Target, console: Console) -> CommandResult:
    """What happened. `problem` is None if the trial may go ahead."""
    started_s = time.monotonic()
    status, problem = _run(words, console)
    problem = problem or _await_server(target)
    seconds = round(time.monotonic() - started_s, 3)
    return CommandResult(status, seconds, problem)


def _run(words: Command, console: Console) -> tuple[int | None, str | None]:
    subject = f"The before command, {words.program},"
    # A server that the command starts would hold a pipe open, and hear this terminal's Ctrl-C.
    with tempfile.TemporaryFile() as output:
        try:
            process = subprocess.Popen(
                words,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        except OSError as error:
            return None, f"{subject} could not start: {error.strerror}."
        try:
            status = process.wait(COMMAND_LIMIT_S)
        except subprocess.TimeoutExpired:
            return None, f"{subject} did not end within {COMMAND_LIMIT_S:g} s."
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()
            start = max(0, os.fstat(output.fileno()).st_size - _LOGGED_BYTES)
            if said := os.pread(output.fileno(), _LOGGED_BYTES, start):
                console.log(f"{subject} said: {words.masked_in(said.decode(errors='replace'))}")
    if status:
        return status, f"{subject} ended with status {status}. Its output is in logs/run.log."
    return status, None


def _await_server(target: Target) -> str | None:
    deadline_s = time.monotonic() + SERVER_BACK_WITHIN_S
    while True:
        try:
            _, target.version = probe_servers(target.topology.endpoints)  # It may be new.
        except Refusal as refusal:
            if time.monotonic() > deadline_s:
                return f"{SERVER_BACK_WITHIN_S:g} s after the before command: {refusal}"
            time.sleep(0.2)
        else:
            return None
