"""Runs a trial of a variant: a side of a comparison, or a cell of a sweep."""

import time
from collections.abc import Sequence

from attrs import evolve

from coordinator.analysis.comparison.outcome import must_share_text
from coordinator.attempt.console import Console
from coordinator.engines.contact import probe_servers
from coordinator.evidence.experiments import SkippedTrial
from coordinator.evidence.findings import failure
from coordinator.evidence.window import CommandResult, WindowResult
from coordinator.run.commands import run_command
from coordinator.run.window_runner import WindowRunner
from coordinator.scenario.commands import Command
from coordinator.scenario.model import Variant
from coordinator.targets.target import Target
from shared.base.errors import Refusal
from shared.base.finding_codes import Code
from shared.base.waiting import polls

SERVER_BACK_WITHIN_S = 300.0


def run_before(words: Command, target: Target, console: Console) -> CommandResult:
    """What happened. `problem` is None if the trial may go ahead."""
    started_s = time.monotonic()
    status, problem = run_command(words, "The before command", console)
    problem = problem or _await_server(target)
    seconds = round(time.monotonic() - started_s, 3)
    return CommandResult(status, seconds, problem)


def _await_server(target: Target) -> str | None:
    for _ in polls(SERVER_BACK_WITHIN_S, 0.2):
        try:
            endpoints = target.topology.without_replicas.endpoints
            target.version = probe_servers(endpoints)[1]  # It may be new.
            return None
        except Refusal as refusal:
            problem = f"{SERVER_BACK_WITHIN_S:g} s after the before command: {refusal}"
    return problem


def statement_forms(runner: WindowRunner, variants: Sequence[Variant]) -> tuple[list[bool], bool]:
    """Whether each would get prepared statements, and whether all must get text instead.

    It is settled once, so that no later trial decides for itself.
    """
    prepared = [runner.session_settings(x.pressure, x.session).prepared for x in variants]
    return prepared, must_share_text([x.pressure.prepared_statements for x in variants], prepared)


def run_variant(
    runner: WindowRunner, variant: Variant, prepared: bool, restore: bool
) -> WindowResult | SkippedTrial:
    before = None
    if variant.before:
        runner.changed = True
        before = run_before(variant.before, runner.target, runner.env.console)
        if before.problem:
            concurrency = variant.pressure.concurrency
            skipped = SkippedTrial(concurrency=concurrency, restored=False, before=before)
            return evolve(skipped, findings=[failure(Code.COMMAND_FAILED, before.problem)])
    pressure = evolve(variant.pressure, prepared_statements=prepared)
    window = runner.measure(pressure, variant.session, restore=restore, side=variant)
    return evolve(window, before=before)
