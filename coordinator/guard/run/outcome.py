"""A run either stands, with every window checked, or owns up to failing and counts for nothing."""

from functools import partial

from attrs import Factory, define

from coordinator.analysis.verdict.departures import distinct_departures
from coordinator.analysis.verdict.failures import durability_sentence
from coordinator.analysis.verdict.version import RULES
from coordinator.evidence.experiments import CompareRun, RunResult, SweepRun, windows_of
from coordinator.evidence.findings import Finding, note
from coordinator.evidence.receipt import INTERVALS, MANIFEST, RUN_RECEIPT, GuardCheck, Outcome
from coordinator.evidence.run import LoadSummary, RunManifest, RunReceipt, RunStart
from coordinator.guard.checks import check, require, require_same, require_same_fields
from coordinator.guard.reading.root import Root
from coordinator.guard.run import figures, modes, other_rules, windows
from coordinator.guard.run.queries import require_known_types
from coordinator.guard.run.readings import require_as_recorded
from coordinator.guard.run.windows import WindowEvidence
from coordinator.scenario.model import Scenario
from shared.base.build import build_id
from shared.base.finding_codes import Code
from shared.base.phrases import counted


@define
class CheckedRun:
    name: str  # Such as runs/0001.
    outcome: Outcome = "rejected"
    mode: str | None = None
    rules: int | None = None
    detail: str = ""
    windows: list[WindowEvidence] = Factory(list)
    checks: list[GuardCheck] = Factory(list)
    notes: list[Finding] = Factory(list)

    @property
    def is_checked(self) -> bool:
        return bool(self.windows) and self.outcome != "rejected"

    @property
    def stands(self) -> bool:
        """One that only missed its scenario's minimum rate is still a true measurement."""
        return self.outcome in ("passed", "too_slow")


def judge_run(root: Root, name: str) -> CheckedRun:
    run = CheckedRun(name)
    run.checks.append(check(f"{name} receipt", _read, root, run))
    if run.is_checked:
        finds = (*windows.FOR_ALL_EVIDENCE, figures.latency, figures.open_loop)
        verdict = partial(other_rules.verdict, root, name, run.notes)
        if run.rules == RULES and run.stands:
            finds += (*windows.FAULTS, *windows.OF_A_PASS, figures.closeout, figures.summaries)
            finds += (figures.impact,)
            verdict = partial(modes.verdict, root, name, run.windows)
        elif run.rules == RULES:
            finds += (*windows.FAULTS, figures.impact)
            verdict = partial(_lost_commits, run.windows)
        for find in finds:
            run.checks.append(check(f"{name} {find.__name__}", _in_each, run.windows, find))
        run.checks.append(check(f"{name} verdict", verdict))
    failed = [each for each in run.checks if not each.passed]
    run.detail = (failed or run.checks[-1:])[0].detail
    if failed:
        run.outcome = "rejected"
    return run


def _lost_commits(all_windows: list[WindowEvidence]) -> str:
    lost = [
        x.stated.durability for x in all_windows if x.stated.durability and x.stated.durability.lost
    ]
    require(lost, "It claims lost commits, and no window has any.")
    return f"It failed, and its figures hold: {durability_sentence(lost[0])}."


