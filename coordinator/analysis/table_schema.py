"""The tables' schema in one form for every kind of server, and its changes in words."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from hashlib import sha256

import orjson

from coordinator.evidence.conditions import SchemaChange
from shared.base.phrases import some
from shared.base.redaction import redact
from shared.db.dialects.mysql.ddl import index_definition, table_definitions
from shared.world.catalog import HASH_COLUMN, TABLES, WATERMARK_COLUMN

Schema = dict[tuple[str, str], str]  # Each definition, by its table and the name of its part.

OPTIONS, PRIMARY_KEY = "options", "primary key"
_LONGEST_SHOWN = 160
_VERSIONED = re.compile(r"/\*(?:M?!\d*|T!(?:\[\w+\])?)(.*?)\*/", re.DOTALL)
_INDEX = re.compile(r"((?:UNIQUE|FULLTEXT|SPATIAL|VECTOR) )?(?:KEY|INDEX) (.+?) ?(\(.*)")
# What one server prints and another leaves out, and what tipoc's own CREATE TABLE says.
_USUAL_IN_A_COLUMN = re.compile(
    r"(?<=INT)\(\d+\)| CHARACTER SET utf8mb4\b| COLLATE utf8mb4_bin\b| DEFAULT NULL\b", re.I
)
_USUAL_OPTIONS = re.compile(
    r"ENGINE=InnoDB\b|DEFAULT CHARSET=utf8mb4\b|COLLATE=utf8mb4_bin\b|AUTO_INCREMENT=\d+"
    r"|COMMENT='tipoc format [^']*'"
)

_PARTITIONING = "partitioning"  # As in REMOVE PARTITIONING.
_OPTION = re.compile(r"(\w+) ?= ?('[^']*'|\S+)")
# A server prints these of its own accord, once the option that they go with has changed.
_IMPLIED_BY = {"page_checksum": "engine", "transactional": "engine", "collate": "charset"}


@cache
def standard_schema(layout: int) -> Schema:
    return {
        (name, part): definition
        for name, table in TABLES.items()
        for line in (
            *table_definitions(table, layout),
            *map(index_definition, table.late_indexes),
        )
        for part, definition in [_part(line)]
    }


def schema_of(table: str, shown: str) -> Schema:
    """`shown` is the answer to SHOW CREATE TABLE."""
    body, _, options = shown.partition("\n)")
    parts = dict(map(_part, body.split("\n")[1:]))
    if options := _plain(_USUAL_OPTIONS.sub("", options)):
        parts[OPTIONS] = options
    return {(table, part): definition for part, definition in parts.items()}


def _plain(sql: str) -> str:
    return " ".join(_VERSIONED.sub(r"\1", sql).replace("`", "").split()).replace(", ", ",")


def _part(line: str) -> tuple[str, str]:
    line = _plain(line.removesuffix(","))
    if line.startswith("PRIMARY KEY "):
        return PRIMARY_KEY, line.removeprefix("PRIMARY KEY ").removesuffix(" CLUSTERED")
    if index := _INDEX.fullmatch(line):
        return f"index {index[2]}", f"{index[1] or ''}{index[3]}"
    kind = "constraint" if line.startswith("CONSTRAINT ") else "column"
    name, _, definition = line.removeprefix("CONSTRAINT ").partition(" ")
    if name in (HASH_COLUMN, WATERMARK_COLUMN):  # Each server spells their defaults its own way.
        definition = definition.partition(" DEFAULT ")[0]
    definition = re.sub(r"^\w+", lambda word: word[0].upper(), definition)
    return f"{kind} {name}", _USUAL_IN_A_COLUMN.sub("", definition)


def digest_of(schema: Schema) -> str:
    return sha256(orjson.dumps(sorted(schema.items()))).hexdigest()


def changes_between(before: Schema, after: Schema) -> list[SchemaChange]:
    """Of the tables that `after` has."""
    tables = {table for table, _ in after}
    return [
        SchemaChange(*key, after.get(key))
        for key in sorted(before.keys() | after.keys())
        if key[0] in tables and before.get(key) != after.get(key)
    ]


def changed_indexes(standard: Schema, now: Schema) -> list[SchemaChange]:
    return [
        SchemaChange(each.table, each.part, each.definition and shortened_sql(each.definition))
        for each in changes_between(standard, now)
        if each.part.startswith("index ") and (each.table, each.part) in standard
    ]


def with_changes(schema: Schema, changes: Iterable[SchemaChange]) -> Schema:
    found = schema | {(each.table, each.part): each.definition for each in changes}
    return {key: definition for key, definition in found.items() if definition is not None}


def in_words(changes: Iterable[SchemaChange], before: Schema) -> list[str]:
    """Tables with the same change share a sentence."""
    tables: dict[tuple[str, str], list[str]] = defaultdict(list)
    for each in changes:
        tables[_predicate(each, before.get((each.table, each.part)))].append(each.table)
    return list(_sentences(tables))


def _predicate(change: SchemaChange, before: str | None) -> tuple[str, str]:
    if change.definition is None:
        which = f" {shortened_sql(before)}" if before and change.part == OPTIONS else ""
        return "lack", f"the {change.part}{which}"
    if change.part == OPTIONS:
        return "have", f"the options {shortened_sql(change.definition)}"
    how = "the added" if before is None else "a changed"
    return "have", f"{how} {change.part} {shortened_sql(change.definition)}"


def _sentences(tables: dict[tuple[str, str], list[str]]) -> Iterator[str]:
    for (verb, what), names in tables.items():
        if len(names) == 1:
            yield f"Table {names[0]} {'has' if verb == 'have' else 'lacks'} {what}."
        elif len(names) == len(TABLES):
            yield f"All {len(names)} tables {verb} {what}."
        else:
            yield f"Tables {some(names)} {verb} {what}."


def shortened_sql(sql: str) -> str:
    line = redact(" ".join(sql.split()))
    return line if len(line) <= _LONGEST_SHOWN else f"{line[:_LONGEST_SHOWN]}..."


def may_remake(statements: Iterable[str], change: SchemaChange, before: Schema) -> bool:
    """Only the schema after they have run shows whether they did."""
    said = [_words(sql) for sql in statements]
    # PostgreSQL drops or alters an index by its name alone.
    said = [words if words & TABLES.keys() else words | {change.table} for words in said]
    return all(
        any(words >= {change.table, *wanted} for words in said)
        for wanted in _wanted(change, before.get((change.table, change.part)))
    )


def _wanted(change: SchemaChange, before: str | None) -> Iterator[set[str]]:
    """The words of each statement that the change takes."""
    if change.part == PRIMARY_KEY:
        yield {"primary", *_words(change.definition or "")}
    elif change.part != OPTIONS:
        yield _words(change.part.partition(" ")[2])
    elif (old := _options(before)) == (new := _options(change.definition)):
        yield _words(change.definition or "") ^ _words(before or "")
    else:
        changed = {name for name in old.keys() | new.keys() if old.get(name) != new.get(name)}
        yield from (new.get(x, {x}) for x in changed if _IMPLIED_BY.get(x) not in changed)


def _options(definition: str | None) -> dict[str, set[str]]:
    """The words of each, by its name."""
    plain, keyword, partitions = (definition or "").lower().partition("partition by ")
    found = {each[1]: _words(each[0]) for each in _OPTION.finditer(plain)}
    if keyword:  # A server repeats the table's engine for each partition.
        found[_PARTITIONING] = _words(keyword + re.sub(r"engine = \w+", "", partitions))
    return found


def _words(sql: str) -> set[str]:
    return set(re.findall(r"\w+", re.sub(r"character\s+set", "charset", sql.lower())))
