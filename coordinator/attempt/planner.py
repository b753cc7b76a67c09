"""Cuts a world into generation units, and says what they will come to. It lists none of them."""

from math import ceil

from attrs import frozen

from coordinator.evidence.manifest import TablePlan
from shared.protocol.generation import TABLES_OF, GenerationUnit, Subject
from shared.world import sizing
from shared.world.catalog import HASH_FIELD_BYTES, HASHED_LAYOUT, TABLES
from shared.world.scale import World
from shared.world.securities import EXCHANGE_COUNT

MOST_OBJECTS = 20_000_000  # The coordinator keeps each one's receipt in memory.
_FEWEST_UNITS = 32  # To share among workers, where the slices are small enough.
_SMALLEST_UNIT_BYTES = 4 * 2**20  # Below this, more objects cost more than sharing gains.
_FILL = 0.97  # An estimate that is a little low should not leave a tiny second object.


@frozen
class _Cut:
    """One subject's slices, dealt as evenly as they can be into units."""

    subject: Subject
    slices: int
    units: int
    slice_bytes: dict[str, float]

    def unit(self, position: int, number: int) -> GenerationUnit:
        first, stop = (n * self.slices // self.units for n in (position, position + 1))
        estimate = round((stop - first) * sum(self.slice_bytes.values()))
        return GenerationUnit(number, self.subject, first, stop, estimate)

    def objects(self, table: str, target_bytes: int, row_bytes: float) -> int:
        slices, longer_units = divmod(self.slices, self.units)
        object_bytes = ceil(target_bytes / row_bytes) * row_bytes
        return sum(
            units * ceil(length * self.slice_bytes[table] / object_bytes)
            for length, units in ((slices, self.units - longer_units), (slices + 1, longer_units))
        )


@frozen
class GenerationPlan:
    world: World
    object_target_bytes: int
    layout: int
    tables: dict[str, TablePlan]
    _cuts: tuple[_Cut, ...]

    @property
    def unit_count(self) -> int:
        return sum(cut.units for cut in self._cuts)

    @property
    def bytes(self) -> int:
        return sum(table.bytes for table in self.tables.values())

    @property
    def object_count(self) -> int:
        return sum(table.objects for table in self.tables.values())

    def unit(self, number: int) -> GenerationUnit:
        """The long units come first, so that workers finish together on the short ones."""
        position = number
        for cut in self._cuts:
            if 0 <= position < cut.units:
                return cut.unit(position, number)
            position -= cut.units
        raise IndexError(f"the plan has no unit {number}")

    def enough_for_parallel_import(self, import_threads: int) -> bool:
        """An import reads one object a thread, and the largest table takes the longest."""
        largest = max(self.tables.values(), key=lambda table: table.bytes)
        return largest.objects >= import_threads


def _cut(subject: Subject, world: World, target_bytes: int, table_bytes: dict[str, int]) -> _Cut:
    slices, addresses = {
        Subject.TRADING: (world.brokers, 0),
        Subject.NEWS: (world.companies, 0),
        Subject.MARKET_HISTORY: (world.market_days * world.load_units, 0),
        Subject.CUSTOMERS: (world.brokers, world.customers),
        Subject.COMPANIES: (world.load_units, world.companies),
        Subject.REFERENCE: (1, EXCHANGE_COUNT),
    }[subject]
    shares = {"address": addresses / sizing.exact_rows(world)["address"]}
    slice_bytes = {
        table: table_bytes[table] * shares.get(table, 1) / slices for table in TABLES_OF[subject]
    }
    to_fill_an_object = target_bytes * _FILL / max(slice_bytes.values())
    fair_share = max(world.size / _FEWEST_UNITS, _SMALLEST_UNIT_BYTES) / sum(slice_bytes.values())
    smallest = _SMALLEST_UNIT_BYTES / sum(slice_bytes.values())
    slices_per_unit = max(1, int(min(max(to_fill_an_object, smallest), fair_share)))
    return _Cut(subject, slices, ceil(slices / slices_per_unit), slice_bytes)


def plan_generation(world: World, object_target_bytes: int, layout: int) -> GenerationPlan:
    rows, exact = sizing.estimated_rows(world), sizing.exact_rows(world)
    hash_bytes = HASH_FIELD_BYTES if layout == HASHED_LAYOUT else 0
    table_bytes = {
        table: business_bytes + rows[table] * hash_bytes
        for table, business_bytes in sizing.estimated_bytes(world).items()
    }
    cuts = tuple(_cut(subject, world, object_target_bytes, table_bytes) for subject in Subject)

    def plan_table(table: str) -> TablePlan:
        objects = sum(
            cut.objects(table, object_target_bytes, table_bytes[table] / rows[table])
            for cut in cuts
            if table in cut.slice_bytes
        )
        return TablePlan(rows[table], table_bytes[table], objects, table in exact)

    tables = {table: plan_table(table) for table in TABLES}
    return GenerationPlan(world, object_target_bytes, layout, tables, cuts)
