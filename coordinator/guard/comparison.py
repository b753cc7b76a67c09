"""A comparison of two servers is worked out again from its trials, which are runs."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import pairwise
from pathlib import Path, PurePosixPath

from attrs import evolve

from coordinator.analysis.comparison.fairness import as_trial, findings_of_pairs
from coordinator.analysis.comparison.likeness import likeness_of_pairs
from coordinator.analysis.comparison.outcome import judge_comparison, order_of, with_ratios
from coordinator.analysis.verdict.latency_limits import limits_of
from coordinator.evidence.bundle import ComparisonJudgement
from coordinator.evidence.codec import document_of, read_part
from coordinator.evidence.experiments import COMPARISON, ComparedSide, ServerComparison
from coordinator.evidence.findings import Finding
from coordinator.evidence.receipt import MANIFEST, RUN_RECEIPT, Judgement, Owner
from coordinator.evidence.run import RunManifest
from coordinator.guard.chain import require_texts_of_findings
from coordinator.guard.checks import Unsound, check, require, require_same, require_same_fields
from coordinator.guard.reading.root import Root, run_number
from coordinator.report.headline import finding_of
from coordinator.scenario.model import FEWEST_PAIRS, MOST_PAIRS, SideNames
from shared.base.build import build_id
from shared.base.errors import Refusal
from shared.base.phrases import counted

Sides = Mapping[str, tuple[Root, Judgement]]  # By letter.
_RULES_WITH_LIMITS = 3  # Under earlier ones, no latency limit bore on a comparison's verdict.


def sides_of(result: ServerComparison) -> dict[str, ComparedSide]:
    return {"A": result.a, "B": result.b}


def trials_of(result: ServerComparison, letter: str) -> list[str]:
    """A side's runs, by their names in its attempt."""
    return [run_name(each.run) for each in result.runs if each.side == letter]


def run_name(folder: str) -> str:
    return f"runs/{PurePosixPath(folder).name}"


def attempt_folder(comparison: Path, side: ComparedSide) -> Path:
    """A comparison that was moved or copied together with its attempts goes by those."""
    for folder in _places(comparison.resolve(), Path(side.attempt_root)):
        with suppress(Refusal, OSError, ValueError):
            if read_part(folder / MANIFEST, Owner).attempt_id == side.attempt_id:
                return folder.resolve()
    raise Unsound(
        f"The attempt of {side.name}, which holds its trials, is no longer in {side.attempt_root}. "
        "Put it back, or keep it in one runs/ folder with the comparison."
    )


def _places(comparison: Path, stored: Path) -> Iterator[Path]:
    if stored.is_absolute():
        for above in comparison.parents:
            yield from (above.joinpath(*stored.parts[-depth:]) for depth in (2, 3))
    yield comparison / stored


def with_attempts_in(result: ServerComparison, roots: Mapping[str, Path]) -> ServerComparison:
    """Its paths, as they are when each side's attempt is in `roots`, by letter."""
    sides = sides_of(result)

    def moved(finding: Finding) -> Finding:
        text = finding.text
        for letter, side in sides.items() if finding.severity == "failure" else ():
            text = text.replace(side.attempt_root, str(roots[letter]))
        return evolve(finding, text=text)

    a, b = (
        evolve(side, attempt_root=str(roots[letter]), scenario_file=Path(side.scenario_file).name)
        for letter, side in sides.items()
    )
    runs = [evolve(x, run=str(roots[x.side] / run_name(x.run))) for x in result.runs]
    return evolve(result, a=a, b=b, runs=runs, findings=[*map(moved, result.findings)])


def judge_servers(result: ServerComparison, sides: Sides) -> ComparisonJudgement:
    checks = [check("comparison_trials", trials, result, sides)]
    if checks[0].passed:
        checks.append(check("comparison_cautions", cautions, result))
        checks.append(check("comparison_outcome", outcome, result))
    failed = [each for each in checks if not each.passed]
    return ComparisonJudgement(
        outcome=None if failed else result.comparison.outcome,
        detail=(failed or checks[-1:])[0].detail,
        checks=checks,
    )


