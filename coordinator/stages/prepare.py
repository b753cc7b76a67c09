"""tipoc prepare: from a plan to a verified, indexed, analyzed world that can be restored."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from attrs import asdict

from coordinator.audit.load import audit_load
from coordinator.fleet.fleet import Fleet, open_fleet
from coordinator.load.choices import uses_global_sort
from coordinator.load.finishing import LATE_INDEXES, add_late_indexes, gather_statistics
from coordinator.load.generation import Generation, plan_of
from coordinator.load.importing import Importing
from coordinator.load.locations import import_executor, record_locations, source_store
from coordinator.load.restore import baseline_for
from coordinator.load.source import Source, objects_of, table_evidence
from coordinator.load.source_check import check_under_leases, listing_problems, shortened
from coordinator.load.steps import Steps
from coordinator.stages.stage import Context
from coordinator.targets.preflight import load_problems
from coordinator.targets.target import Target, open_target
from coordinator.targets.tidb import preflight as tidb
from coordinator.targets.tidb.key_transit import import_key_problems
from shared.digest import ALGORITHM
from shared.errors import Failure, Refusal
from shared.object_store import StoreError, StoreSpec, open_store
from shared.scenario.derived import baseline_kind
from shared.scenario.record import public_form
from shared.units import format_size

MEANING = "A matching digest is probabilistic evidence, for this attempt and this build."


def describe(context: Context) -> list[str]:
    plan, scenario = plan_of(context), context.scenario
    indexes = [index.name for indexes in LATE_INDEXES.values() for index in indexes]
    return [
        f"Generate about {format_size(plan.bytes)} of CSV as {plan.object_count:,} objects in "
        f"{source_store(context).uri}, and check them against their receipts.",
        f"Import them, and check the digests of all {len(plan.tables)} tables in the server.",
        f"Add the indexes {', '.join(indexes)}, analyze every table, and audit the world.",
        f"Take a {baseline_kind(scenario)} baseline.",
        "Units and tables that an earlier prepare finished are not done again.",
    ]


def execute(context: Context) -> None:
    receipt, step = context.receipt, Steps(context.console)
    with open_target(context) as target, ExitStack() as later:
        if problems := _problems(context, target):
            raise Refusal(*problems)
        _describe_load(context, target, step)
        record_locations(context)
        generation = Generation(context)
        source = generation.source
        later.enter_context(_swept(context, generation.store))
        fleet = later.enter_context(open_fleet(context, target, not generation.store.is_s3))
        receipt["workers"] = fleet.workers()
        with step("generate"):
            generation.resume()
            generation.run(fleet)
            _record_source(context, generation)
        importing = Importing(context, target, source, generation.plan_digest)
        importing.resume()
        with step("verify_source"):
            _verify_source(context, fleet, generation, importing.pending())
        with step("import"):
            importing.run()
        with step("verify_tables"):
            for table, evidence in importing.verify().items():
                receipt["tables"][table] |= evidence
        with step("index"):
            receipt["indexes"] = add_late_indexes(context, target, source)
        with step("analyze"):
            receipt["statistics"] = gather_statistics(context, target, source)
        with step("audit"):
            _audit(context, target, source)
        with step("baseline"):
            receipt["baseline"] = baseline_for(context, target, source).take()


def finish(context: Context) -> None:
    receipt = context.receipt
    if receipt["status"] == "pass":
        rows = sum(table["rows"] for table in receipt["tables"].values())
        world = "trial world" if context.attempt.world.trial else "world"
        context.console.say(
            f"The {world} is prepared: {rows:,} rows, {format_size(receipt['source']['bytes'])} "
            f"of CSV, and all {len(receipt['tables'])} digests match. {MEANING}"
        )


def _problems(context: Context, target: Target) -> list[str]:
    """The server or the scenario may have changed since init, and generation takes hours."""
    now, then = public_form(context.scenario), context.attempt.manifest["scenario"]
    problems = load_problems(context.scenario, target)
    if any(now[table] != then[table] for table in ("object_store", "prepare", "baseline")):
        return problems + tidb.preflight(context, target)
    return problems + import_key_problems(context.scenario, target)


def _describe_load(context: Context, target: Target, step: Steps) -> None:
    attempt, settings = context.attempt, context.scenario.prepare
    context.receipt.update(
        world=attempt.manifest["world"],
        layout_version=attempt.layout,
        server={"kind": target.kind.value, "version": target.version, "private": target.private},
        digests={"algorithm": ALGORITHM, "meaning": MEANING},
        step_seconds=step.seconds,
    )
    context.receipt["import"] = {
        "mode": settings.import_mode,
        "executor": import_executor(context.scenario, target.kind),
        "global_sort": uses_global_sort(context, target),
        "threads": settings.import_threads,
    }


@contextmanager
def _swept(context: Context, store: StoreSpec) -> Iterator[None]:
    """However the stage ends, abort the uploads that lost workers left open."""
    try:
        yield
    finally:
        try:
            open_store(store, patient=False).sweep()
        except StoreError as error:
            context.console.warn(f"Unfinished uploads may remain until cleanup. {error}")


def _record_source(context: Context, generation: Generation) -> None:
    tables = generation.source.items()
    context.receipt.update(
        source=generation.seal(),
        tables={table: table_evidence(content, generation.store) for table, content in tables},
        empty_tables=[table for table, content in tables if not content.rows],
    )


def _verify_source(
    context: Context, fleet: Fleet, generation: Generation, to_import: list[str]
) -> None:
    """The objects of a table that is already loaded were read back before it was."""
    store, objects = generation.store, objects_of(generation.source)
    open_store(store).sweep()
    unread = [
        each for each in objects if each.table in to_import or each.key in generation.fresh_keys
    ]
    problems = listing_problems(store, objects) or check_under_leases(context, fleet, store, unread)
    if problems:
        raise Failure(
            *shortened(problems),
            "Everything is kept for inspection. Delete each such object and run `tipoc prepare` "
            "again: it makes afresh those that belong to the plan.",
        )
    context.receipt["source"] |= {"verified": True, "objects_read_back": len(unread)}


def _audit(context: Context, target: Target, source: Source) -> None:
    rows = {table: content.rows for table, content in source.items()}
    with context.console.progress("audit", sum(rows.values()), "rows") as bar:
        results = audit_load(target, context.attempt.world, rows, bar.advance)
    context.receipt["audit"] = [asdict(result) for result in results]
    if failed := [result for result in results if not result.passed]:
        raise Failure(*(f"The audit check {each.name} failed. {each.detail}" for each in failed))
