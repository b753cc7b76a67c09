"""Which ranges a sampled audit reads. They follow from the world and its row counts alone."""

from collections.abc import Mapping
from hashlib import sha256
from itertools import pairwise

from coordinator.audit.catalog import REFERENCE_WALKS
from coordinator.audit.scope import Span
from coordinator.audit.trades import ORPHANS
from coordinator.evidence.load import AuditCoverage, TableSample
from coordinator.scenario.model import LoadAudit
from shared.world.catalog import TABLES
from shared.world.key_ranges import key_range, keys_in_range, range_count
from shared.world.scale import World

RANGES = 25
TRADES_IN_A_RANGE = 2_000
OTHER_ROWS_IN_A_RANGE = 10_000  # Such a row needs only a lookup for each of its references.


def coverage_of(scope: LoadAudit, world: World, rows: Mapping[str, int]) -> AuditCoverage:
    """`rows` is what the generator wrote."""
    wanted = {"trade": -(-world.loaded_trades // TRADES_IN_A_RANGE)}
    wanted |= {table: -(-rows[table] // OTHER_ROWS_IN_A_RANGE) for table in REFERENCE_WALKS}
    counts = {table: range_count(TABLES[table], world, count) for table, count in wanted.items()}
    sampled = {
        table: TableSample(count, _chosen(world.seed, table, count))
        for table, count in counts.items()
        if scope == "sample" and count > RANGES
    }
    return AuditCoverage(scope, trades_covered(world, sampled), sampled)


def _chosen(seed: int, table: str, count: int) -> list[int]:
    """The first, the last, and one from each equal stretch between, so that no gap is long."""
    stretches = RANGES - 2
    ends = [1 + (count - 2) * number // stretches for number in range(stretches + 1)]

    def pick(first: int, stop: int) -> int:
        drawn = int.from_bytes(sha256(f"{seed} {table} {first}".encode()).digest())
        return first + drawn % (stop - first)

    return [0, *(pick(first, stop) for first, stop in pairwise(ends)), count - 1]


def trades_covered(world: World, sampled: Mapping[str, TableSample]) -> int:
    if not (sample := sampled.get("trade")):
        return world.loaded_trades
    count = sample.key_ranges
    return sum(len(keys_in_range(TABLES["trade"], world, count, x)) for x in sample.audited)


def sample_of(table: str, sampled: Mapping[str, TableSample]) -> TableSample | None:
    return sampled.get("trade" if table in ("holding", *ORPHANS) else table)


def sampled_spans(table: str, world: World, sample: TableSample) -> list[Span]:
    return [Span(key_range(TABLES[table], world, sample.key_ranges, x)) for x in sample.audited]
