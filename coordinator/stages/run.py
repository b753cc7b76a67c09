"""The run stage: pressure, closeout, audit, receipt and report."""

from importlib import import_module
from types import ModuleType
from typing import Any

from coordinator.evidence.files import write_json
from coordinator.fleet.fleet import open_fleet
from coordinator.load.restore import is_restoring
from coordinator.report.page import write_report
from coordinator.run.bench import Bench
from coordinator.stages.stage import Context
from coordinator.targets import preflight
from coordinator.targets.target import Target, open_target
from shared.errors import Refusal
from shared.scenario.derived import pressures, restores_first, sessions_asked
from shared.scenario.record import public_form
from shared.workload.profiles import plan_profile, profile_block, profile_notes


def describe(context: Context) -> list[str]:
    context.receipt |= _plan(context)
    return [
        *_experiment(context).describe(context.scenario),
        f"Close out, audit, and write the evidence to {context.folder}.",
    ]


def execute(context: Context) -> None:
    scenario, attempt = context.scenario, context.attempt
    plan = _plan(context)
    if is_restoring(attempt) and not restores_first(scenario):
        raise Refusal(
            "A restore of the baseline did not finish, so the tables may be incomplete. "
            "Run again with --set pressure.restore=true."
        )
    with open_target(context) as target:
        if problems := _problems(context, target):
            raise Refusal(*problems)
        write_json(context.folder / "manifest.json", {"attempt_id": attempt.id, **plan})
        context.seal(context.folder / "manifest.json")
        context.receipt |= {key: value for key, value in plan.items() if key != "scenario"}
        context.receipt["prepare_load"] = _prepare_load(context)
        context.receipt["server"] = {"version": target.version, "description": target.description}
        with open_fleet(context, target) as fleet:
            context.write_ahead()
            _experiment(context).execute(Bench(context, target, fleet))


def finish(context: Context) -> None:
    try:
        _summarize(context)
    finally:
        write_report(context.folder)


def _problems(context: Context, target: Target) -> list[str]:
    scenario = context.scenario
    return [
        *preflight.session_problems(scenario, target, sessions_asked(scenario)),
        *preflight.step_problems(scenario, target, loads=restores_first(scenario)),
    ]


def _summarize(context: Context) -> None:
    console, receipt, world = context.console, context.receipt, context.attempt.world
    _experiment(context).summarize(console, receipt)
    if "server" in receipt:
        console.say(f"Server:   {receipt['server']['description']}")
    console.say(
        f"World:    {'a trial of ' if world.trial else ''}{world.customers:,} customers and "
        f"{world.trade_days:.3g} trade days{', evolved' if receipt.get('evolved') else ''}. "
        "TPC-E-derived, and not an audited TPC result."
    )


def _experiment(context: Context) -> ModuleType:
    """Each mode's module has describe, execute and summarize."""
    return import_module(f"coordinator.experiments.{context.scenario.pressure.mode}")


def _plan(context: Context) -> dict[str, Any]:
    scenario, attempt = context.scenario, context.attempt
    profiles = [plan_profile(pressure, attempt.world) for pressure in pressures(scenario)]
    for note in dict.fromkeys(n for each in profiles for n in profile_notes(each, attempt.world)):
        context.console.warn(note)
    return {
        "run": context.folder.name,
        "mode": scenario.pressure.mode,
        "world": attempt.manifest["world"],
        "workload_profile": profile_block(profiles[0], attempt.world),
        "scenario": public_form(scenario),
    }


def _prepare_load(context: Context) -> dict[str, Any]:
    prepared = context.attempt.receipt("prepare") or {}
    tables = prepared["tables"].values()
    return {
        "tables": len(tables),
        "rows": sum(table["rows"] for table in tables),
        **{key: prepared[key] for key in ("source", "empty_tables", "baseline", "step_seconds")},
    }
