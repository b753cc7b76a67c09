"""A database's grants and settings, which a copy from a template must be given again."""

import re
from typing import NamedTuple

from shared.db.dialects.postgresql.ddl import quote_name, quote_text
from shared.db.queries import Connection, query

_DATABASE = "DATABASE"
_GRANTS = """
    WITH acls (preamble, object, columns, acl) AS (
        SELECT '', 'DATABASE', '', COALESCE(datacl, acldefault('d', datdba))
        FROM pg_database WHERE datname = current_database()
        UNION ALL SELECT '', format('SCHEMA %I', nspname), '',
            COALESCE(nspacl, acldefault('n', nspowner))
        FROM pg_namespace WHERE nspname !~ '^pg_(toast_)?temp_'
        UNION ALL SELECT '', format('TABLE %s.%I', relnamespace::regnamespace, relname), '',
            COALESCE(relacl, acldefault('r', relowner))
        FROM pg_class WHERE relkind IN ('r', 'v')
        UNION ALL SELECT '', format('TABLE %s.%I', relnamespace::regnamespace, relname),
            format(' (%I)', attname), attacl
        FROM pg_attribute JOIN pg_class c ON c.oid = attrelid WHERE attacl IS NOT NULL
        UNION ALL SELECT '', 'FUNCTION ' || oid::regprocedure, '', proacl
        FROM pg_proc WHERE proacl IS NOT NULL
        UNION ALL SELECT
            concat('ALTER DEFAULT PRIVILEGES FOR ROLE ', defaclrole::regrole,
                ' IN SCHEMA ' || NULLIF(defaclnamespace, 0)::regnamespace, ' '),
            CASE defaclobjtype WHEN 'r' THEN 'TABLES' WHEN 'S' THEN 'SEQUENCES'
                WHEN 'f' THEN 'FUNCTIONS' WHEN 'T' THEN 'TYPES' WHEN 'n' THEN 'SCHEMAS'
                ELSE 'LARGE OBJECTS' END,
            '', defaclacl
        FROM pg_default_acl)
    SELECT preamble, privilege_type || columns, object,
        CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END, is_grantable
    FROM acls, aclexplode(acl)"""
_SETTINGS = """
    SELECT COALESCE(NULLIF(setrole, 0)::regrole::text, ''), unnest(setconfig)
    FROM pg_db_role_setting JOIN pg_database d ON d.oid = setdatabase WHERE datname = %s"""
# Each item of these is a literal of its own.
_LISTS = ("search_path", "temp_tablespaces", "local_preload_libraries", "session_preload_libraries")
_ITEM = re.compile(r'"((?:[^"]|"")*)"|([^,\s]+)')


class Grant(NamedTuple):
    preamble: str
    privilege: str
    object: str
    grantee: str
    is_grantable: bool

    def sql(self, database: str, *, revokes: bool) -> str:
        on = f"{_DATABASE} {quote_name(database)}" if self.object == _DATABASE else self.object
        if revokes:
            return f"{self.preamble}REVOKE {self.privilege} ON {on} FROM {self.grantee}"
        option = " WITH GRANT OPTION" if self.is_grantable else ""
        return f"{self.preamble}GRANT {self.privilege} ON {on} TO {self.grantee}{option}"


def grants_in(inside: Connection) -> set[Grant]:
    return {Grant(*row) for row in query(inside, _GRANTS)}


def give_grants(inside: Connection, database: str, wanted: set[Grant]) -> bool:
    """Whether it then has just those. A table that `wanted` lacks keeps its own."""
    known = {each.object for each in wanted}

    def held() -> set[Grant]:
        found = grants_in(inside)
        return {x for x in found if x.object in known or not x.object.startswith("TABLE ")}

    before = held()
    for each in sorted(before - wanted):
        query(inside, each.sql(database, revokes=True))
    for each in sorted(wanted - before):
        query(inside, each.sql(database, revokes=False))
    return held() == wanted


def copy_settings(connection: Connection, source: str, copy: str) -> bool:
    """Those of ALTER DATABASE and ALTER ROLE ... IN DATABASE. Whether both then have the same."""
    wanted = query(connection, _SETTINGS, [source])
    for role, setting in wanted:
        name, _, value = setting.partition("=")
        items = [value]
        if name in _LISTS:
            items = [bare or quoted.replace('""', '"') for quoted, bare in _ITEM.findall(value)]
        query(
            connection,
            f"ALTER {f'ROLE {role} IN ' if role else ''}DATABASE {quote_name(copy)} "
            f"SET {quote_name(name)} = {', '.join(map(quote_text, items))}",
        )
    return set(query(connection, _SETTINGS, [copy])) == set(wanted)
