"""The keys by which a scenario departs from the standard workload."""

import pytest

from coordinator.analysis.verdict.formal import obstacles
from coordinator.analysis.verdict.rules import required_qps
from coordinator.scenario.entries import read_options
from coordinator.scenario.record import bound_values, public_form, require_bound
from coordinator.stages.overrides import Overrides
from shared.base.errors import Refusal
from shared.workload.deck import READ_ONLY_MIX, STANDARD_MIX
from shared.world.sizing import plan_world

SIZE = 'size = "1G"\n'
COMPARE = f'{SIZE}pressure.mode = "compare"\n'
PRIMARY = "target.url=mysql://u@db1/tipoc"


def weights(pressure):
    return {kind: n for kind, n in pressure.declared_mix.weights.items() if n}


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["pressure.mix={trade_order = 0}"], "Every weight of pressure.mix is 0"),
        (["pressure.mix={}"], "Every weight of pressure.mix is 0"),
        (["pressure.mix.trade_order=0"], "Every weight of pressure.mix is 0"),
        (["pressure.mix={trade_order = -1}"], "For trade_order: Give a value from 0 to 10000"),
        (["pressure.mix.trade_order=-1"], "Give a value from 0 to 10000"),
        (["pressure.mix={trade_order = 0.5}"], "Give a whole number"),
        (["pressure.mix={trade_ordr = 1}"], "trade_ordr has no place here"),
        (["pressure.mix.trade_ordr=1"], "Did you mean trade_order?"),
        (["pressure.mix={trade_result = 1}"], "The market sends Trade-Result"),
        (["pressure.mix.market_feed=1"], "The market sends Market-Feed"),
        (["pressure.mix=reads"], '"standard", "read-only", or a table'),
        (["pressure.mix=read-only", "pressure.workload_profile=hot-trade-status"], "recent orders"),
        (["pressure.mix=read-only", "pressure.presplit=true"], "this mix makes none"),
        (["pressure.mix={trade_update = 1}", "pressure.presplit=true"], "this mix makes none"),
        (["pressure.think_time=1s", "pressure.rate=5"], "and so does a think time"),
        (["pressure.think_time=1", "pressure.mode=ceiling", "pressure.search=rate"], "think time"),
        (['schema.table_options={trades = "x"}'], "The nearest is trade."),
        (["schema.table_options=1"], "Give SQL as text"),
        (['schema.after_load=[""]'], "It is empty"),
        (["schema.after_load=[DROP INDEX i ON trade]"], "Put each statement in quotes"),
        (["target.read_url=mysql://u@db2/tipoc"], "The private MariaDB has no replica"),
        ([PRIMARY, "target.read_url=mysql://u@db2/other"], "End each URL with /tipoc"),
        ([PRIMARY, 'target.read_url=["mysql://u@h/tipoc", "mysql://v@h/tipoc"]'], "given twice"),
    ],
)
def test_a_mistake_is_refused_with_its_cause(problems, options, said):
    [problem] = problems(SIZE, *options)
    assert said in problem


def test_a_mix_is_a_name_or_a_table_to_which_rows_add(read):
    def mix(text, *options):
        return read(SIZE + text, *options).scenario.pressure

    assert mix("").declared_mix == STANDARD_MIX
    assert mix('pressure.mix = "Read_Only"').declared_mix == READ_ONLY_MIX
    assert weights(mix("pressure.mix = {Trade-Order = 2}")) == {"trade_order": 2}
    assert weights(mix("", "pressure.mix.trade_order=1")) == {"trade_order": 1}
    more = mix('pressure.mix = "read-only"', "pressure.mix.trade_update=20")
    assert weights(more).keys() == set(STANDARD_MIX.weights) - {"trade_order"}


def test_each_side_has_its_own_mix_and_statements(read, problems):
    text = f'{COMPARE}pressure.mix = {{trade_status = 3}}\nschema.after_load = "SET @a=1, @b=2"\n'
    side_b = "compare.b.pressure.mix.trade_order=1", "compare.b.schema.after_load=SET @c=3"
    scenario = read(text, *side_b).scenario
    a, b = scenario.compare.a, scenario.compare.b
    assert weights(a.pressure) == {"trade_status": 3}
    assert weights(b.pressure) == {"trade_status": 3, "trade_order": 1}
    statements = [each.schema.after_load for each in (scenario, a, b)]
    assert statements == [("SET @a=1, @b=2",), (), ("SET @c=3",)]
    assert 'compare.restore to "each"' in problems(text, *side_b, "compare.restore=once")[0]
    assert "same for both sides" in problems(text, "compare.b.schema.table_options=x")[0]
    assert "Every weight" in problems(text, "compare.b.pressure.mix={}")[0]


def test_table_options_are_bound_even_in_an_attempt_that_knew_none(read):
    trade, broker = 'trade = "ENGINE=Aria"', 'broker = "CHECKSUM=1"'
    scenario = read(f"{SIZE}schema.table_options = {{{trade}, {broker}}}").scenario
    reordered = read(f"{SIZE}schema.table_options = {{{broker}, {trade}}}").scenario
    require_bound(reordered, bound_values(scenario))
    earlier = bound_values(read(SIZE).scenario)
    del earlier["schema.table_options"]
    require_bound(read(SIZE).scenario, earlier)
    with pytest.raises(Refusal, match=r"schema\.table_options was not set at init"):
        require_bound(scenario, earlier)


def test_a_replicas_password_is_not_stored(read):
    options = [PRIMARY, "target.read_url=mysql://u:s3cr3t-word@db2/tipoc"]
    scenario = read(SIZE, *options).scenario
    assert public_form(scenario).target.read_url == ("mysql://u@db2/tipoc",)
    assert "s3cr3t" not in f"{scenario} {Overrides.of(read_options(options))}"


@pytest.mark.parametrize(
    "option",
    [
        "pressure.mix=read-only",
        "pressure.think_time=1",
        "pressure.index_hints=false",
        "schema.table_options=ROW_FORMAT=COMPRESSED",
        "schema.after_load=ANALYZE TABLE trade",
        "target.read_url=mysql://u@db2/tipoc",
    ],
)
def test_each_departure_rules_out_a_formal_pass(read, option):
    usual, departing = (read(SIZE, PRIMARY, *more).scenario for more in ([], [option]))
    assert len(obstacles(departing, None)) == len(obstacles(usual, None)) + 1


def test_the_formal_minimum_is_not_asked_of_idle_customers(read):
    world = plan_world(50 * 2**30, 1)
    assert required_qps(read(SIZE).scenario.pressure, world) == 10_000
    assert required_qps(read(SIZE, "pressure.think_time=1").scenario.pressure, world) == 0