def trials(result: ServerComparison, sides: Sides) -> str:
    """A comparison's pairs are runs that the guard accepts, in turn and with none passed over."""
    require(sides["A"][0].folder != sides["B"][0].folder, "Its two sides are one attempt.")
    for letter, side in sides_of(result).items():
        _require_side(result, side, sides[letter][0], trials_of(result, letter))
    _require_limits_of_b(result, sides["B"][0])
    standing = []
    for each in result.runs:
        root, judged = sides[each.side]
        run = run_name(each.run)
        what, receipt = f"{run} of side {each.side}", root.receipt(run)
        require(
            root.sha256(f"{run}/{RUN_RECEIPT}") == each.receipt_sha256,
            f"The receipt of {what} is not the file that {COMPARISON} sealed.",
        )
        require_same(f"The status of {what}", each.status, receipt.header.status, "its receipt")
        found = next(x for x in judged.runs if x.run == run)
        require(found.outcome != "rejected", f"The guard rejects {what}. {found.detail}")
        if each.pair is not None and receipt.stands:
            require_same(f"The mode of {what}", "fixed", receipt.mode, "its receipt")
            standing.append((each.pair, each.side, as_trial(receipt.windows[0].result)))
    _require_only_first_pair_repeated(result, sides)
    builds = {sides[x.side][0].receipt(run_name(x.run)).header.build for x in result.runs}
    require(not builds or result.build in builds, "Its build is not that of its trials.")
    stated = [(x.number, side, trial.window) for x in result.pairs for side, trial in x.trials()]
    # An interrupt may come between a trial's end and its place in a pair.
    spare = len(standing) - len(stated)
    require(
        spare == 0 or (spare == 1 and result.status != "pass"),
        f"Its pairs hold {counted(len(stated), 'trial')}, and its runs {len(standing)}.",
    )
    for (number, letter, window), due in zip(stated, standing, strict=False):
        require(
            window and (number, letter) == due[:2] and document_of(window) == document_of(due[2]),
            f"Trial {letter} of pair {number} is not what its run measured.",
        )
        require_same("restore", result.restore, due[2].restored, "its trials")
    return f"Its {counted(len(stated), 'trial')} are what their runs measured."


def _require_side(
    result: ServerComparison, side: ComparedSide, root: Root, runs: list[str]
) -> None:
    root.require_ours(COMPARISON, side.attempt_id)
    require_same("The name of a side", side.name, root.header(MANIFEST).name, "its attempt")
    require(result.world == root.manifest.world, f"Its world is not that of {side.name}.")
    numbers = [*map(run_number, runs)]
    require(
        all(later == first + 1 for first, later in pairwise(numbers)),
        f"The trials of {side.name} are not consecutive runs, so some were picked out.",
    )
    for name in filter(root.has, (f"{run}/{MANIFEST}" for run in runs[:1])):
        scenario = root.part(name, RunManifest).scenario
        require_same(f"The label of {side.name}", side.label, scenario.label, name)
        require_same(f"The note of {side.name}", side.note, scenario.note, name)


def _require_limits_of_b(result: ServerComparison, root: Root) -> None:
    for run in (x for x in trials_of(result, "B")[:1] if root.receipt(x).stands):
        pressure = root.part(f"{run}/{MANIFEST}", RunManifest).scenario.pressure
        due = limits_of(pressure) if root.receipt(run).rules >= _RULES_WITH_LIMITS else ()
        require(result.latency_limits == due, f"Its latency_limits are not {result.b.name}'s.")


def _require_only_first_pair_repeated(result: ServerComparison, sides: Sides) -> None:
    """That is done only if one side got prepared statements, and the other text."""
    if uncounted := [each for each in result.runs if each.pair is None]:
        windows = (sides[x.side][0].receipt(run_name(x.run)).windows[0].result for x in uncounted)
        forms = {each.topology.prepared_statements for each in windows}
        require(
            uncounted == result.runs[:2] and len(forms) == 2,
            "It leaves out trials that should count.",
        )


def cautions(result: ServerComparison) -> str:
    """A comparison names all that sets its sides apart, and all that its trials warned of."""
    if result.build != build_id():
        return "Another build made it, which may have warned of other things."
    for each in findings_of_pairs(result.pairs, SideNames(result.a.name, result.b.name)):
        require(each in result.findings, f"Its findings leave this out: {each.text}")
    require(
        result.differing_conditions == likeness_of_pairs(result.pairs).differences,
        "Its differing_conditions are not those of its trials.",
    )
    return f"Its sides differ in {counted(len(result.differing_conditions), 'condition')}."


def outcome(result: ServerComparison) -> str:
    """A comparison's ratios, intervals, outcome and verdict follow from its pairs."""
    stated, passed = result.comparison, result.status == "pass"
    require(
        passed != bool(result.failures),
        f"{COMPARISON} has status {result.status} and {len(result.failures)} failures.",
    )
    require_texts_of_findings(COMPARISON, result)
    planned, whole = stated.planned_pairs, sum(bool(pair.windows) for pair in result.pairs)
    require(FEWEST_PAIRS <= planned <= MOST_PAIRS, f"No comparison plans {planned} pairs.")
    require(whole == planned or not passed, f"It claims a pass, with {whole} of {planned} pairs.")
    for number, pair in enumerate(result.pairs, 1):
        due, of_pair = with_ratios(pair), f"of pair {number}"
        require_same(f"The number {of_pair}", pair.number, number, "its place")
        require_same(f"The order {of_pair}", pair.order, order_of(number), "its place")
        require_same(f"The ratio {of_pair}", pair.ratio, due.ratio, "its trials")
        require_same(f"The p99_ratio {of_pair}", pair.p99_ratio, due.p99_ratio, "its trials")
    names = SideNames(result.a.name, result.b.name)
    found = judge_comparison(result.pairs, planned, 0.0, names, result.latency_limits)
    if result.build != build_id():  # Another may word the same conclusion differently.
        stated = evolve(stated, summary=found.summary, reasons=found.reasons)
        if len(stated.past_limits) == len(found.past_limits):
            stated = evolve(stated, past_limits=found.past_limits)
    require_same_fields("comparison", stated, found, "its trials")
    return finding_of(found)
