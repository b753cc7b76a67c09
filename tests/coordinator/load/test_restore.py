import pytest

from coordinator.evidence.codec import document_of
from coordinator.load import reload
from coordinator.load.restore import is_restoring, restore_baseline
from coordinator.load.source import read_source
from coordinator.load.table_check import Boundary, check_tables
from shared.base.errors import Failure, Refusal
from tests.coordinator.load.loads import (
    OBJECT_DAMAGE,
    TABLE_DAMAGE,
    Load,
    damage_object,
    damage_tables,
    digests,
)
from tests.support.servers import databases


def restore(load, *overrides):
    with load.restoring(*overrides) as (env, target):
        return document_of(restore_baseline(env, target))


def assert_refused_untouched(load, message, *overrides):
    ids = load.table_ids()
    with pytest.raises(Refusal, match=message):
        restore(load, *overrides)
    assert load.table_ids() == ids
    assert not is_restoring(load.environment("run").attempt)


def assert_damaged_source_is_refused(load, kind):
    path = load.objects("settlement")[0]
    intact = path.read_bytes()
    try:
        path.unlink() if kind == "missing" else damage_object(path, kind)
        with pytest.raises(Refusal, match="Table settlement fails the check before import"):
            restore(load)
    finally:
        path.write_bytes(intact)


def assert_damage_is_caught_at_every_boundary(load):
    for boundary in Boundary:
        for table in TABLE_DAMAGE:
            with pytest.raises(Failure, match=f"Table {table} fails the check {boundary}:"):
                check(load, table, boundary)


@pytest.mark.parametrize("kind", [*OBJECT_DAMAGE, "missing"])
def test_a_damaged_source_is_refused_before_anything_is_dropped(prepared, kind):
    ids = prepared.table_ids()
    assert_damaged_source_is_refused(prepared, kind)
    assert (prepared.table_ids(), is_restoring(prepared.environment("run").attempt)) == (ids, False)


def test_an_edited_object_list_is_refused(prepared):
    path = prepared.root / "prepare/objects.jsonl"
    intact = path.read_bytes()
    try:
        path.write_bytes(b"".join(intact.splitlines(keepends=True)[:-1]))
        assert_refused_untouched(prepared, "not the file that prepare wrote")
    finally:
        path.write_bytes(intact)


def test_a_backup_that_was_never_taken_is_refused(prepared):
    overrides = ["baseline.pd=127.0.0.1:1", "baseline.storage_uri=s3://bucket/never"]
    assert_refused_untouched(prepared, "took no BR backup", *overrides)


@pytest.mark.full
def test_only_a_passing_digest_clears_the_restoring_mark(prepared, monkeypatch):
    attempt, really_restore = prepared.environment("run").attempt, reload.ReloadBaseline.restore

    def restore_badly(baseline, taken):
        assert is_restoring(attempt)
        evidence = really_restore(baseline, taken)
        damage_tables(prepared)
        return evidence

    with monkeypatch.context() as patch:
        patch.setattr(reload.ReloadBaseline, "restore", restore_badly)
        with pytest.raises(Failure) as raised:
            restore(prepared)
    named = {text.split()[1] for text in raised.value.problems if "check after restore" in text}
    assert (named, is_restoring(attempt)) == (set(TABLE_DAMAGE), True)
    assert_damage_is_caught_at_every_boundary(prepared)

    evidence = restore(prepared)

    assert (digests(evidence), is_restoring(attempt)) == (digests(prepared.receipt), False)
    assert [index["resumed"] for index in evidence["indexes"]] == [False] * 3


@pytest.mark.full
def test_a_kept_baseline_outlives_its_database(tmp_path, each_family, prepared):
    load = Load(tmp_path, each_family)
    attempt_id = load.passes("prepare")["attempt_id"]
    load.passes("cleanup", "--set", 'cleanup.drop=["database", "source", "sort_workspace"]')
    assert load.endpoint.database not in databases(each_family)

    assert digests(restore(load)) == digests(prepared.receipt)

    load.passes("cleanup")
    assert not (load.root / "data/source").exists()
    assert not [name for name in databases(each_family) if attempt_id in name]
    with pytest.raises(Refusal, match="dropped this attempt's baseline"):
        restore(load)


@pytest.fixture(scope="module")
def hashed(tmp_path_factory, sql_server):
    load = Load(tmp_path_factory.mktemp("hashed"), sql_server, prepare__layout_version=2)
    load.receipt = load.passes("prepare")
    return load


def check(load, table, boundary):
    with load.restoring() as (env, target):
        source = read_source(env.attempt, env.attempt.load())
        return check_tables(env, target, source, {table: boundary})[table]


@pytest.mark.full
def test_layout_2_hashes_the_columns_first_and_adds_up_stored_hashes_later(hashed, prepared):
    assert digests(hashed.receipt) == digests(prepared.receipt)
    first = hashed.receipt["tables"]["trade"]["target"]
    later = check(hashed, "trade", Boundary.RESTORE)
    assert first["methods"] == ["business_columns", "stored_hashes"]
    assert (later.methods, later.digest) == (["stored_hashes"], first["digest"])


def test_layout_2_catches_a_row_changed_with_its_stored_hash_left_alone(hashed):
    hashed.sql("UPDATE financial SET fi_assets = fi_assets + 1 LIMIT 1")
    for boundary in Boundary:
        with pytest.raises(Failure, match=f"financial fails the check {boundary}: "):
            check(hashed, "financial", boundary)
    with pytest.raises(Failure, match="financial fails the check after restore: the watermark"):
        check(hashed, "financial", Boundary.RESTORE)

    hashed.sql("UPDATE broker SET b_name = 'Other', row_watermark = row_watermark LIMIT 1")
    with pytest.raises(Failure, match="broker fails the check after import: its business columns"):
        check(hashed, "broker", Boundary.IMPORT)


def test_layout_2_catches_each_kind_of_damage_at_every_boundary(hashed):
    for kind in OBJECT_DAMAGE:
        assert_damaged_source_is_refused(hashed, kind)
    damage_tables(hashed)
    assert_damage_is_caught_at_every_boundary(hashed)
