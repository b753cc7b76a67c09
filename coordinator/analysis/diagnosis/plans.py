"""Reads the output of EXPLAIN, in the form of MySQL, TiDB or PostgreSQL."""

import re
from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple

from coordinator.evidence.side_files import Plan

# Every statement goes by a key, so a scan is wrong unless the table is too small to matter.
MOST_SCANNED = 200
# A scan in an index's order is estimated at the statement's LIMIT, however far it must go.
_ALWAYS_LARGE = ("daily_market", "holding", "holding_history", "trade", "trade_history")
MOST_SORTED = 10_000  # No statement sorts more than one account's or one sector's rows.
# PostgreSQL's plan is lines of text. These columns give the size of the table that a line reads.
TABLE_ROWS, TABLE_PAGES = "table rows", "table pages"
MOST_SCANNED_PAGES = 32  # With no hints to follow, it rightly scans a table of fewer.
_RIGHTLY_HASHED = ("company", "last_trade", "security")  # A join needs a large share of each.
_SCAN = re.compile(
    r"(Seq|Index|Index Only|Bitmap Heap) Scan (?:Backward )?(?:using (\S+) )?on (\w+)"
)


class Step(NamedTuple):
    table: str
    key: str | None
    rows: int
    scans: bool
    sorts: bool


def problem_of(plan: Plan) -> str | None:
    steps = sorted(_steps(plan), key=lambda step: -step.rows)
    for step in steps:
        if step.scans and step.rows > MOST_SCANNED:
            return f"scans all of {step.table} (about {step.rows:,} rows)"
        if step.scans and step.key and step.table in _ALWAYS_LARGE:
            return f"scans {step.table} in the order of {step.key}"
    for step in steps:
        if step.sorts and step.rows > MOST_SORTED:
            return f"sorts about {step.rows:,} rows of {step.table}"
    return None


def table_in(problem: str) -> str:
    """The table that a problem is about."""
    found = re.match(r"(?:scans (?:all of )?|sorts .* of )(\S+)", problem)
    return found[1] if found else ""


def change_between(before: Plan, after: Plan) -> str | None:
    """Inputs that match no row cut a plan short, so only tables in both are compared."""
    old, new = ({x.table: _access(x) for x in _steps(plan)} for plan in (before, after))
    changes = [
        f"{table} is read by {new[table]}, and was read by {old[table]}"
        for table in new
        if old.get(table, new[table]) != new[table]
    ]
    return f"{'; '.join(changes)} in window {before.window}" if changes else None


def _access(step: Step) -> str:
    return "a scan" if step.scans else step.key or "its key"


def _steps(plan: Plan) -> list[Step]:
    rows = [
        {name.lower(): cell or "" for name, cell in zip(plan.columns, step, strict=False)}
        for step in plan.steps
    ]
    if TABLE_ROWS in plan.columns:
        return list(_postgresql_steps(rows))
    return _tidb_steps(rows) if "estRows" in plan.columns else _mysql_steps(rows)


def _count(text: str) -> int:
    found = re.match(r"\d+", text)
    return int(found[0]) if found else 0


def _mysql_steps(rows: list[dict[str, str]]) -> list[Step]:
    return [
        Step(
            row["table"],
            row.get("key"),
            _count(row.get("rows", "")),
            scans=row.get("type") in ("ALL", "index", "hash_ALL", "hash_index"),
            sorts="Using filesort" in row.get("extra", ""),
        )
        for row in rows
        if row.get("table") and not row["table"].startswith("<")  # Such as <derived2>.
    ]


def _tidb_steps(rows: list[dict[str, str]]) -> list[Step]:
    sorts = any(re.search(r"(Sort|TopN)_\d", row.get("id", "")) for row in rows)
    steps = []
    for row in rows:
        found = re.match(r"table:(\w+)(?:.*index:(\w+))?", row.get("access object", ""))
        if found and "RowIDScan" not in (operator := row.get("id", "")):
            count = _count(row["estrows"])
            steps.append(Step(found[1], found[2], count, "FullScan" in operator, sorts))
    return steps


def table_scanned_in(line: str) -> str | None:
    """For a line of PostgreSQL's plan."""
    found = _SCAN.search(line)
    return found[3] if found and "(cost=" in line and "Bitmap Index" not in line else None


def _postgresql_steps(rows: list[dict[str, str]]) -> Iterator[Step]:
    """A line with a cost is a step, and those below it have its conditions."""
    lines = [row.get("query plan", "") for row in rows]
    sorts = any(re.match(r"[\s>-]*Sort  \(cost", line) for line in lines)
    for place, (row, line) in enumerate(zip(rows, lines, strict=True)):
        if not (table_scanned_in(line) and (found := _SCAN.search(line))):
            continue
        (_, key, table), below = found.groups(), lines[place + 1 :]
        conditions = " ".join(takewhile(lambda each: "(cost=" not in each, below))
        if found[1] == "Bitmap Heap":
            index = re.search(r"Bitmap Index Scan on (\S+)", " ".join(below))
            key = index[1] if index else None
        if " Cond: " in conditions:
            yield Step(table, key, _count(line.partition(" rows=")[2]), scans=False, sorts=sorts)
            continue
        # A merge join reads an index only as far as it needs to.
        may_be_right = table not in _ALWAYS_LARGE if key else table in _RIGHTLY_HASHED
        is_large = _count(row[TABLE_PAGES]) > MOST_SCANNED_PAGES
        if is_large and ("Filter: " in conditions or not may_be_right):
            yield Step(table, key, _count(row[TABLE_ROWS]), scans=True, sorts=sorts)
