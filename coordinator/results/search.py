"""Finds the folders of runs and of comparisons."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from coordinator.attempt.folder import RUNS
from coordinator.evidence.codec import read_part
from coordinator.evidence.experiments import COMPARISON
from coordinator.evidence.receipt import MANIFEST, RUN_RECEIPT, Receipt
from shared.base.errors import Refusal

_WITHOUT_RUNS = ("data", "logs", "checkpoints")  # An attempt's, and data/ may be huge.


def is_comparison(folder: Path) -> bool:
    return (folder / COMPARISON).exists()


def is_numbered_run(folder: Path) -> bool:
    runs = folder.parent
    return folder.name.isdecimal() and runs.name == "runs" and (runs.parent / MANIFEST).exists()


def folders_under(paths: Iterable[Path], warn: Callable[[str], None]) -> Iterator[Path]:
    """Each once, however many paths lead to it."""

    def unreadable(error: OSError) -> None:
        warn(f"Skipped {error.filename}: {error.strerror}.")

    seen = set()
    for path in paths:
        for name, inner, files in os.walk(path, onerror=unreadable, followlinks=True):
            folder = Path(name)
            status = folder.stat()
            if (identity := (status.st_dev, status.st_ino)) in seen:
                inner.clear()
                continue
            seen.add(identity)
            inner[:] = sorted(x for x in inner if MANIFEST not in files or x not in _WITHOUT_RUNS)
            if RUN_RECEIPT in files or COMPARISON in files or is_numbered_run(folder):
                yield folder


def latest_run() -> Path | None:
    """The run under runs/ that began last, however it ended: an older one must not pass for it."""
    runs = [x for x in folders_under([RUNS], lambda _: None) if is_numbered_run(x)]
    last_of_attempts = {run.parent: run for run in sorted(runs, key=lambda x: int(x.name))}
    return max(last_of_attempts.values(), key=_began, default=None)


def _began(run: Path) -> float:
    with suppress(Refusal, ValueError):
        return datetime.fromisoformat(read_part(run / RUN_RECEIPT, Receipt).started_at).timestamp()
    return run.stat().st_mtime
