"""A standby may come to take the writes, so its tables must be this attempt's too."""

import math

from coordinator.attempt.environment import Environment
from coordinator.evidence.findings import warning
from coordinator.targets import ownership
from coordinator.targets.target import Target
from shared.base.finding_codes import Code
from shared.base.phrases import some
from shared.base.waiting import polls
from shared.db.endpoint import Endpoint
from shared.db.queries import Connection
from shared.world.catalog import TABLES

UNREPLICATED_S = 5.0  # A cluster's node has no replication to show, and is never far behind.
_LOOK_EVERY_S = 0.5
_TELL_EVERY_S = 10.0


def standby_problems(env: Environment, target: Target) -> list[str]:
    """Waits, since one that is behind may lack the tables, or still hold an earlier attempt's."""
    if not target.topology.standbys or ownership.foreign_table_problems(target, env.attempt):
        return []  # Such a primary is refused for itself.
    needed = len(ownership.owned_tables(target, env.attempt)) if env.stage == "run" else 0
    problems = (_awaited(env, target, each, needed) for each in target.topology.standbys)
    return list(filter(None, problems))


def _awaited(env: Environment, target: Target, standby: Endpoint, needed: int) -> str | None:
    tell_at_s, limit_s = 1.0, env.scenario.target.replica_timeout
    has_no_source = target.engine.has_no_source
    with target.connect_to(standby, select_database=False) as connection:
        for waited_s in polls(math.inf, _LOOK_EVERY_S):
            if not (fault := _fault(env, target, connection, needed)):
                break
            if waited_s >= limit_s or (waited_s >= UNREPLICATED_S and has_no_source(connection)):
                return (
                    f"After {waited_s:.0f} s, the standby {standby.address} still {fault}. Take it "
                    "out of target.url, or have it replicate from the primary. If it is only "
                    "behind, raise target.replica_timeout."
                )
            if waited_s >= tell_at_s:
                tell_at_s = waited_s + _TELL_EVERY_S
                env.console.say(
                    f"Waiting for the standby {standby.address}, {waited_s:.0f} of {limit_s:g} s. "
                    f"It {fault}."
                )
    return None


def may_take_writes(
    env: Environment, target: Target, standby: Endpoint, connection: Connection
) -> bool:
    needed = len(TABLES) if env.stage == "run" else 0
    if fault := _fault(env, target, connection, needed):
        said = f"{standby.address} began to accept writes, but "
        if not any(each.text.startswith(said) for each in env.findings.all):
            text = f"{said}{fault}. It gets no work for as long as that is so."
            env.findings.add(warning(Code.UNFIT_STANDBY, text))
    return not fault


def _fault(env: Environment, target: Target, connection: Connection, needed: int) -> str | None:
    attempt, marks = env.attempt, ownership.marks(target, connection)
    owners = {name: mark and mark.attempt_id for name, mark in marks.items()}
    if env.stage == "run" or attempt.table_owner in map(owners.get, TABLES):
        # Others may have joined them.
        owners = {name: owner for name, owner in owners.items() if name in TABLES}
    if foreign := [name for name in owners if owners[name] != attempt.table_owner]:
        other = next(filter(None, map(owners.get, foreign)), None)
        whose = f"of attempt {other}" if other else "that are not this attempt's"
        return f"holds tables {whose} in {target.database} ({some(foreign, 3)})"
    if len(owners) < needed:
        return f"holds only {len(owners)} of this attempt's {needed} tables"
    return None
