"""The compare mode: pairs of trials of two variants, on one server."""

import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import chain

from attrs import evolve

from coordinator.analysis.comparison.likeness import declared_differences, likeness_of_pairs
from coordinator.analysis.comparison.likeness_findings import TOLD_NOTES, likeness_findings
from coordinator.analysis.comparison.outcome import judge_comparison, must_share_text
from coordinator.attempt.console import Console
from coordinator.attempt.environment import FindingLog
from coordinator.engines.contact import probe_servers
from coordinator.evidence.experiments import CompareRun, Pair, SkippedTrial, Trial
from coordinator.evidence.findings import failure, note
from coordinator.evidence.window import CommandResult, WindowResult
from coordinator.experiments.trials import run_pairs, take_in, timing
from coordinator.run.commands import run_command
from coordinator.run.window_runner import WindowRunner
from coordinator.scenario.commands import Command, as_data
from coordinator.scenario.entries import as_toml
from coordinator.scenario.model import Scenario, Variant
from coordinator.scenario.record import public_form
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


def describe(scenario: Scenario) -> list[str]:
    lines = [
        f"Run {scenario.compare.pairs} pairs of trials, in the orders AB and BA by turns. "
        f"For {'each' if scenario.compare.restore == 'each' else 'the first'} trial, drop the "
        "tables and restore the baseline."
    ]
    for name, side in _sides(public_form(scenario)).items():
        pressure = side.pressure
        changes = "".join(
            f", {key} = {as_toml(as_data(value))}" for key, value in side.overrides.items()
        )
        lines.append(
            f"{name.upper()}: {pressure.concurrency} sessions, {timing(pressure)}{changes}."
        )
        if side.before:
            lines.append(f"Ahead of each trial of {name.upper()}, run {side.before[0]}.")
    return lines


def execute(runner: WindowRunner) -> Iterator[CompareRun]:
    scenario, findings, console = runner.env.scenario, runner.env.findings, runner.env.console
    settings, sides, variants = scenario.compare, _sides(scenario), _variants(scenario)
    _check(runner, sides)
    prepared = _statement_forms(runner, sides)
    told: set[str] = set()
    restore = True

    def run_trial(number: int, side: str) -> Trial:
        nonlocal restore
        label = f"Pair {number} of {settings.pairs}, trial {side}"
        console.say(f"{label} begins.")
        trial = Trial(_trial(runner, sides[side.lower()], prepared[side.lower()], restore))
        restore = settings.restore == "each" or (restore and not trial.window)
        take_in(findings, console, label, trial.outcome)
        return trial

    for pairs in chain([[]], run_pairs(settings.pairs, run_trial)):
        comparison = judge_comparison(pairs, settings.pairs, settings.min_gain, settings.names)
        yield CompareRun(variants, pairs, comparison)
        if pairs and pairs[-1].a and pairs[-1].b:
            told |= tell_differences(findings, console, scenario, pairs, told)


def tell_differences(
    findings: FindingLog,
    console: Console,
    scenario: Scenario,
    pairs: Sequence[Pair],
    told: Collection[str],
) -> set[str]:
    """Adds findings for the conditions that differ and are not yet `told`. Returns their names."""
    likeness = likeness_of_pairs(pairs)
    new = [each for each in likeness.differences if each.name not in told]
    # One scenario and one world serve both sides, so what is not recorded is still alike.
    likeness = evolve(likeness, differences=new, unknown=[])
    found = likeness_findings(likeness, scenario.compare.names, declared_differences(scenario))
    findings.add(*found)
    for each in found:
        if each.code in TOLD_NOTES:
            console.say(each.text)
    return {each.name for each in new}


def _sides(scenario: Scenario) -> dict[str, Variant]:
    a, b = scenario.compare.a, scenario.compare.b
    assert a is not None, "the reader makes both sides of a comparison"
    assert b is not None
    return {"a": a, "b": b}


def _variants(scenario: Scenario) -> dict[str, dict[str, object]]:
    """What each side overrides, without secrets."""
    return {
        name: side.overrides | ({"before": list(side.before)} if side.before else {})
        for name, side in _sides(public_form(scenario)).items()
    }


def _check(runner: WindowRunner, sides: Mapping[str, Variant]) -> None:
    """Refuse now what would otherwise fail only when its side's turn comes."""
    env = runner.env
    runner.require_restorable(sides["a"].schema.after_load)
    if bool(sides["a"].before) != bool(sides["b"].before):
        env.findings.warn(
            Code.ONE_SIDED_COMMAND,
            "Only one side has a before command, so whatever it changes also holds for the other "
            "side's later trials. Give the other side a command that changes it back.",
        )


def _statement_forms(runner: WindowRunner, sides: Mapping[str, Variant]) -> dict[str, bool]:
    """Prepared or text is settled here, once, and no later trial decides for itself."""
    asked = [side.pressure.prepared_statements for side in sides.values()]
    prepared = [runner.session_settings(x.pressure, x.session).prepared for x in sides.values()]
    text = None
    if must_share_text(asked, prepared):
        text = (
            f"{'B' if prepared[0] else 'A'} gets text statements, because of its transport or the "
            "server's max_prepared_stmt_count. So both sides get them."
        )
        prepared = [False, False]
    elif prepared[0] != prepared[1]:
        a, b = ("prepared" if each else "text" for each in prepared)
        text = f"A gets {a} statements and B {b} ones, by pressure.prepared_statements."
    if text:
        code = Code.STATEMENT_FORMS_DIFFER if any(prepared) else Code.TEXT_STATEMENTS
        runner.env.findings.add(note(code, text))
        runner.env.console.say(text)
    return dict(zip(sides, prepared, strict=True))


def _trial(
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
