"""Whether statements may make a change of the schema again, judged by their words alone."""

import re
from collections.abc import Iterable, Iterator

from coordinator.analysis.table_schema import OPTIONS, PRIMARY_KEY, Schema
from coordinator.evidence.table_schema import SchemaChange

_PARTITIONING = "partitioning"  # As in REMOVE PARTITIONING.
_OPTION = re.compile(r"(\w+) ?= ?('[^']*'|\S+)")
# A server prints these of its own accord, once the option that they go with has changed.
_IMPLIED_BY = {"page_checksum": "engine", "transactional": "engine", "collate": "charset"}


def may_remake(statements: Iterable[str], change: SchemaChange, before: Schema) -> bool:
    """Only the schema after they have run shows whether they did."""
    said = [_words(sql) for sql in statements]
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
