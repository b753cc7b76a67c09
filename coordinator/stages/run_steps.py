"""The steps of the run stage: pressure, closeout, audit, receipt and report."""

from contextlib import closing
from pathlib import Path

from coordinator.analysis.profile_evidence import declared_profile
from coordinator.analysis.verdict.departures import planned_departures
from coordinator.analysis.verdict.rules import world_findings
from coordinator.analysis.verdict.version import RULES
from coordinator.attempt.environment import Environment
from coordinator.attempt.folder import Attempt
from coordinator.engines.open_target import open_target
from coordinator.evidence.codec import write_parts
from coordinator.evidence.experiments import windows_of
from coordinator.evidence.receipt import INTERVALS, JOURNAL, MANIFEST, READINGS
from coordinator.evidence.run import (
    FirstWindow,
    LoadSummary,
    Readings,
    RunManifest,
    RunReceipt,
    RunStart,
    UnfinishedWindow,
)
from coordinator.evidence.side_files import SIDE_FILES
from coordinator.evidence.window import ServerSummary, WindowResult
from coordinator.evidence.world_state import WorldState
from coordinator.experiments.modes import experiment_for
from coordinator.fleet.fleet import Fleet, open_fleet
from coordinator.load.restore import is_restoring
from coordinator.report.evidence import read_evidence
from coordinator.report.page import write_missing_reports, write_report
from coordinator.report.terminal import show_summary
from coordinator.run.commands import program_problems
from coordinator.run.window_runner import WindowRunner
from coordinator.run.world.keeper import require_admitted
from coordinator.scenario.derived import (
    global_tables,
    pressures,
    profile_of,
    restores_first,
    sessions_asked,
    sides_of,
)
from coordinator.scenario.model import ONE_WINDOW
from coordinator.scenario.record import public_form
from coordinator.stages.receipt_writer import ReceiptWriter
from coordinator.targets import preflight
from coordinator.targets.rehearsal import address_problems
from coordinator.targets.target import Target
from shared.base.errors import Refusal, TipocError, refuse_for
from shared.base.finding_codes import Code
from shared.protocol.worker_processes import WorkerProcesses
from shared.workload.profiles import profile_notes


def describe(env: Environment, receipt: ReceiptWriter) -> list[str]:
    receipt.record(_manifest(env, receipt.folder))
    return [
        *experiment_for(env.scenario.pressure.mode).describe(env.scenario),
        *dict.fromkeys(x for each in pressures(env.scenario) for x in planned_departures(each)),
        *_describe_globals(env),
        f"Close out, audit, and write the evidence to {receipt.folder}.",
    ]


def _describe_globals(env: Environment) -> list[str]:
    names = {name: None for _, table in global_tables(env.scenario) for name in table}
    then = ", and put the old values back at the end" if env.scenario.target.url else ""
    return [f"Set the server's {', '.join(names)} for each window{then}."] if names else []


def execute(env: Environment, receipt: ReceiptWriter, local: WorkerProcesses | None) -> None:
    try:
        _execute(env, receipt, local)
    except TipocError as error:
        if error.code == Code.DAMAGED_WORLD and env.attempt.attached_to:
            error.problems.append(
                "An attached attempt cannot restore. Have the attempt that loaded the tables do "
                "that, and then attach again."
            )
        raise


