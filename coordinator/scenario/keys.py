"""The dotted keys that the model declares, and what to say of any other."""

import math
import re
from difflib import get_close_matches
from typing import Any

from coordinator.scenario.model import Scenario, Variant
from coordinator.scenario.row_keys import ROW_KEYS, Rows
from coordinator.scenario.values import Mistake, Reader, declared_keys
from shared.db.session_settings import SessionValue, variable_problems

SESSION = "target.session."
SIDES = ("compare.a.", "compare.b.")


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
PATH_KEYS = tuple(name for name, key in KEYS.items() if key.is_path)
_ALL_KEYS = KEYS | {side + name: key for side in SIDES for name, key in SIDE_KEYS.items()}
_SESSION_TABLES = [side + SESSION for side in ("", *SIDES)]
TABLES = {
    key[: dot.start()] for key in (*_ALL_KEYS, *_SESSION_TABLES) for dot in re.finditer(r"\.", key)
}


def _rows_of(table: str) -> Rows | None:
    return ROW_KEYS.get(re.sub(r"^compare\.[ab]\.", "", table)) if table in _ALL_KEYS else None


def reader_of(key: str) -> Reader | None:
    table, _, name = key.rpartition(".")
    if f"{table}." in _SESSION_TABLES and re.fullmatch(r"[a-z][a-z0-9_]{0,63}", name):
        return _drivers_own if variable_problems({name: 0}) else _session_value
    if (rows := _rows_of(table)) and name in rows.names:
        return rows.reader
    return _ALL_KEYS[key].reader if key in _ALL_KEYS else None


def may_hold_secret(key: str) -> bool:
    """Whether its value is free text, which no message repeats."""
    return key not in _ALL_KEYS or _ALL_KEYS[key].free_text


def cure_for_unknown(key: str) -> str:
    key = key[:200]  # The search for the nearest is slow on a long one.
    leaf = key.rpartition(".")[2]
    if key in TABLES:
        return f"It is a table. Write [{key}], and its keys beneath."
    if key.startswith(tuple(_SESSION_TABLES)):
        return "A variable's name has only letters, digits and underscores."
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
