"""Which attempt a command means when it is given neither a scenario nor an --attempt-root."""

from pathlib import Path

from coordinator.attempt.folder import numbered_folders
from coordinator.evidence.receipt import MANIFEST
from shared.base.errors import Refusal

RUNS = Path("runs")
PREFIX = "attempt-"
MOST_LISTED = 10


def attempt_roots(name: str | None = None) -> list[Path]:
    """Oldest first, and never none. Without a name, there must be only one to choose."""
    folders = sorted(RUNS.glob("*/")) if name is None else [RUNS / name]
    by_name = [
        roots
        for folder in folders
        if (roots := [x for x in numbered_folders(folder, PREFIX) if (x / MANIFEST).exists()])
    ]
    if not by_name:
        raise Refusal(
            f"There is no attempt in {RUNS / (name or '')}. Run `tipoc init` first, or name one "
            "with --attempt-root. With only a prepared database, use `tipoc init --attach`."
        )
    if len(by_name) > 1:
        raise Refusal(
            f"{RUNS} holds attempts of {len(by_name)} names. Name one with --attempt-root. "
            "The newest of each name are:",
            *(str(roots[-1]) for roots in by_name[:MOST_LISTED]),
        )
    return by_name[0]


def newest_root() -> Path:
    return attempt_roots()[-1]
