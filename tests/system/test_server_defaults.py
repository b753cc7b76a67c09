"""No default of a server changes a result."""

import pytest

from shared.db.connections import connect
from shared.db.dialects.mysql.session_setup import PINNED
from shared.db.queries import query
from tests.support.cli import Tipoc
from tests.support.servers import global_settings, url_of
from tests.system.conftest import SHORT_RUN

# Each server gets those that it has.
ODD_DEFAULTS = {
    "alter_algorithm": "INSTANT",
    "autocommit": 0,
    "big_tables": 1,
    "character_set_filesystem": "utf16",
    "character_set_server": "latin1",
    "completion_type": "RELEASE",
    "default_storage_engine": "MyISAM",
    "div_precision_increment": 0,
    "group_concat_max_len": 4,
    "idle_readonly_transaction_timeout": 1,
    "idle_transaction_timeout": 1,
    "idle_write_transaction_timeout": 1,
    "init_connect": "SET NAMES latin1",
    "lc_time_names": "de_DE",
    "lock_wait_timeout": 1,
    "max_error_count": 0,
    "max_execution_time": 1,
    "max_join_size": 1,
    "max_sort_length": 64,
    "max_statement_time": 0.001,
    "net_read_timeout": 1,
    "net_write_timeout": 1,
    "session_track_state_change": 1,
    "session_track_system_variables": "*",
    "session_track_transaction_info": "CHARACTERISTICS",
    "sql_auto_is_null": 1,
    "sql_notes": 0,
    "sql_quote_show_create": 0,
    "sql_require_primary_key": 1,
    "sql_safe_updates": 1,
    "sql_select_limit": 1,
    "time_zone": "-11:30",
    "transaction_isolation": "READ-UNCOMMITTED",
    "transaction_read_only": 1,
    "tx_isolation": "READ-UNCOMMITTED",
    "tx_read_only": 1,
    "unique_checks": 0,
    "wait_timeout": 1,
    "wsrep_sync_wait": 8,
}
_MODES = "ANSI,HIGH_NOT_PRECEDENCE,NO_BACKSLASH_ESCAPES,PAD_CHAR_TO_FULL_LENGTH"
ODD_MODES = {"mariadb": f"{_MODES},EMPTY_STRING_IS_NULL,ORACLE", "mysql": _MODES}


def odd_defaults(server):
    return global_settings(server, **ODD_DEFAULTS, sql_mode=ODD_MODES[server.kind])


def test_a_connection_has_the_same_session_whatever_the_defaults(sql_server):
    def session():
        names = [*PINNED, "wsrep_sync_wait", "sql_big_selects", "sql_mode", "sql_select_limit"]
        with connect(sql_server.endpoint) as connection:
            sql = "SHOW SESSION VARIABLES WHERE Variable_name IN %s"
            return dict(query(connection, sql, [names]))

    usual = session()
    with odd_defaults(sql_server) as changed:
        assert len(changed) > 20
        assert session() == usual
    assert len(usual) > 20


@pytest.mark.full
def test_four_stages_pass_whatever_the_defaults(sql_server, tmp_path):
    url = url_of(sql_server.unused_database())
    tipoc = Tipoc(tmp_path, f'{SHORT_RUN}fleet.local_workers = 1\ntarget.url = "{url}"')
    with odd_defaults(sql_server):
        tipoc.passes("init")
        tipoc.passes("prepare")
        for transport in ("auto", "plain"):
            options = ("--set", f"pressure.transport={transport}", "--set", "pressure.audit=full")
            assert tipoc.passes("run", *options)["outcomes"]["errors"] == 0
        tipoc.passes("cleanup")
