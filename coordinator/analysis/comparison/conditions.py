"""A window's conditions as they are recorded: whole, and without a secret. No I/O."""

import re
from collections.abc import Mapping, Sequence
from hashlib import sha256
from operator import attrgetter

import attrs
import orjson
from attrs import evolve

from coordinator.evidence.conditions import Setting, WindowConditions
from coordinator.evidence.load import Load
from coordinator.scenario.commands import Command
from coordinator.scenario.keys import QUERY_KEYS
from coordinator.scenario.model import PressureSettings, Scenario, Variant
from coordinator.scenario.record import public_form, public_side
from coordinator.scenario.rules import unused_keys
from coordinator.scenario.values import Key, declared_keys
from shared.base.phrases import counted
from shared.base.redaction import HIDDEN, names_a_secret

SESSION_KEY, GLOBAL_KEY = "target.session", "target.global"
OF_REPLICAS = "replica "  # Ahead of a variable's name.

# The text variables that bear on a result. Any other may hold a password.
_TEXT_VARIABLES = """
    binlog_checksum binlog_format binlog_row_image binlog_row_metadata character_set_server
    collation_server default_storage_engine default_tmp_storage_engine event_scheduler
    group_replication_consistency gtid_mode histogram_type innodb_change_buffering
    innodb_checksum_algorithm innodb_compression_algorithm innodb_default_row_format
    innodb_doublewrite innodb_encrypt_tables innodb_flush_method innodb_linux_aio
    innodb_stats_method internal_tmp_mem_storage_engine log_output
    optimizer_adjust_secondary_key_costs optimizer_switch optimizer_trace query_cache_type
    rpl_semi_sync_master_wait_point rpl_semi_sync_source_wait_point sql_mode thread_handling
    thread_pool_priority tidb_gc_life_time tidb_isolation_read_engines tidb_mem_oom_action
    tidb_partition_prune_mode tidb_read_consistency tidb_replica_read tidb_server_memory_limit
    tidb_txn_assertion_level tidb_txn_mode time_zone transaction_isolation tx_isolation
    use_stat_tables version_comment version_compile_machine version_compile_os
    version_malloc_library
"""
_OF_POSTGRESQL = """
    default_table_access_method default_toast_compression huge_pages io_method log_statement
    pg_stat_statements.track plan_cache_mode server_encoding shared_preload_libraries
    synchronous_commit synchronous_standby_names wal_compression wal_level wal_sync_method
"""
_LISTED = frozenset((_TEXT_VARIABLES + _OF_POSTGRESQL).split())
_NUMBER = re.compile(r"-?[0-9]{1,20}(\.[0-9]+)?(e[-+]?[0-9]+)?([kMGT]?B|[um]?s|min|h|d)?")
_PLAIN_WORD = re.compile(r"[\w./~+-]+")


def conditions_of(
    scenario: Scenario,
    side: Variant | None,
    load: Load | None,
    variables: Mapping[str, str],
    replicas: Sequence[Mapping[str, str]] = (),
) -> WindowConditions:
    found, others = _public(variables), [*map(_public, replicas)]
    for name in sorted({name for each in others for name in each}):
        found[OF_REPLICAS + name] = " / ".join(sorted({x[name] for x in others if name in x}))
    return WindowConditions(
        scenario=scenario_conditions(scenario, side),
        tables=table_digests(load),
        variables=found,
    )


def table_digests(load: Load | None) -> dict[str, str]:
    return {name: table.digest for name, table in load.tables.items()} if load else {}


def scenario_conditions(scenario: Scenario, side: Variant | None = None) -> dict[str, Setting]:
    """Every key that is not marked `no_effect`, with `side`'s overrides in a comparison.

    The scenario in a run's manifest gives the same as the one that the run was given.
    """
    scenario, side = public_form(scenario), side and public_side(side)
    keys = dict(declared_keys(type(scenario)))
    unused = {name for name, _ in unused_keys(scenario, keys)}
    if side:
        after_load = (*scenario.schema.after_load, *side.schema.after_load)
        scenario = evolve(
            scenario,
            pressure=side.pressure,
            target=evolve(scenario.target, session=side.session),
            schema=evolve(scenario.schema, after_load=after_load),
        )
    values = {name: attrgetter(name)(scenario) for name in keys}
    for name, key in declared_keys(Variant):
        if name not in keys:
            keys[name], values[name] = key, attrgetter(name)(side) if side else None
    found = {
        name: None if name in unused else _setting(key, values[name])
        for name, key in keys.items()
        if not key.no_effect
    }
    return found | {
        SESSION_KEY: _session(scenario.target.session),
        GLOBAL_KEY: _text(_plain((side or scenario.target).global_variables)) or None,
        "analytics.session": _session(scenario.analytics.session),
        "queries": _queries(scenario.pressure),
    }


def _queries(pressure: PressureSettings) -> str | None:
    """They are one condition, so that every window has the same keys."""
    found = []
    for name, query in pressure.running_queries.items():
        given = {key: _setting(x, getattr(query, key)) for key, x in QUERY_KEYS.items()}
        given["session"] = _session(query.session)
        found.append(f"{name}: {_text({key: x for key, x in given.items() if x})}")
    return "; ".join(found) or None


def _public(variables: Mapping[str, str]) -> dict[str, str]:
    return {name: x for name, x in sorted(variables.items()) if _is_public(name, x)}


def _is_public(name: str, value: str) -> bool:
    if name in _LISTED or value.upper() in ("ON", "OFF"):
        return True
    return bool(_NUMBER.fullmatch(value)) and not names_a_secret(name)


def _session(variables: Mapping[str, Setting]) -> str | None:
    shown = {
        name: x if isinstance(x, bool) or _is_public(name, str(x)) else _digest(x)
        for name, x in variables.items()
    }
    return _text(_plain(shown)) or None


def _setting(key: Key, value: object) -> Setting:
    plain = _plain(value)
    if plain is None or plain in ("", [], {}):
        return None
    if key.is_address:
        return counted(len(plain), "server") if isinstance(plain, list) else "set"
    if key.free_text:
        return _digest(plain)
    return plain if isinstance(plain, bool | int | float | str) else _text(plain)


def _plain(value: object) -> object:
    """In one form, whether it was read from a scenario or from a manifest, and on any machine."""
    if isinstance(value, Command):
        return [word if _PLAIN_WORD.fullmatch(word) else HIDDEN for word in value.public]
    if attrs.has(kind := type(value)):
        value = {field.name: getattr(value, field.name) for field in attrs.fields(kind)}
    if isinstance(value, dict):
        return {name: _plain(item) for name, item in sorted(value.items())}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return int(value)
    return value


def _text(plain: object) -> str:
    if isinstance(plain, dict):
        return ", ".join(f"{name} = {_text(item)}" for name, item in plain.items())
    if isinstance(plain, list):
        return ", ".join(map(_text, plain))
    return str(plain).lower() if isinstance(plain, bool) else str(plain)


def _digest(plain: object) -> str:
    """Of text that the run's manifest holds in full, so it gives nothing more away."""
    return f"set (digest {sha256(orjson.dumps(plain)).hexdigest()[:12]})"
