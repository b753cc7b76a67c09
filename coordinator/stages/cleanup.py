"""tipoc cleanup: drop what the policy names and this attempt owns. Evidence is always kept."""

from contextlib import ExitStack

from coordinator.load.locations import plan_removals
from coordinator.stages.stage import Context
from coordinator.targets import ownership, private_server
from coordinator.targets.target import Target, open_target
from shared.object_store import StoreError
from shared.scenario.urls import endpoints_of


def describe(context: Context) -> list[str]:
    removals, endpoints = plan_removals(context), endpoints_of(context.scenario.target)
    actions = []
    if "database" in context.scenario.cleanup.drop and not endpoints:
        actions.append(
            f"Remove the private MariaDB in {private_server.folder_of(context.attempt)}."
        )
    elif "database" in context.scenario.cleanup.drop:
        actions.append(
            f"Drop this attempt's tables from database {endpoints[0].database} at "
            f"{endpoints[0].address}"
            + (", and the database if that leaves it empty." if _made_database(context) else ".")
        )
    actions += [f"Remove {location}." for location in removals.remove]
    return [*actions, *removals.kept, f"Keep the evidence in {context.attempt.root}."]


def execute(context: Context) -> None:
    scenario, removals = context.scenario, plan_removals(context)
    drops_database = "database" in scenario.cleanup.drop
    with ExitStack() as stack:
        target = None
        if drops_database and scenario.target.url:
            target = stack.enter_context(open_target(context))
        _record_intent(context, keeps_source=bool(removals.kept))
        if target:
            _drop_tables(context, target)
        elif drops_database:
            private_server.remove(context)
            _removed(context, "database", "the private MariaDB")
        for location in removals.remove:
            try:
                count = location.remove()
                _removed(context, location.kind, f"{location}: {count:,} objects")
            except StoreError as error:
                context.failures += error.problems
    for sentence in removals.kept:
        context.console.say(sentence)


def _made_database(context: Context) -> bool:
    return bool(context.attempt.manifest.get("target", {}).get("created_database"))


def _record_intent(context: Context, keeps_source: bool) -> None:
    """On disk first: what a killed cleanup has half dropped must not pass for whole."""
    attempt, policy = context.attempt, context.scenario.cleanup.drop
    dropping = set(policy) - ({"source"} if keeps_source else set())
    after_runs = (attempt.receipt("cleanup") or {}).get("database_dropped_after_runs")
    context.receipt.update(
        policy=list(policy),
        dropped=sorted({*attempt.dropped(), *dropping}),
        database_dropped_after_runs=(
            len(attempt.run_folders()) if "database" in policy else after_runs
        ),
        removed=[],
    )
    context.write_ahead()


def _drop_tables(context: Context, target: Target) -> None:
    tables = ownership.drop_tables(target, context.attempt)
    what = f"{len(tables)} tables of database {target.database}"
    # With no tables of ours in it, a database of that name may be someone else's by now.
    if tables and _made_database(context) and ownership.drop_database_if_empty(target):
        what += ", and the database, which init made"
    _removed(context, "database", what)


def _removed(context: Context, kind: str, what: str) -> None:
    context.receipt["removed"].append({"kind": kind, "what": what})
    context.console.say(f"Removed {what}.")
