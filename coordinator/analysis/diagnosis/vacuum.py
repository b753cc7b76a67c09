"""The rules that name vacuum: one that is held back, or one that is in the way."""

from coordinator.analysis.diagnosis.waits import DISKS, FEWEST_READINGS, share_waiting
from coordinator.analysis.diagnosis.window_facts import Causes, is_paced, server_of
from coordinator.evidence.observation import Diagnosis, ServerFigures
from coordinator.evidence.window import WindowResult

OLD_SNAPSHOT = 2000  # Transactions that wrote. It is a cause only if throughput fell too.
VERY_OLD_SNAPSHOT = 100_000
MOSTLY = 0.5  # Of the readings.
DISK_SHARE = 0.5  # Of the sessions' time.

QUIETER_VACUUM = "Give the server a faster disk, or raise autovacuum_vacuum_cost_delay."
NO_TRUNCATION = "To keep it from locking a table to shrink it, set the table's vacuum_truncate off."


def held_back_vacuum(window: WindowResult) -> Causes:
    age, steady = server_of(window).oldest_snapshot_age or 0, window.steady
    fall = -(steady.drift or 0) if steady and steady.is_steady is False else 0
    if age >= (OLD_SNAPSHOT if fall > 0 else VERY_OLD_SNAPSHOT) and not is_paced(window):
        fell = ", and throughput fell through the window" if fall > 0 else ""
        yield Diagnosis(
            "vacuum",
            f"An open transaction kept vacuum from removing the dead rows of {age:,.0f} later "
            f"ones{fell}. Find the oldest backend_xmin or backend_xid in pg_stat_activity, and "
            "end it. If it is a standby's, look at hot_standby_feedback.",
        )


def shares_the_disk(seen: ServerFigures, running: float | None, sessions: int) -> str | None:
    """Vacuum and checkpoints are often at work, so that alone shows nothing."""
    share = share_waiting(seen, DISKS, sessions)
    if (running or 0) >= MOSTLY and share >= DISK_SHARE:
        return f"sessions spent {share:.0%} of their time waiting for the disk"
    return None


def busy_vacuum(window: WindowResult) -> Causes:
    server = server_of(window)
    waited = shares_the_disk(server, server.vacuum_running, window.concurrency)
    if waited and server.seconds >= FEWEST_READINGS and not is_paced(window):
        running = f"Autovacuum had {server.vacuum_running:.1f} workers running on average"
        yield Diagnosis("vacuum", f"{running}, and {waited}. {QUIETER_VACUUM}")
