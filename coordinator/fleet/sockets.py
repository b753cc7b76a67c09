"""Where a stage's private sockets are."""

from pathlib import Path


def worker_socket(runtime: Path) -> str:
    return f"ipc://{runtime}/fleet"


def monitor_socket(runtime: Path) -> str:
    return f"ipc://{runtime}/monitor"


def steering_socket(runtime: Path) -> str:
    """Never on TCP: only the owner of the runtime folder can reach it."""
    return f"ipc://{runtime}/steer"
