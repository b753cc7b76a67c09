"""Two families of server share no variable, so they are compared in common terms. No I/O."""

from collections.abc import Iterator, Sequence

from attrs import frozen

from coordinator.analysis.server_terms import bytes_of, settings_of, terms_of
from coordinator.evidence.conditions import DifferingCondition, Topic
from coordinator.evidence.findings import Finding, note
from coordinator.evidence.window import WindowResult
from coordinator.scenario.model import SideNames
from shared.base.finding_codes import Code
from shared.base.phrases import format_size

COMMON_TERMS: dict[str, Topic] = {
    "flushes each commit": "durability",
    "guards against torn pages": "durability",
    "waits for another server at commit": "durability",
    "size of its cache": "memory",
}
Side = Sequence[WindowResult]


@frozen
class CommonTerms:
    differing: list[DifferingCondition]
    alike: dict[str, str]
    is_whole: bool  # Each term is known on both sides.


def mixes_families(a: Side, b: Side) -> bool:
    return len({each.server.kind.facts.family for each in (*a, *b)}) > 1


def in_common_terms(a: Side, b: Side) -> CommonTerms:
    of_a, of_b = ([common_terms_of(each) for each in side] for side in (a, b))
    differing, alike = [], {}
    for name, topic in COMMON_TERMS.items():
        if not all(name in each for each in (*of_a, *of_b)):
            continue
        if len(values := {each[name][0] for each in (*of_a, *of_b)}) == 1:
            alike[name] = values.pop()
        else:
            in_a, in_b = ([_with_settings(*each[name]) for each in x] for x in (of_a, of_b))
            differing.append(
                DifferingCondition(name, topic, [*dict.fromkeys(in_a)], [*dict.fromkeys(in_b)])
            )
    return CommonTerms(differing, alike, len(differing) + len(alike) == len(COMMON_TERMS))


def _with_settings(value: str, settings: Sequence[str]) -> str:
    return f"{value} ({', '.join(settings)})" if settings else value


def common_terms_of(window: WindowResult) -> dict[str, tuple[str, list[str]]]:
    """Each term that is known: its value, and the settings that make it unusual."""
    terms, settings, found = terms_of(window), settings_of(window), {}
    flushes, guards, waits, cache = COMMON_TERMS
    if terms.flush_setting in settings:
        unflushed, synchronous = terms.unflushed_by(settings), terms.synchronous_by(settings)
        found[flushes] = "no" if unflushed else "yes", unflushed
        found[waits] = "yes" if synchronous else "no", synchronous
    if (name := terms.torn_page_setting) and name in settings:
        is_off = settings[name].upper() in ("OFF", "0", "DETECT_ONLY")
        found[guards] = ("no", [f"{name} = {settings[name]}"]) if is_off else ("yes", [])
    if size := bytes_of(window, terms.cache_setting):
        found[cache] = format_size(size[1]), [size[0]]
    return found


def family_notes(a: Side, b: Side, names: SideNames) -> Iterator[Finding]:
    """What a reader of any comparison between families must know."""
    if not (a and b and mixes_families(a, b)):
        return
    text = "The sides are different families of server, so their variables were not compared."
    if alike := in_common_terms(a, b).alike:
        text += f" Alike on both: {'; '.join(f'{x} ({value})' for x, value in alike.items())}."
    for name, side in zip(names, (a, b), strict=True):
        if terms_of(side[0]).uses_system_cache:
            text += f" {name} also reads through the operating system's cache."
    yield note(Code.FAMILIES_DIFFER, text)
    for hinted, other, side in ((names.a, names.b, a), (names.b, names.a, b)):
        if any(x.server.kind.facts.takes_hints and x.topology.index_hints for x in side):
            yield note(
                Code.ONE_SIDED_HINTS,
                f"Only {hinted}'s SQL has index hints, since {other} takes none. To leave the "
                "plans to both optimizers, set pressure.index_hints to false.",
            )
    yield note(
        Code.RETRIES,
        f"For each 1,000 transactions, {names.a} had {_retries(a):,.1f} retries after a conflict, "
        f"and {names.b} {_retries(b):,.1f}. Their time is in the latencies, and their statements "
        "are not counted.",
    )


def _retries(side: Side) -> float:
    overall = [each.all_transactions for each in side]
    return 1000 * sum(x.retries for x in overall) / max(1, sum(x.count for x in overall))
