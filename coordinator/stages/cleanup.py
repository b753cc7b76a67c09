"""tipoc cleanup: drop what the policy names and this attempt owns. Evidence is always kept."""

import errno
import json
import shlex
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path

from attrs import frozen

from coordinator.attempt.console import Console
from coordinator.attempt.environment import Environment
from coordinator.attempt.folder import Attempt, runtime_for
from coordinator.engines.open_target import open_target
from coordinator.engines.private import contents as private_contents
from coordinator.engines.private import files as server_files
from coordinator.engines.private import server as private_server
from coordinator.evidence.receipt import Cleanup, Disposal
from coordinator.load.generation import SourceKeys, plan_of
from coordinator.load.restore import is_restoring
from coordinator.report.page import write_missing_reports
from coordinator.scenario.derived import baseline_kind, endpoints_of
from coordinator.scenario.model import Scenario
from coordinator.stages.overrides import private_file
from coordinator.stages.receipt_writer import ReceiptWriter
from coordinator.targets import ownership
from coordinator.targets.global_keeper import still_changed
from coordinator.targets.last_seen import last_seen, record_seen
from coordinator.targets.locations import Location, file_copy_folder, plan_removals
from coordinator.targets.ownership import drop_tables
from coordinator.targets.target import Target
from shared.base.errors import Refusal
from shared.base.finding_codes import Code
from shared.base.phrases import some
from shared.object_store import StoreError, open_store

_MOST_NAMED = 10
_OF_ANOTHER_ATTEMPT = (
    "the tables, which another attempt loaded. To drop them, add --set cleanup.drop=database"
)


def describe(env: Environment, receipt: ReceiptWriter) -> list[str]:
    removals = plan_removals(env.scenario, env.attempt)
    endpoints = endpoints_of(env.scenario.target)
    actions = []
    if "database" in env.scenario.cleanup.drop and not endpoints:
        actions.append(
            f"Remove the private MariaDB in {private_server.folder_of(env.attempt)}, or only this "
            "attempt's tables if it holds anything else."
        )
    elif "database" in env.scenario.cleanup.drop:
        actions.append(
            f"Drop this attempt's tables from database {endpoints[0].database} at "
            f"{endpoints[0].address}"
            + (
                ", and the database if it is then proved empty."
                if env.attempt.made_database
                else "."
            )
        )
    if copy := _file_copy_to_remove(env.scenario, env.attempt):
        actions.append(f"Remove the copy of the private MariaDB's files in {copy}.")
    if _drops_template(env):
        actions.append("Drop this attempt's template database.")
    actions += [f"Remove {location}." for location in removals.remove]
    return [*actions, *removals.kept, f"Keep the evidence in {env.attempt.root}."]


def execute(env: Environment, receipt: ReceiptWriter) -> None:
    scenario, removals = env.scenario, plan_removals(env.scenario, env.attempt)
    drops_database = "database" in scenario.cleanup.drop
    dropping = set(scenario.cleanup.drop) - ({"source"} if removals.kept else set())
    with ExitStack() as stack:
        target = _find_tables(env, stack) if drops_database and scenario.target.url else None
        cleanup = _intent(env.attempt, scenario.cleanup.drop, dropping)
        receipt.record(cleanup)
        _write_ahead(receipt)
        log = _Log(cleanup, env.console)
        if target:
            _drop_tables(log, target, env.attempt)
        if copy := _file_copy_to_remove(env.scenario, env.attempt):
            kept = server_files.remove_folder(copy)
            log.removed("baseline", "the copy of the private MariaDB's files")
            log.kept_strangers("baseline", [str(path) for path in kept])
        if env.attempt.attached_to and not drops_database:
            log.kept("database", _OF_ANOTHER_ATTEMPT)
        unfinished = {each.kind for each in removals.remove if not _empty(log, env, each)}
        if _drops_template(env) and not _drop_template(log, env, target, stack):
            unfinished.add("baseline")
        # It comes last, since on a full disk it needs the room that the rest has freed.
        if drops_database and not target and not _remove_private_server(log, env):
            unfinished.add("database")
        cleanup.gone = sorted({*cleanup.gone, *dropping} - unfinished)
    no_run_follows = "database" in cleanup.gone and env.attempt.has_lost_baseline(cleanup.gone)
    if no_run_follows and not still_changed(env.attempt):  # Putting those back takes the passwords.
        private_file(env.attempt).unlink(missing_ok=True)
    for sentence in removals.kept:
        env.console.say(sentence)


