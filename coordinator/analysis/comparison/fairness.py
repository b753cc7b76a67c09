"""What sets the sides apart other than the servers' speed, and what their trials warned of."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from attrs import evolve

from coordinator.analysis.comparison.families import family_notes
from coordinator.analysis.comparison.likeness import likeness_of_pairs
from coordinator.analysis.comparison.likeness_findings import OPEN_LOOP_WARNING, likeness_findings
from coordinator.analysis.verdict.departures import distinct_departures
from coordinator.evidence.experiments import Pair, ServerComparison, windows_by_side
from coordinator.evidence.findings import Finding, note, warning
from coordinator.evidence.window import WindowResult
from coordinator.scenario.model import SideNames
from shared.base.finding_codes import Code
from shared.base.phrases import counted

_CONDITIONS = (Code.SHARED_MACHINE, Code.SHORT_WINDOW)  # The notes that bear on a comparison.


def as_trial(window: WindowResult) -> WindowResult:
    """A missed minimum or latency limit fails the run, but its figures are true, and count."""
    found = [
        evolve(x, severity="warning") if x.severity == "failure" else x for x in window.findings
    ]
    return evolve(window, findings=found)


def findings_of_pairs(pairs: Sequence[Pair], names: SideNames) -> list[Finding]:
    whole = [pair.windows for pair in pairs if pair.windows]
    found = likeness_findings(likeness_of_pairs(pairs), names)
    found += family_notes(*windows_by_side(pairs), names)
    for a, b in whole[:1]:
        if a.earlier_windows != b.earlier_windows:
            text = (
                f"{counted(a.earlier_windows, 'earlier window')} had traded in {names.a}'s world, "
                f"and {b.earlier_windows:,} in {names.b}'s. To start both alike, add --restore."
            )
            # An interrupted comparison leaves one side a single short trial ahead.
            is_slight = abs(a.earlier_windows - b.earlier_windows) == 1
            found.append((note if is_slight else warning)(Code.HISTORY_DIFFERS, text))
        if a.open_loop or b.open_loop:
            found.append(OPEN_LOOP_WARNING)
    return list(dict.fromkeys([*found, *_of_trials(pairs, names)]))


def departures_of_sides(result: ServerComparison) -> dict[str, list[str]]:
    """The departures, by the name of each side that has any."""
    of_a, of_b = map(distinct_departures, windows_by_side(result.pairs))
    found = {result.a.name: of_a, result.b.name: of_b}
    return {name: departures for name, departures in found.items() if departures}


def _of_trials(pairs: Sequence[Pair], names: SideNames) -> Iterator[Finding]:
    """Each kind of warning once for each side."""
    texts: dict[tuple[str, str], dict[int, str]] = defaultdict(dict)
    for pair in pairs:
        for letter, trial in pair.trials():
            for each in trial.outcome.findings:
                if each.code in _CONDITIONS:
                    yield each
                elif each.severity == "warning":
                    name = names.a if letter == "A" else names.b
                    texts[each.code, name].setdefault(pair.number, each.text)
    for (code, name), by_pair in texts.items():
        first, text = min(by_pair.items())
        more = f", and in {len(by_pair) - 1:,} more" if len(by_pair) > 1 else ""
        yield Finding(code, "warning", f"{name}, in pair {first}{more}: {text}")
