"""Waits until the replicas hold the primary's world, and proves that a stale read was only that."""

import time
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager

import MySQLdb
from MySQLdb.connections import Connection

from coordinator.analysis.table_schema import changes_between, in_words
from coordinator.attempt.environment import Environment
from coordinator.audit.snapshot import last_trade_id
from coordinator.targets import ownership
from coordinator.targets.table_schema import read_schema, schema_in
from coordinator.targets.target import Target
from shared.base.clock import monotonic
from shared.base.dialect import quote_name
from shared.base.errors import Refusal
from shared.db.connections import CLIENT_ERRORS, error_number, error_text
from shared.db.endpoint import Endpoint
from shared.db.queries import query
from shared.world.catalog import TABLES

REPLICA_BEHIND = "replica_behind"
LOOK_EVERY_S = 0.5
TELL_EVERY_S = 10.0
_FIRST_TOLD_S = 1.0
_PATIENCE_S = 30  # For an answer. A replica that applies DDL holds readers up.
_TOTALS = "SELECT (SELECT SUM(lt_vol) FROM last_trade), (SELECT SUM(b_num_trades) FROM broker)"


def await_replicas(
    env: Environment, target: Target, replicas: Collection[Endpoint] | None = None
) -> None:
    """Call it while nothing writes. Raises Refusal once target.replica_timeout has passed."""
    waiting = list(target.topology.replicas if replicas is None else replicas)
    if not waiting:
        return
    limit_s, began_s = env.scenario.target.replica_timeout, monotonic()
    tell_at_s = _FIRST_TOLD_S
    with _marker(env, target) as marker:
        primary = _Primary(env, target, marker)
        while behind := {each: why for each in waiting if (why := primary.lack_of(each))}:
            waiting, waited_s = list(behind), monotonic() - began_s
            said = " ".join(f"{each.address}: {why}" for each, why in behind.items())
            if waited_s >= limit_s:
                raise Refusal(
                    f"After {limit_s:g} s, a replica still does not hold the world. {said} See "
                    "that it replicates from target.url, or raise target.replica_timeout.",
                    code=REPLICA_BEHIND,
                )
            if waited_s >= tell_at_s:
                tell_at_s = waited_s + TELL_EVERY_S
                env.console.say(f"Waiting for replicas, {waited_s:.0f} of {limit_s:g} s. {said}")
            time.sleep(LOOK_EVERY_S)


@contextmanager
def _marker(env: Environment, target: Target) -> Iterator[str | None]:
    """A new table, which a replica shows only once it has applied all that came before.

    Without it, a replica that has yet to apply a restore may look like one that has.
    """
    with ExitStack() as stack:
        name = None
        if not (env.only_reads or env.attempt.attached_to):
            try:
                name = stack.enter_context(ownership.probe_table(target, env.attempt, unique=True))
            except MySQLdb.Error as error:  # A run without a restore needs no CREATE privilege.
                if error_number(error) in CLIENT_ERRORS:
                    raise
        yield name


class _Primary:
    def __init__(self, env: Environment, target: Target, marker: str | None) -> None:
        self._target, self._owner, self._marker = target, env.attempt.table_owner, marker
        self._schema = read_schema(target)
        with target.connect() as connection:
            self._trades, self._totals = last_trade_id(connection), query(connection, _TOTALS)

    def lack_of(self, replica: Endpoint) -> str | None:
        """A sentence, unless the replica holds all that the primary does."""
        try:
            with self._target.connect_to(
                replica, select_database=False, read_timeout=_PATIENCE_S
            ) as connection:
                return self._lack(connection)
        except MySQLdb.Error as error:
            return f"It gave error {error_number(error)}: {error_text(error)}."

    def _lack(self, connection: Connection) -> str | None:
        database = self._target.database
        marks = ownership.marks(connection, database)
        held = sum(bool(x and x.attempt_id == self._owner) for x in map(marks.get, TABLES))
        if held < len(TABLES):
            return f"It has {held} of this attempt's {len(TABLES)} tables."
        connection.select_db(database)
        if (last := last_trade_id(connection)) != self._trades:
            return f"Its last trade is {last}, and the primary's is {self._trades}."
        changes = changes_between(self._schema, schema_in(connection, database))
        lacking = [x for x in changes if x.definition is None and x.part.startswith("index ")]
        if lacking:
            return in_words(lacking, self._schema)[0]
        if query(connection, _TOTALS) != self._totals or (
            self._marker and not ownership.has_table(connection, database, self._marker)
        ):
            return "It has yet to apply the primary's last changes."
        return None


def missing_rows(env: Environment, target: Target, replica: Endpoint) -> str | None:
    """A sentence, unless the replica has as many rows as the primary once it has caught up."""
    env.console.say(f"Checking that {replica.address} was only behind, and has lost no row.")
    try:
        await_replicas(env, target, [replica])
        with target.connect() as primary, target.connect_to(replica) as other:
            for table in TABLES:
                sql = f"SELECT COUNT(*) FROM {quote_name(table)}"
                [(ours,)], [(theirs,)] = query(primary, sql), query(other, sql)
                if ours != theirs:
                    return (
                        f"Once it had caught up, its table {table} had {theirs:,} rows, and the "
                        f"primary's {ours:,}."
                    )
    except Refusal as refusal:
        return refusal.problems[0]
    except MySQLdb.Error as error:
        return f"Its rows could not be counted: {error_text(error)}."
    return None
