"""Runs an audit's pieces on a few connections."""

from collections.abc import Callable, Iterable
from itertools import islice
from typing import TypeVar

from coordinator.targets.resource_estimate import AUDIT_SESSIONS
from coordinator.targets.target import Target
from shared.base.dialect import ServerKind
from shared.base.host import usable_cores
from shared.db.queries import Connection, query

Result = TypeVar("Result")
Job = Callable[[Connection], Result]

_JOBS_QUEUED = 2_000  # The largest worlds have millions.


def run_jobs(
    target: Target,
    jobs: Iterable[Job[Result]],
    collect: Callable[[Result], None] = lambda _: None,
) -> None:
    """`collect` gets each result, in the caller's thread."""
    each = min(usable_cores(), AUDIT_SESSIONS) if target.private else AUDIT_SESSIONS
    waiting = iter(jobs)

    def run(connection: Connection, job: Job[Result]) -> Result:
        if target.kind is ServerKind.MARIADB:
            # It would group each trade's history anew, and not a whole range's in one pass.
            query(connection, "SET SESSION optimizer_switch = 'split_materialized=off'")
        return job(connection)

    while queued := list(islice(waiting, _JOBS_QUEUED)):
        target.parallel(
            run,
            queued,
            each * len(target.topology.writers),
            on_done=lambda _, result: collect(result),
        )
