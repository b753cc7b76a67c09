"""Starts this machine's worker processes, restarts dead ones a few times, and stops them."""

import os
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path

from shared.base.waiting import polls

MAX_RESTARTS = 3  # For each process.
STOP_WITHIN_S = 15.0
REFUSED = 2  # The exit status of a worker that would only be refused again.


class WorkerProcesses:
    """Each holds a pipe from us, and leaves when it closes: even our SIGKILL leaves none behind."""

    def __init__(self, address: str, count: int, logs: Path | None = None) -> None:
        self._address = address
        self._logs = logs
        self._restarts = [0] * count
        self._processes = {slot: self._start(slot) for slot in range(count)}

    def __len__(self) -> int:
        return len(self._processes)

    def reap(self) -> list[tuple[int, int]]:
        """The pid and status of each process that has ended since the last call."""
        ended = []
        for slot, process in list(self._processes.items()):
            if (status := process.poll()) is None:
                continue
            ended.append((process.pid, status))
            _close_pipe(self._processes.pop(slot))
            if status not in (0, REFUSED) and self._restarts[slot] < MAX_RESTARTS:
                self._restarts[slot] += 1
                self._processes[slot] = self._start(slot, process.pid, status)
        return ended

    def stop(self, within_s: float = STOP_WITHIN_S) -> None:
        processes = list(self._processes.values())
        self._processes.clear()
        for process in processes:
            _close_pipe(process)
        for _ in polls(within_s, 0.005):
            if all(process.poll() is not None for process in processes):
                return
        for process in processes:
            process.kill()
            process.wait()

    def _start(self, slot: int, *former: int) -> subprocess.Popen[bytes]:
        """A restarted process is given the pid and the status of the one that it replaces."""
        # -P keeps a "worker" or "shared" in the current folder from standing in for ours.
        command = [
            sys.executable,
            "-P",
            "-m",
            "worker.process",
            self._address,
            *map(str, (slot, *former)),
        ]
        log = (self._logs / f"worker-{slot + 1}.log").open("ab") if self._logs else nullcontext()
        with log as output:
            return subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},  # numpy's threads would only idle.
                # Ctrl-C goes to the parent, which stops them in order. Not a new session, which
                # Linux would schedule ahead of a local server, waking it for every reply.
                process_group=0,
            )


def _close_pipe(process: subprocess.Popen[bytes]) -> None:
    assert process.stdin
    process.stdin.close()
