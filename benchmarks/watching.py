"""Processes as the operating system sees them."""

import re
import subprocess
import threading
from collections import defaultdict
from contextlib import contextmanager, suppress
from pathlib import Path
from time import monotonic

import psutil


def cpu_s(*processes):
    """User plus system time."""
    return sum(sum(process.cpu_times()[:2]) for process in processes)


def family(process):
    return [process, *process.children(recursive=True)]


def workers_of(coordinator):
    return [each for each in coordinator.children() if "worker.process" in each.cmdline()]


def thread_ids(process):
    return [thread.id for thread in process.threads()]


def wake_ups(*processes):
    """Voluntary context switches so far, by thread. Only Linux counts them for each thread."""
    counts = {}
    for process in processes:
        for thread in thread_ids(process) if psutil.LINUX else [process.pid]:
            with suppress(psutil.NoSuchProcess):
                counts[thread] = psutil.Process(thread).num_ctx_switches().voluntary
    return counts


@contextmanager
def started(command, **options):
    """A process whose output, of both streams, is read by lines. It ends with the block."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with psutil.Popen(list(map(str, command)), **pipes | options) as process:
        try:
            yield process
        finally:
            with suppress(psutil.NoSuchProcess):
                process.kill()


class MemoryWatch:
    """Resident bytes of a stage's coordinator and workers, sampled while the block lasts."""

    def __init__(self, every_s=0.5):
        self.samples = defaultdict(list)  # Monotonic time and bytes, by the process's role.
        self.peaks = defaultdict(int)
        self._every_s, self._roles = every_s, {}
        self._stop = threading.Event()

    @contextmanager
    def watching(self, coordinator):
        self._roles[coordinator.pid] = "coordinator"
        thread = threading.Thread(target=self._keep_sampling, args=[coordinator])
        thread.start()
        try:
            yield
        finally:
            self._stop.set()
            thread.join()

    def _keep_sampling(self, coordinator):
        while not self._stop.wait(self._every_s):
            with suppress(psutil.Error, OSError):
                for process in family(coordinator):
                    self._sample(process)

    def _sample(self, process):
        if process.pid not in self._roles and "worker.process" not in process.cmdline():
            return
        role = self._roles.setdefault(process.pid, f"worker {len(self._roles)}")
        if resident := process.memory_info().rss:
            self.samples[role].append((monotonic(), resident))
            self.peaks[role] = max(self.peaks[role], resident, _high_water_mark(process.pid))


def _high_water_mark(pid):
    """Linux remembers a peak that falls between two samples."""
    status = Path(f"/proc/{pid}/status")
    found = psutil.LINUX and re.search(r"VmHWM:\s*(\d+) kB", status.read_text())
    return int(found[1]) * 1024 if found else 0
