"""Each kind of storage's own settings and words, for the rules that name a cause or a cure."""

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from coordinator.evidence.window import WindowResult
from shared.world.schema import Index

Settings = Mapping[str, str]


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
    cache_setting: str | None = None  # In bytes.
    cache_for_world: float = 3  # It holds a whole world in so many times the world's size.
    log: str = "log"
    log_settings: tuple[str, ...] = ()  # In bytes. The first that the server has counts.
    analyze: str = "ANALYZE {table}"
    mend_index: Callable[[str, Index, bool], str] = _recreate_index
    commit_waits: Callable[[Settings], Iterator[CommitWait]] = _nothing
    # Each setting by which a commit is acknowledged unflushed, as "name = value".
    unflushed_by: Callable[[Settings], list[str]] = lambda _: []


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
    synchronous = _told(settings, *(x for x in _SYNCHRONOUS if settings.get(x) == "ON"))
    if settings.get("group_replication_member_weight") and settings.get("gtid_mode") == "ON":
        synchronous.append("Group Replication")
    if synchronous:
        yield CommitWait(f"another server ({synchronous[0]})", "Look at replication.")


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


def _postgresql_unflushed_by(settings: Settings) -> list[str]:
    names, off = ("synchronous_commit", "fsync"), ("off", "false", "no", "0")
    return _told(settings, *(x for x in names if settings.get(x, "").lower() in off))


def _postgresql_commit_waits(settings: Settings) -> Iterator[CommitWait]:
    if "synchronous_commit" in settings and not _postgresql_unflushed_by(settings):
        what = f"a flush ({_told(settings, 'synchronous_commit')[0]})"
        yield CommitWait(what, "Look at the WAL's disk, and at any synchronous standby.", True)


_BY_STORAGE = {
    "PostgreSQL": Terms(
        commit_waits=_postgresql_commit_waits, unflushed_by=_postgresql_unflushed_by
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
