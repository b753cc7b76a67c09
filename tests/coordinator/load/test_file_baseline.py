"""The private MariaDB's baseline: a copy of its files."""

import json
import shutil
from contextlib import contextmanager
from types import SimpleNamespace

import pytest

from coordinator.attempt.folder import runtime_for
from coordinator.engines.open_target import open_target
from coordinator.engines.private import baseline as file_baseline
from coordinator.engines.private import files as server_files
from coordinator.evidence.codec import document_of
from coordinator.evidence.conditions import RecordedSchema
from coordinator.guard.judge import judge
from coordinator.load.restore import is_restoring, restore_baseline
from coordinator.load.source import read_source
from coordinator.load.table_check import Boundary, check_tables
from shared.base.errors import Failure, Refusal
from shared.db.queries import query
from shared.world.catalog import TABLES
from tests.coordinator.guard.evidence import RECEIPT, Evidence, assert_valid, failed
from tests.coordinator.load.loads import Load, digests
from tests.support.fleets import settings

RESTORING = settings(pressure__restore="true", pressure__warmup=0, pressure__duration=2)
EMPTY_A_TABLE = "DELETE FROM settlement"


@pytest.fixture(scope="module")
def private(tmp_path_factory):
    load = Load(tmp_path_factory.mktemp("private"), None)
    load.receipt = load.passes("prepare")
    return load


@contextmanager
def opened(load, *overrides):
    env = load.environment("run", "pressure.restore=true", *overrides)
    with runtime_for(env.attempt), open_target(env) as target:
        yield env, target


def sql(target, statement):
    with target.connect() as connection:
        return query(connection, statement)


def assert_as_loaded(env, target):
    source = read_source(env.attempt, env.attempt.load())
    assert len(check_tables(env, target, source, dict.fromkeys(source, Boundary.RESTORE))) == 33


def flip_a_byte(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)


def test_a_restore_brings_back_the_sealed_files_and_keeps_the_servers_settings(private):
    baseline = private.receipt["baseline"]
    assert (baseline["kind"], "tipoc/trade.ibd" in baseline["files"]) == ("files", True)
    with opened(private) as (env, target):
        sql(target, EMPTY_A_TABLE)
        sql(target, "SET GLOBAL long_query_time = 2.5, innodb_adaptive_hash_index = ON")
        restore = restore_baseline(env, target)
        assert (restore.kind, restore.files) == ("files", baseline["files"])
        assert restore.tables["trade"].methods == ["file_hashes"]
        assert sql(target, "SELECT @@long_query_time, @@innodb_adaptive_hash_index") == [(2.5, 1)]
        assert_as_loaded(env, target)


@pytest.mark.parametrize("damage", [flip_a_byte, lambda x: x.rename(x.with_name("other.ibd"))])
def test_a_damaged_copy_is_refused_before_anything_is_dropped(private, damage):
    path = private.root / "data/baseline/data/tipoc/trade.ibd"
    intact = path.read_bytes()
    try:
        damage(path)
        with opened(private) as (env, target), target.connect() as bystander:
            with pytest.raises(Refusal, match=r"tipoc/trade\.ibd. Nothing was dropped. Delete"):
                restore_baseline(env, target)
            assert query(bystander, "SELECT COUNT(*) > 0 FROM trade") == [(1,)]
            assert not is_restoring(env.attempt)
    finally:
        path.write_bytes(intact)
        path.with_name("other.ibd").unlink(missing_ok=True)


@pytest.mark.full
def test_files_that_change_on_their_way_back_fail_the_restore(private, monkeypatch):
    def copy_badly(source, destination, _tick):
        shutil.copyfile(source, destination)
        if source.name == "broker.ibd":
            flip_a_byte(destination)

    with monkeypatch.context() as patch, opened(private) as (env, target):
        patch.setattr(server_files, "_clone_or_copy", copy_badly)
        with pytest.raises(Failure, match=r"differ from the sealed ones in tipoc/broker\.ibd"):
            restore_baseline(env, target)
    assert "did not finish" in private.refuses("run")
    with opened(private) as (env, target):
        restore_baseline(env, target)
        assert_as_loaded(env, target)


@pytest.mark.full
def test_either_kind_leaves_the_buffer_pool_alike_and_another_database_forces_a_reload(private):
    def restored():
        restore = restore_baseline(env, target)
        assert set(restore.warmed_tables) == TABLES.keys()
        status = dict(sql(target, "SHOW GLOBAL STATUS LIKE 'Innodb_buffer_pool_%'"))
        assert_as_loaded(env, target)
        after = dict(sql(target, "SHOW GLOBAL STATUS LIKE 'Innodb_buffer_pool_%'"))
        pages, reads = "Innodb_buffer_pool_pages_data", "Innodb_buffer_pool_reads"
        assert int(after[reads]) - int(status[reads]) < 10, "all was in memory"
        return restore.kind, int(status[pages])

    with opened(private) as (env, target):
        from_files = restored()
        sql(target, "CREATE DATABASE notes")
        reloaded = restored()
        sql(target, "DROP DATABASE notes")
    assert (from_files[0], reloaded[0]) == ("files", "reload")
    assert reloaded[1] == pytest.approx(from_files[1], rel=0.15)


