"""The set-up of every connection, so that no default of a server changes a result.

What only shapes speed or durability, such as work_mem and synchronous_commit, stays the server's
own: that is what a run measures.
"""

APPLICATION_NAME = "tipoc"
LOCK_WAIT_S = 50  # As InnoDB waits. PostgreSQL would wait for ever.
PINNED = {
    # How values are written and read.
    "bytea_output": "hex",
    "DateStyle": "ISO, MDY",
    "quote_all_identifiers": "off",
    "standard_conforming_strings": "on",
    "TimeZone": "UTC",
    "transform_null_equals": "off",
    # What a transaction is.
    "default_transaction_deferrable": "off",
    "default_transaction_isolation": "read committed",
    # Which faults pass in silence.
    "client_min_messages": "warning",
    "exit_on_error": "off",
    # What ends a statement or a session that is rightly slow.
    "idle_in_transaction_session_timeout": "0",
    "idle_session_timeout": "0",
    "lock_timeout": f"{LOCK_WAIT_S}s",
    "statement_timeout": "0",
    "transaction_timeout": "0",
}
_VALUES = ", ".join(f"('{name}', '{value}')" for name, value in PINNED.items())
# A short time limit would cut the query below short, and a standby would refuse it at a default
# level of SERIALIZABLE. A server is sent only the settings that it has.
SET_UP_SQL = f"""SET statement_timeout = 0; SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
    SELECT set_config(name, value, false) FROM (VALUES {_VALUES}) AS pinned (name, value)
    WHERE current_setting(name, true) <> value"""
