"""The one table of what was tested: a row for each run, and for each side of two servers."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from attrs import frozen

from coordinator.analysis.comparison.conditions import scenario_conditions
from coordinator.analysis.comparison.families import common_terms_of
from coordinator.analysis.comparison.likeness import shown_variables
from coordinator.evidence.window import WindowResult
from coordinator.report.formats import (
    audited_phrase,
    figure,
    hourly_price,
    setting,
    size,
    stored_phrase,
    whole,
)
from coordinator.report.machines import machine_lines
from coordinator.results.document.subjects import Subject
from shared.base.dialect import product_name
from shared.base.phrases import counted, some

MOST_VARIABLES = 20
# The table's other columns, or the item's own section, tell of these.
_TOLD_ELSEWHERE = ("size", "seed", "target.url", "compare.", "sweep.", "before", "pressure.events")


@frozen
class Row:
    name: str
    cells: list[list[str]]  # The lines on its server, machines, world and settings.


def tested_rows(subjects: Sequence[Subject]) -> list[Row]:
    keys = _differing_keys(subjects)
    variables = _each_told_once(subjects, _differing_variables(subjects))
    rows, first_with = [], dict[tuple[int, tuple[str, ...]], str]()
    for each, of_scenario, of_server in zip(subjects, keys, variables, strict=True):
        cells = [[*_server(each)], [*_machines(each)], [*_world(each)], of_scenario + of_server]
        for column, lines in enumerate(cells):
            earlier = first_with.setdefault((column, tuple(lines)), each.name)
            if lines and earlier != each.name:
                cells[column] = [f"As in {earlier}"]
        rows.append(Row(each.name, cells))
    return rows


def _server(subject: Subject) -> Iterator[str]:
    versions = dict.fromkeys(each.server.version for each in subject.windows)
    yield from map(product_name, versions or subject.versions_at_init)
    for window in subject.windows[:1]:
        topology = window.topology
        others = {"on standby": topology.standbys, "for reads": topology.replicas}
        yield (
            "private, run by tipoc" if window.server.private else f"at {some(topology.front_ends)}"
        )
        yield from (f"{role}: {some(addresses)}" for role, addresses in others.items() if addresses)
    yield from filter(None, dict.fromkeys(map(hourly_price, subject.windows)))


def _machines(subject: Subject) -> Iterator[str]:
    yield from machine_lines(subject.windows) or ["The server's machine was not seen."]
    for window in subject.windows[:1]:
        topology = window.topology
        where = "the same machine" if window.server.shares_driver_host else ""
        where = where or some(topology.worker_hosts) or "no host"
        yield f"Driver: {counted(topology.workers, 'worker')} on {where}"


def _world(subject: Subject) -> Iterator[str]:
    root = subject.attempt.root
    world = root.manifest.world
    yield (
        f"{size(world.size)}: {whole(world.customers)} customers, "
        f"{figure(world.trade_days)} trade days, seed {world.seed}"
    )
    if not root.is_attached:
        yield from filter(None, [stored_phrase(root.prepared)])
        yield f"load audited on {audited_phrase(root.prepared)}"


def _differing_keys(subjects: Sequence[Subject]) -> list[list[str]]:
    """A key is named only in the rows that do not leave it at its default."""
    found = [scenario_conditions(x.scenario) if x.scenario else {} for x in subjects]
    lines = []
    for subject, values in zip(subjects, found, strict=True):
        lines.append(
            [
                f"{key} = {setting(value)}"
                for key, value in values.items()
                if value is not None
                and not key.startswith(_TOLD_ELSEWHERE)
                and subject.chooses(key)
                and any(other.get(key, value) != value for other in found)
            ]
        )
    return lines


def _differing_variables(subjects: Sequence[Subject]) -> list[list[str]]:
    """Between releases, only those that bear on a result. Between families, the common terms."""
    windows = [window for each in subjects for window in each.windows]
    mixes_families = len({each.server.kind.facts.family for each in windows}) > 1
    values: dict[tuple[str, str], set[str]] = defaultdict(set)
    found: list[dict[tuple[str, str], dict[str, None]]] = []
    for subject in subjects:
        found.append(defaultdict(dict))
        for window in subject.windows:
            terms = common_terms_of(window) if mixes_families else {}
            settings = {("", name): value for name, (value, _) in terms.items()}
            for key, value in (settings | _scoped_variables(window)).items():
                values[key].add(value)
                found[-1][key][value] = None
    return [
        [f"{key[1]} = {' or '.join(x)}" for key, x in own.items() if len(values[key]) > 1]
        for own in found
    ]


def _each_told_once(subjects: Sequence[Subject], variables: list[list[str]]) -> Iterator[list[str]]:
    """A row gives only what sets its server apart from the nearest in an earlier row."""
    for at, lines in enumerate(variables):
        told, rest = lines, []
        for earlier, theirs in zip(subjects[:at], variables, strict=False):
            own = [line for line in lines if line not in theirs]
            if len(own) < len(told) - bool(own) and _names(theirs) == _names(lines):
                told, rest = own, [f"server {'otherwise ' * bool(own)}as in {earlier.name}"]
        if more := len(told[MOST_VARIABLES:]):
            rest.insert(0, f"and {counted(more, 'more variable')}")
        yield told[:MOST_VARIABLES] + rest


def _names(lines: list[str]) -> set[str]:
    return {line.partition(" = ")[0] for line in lines}


def _scoped_variables(window: WindowResult) -> dict[tuple[str, str], str]:
    """Each with the servers among which it is compared."""
    server = window.server
    return {
        (server.kind.facts.family if name in server.variables else server.version, name): _shown(
            name, value
        )
        for name, value in shown_variables(window).items()
    }


def _shown(name: str, value: str) -> str:
    """A size gets a unit where that hides no difference."""
    is_round = name.endswith("_size") and value.isdecimal() and not int(value) % 2**24
    return size(int(value)) if is_round and 0 < int(value) < 2**40 else value
