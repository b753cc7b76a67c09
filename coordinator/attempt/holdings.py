"""What data an attempt still holds, as far as its files tell."""

from collections.abc import Container

from coordinator.attempt.folder import Attempt
from coordinator.evidence.load import FileCopy


def gone(attempt: Attempt) -> set[str]:
    """The kinds of `cleanup.drop` that a cleanup has removed in full, and no run brought back."""
    kinds = set(attempt.cleanup().gone)
    return kinds if began_dropping_database(attempt) else kinds - {"database"}


def began_dropping_database(attempt: Attempt) -> bool:
    """Since the last run: a run after such a cleanup began with a restore."""
    return attempt.cleanup().database_dropped_after_runs == len(attempt.run_folders())


def held(attempt: Attempt) -> list[str]:
    locations = attempt.manifest.plan.locations
    began_loading = (attempt.checkpoints / "locations.json").exists()
    removed = gone(attempt)
    kinds = [] if attempt.attached_to else ["database", *(locations if began_loading else ())]
    return [kind for kind in kinds if kind not in removed]


def has_lost_baseline(attempt: Attempt, dropped: Container[str]) -> bool:
    """Dropping a copy of the server's files still leaves the source to reload."""
    if "baseline" not in dropped:
        return False
    load = attempt.load()
    return "source" in dropped or not (load and isinstance(load.baseline, FileCopy))
