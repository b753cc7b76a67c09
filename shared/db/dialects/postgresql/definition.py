"""A table as the system catalogs describe it, and the SQL that would make it again."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from shared.db.dialects.postgresql.ddl import as_one_statement
from shared.db.queries import Queryable, query


class Part(NamedTuple):
    kind: str
    name: str
    text: str  # What it is, without its name.
    sql: str | None  # The statement that adds it to the table, if one can.


_PARTS = """
    WITH t AS (
        SELECT c.*, c.oid::regclass::text AS named FROM pg_class c
        WHERE relname IN %s AND relkind IN ('r', 'p') AND pg_table_is_visible(oid)),
    columns AS (
        SELECT t.relname, named, a.*, typstorage FROM t
        JOIN pg_attribute a ON attrelid = t.oid AND attnum > 0 AND NOT attisdropped
        JOIN pg_type y ON y.oid = atttypid)
    SELECT relname, 0 AS step, 0 AS place, 'table', '', '', format('CREATE TABLE %%s ()', named)
    FROM t
    UNION ALL
    SELECT relname, 1, 0, 'option', '', text, 'ALTER TABLE ' || named || ' ' || sql
    FROM t, LATERAL (
        SELECT 'UNLOGGED', 'SET UNLOGGED' WHERE relpersistence = 'u'
        UNION ALL SELECT x, format('SET (%%s)', x) FROM unnest(reloptions) x
        UNION ALL SELECT 'toast.' || x, format('SET (toast.%%s)', x)
            FROM pg_class toast, unnest(toast.reloptions) x WHERE toast.oid = t.reltoastrelid
        UNION ALL SELECT 'tablespace=' || spcname, format('SET TABLESPACE %%I', spcname)
            FROM pg_tablespace WHERE oid = reltablespace
        UNION ALL SELECT 'method=' || amname, format('SET ACCESS METHOD %%I', amname)
            FROM pg_am WHERE oid = relam AND amname <> 'heap'
        UNION ALL SELECT 'PARTITION BY ' || pg_get_partkeydef(t.oid), NULL
            WHERE relkind = 'p'
        UNION ALL SELECT 'ROW LEVEL SECURITY', 'ENABLE ROW LEVEL SECURITY' WHERE relrowsecurity
        UNION ALL SELECT 'REPLICA IDENTITY FULL', 'REPLICA IDENTITY FULL' WHERE relreplident = 'f'
    ) AS options (text, sql)
    UNION ALL
    SELECT relname, 2, attnum, 'column', attname, text,
        format('ALTER TABLE %%s ADD %%I %%s', named, attname, text)
    FROM columns LEFT JOIN pg_attrdef ON adrelid = attrelid AND adnum = attnum, concat_ws(' ',
        format_type(atttypid, atttypmod),
        (SELECT format('COLLATE %%I', collname) FROM pg_collation
            WHERE oid = attcollation AND collname <> 'default'),
        CASE WHEN attnotnull THEN 'NOT NULL' END,
        CASE attgenerated
            WHEN '' THEN 'DEFAULT ' || pg_get_expr(adbin, adrelid)
            ELSE format('GENERATED ALWAYS AS (%%s)', pg_get_expr(adbin, adrelid))
                || CASE attgenerated WHEN 's' THEN ' STORED' ELSE '' END END) AS text
    UNION ALL
    SELECT relname, 3, attnum, 'column', attname, text,
        format('ALTER TABLE %%s ALTER %%I SET %%s', named, attname, text)
    FROM columns, unnest(ARRAY[
        CASE WHEN attstattarget >= 0 THEN 'STATISTICS ' || attstattarget END,
        CASE WHEN attstorage <> typstorage THEN 'STORAGE ' || CASE attstorage
            WHEN 'p' THEN 'PLAIN' WHEN 'e' THEN 'EXTERNAL' WHEN 'm' THEN 'MAIN' ELSE 'EXTENDED'
            END END,
        'COMPRESSION ' || CASE attcompression WHEN 'p' THEN 'pglz' WHEN 'l' THEN 'lz4' END,
        '(' || array_to_string(attoptions, ', ') || ')']) AS text
    WHERE text IS NOT NULL
    UNION ALL
    SELECT relname, 4, 0, CASE contype WHEN 'p' THEN 'primary key' ELSE 'constraint' END, conname,
        text, format('ALTER TABLE %%s ADD CONSTRAINT %%I %%s', named, conname, text)
    FROM t JOIN pg_constraint c ON conrelid = t.oid AND contype NOT IN ('n', 't'),
        pg_get_constraintdef(c.oid) AS text
    UNION ALL
    SELECT t.relname, 5, 0, 'index', i.relname, concat(
            CASE WHEN indisunique THEN 'UNIQUE ' END,
            regexp_replace(substr(sql, strpos(sql, ' USING ') + 7), '^btree ', ''),
            CASE WHEN NOT indisvalid THEN ' INVALID' END),
        sql
    FROM t JOIN pg_index ON indrelid = t.oid JOIN pg_class i ON i.oid = indexrelid,
        pg_get_indexdef(indexrelid) AS sql
    WHERE NOT EXISTS (SELECT FROM pg_constraint WHERE conindid = indexrelid AND conrelid = t.oid)
    UNION ALL
    SELECT t.relname, 6, 0, 'option', '', 'cluster=' || i.relname,
        format('ALTER TABLE %%s CLUSTER ON %%I', named, i.relname)
    FROM t JOIN pg_index ON indrelid = t.oid AND indisclustered
        JOIN pg_class i ON i.oid = indexrelid
    UNION ALL
    SELECT relname, 7, 0, kind, name, sql, sql FROM t, LATERAL (
        SELECT 'trigger', tgname, pg_get_triggerdef(oid) FROM pg_trigger
            WHERE tgrelid = t.oid AND NOT tgisinternal
        UNION ALL SELECT 'statistics', stxname, pg_get_statisticsobjdef(oid) FROM pg_statistic_ext
            WHERE stxrelid = t.oid
        UNION ALL SELECT 'rule', rulename, rtrim(pg_get_ruledef(oid), ';') FROM pg_rewrite
            WHERE ev_class = t.oid
    ) AS others (kind, name, sql)
    UNION ALL
    SELECT relname, 8, 0, 'policy', polname, concat(pg_get_expr(polqual, polrelid)), NULL
    FROM t JOIN pg_policy ON polrelid = t.oid
    UNION ALL
    SELECT relname, 8, 0, 'publication', pubname,
        CASE WHEN is_whole THEN 'of all rows' ELSE 'with a filter' END,
        CASE WHEN is_whole AND pg_has_role(pubowner, 'USAGE')
            THEN format('ALTER PUBLICATION %%I ADD TABLE %%s', pubname, named) END
    FROM t JOIN pg_publication_rel r ON prrelid = t.oid JOIN pg_publication p ON p.oid = prpubid,
        -- Release 14 lacks these two columns.
        LATERAL (SELECT NOT jsonb_strip_nulls(to_jsonb(r)) ?| '{prqual,prattrs}') AS x (is_whole)
    UNION ALL
    SELECT relname, 9, 0, 'comment', '', text, format('COMMENT ON TABLE %%s IS %%L', named, text)
    FROM t, obj_description(t.oid, 'pg_class') AS text
    ORDER BY 1, 2, 3, 5, 6"""


def parts_of(connection: Queryable, tables: Iterable[str]) -> dict[str, list[Part]]:
    """Of those that exist, in the order in which they must be made."""
    found = defaultdict(list)
    for table, _step, _place, *part in query(connection, _PARTS, [list(tables)]):
        found[table].append(Part(*part))
    return dict(found)


def sql_of(parts: Iterable[Part]) -> str:
    return as_one_statement(part.sql for part in parts if part.sql)
