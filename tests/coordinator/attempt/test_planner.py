from itertools import groupby, pairwise

import pytest

from coordinator.attempt.planner import plan_generation
from shared.base.errors import Refusal
from shared.protocol.generation import Subject
from shared.world.catalog import TABLES
from shared.world.sizing import plan_world

M, G, T = 2**20, 2**30, 2**40


@pytest.mark.parametrize(
    ("size", "load_units", "days"),
    [(G, 1, 37), (3 * G, 3, 37), (50 * G, 7, 300), (100 * T, 14_467, 300)],
)
def test_size_alone_fixes_the_scale(size, load_units, days):
    world = plan_world(size, 1)
    assert (world.load_units, world.trial) == (load_units, False)
    assert world.trade_days == pytest.approx(days, rel=0.05)
    assert (world.market_days, world.news_bytes) == (1305, 100_000)


def test_a_trial_shrinks_history_and_news_but_leaves_every_range_usable():
    half, least = plan_world(512 * M, 1), plan_world(10 * M, 1)
    assert (half.trial, half.market_days, half.news_bytes) == (True, 655, 50_000)
    assert least.market_days >= 30
    assert 0 < least.by_account_start_limit_ms < least.trading_ms


@pytest.mark.parametrize("size", [10 * M - 1, 1024 * T + 1])
def test_a_size_out_of_range_is_refused(size):
    with pytest.raises(Refusal, match="Set size between"):
        plan_world(size, 1)


@pytest.mark.parametrize("size", [10 * M, G, 38 * G, 41 * G, 2 * T])
@pytest.mark.parametrize("target", [1000, 64 * M, 2 * G])
def test_units_cover_each_subject_once(size, target):
    plan = plan_generation(plan_world(size, 1), target if size < T else 2 * G, 1)
    units = [plan.unit(n) for n in range(plan.unit_count)]
    by_subject = {subject: list(group) for subject, group in groupby(units, lambda u: u.subject)}
    assert list(by_subject) == list(Subject)
    assert by_subject[Subject.TRADING][-1].stop == plan.world.brokers
    for group in by_subject.values():
        assert group[0].first == 0
        assert all(a.first < a.stop == b.first for a, b in pairwise(group))
    assert sum(unit.estimated_bytes for unit in units) == pytest.approx(plan.bytes, rel=1e-4)


def test_trade_objects_at_50g_average_over_half_the_target():
    plan = plan_generation(plan_world(50 * G, 1), 512 * M, 1)
    assert 256 * M < plan.tables["trade"].bytes / plan.tables["trade"].objects <= 512 * M
    assert plan.enough_for_parallel_import(8)
    assert not plan.enough_for_parallel_import(64)


def test_the_largest_plan_reaches_its_last_unit_directly():
    plan = plan_generation(plan_world(1024 * T, 1), M, 2)
    assert plan.unit(plan.unit_count - 1).subject is Subject.REFERENCE
    assert len(plan.tables) == 33
    assert [name for name, table in plan.tables.items() if not table.objects] == ["trade_request"]


def test_exactly_three_indexes_come_late():
    late = {index.name for table in TABLES.values() for index in table.late_indexes}
    assert late == {"i_dm_s_symb_date", "i_t_s_symb_dts", "i_holding_ca_symb_dts"}
