"""A side's `before` command, and the wait for the server that it may have restarted."""

import time

from coordinator.attempt.console import Console
from coordinator.evidence.window import CommandResult
from coordinator.run.commands import run_command
from coordinator.scenario.commands import Command
from coordinator.targets.server_probe import probe_servers
from coordinator.targets.target import Target
from shared.base.errors import Refusal

SERVER_BACK_WITHIN_S = 300.0


def run_before(words: Command, target: Target, console: Console) -> CommandResult:
    """What happened. `problem` is None if the trial may go ahead."""
    started_s = time.monotonic()
    status, problem = run_command(words, "The before command", console)
    problem = problem or _await_server(target)
    seconds = round(time.monotonic() - started_s, 3)
    return CommandResult(status, seconds, problem)


def _await_server(target: Target) -> str | None:
    deadline_s = time.monotonic() + SERVER_BACK_WITHIN_S
    while True:
        try:
            endpoints = target.topology.without_replicas.endpoints
            _, target.version = probe_servers(endpoints)  # It may be new.
        except Refusal as refusal:
            if time.monotonic() > deadline_s:
                return f"{SERVER_BACK_WITHIN_S:g} s after the before command: {refusal}"
            time.sleep(0.2)
        else:
            return None
