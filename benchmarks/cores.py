"""The driver on one core and the server on another, as on a pressure node."""

import os
from contextlib import contextmanager, suppress

import psutil

from benchmarks.watching import family, thread_ids

SHARED, APART = "shared cores", "a core each"


def why_not_apart():
    """None if it can be done here."""
    if not hasattr(os, "sched_setaffinity"):
        return "this system cannot pin a process to a core"
    return "there is only one core" if len(os.sched_getaffinity(0)) < 2 else None


def layouts():
    """Those that can be had here. It says so if one is missing."""
    if reason := why_not_apart():
        print(f"Nothing is measured with {APART} for the driver and the server, since {reason}.")
        return [SHARED]
    return [SHARED, APART]


def two_cores():
    """The driver's and the server's."""
    cores = sorted(os.sched_getaffinity(0))
    return cores[0], cores[-1]


@contextmanager
def pinned(server, server_core, our_core):
    """Our core is for this thread, and for all that it starts."""
    cores = os.sched_getaffinity(0)
    try:
        pin(server, {server_core})
        os.sched_setaffinity(0, {our_core})
        yield
    finally:
        os.sched_setaffinity(0, cores)
        pin(server, cores)


def on(layout, server, function, *arguments):
    if layout == SHARED:
        return function(*arguments)
    driver_core, server_core = two_cores()
    with pinned(server, server_core, driver_core):
        return function(*arguments)


def pin(process, cores):
    """Every thread of the process and of its children. Later ones inherit the cores."""
    for _ in range(2):  # One may be started meanwhile, by another that is not yet pinned.
        for each in family(process):
            with suppress(psutil.NoSuchProcess):
                for thread in thread_ids(each):
                    with suppress(ProcessLookupError):
                        os.sched_setaffinity(thread, cores)
