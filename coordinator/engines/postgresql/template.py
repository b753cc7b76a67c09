"""PostgreSQL's baseline: a copy of the whole database, from which a restore makes it anew.

The new copy is made whole beside the old database, and the two change names in one transaction,
so a kill at any moment loses no grant and no setting.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from attrs import evolve

from coordinator.attempt.environment import Environment
from coordinator.engines.postgresql.catalog import NO_WAY_OUT
from coordinator.engines.postgresql.contact import own
from coordinator.engines.postgresql.contents import other_objects, other_sessions
from coordinator.engines.postgresql.grants import copy_settings, give_grants, grants_in
from coordinator.engines.postgresql.proofs import has_database
from coordinator.evidence.findings import note
from coordinator.evidence.load import KeptSource, RestoreDetail, TakenBaseline, TemplateCopy
from coordinator.targets.database_lock import end_leftover_sessions, enlist
from coordinator.targets.loading import Baseline, CannotServe
from coordinator.targets.locations import source_store
from coordinator.targets.target import Target
from shared.base.dialect import release_of
from shared.base.finding_codes import Code
from shared.base.phrases import some
from shared.db.dialects.postgresql.ddl import quote_name
from shared.db.dialects.postgresql.faults import IN_USE
from shared.db.errors import OF_STATEMENTS, DbError, tolerating
from shared.db.queries import Connection, query

_TRIES = 3  # Each waits five seconds in the server for other sessions to end.
_MAY_COPY = """
    SELECT rolsuper OR (rolcreatedb AND pg_has_role(datdba, 'USAGE')) FROM pg_roles, pg_database
    WHERE rolname = current_user AND datname = %s"""
_PROPERTIES = """
    SELECT concat('OWNER ', datdba::regrole, ' CONNECTION LIMIT ', datconnlimit,
            ' TABLESPACE ' || quote_ident(NULLIF(spcname, 'pg_default'))),
        shobj_description(d.oid, 'pg_database')
    FROM pg_database d JOIN pg_tablespace t ON t.oid = dattablespace WHERE datname = %s"""


class TemplateBaseline(Baseline):
    kind = "template"

    def __init__(self, env: Environment, target: Target) -> None:
        self._env, self._target, self._database = env, target, target.database
        # The attempt's id in their names is what shows that these are its own.
        self._template, self._new, self._old = (
            f"tipoc_{role}_{env.attempt.id}" for role in ("baseline", "new", "old")
        )

    def statements_due(
        self, of_prepare: Sequence[str], further: Sequence[str]
    ) -> tuple[Sequence[str], int]:
        return [*of_prepare, *further], len(of_prepare)  # The copy holds all but what a SET did.

    def take(self) -> TemplateCopy | KeptSource:
        source_uri = source_store(self._env.scenario, self._env.attempt).uri_of("")
        try:
            with self._outside() as outside:
                self._drop(outside, self._template)
                self._require_replaceable(outside)
                self._copy(outside, self._database, self._template, "ALLOW_CONNECTIONS false")
                return TemplateCopy(source_uri, self._template)
        except CannotServe:
            return KeptSource(source_uri)

    def can_serve(self, taken: TakenBaseline) -> bool:
        if not isinstance(taken, TemplateCopy):
            return False
        try:
            with self._outside() as outside:
                if not has_database(outside, self._template):
                    raise CannotServe(f"the template {self._template} is gone")
                self._require_replaceable(outside)
        except CannotServe:
            return False
        return True

    def check(self, taken: TakenBaseline) -> None:
        """No one can connect to the template, and digests will check its copy."""

    def restore(self, taken: TakenBaseline) -> RestoreDetail:
        with self._outside() as outside:
            self._drop(outside, self._new)
            self._drop_old(outside)
            try:
                self._make_new(outside)
                self._require_replaceable(outside)  # The copy may have taken minutes.
                self._when_free(
                    outside,
                    f"ALTER DATABASE {quote_name(self._database)} RENAME TO {self._old}; "
                    f"ALTER DATABASE {self._new} RENAME TO {quote_name(self._database)}",
                )
            except (CannotServe, DbError):
                with tolerating(*OF_STATEMENTS):
                    self._drop(outside, self._new)
                raise
            self._drop_old(outside)
        return RestoreDetail(template=self._template)

    def drop(self) -> list[str]:
        """The names of the databases that it dropped, with any that a killed restore left."""
        end_leftover_sessions(self._target, self._env.console)
        with self._target.connect(select_database=False) as outside:
            dropped = [x for x in (self._template, self._new) if self._drop(outside, x)]
            return dropped + [self._old] * self._drop_old(outside)

    @contextmanager
    def _outside(self) -> Iterator[Connection]:
        """Whatever the server turns down leaves a reload as the way back, and a note says why."""
        try:
            with self._target.connect(select_database=False) as connection:
                enlist(connection, self._target)
                yield connection
        except CannotServe as reason:
            self._tell(str(reason))
            raise
        except DbError as error:
            if error.is_of_connection:
                raise
            self._tell(f"the server gave {error.numbered}")
            raise CannotServe(error.text) from error

    def _require_replaceable(self, outside: Connection) -> None:
        if not self._env.attempt.made_database:
            raise CannotServe("init did not make the database")
        if own(outside).database == self._database:
            raise CannotServe(NO_WAY_OUT)
        if query(outside, _MAY_COPY, [self._database]) != [(True,)]:
            raise CannotServe("this role lacks CREATEDB, or does not own the database")
        if others := self._other_objects(outside, self._database):
            raise CannotServe(f"the database also holds {some(others)}")
        if sessions := other_sessions(outside, self._database):
            raise CannotServe(
                f"another client or a pooler is in the database: pid {some(sessions)}"
            )

    def _make_new(self, outside: Connection) -> None:
        [(properties, comment)] = query(outside, _PROPERTIES, [self._database])
        self._copy(outside, self._template, self._new, properties)
        query(outside, f"COMMENT ON DATABASE {self._new} IS %s", [comment])
        with self._within(outside, self._database) as old, self._within(outside, self._new) as new:
            has_grants = give_grants(new, self._new, grants_in(old))
        if not (has_grants and copy_settings(outside, self._database, self._new)):
            raise CannotServe("this role cannot give a copy the database's grants and settings")

    def _copy(self, outside: Connection, source: str, name: str, options: str) -> None:
        # From release 15, the default would write every page to the log.
        strategy = " STRATEGY FILE_COPY" if release_of(self._target.version) >= (15,) else ""
        sql = f"CREATE DATABASE {name} TEMPLATE {quote_name(source)} {options}{strategy}"
        self._when_free(outside, sql)

    def _when_free(self, outside: Connection, sql: str) -> None:
        """Our own sessions may be slow to end. No one's is ended by force."""
        for tries_left in reversed(range(_TRIES)):
            try:
                query(outside, sql)
                return
            except DbError as error:
                is_ours = error.sqlstate == IN_USE and not other_sessions(outside, self._database)
                if not (is_ours and tries_left):
                    raise

    def _drop(self, outside: Connection, name: str) -> bool:
        if exists := has_database(outside, name):
            self._when_free(outside, f"DROP DATABASE {name}")
        return exists

    def _drop_old(self, outside: Connection) -> bool:
        """Something may have been made in it just before it lost its name."""
        if not has_database(outside, self._old):
            return False
        if others := self._other_objects(outside, self._old):
            self._env.findings.warn(
                Code.DATA_REMAINS,
                f"The database that a restore replaced is kept as {self._old}, since it holds "
                f"{some(others)}. Drop it once you need nothing in it.",
            )
            return False
        return self._drop(outside, self._old)

    def _other_objects(self, outside: Connection, database: str) -> list[str]:
        with self._within(outside, database) as inside:
            return other_objects(inside, self._env.attempt.id)

    def _within(self, outside: Connection, database: str) -> Connection:
        return self._target.connect_to(evolve(own(outside).endpoint, database=database))

    def _tell(self, reason: str) -> None:
        text = f"A restore reloads the tables, and does not copy a template, since {reason}."
        if (finding := note(Code.NO_TEMPLATE, text)) not in self._env.findings.all:
            self._env.findings.add(finding)
            self._env.console.say(text)
