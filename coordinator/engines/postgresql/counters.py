"""PostgreSQL's cumulative statistics, and what follows from their rise. There is no I/O here."""

from collections.abc import Mapping

# Columns that only the reader needs.
POOL, CLEANED = "pool_blocks", "cleaned"
CHECKPOINT_BLOCKS, CHECKPOINT_MS = "checkpoint_blocks", "checkpoint_ms"

DATABASE = f"""SELECT blks_hit + blks_read AS buffer_pool_reads, blks_read AS buffer_pool_misses,
        tup_returned AS rows_read, temp_files AS temporary_disk_tables, deadlocks,
        xact_commit AS commits, pg_size_bytes(current_setting('shared_buffers'))
            / current_setting('block_size')::int AS {POOL}
    FROM pg_stat_database WHERE datname = %s"""
_BGWRITER_14 = f"""SELECT buffers_clean AS {CLEANED}, checkpoints_req AS forced_checkpoints,
        buffers_checkpoint AS {CHECKPOINT_BLOCKS},
        checkpoint_write_time + checkpoint_sync_time AS {CHECKPOINT_MS} FROM pg_stat_bgwriter"""
_BGWRITER_17 = f"SELECT buffers_clean AS {CLEANED} FROM pg_stat_bgwriter"
_CHECKPOINTER = f"""SELECT num_requested AS forced_checkpoints,
        buffers_written AS {CHECKPOINT_BLOCKS}, write_time + sync_time AS {CHECKPOINT_MS}
    FROM pg_stat_checkpointer"""
_WAL_14 = """SELECT wal_bytes AS redo_bytes, wal_write AS redo_writes, wal_sync AS flushes
    FROM pg_stat_wal"""
_WAL_18 = "SELECT wal_bytes AS redo_bytes FROM pg_stat_wal"
_WAL_IO = """SELECT SUM(writes) AS redo_writes, SUM(fsyncs) AS flushes
    FROM pg_stat_io WHERE object = 'wal'"""


def views_of(release: int) -> dict[str, str]:
    """A query for each view of the whole server, so that a missing one costs only its figures."""
    views = {"pg_stat_bgwriter": _BGWRITER_14, "pg_stat_wal": _WAL_14}
    if release >= 17:
        views |= {"pg_stat_bgwriter": _BGWRITER_17, "pg_stat_checkpointer": _CHECKPOINTER}
    if release >= 18:
        views |= {"pg_stat_wal": _WAL_18, "pg_stat_io": _WAL_IO}
    return views


class Evictions:
    """An ordinary role cannot see how full shared_buffers is, but two things prove it full.

    More blocks have been read than it holds, or the background writer has cleaned one, which it
    does only once no buffer is free. From then on, each miss evicts a block.
    """

    def __init__(self) -> None:
        self._first: Mapping[str, int] = {}
        self._misses = self._total = 0

    def total(self, counters: Mapping[str, int]) -> int | None:
        if (misses := counters.get("buffer_pool_misses")) is None:
            return None
        if not self._first or misses < self._misses:  # The statistics were reset.
            self._first, self._misses = dict(counters), misses
        has_cleaned = counters.get(CLEANED, 0) > self._first.get(CLEANED, 0)
        if has_cleaned or misses - self._first["buffer_pool_misses"] >= counters[POOL]:
            self._total += misses - self._misses
        self._misses = misses
        return self._total


class Checkpoints:
    """A checkpoint counts its blocks as it writes them, and its time only once it has synced."""

    def __init__(self) -> None:
        self._before: tuple[int, int] | None = None
        self._is_unfinished = False

    def was_running(self, counters: Mapping[str, int]) -> bool | None:
        """At any time since the reading before."""
        if CHECKPOINT_MS not in counters:
            return None
        now = blocks, ms = counters[CHECKPOINT_BLOCKS], counters[CHECKPOINT_MS]
        (blocks_before, ms_before), self._before = self._before or now, now
        was_running = self._is_unfinished or blocks > blocks_before
        self._is_unfinished = was_running and ms == ms_before
        return was_running
