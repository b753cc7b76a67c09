"""Which importer, statistics and parallelism serve this scenario on this server."""

from coordinator.load.locations import import_executor, sort_workspace, source_store
from coordinator.load.source import Content
from coordinator.stages.stage import Context
from coordinator.targets.demand import load_sessions
from coordinator.targets.importer import IMPORT_INTO, Importer, TableSource
from coordinator.targets.load_data import LoadDataImporter
from coordinator.targets.statistics import InnodbStatistics, Statistics
from coordinator.targets.target import Target
from coordinator.targets.tidb.importer import TidbImporter
from coordinator.targets.tidb.statistics import TidbStatistics
from shared.database import ServerKind
from shared.host import usable_cores
from shared.world.catalog import TABLES, csv_columns


def sql_threads(context: Context, target: Target) -> int:
    """The private server has this machine's cores, and more sessions only get in its way."""
    sessions = load_sessions(context.scenario)
    return min(sessions, usable_cores() + 1) if target.private else sessions


def importer_for(context: Context, target: Target) -> Importer:
    if import_executor(context.scenario, target.kind) == IMPORT_INTO:
        return TidbImporter(context, target)
    return LoadDataImporter(target, context.attempt.layout, sql_threads(context, target))


def statistics_for(target: Target) -> Statistics:
    return TidbStatistics() if target.kind is ServerKind.TIDB else InnodbStatistics()


def uses_global_sort(context: Context, target: Target) -> bool:
    scenario = context.scenario
    return scenario.prepare.global_sort and import_executor(scenario, target.kind) == IMPORT_INTO


def table_source(context: Context, target: Target, table: str, content: Content) -> TableSource:
    workspace = sort_workspace(context) if uses_global_sort(context, target) else None
    return TableSource(
        table,
        tuple(csv_columns(TABLES[table], context.attempt.layout)),
        source_store(context),
        tuple(content.objects),
        workspace.child(table) if workspace else None,
    )
