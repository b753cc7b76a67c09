"""The whole stage, through the command line."""

import hashlib
import itertools
import json
from pathlib import Path
from urllib.parse import quote, quote_plus

import pytest

from tests.coordinator.load.loads import Load, assert_published, digests
from tests.support.cli import Tipoc
from tests.support.digests import digest_of_lines
from tests.support.s3 import SECRET_KEY, FlakyProxy
from tests.support.servers import url_of

STEPS = "generate verify_source import verify_tables index analyze audit baseline"


def test_the_receipt_agrees_with_the_files_and_the_server(prepared):
    receipt = prepared.receipt
    assert (len(receipt["tables"]), receipt["empty_tables"]) == (33, ["trade_request"])
    for table, entry in receipt["tables"].items():
        paths = prepared.objects(table) if entry["rows"] else []
        stored = [path.read_bytes() for path in paths]
        assert entry["objects"] == [
            {"uri": path.as_uri(), "bytes": len(data), "sha256": hashlib.sha256(data).hexdigest()}
            for path, data in zip(paths, stored, strict=True)
        ]
        digest = digest_of_lines(b"".join(stored).splitlines())
        assert entry["digest"] == entry["target"]["digest"] == digest.hex
        assert prepared.sql(f"SELECT COUNT(*) FROM {table}") == [(entry["rows"],)]
        assert (entry["import"]["state"], entry["resumed"]) == ("imported", False)
    source = receipt["source"]
    assert source["bytes"] == sum(entry["bytes"] for entry in receipt["tables"].values())
    assert 10 * 2**20 <= source["bytes"] <= 10.5 * 2**20
    assert source["objects_read_back"] == source["object_count"]
    assert min(source["generation_seconds"], source["generation_cpu_seconds"]) > 0
    assert receipt["audit"]
    assert all(check["passed"] for check in receipt["audit"])
    trades = receipt["tables"]["trade"]["rows"]
    assert receipt["audit_coverage"] == {"scope": "sample", "trades": trades, "sampled": {}}
    assert receipt["baseline"]["kind"] == "reload"
    assert list(receipt["step_seconds"]) == STEPS.split()


def test_exactly_three_indexes_are_added_late(prepared):
    names = ["i_dm_s_symb_date", "i_holding_ca_symb_dts", "i_t_s_symb_dts"]
    added = prepared.receipt["indexes"]
    assert [(index["name"], index["resumed"]) for index in added] == [(n, False) for n in names]
    for index in added:
        assert index["name"] in [
            row[2] for row in prepared.sql(f"SHOW INDEX FROM {index['table']}")
        ]


def test_prepare_after_a_pass_changes_nothing(prepared):
    def state():
        files = [path for path in prepared.root.rglob("*.*") if "logs" not in path.parts]
        return prepared.table_ids(), {path: path.stat().st_mtime_ns for path in files}

    before = state()
    assert prepared.passes("prepare") == json.loads((prepared.root / "prepare.json").read_text())
    assert state() == before


def assert_no_secret(load, *outputs):
    files = [path.read_bytes() for path in Path(load.folder).rglob("*") if path.is_file()]
    for form in (SECRET_KEY, quote(SECRET_KEY), quote(SECRET_KEY, ""), quote_plus(SECRET_KEY)):
        assert not any(form.encode() in data for data in [*files, *map(str.encode, outputs)])


@pytest.mark.full
def test_workers_object_size_and_store_never_change_a_digest(tmp_path, mariadb, moto_s3, prepared):
    load = Load(
        tmp_path, mariadb, moto_s3, fleet__local_workers=3, prepare__csv_object_target_bytes="1M"
    )
    receipt = load.passes("prepare")
    assert digests(receipt) == digests(prepared.receipt)
    assert len(receipt["workers"]) == 3
    assert receipt["source"]["object_count"] > prepared.receipt["source"]["object_count"]
    assert_published(load, moto_s3, receipt)


@pytest.mark.full
@pytest.mark.parametrize(
    ("any_server", "layout"),
    [("mysql", 1), ("mysql", 2), ("postgresql", 1)],
    indirect=["any_server"],
)
def test_s3_streams_into_a_server_with_an_awkward_secret(
    tmp_path, any_server, minio, prepared, layout
):
    load = Load(tmp_path, any_server, minio, prepare__layout_version=layout)
    result = load.run("prepare", "--json")
    assert result.returncode == 0, result.stderr
    receipt = json.loads(result.stdout)
    assert digests(receipt) == digests(prepared.receipt)
    assert_published(load, minio, receipt)
    assert_no_secret(load, result.stdout, result.stderr)


@pytest.mark.full
def test_a_store_that_fails_now_and_then_is_ridden_out(tmp_path, mariadb, minio, prepared):
    faults = itertools.cycle(["503", "drop", "lose reply", "cut body"])
    requests = itertools.count(1)
    with FlakyProxy(minio, lambda *_: None) as proxy:
        load = Load(tmp_path, mariadb, minio, object_store__endpoint=proxy.endpoint)
        proxy.fault = lambda *_: None if next(requests) % 9 else next(faults)
        receipt = load.passes("prepare")
    assert len(proxy.played) == 5
    assert digests(receipt) == digests(prepared.receipt)
    assert_published(load, minio, receipt)


@pytest.mark.full
def test_a_size_whose_long_rows_mislead_the_estimate_loads(tmp_path, mariadb):
    url = url_of(mariadb.unused_database())
    tipoc = Tipoc(tmp_path, f'size = "60M"\ntarget.url = "{url}"')
    tipoc.passes("init")
    assert tipoc.passes("prepare")["statistics"]["tables"]["news_item"]["valid"]
    tipoc.passes("cleanup")
