import csv
from collections import Counter, defaultdict
from hashlib import sha256

import numpy as np
import pytest
from attrs import evolve

from coordinator.attempt.planner import plan_generation
from shared.db.digest import Digest
from shared.object_store import StoreSpec
from shared.protocol.generation import GenerationTask, GenerationUnit, Subject
from shared.protocol.leases import LeaseLost
from shared.world.catalog import TABLES
from shared.world.scale import World
from shared.world.sizing import plan_world
from shared.world.trades import TRADE_TYPES
from tests.support.digests import digest_of_lines
from tests.support.worlds import generate_world, generated, small_world
from worker.generate import hashing
from worker.generate.encoder import Encoder
from worker.generate.unit import generate, rows_of

M, G = 2**20, 2**30


def digests(tables):
    return {name: table.digest for name, table in tables.items()}


def measure(world, unit):
    """The bytes and digest of each of a unit's tables, whose CSV is thrown away."""
    encoder, sizes, totals = Encoder(1), Counter(), defaultdict(Digest)
    for rows in rows_of(world, unit):
        for chunk in encoder.chunks(rows):
            sizes[rows.table.name] += len(chunk.data)
            totals[rows.table.name] += chunk.digest
    return sizes, totals


def test_objects_hold_what_their_receipts_and_the_plan_say():
    folder, tables = generated(small_world(), 1)
    plan = plan_generation(small_world(), 2**29, 1)
    assert [name for name, table in tables.items() if not table.rows] == ["trade_request"]
    for name, table in tables.items():
        lines = []
        for receipt in table.objects:
            data = (folder / receipt.key).read_bytes()
            assert (sha256(data).hexdigest(), data.count(b"\n")) == (receipt.sha256, receipt.rows)
            lines += data.splitlines()
        assert digest_of_lines(lines) == table.digest
        planned = plan.tables[name]
        assert table.rows == pytest.approx(planned.rows, rel=0 if planned.rows_are_exact else 0.05)
        assert table.bytes == pytest.approx(planned.bytes, rel=0.08), name
        assert len(table.objects) == planned.objects


def test_objects_roll_at_a_row_and_their_size_changes_no_row(tmp_path):
    target = 200_000
    tables = generate_world(small_world(), tmp_path, object_target_bytes=target)
    assert digests(tables) == digests(generated(small_world(), 1)[1])
    assert len(tables["trade"].objects) == 5
    for table in tables.values():
        for receipt in table.objects:
            lines = (tmp_path / receipt.key).read_bytes().splitlines(keepends=True)
            assert lines[-1].endswith(b"\n")
            assert receipt.bytes - len(lines[-1]) < target


@pytest.mark.parametrize(
    ("subject", "first", "cut", "stop"),
    [
        (Subject.TRADING, 8, 9, 11),
        (Subject.NEWS, 497, 498, 507),
        (Subject.MARKET_HISTORY, 1, 8, 40),
        (Subject.CUSTOMERS, 9, 10, 11),
        (Subject.COMPANIES, 0, 1, 2),
    ],
)
def test_how_slices_are_allocated_and_ordered_changes_no_row(subject, first, cut, stop):
    world = World(5, 10 * M, load_units=3, trade_days=0.5, trial=True)
    later, earlier, whole = (
        measure(world, GenerationUnit(0, subject, *span))[1]
        for span in ((cut, stop), (first, cut), (first, stop))
    )
    assert whole == {name: earlier[name] + later[name] for name in whole}


def test_another_seed_gives_other_rows(tmp_path):
    ours, theirs = generated(small_world(), 1)[1], generate_world(small_world(-2), tmp_path)
    assert {name for name in TABLES if ours[name].digest == theirs[name].digest} == {
        *("charge", "commission_rate", "exchange", "industry", "sector", "status_type", "taxrate"),
        *("trade_type", "zip_code", "trade_request", "last_trade", "news_xref", "watch_list"),
    }


@pytest.mark.full
def test_trading_is_long_only_in_key_order_and_meets_the_floor(tmp_path):
    world = World(1, 10 * M, load_units=1, trade_days=5.0, trial=True)
    for days, reserve in ((5.0, 800), (30.0, 0)):
        world = evolve(world, trade_days=days)
        task = GenerationTask(
            world, GenerationUnit(0, Subject.TRADING, 0, 1), G, 1, StoreSpec(str(tmp_path))
        )
        result = generate(task, lambda _: None)
        with (tmp_path / result.tables["trade"].objects[0].key).open() as file:
            trades = list(csv.reader(file))
        assert [t[0] for t in trades] == sorted(t[0] for t in trades)
        assert min(Counter(t[8] for t in trades).values()) >= world.account_trade_floor > 4 * days
        sells, shares, left = {t.id for t in TRADE_TYPES if t.is_sell}, Counter(), []
        for trade in sorted(trades, key=lambda t: t[1]):
            pair, sold = (trade[8], trade[5]), trade[3] in sells
            shares[pair] += -int(trade[6]) if sold else int(trade[6])
            left += [shares[pair]] * sold
        assert min(left) == reserve


def test_hashlib_stands_in_for_openssl(monkeypatch):
    lines = [bytes([length]) * length for length in range(200)]
    buffer = np.frombuffer(b"".join(line + b"gap\n" for line in lines) + bytes(128), np.uint8)
    ends = np.cumsum([len(line) + 4 for line in lines])
    expected = b"".join(sha256(line).digest() for line in lines)
    assert hashing.hash_lines(buffer, ends, 3).astype(">u4").tobytes() == expected
    monkeypatch.setattr(hashing, "block_function", lambda: None)
    assert hashing.hash_lines(buffer, ends, 3).astype(">u4").tobytes() == expected


def test_a_lost_lease_leaves_nothing_behind(tmp_path):
    def advance(_):
        if len([path for path in tmp_path.rglob("*") if path.is_file()]) > 3:
            raise LeaseLost

    unit = GenerationUnit(0, Subject.TRADING, 0, 10)
    with pytest.raises(LeaseLost):
        generate(GenerationTask(small_world(), unit, G, 1, StoreSpec(str(tmp_path))), advance)
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


@pytest.mark.parametrize(
    ("size", "seed"),
    [
        (10 * M, 3),
        (13 * M, 4),
        (40 * M, 5),
        *(pytest.param(size * M, size, marks=pytest.mark.full) for size in (100, 850, 2048)),
    ],
)
def test_the_csv_comes_to_the_size_and_at_most_five_percent_more(size, seed):
    plan = plan_generation(plan_world(size, seed), 2**29, 1)
    total = sum(measure(plan.world, plan.unit(n))[0].total() for n in range(plan.unit_count))
    assert size <= total <= size * 1.05


@pytest.mark.full
def test_the_last_slice_of_a_100t_world_is_as_large_as_planned():
    plan = plan_generation(plan_world(100 * 2**40, 1), 1, 1)
    unit = plan.unit(plan.world.brokers - 1)
    sizes, totals = measure(plan.world, unit)
    planned = plan.tables["trade"].rows / plan.world.brokers
    assert sizes.total() / totals["trade"].count == pytest.approx(
        unit.estimated_bytes / planned, rel=0.015
    )
