"""tipoc cleanup: drop what the policy names and this attempt owns. Evidence is always kept."""

import json
import shlex
from collections.abc import Sequence
from contextlib import ExitStack

from coordinator import holdings
from coordinator.attempt import Attempt
from coordinator.load.generation import plan_of
from coordinator.load.locations import Location, plan_removals
from coordinator.load.restore import is_restoring
from coordinator.load.source_keys import SourceKeys
from coordinator.stages.overrides import private_file
from coordinator.stages.stage import Context
from coordinator.targets import ownership, private_server
from coordinator.targets.last_seen import last_seen, record_seen
from coordinator.targets.target import Target, open_target
from shared.errors import Refusal
from shared.object_store import StoreError, open_store
from shared.scenario.urls import endpoints_of

_MOST_NAMED = 10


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
            + (", and the database if it is then proved empty." if _made_database(context) else ".")
        )
    actions += [f"Remove {location}." for location in removals.remove]
    return [*actions, *removals.kept, f"Keep the evidence in {context.attempt.root}."]


def execute(context: Context) -> None:
    scenario, removals = context.scenario, plan_removals(context)
    drops_database = "database" in scenario.cleanup.drop
    with ExitStack() as stack:
        target = _find_tables(context, stack) if drops_database and scenario.target.url else None
        _record_intent(context, keeps_source=bool(removals.kept))
        if target:
            _drop_tables(context, target)
        elif drops_database:
            kept = private_server.remove(context)
            _removed(context, "database", "the private MariaDB")
            _keep_strangers(context, "database", [str(path) for path in kept])
        done = set(scenario.cleanup.drop) - ({"source"} if removals.kept else set())
        unfinished = {each.kind for each in removals.remove if not _empty(context, each)}
        context.receipt["gone"] = sorted({*context.receipt["gone"], *done} - unfinished)
    if {"database", "baseline"} <= set(context.receipt["gone"]):
        private_file(context.attempt).unlink(missing_ok=True)  # No run can follow.
    for sentence in removals.kept:
        context.console.say(sentence)


def _find_tables(context: Context, stack: ExitStack) -> Target:
    """Refuse unless the tables are here or known to be gone: the baseline is their only copy."""
    attempt = context.attempt
    try:
        target = stack.enter_context(open_target(context))
    except Refusal as refusal:
        raise Refusal(*refusal.problems, _way_out(attempt, context.scenario.cleanup.drop)) from None
    if ownership.owned_tables(target, attempt):
        record_seen(attempt, target.endpoints)
    elif not _may_be_gone(attempt, target):
        raise Refusal(
            f"Database {target.database} on {target.description} holds none of this attempt's "
            "tables, so nothing was removed. Check target.url.",
            _way_out(attempt, context.scenario.cleanup.drop),
        )
    return target


def _may_be_gone(attempt: Attempt, target: Target) -> bool:
    """Where a stage was cut short while it made or dropped them, only the address can tell."""
    if "database" in holdings.gone(attempt):
        return True
    cut_short = attempt.manifest.get("status") != "pass" or is_restoring(attempt)
    is_same_place = any(each.address in last_seen(attempt) for each in target.endpoints)
    return is_same_place and (cut_short or holdings.began_dropping_database(attempt))


def _way_out(attempt: Attempt, policy: Sequence[str]) -> str:
    rest = json.dumps([kind for kind in policy if kind != "database"], separators=(",", ":"))
    return (
        f"This attempt's tables were last seen at {', '.join(last_seen(attempt))}. If they are "
        f"gone for good, remove the rest with --set {shlex.quote(f'cleanup.drop={rest}')}."
    )


def _empty(context: Context, location: Location) -> bool:
    """False if some of this attempt's data remains there."""
    try:
        store = open_store(location.store)
        if location.kind == "source":
            deletion = store.delete(SourceKeys.read(context.attempt, plan_of(context)).holds)
        else:  # TiDB and BR choose these keys, under a prefix that holds the attempt's id.
            deletion = store.delete()
    except StoreError as error:
        context.failures += error.problems
        return False
    if deletion.remains:
        context.console.warn(deletion.remains)
    else:
        _removed(context, location.kind, f"{location}: {deletion.objects:,} objects")
    _keep_strangers(context, location.kind, [f"{store.spec.uri}/{key}" for key in deletion.kept])
    return not deletion.remains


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
        kept=[],
        gone=sorted(holdings.gone(attempt)),
    )
    context.write_ahead()


def _drop_tables(context: Context, target: Target) -> None:
    tables = ownership.drop_tables(target, context.attempt)
    what = f"{len(tables)} tables of database {target.database}"
    # With no tables of ours in it, a database of that name may be someone else's by now.
    if not (tables and _made_database(context)):
        _removed(context, "database", what)
    elif reason := ownership.drop_database_if_empty(target):
        _removed(context, "database", what)
        _kept(context, "database", f"database {target.database}: {reason}")
    else:
        _removed(context, "database", f"{what}, and the database, which init made")


def _keep_strangers(context: Context, kind: str, names: list[str]) -> None:
    if names:
        # A file's name need not be UTF-8, as evidence must be.
        shown = ", ".join(names[:_MOST_NAMED]).encode(errors="backslashreplace").decode()
        more = f" and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
        _kept(context, kind, f"{shown}{more}, which this attempt did not write")


def _kept(context: Context, kind: str, what: str) -> None:
    context.receipt["kept"].append({"kind": kind, "what": what})
    context.console.say(f"Kept {what}.")


def _removed(context: Context, kind: str, what: str) -> None:
    context.receipt["removed"].append({"kind": kind, "what": what})
    context.console.say(f"Removed {what}.")
