"""Each kind of storage's own settings and words, for the rules that name a cause or a cure."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from coordinator.evidence.window import WindowResult
from shared.base.phrases import format_size
from shared.world.schema import Index

Settings = Mapping[str, str]

_UNITS = {"": 1, "kB": 2**10, "MB": 2**20, "GB": 2**30, "TB": 2**40}
_SIZE = re.compile(f"([0-9]+)({'|'.join(_UNITS)})")


class CommitWait(NamedTuple):
    """Something for which the settings make each commit wait."""

    what: str  # It follows "Each commit waits for".
    cure: str
    is_shared: bool = False  # Commits that arrive together wait once.


def _nothing(_: Settings) -> Iterator[CommitWait]:
    yield from ()


def _recreate_index(table: str, index: Index, exists: bool) -> str:
    drop = f"DROP INDEX {index.name}; " if exists else ""
    return f"{drop}CREATE INDEX {index.name} ON {table} ({', '.join(index.columns)})"


class Terms(NamedTuple):
    """The defaults name no setting, so a storage without an entry gets no advice that is wrong."""

    cache: str = "cache"
    cache_setting: str | None = None
    cache_limit: str = "as much as the server's memory allows"
    uses_system_cache: bool = False  # A miss of its own cache may then need no disk.
    size_suffix: str = ""  # It follows the K, M or G of a size in a setting.
    cache_for_world: float = 3  # It holds a whole world in so many times the world's size.
    log: str = "log"
    log_settings: tuple[str, ...] = ()  # The first that the server has counts.
    analyze: str = "ANALYZE {table}"
    mend_index: Callable[[str, Index, bool], str] = _recreate_index
    commit_waits: Callable[[Settings], Iterator[CommitWait]] = _nothing
    # Each setting by which a commit is acknowledged unflushed, as "name = value".
    unflushed_by: Callable[[Settings], list[str]] = lambda _: []
    # Likewise, each by which a commit waits for another server.
    synchronous_by: Callable[[Settings], list[str]] = lambda _: []
    flush_setting: str | None = None  # Unless it was recorded, those two know nothing.
    torn_page_setting: str | None = None
    needs_restart: tuple[str, ...] = ()  # Cures that no sweep can try.
    own_names: Mapping[str, str] = {}  # For codes and counters that bear another server's name.

    def name_for(self, name: str) -> str:
        return self.own_names.get(name, name)

    def size_text(self, size: int) -> str:
        """As a setting takes it."""
        return format_size(size) + self.size_suffix


_FLUSH, _SYNC_BINLOG = "innodb_flush_log_at_trx_commit", "sync_binlog"
_SYNCHRONOUS = ("rpl_semi_sync_master_enabled", "rpl_semi_sync_source_enabled", "wsrep_on")
_DELAYS = ("binlog_commit_wait_count", "binlog_group_commit_sync_delay")


def _told(settings: Settings, *names: str) -> list[str]:
    return [f"{name} = {settings[name]}" for name in names]


def _innodb_commit_waits(settings: Settings) -> Iterator[CommitWait]:
    has_binlog = settings.get("log_bin") == "ON"
    for name in _DELAYS:
        if has_binlog and settings.get(name, "0") != "0":
            yield CommitWait(f"others to join it ({name} = {settings[name]})", f"Lower {name}.")
    flushing = [_FLUSH] if settings.get(_FLUSH) in ("1", "3") else []
    flushing += [_SYNC_BINLOG] if has_binlog and settings.get(_SYNC_BINLOG) == "1" else []
    if flushing:
        what = f"a flush ({' and '.join(_told(settings, *flushing))})"
        yield CommitWait(what, "Look at the log's disk.", is_shared=True)
    for told in _innodb_synchronous_by(settings)[:1]:
        yield CommitWait(f"another server ({told})", "Look at replication.")


def _innodb_synchronous_by(settings: Settings) -> list[str]:
    found = _told(settings, *(x for x in _SYNCHRONOUS if settings.get(x) == "ON"))
    if settings.get("group_replication_member_weight") and settings.get("gtid_mode") == "ON":
        found.append("Group Replication")
    return found


def _innodb_unflushed_by(settings: Settings) -> list[str]:
    flush = settings.get(_FLUSH)
    names = [_FLUSH] if flush in ("0", "2") else []
    # Recovery rolls back what the binary log lacks, unless MariaDB flushed the commit itself (3).
    if settings.get("log_bin") == "ON" and settings.get(_SYNC_BINLOG, "1") != "1" and flush != "3":
        names.append(_SYNC_BINLOG)
    if settings.get("innodb_flush_method") == "nosync":
        names.append("innodb_flush_method")
    return _told(settings, *names)


def _add_index(index: Index) -> str:
    return f"ADD INDEX {index.name} ({', '.join(index.columns)})"


def _alter_once(table: str, index: Index, exists: bool) -> str:
    drop = f"DROP INDEX {index.name}, " if exists else ""
    return f"ALTER TABLE {table} {drop}{_add_index(index)}"


def _alter_twice(table: str, index: Index, exists: bool) -> str:
    """TiDB lets one ALTER name an index only once."""
    drop = f"ALTER TABLE {table} DROP INDEX {index.name}; " if exists else ""
    return f"{drop}ALTER TABLE {table} {_add_index(index)}"


def _raft_commit_waits(_: Settings) -> Iterator[CommitWait]:
    yield CommitWait(
        "a majority of its Regions' replicas to flush",
        "Look at TiKV's disks, and at the network between its nodes.",
        is_shared=True,
    )


_OFF = ("off", "false", "no", "0")
_WAL_FLUSH = "synchronous_commit"


def _postgresql_unflushed_by(settings: Settings) -> list[str]:
    names = (x for x in (_WAL_FLUSH, "fsync") if settings.get(x, "").lower() in _OFF)
    return _told(settings, *names)


def _postgresql_synchronous_by(settings: Settings) -> list[str]:
    name, level = "synchronous_standby_names", settings.get(_WAL_FLUSH, "").lower()
    return _told(settings, name) if settings.get(name) and level not in (*_OFF, "local") else []


def _postgresql_commit_waits(settings: Settings) -> Iterator[CommitWait]:
    if _WAL_FLUSH in settings and not _postgresql_unflushed_by(settings):
        if settings.get("commit_delay", "0") != "0":
            what = f"others to join it ({_told(settings, 'commit_delay')[0]})"
            yield CommitWait(what, "Lower commit_delay.")
        what = f"a flush ({_told(settings, _WAL_FLUSH)[0]})"
        yield CommitWait(what, "Look at the WAL's disk.", is_shared=True)
    for told in _postgresql_synchronous_by(settings):
        yield CommitWait(f"a standby ({told})", "Look at pg_stat_replication.")


_BY_STORAGE = {
    "PostgreSQL": Terms(
        cache="shared buffer cache",
        cache_setting="shared_buffers",
        cache_limit="a quarter of the server's memory if that is less. It takes a restart",
        uses_system_cache=True,
        size_suffix="B",
        log="WAL",
        log_settings=("max_wal_size",),
        flush_setting=_WAL_FLUSH,
        torn_page_setting="full_page_writes",
        commit_waits=_postgresql_commit_waits,
        unflushed_by=_postgresql_unflushed_by,
        synchronous_by=_postgresql_synchronous_by,
        needs_restart=("shared_buffers",),
        own_names={
            "buffer_pool": "shared_buffers",
            "buffer_pool_reads": "block_requests",
            "buffer_pool_misses": "blocks_read",
            "buffer_pool_evictions": "blocks_evicted",
            "temporary_disk_tables": "temporary_files",
            "redo_bytes": "wal_bytes",
            "redo_writes": "wal_writes",
        },
    ),
    "InnoDB": Terms(
        cache="buffer pool",
        cache_setting="innodb_buffer_pool_size",
        log="redo log",
        log_settings=("innodb_redo_log_capacity", "innodb_log_file_size"),
        analyze="ANALYZE TABLE {table}",
        mend_index=_alter_once,
        commit_waits=_innodb_commit_waits,
        unflushed_by=_innodb_unflushed_by,
        synchronous_by=_innodb_synchronous_by,
        flush_setting=_FLUSH,
        torn_page_setting="innodb_doublewrite",
    ),
    "TiKV": Terms(
        cache="block cache",
        analyze="ANALYZE TABLE {table}",
        mend_index=_alter_twice,
        commit_waits=_raft_commit_waits,
    ),
}


def terms_of(window: WindowResult) -> Terms:
    return _BY_STORAGE.get(window.server.kind.facts.storage, Terms())


def settings_of(window: WindowResult) -> Settings:
    """As the pressure sessions had them."""
    recorded = window.conditions.variables if window.conditions else {}
    of_sessions = {name: str(value) for name, value in window.topology.variables.items()}
    return {**recorded, **window.server.variables, **of_sessions}


def bytes_of(window: WindowResult, *names: str | None) -> tuple[str, int] | None:
    """The first of these settings that the server has, and its size."""
    settings = settings_of(window)
    sizes = ((name, _SIZE.fullmatch(settings.get(name, ""))) for name in names if name)
    return next(((name, int(x[1]) * _UNITS[x[2]]) for name, x in sizes if x), None)