def _file_copy_to_remove(scenario: Scenario, attempt: Attempt) -> Path | None:
    folder = file_copy_folder(attempt)
    is_named = "baseline" in scenario.cleanup.drop and not scenario.target.url
    return folder if is_named and folder.is_dir() else None


def _drops_template(env: Environment) -> bool:
    """A prepare that was killed may have made one without a word in the evidence."""
    if not env.scenario.target.url or "baseline" not in env.scenario.cleanup.drop:
        return False
    attempt, load = env.attempt, env.attempt.load()
    kinds = (attempt.manifest.plan.baseline.kind, baseline_kind(env.scenario))
    may_have = load.baseline.kind == "template" if load else "template" in kinds
    return may_have and attempt.made_database and "baseline" not in attempt.gone()


def _drop_template(log: "_Log", env: Environment, target: Target | None, stack: ExitStack) -> bool:
    """False if it may remain. A server that is gone must not keep the rest from being removed."""
    try:
        target = target or stack.enter_context(open_target(env))
    except Refusal as refusal:
        text = f"The server may still hold this attempt's template. {refusal.problems[0]}"
        env.findings.warn(Code.DATA_REMAINS, text)
        return False
    for name in target.engine.drop_baseline(env):
        log.removed("baseline", f"database {name}, a copy of the tables")
    return True


def _write_ahead(receipt: ReceiptWriter) -> None:
    """So that the next stage knows of a cleanup that was killed. A full disk must not stop it."""
    try:
        receipt.write_ahead()
    except OSError as error:
        # Later stages then still find that tables or objects are missing, only not why.
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise


def finish(env: Environment, receipt: Path) -> None:
    write_missing_reports(env.attempt)


@frozen
class _Log:
    """Says what goes and what stays, and has the receipt say so too."""

    cleanup: Cleanup
    console: Console

    def removed(self, kind: str, what: str) -> None:
        self.cleanup.removed.append(Disposal(kind, what))
        self.console.say(f"Removed {what}.")

    def kept(self, kind: str, what: str) -> None:
        self.cleanup.kept.append(Disposal(kind, what))
        self.console.say(f"Kept {what}.")

    def kept_strangers(self, kind: str, names: list[str]) -> None:
        if names:
            # A file's name need not be UTF-8, as evidence must be.
            shown = some(names, _MOST_NAMED).encode(errors="backslashreplace").decode()
            self.kept(kind, f"{shown}, which this attempt did not write")


def _find_tables(env: Environment, stack: ExitStack) -> Target:
    """Refuse unless the tables are here or known to be gone: the baseline is their only copy."""
    attempt = env.attempt
    try:
        target = stack.enter_context(open_target(env))
    except Refusal as refusal:
        raise Refusal(*refusal.problems, _way_out(attempt, env.scenario.cleanup.drop)) from None
    if ownership.owned_tables(target, attempt):
        record_seen(attempt, target)
    elif not _may_be_gone(attempt, target):
        raise Refusal(
            f"Database {target.database} on {target.description} holds none of this attempt's "
            "tables, so nothing was removed. Check target.url.",
            _way_out(attempt, env.scenario.cleanup.drop),
        )
    return target


