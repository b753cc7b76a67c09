"""The dotted keys that the model declares, and what to say of any other."""

import math
import re
from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from typing import Any

from coordinator.scenario.global_variables import GLOBAL, reader_of_global
from coordinator.scenario.model import MOST_CELLS, Scenario, Variant
from coordinator.scenario.query_keys import QuerySettings
from coordinator.scenario.row_keys import QUERY_NAME, ROW_KEYS, Rows
from coordinator.scenario.values import Key, Mistake, Reader, declared_keys, list_of
from shared.db.session_settings import SessionValue, variable_problems

SESSION = "target.session."
SIDES = ("compare.a.", "compare.b.")
VARY, CASES = "sweep.vary.", "sweep.cases"
AS_A_SIDE = SIDES[1]  # A key of a sweep's axis or case is read with this prefix.
_ONLY_OF_A_CASE = ("before", "name")


def _session_value(value: Any) -> SessionValue:
    fits = isinstance(value, str) and value.isprintable()
    fits |= isinstance(value, int) and abs(value) < 2**63
    fits |= isinstance(value, float) and math.isfinite(value)
    if not fits:
        raise Mistake("Give a number, true, false, or one line of text.")
    if isinstance(value, str) and re.fullmatch(r"-?[0-9]{1,18}", value):
        return int(value)  # A server turns down a quoted number.
    found: SessionValue = value
    return found


def _drivers_own(_value: Any) -> None:
    raise Mistake("tipoc must set this variable itself. Leave it out.")


KEYS = dict(declared_keys(Scenario))
SIDE_KEYS = {name: key for name, key in declared_keys(Variant) if key.by_side}
QUERY_KEYS = dict(declared_keys(QuerySettings))
_ALL_KEYS = KEYS | {side + name: key for side in SIDES for name, key in SIDE_KEYS.items()}
_SESSION_TABLES = [side + SESSION for side in ("", *SIDES)]
_SIDE = r"(?:compare\.[ab]\.)?"
_OF_A_QUERY = re.compile(rf"{_SIDE}queries\.{QUERY_NAME.pattern}\.(\w+)")
_OF_SESSIONS = rf"{_SIDE}(?:analytics|queries\.{QUERY_NAME.pattern})"
_OF_A_GLOBAL = re.compile(rf"{_SIDE}{re.escape(GLOBAL)}(.*)")
_QUERY_SESSION = re.compile(rf"{_OF_SESSIONS}\.session")
_WORD = "[a-z][a-z0-9_]{0,63}"
# The setting of an extension of PostgreSQL has the extension's name and a dot before it.
_VARIABLE = re.compile(
    rf"(?:{_SIDE}target|(?P<query>{_OF_SESSIONS}))\.session\.(?P<name>{_WORD}(?:\.{_WORD})?)"
)
_OPEN_TABLES = [
    x + y for x in ("", *SIDES) for y in (SESSION, GLOBAL, "analytics.session.", "queries.")
]
TABLES = {
    key[: dot.start()]
    for key in (*_ALL_KEYS, *_OPEN_TABLES, VARY)
    for dot in re.finditer(r"\.", key)
}


def declared_key(key: str) -> Key | None:
    of_query = _OF_A_QUERY.fullmatch(key)
    return QUERY_KEYS.get(of_query[1]) if of_query else _ALL_KEYS.get(key)


def is_url_of_queries(key: str) -> bool:
    return bool(re.fullmatch(rf"{_OF_SESSIONS}\.url", key))


def is_variable(key: str) -> bool:
    return bool(_VARIABLE.fullmatch(key) or _OF_A_GLOBAL.fullmatch(key))


def _rows_of(table: str) -> Rows | None:
    return ROW_KEYS.get(re.sub(r"^compare\.[ab]\.", "", table)) if table in _ALL_KEYS else None


def as_side_keys(values: Mapping[str, Any]) -> Iterator[tuple[str, str, Any]]:
    """Each key, the key that it stands for, and a value. A sweep's keys have many."""
    for key, value in values.items():
        if key.startswith(VARY):
            yield from ((key, key.removeprefix(VARY), each) for each in value)
        elif key == CASES:
            yield from ((key, name, each) for case in value for name, each in case.items())
        else:
            yield key, key, value


def reader_of(key: str) -> Reader | None:
    if key.startswith(VARY):  # It gives the values as they were typed.
        varied = key.removeprefix(VARY)
        may_vary = varied not in _ONLY_OF_A_CASE and reader_of(AS_A_SIDE + varied)
        return list_of(lambda value: value, MOST_CELLS) if may_vary else None
    if found := _VARIABLE.fullmatch(key):
        is_own = variable_problems({found["name"]: 0}, bool(found["query"]))
        return _drivers_own if is_own else _session_value
    if of_global := _OF_A_GLOBAL.fullmatch(key):
        return reader_of_global(of_global[1])
    table, _, name = key.rpartition(".")
    if (rows := _rows_of(table)) and name in rows.names:
        return rows.reader
    return declared.reader if (declared := declared_key(key)) else None


def may_hold_secret(key: str) -> bool:
    """Whether its value is free text, which no message repeats."""
    declared = declared_key(key)
    return not declared or declared.free_text


def cure_for_swept(key: str) -> str:
    """For a key that an axis or a case may not have."""
    if key in _ONLY_OF_A_CASE:
        return "Only a case has that. Write [[sweep.cases]] for each."
    if key in KEYS:
        return f"It is the same for all cells. Set {key} instead."
    return cure_for_unknown(AS_A_SIDE + key).replace(AS_A_SIDE, "")


def cure_for_unknown(key: str) -> str:
    key = key[:200]  # The search for the nearest is slow on a long one.
    if key.startswith(VARY):
        return cure_for_swept(key.removeprefix(VARY))
    leaf = key.rpartition(".")[2]
    if key in TABLES:
        return f"It is a table. Write [{key}], and its keys beneath."
    of_variables = key.startswith(tuple(_SESSION_TABLES)) or _OF_A_GLOBAL.fullmatch(key)
    if of_variables or _QUERY_SESSION.fullmatch(key.rpartition(".")[0]):
        return "A variable's name has only letters, digits and underscores."
    if _OF_A_QUERY.fullmatch(key):
        return f"A query takes {', '.join(QUERY_KEYS)} and a table named session."
    if re.match(rf"{_SIDE}queries\.", key):
        return (
            "Write [queries.NAME], with sql or file beneath it. A name has up to 40 letters from "
            "a to z, digits and underscores, and begins with a letter."
        )
    if rows := _rows_of(key.rpartition(".")[0]):
        return rows.cure_for(leaf)
    if "password" in leaf:
        return "The password goes in target.url or in TIPOC_DB_PASSWORD."
    if "secret" in leaf or "access_key" in leaf:
        return "The store's keys come from the usual AWS settings, such as AWS_ACCESS_KEY_ID."
    side = next((side for side in SIDES if key.startswith(side)), "")
    if side and key.removeprefix(side) in KEYS:
        return f"It is the same for both sides. Set {key.removeprefix(side)} instead."
    known = [side + name for name in SIDE_KEYS] if side else [*KEYS, *sorted(TABLES)]
    misplaced = [name for name in known if name.rpartition(".")[2] == leaf]
    nearest = get_close_matches(key, known, 1, 0.85) or misplaced
    nearest = nearest or get_close_matches(key, known, 1, 0)
    cure = f"The nearest known key is {nearest[0]}"
    is_top_level = "." in key and "." not in nearest[0] and nearest[0] in KEYS
    return cure + (", which goes above the first [table]." if is_top_level else ".")
