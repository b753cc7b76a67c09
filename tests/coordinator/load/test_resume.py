"""prepare is killed or spoiled, and run again."""

import json
import shutil
import threading

import pytest

from shared.db.connections import connect
from shared.db.queries import query
from tests.coordinator.load.loads import (
    OBJECT_DAMAGE,
    TABLE_DAMAGE,
    Load,
    assert_published,
    damage_object,
    damage_tables,
    digests,
    kill_with_only_broker_unloaded,
    not_resumed,
)
from tests.support.fleets import running
from tests.support.s3 import FlakyProxy
from tests.support.servers import wait_until


def test_resume_empties_only_the_half_loaded_table(tmp_path, each_family, prepared):
    load = Load(tmp_path, each_family)
    kill_with_only_broker_unloaded(load)
    load.sql("INSERT INTO broker VALUES %s, %s", prepared.sql("SELECT * FROM broker LIMIT 2"))
    (load.root / "checkpoints/tables/trade.json").unlink()  # Whole, but never reported as such.
    ids, written = load.table_ids(), load.objects("trade")[0].stat().st_mtime_ns

    receipt = load.passes("prepare")

    assert digests(receipt) == digests(prepared.receipt)
    assert not_resumed(receipt) == {"broker"}
    assert {table for table, number in load.table_ids().items() if ids[table] != number} == {
        "broker"
    }
    assert receipt["tables"]["trade"]["import"]["adopted"]
    assert receipt["source"]["resumed_units"] == receipt["source"]["units"]
    assert load.objects("trade")[0].stat().st_mtime_ns == written


@pytest.mark.full
def test_prepare_survives_sigkill_at_each_step(tmp_path, each_family, minio, prepared):
    stalled, release = threading.Event(), threading.Event()

    def stall(wanted_method, table):
        stalled.clear()

        def fault(method, path, _headers):
            if method == wanted_method and f"/source/{table}/" in path:
                stalled.set()
                release.wait(240)
                return "drop"
            return None

        return fault

    with FlakyProxy(minio, lambda *_: None) as proxy:
        load = Load(tmp_path, each_family, minio, object_store__endpoint=proxy.endpoint)
        proxy.fault = stall("PUT", "company")
        load.kill_prepare_when(stalled.is_set)
        assert minio.open_uploads(load.bucket)
        journal = (load.root / "checkpoints/units.jsonl").read_text()
        assert '"trade/' in journal

        writes = []
        stall_reading = stall("GET", "trade")
        proxy.fault = lambda *request: writes.append(request[:2]) or stall_reading(*request)
        load.kill_prepare_when(stalled.is_set)
        assert not [path for method, path in writes if method == "PUT" and "/trade/" in path]

        writes.clear()
        proxy.fault = lambda *request: writes.append(request[:2])
        release.set()
        kill_with_only_broker_unloaded(load)
        ids = load.table_ids()
        load.kill_prepare_at("verify_tables")

        with connect(load.endpoint) as reader:  # A new index waits for an open transaction.
            query(reader, "BEGIN")
            query(reader, "DELETE FROM trade WHERE t_id = 0")
            load.kill_prepare_when(lambda: load.running("%INDEX _i_t_s_symb_dts"))
        for step in ("analyze", "audit"):
            load.kill_prepare_at(step)
        assert not (load.root / "prepare.json").exists()
        receipt = load.passes("prepare")

    assert digests(receipt) == digests(prepared.receipt)
    assert not_resumed(receipt) == set()
    assert {table for table, number in load.table_ids().items() if ids[table] != number} <= {
        "broker"
    }
    assert not [path for method, path in writes if method == "POST" and "?uploads" in path]
    assert_published(load, minio, receipt)


