"""ALTER SYSTEM, which writes an entry to postgresql.auto.conf, and the reload that applies it."""

import re
from collections.abc import Collection, Mapping
from decimal import Decimal

from coordinator.engines.postgresql.proofs import bare_connection, has_database
from coordinator.scenario.global_variables import TRUTHS, bytes_in
from coordinator.targets.global_variables import (
    FREE_TEXT,
    NEEDS_RESTART,
    NUMBER,
    OF_EACH_SESSION,
    GlobalVariables,
    Variable,
    digits,
    is_same,
)
from shared.base.phrases import some
from shared.base.waiting import polls
from shared.db.dialects.postgresql.session_setup import PINNED
from shared.db.endpoint import Endpoint
from shared.db.errors import DbError
from shared.db.queries import Connection, query
from shared.db.session_settings import SessionValue

RELOAD_WITHIN_S = 30.0
_MICROSECONDS_IN = {"us": 1, "ms": 10**3, "s": 10**6, "min": 60 * 10**6}
_MICROSECONDS_IN |= {"h": 3600 * 10**6, "d": 86400 * 10**6}
_OF_EACH_SESSION = frozenset(name.lower() for name in PINNED)
# Other text may be a list that ALTER SYSTEM would quote as one name, or hold a password.
_PLAIN_TEXT = ("synchronous_standby_names",)
_OUTRANKED_BY = {
    "command line": "the server's command line",
    "client": "PGOPTIONS",
    "database": "ALTER DATABASE",
    "database user": "ALTER ROLE",
    "global": "ALTER ROLE ALL",
    "user": "ALTER ROLE",
}
_SETTINGS = """
    SELECT lower(name), current_setting(name), COALESCE(unit, '') FROM pg_settings
    WHERE lower(name) IN %s"""
_ENTRIES = """
    SELECT lower(name), setting FROM pg_file_settings
    WHERE sourcefile LIKE '%postgresql.auto.conf' ORDER BY seqno"""
_FACTS = """
    SELECT context, source, vartype, enumvals FROM pg_settings WHERE lower(name) = %s"""
_IN_THE_FILES = """
    SELECT name, f.setting, current_setting(name), COALESCE(unit, '')
    FROM pg_file_settings f JOIN pg_settings s USING (name)
    WHERE applied AND context NOT IN ('postmaster', 'internal') AND vartype IN ('bool', 'integer',
        'real') AND source IN ('default', 'configuration file')"""
_MAY_RELOAD = """
    SELECT has_function_privilege('pg_reload_conf()', 'EXECUTE')
        AND has_function_privilege('pg_show_all_file_settings()', 'EXECUTE')
        AND has_table_privilege('pg_file_settings', 'SELECT'),
        current_setting('is_superuser') = 'on', current_setting('server_version_num')::int"""


class PostgresqlGlobals(GlobalVariables):
    def identity(self, at: Endpoint) -> str:
        with _connect(at) as connection:
            sql = "SELECT concat_ws(' ', inet_server_addr(), current_setting('port'))"
            return str(query(connection, sql)[0][0])

    def read(self, at: Endpoint, names: Collection[str]) -> dict[str, Variable]:
        with _connect(at) as connection:
            entries = dict(query(connection, _ENTRIES))
        with _as_pressure_does(at) as connection:
            found = query(connection, _SETTINGS, [list(names)])
        return {name: Variable(value, entries.get(name), unit) for name, value, unit in found}

    def problem(self, at: Endpoint, name: str, found: Variable, text: str) -> str | None:
        with _as_pressure_does(at) as connection:
            [(context, source, kind, choices)] = query(connection, _FACTS, [name])
        if context in ("postmaster", "internal"):
            return NEEDS_RESTART
        if name in _OF_EACH_SESSION:
            return OF_EACH_SESSION
        if kind == "string" and name not in _PLAIN_TEXT:
            return FREE_TEXT
        if source in _OUTRANKED_BY:
            return (
                f"It is set by {_OUTRANKED_BY[source]}, which outranks ALTER SYSTEM. Take that "
                "setting away, or use target.session."
            )
        with _connect(at) as connection:
            return _value_problem(kind, choices, text, found.unit) or _reload_problem(connection)

    def privilege_problem(self, at: Endpoint, name: str) -> str | None:
        with _connect(at) as connection:
            return _privilege_problem(connection, at.user, name)

    def spelled(self, value: SessionValue, found: Variable) -> str:
        if isinstance(value, bool):
            return "on" if value else "off"
        text = digits(Decimal(str(value))) if isinstance(value, float) else str(value)
        if found.unit.endswith("B") and (size := bytes_in(text)):
            for unit, factor in (("GB", 2**30), ("MB", 2**20), ("kB", 2**10), ("B", 1)):
                if size / factor == int(size / factor):
                    return f"{int(size / factor)}{unit}"
        # A scenario writes minutes as "5m".
        return re.sub(r"(?<=[0-9])m$", "min", text.lower()) if found.unit else text

    def is_in_effect(self, text: str, found: Variable) -> bool:
        if not found.unit:
            return is_same(text, found.value)
        return _amount(text, found.unit) == _amount(found.value, found.unit)

    def write(self, at: Endpoint, stored: Mapping[str, str | None]) -> dict[str, str]:
        errors = {}
        with _connect(at) as connection:
            for name, text in stored.items():
                quoted = ".".join(f'"{part}"' for part in name.split("."))
                try:
                    if text is None:
                        query(connection, f"ALTER SYSTEM RESET {quoted}")
                    else:
                        query(connection, f"ALTER SYSTEM SET {quoted} = %s", [text])
                except DbError as error:
                    if error.is_of_connection:
                        raise
                    errors[name] = error.text
            if not _reloads(connection):
                return dict.fromkeys(stored, "it did not reload its files, and its log says why")
        return errors

    def statement(self, name: str, stored: str | None) -> str:
        change = f"RESET {name}" if stored is None else f"SET {name} = '{stored}'"
        return f"ALTER SYSTEM {change}; SELECT pg_reload_conf();"


