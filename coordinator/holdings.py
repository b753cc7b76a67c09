"""What data an attempt still holds, as far as its files tell."""

from coordinator.attempt import Attempt


def gone(attempt: Attempt) -> set[str]:
    """The kinds of `cleanup.drop` that a cleanup has removed in full, and no run brought back."""
    receipt = attempt.receipt("cleanup") or {}
    passed = receipt.get("status") == "pass"
    # Release 0.1.0 recorded only what it set out to drop.
    kinds = set(receipt.get("gone", attempt.dropped() if passed else ()))
    return kinds if began_dropping_database(attempt) else kinds - {"database"}


def began_dropping_database(attempt: Attempt) -> bool:
    """Since the last run: a run after such a cleanup began with a restore."""
    runs_before = (attempt.receipt("cleanup") or {}).get("database_dropped_after_runs")
    return bool(runs_before == len(attempt.run_folders()))


def held(attempt: Attempt) -> list[str]:
    locations = attempt.manifest.get("plan", {}).get("locations", {})
    began_loading = (attempt.root / "checkpoints" / "locations.json").exists()
    removed = gone(attempt)
    kinds = ["database", *(locations if began_loading else ())]
    return [kind for kind in kinds if kind not in removed]
