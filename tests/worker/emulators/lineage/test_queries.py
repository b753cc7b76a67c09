from collections import Counter

from shared.workload.deck import STANDARD_MIX, Mix
from shared.workload.queries import Input, Query, Source
from shared.workload.transaction_types import Declaration
from shared.world import customers
from tests.shared.workload.support import plan_for
from tests.support.worlds import small_world
from tests.worker.emulators.lineage.support import consume, of
from worker.emulators.lineage import Lineage

MIX = Mix(STANDARD_MIX.weights | {"mine": 110})


def lineage_of(profile, *inputs):
    world, query = small_world(), Query((), inputs)
    plan = plan_for(profile, world)
    types = [Declaration("aside", query=query), Declaration("mine", 110, query=query)]
    return Lineage(world, plan, MIX, types), plan


def test_a_querys_cards_are_dealt_with_the_others_and_follow_the_profile():
    sources = Source.ACCOUNT, Source.CUSTOMER, Source.BROKER
    others = Input(Source.INT, -1, 1), Input(Source.CHOICE, choices=("a", "b"))
    lineage, plan = lineage_of("hot-account", *map(Input, sources), *others)
    drawn = consume(lineage, range(10_000))
    assert Counter(kind for kind, _ in drawn) == {x: 10 * n for x, n in MIX.weights.items()}
    assert lineage.observed().by_type["mine"] == 1100
    assert consume(lineage, range(5000, 6000)) == drawn[5000:6000]
    aside = [lineage.query_values("aside", 7, number, 0.0) for number in range(1100)]
    for values in (of("mine", drawn), aside):
        assert 0.75 < sum(x[0] in plan.hot_set for x in values) / len(values) < 0.85
        assert all(x[1:3] == [customers.owner_of(x[0]), customers.broker_of(x[0])] for x in values)
        assert len({tuple(x[3:]) for x in values}) == 6


def test_a_symbol_follows_a_hot_set_of_securities():
    for inputs in ([Source.SYMBOL], [Source.SYMBOL, Source.ACCOUNT]):
        lineage, plan = lineage_of("hot-symbol", *map(Input, inputs))
        symbols = [values[0] for values in of("mine", consume(lineage, range(10_000)))]
        assert 0.75 < sum(lineage.security_of(x) in plan.hot_set for x in symbols) / 1100 < 0.85
