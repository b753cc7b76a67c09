"""The server's count of statements against the driver's."""

import pytest
from attrs import evolve

from coordinator.analysis.verdict.cautions import differing_counts
from tests.support.receipts import window


@pytest.mark.parametrize(("by_server", "warns"), [(27_682, False), (29_000, True), (25_000, True)])
def test_only_work_under_way_at_the_end_excuses_a_difference(by_server, warns):
    kept = window()
    speed = evolve(
        kept.throughput, executed_statement_count=27_079, server_statement_count=by_server
    )
    workers = [evolve(kept.workers[0], customer_sessions=16, market_sessions=8)]
    assert bool([*differing_counts(evolve(kept, throughput=speed, workers=workers))]) is warns
