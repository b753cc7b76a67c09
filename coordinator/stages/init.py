"""tipoc init: plan the world, check all that it will need, and create its empty tables."""

from pathlib import Path

from attrs import evolve

from coordinator.analysis.verdict import formal
from coordinator.attempt.environment import Environment
from coordinator.attempt.folder import Attempt
from coordinator.attempt.planner import MOST_OBJECTS, GenerationPlan
from coordinator.engines.contact import size_problems_on_any_server
from coordinator.engines.open_target import open_target
from coordinator.engines.private import server as private_server
from coordinator.evidence.manifest import BaselinePlan, LoadPlan, Manifest, TargetAtInit
from coordinator.evidence.values import WorldSummary
from coordinator.load.generation import plan_of
from coordinator.scenario.derived import (
    baseline_kind,
    endpoints_of,
    pressures,
    profile_of,
    sessions_asked,
)
from coordinator.scenario.model import FleetSettings, Scenario
from coordinator.scenario.record import bound_values, public_form
from coordinator.stages.attach import check_world
from coordinator.stages.receipt_writer import ReceiptWriter
from coordinator.targets import ownership, preflight
from coordinator.targets.last_seen import record_seen
from coordinator.targets.locations import br_plan, locations, preflight_stores
from coordinator.targets.ownership import drop_tables
from coordinator.targets.rehearsal import address_problems
from coordinator.targets.target import Target
from shared.base.dialect import ServerKind
from shared.base.errors import Failure, Refusal, refuse_for
from shared.base.finding_codes import Code
from shared.base.phrases import format_size
from shared.protocol.keys import ListenerKind, given_secret, read_secret


def describe(env: Environment, receipt: ReceiptWriter) -> list[str]:
    scenario, plan = env.scenario, _plan(env.scenario, env.attempt)
    receipt.record(_manifest(env.scenario, env.attempt, plan, None))
    refuse_for(_profile_problems(env.scenario, env.attempt))
    endpoints = endpoints_of(scenario.target)
    where = f"a private MariaDB in {private_server.folder_of(env.attempt)}"
    if endpoints:
        where = f"database {endpoints[0].database} at {endpoints[0].address}"
    opening = f"Open an attempt in {env.attempt.root}."
    if env.attempt.attached_to:
        return [opening, f"Check the tables in {where}, and attach to them as they are."]
    return [
        opening,
        f"Create {len(plan.tables)} tables in {where}.",
        *_summary(env.scenario, env.attempt, plan),
        *(
            f"  {name:<20}{table.rows:>20,} rows {format_size(table.bytes):>11}"
            f"{table.objects:>12,} objects"
            for name, table in plan.tables.items()
        ),
        *(f"Set aside {location}." for location in locations(env.scenario, env.attempt)),
        *_formal_notes(env.scenario, None),
        *(size_problems_on_any_server(scenario, _table_bytes(plan)) if endpoints else ()),
        *preflight.disk_problems(scenario, env.attempt.root, plan.bytes),
    ]


def execute(env: Environment, receipt: ReceiptWriter) -> None:
    plan = _plan(env.scenario, env.attempt)
    receipt.record(_manifest(env.scenario, env.attempt, plan, None))
    if env.attempt.attached_to:
        _attach(env, receipt, plan)
        return
    receipt.write_ahead()  # So that cleanup finds the attempt, whenever this stage is killed.
    problems = _problems_without_server(env.scenario, env.attempt, plan)
    if problems and not env.scenario.target.url:
        raise Refusal(*problems)  # Before the private server takes any disk.
    try:
        with open_target(env) as target:
            if found := _problems_with_server(env, target, plan):
                raise Refusal(*found)
            if not problems:
                rows = {name: table.rows for name, table in plan.tables.items()}
                for text in target.engine.index_sort_warnings(rows):
                    env.findings.warn(Code.INDEX_SORT_SPACE, text)
                manifest = _manifest(env.scenario, env.attempt, plan, target.kind)
                as_found = _as_found(target)
                receipt.record(evolve(manifest, target=as_found))
                receipt.write_ahead()  # So that cleanup can claim the tables, whatever follows.
                _create_tables(env, target, as_found.created_database)
    except Refusal as refusal:
        problems += refusal.problems
    refuse_for(problems)
    for line in (
        *_summary(env.scenario, env.attempt, plan),
        *_formal_notes(env.scenario, target.kind),
    ):
        env.console.say(line)
    env.console.say(f"Created {len(plan.tables)} tables on {target.description}.")
    for problem in _key_problems(env.scenario.fleet, given=False):
        env.findings.warn(Code.KEY_MISSING, f"Before prepare: {problem}")


def _create_tables(env: Environment, target: Target, creates_database: bool) -> None:
    """Only now can the server judge the options, and be judged. A refusal puts all back."""

    def put_back() -> None:
        drop_tables(target, env.attempt)
        if creates_database:
            ownership.drop_database_if_empty(target)

    try:
        ownership.create_tables(target, env.attempt, options=env.scenario.schema.table_options)
    except Failure as failure:
        if failure.code != Code.BAD_TABLE_OPTIONS:
            raise
        put_back()
        raise Refusal(*failure.problems, code=failure.code) from failure
    if problems := target.engine.behaviour_problems(env):
        put_back()
        raise Refusal(*problems)


