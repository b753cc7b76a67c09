"""Where TiDB's everyday SQL differs from MariaDB's: what it refuses, and its variables."""

import re

from tests.standins.sql_text import (
    FLAGS,
    STRING,
    SqlError,
    literal,
    select,
    split,
    string_of,
    syntax_error,
    without_strings,
)

TIDB_VARIABLES = {
    # TiDB has these four for old clients, and they do nothing.
    "innodb_buffer_pool_size": "134217728",
    "innodb_flush_log_at_trx_commit": "1",
    "query_cache_type": "OFF",
    "sync_binlog": "0",
    "max_execution_time": "0",
    "tidb_cloud_storage_uri": "",
    "tidb_ddl_disk_quota": "107374182400",
    "tidb_ddl_enable_fast_reorg": "ON",
    "tidb_distsql_scan_concurrency": "15",
    "tidb_enable_1pc": "ON",
    "tidb_enable_async_commit": "ON",
    "tidb_enable_auto_analyze": "ON",
    "tidb_enable_dist_task": "ON",
    "tidb_enable_non_prepared_plan_cache": "OFF",
    "tidb_enable_non_prepared_plan_cache_for_dml": "OFF",
    "tidb_enable_prepared_plan_cache": "ON",
    "tidb_enable_stmt_summary": "ON",
    "tidb_isolation_read_engines": "tikv,tiflash,tidb",
    "tidb_mem_quota_query": "1073741824",
    "tidb_session_alias": "",
    "tidb_session_plan_cache_size": "100",
    "tidb_txn_mode": "pessimistic",
    "version_comment": "A stand-in on MariaDB, not TiDB",
}
_COMMON = """
    autocommit character_set_client character_set_connection character_set_results
    character_set_server collation_connection collation_server foreign_key_checks
    group_concat_max_len hostname innodb_lock_wait_timeout interactive_timeout local_infile
    lock_wait_timeout lower_case_table_names max_allowed_packet max_connections
    max_prepared_stmt_count net_read_timeout net_write_timeout port read_only sql_big_selects
    sql_mode sql_select_limit time_zone tx_isolation unique_checks wait_timeout
"""
COMMON_VARIABLES = frozenset(_COMMON.split())

_NO_OP = "function {} has only noop implementation in tidb now"
_REFUSED = [
    (r"\bLOCK IN SHARE MODE\b|\bFOR SHARE\b", 1235, _NO_OP.format("LOCK IN SHARE MODE")),
    (r"^(START|SET\b.*) TRANSACTION\b.*\bREAD ONLY", 1235, _NO_OP.format("READ ONLY")),
    (r"\bSQL_CALC_FOUND_ROWS\b", 1235, _NO_OP.format("SQL_CALC_FOUND_ROWS")),
    (r"\binformation_schema\.(INNODB_|GLOBAL_)", 1146, "Table doesn't exist"),
    (r"\b(SYS_GUID|CHR|NVL|DECODE_ORACLE)\(", 1305, "FUNCTION does not exist"),
]
_NOT_IN_THE_GRAMMAR = re.compile(
    r"^(SET STATEMENT|CHECKSUM|OPTIMIZE|HANDLER|SHOW ENGINE\b|CREATE OR REPLACE TABLE"
    r"|CREATE (PROCEDURE|FUNCTION|TRIGGER|EVENT)|KILL (HARD|SOFT|USER)|BEGIN NOT ATOMIC)"
    r"|\bRETURNING\b|\bROWS EXAMINED\b",
    FLAGS,
)
_UNSUPPORTED_LEVEL = r"SERIALIZABLE|READ[ -]UNCOMMITTED"
_ASSIGNMENT = r"(?:(GLOBAL|SESSION)\s+|@@(?:(GLOBAL|SESSION)\.)?)?`?(\w+)`?\s*:?=\s*(.+)"


def refuse_what_tidb_refuses(sql):
    bare = " ".join(without_strings(sql).split())
    for pattern, number, message in _REFUSED:
        if re.search(pattern, bare, FLAGS):
            raise SqlError(number, message)
    if found := _NOT_IN_THE_GRAMMAR.search(bare):
        raise syntax_error(found[0])
    if re.match(rf"SET\b.*ISOLATION.*({_UNSUPPORTED_LEVEL})", sql, FLAGS):
        raise SqlError(8048, "The isolation level is not supported.")


def _in_mariadb(name, variables):
    """MariaDB's name for a variable, or None for one that only TiDB has."""
    name = name.lower().replace("transaction_isolation", "tx_isolation")
    if name in COMMON_VARIABLES:
        return name
    if name not in variables:
        raise SqlError(1193, f"Unknown system variable '{name}'")
    return None


def set_variables(assignments, session, variables):
    kept = []
    for assignment in split(assignments, ","):
        parts = re.fullmatch(_ASSIGNMENT, assignment, FLAGS)
        if not parts:  # NAMES, TRANSACTION, or a user's variable.
            kept.append(assignment)
            continue
        scope, name, value = (parts[1] or parts[2] or "SESSION").upper(), parts[3].lower(), parts[4]
        text = string_of(value) if value.startswith("'") else value
        if known := _in_mariadb(name, variables):
            kept.append(f"{scope} {known} = {value}")
        elif scope == "GLOBAL":
            variables[name] = text
        else:
            kept.append(f"@{name} = {literal(text)}")
        if name == "tidb_session_alias":
            session.alias = text[:64]
        elif name == "autocommit":
            session.autocommit = text.upper() in ("1", "ON")
    return f"SET {', '.join(kept)}" if kept else "DO 0"


def read_variables(sql, variables):
    def value(match):
        if not match["name"]:
            return match[0]
        scope = (match["scope"] or "").lower()
        if known := _in_mariadb(match["name"], variables):
            return f"@@{scope}{known}"
        default = variables[match["name"].lower()]
        default = literal({"ON": 1, "OFF": 0}.get(default, default))
        return default if scope == "global." else f"COALESCE(@{match['name']}, {default})"

    return re.sub(rf"{STRING}|@@(?P<scope>\w+\.)?(?P<name>\w+)", value, sql, flags=FLAGS)


def show_variables(scope, condition, variables):
    names = ", ".join(map(literal, COMMON_VARIABLES))
    return f"""
        SELECT * FROM ({select(("Variable_name", "Value"), variables.items())} UNION ALL
            SELECT REPLACE(LOWER(VARIABLE_NAME), 'tx_', 'transaction_'), VARIABLE_VALUE
            FROM information_schema.{scope or "SESSION"}_VARIABLES WHERE VARIABLE_NAME IN ({names})
        ) AS shown {re.sub("^LIKE", "WHERE Variable_name LIKE", condition or "", flags=FLAGS)}"""
