"""A stage's own worker processes. They do nothing until its fleet takes them in."""

from collections.abc import Iterator
from contextlib import contextmanager

from coordinator.attempt.folder import Attempt
from coordinator.fleet.listeners import worker_socket
from shared.protocol.worker_processes import WorkerProcesses


@contextmanager
def started_workers(attempt: Attempt, count: int) -> Iterator[WorkerProcesses]:
    processes = WorkerProcesses(worker_socket(attempt.runtime), count, attempt.logs)
    try:
        yield processes
    finally:
        processes.stop(within_s=0)  # A fleet has stopped those that could have had work.
