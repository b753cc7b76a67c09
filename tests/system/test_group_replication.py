"""A real group of two MySQL members, both listed in target.url, under an ordinary account."""

import json

import pytest

from coordinator.engines.mysql.load_data import LoadDataImporter
from shared.db.connections import connect
from shared.db.dialects.mysql.faults import COMMIT_HOOK_ERROR, db_error
from tests.support.cli import Tipoc
from tests.support.clusters import as_bench, await_members, group_replication
from tests.support.fleets import OPEN_ENDED, running, settings
from tests.support.replication import as_root
from tests.support.servers import url_of, wait_until
from tests.support.targets import target_at
from tests.system.conftest import ONE_WORKER, SHORT_RUN
from tests.system.survival import codes

pytestmark = pytest.mark.full
SIZE_LIMIT = "SET GLOBAL group_replication_transaction_size_limit = {}".format


@pytest.fixture(scope="module")
def group(tmp_path_factory):
    folder = tmp_path_factory.mktemp("group")
    with group_replication(folder) as members:
        urls = json.dumps([url_of(as_bench(each)) for each in members])
        scenario = f"{SHORT_RUN}{ONE_WORKER}target.url = {urls}\npressure.rate = 100\n"
        tipoc = Tipoc(folder, scenario)
        tipoc.passes("init")
        as_root(members[0], SIZE_LIMIT(1_000_000))
        loaded = tipoc.run("prepare")
        as_root(members[0], SIZE_LIMIT("DEFAULT"))
        if loaded.returncode:  # The other tests still get their world.
            tipoc.passes("prepare")
        yield tipoc, members, loaded


def by_role(members):
    """The primary, and the secondary once it has caught up."""
    primary, secondary = sorted(members, key=lambda x: as_root(x, "SELECT @@super_read_only"))
    await_members(primary, 2)
    executed = "SELECT @@gtid_executed"
    wait_until(lambda: as_root(primary, executed) == as_root(secondary, executed), 180)
    return primary, secondary


def assert_one_failover(group, statement_for):
    tipoc, members, _ = group
    primary, secondary = by_role(members)
    with running(tipoc, "run", *settings(pressure__duration=OPEN_ENDED)) as stage:
        before_s = stage.until_second(1)["window"]["elapsed_s"]
        as_root(primary, statement_for(secondary))
        stage.until_outage()
        stage.until_working()
        receipt = stage.finish().receipt()
    [outage] = receipt["outages"]
    assert outage["endpoint"] == primary.endpoint.address
    assert outage["moved_to"] == secondary.endpoint.address
    assert outage["second"] >= before_s - 1
    assert receipt["outcomes"]["blocked"] == receipt["outcomes"]["errors"] == 0
    assert receipt["durability"]["lost"] == 0
    assert not codes(receipt, "failure")
    assert stage.stderr.count("is over") == 1
    return outage


def test_a_limit_on_a_transactions_size_makes_the_load_use_smaller_pieces(group):
    *_, loaded = group
    assert loaded.returncode == 0, loaded.stderr


def test_a_change_of_primary_is_one_outage(group):
    def switch(secondary):
        [(member,)] = as_root(secondary, "SELECT @@server_uuid")
        return f"SELECT group_replication_set_as_primary('{member}', 1)"

    assert_one_failover(group, switch)


def test_a_primary_that_leaves_its_group_is_an_outage_from_the_first_refused_commit(group):
    outage = assert_one_failover(group, lambda _: "STOP GROUP_REPLICATION")
    assert "error 3100" in outage["reason"]  # It turns read-only only seconds later.


def test_a_load_takes_that_error_for_a_size_limit_only_from_a_member_that_is_online(group):
    _, members, _ = group
    primary = min(members, key=lambda x: as_root(x, "SELECT @@super_read_only"))
    [other] = [each for each in members if each is not primary]
    as_root(other, "STOP GROUP_REPLICATION", "SET GLOBAL read_only = OFF")
    importer = LoadDataImporter(target_at(as_bench(primary)), layout=1, threads=1)
    error = db_error(COMMIT_HOOK_ERROR, "Error on observer")
    with connect(primary.endpoint) as online, connect(other.endpoint) as gone:
        assert importer._is_too_large(online, error)
        assert not importer._is_too_large(gone, error)
