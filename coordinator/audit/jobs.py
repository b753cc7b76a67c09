"""Runs an audit's pieces on a few connections."""

from collections.abc import Callable, Iterable
from itertools import islice
from typing import TypeVar

from coordinator.audit.scope import AuditSession
from coordinator.targets.resource_estimate import AUDIT_SESSIONS
from coordinator.targets.target import Target
from shared.base.host import usable_cores
from shared.db.queries import Connection

Result = TypeVar("Result")
Job = Callable[[AuditSession], Result]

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
        target.engine.set_up_audit(connection)
        return job(AuditSession(connection, target.dialect))

    while queued := list(islice(waiting, _JOBS_QUEUED)):
        target.parallel(
            run,
            queued,
            each * len(target.topology.writers),
            on_done=lambda _, result: collect(result),
        )
