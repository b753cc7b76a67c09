import json
import random
from contextlib import contextmanager
from itertools import pairwise
from unittest.mock import patch

import numpy as np
import pytest

from coordinator.audit.catalog import LOAD_CHECK_NAMES
from coordinator.audit.load import Sample, audit_load
from coordinator.audit.sample import RANGES, TRADES_IN_A_RANGE, coverage_of, sampled_spans
from coordinator.guard.judge import judge
from coordinator.load.table_check import Expected, Method, digest_tables
from shared.db.queries import query
from shared.world.catalog import TABLES
from shared.world.scale import LARGEST_SIZE
from shared.world.sizing import estimated_rows, plan_world
from shared.world.trades import loaded_trade_id
from tests.coordinator.audit.spoils import failures
from tests.coordinator.load.loads import Load
from tests.support.fleets import newest_run, settings
from tests.support.targets import target_at
from tests.support.worlds import (
    connect_to_load,
    generate_world,
    generated,
    load_csv,
    load_world,
)
from worker.generate import unit

WORLD = plan_world(40 * 2**20, seed=1)


def sample_for(world):
    return coverage_of("sample", world, estimated_rows(world))


def test_a_sample_has_a_fixed_size_both_ends_and_no_long_gap():
    chance = random.Random(1)
    for size in (WORLD.size, LARGEST_SIZE, *(int(2 ** chance.uniform(26, 50)) for _ in range(30))):
        world = plan_world(size, chance.randrange(2**63))
        coverage = sample_for(world)
        assert 0.96 < coverage.trades / (RANGES * TRADES_IN_A_RANGE) <= 1
        for table, sample in coverage.sampled.items():
            steps = [b - a for a, b in pairwise(sample.audited)]
            assert len(sample.audited) == RANGES
            assert 0 < min(steps) <= max(steps) <= 2 * sample.key_ranges / (RANGES - 2) + 1
            first, *_, last = sampled_spans(table, world, sample)
            assert first.keys.first is last.keys.stop is None


def test_the_seed_chooses_the_sample():
    one, again, other = (sample_for(plan_world(2**30, seed)) for seed in (1, 1, 2))
    assert one == again
    assert one.sampled["trade"].audited != other.sampled["trade"].audited


@pytest.mark.parametrize(("scope", "size"), [("sample", 30 * 2**20), ("full", 2**40)])
def test_a_small_world_and_a_full_audit_are_covered_whole(scope, size):
    world = plan_world(size, 1)
    coverage = coverage_of(scope, world, estimated_rows(world))
    assert (coverage.trades, coverage.sampled) == (world.loaded_trades, {})


@pytest.fixture(scope="module")
def endpoint(each_family):
    endpoint = each_family.new_database()
    load_world(endpoint, WORLD)
    return endpoint


def column(rows, name):
    return rows.cells[list(rows.table.columns).index(name)]


def a_rare_cent(rows):
    column(rows, "se_amt")[column(rows, "se_t_id") % 1000 == 0] += 1
    return rows


def no_history_for_the_last_trade(rows):
    return rows.where(column(rows, "th_t_id") != WORLD.last_loaded_trade_id)


