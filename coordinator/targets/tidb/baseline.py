"""The prepared world as a BR backup, statistics included."""

import fcntl
import hashlib
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import MySQLdb

from coordinator.attempt import opened_folder, try_lock
from coordinator.load.locations import backup_store
from coordinator.stages.stage import Context
from coordinator.targets import ownership
from coordinator.targets.baseline import Evidence
from coordinator.targets.last_seen import record_seen
from coordinator.targets.target import Target
from coordinator.targets.tidb.br import Action, Br
from coordinator.targets.tidb.release import release_in
from coordinator.targets.tidb.tiup import run_tiup
from shared.database import ServerKind, query
from shared.errors import Failure, Refusal
from shared.object_store import StoreError, StoreSpec, open_store

_META = "backupmeta"
_COLLATIONS = "SELECT VARIABLE_VALUE FROM mysql.tidb WHERE VARIABLE_NAME = 'new_collation_enabled'"


def br_plan(context: Context) -> Evidence:
    """It needs no server."""
    settings, storage = context.scenario.baseline, backup_store(context)
    return {
        "kind": "br",
        "tiup_component": settings.tiup_component,
        "pd": settings.pd,
        "storage_uri": storage and storage.uri,
        "with_statistics": True,
    }


def br_problems(context: Context, target: Target) -> list[str]:
    """What would keep a backup from being taken."""
    pd, storage = context.scenario.baseline.pd, backup_store(context)
    if target.kind is not ServerKind.TIDB:
        return [f'BR works only on TiDB, not on {target.version}. Set baseline.kind to "reload".']
    if not pd or not storage:
        return ["A BR baseline needs baseline.pd, and object_store.uri or baseline.storage_uri."]
    return Br(context.scenario, pd, storage).problems(target, context.console)


class BrBaseline:
    def __init__(self, context: Context, target: Target) -> None:
        self._context, self._target = context, target

    def take(self) -> Evidence:
        if problems := br_problems(self._context, self._target):
            raise Failure(*problems)
        plan = br_plan(self._context)
        br = self._br(plan)
        with self._alone() as lock:
            open_store(br.storage).delete()  # BR refuses a prefix that a broken backup used.
            backup = self._run(br, "backup", lock)
        stored = _stored(br.storage)
        if not stored["meta_sha256"]:
            raise Failure(
                f"BR reported success, but {br.storage.uri} holds no {_META}. Check that "
                "object_store.endpoint and .server_endpoint lead to one and the same store."
            )
        server = {"server_version": self._target.version, "new_collations": self._collations()}
        return plan | backup | stored | server

    def check(self, taken: Evidence) -> None:
        br = self._br(taken)
        problems = self._storage_problems(br.storage, taken)
        if self._target.kind is ServerKind.TIDB:
            problems += [
                *self._fit_problems(taken),
                *br.problems(self._target, self._context.console),
            ]
        else:
            problems.append(
                f"The baseline is a BR backup, but the server is {self._target.version}. "
                "Point target.url at TiDB."
            )
        if problems:
            raise Refusal(*problems)

    def restore(self, taken: Evidence) -> Evidence:
        br = self._br(taken)
        with self._alone() as lock:
            ownership.drop_tables(self._target, self._context.attempt)
            record_seen(self._context.attempt, self._target.endpoints)
            restored = self._run(br, "restore", lock)
        return {"kind": "br", "storage_uri": br.storage.uri, **restored}

    def _br(self, baseline: Evidence) -> Br:
        """The backup stays where it was taken, whatever the scenario says by now."""
        scenario = self._context.scenario
        settings = scenario.object_store
        storage = StoreSpec(baseline["storage_uri"], settings.endpoint, settings.region)
        return Br(scenario, scenario.baseline.pd or baseline["pd"], storage)

    @contextmanager
    def _alone(self) -> Iterator[int]:
        """A lock for BR to hold, since a BR can outlive the stage that was killed under it."""
        with opened_folder(self._context.attempt.logs) as lock:
            if not try_lock(lock):
                self._context.console.say("Waiting for the BR of an earlier stage to end.")
                fcntl.flock(lock, fcntl.LOCK_EX)
            yield lock

    def _run(self, br: Br, action: Action, lock: int) -> Evidence:
        console, started_s = self._context.console, time.monotonic()
        arguments = br.arguments(action, self._target.database)
        extra_args = self._context.scenario.baseline.extra_args
        summaries: list[str] = []
        with console.progress(f"BR {action}", 100, "percent") as bar:

            def follow(line: str) -> None:
                console.log(line)
                if "success summary" in line:
                    summaries.append(line)
                if progress := re.search(r"\[progress=(\d+)", line):
                    bar.update(int(progress[1]))

            ending = run_tiup(arguments, follow, br.environment(), [lock], extra_args)
        if ending.status or not summaries:
            raise Failure(
                f"BR's {action} did not succeed (exit status {ending.status}): {ending.reason}. "
                "BR and the TiKV nodes must all reach the store. BR's log is in this stage's, "
                f"in {self._context.attempt.logs}. Put the cause right and run the stage again."
            )
        return {
            "tiup_component": br.component,
            "command": ["tiup", *arguments, *extra_args.public],
            "summary": summaries[-1],
            "seconds": round(time.monotonic() - started_s, 3),
        }

    def _storage_problems(self, storage: StoreSpec, taken: Evidence) -> list[str]:
        try:
            now = _stored(storage)
        except StoreError as error:
            return error.problems
        if now["meta_sha256"] == taken["meta_sha256"] and now["bytes"] >= taken["bytes"]:
            return []
        return [
            f"The baseline in {storage.uri} is missing or damaged: prepare left "
            f"{taken['object_count']} objects of {taken['bytes']:,} bytes there, and now there "
            f"are {now['object_count']} of {now['bytes']:,}, or its {_META} differs. "
            "Put it back, or start a new attempt."
        ]

    def _fit_problems(self, taken: Evidence) -> list[str]:
        problems = []
        then, now = release_in(taken["server_version"]), release_in(self._target.version)
        if then and now and now.series < then.series:
            problems.append(
                f"The baseline was taken on TiDB {then}, and BR cannot restore it to the older "
                f"{now}. Use {then} or later, or start a new attempt."
            )
        collations = {taken["new_collations"], self._collations()} - {None}
        if len(collations) > 1:
            problems.append(
                "This cluster's new_collation_enabled differs from that of the baseline, which BR "
                "refuses. Use a cluster that was set up alike, or start a new attempt."
            )
        return problems

    def _collations(self) -> str | None:
        """None for a user who may not read it."""
        with self._target.connect(select_database=False) as connection, suppress(MySQLdb.Error):
            return next((str(value) for (value,) in query(connection, _COLLATIONS)), None)
        return None


def _stored(storage: StoreSpec) -> Evidence:
    store = open_store(storage)
    sizes = dict(store.list())
    meta = hashlib.sha256(b"".join(store.read(_META))).hexdigest() if _META in sizes else None
    return {"object_count": len(sizes), "bytes": sum(sizes.values()), "meta_sha256": meta}