def _attach(env: Environment, receipt: ReceiptWriter, plan: GenerationPlan) -> None:
    scenario = env.scenario
    with open_target(env) as target:
        refuse_for(ownership.foreign_table_problems(target, env.attempt))
        attachment = check_world(env.attempt, env.console, target)
        refuse_for(
            [
                *_profile_problems(env.scenario, env.attempt),
                *preflight.port_problems(scenario),
                *target.engine.version_problems(),
                *address_problems(env, target),
                *preflight.step_problems(scenario, target, loads=False),
                *preflight.session_problems(scenario, target, sessions_asked(scenario)),
            ]
        )
        manifest = _manifest(env.scenario, env.attempt, plan, target.kind)
        obstacles = ["The load is not in this attempt's evidence.", *manifest.formal_obstacles]
        receipt.record(
            evolve(
                manifest, target=_as_found(target), attached=attachment, formal_obstacles=obstacles
            )
        )
        record_seen(env.attempt, target)
    world = env.attempt.world
    env.console.say(
        f"Attached to the {format_size(world.size)} world of seed {world.seed} on "
        f"{target.description}, which attempt {attachment.loaded_by} loaded. Nothing was changed."
    )


def finish(env: Environment, receipt: Path) -> None:
    pass


def _plan(scenario: Scenario, attempt: Attempt) -> GenerationPlan:
    plan = plan_of(scenario, attempt)
    if plan.object_count > MOST_OBJECTS:
        raise Refusal(
            f"{attempt.origin.scenario_file}: size {format_size(scenario.size)} in objects "
            f"of {format_size(plan.object_target_bytes)} comes to {plan.object_count:,} objects, "
            f"and an attempt may have {MOST_OBJECTS:,}. Raise prepare.csv_object_target_bytes."
        )
    return plan


def _manifest(
    scenario: Scenario, attempt: Attempt, plan: GenerationPlan, kind: ServerKind | None
) -> Manifest:
    """`kind` is None until a server has been asked."""
    baseline = baseline_kind(scenario)
    return Manifest(
        attempt.origin.scenario_file,
        attempt.origin.overrides,
        attempt.origin.private_overrides,
        attempt.origin.written,
        size=scenario.size,
        seed=scenario.seed,
        layout_version=attempt.layout,
        world=WorldSummary.of(attempt.world),
        plan=LoadPlan(
            bytes=plan.bytes,
            object_count=plan.object_count,
            object_target_bytes=plan.object_target_bytes,
            unit_count=plan.unit_count,
            enough_for_parallel_import=plan.enough_for_parallel_import(
                scenario.prepare.import_threads
            ),
            tables=plan.tables,
            locations={
                location.kind: location.store.uri for location in locations(scenario, attempt)
            },
            baseline=br_plan(scenario, attempt) if baseline == "br" else BaselinePlan(baseline),
        ),
        scenario=public_form(scenario),
        bound=bound_values(scenario),
        formal_obstacles=formal.obstacles(scenario, kind),
    )


def _summary(scenario: Scenario, attempt: Attempt, plan: GenerationPlan) -> list[str]:
    world, threads = attempt.world, scenario.prepare.import_threads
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


def _formal_notes(scenario: Scenario, kind: ServerKind | None) -> list[str]:
    if not formal.is_within_reach(scenario.size, formal.server_may_do(scenario, kind)):
        return []
    obstacles = formal.obstacles(scenario, kind)
    if not obstacles:
        return ["Nothing in these settings rules out a formal pass."]
    return ["These settings rule out a formal pass:", *(f"  {line}" for line in obstacles)]


def _table_bytes(plan: GenerationPlan) -> dict[str, int]:
    return {name: table.bytes for name, table in plan.tables.items()}


def _profile_problems(scenario: Scenario, attempt: Attempt) -> list[str]:
    try:
        for pressure in pressures(scenario):
            profile_of(pressure, attempt.world)
    except Refusal as refusal:
        return refusal.problems
    return []


def _problems_without_server(
    scenario: Scenario, attempt: Attempt, plan: GenerationPlan
) -> list[str]:
    return [
        *_profile_problems(scenario, attempt),
        *preflight.disk_problems(scenario, attempt.root, plan.bytes),
        *preflight.port_problems(scenario),
        *_key_problems(scenario.fleet, given=True),
        *preflight_stores(scenario, attempt),
    ]


def _problems_with_server(env: Environment, target: Target, plan: GenerationPlan) -> list[str]:
    scenario = env.scenario
    return [
        *ownership.foreign_table_problems(target, env.attempt),
        *address_problems(env, target),
        *preflight.load_problems(scenario, target),
        *preflight.session_problems(scenario, target, sessions_asked(scenario)),
        *target.engine.method_problems(env),
        *target.engine.presplit_problems(scenario),
        *target.engine.size_problems(scenario, _table_bytes(plan)),
    ]


def _as_found(target: Target) -> TargetAtInit:
    return TargetAtInit(
        kind=target.kind,
        version=target.version,
        private=target.private,
        database=target.database,
        created_database=not ownership.database_exists(target),
    )


def _key_problems(fleet: FleetSettings, *, given: bool) -> list[str]:
    """Of the keys that are given, or of those that are not: init itself needs none."""
    problems = []
    for listener_kind, address in (
        (ListenerKind.FLEET, fleet.listen),
        (ListenerKind.MONITOR, fleet.monitor_listen),
    ):
        try:
            if address and bool(given_secret(listener_kind)) == given:
                read_secret(listener_kind)
        except Refusal as refusal:
            problems += refusal.problems
    return problems
