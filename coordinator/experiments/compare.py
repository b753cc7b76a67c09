"""The compare mode: pairs of trials of two variants, on one server."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import chain

from attrs import evolve

from coordinator.analysis.comparison.likeness import declared_differences, likeness_of_pairs
from coordinator.analysis.comparison.likeness_findings import TOLD_NOTES, likeness_findings
from coordinator.analysis.comparison.outcome import judge_comparison
from coordinator.analysis.verdict.latency_limits import limits_of
from coordinator.attempt.console import Console
from coordinator.attempt.environment import FindingLog
from coordinator.evidence.experiments import CompareRun, Pair, Trial
from coordinator.evidence.findings import note
from coordinator.experiments.trials import run_pairs, take_in, timing
from coordinator.experiments.variants import run_variant, statement_forms
from coordinator.run.window_runner import WindowRunner
from coordinator.scenario.commands import as_data
from coordinator.scenario.entries import as_toml
from coordinator.scenario.model import Scenario, Variant
from coordinator.scenario.record import public_form
from shared.base.finding_codes import Code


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
    for limit in limits_of(scenario.pressure):
        lines.append(f"B is no GO if {limit.subject} passes {limit.ms:g} ms in any of its trials.")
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
        trial = Trial(run_variant(runner, sides[side.lower()], prepared[side.lower()], restore))
        restore = settings.restore == "each" or (restore and not trial.window)
        take_in(findings, console, label, trial.outcome)
        return trial

    for pairs in chain([[]], run_pairs(settings.pairs, run_trial)):
        comparison = judge_comparison(
            pairs, settings.pairs, settings.min_gain, settings.names, limits_of(scenario.pressure)
        )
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
    prepared, must_share = statement_forms(runner, [*sides.values()])
    text = None
    if must_share:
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
