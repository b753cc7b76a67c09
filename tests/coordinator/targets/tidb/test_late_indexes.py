from types import SimpleNamespace

from coordinator.load.finishing import LATE_INDEXES, add_late_indexes
from coordinator.targets import ownership

SOURCE = dict.fromkeys(LATE_INDEXES, SimpleNamespace(bytes=1))


def test_the_job_of_an_earlier_stage_is_waited_for(standin, bench_on, caplog):
    caplog.set_level("INFO")
    bench = bench_on(standin)
    ownership.create_tables(bench.target, bench.env.attempt, LATE_INDEXES)
    standin.play.building_indexes["i_t_s_symb_dts"] = 2
    assert len(add_late_indexes(bench.env, bench.target, SOURCE)) == 3
    assert "i_t_s_symb_dts" in {row[2] for row in bench.sql("SHOW INDEX FROM trade")}
    assert caplog.text.count("still building index i_t_s_symb_dts") == 1
