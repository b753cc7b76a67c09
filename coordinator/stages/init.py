"""tipoc init: plan the world, check all that it will need, and create its empty tables."""

from attrs import asdict

from coordinator import formal
from coordinator.load.generation import plan_of
from coordinator.load.locations import import_executor, locations, preflight_stores
from coordinator.planner import MOST_OBJECTS, GenerationPlan
from coordinator.stages.stage import Context
from coordinator.targets import ownership, preflight, private_server
from coordinator.targets.importer import IMPORT_INTO
from coordinator.targets.target import Target, open_target
from coordinator.targets.tidb import preflight as tidb
from coordinator.targets.tidb.baseline import br_plan
from shared.database import ServerKind
from shared.errors import Refusal
from shared.keys import Door, given_secret, read_secret
from shared.scenario.derived import baseline_kind, pressures, sessions_asked
from shared.scenario.model import FleetSettings
from shared.scenario.record import bound_values, public_form
from shared.scenario.urls import endpoints_of
from shared.units import format_size
from shared.workload.profiles import plan_profile


def describe(context: Context) -> list[str]:
    scenario, plan = context.scenario, _plan(context)
    if problems := _profile_problems(context):
        raise Refusal(*problems)
    endpoints = endpoints_of(scenario.target)
    where = f"a private MariaDB in {private_server.folder_of(context.attempt)}"
    if endpoints:
        where = f"database {endpoints[0].database} at {endpoints[0].address}"
    return [
        f"Open an attempt in {context.attempt.root}.",
        f"Create {len(plan.tables)} tables in {where}.",
        *_summary(context, plan),
        *(
            f"  {name:<20}{table.rows:>20,} rows {format_size(table.bytes):>11}"
            f"{table.objects:>12,} objects"
            for name, table in plan.tables.items()
        ),
        *(f"Set aside {location}." for location in locations(context)),
        *_formal_notes(context, None),
        *(_job_limit_problems(context, plan) if endpoints else ()),
        *preflight.disk_problems(scenario, context.attempt.root, plan.bytes),
    ]


def execute(context: Context) -> None:
    plan = _plan(context)
    problems = _problems_without_server(context, plan)
    if problems and not context.scenario.target.url:
        raise Refusal(*problems)  # Before the private server takes any disk.
    try:
        with open_target(context) as target:
            if found := _problems_with_server(context, target, plan):
                raise Refusal(*found)
            if not problems:
                _create_tables(context, target)
    except Refusal as refusal:
        problems += refusal.problems
    if problems:
        raise Refusal(*problems)
    for line in (*_summary(context, plan), *_formal_notes(context, target.kind)):
        context.console.say(line)
    context.console.say(f"Created {len(plan.tables)} tables on {target.description}.")
    for problem in _key_problems(context.scenario.fleet, given=False):
        context.console.warn(f"Before prepare: {problem}")


def _plan(context: Context) -> GenerationPlan:
    """Plan the world, and put it in the receipt, which is the attempt's manifest."""
    scenario, attempt, plan = context.scenario, context.attempt, plan_of(context)
    if plan.object_count > MOST_OBJECTS:
        raise Refusal(
            f"{attempt.manifest['scenario_file']}: size {format_size(scenario.size)} in objects of "
            f"{format_size(plan.object_target_bytes)} comes to {plan.object_count:,} objects, and "
            f"an attempt may have {MOST_OBJECTS:,}. Raise prepare.csv_object_target_bytes."
        )
    counts = ("customers", "accounts", "securities", "loaded_trades")
    threads = scenario.prepare.import_threads
    context.receipt.update(
        size=scenario.size,
        seed=scenario.seed,
        layout_version=attempt.layout,
        world=asdict(attempt.world) | {name: getattr(attempt.world, name) for name in counts},
        plan={
            "bytes": plan.bytes,
            "object_count": plan.object_count,
            "object_target_bytes": plan.object_target_bytes,
            "unit_count": plan.unit_count,
            "enough_for_parallel_import": plan.enough_for_parallel_import(threads),
            "tables": {name: asdict(table) for name, table in plan.tables.items()},
            "locations": {location.kind: location.store.uri for location in locations(context)},
            "baseline": br_plan(context) if baseline_kind(scenario) == "br" else {"kind": "reload"},
        },
        scenario=public_form(scenario),
        bound=bound_values(scenario),
        **attempt.manifest,
    )
    return plan


def _summary(context: Context, plan: GenerationPlan) -> list[str]:
    world, threads = context.attempt.world, context.scenario.prepare.import_threads
    lines = [
        f"A {format_size(world.size)} {'trial world' if world.trial else 'world'}: "
        f"{world.customers:,} customers and {world.trade_days:.4g} trade days, about "
        f"{format_size(plan.bytes)} of CSV in {plan.object_count:,} objects."
    ]
    if not world.trial and not plan.enough_for_parallel_import(threads):
        lines.append(
            f"The largest table has too few objects to keep {threads} import threads busy. "
            "A smaller prepare.csv_object_target_bytes gives more."
        )
    return lines


def _formal_notes(context: Context, kind: ServerKind | None) -> list[str]:
    obstacles = context.receipt["formal_obstacles"] = formal.obstacles(context.scenario, kind)
    if not obstacles:
        return ["Nothing in these settings rules out a formal pass."]
    return ["These settings rule out a formal pass:", *(f"  {line}" for line in obstacles)]


def _job_limit_problems(context: Context, plan: GenerationPlan) -> list[str]:
    sizes = {name: table.bytes for name, table in plan.tables.items()}
    return tidb.job_limit_problems(context.scenario, sizes)


def _profile_problems(context: Context) -> list[str]:
    try:
        for pressure in pressures(context.scenario):
            plan_profile(pressure, context.attempt.world)
    except Refusal as refusal:
        return refusal.problems
    return []


def _problems_without_server(context: Context, plan: GenerationPlan) -> list[str]:
    return [
        *_profile_problems(context),
        *preflight.disk_problems(context.scenario, context.attempt.root, plan.bytes),
        *preflight.port_problems(context.scenario),
        *_key_problems(context.scenario.fleet, given=True),
        *preflight_stores(context),
    ]


def _problems_with_server(context: Context, target: Target, plan: GenerationPlan) -> list[str]:
    scenario = context.scenario
    imports = import_executor(scenario, target.kind) == IMPORT_INTO
    return [
        *ownership.foreign_table_problems(target, context.attempt),
        *preflight.load_problems(scenario, target),
        *preflight.session_variable_problems(scenario, target),
        *preflight.session_problems(scenario, target, sessions_asked(scenario)),
        *tidb.preflight(context, target),
        *(_job_limit_problems(context, plan) if imports else ()),
    ]


def _create_tables(context: Context, target: Target) -> None:
    context.receipt["target"] = {
        "kind": target.kind.value,
        "version": target.version,
        "private": target.private,
        "database": target.database,
        "created_database": not ownership.database_exists(target),
    }
    context.write_ahead()  # So that cleanup can claim the tables, whatever happens next.
    ownership.create_tables(target, context.attempt)


def _key_problems(fleet: FleetSettings, *, given: bool) -> list[str]:
    """Of the keys that are given, or of those that are not: init itself needs none."""
    problems = []
    for door, address in ((Door.FLEET, fleet.listen), (Door.MONITOR, fleet.monitor_listen)):
        try:
            if address and bool(given_secret(door)) == given:
                read_secret(door)
        except Refusal as refusal:
            problems += refusal.problems
    return problems
