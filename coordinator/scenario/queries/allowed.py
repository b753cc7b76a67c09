"""What a query's statement may do. It guards against mistakes, and is no sandbox."""

from collections.abc import Collection, Iterator

from sqlglot import exp

from coordinator.scenario.queries.sql_text import is_placeholder
from coordinator.scenario.values import Mistake
from shared.world.catalog import HASH_COLUMN, TABLES, WATERMARK_COLUMN

_WRITES = (exp.Insert, exp.Update, exp.Delete)
_SERVERS_OWN = {"information_schema", "mysql", "performance_schema", "pg_catalog", "sys"}
_CONTROLS = (exp.Transaction, exp.Commit, exp.Rollback)


def require_allowed(tree: exp.Expr, schemas: Collection[str], writes: bool) -> None:
    """A write may also stand within a SELECT's WITH."""
    if isinstance(tree, _CONTROLS):
        raise Mistake("begins or ends a transaction. Leave it out: each query runs as one.")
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
    keys = [each.this for each in tree.find_all(exp.Ordered)]
    keys += (key for each in tree.find_all(exp.Group) for key in each.expressions)
    if any(is_placeholder(key.unnest()) for key in keys):
        raise Mistake(
            "sorts or groups by a placeholder, which is a value and names no column. "
            "Declare a query for each column."
        )
    if not writes and tree.find(exp.Lock, *_WRITES):
        raise Mistake("writes or locks rows, and only a plain SELECT may run. Set writes = true.")
    for table in (table for write in tree.find_all(*_WRITES) for table in _written_by(write)):
        if table.db.lower() in _SERVERS_OWN:
            raise Mistake("writes to a table of the server's. Write only to tables of your own.")
        if (name := table.name.lower()) in TABLES and table.db.lower() in schemas:
            raise Mistake(f"writes to tipoc's table {name}. Write only to tables of your own.")


def _written_by(write: exp.Expr) -> Iterator[exp.Table]:
    """Where several tables are joined, each that may be meant."""
    joined = _joined(write.this)
    if isinstance(write, exp.Update) and len(joined) > 1:
        for column in (each.find(exp.Column) for each in write.expressions):
            yield from (table for table in joined if not column or _may_hold(table, column))
    elif isinstance(write, exp.Delete):
        named = write.args.get("tables")  # Between DELETE and FROM.
        others = [*joined, *(x for each in write.args.get("using") or () for x in _joined(each))]
        for each in named or joined:
            meant = (x for x in others if x.alias_or_name.lower() == each.name.lower())
            yield from [*meant, *([] if named else [each])] or others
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
