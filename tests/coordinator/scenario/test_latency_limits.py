import pytest

from coordinator.analysis.verdict.latency_limits import limits_of
from coordinator.scenario.derived import most_sessions, sessions_asked

SIZE = 'size = "1G"\n'
BY_RATE = SIZE + 'pressure = {mode = "ceiling", search = "rate", concurrency = 32}'


def test_a_limit_is_one_duration_or_a_table_to_which_set_may_add(read):
    text = SIZE + 'pressure = {max_p90 = "1s", max_p99 = {Trade-Order = "150ms", all = 2}}'
    reading = read(text, "pressure.max_p90.trade_status=5ms")
    assert reading.scenario.pressure.max_p99 == {"trade_order": 0.15, "all": 2}
    assert reading.scenario.pressure.max_p90 == {"all": 1, "trade_status": 0.005}
    assert reading.warnings == []


@pytest.mark.parametrize(
    ("option", "said"),
    [
        ('pressure.max_p99={trade_ordr = "1s"}', "A limit is for one of: all, broker_volume"),
        ("pressure.max_p99.trade_cleanup=1s", "A limit is for one of"),
        ('pressure.max_p90={all = "soon"}', "For all: Write seconds"),
        ("pressure.max_p99=tpc-e", "Give this to pressure.max_p90"),
        ("pressure.max_p90=tpc-c", 'write "tpc-e"'),
        ("pressure.max_p90={all = 1, ALL = 2}", "all is given twice"),
        ("pressure.steps=1,2", "this search chooses rates"),
    ],
)
def test_a_mistake_is_named(problems, option, said):
    [problem] = problems(BY_RATE, option)
    assert said in problem


def test_a_search_by_rate_keeps_its_sessions(read):
    reading = read(BY_RATE)
    assert reading.warnings == []
    assert sessions_asked(reading.scenario) == most_sessions(reading.scenario) == 32
    assert "pressure.search is rate" in read(BY_RATE, "pressure.max_concurrency=9").warnings[0]


@pytest.mark.parametrize(
    ("mix", "kind"),
    [
        ('"read-only"', "trade_order"),
        ('"read-only"', "data_maintenance"),
        ("{trade_update = 1}", "trade_result"),
        ("{trade_update = 1}", "market_feed"),
        ("{trade_order = 1}", "trade_status"),
    ],
)
def test_a_limit_on_a_type_that_the_mix_lacks_is_refused(problems, read, mix, kind):
    limit = f"pressure.max_p90.{kind}=1s"
    [problem] = problems(SIZE, f"pressure.mix={mix}", limit)
    assert f"This mix has no {kind}" in problem
    assert read(SIZE, limit).warnings == []


def p90_limits(read, *settings):
    limits = limits_of(read(SIZE, *settings).scenario.pressure)
    return {each.transaction: each.ms / 1000 for each in limits if each.percentile == "p90"}


@pytest.mark.parametrize("word", ["tpc-e", "TPC-E", "tpce"])
def test_tpc_e_gives_the_specifications_limits(read, word):
    limits = p90_limits(read, f"pressure.max_p90={word}")
    quick = {"trade_status": 1, "trade_order": 2, "trade_result": 2, "market_feed": 2}
    assert (len(limits), limits) == (10, dict.fromkeys(limits, 3) | quick)


def test_tpc_es_limits_follow_the_mix_and_take_exceptions(read):
    read_only = p90_limits(read, "pressure.max_p90=tpc-e", "pressure.mix=read-only")
    assert ("trade_status" in read_only, "trade_result" in read_only) == (True, False)
    tighter = p90_limits(read, "pressure.max_p90=tpc-e", "pressure.max_p90.trade_order=50ms")
    assert (tighter["trade_order"], tighter["trade_result"]) == (0.05, 2)
