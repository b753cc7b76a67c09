import pytest
from attrs import evolve

from coordinator.load import source
from coordinator.scenario.model import BaselineSettings, CleanupSettings, Scenario, StoreSettings
from coordinator.targets.locations import (
    locations,
    plan_removals,
    preflight_stores,
    record_locations,
    source_store,
)
from shared.object_store import StoreSpec, open_store
from shared.protocol.generation import SourceObject
from tests.shared.object_store.support import put
from tests.support.cli import stage_environment
from tests.support.s3 import FlakyProxy

LOCAL = Scenario("trial", 10 * 2**20)


@pytest.fixture
def on_s3(moto_s3, with_keys_of):
    with_keys_of(moto_s3)
    uri = f"s3://{moto_s3.new_bucket()}/base"
    return evolve(LOCAL, object_store=StoreSettings(uri, moto_s3.endpoint))


def fill(env):
    record_locations(env.scenario, env.attempt)
    for location in locations(env.scenario, env.attempt):
        store = open_store(location.store)
        put(store, "trade/a.csv", b"1\n")
        store.create("trade/open.csv", 1)


def test_cleanup_removes_this_attempts_objects_and_nothing_beside_them(tmp_path, moto_s3, on_s3):
    base = open_store(moto_s3.spec(on_s3.object_store.uri))
    bucket = base.spec.bucket
    with (
        stage_environment(tmp_path / "ours", on_s3) as ours,
        stage_environment(tmp_path / "theirs", on_s3) as theirs,
    ):
        fill(theirs)
        for key in ("notes.txt", f"tipoc-{ours.attempt.id}/source-copy/a.csv"):
            put(base, key, b"mine")
        before = moto_s3.keys(bucket), moto_s3.open_uploads(bucket)
        fill(ours)
        moved = BaselineSettings(storage_uri=f"s3://{bucket}/new")
        later = evolve(ours, scenario=evolve(on_s3, baseline=moved))

        stores = [
            open_store(location.store)
            for location in plan_removals(later.scenario, later.attempt).remove
        ]
        assert sum(store.delete().objects for store in stores) == 3

    assert (moto_s3.keys(bucket), moto_s3.open_uploads(bucket)) == before


@pytest.mark.parametrize(
    ("kind", "drop", "removed"),
    [
        ("reload", ("source",), []),
        ("reload", ("source", "baseline"), ["source"]),
        ("reload", ("baseline",), []),
        ("br", ("source",), ["source"]),
    ],
)
def test_keeping_a_reload_baseline_keeps_the_source(tmp_path, kind, drop, removed):
    scenario = evolve(LOCAL, baseline=BaselineSettings(kind), cleanup=CleanupSettings(drop))
    with stage_environment(tmp_path, scenario) as env:
        removals = plan_removals(env.scenario, env.attempt)
    assert [location.kind for location in removals.remove] == removed
    assert bool(removals.kept) == ("source" in drop and not removed)


@pytest.mark.parametrize(("refused", "action"), [("PUT", "upload"), ("GET", "list"), (None, None)])
def test_preflight_tries_the_store(tmp_path, moto_s3, on_s3, refused, action):
    with FlakyProxy(moto_s3, lambda method, *_: "400" if method == refused else None) as proxy:
        store = evolve(on_s3.object_store, endpoint=proxy.endpoint)
        with stage_environment(tmp_path, evolve(on_s3, object_store=store)) as env:
            problems = preflight_stores(env.scenario, env.attempt)
            bucket = source_store(env.scenario, env.attempt).bucket
    assert [f"could not {action}" in problem for problem in problems] == [True] * bool(refused)
    assert moto_s3.open_uploads(bucket) == []
    assert refused == "GET" or moto_s3.keys(bucket) == []


def test_a_long_object_list_stands_only_in_the_side_file():
    objects = [SourceObject(f"trade/{n}.csv", 2, "ab", 1) for n in range(1001)]
    short, long = (
        source.table_evidence(source.Content(objects=objects[:count]), StoreSpec("s3://b/p"))
        for count in (1000, 1001)
    )
    assert len(short.objects) == 1000
    assert (long.objects, long.object_count, long.bytes) == (None, 1001, 2002)
