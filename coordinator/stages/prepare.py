"""tipoc prepare: from a plan to a verified, indexed, analyzed world that can be restored."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from operator import attrgetter
from pathlib import Path

from attrs import evolve
from msgspec import UNSET

from coordinator.analysis.verdict.formal import load_audit
from coordinator.attempt.console import Console
from coordinator.attempt.environment import Environment, FindingLog
from coordinator.attempt.folder import Attempt
from coordinator.audit.load import Sample, audit_shown
from coordinator.audit.sample import coverage_of
from coordinator.audit.snapshot import take_snapshot
from coordinator.engines.open_target import open_target
from coordinator.evidence.load import DigestMethod, ImportMethod, LoadServer, LoadSoFar
from coordinator.evidence.world_state import WorldState
from coordinator.fleet.fleet import Fleet, open_fleet
from coordinator.load.after_load import AfterLoad, shown_sql
from coordinator.load.finishing import (
    LATE_INDEXES,
    add_late_indexes,
    gather_statistics,
    late_indexes_of_an_earlier_prepare,
)
from coordinator.load.generation import Generation, plan_of
from coordinator.load.importing import Importing
from coordinator.load.misnamed_accounts import discard_misnamed_accounts
from coordinator.load.restore import take_baseline
from coordinator.load.source import OBJECTS_FILE, objects_of, table_evidence, uses_global_sort
from coordinator.load.source_check import check_under_leases, listing_problems, shortened
from coordinator.load.steps import SAMPLED_AUDIT_SHARE, Forecast, Steps
from coordinator.load.stored_size import record_stored_size
from coordinator.load.table_check import Boundary
from coordinator.report.formats import audited_phrase, stored_phrase
from coordinator.scenario.derived import baseline_kind
from coordinator.scenario.model import Scenario
from coordinator.scenario.record import public_form
from coordinator.stages.receipt_writer import ReceiptWriter
from coordinator.targets.locations import record_locations, source_store
from coordinator.targets.ownership import LoadState, record_load
from coordinator.targets.preflight import disk_problems, load_problems
from coordinator.targets.rehearsal import address_problems
from coordinator.targets.target import Target
from shared.base.errors import Failure, refuse_for
from shared.base.finding_codes import Code
from shared.base.phrases import format_size
from shared.db.digest import ALGORITHM
from shared.object_store import StoreError, StoreSpec, open_store

MEANING = "A matching digest is probabilistic evidence, for this attempt and this build."
REMOTE_WORKERS_IDLE = (
    "Remote workers stay idle in prepare, because they can't write to this machine's folder. "
    "Set object_store.uri to have them generate the data too."
)


def describe(env: Environment, receipt: ReceiptWriter) -> list[str]:
    plan, scenario = plan_of(env.scenario, env.attempt), env.scenario
    statements = scenario.schema.after_load
    indexes = [index.name for indexes in LATE_INDEXES.values() for index in indexes]
    target = env.attempt.manifest.target
    scope = scenario.prepare.audit if target is UNSET else load_audit(scenario, target.kind)
    audited = {"full": "every row", "sample": "a sample", None: "the load"}[scope]
    return [
        f"Generate about {format_size(plan.bytes)} of CSV as {plan.object_count:,} objects in "
        f"{source_store(env.scenario, env.attempt).uri}, and check them against their receipts.",
        f"Import them, and check the digests of all {len(plan.tables)} tables in the server.",
        f"Add the indexes {', '.join(indexes)}, analyze every table, and audit {audited}.",
        *(f"Ahead of the analysis, run: {shown_sql(x, scenario)}" for x in statements),
        f"Take a baseline of the kind {baseline_kind(scenario)}.",
        "Units and tables that an earlier prepare finished are not done again.",
    ]


def execute(env: Environment, receipt: ReceiptWriter) -> None:
    forecast = Forecast(env.scenario)
    step, csv_bytes = Steps(env.console, forecast), env.attempt.manifest.plan.bytes
    refuse_for(disk_problems(env.scenario, env.attempt.root, csv_bytes))
    with open_target(env) as target, ExitStack() as later:
        refuse_for(_problems(env, target))
        load = _load_begun(env.scenario, env.attempt, target, step)
        receipt.record(load)
        record_locations(env.scenario, env.attempt)
        generation = Generation(env)
        source = generation.source
        later.enter_context(_swept(env.findings, generation.store))
        if env.scenario.fleet.listen and not generation.store.is_s3:
            env.findings.warn(Code.IDLE_WORKERS, REMOTE_WORKERS_IDLE)
        fleet = later.enter_context(open_fleet(env, target, need_local=not generation.store.is_s3))
        load.workers = fleet.workers()

        with step("generate"):
            discard_misnamed_accounts(env, target)
            generation.resume()
            forecast.reduce("generate", generation.share_left)
            generation.run(fleet)
            load.source = generation.summarize()
            receipt.seal(env.attempt.root / OBJECTS_FILE)
            load.tables = {name: table_evidence(x, generation.store) for name, x in source.items()}
            load.empty_tables = [name for name, content in source.items() if not content.rows]
        rows = {table: content.rows for table, content in source.items()}
        coverage = coverage_of(load_audit(env.scenario, target.kind), env.attempt.world, rows)
        if coverage.sampled:
            forecast.reduce("audit", SAMPLED_AUDIT_SHARE)
        importing = Importing(env, target, source, generation.plan_digest)
        importing.resume()
        after_load = AfterLoad(env, target)
        if after_load.rewind(importing.pending()):
            importing.resume()
        to_import = sum(source[table].bytes for table in importing.pending())
        for name in ("verify_source", "import"):
            forecast.reduce(name, to_import / load.source.bytes)
        record_load(target, env.attempt, LoadState.BEGUN)
        with step("verify_source"):
            read = _verify_source(env.console, fleet, generation, importing.pending())
            load.source = evolve(load.source, verified=True, objects_read_back=read)
        with step("import"):
            importing.run()
        with step("verify_tables"):
            load.tables = tables = importing.verify()
        with step("index"):
            if after_load.has_begun:
                load.indexes = late_indexes_of_an_earlier_prepare()
            else:
                load.indexes = add_late_indexes(env.scenario, env.console, target, source)
        if env.scenario.schema.after_load:
            with step("after_load"):
                after_load.run()
                load.tables = tables = importing.verify(Boundary.AFTER_LOAD)
        load.schema = after_load.recorded()
        with step("analyze"):
            load.statistics = gather_statistics(env.scenario, env.console, target, source)
            target.engine.await_column_store(env, env.scenario.schema.after_load)
        with step("audit"):
            sample = Sample(coverage.sampled, {name: x.target.rows for name, x in tables.items()})
            load.audit = audit_shown(target, env.attempt.world, rows, env.console, sample=sample)
            load.audit_coverage = coverage
            if failed := [each for each in load.audit if not each.passed]:
                problems = [f"The audit check {each.name} failed. {each.detail}" for each in failed]
                raise Failure(*problems, code=Code.AUDIT_FAILED)
            totals = take_snapshot(target, env.attempt.world, counted=()).hashes()
            WorldState(totals=totals).write(env.attempt.root)
        with step("baseline"):
            record_stored_size(load, tables, target)
            load.baseline = take_baseline(env, target, source)


def finish(env: Environment, receipt: Path) -> None:
    if load := env.attempt.load():
        env.console.say(
            f"The {'trial world' if load.world.trial else 'world'} is prepared: {load.rows:,} "
            f"rows, {format_size(load.source.bytes)} of CSV, and all {len(load.tables)} digests "
            f"match. {MEANING}"
        )
        env.console.say(f"The audit passed on {audited_phrase(load)}.")
        if stored := stored_phrase(load):
            env.console.say(f"It takes {stored}.")


def _problems(env: Environment, target: Target) -> list[str]:
    """The server or the scenario may have changed since init, and generation takes hours."""
    now, then = public_form(env.scenario), env.attempt.manifest.scenario
    problems = address_problems(env, target) + load_problems(env.scenario, target)
    methods = attrgetter("object_store", "prepare", "baseline")
    if methods(now) != methods(then):
        return problems + target.engine.method_problems(env)
    return problems + target.engine.key_problems(env.scenario)


def _load_begun(scenario: Scenario, attempt: Attempt, target: Target, step: Steps) -> LoadSoFar:
    settings = scenario.prepare
    return LoadSoFar(
        world=attempt.manifest.world,
        layout_version=attempt.layout,
        server=LoadServer(target.kind, target.version, target.private),
        digests=DigestMethod(ALGORITHM, MEANING),
        step_seconds=step.seconds,
        imported=ImportMethod(
            mode=settings.import_mode,
            executor=target.engine.import_executor(scenario),
            global_sort=uses_global_sort(scenario, target),
            threads=settings.import_threads,
        ),
    )


@contextmanager
def _swept(findings: FindingLog, store: StoreSpec) -> Iterator[None]:
    """However the stage ends, abort the uploads that lost workers left open."""
    try:
        yield
    finally:
        try:
            open_store(store, patient=False).sweep()
        except StoreError as error:
            findings.warn(
                Code.UPLOADS_LEFT, f"Unfinished uploads may remain until cleanup. {error}"
            )


def _verify_source(
    console: Console, fleet: Fleet, generation: Generation, to_import: list[str]
) -> int:
    """How many objects it read. Those of a table that is loaded were read before it was."""
    store, objects = generation.store, objects_of(generation.source)
    open_store(store).sweep()
    unread = [
        each for each in objects if each.table in to_import or each.key in generation.fresh_keys
    ]
    problems = listing_problems(store, objects) or check_under_leases(console, fleet, store, unread)
    if problems:
        raise Failure(
            *shortened(problems),
            "Everything is kept for inspection. Delete each such object and run `tipoc prepare` "
            "again: it makes afresh those that belong to the plan.",
        )
    return len(unread)
