"""What this machine offers, on Linux and on macOS."""

import math
import os
import re
import resource
import shutil
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from ipaddress import ip_address
from pathlib import Path

import psutil

_CGROUP, _PROC = Path("/sys/fs/cgroup"), Path("/proc")
# macOS calls its hard limit unlimited, and some releases turn down a high soft limit.
_OPEN_FILE_GOALS = (2**20, 2**16, 24576, 10240)


def _container_limit(name: str) -> list[int]:
    """The numbers in a cgroup's limit file; none if there is no such limit."""
    try:
        return [int(word) for word in (_CGROUP / name).read_text().split()]
    except (OSError, ValueError):
        return []


def usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    if quota := _container_limit("cpu.max"):
        return min(cores or 1, math.ceil(quota[0] / quota[1]))
    return cores or 1


def cpu_quota(pid: int) -> float | None:
    """The cores' worth of time to which a process's cgroup, or one above it, holds it."""
    quotas = []
    with suppress(OSError):
        groups = (_PROC / str(pid) / "cgroup").read_text()
        for group in map(Path, re.findall(r"^0::/(.*)", groups, re.MULTILINE)):
            quotas += [_container_limit(f"{each}/cpu.max") for each in (group, *group.parents)]
    return min((round(quota[0] / quota[1], 2) for quota in quotas if quota), default=None)


@cache
def cpu_model() -> str | None:
    with suppress(OSError, subprocess.SubprocessError):
        if sys.platform == "darwin":
            return _sysctl("machdep.cpu.brand_string") or None
        found = re.search(r"^model name\s*: (.+)", (_PROC / "cpuinfo").read_text(), re.MULTILINE)
        return found[1] if found else None
    return None


def _sysctl(name: str) -> str:
    program = shutil.which("sysctl") or "/usr/sbin/sysctl"
    return subprocess.check_output([program, "-n", name], text=True).strip()


def usable_memory_bytes() -> int:
    return min([psutil.virtual_memory().total, *_container_limit("memory.max")])


def raise_open_file_limit() -> int:
    """Raise the soft limit as far as this user may, and return what holds. Children inherit it."""
    limit = _raise_soft_limit()
    return min(limit, _files_per_process()) if sys.platform == "darwin" else limit


@cache
def _files_per_process() -> int:
    """macOS may grant a soft limit above this, and then hold a process to this in silence."""
    return int(_sysctl("kern.maxfilesperproc"))


def _raise_soft_limit() -> int:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft == resource.RLIM_INFINITY:
        return _OPEN_FILE_GOALS[0]
    for goal in _OPEN_FILE_GOALS:
        wanted = goal if hard == resource.RLIM_INFINITY else min(goal, hard)
        if wanted <= soft:
            break
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
            return wanted
    return soft


def prefer_batch_scheduling() -> bool:
    """Ask that a reply's arrival not preempt the server that sent it. True if granted."""
    if sys.platform == "linux" and hasattr(os, "sched_setscheduler"):
        with suppress(OSError):
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
            return True
    return False


@contextmanager
def kept_awake() -> Iterator[None]:
    """A Mac falls asleep when nobody touches it, however busy it is."""
    program = shutil.which("caffeinate") if sys.platform == "darwin" else None
    if program is None:
        yield
        return
    # With -w it ends with this process, even if that is killed.
    command = [program, "-i", "-w", str(os.getpid())]
    quiet = subprocess.DEVNULL
    with subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet) as caffeinate:
        try:
            yield
        finally:
            caffeinate.kill()


def is_this_machine(host: str) -> bool:
    """Only a machine's own addresses can be bound to."""
    with suppress(OSError, UnicodeError):
        family, kind, *_, address = socket.getaddrinfo(host, 0, type=socket.SOCK_STREAM)[0]
        with socket.socket(family, kind) as probe:
            probe.bind(address)
        return True
    return False


def is_loopback(host: str) -> bool:
    try:
        found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        return False
    return all(ip_address(address[0]).is_loopback for *_, address in found)
