"""One comparison from its scenarios to its report, however it ends."""

import os
import shlex
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

from attrs import evolve

from coordinator.analysis.comparison.fairness import findings_of_pairs
from coordinator.analysis.comparison.likeness import likeness_of_pairs
from coordinator.analysis.comparison.outcome import judge_comparison
from coordinator.analysis.verdict.latency_limits import limits_of
from coordinator.analysis.verdict.rules import world_findings
from coordinator.attempt.command import print_result
from coordinator.attempt.console import Console, printable
from coordinator.attempt.folder import RUNS, next_folder
from coordinator.compare.sides import Request, Side, Sides, read_sides, require_two_databases
from coordinator.compare.stage_process import StageProcesses
from coordinator.compare.trials import Trials, attempt_of
from coordinator.evidence.codec import document_of, write_parts
from coordinator.evidence.experiments import (
    COMPARISON,
    ComparedSide,
    ServerComparison,
)
from coordinator.evidence.files import to_json, write_text
from coordinator.evidence.findings import Finding, failure
from coordinator.evidence.receipt import DryRun, Status
from coordinator.evidence.stage_names import StageName
from coordinator.experiments.trials import timing
from coordinator.report.comparison import draw_comparison, show_comparison
from coordinator.report.page import REPORT
from coordinator.scenario.entries import read_options
from coordinator.scenario.global_variables import GLOBAL
from coordinator.scenario.keys import SESSION
from coordinator.scenario.model import SideNames
from shared.base.build import build_id
from shared.base.errors import EXIT_STATUS, Failure, Interruption, Refusal, TipocError
from shared.base.finding_codes import Code

_OF_A_RUN = ("pressure.", "queries.", "analytics.", SESSION, GLOBAL, "label", "note")
_AGAIN = "Run the same command again. What is loaded stays, and an unfinished load resumes."


def run_comparison(request: Request) -> int:
    """Returns the exit status."""
    console, stages = Console(), StageProcesses()
    try:
        sides = read_sides(request)
        _require_free(request.out or RUNS / "comparisons", is_parent=not request.out)
        if request.dry_run:
            return _describe(request, sides, console)
        require_two_databases(sides)
        with stages.catching_signals():
            return _compare(request, _loaded(request, sides, stages, console), stages, console)
    except KeyboardInterrupt:
        text = f"The comparison was interrupted before its first trial. {_AGAIN}"
        raise Interruption(text, code=Code.INTERRUPTED) from None


