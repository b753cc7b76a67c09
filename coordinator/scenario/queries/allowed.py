"""What a query's statement may do. It guards against mistakes, and is no sandbox."""

from collections.abc import Iterator

from sqlglot import exp

from coordinator.scenario.values import Mistake
from shared.world.catalog import HASH_COLUMN, TABLES, WATERMARK_COLUMN

_WRITES = (exp.Insert, exp.Update, exp.Delete)
_SERVERS_OWN = {"information_schema", "mysql", "performance_schema", "pg_catalog", "sys"}
_DEFAULT_SCHEMA = "public"


def require_allowed(tree: exp.Expr, database: str, writes: bool) -> None:
    """A write may also stand within a SELECT's WITH."""
    if not isinstance(tree, (exp.Query, *_WRITES)) or tree.find(exp.Merge, exp.Command):
        raise Mistake(
            "is of a kind that a query may not have. Use SELECT, or with writes = true also "
            "INSERT, UPDATE and DELETE."
        )
    if tree.find(exp.Into):
        raise Mistake("has SELECT ... INTO. Leave INTO out.")
    markers = (x for x in tree.find_all(exp.Parameter) if x.name.isdecimal())
    if tree.find(exp.Placeholder) or any(markers):
        raise Mistake("has a marker for a value. Write a placeholder instead, such as {account}.")
    if not writes and tree.find(exp.Lock, *_WRITES):
        raise Mistake("writes or locks rows, and only a plain SELECT may run. Set writes = true.")
    for table in (table for write in tree.find_all(*_WRITES) for table in _written_by(write)):
        if table.db.lower() in _SERVERS_OWN:
            raise Mistake("writes to a table of the server's. Write only to tables of your own.")
        if name := _name_if_ours(table, database):
            raise Mistake(f"writes to tipoc's table {name}. Write only to tables of your own.")


def _name_if_ours(table: exp.Table, database: str) -> str | None:
    # The parser takes a modifier such as LOW_PRIORITY for the table, and the table for its alias.
    name = (table.alias if table.name.upper() == "LOW_PRIORITY" else table.name).lower()
    is_here = table.db.lower() in ("", database.lower(), _DEFAULT_SCHEMA)
    return name if is_here and name in TABLES else None


def _written_by(write: exp.Expr) -> Iterator[exp.Table]:
    """Where several tables are joined, each that may be meant."""
    joined = _joined(write.this)
    if isinstance(write, exp.Update) and len(joined) > 1:
        for column in (each.find(exp.Column) for each in write.expressions):
            yield from (table for table in joined if not column or _may_hold(table, column))
    elif isinstance(write, exp.Delete):
        named = write.args.get("tables") or joined
        others = [*joined, *(x for each in write.args.get("using") or () for x in _joined(each))]
        for each in named:
            meant = [x for x in others if x.alias.lower() == each.name.lower()]
            is_known = any(x.name.lower() == each.name.lower() for x in others)
            yield from meant or ([each] if is_known else others)
    else:
        yield from joined


def _joined(source: exp.Expr) -> list[exp.Table]:
    """Without those that a subquery only reads."""
    nodes = source.walk(prune=lambda node: isinstance(node, exp.Select))
    return [node for node in nodes if isinstance(node, exp.Table)]


def _may_hold(table: exp.Table, column: exp.Column) -> bool:
    if column.table:
        return column.table.lower() == table.alias_or_name.lower()
    ours = TABLES.get(table.name.lower())
    return not ours or column.name.lower() in (*ours.columns, HASH_COLUMN, WATERMARK_COLUMN)
