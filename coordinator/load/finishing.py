"""What follows an import: the late indexes, then statistics."""

from collections.abc import Callable, Iterable

from coordinator.attempt.console import Console
from coordinator.evidence.load import LateIndex, ValidatedStatistics
from coordinator.load.source import Source, sql_threads
from coordinator.scenario.model import Scenario
from coordinator.targets.database_lock import enlist
from coordinator.targets.loading import STATISTICS_PATIENCE_S, Statistics
from coordinator.targets.target import Target
from shared.base.errors import Failure
from shared.db.queries import Connection
from shared.world.catalog import TABLES
from shared.world.schema import Index

LATE_INDEXES = {name: table.late_indexes for name, table in TABLES.items() if table.late_indexes}


def add_late_indexes(
    scenario: Scenario, console: Console, target: Target, source: Source
) -> list[LateIndex]:
    evidence = []

    def has(connection: Connection, table: str, index: Index) -> bool:
        return target.engine.catalog.indexes(connection, table).get(index.name) == index.columns

    def add(connection: Connection, table: str) -> None:
        enlist(connection, target)
        for index in LATE_INDEXES[table]:
            resumed = has(connection, table, index)
            if not resumed:
                target.engine.add_index(connection, TABLES[table], index, console)
            if not has(connection, table, index):
                raise Failure(
                    f"Index {index.name} of table {table} is not on ({', '.join(index.columns)}). "
                    "Drop it, then run the stage again."
                )
            evidence.append(LateIndex(index.name, index.columns, table, resumed))

    _for_each_table(scenario, console, target, source, LATE_INDEXES, "index", add)
    return sorted(evidence, key=lambda entry: entry.table)


def late_indexes_of_an_earlier_prepare() -> list[LateIndex]:
    """schema.after_load has run since, and may have dropped some on purpose."""
    tables = sorted(LATE_INDEXES.items())
    return [LateIndex(x.name, x.columns, table, True) for table, each in tables for x in each]


def gather_statistics(
    scenario: Scenario, console: Console, target: Target, source: Source
) -> ValidatedStatistics:
    statistics = target.engine.statistics()
    _for_each_table(scenario, console, target, source, source, "analyze", statistics.analyze)
    return validate_statistics(console, target, source, statistics)


def validate_statistics(
    console: Console, target: Target, source: Source, statistics: Statistics
) -> ValidatedStatistics:
    rows = {table: content.rows for table, content in source.items()}
    with (
        target.connect() as connection,
        console.waiting("the server to show its new statistics", STATISTICS_PATIENCE_S),
    ):
        judged = statistics.validate(connection, rows)
    if problems := [str(judged[table].problem) for table in rows if not judged[table].valid]:
        raise Failure(*problems, "Look for a failed ANALYZE in the server, then run this again.")
    return ValidatedStatistics(True, {table: judged[table] for table in rows})


def _for_each_table(
    scenario: Scenario,
    console: Console,
    target: Target,
    source: Source,
    tables: Iterable[str],
    label: str,
    work: Callable[[Connection, str], None],
) -> None:
    sizes = {table: source[table].bytes for table in tables}
    with console.progress(label, sum(sizes.values())) as bar:
        target.parallel(
            work,
            sorted(sizes, key=lambda table: -sizes[table]),
            sql_threads(scenario, target),
            lambda table, _: bar.advance(sizes[table]),
        )
