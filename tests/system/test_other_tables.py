"""Someone else's table appears beside a loaded world, and nothing touches it."""

import pytest

from tests.support.cli import Tipoc
from tests.support.servers import tables_in, url_of
from tests.system.conftest import prepared_on
from tests.system.survival import sql, text_of

pytestmark = pytest.mark.full
RESTORE = ("--set", "pressure.restore=true")


def test_runs_restores_and_cleanup_leave_it_alone(mariadb, tmp_path):
    indexed = 'schema.after_load = ["CREATE INDEX by_name ON sector (sc_name)"]'
    tipoc = prepared_on(tmp_path / "owner", mariadb.unused_database(), indexed)
    sql(tipoc, "CREATE TABLE heartbeat SELECT 7 AS beat")
    sql(tipoc, "CREATE TABLE sector_copy LIKE sector")  # It bears the attempt's mark too.
    guest = Tipoc(tmp_path / "guest", None)
    attach = "--attach", "--set", f"target.url={url_of(tipoc.endpoint)}"
    assert "heartbeat" in text_of(guest.passes("init", *attach), "other_tables")

    # A run would delete this table's rows along with ours.
    cascade = "FOREIGN KEY (id) REFERENCES trade_request (tr_t_id) ON DELETE CASCADE"
    sql(tipoc, f"CREATE TABLE watcher (id BIGINT, {cascade})")
    assert "watcher has a foreign key to trade_request" in tipoc.refuses("run")
    sql(tipoc, "DROP TABLE watcher")

    assert "heartbeat, sector_copy" in text_of(tipoc.passes("run", *RESTORE), "other_tables")
    tipoc.passes("cleanup")
    assert set(tables_in(mariadb, tipoc.endpoint)) == {"heartbeat", "sector_copy"}
    assert sql(tipoc, "SELECT * FROM heartbeat") == [(7,)]