def one_brokers_lots_open_twice(rows):
    """A tenth of the trades, in the middle of the world."""
    first, stop = (loaded_trade_id(WORLD.loaded_trades * tenth // 10) for tenth in (4, 5))
    lots = column(rows, "hh_h_t_id")
    column(rows, "hh_before_qty")[(first <= lots) & (lots < stop)] += 100
    return rows


def one_trade_outside_the_sample(rows):
    sample = sample_for(WORLD).sampled["trade"]
    skipped = min(set(range(sample.key_ranges)) - set(sample.audited))
    is_it = column(rows, "t_id") == loaded_trade_id(
        WORLD.loaded_trades * skipped // sample.key_ranges
    )
    for name in ("t_comm", "t_qty"):
        np.add(column(rows, name), is_it, out=column(rows, name))
    return rows


@contextmanager
def loaded_from_a_spoiled_generator(endpoint, folder, table, spoil):
    """Yields what that generator says of each table."""
    rows_of = unit.rows_of

    def spoiled_rows(*task):
        return (spoil(x) if x.table.name == table else x for x in rows_of(*task))

    def reload(folder, tables):
        with connect_to_load(endpoint) as connection:
            query(connection, f"TRUNCATE TABLE {table}")
            for receipt in tables[table].objects:
                load_csv(connection, TABLES[table], folder / receipt.key)

    with patch.object(unit, "rows_of", spoiled_rows):
        tables = generate_world(WORLD, folder)
    try:
        reload(folder, tables)
        yield tables
    finally:
        reload(*generated(WORLD, 1))


def audit_sample(endpoint, tables):
    rows = {name: table.rows for name, table in tables.items()}
    sampled = coverage_of("sample", WORLD, rows).sampled
    assert sampled.keys() == {"trade"}
    return audit_load(target_at(endpoint), WORLD, rows, sample=Sample(sampled, rows))


@pytest.mark.full
def test_a_sound_world_passes_every_check_on_a_sample(endpoint):
    results = audit_sample(endpoint, generated(WORLD, 1)[1])
    assert (failures(results), tuple(x.name for x in results)) == ({}, LOAD_CHECK_NAMES)


@pytest.mark.full
@pytest.mark.parametrize("each_family", ["mariadb"], indirect=True)
@pytest.mark.parametrize(
    ("table", "spoil", "checks"),
    [
        ("settlement", a_rare_cent, "settlement_amount cash_repeats_settlement"),
        ("trade_history", no_history_for_the_last_trade, "history_path history_ends_at_trade"),
        (
            "holding_history",
            one_brokers_lots_open_twice,
            "lot_changes_total_trade lot_history_totals_lot lot_has_history",
        ),
        ("trade", one_trade_outside_the_sample, "broker_commission position_totals_trades"),
    ],
)
def test_a_sample_catches_a_spoiled_generator_whose_digests_match(
    endpoint, tmp_path, table, spoil, checks
):
    with loaded_from_a_spoiled_generator(endpoint, tmp_path, table, spoil) as tables:
        digests, expected = [], Expected(table, tables[table].digest, 0, (Method.COLUMNS,))
        digest_tables(target_at(endpoint), WORLD, [expected], 1, lambda _: None, digests.append)
        assert [each.difference() for each in digests] == [None]
        assert failures(audit_sample(endpoint, tables)).keys() == set(checks.split())


@pytest.mark.full
def test_a_sample_fails_if_it_meets_fewer_trades_than_it_would_claim(endpoint):
    move = "UPDATE trade SET t_id = %s WHERE t_id = %s"
    sample = sample_for(WORLD).sampled["trade"]
    skipped = min(set(range(sample.key_ranges)) - set(sample.audited))
    start = WORLD.loaded_trades * skipped // sample.key_ranges
    ids = [*map(loaded_trade_id, range(start, start + 200))]
    unused = min(set(range(ids[0], ids[-1])) - set(ids))
    with connect_to_load(endpoint) as connection:
        query(connection, move, [unused, loaded_trade_id(0)])
        try:
            found = failures(audit_sample(endpoint, generated(WORLD, 1)[1]))
        finally:
            query(connection, move, [loaded_trade_id(0), unused])
    assert f"rows_in_the_sample={sample_for(WORLD).trades - 1}" in found["row_counts"]


@pytest.mark.full
def test_the_evidence_says_what_the_last_prepare_covered(tmp_path, mariadb):
    load = Load(tmp_path, mariadb, size=WORLD.size, prepare__audit="full")
    load.kill_prepare_at("audit")
    ended = load.run("prepare", "--json", *settings(prepare__audit="sample"))
    coverage = json.loads(ended.stdout)["audit_coverage"]
    assert coverage["sampled"]["trade"]["audited"] == sample_for(WORLD).sampled["trade"].audited
    said = f"a sample with {coverage['trades']:,} of {WORLD.loaded_trades:,} trades"
    assert said in ended.stderr
    assert "pressure.audit=full" in load.refuses("prepare", *settings(prepare__audit="full"))

    load.passes("run", *settings(pressure__warmup=0, pressure__duration=1, pressure__concurrency=2))
    assert judge(load.root).valid
    assert said in (newest_run(load) / "report.html").read_text()
    document = load.tool("results", "report", newest_run(load), "-o", "document.html")
    assert document.returncode == 0, document.stderr
    assert said in (load.folder / "document.html").read_text()
