"""Which sort workspaces and how many sessions serve this scenario on this server."""

from coordinator.attempt.environment import Environment
from coordinator.load.source import Content
from coordinator.scenario.model import IMPORT_INTO
from coordinator.targets.loading import TableSource
from coordinator.targets.locations import sort_workspace, source_store
from coordinator.targets.resource_estimate import load_sessions
from coordinator.targets.target import Target
from shared.base.host import usable_cores
from shared.world.catalog import TABLES, csv_columns


def sql_threads(env: Environment, target: Target) -> int:
    """The private server has this machine's cores, and more sessions only get in its way."""
    sessions = load_sessions(env.scenario)
    return min(sessions, usable_cores() + 1) if target.private else sessions


def uses_global_sort(env: Environment, target: Target) -> bool:
    scenario = env.scenario
    return scenario.prepare.global_sort and target.engine.import_executor(scenario) == IMPORT_INTO


def table_source(env: Environment, target: Target, table: str, content: Content) -> TableSource:
    workspace = sort_workspace(env) if uses_global_sort(env, target) else None
    return TableSource(
        table,
        tuple(csv_columns(TABLES[table], env.attempt.layout)),
        source_store(env),
        tuple(content.objects),
        workspace.child(table) if workspace else None,
    )