@pytest.mark.full
def test_damaged_objects_stop_the_import_and_are_kept(tmp_path, mariadb, prepared):
    load = Load(tmp_path, mariadb)
    with connect(load.endpoint) as holder:
        filled = load.table_ids().keys() - {"trade_request"}  # Its comment marks the load as begun.
        query(holder, "LOCK TABLES " + ", ".join(f"{table} WRITE" for table in filled))
        load.kill_prepare_at("import")
    tables = dict(zip(OBJECT_DAMAGE, ["trade", "customer", "zip_code"], strict=True))  # Of 3 units.
    for kind, table in tables.items():
        path = load.objects(table)[0]
        damage_object(path, kind)
        damaged = path.read_bytes()
        assert f"Table {table} fails the check before import" in load.fails("prepare")
        assert path.read_bytes() == damaged
        assert load.sql(f"SELECT COUNT(*) FROM {table}") == [(0,)]
        assert table not in load.table_states()
        path.unlink()

    stray = shutil.copy(load.objects("broker")[0], load.objects("broker")[0].with_name("old.csv"))
    assert "broker/old.csv has no receipt" in load.fails("prepare")
    stray.unlink()
    assert digests(load.passes("prepare")) == digests(prepared.receipt)


@pytest.mark.full
@pytest.mark.parametrize(
    ("each_family", "layout"),
    [("mariadb", 1), ("mariadb", 2), ("postgresql", 1)],
    indirect=["each_family"],
)
def test_damaged_tables_get_no_checkpoint_and_are_kept(tmp_path, each_family, prepared, layout):
    load = Load(tmp_path, each_family, prepare__layout_version=layout)
    kill_with_only_broker_unloaded(load)
    damage_tables(load)
    ids = load.table_ids()

    failures = load.fails("prepare")

    assert failures.count("fails the check") == 3
    assert all(f"Table {table} fails the check after import" in failures for table in TABLE_DAMAGE)
    states = load.table_states()
    assert {table for table in states if states[table] != "imported"} == set(TABLE_DAMAGE)
    assert all(load.table_ids()[table] == ids[table] for table in TABLE_DAMAGE)

    load.sql("UPDATE sector SET sc_name = 'Other'")  # Behind its checkpoint.
    assert "Table sector fails the check after resume" in load.fails("prepare")
    receipt = load.passes("prepare")
    assert (digests(receipt), not_resumed(receipt)) == (digests(prepared.receipt), {"sector"})


@pytest.mark.full
def test_another_attempts_checkpoints_are_not_honoured(tmp_path, mariadb, prepared):
    load = Load(tmp_path, mariadb)
    shutil.copytree(prepared.root / "checkpoints", load.root / "checkpoints")
    shutil.copytree(prepared.root / "data/source", load.root / "data/source")

    receipt = load.passes("prepare")

    assert (len(not_resumed(receipt)), receipt["source"]["resumed_units"]) == (33, 0)
    assert digests(receipt) == digests(prepared.receipt)
    assert json.dumps(receipt["warnings"]).count("not honoured") == 2


def test_resume_never_changes_the_layout(tmp_path, mariadb):
    load = Load(tmp_path, mariadb)
    assert "layout_version" in load.refuses("prepare", "--set", "prepare.layout_version=2")


@pytest.mark.full
def test_a_failed_audit_stops_prepare_before_the_baseline(tmp_path, mariadb):
    load = Load(tmp_path, mariadb)
    with connect(load.endpoint) as holder:
        query(holder, "BEGIN")
        query(holder, "SELECT * FROM daily_market LIMIT 0")  # Its late index must wait for this.
        with running(load, "prepare") as stage:
            wait_until(lambda: load.running("ALTER TABLE%daily_market"), 200)
            query(holder, "UPDATE broker SET b_num_trades = b_num_trades + 1 LIMIT 1")
            query(holder, "COMMIT")
            receipt = stage.receipt(status=1)
    assert "The audit check broker_" in receipt["failures"][0]
    assert "baseline" not in receipt
    assert "prepare" in load.refuses("run")