def _execute(env: Environment, receipt: ReceiptWriter, local: WorkerProcesses | None) -> None:
    folder, mode = receipt.folder, env.scenario.pressure.mode
    manifest = _manifest(env, folder)
    receipt.seal(*(folder / name for name in (MANIFEST, JOURNAL, INTERVALS, READINGS, *SIDE_FILES)))
    if is_restoring(env.attempt) and not restores_first(env.scenario):
        raise Refusal(
            "A restore of the baseline did not finish, so the tables may be incomplete. "
            "Run again with --set pressure.restore=true."
        )
    if not restores_first(env.scenario):
        require_admitted(WorldState.read(env.attempt.root).damage, env.scenario.pressure)
    if env.attempt.attached_to and env.scenario.pressure.has_sql_events:
        raise Refusal(
            "pressure.events has SQL, and an attached attempt has no restore to undo it. "
            "Run it from the attempt that loaded the tables."
        )
    csv_bytes = env.attempt.manifest.plan.bytes
    refuse_for(preflight.run_disk_problems(env.scenario, env.attempt.root, csv_bytes))
    with open_target(env) as target:
        refuse_for(_problems(env, target))
        write_parts(folder / MANIFEST, manifest)
        receipt.record(_start(manifest, env.attempt, target))
        receipt.before_sealing = lambda final: Readings.of(RunReceipt.of(final)).write(folder)
        writes = env.scenario.pressure.declared_mix.writes
        env.findings.add(*world_findings(manifest.world, mode, writes))
        with open_fleet(env, target, folder, local=local) as fleet:
            _run_experiment(env, target, fleet, receipt)


def _run_experiment(env: Environment, target: Target, fleet: Fleet, receipt: ReceiptWriter) -> None:
    """The receipt on disk keeps up, so that no measured second is lost to a kill."""
    mode = env.scenario.pressure.mode
    under_way: WindowResult | None = None

    def keep(window: WindowResult) -> None:
        nonlocal under_way
        under_way = window
        warnings = (x for x in window.findings if x.severity == "warning")
        env.findings.under_way = [x for x in warnings if x.code != Code.PARTIAL]
        receipt.record(window if mode in ONE_WINDOW else UnfinishedWindow(window))
        receipt.write_ahead()

    with closing(WindowRunner(env, target, fleet, receipt.folder, keep)) as runner:
        receipt.write_ahead()
        try:
            for result in experiment_for(mode).execute(runner):
                under_way, env.findings.under_way = None, []
                receipt.forget(UnfinishedWindow)
                receipt.record(result)
                for first in (each.result for each in windows_of(result)[:1]):
                    receipt.record(FirstWindow(first.server, first.topology, first.workers))
                receipt.write_ahead()
        finally:
            if under_way:  # What stopped it is the failure to tell, and the runner does that.
                env.findings.add(*(x for x in under_way.findings if x.severity != "failure"))


def finish(env: Environment, receipt: Path) -> None:
    evidence = read_evidence(receipt.parent)
    try:
        show_summary(env.console, evidence)
    finally:
        write_report(evidence, receipt.parent)
    write_missing_reports(env.attempt)


def _problems(env: Environment, target: Target) -> list[str]:
    scenario = env.scenario
    return [
        *address_problems(env, target),
        *target.engine.presplit_problems(scenario),
        *program_problems(
            "pressure.events",
            (event.command for each in pressures(scenario) for event in each.events),
        ),
        *dict.fromkeys(
            problem
            for prefix, side in sides_of(scenario)
            for problem in program_problems(f"{prefix}before", [side.before])
        ),
        *preflight.session_problems(scenario, target, sessions_asked(scenario)),
        *preflight.step_problems(scenario, target, loads=restores_first(scenario)),
    ]


def _manifest(env: Environment, folder: Path) -> RunManifest:
    scenario, world = env.scenario, env.attempt.world
    profiles = [profile_of(pressure, world) for pressure in pressures(scenario)]
    for text in dict.fromkeys(text for each in profiles for text in profile_notes(each, world)):
        env.findings.warn(Code.NO_HOTSPOT, text)
    return RunManifest(
        attempt_id=env.attempt.id,
        run=folder.name,
        mode=scenario.pressure.mode,
        world=env.attempt.manifest.world,
        workload_profile=declared_profile(profiles[0], world),
        scenario=public_form(scenario),
        rules=RULES,
    )


def _start(manifest: RunManifest, attempt: Attempt, target: Target) -> RunStart:
    load = attempt.load()
    return RunStart(
        run=manifest.run,
        mode=manifest.mode,
        world=manifest.world,
        workload_profile=manifest.workload_profile,
        prepare_load=LoadSummary.of(load) if load else None,
        server=ServerSummary(target.version, target.description),
    )
