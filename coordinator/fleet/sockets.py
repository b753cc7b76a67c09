"""Where a stage's private sockets are."""

from pathlib import Path


def worker_socket(runtime: Path) -> str:
    return f"ipc://{runtime}/fleet"


def monitor_socket(runtime: Path) -> str:
    return f"ipc://{runtime}/monitor"
