"""A stage's own worker processes. They do nothing until its fleet takes them in."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from coordinator.attempt.folder import Attempt
from shared.protocol.worker_processes import WorkerProcesses


def worker_socket(runtime: Path) -> str:
    return f"ipc://{runtime}/fleet"


@contextmanager
def started_workers(attempt: Attempt, count: int) -> Iterator[WorkerProcesses]:
    processes = WorkerProcesses(worker_socket(attempt.runtime), count, attempt.logs)
    try:
        yield processes
    finally:
        processes.stop(within_s=0)  # A fleet has stopped those that could have had work.
