import pytest

from coordinator.engines.tidb import preflight as probe
from coordinator.engines.tidb.preflight import job_limit_problems, preflight
from coordinator.scenario.commands import Flags
from coordinator.scenario.model import PrepareSettings, Scenario
from coordinator.targets import ownership
from shared.object_store import s3_client
from tests.coordinator.engines.tidb.bench import assert_no_secret
from tests.standins.s3_uri import VIRTUAL_HOST
from tests.support.s3 import ACCESS_KEY, SECRET_KEY, S3Server
from tests.support.servers import free_port
from tests.support.targets import target_at

pytestmark = pytest.mark.full

RELOAD = {"kind": "reload"}


def problems_of(bench):
    return preflight(bench.env, bench.target)


def test_a_good_cluster_passes_and_nothing_is_left(tidb, bench_on):
    bench = bench_on(tidb)
    assert problems_of(bench) == []
    assert not ownership.database_exists(bench.target)
    assert bench.store.keys(bench.bucket) == []
    assert [status for _, status in bench.jobs()] == ["finished"]


def logs_keys(standin):
    return any(ACCESS_KEY in sql for _, sql in standin.refused)


@pytest.mark.parametrize("privileges", ["ALL", "CREATE, DROP, SELECT, INSERT, UPDATE, DELETE"])
def test_no_statement_with_the_keys_is_sent_to_fail(standin, bench_on, privileges):
    problems_of(bench_on(standin, baseline=RELOAD).as_user(privileges))
    assert not logs_keys(standin)


def test_log_backup_is_found_and_the_logged_keys_are_owned_up_to(standin, bench_on):
    standin.play.log_backup = True
    [problem] = problems_of(bench_on(standin, baseline=RELOAD))
    assert "Stop log backup and changefeeds" in problem
    assert logs_keys(standin)
    assert "may now hold the store's keys" in problem


def test_a_sort_workspace_that_tidb_cannot_write_is_found(standin, bench_on):
    bench = bench_on(standin, prepare={"global_sort_uri": "s3://absent/sort"}, baseline=RELOAD)
    [problem] = problems_of(bench)
    assert "check cloud storage uri access" in problem


def test_a_trial_job_that_fails_is_a_problem(standin, bench_on):
    bench = bench_on(standin, baseline=RELOAD)
    standin.play.failing_tables.add(f"tipoc_probe_{bench.env.attempt.id}")
    [problem] = problems_of(bench)
    assert "connection reset by peer" in problem
    assert_no_secret(problem)
    assert bench.store.keys(bench.bucket) == []


def test_a_trial_job_that_lasts_is_cancelled_with_a_warning(standin, bench_on, monkeypatch):
    monkeypatch.setattr(probe, "PATIENCE_S", 0, raising=False)
    bench = bench_on(standin, baseline=RELOAD)
    standin.play.held_tables.add(f"tipoc_probe_{bench.env.attempt.id}")
    assert problems_of(bench) == []
    assert [finding.code for finding in bench.env.findings.all] == ["trial_import_unfinished"]
    assert [status for _, status in bench.jobs()] == ["cancelled"]


def test_all_problems_come_together(standin, bench_on):
    nowhere = f"127.0.0.1:{free_port()}"
    bench = bench_on(
        standin,
        object_store={"server_endpoint": f"http://{nowhere}"},
        prepare={"import_threads": 4},
        baseline={"pd": nowhere},
    )
    standin.play.release, standin.play.cores = "v7.5.3", 4
    standin.play.variables["tidb_enable_dist_task"] = "OFF"
    expected = [
        "v7.5.3 is too old",
        "SET GLOBAL tidb_enable_dist_task",
        "prepare.import_threads is 4",
        "the largest has 4",
        "TiDB, not tipoc, could not use the store",
        'Set baseline.tiup_component to "br:v7.5.3"',
        "PD does not answer",
    ]
    problems = problems_of(bench)
    assert all(words in problem for words, problem in zip(expected, problems, strict=True))
    assert_no_secret("".join(problems))
    assert not ownership.database_exists(bench.target)


def warnings_of(bench):
    assert problems_of(bench) == []
    return [finding.code for finding in bench.env.findings.all]


@pytest.mark.parametrize(("release", "warnings"), [("v8.5.1", ["old_tidb"]), ("v8.5.2", [])])
def test_a_release_with_known_faults_is_warned_of(standin, bench_on, release, warnings):
    standin.play.release = release
    assert warnings_of(bench_on(standin, baseline=RELOAD)) == warnings


def test_temporary_keys_are_warned_of(standin, bench_on, monkeypatch):
    bench = bench_on(standin, baseline=RELOAD)
    monkeypatch.setenv("AWS_SESSION_TOKEN", "a-token-that-expires")
    s3_client._session.cache_clear()
    try:
        assert warnings_of(bench) == ["temporary_keys"]
    finally:
        s3_client._session.cache_clear()