def _require_free(out: Path, is_parent: bool) -> None:
    if not is_parent and any((out / name).exists() for name in (COMPARISON, REPORT)):
        raise Refusal(f"{out} already holds a comparison or a report. Give --out another folder.")
    nearest = next(each for each in (out, *out.absolute().parents) if each.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
        raise Refusal(f"Cannot write in {nearest}. Give --out another folder.")


def _out_folder(request: Request) -> Path:
    return request.out or next_folder(RUNS / "comparisons")


def _describe(request: Request, sides: Sides, console: Console) -> int:
    actions = []
    for side in sides:
        steps = "run prepare" if side.attempt else "run init and prepare"
        if side.is_prepared:
            steps = f"use the world of {attempt_of(side).root}"
        pressure = side.scenario.pressure
        actions.append(
            f"{side.name}: {steps}. Each trial has {pressure.concurrency} sessions, "
            f"{timing(pressure)}."
        )
        for text in side.warnings:
            console.warn(text)
    actions += [
        f"Run {request.pairs} pairs of trials, in the orders AB and BA by turns. "
        + ("Restore the baseline for each trial." if sides.restore else "Restore nothing."),
        f"Write {COMPARISON} and {REPORT} to {_out_folder(request)}. Clean nothing up.",
    ]
    as_text = printable("\n".join(actions)) + "\n"
    print_result(to_json(document_of(DryRun(actions))) if request.as_json else as_text)
    console.say("This was a dry run: nothing was changed.")
    return 0


def lasting_options(options: Sequence[str]) -> list[str]:
    """What init is given holds for every later run of the attempt. A run's settings must not."""
    return [
        option
        for option in options
        if not all(entry.key.startswith(_OF_A_RUN) for entry in read_options([option]))
    ]


def _loaded(request: Request, sides: Sides, stages: StageProcesses, console: Console) -> Sides:
    """Both inits come first, so that a fault in B's scenario does not wait for A's load."""
    changed = False
    options = lasting_options(request.options)

    def run(stage: StageName, side: Side) -> None:
        nonlocal changed
        end = stages.run(stage, side, options, lambda line: console.say(f"{side.name}: {line}"))
        stages.stop_if_interrupted()
        problems = [f"{side.name}: {problem}" for problem in end.problems]
        if end.status == Refusal.exit_status and not changed:
            raise Refusal(*problems)
        if end.status:
            raise Failure(*problems, f"{stage} did not pass for {side.name}. {_AGAIN}")
        changed = True

    for side in sides:
        if not side.attempt:
            run("init", side)
    sides = read_sides(request)
    for side in sides:
        if not side.is_prepared:
            run("prepare", side)
    return sides


def _compare(request: Request, sides: Sides, stages: StageProcesses, console: Console) -> int:
    trials, out, started_at = Trials(request, sides, stages, console), _out_folder(request), _now()

    def write(status: Status, failures: Sequence[Finding]) -> ServerComparison:
        result = _result(request, sides, trials, started_at)
        result = evolve(result, status=status, findings=[*failures, *result.findings])
        write_parts(out / COMPARISON, result)
        return result

    console.say(f"{sides.a.name} against {sides.b.name}, in {request.pairs} pairs of trials.")
    try:
        unfinished = failure(Code.UNFINISHED, "tipoc-compare did not finish.")
        trials.run(before_pair=lambda: write("interrupted", [unfinished]))
    except KeyboardInterrupt:
        result = write("interrupted", [failure(Code.INTERRUPTED, "tipoc-compare was interrupted.")])
    except TipocError as error:
        result = write("fail", [failure(error.code, text) for text in error.problems])
    else:
        result = write("pass", [])
    write_text(out / REPORT, draw_comparison(result, out))
    _show(console, result, sides, out)
    if request.as_json:
        print_result((out / COMPARISON).read_bytes())
    return EXIT_STATUS[result.status]


def _result(request: Request, sides: Sides, trials: Trials, started_at: str) -> ServerComparison:
    names, world = SideNames(sides.a.name, sides.b.name), attempt_of(sides.a).manifest.world
    limits = limits_of(sides.b.scenario.pressure)
    found = [
        *findings_of_pairs(trials.pairs, names),
        *trials.findings,
        *world_findings(world, "fixed", writes=True),
    ]
    return ServerComparison(
        findings=found,
        status="pass",
        build=build_id(),
        started_at=started_at,
        ended_at=_now(),
        a=_compared(sides.a),
        b=_compared(sides.b),
        world=world,
        restore=sides.restore,
        comparison=judge_comparison(trials.pairs, request.pairs, 0.0, names, limits),
        runs=trials.runs,
        pairs=trials.pairs,
        differing_conditions=likeness_of_pairs(trials.pairs).differences,
        latency_limits=limits,
    )


def _compared(side: Side) -> ComparedSide:
    attempt = attempt_of(side)
    return ComparedSide(
        name=side.name,
        label=side.scenario.label,
        note=side.scenario.note,
        scenario_file=str(side.file.resolve()),
        attempt_root=str(attempt.root),
        attempt_id=attempt.id,
    )


def _show(console: Console, result: ServerComparison, sides: Sides, out: Path) -> None:
    show_comparison(console, result)
    console.say(f"Result:   {out / COMPARISON}")
    console.say(f"Report:   {out / REPORT}")
    if result.status == "pass":
        cleanups = (shlex.join(["tipoc", "cleanup", str(side.file)]) for side in sides)
        console.say(f"Next:     {' && '.join(cleanups)}")
    else:
        console.say(
            "The pairs so far are kept there, and both worlds stay loaded. To start the pairs "
            "anew, run the command again. If a world is damaged, add --restore."
        )


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")
