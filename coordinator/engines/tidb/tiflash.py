"""TiFlash replicas: waiting until they hold the rows, and keeping the trading off them."""

import re
from collections.abc import Sequence

from coordinator.attempt.environment import Environment
from coordinator.targets.target import Target
from shared.base.errors import Failure
from shared.base.finding_codes import Code
from shared.base.phrases import some
from shared.base.waiting import polls
from shared.db.errors import OF_STATEMENTS, tolerating
from shared.db.queries import query
from shared.world.catalog import TABLES

# Left to itself, the optimizer may send any statement to TiFlash.
ON_TIKV = {"tidb_isolation_read_engines": "tikv,tidb"}
_PAUSE_S = 1.0
# AVAILABLE never goes back to 0, so after a restore only PROGRESS tells.
_REPLICAS = """
    SELECT TABLE_NAME, AVAILABLE = 1 AND PROGRESS >= 1 FROM information_schema.tiflash_replica
    WHERE TABLE_SCHEMA = %s AND REPLICA_COUNT > 0"""
_DECLARES = re.compile(r"(?is)\bTABLE\s+(?:\S+\.)?`?(\w+)`?\s.*\bSET\s+TIFLASH\s+REPLICA\s+(\d+)")


def replicas_of(target: Target) -> dict[str, bool]:
    """For each of tipoc's tables that has a replica, whether that is complete."""
    with tolerating(*OF_STATEMENTS), target.connect(select_database=False) as connection:
        found = query(connection, _REPLICAS, [target.database])
        return {name: bool(is_complete) for name, is_complete in found if name in TABLES}
    return {}


def await_replicas(env: Environment, target: Target, after_load: Sequence[str]) -> None:
    replicas, limit_s = replicas_of(target), env.scenario.target.replica_timeout
    declared = {x[1].lower(): int(x[2]) for x in map(_DECLARES.search, after_load) if x}
    if missing := [name for name, count in declared.items() if count and name not in replicas]:
        env.findings.warn(
            Code.SCHEMA_NOT_RESTORED,
            f"TiDB lists no TiFlash replica of {some(missing)}, though schema.after_load asks for "
            "one. See that the cluster has a TiFlash node.",
        )
    if all(replicas.values()):
        return
    with env.console.waiting("the TiFlash replicas", limit_s):
        for _ in polls(limit_s, _PAUSE_S):
            now = replicas_of(target)
            if not (behind := [name for name in replicas if not now.get(name)]):
                return
    raise Failure(
        f"After {limit_s:g} s, TiFlash still lacks rows of {some(behind)}. Look at "
        "information_schema.tiflash_replica, or raise target.replica_timeout.",
        code=Code.REPLICA_BEHIND,
    )
