"""init --attach: a new attempt on tables that another has loaded."""

import json

import pytest

from shared.db.connections import connect, dialect_at
from shared.db.queries import query
from shared.world.catalog import TABLES
from shared.world.key_ranges import KeyRange
from tests.support.cli import Tipoc
from tests.support.fleets import settings
from tests.support.servers import tables_in, url_of
from tests.system.conftest import SHORT_RUN

SHORT = settings(pressure__warmup=0, pressure__duration=2, fleet__local_workers=1)


def sql(endpoint, *statements):
    with connect(endpoint) as connection:
        return [query(connection, each) for each in statements]


def attaching(folder, endpoint):
    return Tipoc(folder, None, name="tipoc"), ("--attach", *settings(target__url=url_of(endpoint)))


def test_only_a_whole_world_of_one_attempt_is_attached_to(each_family, tmp_path):
    endpoint = each_family.unused_database()
    tipoc, attach = attaching(tmp_path / "new", endpoint)
    assert "--attach needs target.url" in tipoc.refuses("init", "--attach")
    assert "holds no tables" in tipoc.refuses("init", *attach)
    Tipoc(tmp_path / "owner").passes("init", *attach[1:])
    assert "never fully loaded" in tipoc.refuses("init", *attach)
    sql(endpoint, dialect_at(endpoint).comment_sql("mine", "broker"))
    assert "no part of one tipoc world (broker)" in tipoc.refuses("init", *attach)
    assert not (tipoc.folder / "runs").exists()


def assert_first_releases_tables_are_audited(tipoc, attach, endpoint, loaded_by):
    mark = f"tipoc format 1 attempt {loaded_by}"
    sql(endpoint, *(dialect_at(endpoint).comment_sql(mark, name) for name in TABLES))
    assert "did not record their size" in tipoc.refuses("init", *attach)
    assert "another seed" in tipoc.refuses("init", *attach, *settings(size="10M"))
    assert "another size" in tipoc.refuses("init", *attach, *settings(size="11M", seed=7))
    sql(endpoint, "UPDATE broker SET b_num_trades = b_num_trades - 1")
    manifest = tipoc.passes("init", *attach, *settings(size="10M", seed=7))
    assert manifest["attached"]["proof"] == "full_audit"
    sql(endpoint, "DELETE FROM trade_history WHERE th_t_id % 2 = 0")
    assert "fail the audit" in tipoc.refuses("init", *attach, *settings(size="10M", seed=7))


@pytest.mark.full
def test_an_attached_attempt_runs_and_leaves_the_tables_alone(any_server, tmp_path):
    endpoint = any_server.unused_database()
    dialect, layout = dialect_at(endpoint), any_server.LAST_LAYOUT
    more = f'seed = 7\nprepare.layout_version = {layout}\ntarget.url = "{url_of(endpoint)}"'
    owner = Tipoc(tmp_path / "owner", f"{SHORT_RUN}fleet.local_workers = 1\n{more}")
    loaded_by = owner.passes("init")["attempt_id"]
    owner.passes("prepare")
    owner.passes("run")

    def state():
        digests = (dialect.digest_sql(table, KeyRange()) for table in TABLES.values())
        return tables_in(any_server, endpoint), sql(endpoint, *digests)

    tipoc, attach = attaching(tmp_path / "new", endpoint)
    before = state()
    assert "`tipoc init --attach`" in tipoc.refuses("init", *attach[1:], *settings(size="10M"))
    assert "size 10M, and the scenario says 20M" in tipoc.refuses("init", *attach, "--set=size=20M")
    manifest = tipoc.passes("init", *attach, *SHORT)
    assert (manifest["seed"], manifest["layout_version"]) == (7, layout)
    assert manifest["attached"]["loaded_by"] == loaded_by != manifest["attempt_id"]
    assert manifest["attached"]["proof"] == "load_passed"
    tipoc.passes("prepare")
    assert state() == before

    for restoring in ("pressure.restore=true", "pressure.mode=ceiling"):
        assert "no baseline to restore" in tipoc.refuses("run", "--set", restoring)
    assert tipoc.passes("run", "--set", "pressure.audit=full")["evolved"]
    assert "load is not in this evidence" in (tipoc.root / "runs/0001/report.html").read_text()
    sql(endpoint, "UPDATE broker SET b_num_trades = b_num_trades + 1")
    assert "and then attach again" in tipoc.refuses("run")
    tipoc.passes("cleanup")
    assert tables_in(any_server, endpoint) == before[0]
    guard = tipoc.tool("guard")
    assert (guard.returncode, "load is not in this evidence" in guard.stdout) == (0, True)
    assert not json.loads(tipoc.tool("guard", "--json").stdout)["formal"]
    intervals = tipoc.root / "runs/0001/intervals.csv"
    intervals.write_text(intervals.read_text() + "\n")
    assert tipoc.tool("guard").returncode == 1

    if endpoint.protocol == "mysql":  # No earlier release loaded a PostgreSQL.
        assert_first_releases_tables_are_audited(tipoc, attach, endpoint, loaded_by)
    tipoc.passes("cleanup", "--set", "cleanup.drop=database")
    assert tables_in(any_server, endpoint) == {}


@pytest.mark.full
def test_a_load_or_a_restore_that_failed_its_digests_is_not_attached_to(mariadb, tmp_path):
    """The change is to a column that no audit reads, so only the digests can tell."""
    endpoint, rounding = mariadb.unused_database(), "ALTER TABLE security MODIFY s_pe INT NOT NULL"
    more = f'fleet.local_workers = 1\ntarget.url = "{url_of(endpoint)}"'
    owner = Tipoc(tmp_path / "owner", f"{SHORT_RUN}{more}")
    tipoc, attach = attaching(tmp_path / "new", endpoint)
    owner.passes("init")
    failed = owner.run("prepare", "--set", f'schema.after_load=["{rounding}"]')
    assert (failed.returncode, "may change no row" in failed.stderr) == (1, True)
    assert "failed its checks" in tipoc.refuses("init", *attach)
    owner.passes("prepare")
    assert tipoc.passes("init", *attach)["attached"]["proof"] == "load_passed"

    side = f'compare.a.schema.after_load=["{rounding}"]'
    failed = owner.run("run", "--set", "pressure.mode=compare", "--set", side)
    assert (failed.returncode, "may change no row" in failed.stderr) == (1, True)
    assert "failed its checks" in tipoc.refuses("init", *attach)
    owner.passes("run", "--set", "pressure.restore=true")
    assert tipoc.passes("init", *attach)["attached"]["proof"] == "load_passed"
