"""The rule that names the server's CPU."""

from coordinator.analysis.diagnosis.window_facts import (
    BUSY_HOST,
    IDLE_HOST,
    Causes,
    is_paced,
    server_of,
)
from coordinator.evidence.observation import Diagnosis
from coordinator.evidence.window import WindowResult


def busy_cpu(window: WindowResult) -> Causes:
    server = server_of(window)
    if is_paced(window) or not (server.host_cores and server.seconds):
        return
    cores, busy = server.host_cores, server.host_cpu_share or 0
    used = None if server.server_cpu_ms is None else server.server_cpu_ms / 1000 / server.seconds
    if max(busy, (used or 0) / cores) < BUSY_HOST:
        return
    text = f"The server's machine was {busy:.0%} busy on its {cores:g} cores."
    advice = "Give the server more cores."
    if used is not None:
        text += f" The server used {used:.1f} of them"
        if window.server.shares_driver_host:
            ours = window.driver.cpu_seconds / window.throughput.elapsed_seconds
            text += f", and the driver {ours:.1f}"
            advice = "Give the server more cores, or move the workers to another machine."
            if used + ours < IDLE_HOST * busy * cores:
                advice = "Other programs took the rest: stop them."
        text += "."
    yield Diagnosis("server_cpu", f"{text} {advice}")
