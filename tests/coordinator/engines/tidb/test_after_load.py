import pytest

from tests.coordinator.engines.tidb.on_tidb import OnTidb
from tests.support.fleets import settings

PREPARED = "CREATE INDEX i_first ON broker (b_num_trades)"
FURTHER = "CREATE INDEX i_second ON trade (t_qty)"


@pytest.mark.full
def test_a_backup_holds_the_work_of_prepares_statements_and_only_further_ones_run(
    standin, moto_s3, tmp_path
):
    tipoc = OnTidb(tmp_path / "user", standin, moto_s3)
    tipoc.passes("init", *settings(schema__after_load=PREPARED))
    tipoc.passes("prepare")
    both = settings(schema__after_load=[PREPARED, FURTHER], pressure__restore="true")
    receipt = tipoc.passes("run", *both, *settings(pressure__warmup=0, pressure__duration=1))
    assert receipt["restore"]["kind"] == "br"
    assert receipt["schema"]["after_load"] == [PREPARED, FURTHER]
    assert receipt["schema"]["differences"] == [
        "Table broker has the added index i_first (b_num_trades).",
        "Table trade has the added index i_second (t_qty).",
    ]