def test_variables_that_do_nothing_on_tidb_are_not_recorded(standin, bench_on):
    variables = bench_on(standin).target.variables()
    dummies = {"innodb_buffer_pool_size", "innodb_flush_log_at_trx_commit", "sync_binlog"}
    assert not dummies & variables.keys()
    assert {"tidb_txn_mode", "innodb_lock_wait_timeout", "wait_timeout"} <= variables.keys()
    assert "tidb_cloud_storage_uri" not in variables


def test_a_cloud_that_refuses_path_style_works_with_virtual_addressing(standin, moto_s3, bench_on):
    cloud = {"server_endpoint": f"http://{VIRTUAL_HOST}:{moto_s3.port}"}
    bench = bench_on(standin, object_store=cloud, baseline=RELOAD)
    [problem] = problems_of(bench)
    assert "PathStyleDomainForbidden" in problem
    assert "object_store.addressing" in problem
    bench.change("object_store", addressing="virtual")
    assert problems_of(bench) == []


def test_tidb_assumes_the_role_with_its_external_id(standin, bench_on):
    arn = "arn:aws:iam::123456789012:role/import"
    standin.play.roles[arn, "a+b"] = (ACCESS_KEY, SECRET_KEY, None)
    role = {"server_credentials": "own", "role_arn": arn}
    bench = bench_on(standin, object_store=role, baseline=RELOAD)
    assert "sts:AssumeRole" in problems_of(bench)[0]
    bench.change("object_store", external_id="a+b")
    assert problems_of(bench) == []


def test_a_small_node_passes_with_a_local_sort(standin, bench_on):
    standin.play.cores = 4
    standin.play.variables["tidb_enable_dist_task"] = "OFF"
    assert problems_of(bench_on(standin, prepare={"global_sort": False}, baseline=RELOAD)) == []


def test_a_user_with_one_database_passes_and_still_learns_of_too_few_cores(standin, bench_on):
    bench = bench_on(standin).as_user("ALL")
    assert problems_of(bench) == []
    standin.play.cores = 4
    [problem] = problems_of(bench)
    assert "at least 8 threads" in problem


def test_a_server_that_sees_another_store_is_refused(standin, bench_on, tmp_path):
    with S3Server(tmp_path / "other") as other:
        bench = bench_on(standin, object_store={"server_endpoint": other.endpoint})
        other.client().create_bucket(Bucket=bench.bucket)
        [problem] = problems_of(bench)
    assert "No file matched" in problem
    assert "object_store.server_endpoint" in problem


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"object_store": {"uri": None}, "baseline": RELOAD}, "reads from S3"),
        ({"object_store": {"uri": "s3://b/run[1]"}, "baseline": RELOAD}, "as a pattern"),
        ({"object_store": {"server_credentials": "own"}}, "TiDB's own keys"),
        ({"baseline": {"tiup_component": "br:v8.1.0"}}, "is BR v8.1.0, but TiDB is v8.5.6"),
        ({"baseline": {"tiup_component": "br:v0"}}, "unknown component"),
        ({"baseline": {"extra_args": Flags(["--ignore-stats=true"])}}, "holds --ignore-stats"),
        ({"baseline": {"extra_args": Flags(["--crypter.key", "0123"])}}, "holds a key"),
        ({"baseline": {"extra_args": Flags(["--compression=lz4"])}}, "BR's restore does not take"),
    ],
)
def test_one_bad_setting_gives_one_problem(standin, bench_on, settings, words):
    [problem] = problems_of(bench_on(standin, **settings))
    assert words in problem


def test_a_missing_tiup_is_named(standin, bench_on, monkeypatch, tmp_path):
    bench = bench_on(standin)
    monkeypatch.setenv("PATH", str(tmp_path))
    [problem] = problems_of(bench)
    assert "no `tiup` is on PATH" in problem


def test_other_servers_have_neither_import_into_nor_br(standin, mariadb, bench_on):
    bench = bench_on(standin, prepare={"import_executor": "tidb_import_into_file"})
    target = target_at(mariadb.endpoint, version="10.11.6-MariaDB")
    first, second = target.engine.method_problems(bench.env)
    assert "Only TiDB has IMPORT INTO" in first
    assert "BR works only on TiDB" in second
    bench.change("prepare", import_executor=None)
    bench.change("baseline", pd=None)
    assert target.engine.method_problems(bench.env) == []


def test_the_limit_of_a_job_depends_on_the_sort():
    sizes = {"trade": 41 * 2**40, "settlement": 11 * 2**40, "holding": 10 * 2**40}
    [problem] = job_limit_problems(Scenario("x", 2**40), sizes)
    assert "trade comes to 41T, over the 40T" in problem
    local = Scenario("x", 2**40, prepare=PrepareSettings(global_sort=False))
    assert len(job_limit_problems(local, sizes)) == 2
