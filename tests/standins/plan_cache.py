"""Which prepared statements TiDB keeps a plan for, as far as their text decides it.

It lists what is allowed. Before you add a word, look it up in TiDB's `UnCacheableFunctions`
(pkg/expression/function_traits.go) and `cacheableChecker` (pkg/planner/core).
"""

import re

from shared.world.catalog import TABLES
from tests.standins.sql_text import FLAGS, without_strings

_KINDS = ("SELECT", "INSERT", "UPDATE", "DELETE")
_KEYWORDS = """
    AND AS BETWEEN BY DAY DELETE DESC FOR FORCE FROM GROUP IN INDEX INSERT INTERVAL INTO IS JOIN
    LEFT LIMIT NULL ON OR ORDER PRIMARY SELECT SET STRAIGHT_JOIN UPDATE VALUES WHERE
"""
_FUNCTIONS = "CONCAT COUNT DATE_ADD DAYOFMONTH GREATEST IF IFNULL NULLIF SUBSTRING_INDEX SUM"
_WORDS = frozenset(f"{_KEYWORDS} {_FUNCTIONS}".split())
_MOST_PARAMETERS = 200  # TiDB's limit, for IN lists together and for an INSERT's values.
_ITEMS = r"\b(?:ORDER|GROUP) BY ((?:[^()]|\([^()]*\))+?)(?= LIMIT | ORDER BY | FOR |\)|$)"
_NAMES = {
    name
    for table in TABLES.values()
    for name in (table.name, *table.columns, *(x.name for x in table.indexes + table.late_indexes))
}


def why_not_cached(sql):
    """`sql` has ? for its parameters."""
    bare = without_strings(re.sub(r"^/\* .*? \*/ ", "", sql))
    if not bare.upper().startswith(_KINDS):
        return "its kind"
    if odd := re.search(r"[^\w\s?'(),.*/+=<>-]|/\*|->", bare):
        return f"the sign {odd[0]}"  # Variables, hints and the JSON operators.
    aliases = re.findall(r"\bAS (\w+)", bare, FLAGS)
    for word in re.findall(r"\b[a-z_]\w*", bare, FLAGS):
        if word.upper() not in _WORDS and word not in _NAMES and word not in aliases:
            return f"the word {word}"
    if re.search(r"(?<!FROM )\(\s*SELECT\b", bare, FLAGS):
        return "a subquery"  # Its plan may be an Apply, which is never kept.
    for items in re.findall(_ITEMS, bare, FLAGS):
        if "?" in items:
            return "a parameter in ORDER BY or GROUP BY"
    lists = re.findall(r"\b(?:IN|VALUES) ((?:\([^()]*\),? ?)+)", bare, FLAGS)
    if sum(each.count(",") + 1 for each in lists) > _MOST_PARAMETERS:
        return "too many values"
    return None
