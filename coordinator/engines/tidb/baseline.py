"""The prepared world as a BR backup, statistics included."""

import fcntl
import hashlib
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from coordinator.attempt.environment import Environment
from coordinator.attempt.folder import opened_folder, try_lock
from coordinator.engines.tidb.br import Action, Br, br_problems, run_tiup
from coordinator.engines.tidb.release import release_in
from coordinator.evidence.load import BrBackup, RestoreDetail, TakenBaseline
from coordinator.targets.last_seen import record_seen
from coordinator.targets.loading import Baseline, backup_in
from coordinator.targets.locations import br_plan, store_at
from coordinator.targets.ownership import drop_tables
from coordinator.targets.target import Target
from shared.base.errors import Failure, refuse_for
from shared.db.errors import DbError
from shared.db.queries import query
from shared.object_store import open_store
from shared.object_store.model import StoreError, StoreSpec

_META = "backupmeta"
_COLLATIONS = "SELECT VARIABLE_VALUE FROM mysql.tidb WHERE VARIABLE_NAME = 'new_collation_enabled'"


class _Stored(NamedTuple):
    object_count: int
    bytes: int
    meta_sha256: str | None


class _Done(NamedTuple):
    command: list[str]
    summary: str
    seconds: float


class BrBaseline(Baseline):
    kind = "br"

    def __init__(self, env: Environment, target: Target) -> None:
        self._env, self._target = env, target

    def take(self) -> BrBackup:
        if problems := br_problems(self._env, self._target):
            raise Failure(*problems)
        plan = br_plan(self._env.scenario, self._env.attempt)
        assert plan.pd
        assert plan.storage_uri
        br = self._br(plan.pd, plan.storage_uri)
        with self._alone() as lock:
            open_store(br.storage).delete()  # BR refuses a prefix that a broken backup used.
            backup = self._run(br, "backup", lock)
        stored = _stored(br.storage)
        if not stored.meta_sha256:
            raise Failure(
                f"BR reported success, but {br.storage.uri} holds no {_META}. Check that "
                "object_store.endpoint and .server_endpoint lead to one and the same store."
            )
        return BrBackup(
            tiup_component=br.component,
            pd=br.pd,
            storage_uri=br.storage.uri,
            with_statistics=True,
            command=backup.command,
            summary=backup.summary,
            seconds=backup.seconds,
            object_count=stored.object_count,
            bytes=stored.bytes,
            meta_sha256=stored.meta_sha256,
            server_version=self._target.version,
            new_collations=self._collations(),
        )

    def check(self, taken: TakenBaseline) -> None:
        taken = backup_in(taken)
        br = self._br(taken.pd, taken.storage_uri)
        problems = self._storage_problems(br.storage, taken)
        problems += [*self._fit_problems(taken), *br.problems(self._target, self._env.console)]
        refuse_for(problems)

    def restore(self, taken: TakenBaseline) -> RestoreDetail:
        taken = backup_in(taken)
        br = self._br(taken.pd, taken.storage_uri)
        with self._alone() as lock:
            drop_tables(self._target, self._env.attempt)
            record_seen(self._env.attempt, self._target)
            restored = self._run(br, "restore", lock)
        return RestoreDetail(
            storage_uri=br.storage.uri,
            tiup_component=br.component,
            command=restored.command,
            summary=restored.summary,
        )

    def _br(self, pd: str, storage_uri: str) -> Br:
        """The backup stays where it was taken, whatever the scenario says by now."""
        scenario = self._env.scenario
        storage = store_at(scenario.object_store, storage_uri)
        return Br(scenario, scenario.baseline.pd or pd, storage)

    @contextmanager
    def _alone(self) -> Iterator[int]:
        """A lock for BR to hold, since a BR can outlive the stage that was killed under it."""
        with opened_folder(self._env.attempt.logs) as lock:
            if not try_lock(lock):
                self._env.console.say("Waiting for the BR of an earlier stage to end.")
                fcntl.flock(lock, fcntl.LOCK_EX)
            yield lock

    def _run(self, br: Br, action: Action, lock: int) -> _Done:
        console, started_s = self._env.console, time.monotonic()
        arguments = br.arguments(action, self._target.database)
        extra_args = self._env.scenario.baseline.extra_args
        summaries: list[str] = []
        with console.progress(f"BR {action}", 100, "percent") as bar:

            def follow(line: str) -> None:
                console.log(line)
                if "success summary" in line:
                    summaries.append(line)
                if progress := re.search(r"\[progress=(\d+)", line):
                    bar.update(int(progress[1]))

            result = run_tiup(arguments, follow, br.environment(), [lock], extra_args)
        if result.status or not summaries:
            raise Failure(
                f"BR's {action} did not succeed (exit status {result.status}): {result.reason}. "
                f"{br.cure_for(result.reason, self._target.database)} BR's log is in this "
                f"stage's, in {self._env.attempt.logs}. Put the cause right and run the stage "
                "again."
            )
        command = ["tiup", *arguments, *extra_args.public]
        return _Done(command, summaries[-1], round(time.monotonic() - started_s, 3))

    def _storage_problems(self, storage: StoreSpec, taken: BrBackup) -> list[str]:
        try:
            now = _stored(storage)
        except StoreError as error:
            return error.problems
        if now.meta_sha256 == taken.meta_sha256 and now.bytes >= taken.bytes:
            return []
        return [
            f"The baseline in {storage.uri} is missing or damaged: prepare left "
            f"{taken.object_count} objects of {taken.bytes:,} bytes there, and now there "
            f"are {now.object_count} of {now.bytes:,}, or its {_META} differs. "
            "Put it back, or start a new attempt."
        ]

    def _fit_problems(self, taken: BrBackup) -> list[str]:
        problems = []
        then, now = release_in(taken.server_version), release_in(self._target.version)
        if then and now and now.series < then.series:
            problems.append(
                f"The baseline was taken on TiDB {then}, and BR cannot restore it to the older "
                f"{now}. Use {then} or later, or start a new attempt."
            )
        collations = {taken.new_collations, self._collations()} - {None}
        if len(collations) > 1:
            problems.append(
                "This cluster's new_collation_enabled differs from that of the baseline, which BR "
                "refuses. Use a cluster that was set up alike, or start a new attempt."
            )
        return problems

    def _collations(self) -> str | None:
        """None for a user who may not read it."""
        with self._target.connect(select_database=False) as connection, suppress(DbError):
            return next((str(value) for (value,) in query(connection, _COLLATIONS)), None)
        return None


def _stored(storage: StoreSpec) -> _Stored:
    store = open_store(storage)
    sizes = dict(store.list())
    meta = hashlib.sha256(b"".join(store.read(_META))).hexdigest() if _META in sizes else None
    return _Stored(len(sizes), sum(sizes.values()), meta)