def _connect(at: Endpoint) -> Connection:
    """Always in one database, since each has its own grants on functions."""
    return bare_connection(at, select_database=False)


def _as_pressure_does(at: Endpoint) -> Connection:
    """The attempt's database may have settings of its own."""
    with _connect(at) as outside:
        return bare_connection(at, has_database(outside, at.database))


def _reloads(connection: Connection) -> bool:
    """The postmaster reloads first, so once this session has, every new one has the values."""
    [(before, _)] = query(connection, "SELECT pg_conf_load_time()::text, pg_reload_conf()")
    looks = polls(RELOAD_WITHIN_S, 0.005, longest_pause_s=0.2)
    return any(query(connection, "SELECT pg_conf_load_time()::text") != [(before,)] for _ in looks)


def _amount(text: str, unit: str) -> Decimal | None:
    """In bytes or microseconds. A bare number counts the variable's own unit, such as 8kB."""
    if NUMBER.fullmatch(text):
        one = _amount(unit if unit[:1].isdigit() else f"1{unit}", unit) if unit else 1
        return Decimal(text) * (one or 1)
    if unit not in _MICROSECONDS_IN:
        return bytes_in(text.replace(" ", "")) if unit else None
    time = re.fullmatch(r"([0-9]+(?:\.[0-9]+)?) ?([a-z]+)", text)
    factor = _MICROSECONDS_IN.get(time[2]) if time else None
    return Decimal(time[1]) * factor if time and factor else None


def _value_problem(kind: str, choices: list[str] | None, text: str, unit: str) -> str | None:
    if kind in ("integer", "real") and _amount(text, unit) is None:
        example = "10ms" if unit in _MICROSECONDS_IN else "64MB"
        return f"Give a number{f', or an amount such as {example}' if unit else ''}."
    choices = ["on", "off"] if kind == "bool" else choices
    if choices and not any(is_same(text, each) for each in choices):
        return f"Use one of: {', '.join(choices)}."
    return None


def _privilege_problem(connection: Connection, role: str, name: str) -> str | None:
    if query(connection, "SELECT current_setting('allow_alter_system', true)") == [("off",)]:
        return "The server's allow_alter_system is off. Use target.session or a `before` command."
    [(may_reload, is_superuser, release)] = query(connection, _MAY_RELOAD)
    if is_superuser:
        return None
    if release < 150000:
        return f"Before PostgreSQL 15, only a superuser may ALTER SYSTEM, and {role} is none."
    may_alter = query(connection, "SELECT has_parameter_privilege(%s, 'ALTER SYSTEM')", [name])
    if may_reload and may_alter == [(True,)]:
        return None
    [(to, database)] = query(connection, "SELECT quote_ident(current_user), current_database()")
    return (
        f"{role} lacks a privilege. In database {database}, run: GRANT ALTER SYSTEM ON PARAMETER "
        f"{name} TO {to}; GRANT SELECT ON pg_file_settings TO {to}; GRANT EXECUTE ON FUNCTION "
        f"pg_reload_conf(), pg_show_all_file_settings() TO {to};"
    )


def _reload_problem(connection: Connection) -> str | None:
    """A reload applies all that is in the files, and nothing if they have a fault."""
    faulty = "SELECT 1 FROM pg_file_settings WHERE error <> 'setting could not be applied'"
    if query(connection, faulty):
        return "The server's files have a fault, which pg_file_settings shows. Mend it."
    pending = [x for x, *rest in query(connection, _IN_THE_FILES) if _is_pending(*rest)]
    if not pending:
        return None
    return (
        f"A reload would also apply another change in the server's files, to {some(pending)}. "
        "Run SELECT pg_reload_conf() first, or take that change back."
    )


def _is_pending(text: str, value: str, unit: str) -> bool:
    if value in ("on", "off"):
        return TRUTHS.get(text.lower(), value) != value
    written, held, one = _amount(text, unit), _amount(value, unit), _amount("1", unit)
    if written is None or held is None or one is None:
        return False
    return abs(written - held) >= one if unit else abs(written - held) > abs(held) / 10**5
