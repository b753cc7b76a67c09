"""What a dialect knows. A transaction's SQL is not among it: that is written once."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from shared.db.endpoint import Endpoint
from shared.db.errors import DbError
from shared.db.queries import Connection, Queryable, query
from shared.workload.queries import QueryStatement
from shared.workload.transaction_types import Isolation
from shared.world.key_ranges import KeyRange
from shared.world.schema import Index, Table

SessionValue = bool | int | float | str
_MACRO = re.compile(r"@(div|same_as)\b|@(day|epoch_ms|hash|int|time)\[([^]]*)]")


class ObjectName(NamedTuple):
    name: str
    schema: str | None = None


class Dialect(Protocol):
    protocol: str
    # What servers spell differently in the audit's SQL: `a @div b` of integers, `a @same_as b`
    # where NULL equals NULL, `@day[time]` as a number, `@epoch_ms[time]`, a `@hash[text]` that is
    # not linear, `@int[condition]` as 0 or 1, and `@time[text]`.
    macros: Mapping[str, str]
    parser_dialect: str  # What sqlglot calls it.
    level_variables: Collection[str]  # Those that set a session's isolation level.
    caches_prepared_plans: bool = False  # Whether SQL's PREPARE brings a cache of plans.

    def connect(self, endpoint: Endpoint, **options: Any) -> Connection:
        """Any dialect takes `select_database`, `multi_statements`, and `connect_timeout`,
        `read_timeout` and `write_timeout` in seconds."""

    def version(self, connection: Queryable) -> str:
        return str(query(connection, "SELECT VERSION()")[0][0])

    def quote(self, *names: str) -> str:
        """An identifier, or one that those before it qualify."""

    def expand(self, sql: str) -> str:
        return _MACRO.sub(lambda use: self.macros[use[1] or use[2]].format(use[3]), sql)

    def create_table_sql(
        self, table: Table, layout: int, comment: str = "", options: str = ""
    ) -> str:
        """One statement, with all but the late indexes. `options` are a user's."""

    def add_index_sql(self, table: Table, index: Index) -> str: ...

    def comment_sql(self, comment: str, *names: str) -> str:
        """Gives a table its comment."""

    def definition_of(self, connection: Queryable, *names: str) -> str:
        """The SQL that would make this table as it is now, with its comment."""

    def comment_of(self, connection: Queryable, table: str) -> str:
        """A text that holds the comment of this table of the session's database."""
        return self.definition_of(connection, table)

    def digest_sql(self, table: Table, key_range: KeyRange) -> str:
        """Hashes the business columns in the server. Its one row goes to `digest_from_sql`."""

    def stored_digest_sql(self, table: Table, key_range: KeyRange) -> str:
        """Adds up layout 2's hashes. Its last column counts rows whose watermark has moved."""

    def foreign_object(self, connection: Queryable, name: ObjectName) -> str | None:
        """What the name leads to, if that is neither one of tipoc's tables nor a part of one."""

    def set_variable(self, connection: Queryable, name: str, value: SessionValue) -> None:
        """For the session. Raises DbError if the server does not know it."""
        query(connection, f"SET SESSION {name} = %s", [value])

    def is_read_only(self, connection: Queryable) -> bool: ...

    def ignores_case(self, connection: Queryable) -> bool:
        """Whether names of databases that differ only in their capitals are one name."""

    def own_schemas(self, endpoint: Endpoint) -> tuple[str, ...]:
        """The names that may qualify a table which tipoc has created there."""
        return (endpoint.database,)

    def level_problem(self, connection: Queryable, level: Isolation) -> str | None:
        """Why this server can't run transactions at that level. The session may keep the level."""
        try:
            query(connection, f"SET TRANSACTION ISOLATION LEVEL {level}")
        except DbError as error:
            if error.is_of_connection:
                raise
            return f"the server says: {error.text}"
        return None

    def try_statement(
        self, connection: Connection, statement: QueryStatement, values: Sequence[Any]
    ) -> None:
        """Raises DbError if the server would reject it with such inputs. It is not executed."""

    def begin_reading(self, level: Isolation | None) -> tuple[str, ...]:
        """Opens a transaction that may not write. With no level, the session's own holds."""
        return (f"START TRANSACTION {f'ISOLATION LEVEL {level}, ' if level else ''}READ ONLY",)

    def pressure_variables(self, prepared: bool) -> dict[str, SessionValue]:
        """The driver's own choices for a pressure session."""
        return {}

    def session_id(self, connection: Queryable) -> int:
        """The id by which the server lists and ends this session."""

    def end_session(self, connection: Queryable, session: int) -> None:
        """One that has ended by itself is no error."""

    def take_name(self, connection: Queryable, name: str) -> bool:
        """Name this session until it ends. False if an earlier one still holds the name."""

    def sessions_named(self, connection: Queryable, names: Sequence[str]) -> list[int] | None:
        """The ids of the sessions that hold these names, or None if some may be out of sight."""

    def take_lock(self, connection: Queryable, name: str, wait_s: int) -> bool:
        """A named lock, which ends with its session."""

    def renew_lock(self, connection: Queryable, name: str) -> bool: ...

    def lock_holder(self, connection: Queryable, name: str) -> int | None:
        """The holder's id, or 0 from a server that does not say which session it is."""
