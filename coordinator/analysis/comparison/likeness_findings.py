"""How two sides differ, in a few sentences however many the differences are."""

from collections.abc import Collection, Iterator, Sequence

from coordinator.analysis.comparison.families import COMMON_TERMS
from coordinator.analysis.comparison.likeness import SYNC_BINLOG, TABLE, Likeness
from coordinator.evidence.conditions import DifferingCondition, Topic
from coordinator.evidence.findings import Finding, note, warning
from coordinator.scenario.model import SideNames
from shared.base.finding_codes import Code
from shared.base.phrases import counted, format_size, some

TOLD_NOTES = (
    Code.DECLARED_DIFFERENCES,
    Code.VARIABLES_DIFFER,
    *(Code.FAMILIES_DIFFER, Code.ONE_SIDED_HINTS, Code.RETRIES),
)  # A terminal shows these, as it does warnings.
OPEN_LOOP_WARNING = warning(
    Code.OPEN_LOOP, "In an open loop, throughput follows pressure.rate. Go by the latencies."
)
MOST_TOLD = 5  # With their values. The report and the JSON have them all.
MOST_NAMED = 8  # Beyond those.

_LONGEST_VALUE = 60
_IN_BYTES = ("size", "innodb_buffer_pool_size", "tidb_mem_quota_query")
_TOLD_FIRST = ("innodb_", "tidb_", "tikv ")
_WARNINGS: dict[Topic, tuple[Code, str]] = {
    "durability": (
        Code.DURABILITY_DIFFERS,
        "The sides differ in durability: {}. The side that flushes less may be faster for that "
        "alone.",
    ),
    "memory": (Code.MEMORY_DIFFERS, "The sides differ in memory: {}."),
    "world": (Code.WORLD_DIFFERS, "The sides have different worlds: {}."),
    "statement_form": (
        Code.STATEMENT_FORMS_DIFFER,
        "The sides differ in how statements are sent: {}. To send both text, set "
        "pressure.prepared_statements to false.",
    ),
    "pressure": (Code.PRESSURE_DIFFERS, "The sides are not driven alike: {}."),
}


def likeness_findings(
    likeness: Likeness, names: SideNames, declared: Collection[str] = ()
) -> list[Finding]:
    """`declared` names the conditions that the sides were meant to differ in."""
    meant = [x for x in likeness.differences if x.name in declared]
    others = [x for x in likeness.differences if x.name not in declared]
    idle = [x for x in others if x.name == SYNC_BINLOG and likeness.keeps_no_binlog]
    found = []
    for topic, (code, sentence) in _WARNINGS.items():
        if of_topic := [x for x in others if x.topic == topic and x not in idle]:
            found.append(warning(code, sentence.format(_told(of_topic, names))))
    if likeness.mixes_engines:
        text = (
            "tipoc could not compare the sides' durability and memory, since one side sets them "
            "in TiKV or does not report them."
        )
        found.append(warning(Code.SETTINGS_NOT_COMPARED, text))
    if likeness.unknown:
        text = f"These are not known to be alike: {'; '.join(likeness.unknown)}."
        found.append(warning(Code.NOT_KNOWN_ALIKE, text))
    if meant:
        found.append(
            note(Code.DECLARED_DIFFERENCES, f"The sides differ as declared: {_told(meant, names)}.")
        )
    if variables := [x for x in others if x.topic == "variables"]:
        found.append(note(Code.VARIABLES_DIFFER, " ".join(_of_variables(variables, names))))
    if idle:
        text = f"{_told(idle, names)}, which has no effect, since neither keeps a binary log."
        found.append(note(Code.BINLOG_OFF, text))
    return found


def _of_variables(differences: Sequence[DifferingCondition], names: SideNames) -> Iterator[str]:
    shared = [x for x in differences if [None] not in (x.a, x.b)]
    shared.sort(key=lambda x: (x.name != "version", not x.name.startswith(_TOLD_FIRST)))
    if shared:
        yield f"The servers differ in {counted(len(shared), 'variable')}: {_told(shared, names)}."
    for name, only in (
        (names.a, [x.name for x in differences if x.b == [None]]),
        (names.b, [x.name for x in differences if x.a == [None]]),
    ):
        if only:
            yield f"Only {name} has {some(only, 2)}."


def _told(differences: Sequence[DifferingCondition], names: SideNames) -> str:
    tables = [x.name.removeprefix(TABLE) for x in differences if x.name.startswith(TABLE)]
    others = [x for x in differences if not x.name.startswith(TABLE)]
    phrases = [_phrase(each, names) for each in others[:MOST_TOLD]]
    if tables:
        phrases.append(f"the rows differ in {some(tables, 3)}")
    if rest := [each.name for each in others[MOST_TOLD:]]:
        phrases.append(f"they also differ in {some(rest, MOST_NAMED)}")
    return "; ".join(phrases)


def _phrase(difference: DifferingCondition, names: SideNames) -> str:
    a, b = (" or ".join(side) for side in shown_values(difference, most=3))
    name = f'"{difference.name}"' if difference.name in COMMON_TERMS else difference.name
    return f"{name} is {a} on {names.a} and {b} on {names.b}"


def shown_values(difference: DifferingCondition, most: int = 10) -> tuple[list[str], list[str]]:
    """Each side's values. A long list, such as optimizer_switch, keeps only what differs."""
    if difference.name in COMMON_TERMS:
        return [*map(str, difference.a)], [*map(str, difference.b)]
    values = [each for each in (*difference.a, *difference.b) if each]
    common: set[str] = set()
    if len(values) > 1 and max(map(len, values)) > _LONGEST_VALUE:
        common = set.intersection(*({x.strip() for x in each.split(",")} for each in values))

    sizes = {x: format_size(int(x)) for x in values if x.isdecimal()}
    as_sizes = difference.name in _IN_BYTES and len({*sizes.values()}) == len(sizes)

    def shown(value: str | None) -> str:
        if not value:
            return "not set" if value is None else "empty"
        if as_sizes and value in sizes:
            return sizes[value]
        if common:
            own = [x.strip() for x in value.split(",") if x.strip() not in common]
            value = f"({', '.join([*own, '...'])})"
        return value if len(value) <= _LONGEST_VALUE else f"{value[:_LONGEST_VALUE]}..."

    a, b = (
        [*map(shown, side[:most]), *(["others"] if side[most:] else [])]
        for side in (difference.a, difference.b)
    )
    return a, b
