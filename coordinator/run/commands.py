"""A user's commands: a side's `before`, or an event's."""

import os
import shutil
import signal
import subprocess
import tempfile
import threading
from collections.abc import Iterable

from coordinator.attempt.console import Console
from coordinator.scenario.commands import Command
from shared.base.clock import monotonic
from shared.base.redaction import HIDDEN

COMMAND_LIMIT_S = 3600.0
_LOGGED_BYTES = 2**16
_LOOK_EVERY_S = 0.05


def program_problems(key: str, commands: Iterable[Command]) -> list[str]:
    return [
        f"{key}: {_first_word(command)} is not a program that can be run. "
        "Give the program, then each argument, as a word of its own."
        for command in commands
        if command and not shutil.which(command[0])
    ]


def _first_word(command: Command) -> str:
    return "its first word" if command.program == HIDDEN else repr(command.program)


def run_command(
    words: Command, title: str, console: Console, stop: threading.Event | None = None
) -> tuple[int | None, str | None]:
    """Its exit status, and a sentence if it did not succeed."""
    subject, stop = f"{title}, {words.program},", stop or threading.Event()
    deadline_s = monotonic() + COMMAND_LIMIT_S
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
            while (status := process.poll()) is None:
                if monotonic() > deadline_s:
                    return None, f"{subject} did not end within {COMMAND_LIMIT_S:g} s."
                if stop.wait(_LOOK_EVERY_S):
                    return None, f"{subject} was stopped with the run."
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
