"""TiDB closes a table while an import or a restore fills it, and may be slow to open it again."""

import pytest

from coordinator.engines.tidb.preflight import preflight
from coordinator.targets.ownership import drop_tables
from shared.base.errors import Failure
from tests.coordinator.engines.tidb.bench import ROWS
from tests.coordinator.engines.tidb.on_tidb import OnTidb


def close_for_a_moment(standin, table):
    standin.play.table_modes[table], standin.play.statements_until_normal = "Import", 2


def test_a_drop_waits_for_import_mode_to_end(standin, bench_on):
    bench = bench_on(standin).publish()
    close_for_a_moment(standin, "sector")
    assert set(drop_tables(bench.target, bench.env.attempt)) == set(ROWS)


def test_the_import_after_a_failed_one_waits_too(standin, bench_on):
    bench = bench_on(standin).publish()
    standin.play.failing_tables.add("sector")
    with pytest.raises(Failure):
        bench.load()
    standin.play.failing_tables.clear()
    close_for_a_moment(standin, "sector")
    assert bench.load()["sector"].rows == len(ROWS["sector"])


def test_the_trial_import_waits_to_drop_its_table(standin, bench_on):
    bench = bench_on(standin, baseline={"kind": "reload"})
    submit = standin.jobs.submit

    def submit_and_close(statement, session):
        close_for_a_moment(standin, statement.table)
        return submit(statement, session)

    standin.jobs.submit = submit_and_close
    assert preflight(bench.env, bench.target) == []
    assert standin.play.statements_until_normal == 0


def test_import_mode_that_stays_is_named_with_its_cure(standin, bench_on, monkeypatch):
    bench = bench_on(standin).publish()
    standin.play.table_modes["sector"] = "Import"
    monkeypatch.setattr("coordinator.engines.tidb.jobs.PATIENCE_S", 0)
    with pytest.raises(Failure, match=r"sector is in mode Import.*CANCEL IMPORT JOB.*repair-mode"):
        drop_tables(bench.target, bench.env.attempt)


@pytest.mark.full
def test_a_stage_names_restore_mode_with_its_cure(standin, moto_s3, tmp_path):
    tipoc = OnTidb(tmp_path / "user", standin, moto_s3)
    tipoc.passes("init", "--set", "baseline.kind=reload")
    standin.play.table_modes["sector"] = "Restore"
    result = tipoc.run("cleanup")
    assert result.returncode == 1
    assert "sector is in mode Restore" in result.stderr
    assert "run the same `br restore point` again" in result.stderr
