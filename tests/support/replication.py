"""A real MariaDB primary with one read-only replica."""

from contextlib import contextmanager

from attrs import evolve

from shared.db.connections import connect
from shared.db.queries import query
from tests.support.servers import SqlServer


def as_root(server, *statements):
    """The last one's rows."""
    with connect(server.endpoint) as connection:
        return [query(connection, each) for each in statements][-1]


def catch_up(primary, replica):
    [(position,)] = as_root(primary, "SELECT @@gtid_binlog_pos")
    assert as_root(replica, f"SELECT MASTER_GTID_WAIT('{position}', 120)") == [(0,)]


@contextmanager
def replicated(folder):
    """The primary, the replica, and the endpoint on each of an account that read_only binds."""
    common = ["--log-bin=binlog", "--binlog-format=ROW", "--innodb-buffer-pool-size=128M"]
    with (
        SqlServer(folder / "primary", options=[*common, "--server-id=1"]) as primary,
        SqlServer(folder / "replica", options=[*common, "--server-id=2", "--read-only"]) as replica,
    ):
        source = f"MASTER_HOST='127.0.0.1', MASTER_PORT={primary.endpoint.port}, MASTER_USER='root'"
        as_root(replica, f"CHANGE MASTER TO {source}, MASTER_USE_GTID=slave_pos", "START SLAVE")
        as_root(
            primary, "CREATE USER bench@'127.0.0.1'", "GRANT ALL ON tpce.* TO bench@'127.0.0.1'"
        )
        catch_up(primary, replica)
        endpoints = [evolve(x.endpoint, user="bench", database="tpce") for x in (primary, replica)]
        yield primary, replica, endpoints
