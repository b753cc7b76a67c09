"""What a BR baseline is to be, and what would keep it from being taken."""

from coordinator.attempt.environment import Environment
from coordinator.evidence.manifest import BaselinePlan
from coordinator.targets.locations import backup_store
from coordinator.targets.target import Target
from coordinator.targets.tidb.br import Br
from shared.base.dialect import ServerKind


def br_plan(env: Environment) -> BaselinePlan:
    """It needs no server."""
    settings, storage = env.scenario.baseline, backup_store(env)
    uri = storage.uri if storage else None
    return BaselinePlan("br", settings.tiup_component, settings.pd, uri, with_statistics=True)


def br_problems(env: Environment, target: Target) -> list[str]:
    """What would keep a backup from being taken."""
    pd, storage = env.scenario.baseline.pd, backup_store(env)
    if target.kind is not ServerKind.TIDB:
        return [f'BR works only on TiDB, not on {target.version}. Set baseline.kind to "reload".']
    if not pd or not storage:
        return ["A BR baseline needs baseline.pd, and object_store.uri or baseline.storage_uri."]
    return Br(env.scenario, pd, storage).problems(target, env.console)
