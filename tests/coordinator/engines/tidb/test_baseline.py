import os
import re
import shlex
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from coordinator.attempt.folder import locked
from coordinator.engines.tidb.baseline import BrBaseline
from coordinator.engines.tidb.statistics import TidbStatistics
from coordinator.targets import ownership
from coordinator.targets.locations import backup_store
from shared.base.errors import Failure, Refusal
from shared.db.connections import connect
from tests.coordinator.engines.tidb.bench import ROWS, assert_no_secret
from tests.standins.tidb import Tidb
from tests.support.s3 import ACCESS_KEY
from tests.support.servers import free_port, wait_until

pytestmark = pytest.mark.full


def baseline_of(bench):
    return BrBaseline(bench.env, bench.target)


def prepared(bench):
    bench.publish().load()
    with connect(bench.endpoint) as connection:
        for table in ROWS:
            TidbStatistics().analyze(connection, table)
    return bench


def refusal(bench, taken):
    with pytest.raises(Refusal) as refused:
        baseline_of(bench).check(taken)
    return str(refused.value)


def test_a_restore_brings_back_rows_marks_and_statistics(tidb, s3_server, bench_on):
    bench = prepared(bench_on(tidb, s3_server))
    taken = baseline_of(bench).take()
    bench.sql("DELETE FROM sector")
    bench.sql("DROP TABLE industry")

    baseline_of(bench).check(taken)
    restored = baseline_of(bench).restore(taken)

    assert {table: bench.rows(table) for table in ROWS} == ROWS
    assert set(ownership.owned_tables(bench.target, bench.env.attempt)) == set(ROWS)
    with connect(bench.endpoint) as connection:
        verdicts = TidbStatistics().validate(connection, {t: len(x) for t, x in ROWS.items()})
    assert all(verdict.valid for verdict in verdicts.values())
    component = bench.env.scenario.baseline.tiup_component
    assert taken.tiup_component == restored.tiup_component == component
    assert "--use-checkpoint=false" in restored.command


def test_a_failed_backup_hides_the_keys_and_can_be_taken_again(standin, bench_on, caplog):
    caplog.set_level("INFO")
    bench = bench_on(standin).publish()
    standin.play.br_fault = "fail"
    with pytest.raises(Failure, match=r"backup did not succeed.*SignatureDoesNotMatch") as failure:
        baseline_of(bench).take()
    assert "SignatureDoesNotMatch" in caplog.text
    standin.play.br_fault = None
    taken = baseline_of(bench).take()
    command_lines = "\n".join(standin.tiup_calls())
    assert_no_secret(f"{failure.value}{caplog.text}{taken}{command_lines}")
    assert ACCESS_KEY not in command_lines


def test_an_exit_status_of_0_alone_is_no_success(standin, bench_on):
    standin.play.br_fault = "silent"
    with pytest.raises(Failure, match=r"did not succeed \(exit status 0\)"):
        baseline_of(bench_on(standin).publish()).take()


def test_a_table_that_is_not_tipocs_is_neither_saved_nor_restored(tidb, s3_server, bench_on):
    bench = prepared(bench_on(tidb, s3_server))
    bench.sql("CREATE TABLE heartbeat (beat INT)")
    taken = baseline_of(bench).take()
    bench.sql("INSERT INTO heartbeat VALUES (7)")
    baseline_of(bench).restore(taken)
    assert {table: bench.rows(table) for table in ROWS} == ROWS
    assert bench.rows("heartbeat") == [(7,)]


def test_what_would_spoil_a_restore_is_refused_beforehand(standin, mariadb, bench_on, tmp_path):
    bench = bench_on(standin).publish()
    bench.load()
    taken = baseline_of(bench).take()

    with Tidb(mariadb, tmp_path / "other") as other:
        bench.change("baseline", pd=other.pd)
        assert "belongs to another cluster" in refusal(bench, taken)
    nowhere = f"127.0.0.1:{free_port()}"
    bench.change("baseline", pd=nowhere)
    assert f"PD does not answer at {nowhere}" in refusal(bench, taken)
    bench.change("baseline", pd=f"{nowhere},{standin.pd}")
    baseline_of(bench).check(taken)

    standin.play.release, standin.play.new_collations = "v8.1.2", "False"
    message = refusal(bench, taken)
    assert "cannot restore it to the older v8.1.2" in message
    assert "is BR v8.5.6, but TiDB is v8.1.2" in message
    assert "new_collation_enabled differs" in message
    standin.play.release, standin.play.new_collations = "v8.5.6", "True"

    client, prefix = (
        bench.store.client(),
        backup_store(bench.env.scenario, bench.env.attempt).prefix,
    )
    for lost in ("1/tables.sst", "backupmeta"):
        client.delete_object(Bucket=bench.bucket, Key=prefix + lost)
        assert "missing or damaged" in refusal(bench, taken)
    assert {table: bench.rows(table) for table in ROWS} == ROWS


def test_the_cure_for_a_killed_restores_registry_row_works(standin, bench_on):
    bench = prepared(bench_on(standin))
    taken = baseline_of(bench).take()
    standin.play.br_fault = "killed"
    with pytest.raises(Failure, match="exit status 137"):
        baseline_of(bench).restore(taken)
    standin.play.br_fault = None
    with pytest.raises(Failure, match=r"mysql\.tidb_restore_registry") as failure:
        baseline_of(bench).restore(taken)
    assert_no_secret(str(failure.value))
    [command] = re.findall("`(tiup .*?)`", str(failure.value))
    subprocess.run(shlex.split(command), check=True, capture_output=True)
    baseline_of(bench).restore(taken)
    assert bench.rows("sector") == ROWS["sector"]


def test_br_waits_for_that_of_a_killed_stage(standin, bench_on, caplog):
    caplog.set_level("INFO")
    bench = bench_on(standin).publish()
    with ThreadPoolExecutor(1) as pool:
        with locked(bench.env.attempt.logs):
            taking = pool.submit(baseline_of(bench).take)
            wait_until(lambda: "Waiting for the BR" in caplog.text)
            assert not any("backup" in call for call in standin.tiup_calls())
        assert taking.result().meta_sha256


def test_ctrl_c_leaves_no_process_of_br(standin, bench_on):
    standin.play.br_fault = "hang"
    bench, running = bench_on(standin).publish(), []
    lock = backup_store(bench.env.scenario, bench.env.attempt).prefix + "backup.lock"

    def interrupt():
        wait_until(lambda: lock in bench.store.keys(bench.bucket), what="BR to begin")
        family = psutil.Process().children(recursive=True)
        running.extend(x for x in family if f"--pd={standin.pd}" in x.cmdline())
        os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=interrupt, daemon=True).start()
    with bench.env.interrupts.caught(), pytest.raises(KeyboardInterrupt):
        baseline_of(bench).take()
    assert len(running) == 2, "TiUP and its child"
    assert [x for x in running if x.is_running() and x.status() != psutil.STATUS_ZOMBIE] == []
