"""What a database holds, and who is in it. Only one that holds nothing else may be dropped."""

from shared.db.dialects.postgresql.ddl import quote_name
from shared.db.dialects.postgresql.session_setup import APPLICATION_NAME
from shared.db.queries import Connection, query
from shared.world.catalog import TABLES

_FIRST_USERS_OID = 16384
# Every catalog is searched, so a kind of object that a later release adds is found too. Default
# privileges are grants, and no objects.
_CATALOGS = """
    SELECT relname FROM pg_class c JOIN pg_attribute ON attrelid = c.oid AND attname = 'oid'
    WHERE relnamespace = 'pg_catalog'::regnamespace AND relkind = 'r' AND NOT relisshared
    AND relname NOT IN ('pg_default_acl', 'pg_largeobject_metadata')
    AND has_table_privilege(c.oid, 'SELECT')"""
_OTHERS = """
    WITH RECURSIVE own (class, id) AS (
        SELECT 'pg_class'::regclass::oid, oid FROM pg_class
        WHERE relname IN %s AND obj_description(oid, 'pg_class') ~ %s
        UNION SELECT 'pg_namespace'::regclass::oid, oid FROM pg_namespace
        WHERE nspname ~ '^pg_(toast_)?temp_'
        UNION SELECT classid, objid FROM pg_depend JOIN own ON (refclassid, refobjid) = (class, id)
        WHERE deptype IN ('a', 'i') AND NOT EXISTS (
            SELECT FROM pg_class WHERE classid = 'pg_class'::regclass AND oid = objid
            AND relkind IN ('r', 'p', 'f'))),
    others AS (SELECT * FROM ({}) AS found (class, id) EXCEPT SELECT * FROM own)
    SELECT pg_describe_object(class, id, 0), EXISTS (
        SELECT FROM pg_depend JOIN others whole ON (refclassid, refobjid) = (whole.class, whole.id)
        WHERE (classid, objid) = (others.class, others.id) AND objid <> refobjid
        AND deptype IN ('a', 'e', 'i')) AS is_part
    FROM others WHERE class <> 'pg_enum'::regclass
    UNION ALL SELECT 'large objects', false WHERE EXISTS (SELECT FROM pg_largeobject_metadata)
    UNION ALL SELECT 'subscription ' || subname, false FROM pg_subscription
        WHERE subdbid = (SELECT oid FROM pg_database WHERE datname = current_database())
    UNION ALL SELECT 'replication slot ' || slot_name, false FROM pg_replication_slots
        WHERE database = current_database()
    ORDER BY 1"""
_SESSIONS = """
    SELECT pid FROM pg_stat_activity
    WHERE datname = %s AND usename IS NOT NULL AND application_name <> %s ORDER BY 1"""


def other_objects(inside: Connection, attempt_id: str | None = None) -> list[str]:
    """All but that attempt's tables, with their indexes and other parts."""
    made = " UNION ALL ".join(
        f"SELECT tableoid, oid FROM pg_catalog.{quote_name(name)} WHERE oid >= {_FIRST_USERS_OID}"
        for (name,) in query(inside, _CATALOGS)
    )
    mark = attempt_id and rf"^tipoc format \d+ attempt {attempt_id}\M"
    found = query(inside, _OTHERS.format(made), [list(TABLES), mark])
    return [name for name, is_part in found if not is_part] or [name for name, _ in found]


def other_sessions(connection: Connection, database: str) -> list[str]:
    """Those of other clients, or a pooler's idle ones. tipoc's own are about to end."""
    return [str(pid) for (pid,) in query(connection, _SESSIONS, [database, APPLICATION_NAME])]
