from types import SimpleNamespace

import pytest

from coordinator.engines.tidb.index_sort import index_sort_warnings
from coordinator.load.finishing import LATE_INDEXES, add_late_indexes
from coordinator.targets import ownership
from shared.base.errors import Failure
from tests.coordinator.engines.tidb.on_tidb import OnTidb

SOURCE = dict.fromkeys(LATE_INDEXES, SimpleNamespace(bytes=1))


@pytest.mark.parametrize("cancelled", [set(), {"i_t_s_symb_dts"}])
def test_an_index_is_made_however_an_earlier_stages_job_ends(standin, bench_on, caplog, cancelled):
    standin.play.cancelled_indexes = cancelled
    caplog.set_level("INFO")
    bench = bench_on(standin)
    ownership.create_tables(bench.target, bench.env.attempt, LATE_INDEXES)
    standin.play.building_indexes["i_t_s_symb_dts"] = 2
    assert len(add_late_indexes(bench.env.scenario, bench.env.console, bench.target, SOURCE)) == 3
    assert "i_t_s_symb_dts" in {row[2] for row in bench.sql("SHOW INDEX FROM trade")}
    assert caplog.text.count("job on index i_t_s_symb_dts to end") == 1


GIB = 2**30
ROWS = dict.fromkeys(LATE_INDEXES, 10**8)  # About 22 GiB to sort.


def warnings_of(bench, rows=ROWS):
    return index_sort_warnings(bench.target, rows)


def test_the_disk_of_the_temporary_folder_is_the_one_that_counts(standin, bench_on):
    bench, roomy, tight = bench_on(standin), (100 * GIB, 40 * GIB), (100 * GIB, 30 * GIB)
    standin.play.disks = {"/": tight, "/tmp/ti": tight, "/tmp": roomy}
    assert warnings_of(bench) == []
    standin.play.disks = {"/": roomy, "/tmp": tight}
    [warning] = warnings_of(bench)
    assert "/tmp/tidb on 127.0.0.1:4000 has 30G free" in warning
    assert "SET GLOBAL tidb_cloud_storage_uri" in warning
    standin.play.variables["tidb_cloud_storage_uri"] = "s3://b/sort"
    assert warnings_of(bench) == []


def test_a_disk_that_is_mounted_twice_is_still_found(standin, bench_on):
    standin.play.disks, standin.play.bind_mounts = {"/": (100 * GIB, GIB)}, ("/var/snap",)
    [warning] = warnings_of(bench_on(standin))
    assert "has 1G free" in warning


def test_space_that_the_user_may_not_see_is_mentioned_only_for_a_large_world(standin, bench_on):
    bench = bench_on(standin).as_user("ALL")
    assert "could not see" in warnings_of(bench)[0]
    assert warnings_of(bench, dict.fromkeys(LATE_INDEXES, 1000)) == []


def test_an_index_that_finds_no_room_says_what_to_set(standin, bench_on):
    bench = bench_on(standin)
    ownership.create_tables(bench.target, bench.env.attempt, LATE_INDEXES)
    standin.play.disks = {"/": (100 * GIB, GIB)}
    with pytest.raises(Failure, match=r"no enough space.*tidb_cloud_storage_uri"):
        add_late_indexes(bench.env.scenario, bench.env.console, bench.target, SOURCE)


@pytest.mark.full
def test_init_warns_of_a_full_disk_and_changes_no_variable(standin, moto_s3, tmp_path):
    standin.play.disks, before = {"/": (100 * GIB, GIB)}, dict(standin.play.variables)
    manifest = OnTidb(tmp_path / "user", standin, moto_s3).passes("init")
    assert [finding["code"] for finding in manifest["findings"]] == ["index_sort_space"]
    assert standin.play.variables == before