def _read(root: Root, run: CheckedRun) -> str:
    """The receipt agrees with its manifest and readings, and holds the journal's windows."""
    if not root.has(f"{run.name}/{RUN_RECEIPT}"):
        require(not root.has(f"{run.name}/{INTERVALS}"), "It measured, and has no receipt.")
        run.outcome = "interrupted"
        return "It left no receipt, and counts for nothing."
    receipt = root.receipt(run.name)
    header, run.mode, run.rules = receipt.header, receipt.mode, receipt.rules
    if header.build == build_id():
        require_same("The number of its rules", receipt.rules, RULES, "its build")
    require_as_recorded(root, run.name)
    stands = receipt.stands
    # Such a failure is the result that the user came for, so it can be handed over like a pass.
    lost = header.status == "fail" and header.has(Code.LOST_COMMITS) and _is_whole(receipt)
    if not ((stands or lost) and receipt.start and receipt.result):
        run.outcome = "interrupted" if header.status == "interrupted" else "failed"
        return " ".join(["It did not pass, and counts for nothing.", *header.failures[:2]])
    scenario = _planned_scenario(root, run.name, receipt.start)
    run.windows = _windows(root, run.name, receipt.result)
    modes.require_as_planned(receipt.result, scenario)
    for each in run.windows if run.rules == RULES else ():
        require_known_types(each.stated)
    modes.require_declared_replicas(receipt.result, scenario)
    modes.require_declared_globals(receipt.result, scenario)
    modes.require_prices(receipt.result, scenario)
    if not root.is_attached:
        modes.require_declared_schema(receipt.result, scenario)
    if root.is_of_this_build(f"{run.name}/{RUN_RECEIPT}"):  # Another may have other keys.
        modes.require_conditions(receipt.result, scenario, run.windows[0].prepared)
    if departures := " ".join(distinct_departures(each.stated for each in run.windows)):
        text = f"It departs from the standard workload, so it is never formal. {departures}"
        run.notes.append(note(Code.NOT_STANDARD, text))
    run.outcome = "passed" if header.claims_pass else "too_slow" if stands else "failed"
    return f"A {run.mode} run of {counted(len(run.windows), 'window')}, as its manifest planned."


def _is_whole(receipt: RunReceipt) -> bool:
    """Every window that was planned was measured and audited."""
    result, audited = receipt.result, all(each.result.durability for each in receipt.windows)
    if isinstance(result, CompareRun):
        return audited and len(receipt.windows) == 2 * result.comparison.planned_pairs
    if isinstance(result, SweepRun):
        trials = [x for each in result.rounds for x in each.trials]
        trials += (x for pair in result.pairs for _, x in pair.trials())
        return audited and result.sweep.finished and all(x.window for x in trials)
    return audited


def _planned_scenario(root: Root, run: str, start: RunStart) -> Scenario:
    name = f"{run}/{MANIFEST}"
    plan, manifest = root.part(name, RunManifest), root.manifest
    root.require_ours(name, plan.attempt_id)
    for each in (plan, start):
        require_same("The run's number", f"runs/{each.run}", run, "its folder")
        require(each.world == manifest.world, "Its world is not the attempt's.")
        require_same("The mode", each.mode, plan.scenario.pressure.mode, name)
    require_same("The size", plan.scenario.size, manifest.size, "the attempt")
    require_same("The seed", plan.scenario.seed, manifest.seed, "the attempt")
    require_same_fields("workload_profile", start.workload_profile, plan.workload_profile, name)
    require(
        start.prepare_load == (None if root.is_attached else LoadSummary.of(root.prepared)),
        "Its prepare_load is not that of prepare.json.",
    )
    return plan.scenario


def _windows(root: Root, run: str, result: RunResult) -> list[WindowEvidence]:
    """Receipt, journal and intervals must hold the same ones, so that none can be left out."""
    stated = [each.result for each in windows_of(result)]
    require(stated, "It has no window.")
    types = dict.fromkeys(kind for each in stated for kind in each.transactions)
    replay, seconds = root.journal(run), root.intervals(run, types)
    numbers = [each.window for each in stated]
    opened = [record.opened.window for record in replay.windows]
    require_same("The list of windows", numbers, opened, "the journal")
    require_same("The list of windows", numbers, sorted(seconds), INTERVALS)
    ours = root.is_of_this_build(f"{run}/{RUN_RECEIPT}")
    world, load = root.manifest.world.world, None if root.is_attached else root.prepared
    latencies = root.latencies(run)
    return [
        WindowEvidence(
            *(each, seconds[each.window], record, replay.problems, world, load, ours),
            latencies=None if latencies is None else latencies.get(each.window, {}),
        )
        for each, record in zip(stated, replay.windows, strict=True)
    ]


def _in_each(all_windows: list[WindowEvidence], find: windows.WindowCheck) -> str:
    if len(all_windows) == 1:
        return find(all_windows[0])
    for window in all_windows:
        found = check("", find, window)
        require(found.passed, f"Window {window.stated.window}: {found.detail}")
    return f"It holds in all {len(all_windows)} windows. In the last: {found.detail}"
