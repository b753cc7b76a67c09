"""Waits until the replicas hold the primary's world, and proves that a stale read was only that."""

import math
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager

from attrs import frozen

from coordinator.analysis.table_schema import changes_between, in_words
from coordinator.attempt.console import Console
from coordinator.attempt.folder import Attempt
from coordinator.audit.snapshot import last_trade_id
from coordinator.targets import ownership
from coordinator.targets.target import Target
from shared.base.clock import monotonic
from shared.base.errors import Refusal, refuse_for
from shared.base.finding_codes import Code
from shared.base.waiting import polls
from shared.db.endpoint import Endpoint
from shared.db.errors import OF_STATEMENTS, DbError, Fault, tolerating
from shared.db.queries import Connection, query
from shared.world.catalog import TABLES

LOOK_EVERY_S = 0.5
TELL_EVERY_S = 10.0
LOST_AFTER_S = 5.0  # Without a connection.
_FIRST_TOLD_S = 1.0
_PATIENCE_S = 30  # For an answer. A replica that applies DDL holds readers up.
_TOTALS = "SELECT (SELECT SUM(lt_vol) FROM last_trade), (SELECT SUM(b_num_trades) FROM broker)"


@frozen
class _Lack:
    text: str
    unreachable: bool = False


@frozen
class RowCount:
    """Of a replica that had stale reads. With neither sentence, it was only behind."""

    missing: str | None = None
    not_counted: str | None = None


@frozen
class ReplicaWait:
    target: Target
    owner: str  # The attempt whose mark the tables bear.
    marks_as: Attempt | None  # None where this run may not make a table of its own.
    limit_s: float
    console: Console

    def until_caught_up(self, replicas: Collection[Endpoint], *, may_lose: bool) -> dict[str, str]:
        """Call it while nothing writes. Raises Refusal once target.replica_timeout has passed.

        With `may_lose`, it gives up on those that cannot be reached, and returns why, by address.
        """
        waiting = list(replicas)
        lost: dict[str, str] = {}
        if not waiting:
            return lost
        limit_s, began_s = self.limit_s, monotonic()
        tell_at_s, reached_s = _FIRST_TOLD_S, dict.fromkeys(waiting, 0.0)
        with self._marker() as marker:
            primary = _Primary(self.target, self.owner, marker)
            for _ in polls(math.inf, LOOK_EVERY_S):
                behind = {each: lack for each in waiting if (lack := primary.lack_of(each))}
                waited_s = monotonic() - began_s
                for each, lack in behind.items():
                    if not lack.unreachable:
                        reached_s[each] = waited_s
                    elif may_lose and waited_s >= min(reached_s[each] + LOST_AFTER_S, limit_s):
                        lost[each.address] = lack.text
                if not (waiting := [each for each in behind if each.address not in lost]):
                    break
                said = " ".join(f"{each.address}: {behind[each].text}" for each in waiting)
                if waited_s >= limit_s:
                    raise Refusal(
                        f"After {limit_s:g} s, a replica still does not hold the world. {said} See "
                        "that it replicates from target.url, or raise target.replica_timeout.",
                        code=Code.REPLICA_BEHIND,
                    )
                if waited_s >= tell_at_s:
                    tell_at_s = waited_s + TELL_EVERY_S
                    self.console.say(
                        f"Waiting for replicas, {waited_s:.0f} of {limit_s:g} s. {said}"
                    )
        return lost

    def count_rows(self, replica: Endpoint) -> RowCount:
        """Whether the replica has as many rows as the primary once it has caught up."""
        self.console.say(f"Checking that {replica.address} was only behind, and has lost no row.")
        try:
            if lost := self.until_caught_up([replica], may_lose=True):
                return RowCount(not_counted=lost[replica.address])
            with self.target.connect() as primary, self.target.connect_to(replica) as other:
                for table in TABLES:
                    sql = f"SELECT COUNT(*) FROM {self.target.dialect.quote(table)}"
                    [(ours,)], [(theirs,)] = query(primary, sql), query(other, sql)
                    if ours != theirs:
                        return RowCount(
                            f"Once it had caught up, its table {table} had {theirs:,} rows, and "
                            f"the primary's {ours:,}."
                        )
        except Refusal as refusal:
            return RowCount(refusal.problems[0])
        except DbError as error:
            if error.is_of_connection:
                return RowCount(not_counted=f"A connection failed: {error.text}.")
            if error.fault is Fault.CONFLICT:  # A hot standby cancels what holds up its replay.
                return RowCount(not_counted=f"The count was cancelled: {error.text}.")
            return RowCount(f"Its rows could not be counted: {error.text}.")
        return RowCount()

    @contextmanager
    def _marker(self) -> Iterator[str | None]:
        """A new table, which a replica shows only once it has applied all that came before.

        Without it, a replica that has yet to apply a restore may look like one that has.
        """
        with ExitStack() as stack:
            name = None
            if self.marks_as:
                with tolerating(*OF_STATEMENTS):  # A run alone needs no CREATE privilege.
                    name = stack.enter_context(
                        ownership.probe_table(self.target, self.marks_as, unique=True)
                    )
            yield name


class _Primary:
    def __init__(self, target: Target, owner: str, marker: str | None) -> None:
        self._target, self._owner, self._marker = target, owner, marker
        self._schema = target.schema()
        with target.connect() as connection:
            refuse_for(target.engine.source_problems(connection))
            self._trades, self._totals = last_trade_id(connection), query(connection, _TOTALS)

    def lack_of(self, replica: Endpoint) -> _Lack | None:
        """None if the replica holds all that the primary does."""
        reached = False
        try:
            with self._target.connect_to(
                replica, select_database=False, read_timeout=_PATIENCE_S
            ) as connection:
                reached = True
                if not (text := self._lack(connection)):
                    return None
                if self._marker and self._target.engine.replicates_only_rows(connection):
                    raise Refusal(
                        f"{replica.address} follows by logical replication, which carries no new "
                        "table and no restore. Use a physical standby."
                    )
                return _Lack(text)
        except DbError as error:
            text = f"It gave {error.numbered}."
            return _Lack(text, unreachable=not reached and error.is_of_connection)

    def _lack(self, connection: Connection) -> str | None:
        catalog, marks = self._target.engine.catalog, ownership.marks(self._target, connection)
        held = sum(bool(x and x.attempt_id == self._owner) for x in map(marks.get, TABLES))
        if held < len(TABLES):
            return f"It has {held} of this attempt's {len(TABLES)} tables."
        connection.use(self._target.database)
        if (last := last_trade_id(connection)) != self._trades:
            return f"Its last trade is {last}, and the primary's is {self._trades}."
        changes = changes_between(self._schema, catalog.schema(connection))
        lacking = [x for x in changes if x.definition is None and x.part.startswith("index ")]
        if lacking:
            return in_words(lacking, self._schema)[0]
        lacks_marker = self._marker and self._marker not in catalog.comments(connection)
        if lacks_marker or query(connection, _TOTALS) != self._totals:
            return "It has yet to apply the primary's last changes."
        return None
