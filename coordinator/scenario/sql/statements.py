"""The statements that `schema.after_load` may hold: those on tipoc's tables or their session.

This is no sandbox: it keeps a scenario from changing the server, or storing a secret, by mistake.
"""

from collections.abc import Iterator

from coordinator.scenario.sql.names import check_names, take_own_name, take_table
from coordinator.scenario.sql.options import check_options, take_partitions
from coordinator.scenario.sql.tokens import Cursor
from shared.db.dialects.dialect import ObjectName

ELSEWHERE = (
    "Run it yourself beforehand or, for one side of a comparison, in a `before` command. "
    "The other side's `before` must then undo it."
)
_UNLISTED = (
    "is not of an allowed kind: ALTER TABLE, CREATE or DROP of an index, a trigger or a placement "
    f"policy, ANALYZE, OPTIMIZE, CHECK or SPLIT TABLE, or SET for the session. {ELSEWHERE}"
)
BEYOND_SESSION = f"sets something beyond its own session. {ELSEWHERE}"
_OUTLASTS_SIDE = f"changes a policy, which no restore takes back. {ELSEWHERE}"
MOVES_TABLE = "renames a table, or takes rows out of it. Leave that out."
_IN_A_TRIGGER = (
    "has a trigger that does more than SET, SIGNAL, and read or write tipoc's tables. "
    "Leave the rest out."
)
_ALTERATIONS = (
    *("ADD", "ALTER", "CHANGE", "DROP", "MODIFY", "RENAME COLUMN", "RENAME INDEX", "RENAME KEY"),
    *("ALGORITHM", "LOCK", "FORCE", "ORDER BY", "ENABLE KEYS", "DISABLE KEYS"),
    *("CONVERT TO CHARACTER SET", "CONVERT TO CHARSET", "WITH VALIDATION", "WITHOUT VALIDATION"),
    *("SECONDARY_LOAD", "SECONDARY_UNLOAD", "CACHE", "NOCACHE", "COMPACT"),
)
_OF_PARTITIONS = tuple(
    f"{verb} PARTITION"
    for verb in ("ADD", "ANALYZE", "CHECK", "COALESCE", "DROP", "OPTIMIZE", "REBUILD", "REORGANIZE")
)
_INDEXES = tuple(f"{x} INDEX" for x in ("", "UNIQUE", "FULLTEXT", "SPATIAL", "VECTOR", "COLUMNAR"))


def check_statement(sql: Cursor, database: str, *, of_side: bool) -> None:
    while sql.take("SET STATEMENT"):
        _check_assignments(sql.until("FOR"), database)
        sql.take("FOR")
    if creates := sql.take("CREATE OR REPLACE", "CREATE"):
        if sql.take("DEFINER"):
            sql.until("TRIGGER", "PROCEDURE", "FUNCTION", "EVENT", "VIEW")
        if sql.take("TRIGGER"):
            _check_trigger(sql, database)
            return
    statement = one_statement(sql)
    if creates:
        _check_creation(statement, database, replaces_for_side=of_side and creates != "CREATE")
    elif statement:
        _check_other(statement, database, of_side)


def unsure_names(sql: Cursor) -> Iterator[ObjectName]:
    """Those of which only the server can say whether they are of tipoc's tables."""
    if sql.until("TRIGGER") and sql.take("TRIGGER IF EXISTS", "TRIGGER IF NOT EXISTS", "TRIGGER"):
        yield ObjectName(sql.peek(2 if sql.peek(1).key == "." else 0).value)


def one_statement(sql: Cursor) -> Cursor:
    statement = sql.until(";")
    while sql.take(";"):
        pass
    if sql:
        raise sql.refusal("holds several statements. Give each as an item of its own.")
    return statement


def _check_creation(sql: Cursor, database: str, replaces_for_side: bool) -> None:
    if sql.take(*_INDEXES):
        _take_through_table(sql, database)
    elif not sql.take("PLACEMENT POLICY"):
        raise sql.refusal(_UNLISTED)
    elif replaces_for_side:
        raise sql.refusal(_OUTLASTS_SIDE)
    check_names(sql, database)


def _check_other(sql: Cursor, database: str, of_side: bool) -> None:
    unlisted = sql.refusal(_UNLISTED)
    if sql.take("SET"):
        _check_assignments(sql, database)
    elif sql.take("ALTER PLACEMENT POLICY"):
        if of_side:
            raise sql.refusal(_OUTLASTS_SIDE)
    elif sql.take("ALTER"):
        sql.take("ONLINE")
        sql.take("IGNORE")
        if not sql.take("TABLE IF EXISTS", "TABLE"):
            raise unlisted
        take_table(sql, database)
        _check_alterations(sql, database)
    elif sql.take("DROP INDEX"):
        _take_through_table(sql, database)
    elif sql.take("DROP TRIGGER IF EXISTS", "DROP TRIGGER"):
        take_own_name(sql, database)
    elif sql.take("ANALYZE", "OPTIMIZE", "CHECK"):
        sql.take("NO_WRITE_TO_BINLOG", "LOCAL")
        if not sql.take("TABLE", "TABLES"):
            raise unlisted
        take_table(sql, database)
        while sql.take(","):
            take_table(sql, database)
    elif sql.take("SPLIT REGION FOR", "SPLIT"):
        if not sql.take("TABLE", "PARTITION TABLE"):
            raise unlisted
        take_table(sql, database)
    elif not sql.take("DROP PLACEMENT POLICY"):
        raise unlisted
    check_names(sql, database)