def _may_be_gone(attempt: Attempt, target: Target) -> bool:
    """Where a stage was cut short while it made or dropped them, only the address can tell."""
    if "database" in attempt.gone():
        return True
    cut_short = not attempt.init_receipt.claims_pass or is_restoring(attempt)
    is_same_place = any(each.address in last_seen(attempt) for each in target.topology.endpoints)
    return is_same_place and (cut_short or attempt.began_dropping_database())


def _way_out(attempt: Attempt, policy: Sequence[str]) -> str:
    rest = json.dumps([kind for kind in policy if kind != "database"], separators=(",", ":"))
    return (
        f"This attempt's tables were last seen at {', '.join(last_seen(attempt))}. If they are "
        f"gone for good, remove the rest with --set {shlex.quote(f'cleanup.drop={rest}')}."
    )


def _empty(log: _Log, env: Environment, location: Location) -> bool:
    """False if some of this attempt's data remains there."""
    try:
        store = open_store(location.store)
        if location.kind == "source":
            deletion = store.delete(
                SourceKeys.read(env.attempt, plan_of(env.scenario, env.attempt)).holds
            )
        else:  # TiDB and BR choose these keys, under a prefix that holds the attempt's id.
            deletion = store.delete()
    except StoreError as error:
        env.findings.fail(Code.STORE_ERROR, *error.problems)
        return False
    if deletion.remains:
        env.findings.warn(Code.DATA_REMAINS, deletion.remains)
    else:
        log.removed(location.kind, f"{location}: {deletion.objects:,} objects")
    log.kept_strangers(location.kind, [f"{store.spec.uri}/{key}" for key in deletion.kept])
    return not deletion.remains


def _intent(attempt: Attempt, policy: Sequence[str], dropping: Iterable[str]) -> Cleanup:
    earlier = attempt.cleanup()
    after_runs = earlier.database_dropped_after_runs
    return Cleanup(
        policy=list(policy),
        dropped=sorted({*earlier.dropped, *dropping}),
        gone=sorted(attempt.gone()),
        database_dropped_after_runs=len(attempt.run_folders())
        if "database" in policy
        else after_runs,
    )


def _remove_private_server(log: _Log, env: Environment) -> bool:
    """False if this attempt's tables remain in it."""
    attempt = env.attempt
    if (others := private_contents.of_stopped_server(env)) is None:
        env.findings.warn(
            Code.DATA_REMAINS,
            "The private MariaDB was kept, since it cannot start to be searched for accounts and "
            "routines of yours. If the disk is full, free some and run cleanup again. If you "
            f"need nothing in it, delete {private_server.folder_of(attempt)}.",
        )
        return False
    if not others:
        kept = private_server.remove(env.attempt, env.console)
        log.removed("database", "the private MariaDB")
        log.kept_strangers("database", [str(path) for path in kept])
        return True
    log.kept(
        "database",
        f"the private MariaDB, since it also holds {some(others, _MOST_NAMED)}. To reach it, run "
        f"`{private_server.command_by_hand(attempt)}`, and connect as root to "
        f"{private_server.BY_HAND_SOCKET} in that folder. Once you need nothing in it, delete "
        f"{private_server.folder_of(attempt)}",
    )
    if not private_contents.has_room_to_start(attempt):
        text = "The disk was too full to drop this attempt's tables there. Run cleanup again."
        env.findings.warn(Code.DATA_REMAINS, text)
        return False
    with runtime_for(attempt), open_target(env) as target:
        tables = drop_tables(target, attempt)
    log.removed("database", f"{len(tables)} tables of database {target.database}")
    return True


def _drop_tables(log: _Log, target: Target, attempt: Attempt) -> None:
    tables = drop_tables(target, attempt)
    what = f"{len(tables)} tables of database {target.database}"
    # With no tables of ours in it, a database of that name may be someone else's by now.
    if not (tables and attempt.made_database):
        log.removed("database", what)
    elif reason := ownership.drop_database_if_empty(target):
        log.removed("database", what)
        log.kept("database", f"database {target.database}: {reason}")
    else:
        log.removed("database", f"{what}, and the database, which init made")