@pytest.mark.parametrize(
    ("make", "named", "drop"),
    [
        ("CREATE USER mine@localhost", "account mine@localhost", "DROP USER mine@localhost"),
        ("CREATE PROCEDURE mine() DO 1", "procedure tipoc.mine", "DROP PROCEDURE mine"),
        ("CREATE TABLE mysql.mine (a INT)", "table mysql.mine", "DROP TABLE mysql.mine"),
    ],
)
def test_no_restore_takes_away_what_the_user_made_in_the_server(private, make, named, drop):
    with opened(private) as (env, target):
        baseline = target.engine.baseline("files", env)
        assert baseline.can_serve(env.attempt.load().baseline)
        sql(target, make)
        is_usable = baseline.can_serve(env.attempt.load().baseline)
        sql(target, drop)
    assert not is_usable
    assert f"also holds {named}, which a restore keeps" in env.findings.all[-1].text


@pytest.mark.full
def test_further_statements_are_followed_by_the_digests(private):
    with opened(private) as (env, target):
        with pytest.raises(Failure, match="settlement fails the check after schema"):
            restore_baseline(env, target, [EMPTY_A_TABLE])
        restore = document_of(restore_baseline(env, target, ["ALTER TABLE broker FORCE"]))
    assert (restore["kind"], digests(restore)) == ("files", digests(private.receipt))
    assert restore["tables"]["trade"]["methods"] == ["business_columns"]


@pytest.mark.full
def test_a_global_setting_of_prepares_statements_holds_after_a_restore(private, monkeypatch):
    statements = RecordedSchema(after_load=["SET GLOBAL long_query_time = 7", EMPTY_A_TABLE])
    monkeypatch.setattr("coordinator.load.restore.prepared_schema", lambda _: statements)
    with opened(private) as (env, target):
        restore_baseline(env, target)
        assert sql(target, "SELECT @@long_query_time, COUNT(*) > 0 FROM settlement") == [(7, 1)]


@pytest.mark.full
def test_a_table_outside_the_servers_folder_rules_a_copy_out(private, tmp_path):
    with opened(private) as (env, target):
        baseline = target.engine.baseline("files", env)
        assert baseline.can_serve(env.attempt.load().baseline)
        sql(target, f"CREATE TABLE elsewhere (id INT) DATA DIRECTORY = '{tmp_path}'")
        assert (baseline.can_serve(env.attempt.load().baseline), baseline.take().kind) == (
            False,
            "reload",
        )
        target.engine.server.start()
        sql(target, "DROP TABLE elsewhere")


@pytest.mark.full
def test_without_room_prepare_keeps_no_copy(private, tmp_path, monkeypatch):
    monkeypatch.setattr(file_baseline, "file_copy_folder", lambda _: tmp_path / "copy")
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=2**27))
    with opened(private) as (env, target):
        assert target.engine.baseline("files", env).take().kind == "reload"
    assert [each.code for each in env.findings.all] == ["no_file_copy"]
    assert not (tmp_path / "copy").exists()


@pytest.mark.full
def test_kills_in_prepare_and_restore_then_the_guard_and_cleanup(tmp_path, prepared):
    load = Load(tmp_path, None)
    copy, server = load.root / "data/baseline", load.root / "data/mariadb"
    load.kill_prepare_at("baseline")
    load.kill_at(copy / "new/tipoc/trade.ibd", "prepare")
    assert not (load.root / "prepare.json").exists()
    assert digests(load.passes("prepare")) == digests(prepared.receipt)
    assert sorted(each.name for each in copy.iterdir()) == ["data"]

    load.kill_at("restore", "run", *RESTORING)
    load.kill_at(server / "new/ibdata1", "run", *RESTORING)
    assert not (server / "data").exists()
    load.kill_at("warm", "run", *RESTORING)
    assert "did not finish" in load.refuses("run")
    with opened(load) as (env, target):
        restore_baseline(env, target)
        assert_as_loaded(env, target)

    load.passes("cleanup", "--set", "cleanup.drop=database")
    receipt = load.passes("run", *RESTORING)
    assert receipt["restore"]["kind"] == "files"
    assert_valid(load.root)
    forged = Evidence(tmp_path / "forged", without_data(load.root, tmp_path / "evidence"))
    with forged.editing(RECEIPT.replace("0001", receipt["run"])) as stated:
        stated["restore"]["files"]["tipoc/trade.ibd"] = "0" * 64
    assert "not those in prepare.json" in json.dumps(failed(judge(forged.reseal().root)))
    with forged.editing(RECEIPT.replace("0001", receipt["run"])) as stated:
        stated["restore"], stated["schema"]["after_load"] = receipt["restore"], [EMPTY_A_TABLE]
        stated["standard"], stated["departures"] = False, ["A statement ran after the load."]
    assert "no digest followed" in json.dumps(failed(judge(forged.reseal().root)))

    load.passes("cleanup", "--set", "cleanup.drop=baseline")
    assert not copy.exists()
    receipt = load.passes("run", *RESTORING)
    assert (receipt["restore"]["kind"], digests(receipt["restore"])) == (
        "reload",
        digests(prepared.receipt),
    )
    assert_valid(load.root)
    load.passes("cleanup")
    assert list((load.root / "data").iterdir()) == []
    assert "dropped the baseline" in load.refuses("run", *RESTORING)


def without_data(root, to):
    return shutil.copytree(root, to, ignore=shutil.ignore_patterns("data"))