def _take_through_table(sql: Cursor, database: str) -> None:
    """The table on which an index or a trigger is."""
    sql.until("ON")
    sql.next()
    take_table(sql, database)


def _check_alterations(sql: Cursor, database: str) -> None:
    if sql.take("WAIT"):
        sql.next()
    sql.take("NOWAIT")
    while sql:
        if sql.take(*_OF_PARTITIONS):
            while sql and sql.peek().kind != "group":  # Their names, or their number.
                sql.next()
            take_partitions(sql, database)
        elif sql.sees("PARTITION") and not sql.sees("PARTITION BY"):  # TiDB, for one partition.
            sql.next()
            sql.next()
        elif sql.take("ORDER BY", "SET TIFLASH REPLICA"):  # Their commas part no alterations.
            check_names(sql.until("PARTITION BY"), database)
        elif sql.take(*_ALTERATIONS):
            check_names(sql.until(",", "PARTITION BY"), database)
        elif sql.sees("RENAME", "EXCHANGE", "TRUNCATE", "DISCARD", "IMPORT", "CONVERT"):
            raise sql.refusal(MOVES_TABLE)
        else:
            check_options(sql.until(","), database)
        sql.take(",")


def _check_assignments(sql: Cursor, database: str, *, in_trigger: bool = False) -> None:
    if sql.take("TRANSACTION", "SESSION TRANSACTION"):
        check_names(sql, database)
    for each in sql.parts(","):
        if not each.take("NAMES", "CHARACTER SET", "CHARSET"):
            refusal = each.refusal(BEYOND_SESSION)
            each.take("SESSION", "LOCAL", *(["NEW ."] if in_trigger else []))
            name = each.next()
            scope, _, rest = name.value.upper().rpartition(".")
            if name.value in ("@", "@@") or (scope and not rest):  # The name follows in quotes.
                each.next()
            is_own = scope in ("", "@@SESSION", "@@LOCAL") or not scope.startswith("@@")
            if not is_own or name.key == "PASSWORD" or not each.take("=", ":="):
                raise refusal
        check_names(each, database)


def _check_trigger(sql: Cursor, database: str) -> None:
    sql.take("IF NOT EXISTS")
    take_own_name(sql, database)
    _take_through_table(sql, database)
    sql.take("FOR EACH ROW")
    if sql.take("FOLLOWS", "PRECEDES"):
        sql.next()
    for step in sql.parts(";"):
        _take_control(step, database)
        _check_step(step, database)


def _take_control(sql: Cursor, database: str) -> None:
    """All that may stand before a statement of a trigger's body, such as BEGIN or IF ... THEN."""
    while True:
        if sql.peek(1).key == ":":  # A label.
            sql.next()
            sql.next()
        elif sql.take("IF", "ELSEIF", "CASE", "WHEN"):
            _take_condition(sql, database)
        elif sql.take("WHILE"):
            check_names(sql.until("DO"), database)
            sql.next()
        elif sql.take("DECLARE CONTINUE HANDLER FOR", "DECLARE EXIT HANDLER FOR"):
            _take_handled(sql)
        elif not sql.take("BEGIN NOT ATOMIC", "BEGIN", "ELSE", "LOOP", "REPEAT"):
            return


def _take_handled(sql: Cursor) -> None:
    while True:
        sql.take("SQLSTATE VALUE", "SQLSTATE", "NOT")
        sql.next()
        if not sql.take(","):
            return


def _take_condition(sql: Cursor, database: str) -> None:
    """Takes a condition with its THEN. Those of a CASE expression within it do not count."""
    tokens, depth = [], 0
    while sql and (depth or not sql.sees("THEN")):
        tokens.append(sql.next())
        depth += {"CASE": 1, "END": -1}.get(tokens[-1].key, 0)
    sql.next()
    check_names(Cursor(tokens), database)


def _check_step(sql: Cursor, database: str) -> None:
    if sql.take("SET"):
        _check_assignments(sql, database, in_trigger=True)
    elif verb := sql.take("INSERT", "REPLACE", "UPDATE", "DELETE"):
        while sql.take("LOW_PRIORITY", "HIGH_PRIORITY", "QUICK", "IGNORE", "INTO"):
            pass
        if verb in ("INSERT", "REPLACE"):
            take_table(sql, database)
        check_names(sql, database, in_tables=verb == "UPDATE")
    elif sql and not sql.take(
        *("SELECT", "DO", "DECLARE", "SIGNAL", "RESIGNAL", "OPEN", "CLOSE", "FETCH NEXT FROM"),
        *("FETCH FROM", "FETCH", "END", "UNTIL", "LEAVE", "ITERATE"),
    ):
        raise sql.refusal(_IN_A_TRIGGER)
    check_names(sql, database)
