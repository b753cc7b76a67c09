"""Judges what spans several attempts: a bundle, or a comparison with its trials."""

from collections.abc import Mapping
from pathlib import Path

from attrs import Factory, define, evolve

from coordinator.evidence.bundle import BUNDLE, Bundle, ComparisonJudgement, JointJudgement
from coordinator.evidence.experiments import COMPARISON, ServerComparison
from coordinator.evidence.receipt import EXPORT, GuardCheck, Judgement
from coordinator.guard.chain import require_as_packed
from coordinator.guard.checks import check, require
from coordinator.guard.comparison import attempt_folder, judge_servers, sides_of, trials_of
from coordinator.guard.judge import judge, judge_root
from coordinator.guard.reading.root import Root
from shared.base.errors import Refusal
from shared.base.phrases import counted


@define
class _Found:
    attempts: dict[str, Judgement] = Factory(dict)
    comparisons: dict[str, ComparisonJudgement] = Factory(dict)
    chain_ends: dict[str, str] = Factory(dict)

    def judgement(self, checks: list[GuardCheck]) -> JointJudgement:
        if all(each.passed for each in checks):
            checks = [*checks, check("any_result", any_result, self.attempts)]
        joint = JointJudgement(
            valid=False,
            chain_ends=self.chain_ends,
            checks=checks,
            attempts=self.attempts,
            comparisons=self.comparisons,
        )
        return evolve(joint, valid=not joint.objection and all(x.passed for x in checks))


def judge_bundle(folder: Path) -> JointJudgement:
    top = Root(folder)
    if top.has(BUNDLE):
        found = _Found()
        return found.judgement([check("bundle", bundle_unchanged, top, found)])
    if top.has(EXPORT):  # That of a single run, or of release 0.2.0.
        only = judge(folder)
        return _Found({".": only}, {}, only.chain_ends).judgement([])
    raise Refusal(
        f"{folder} has no {BUNDLE} and no {EXPORT}. Name the folder into which an export was "
        "unpacked, or name an attempt with --attempt-root."
    )


def bundle_unchanged(top: Root, found: _Found) -> str:
    """Every file of a bundle has the hash that bundle.json holds, and none was added."""
    bundle = top.part(BUNDLE, Bundle)
    require_as_packed(top, BUNDLE, bundle.files, only_those=True)
    found.chain_ends[BUNDLE] = top.sha256(BUNDLE)
    due = [f"{x}/{EXPORT}" for x in bundle.attempts]
    due += [f"{x}/{COMPARISON}" for x in bundle.comparisons]
    packed = [name for name in bundle.files if Path(name).name in (EXPORT, COMPARISON)]
    require(sorted(due) == sorted(packed), f"{BUNDLE} does not list the results that it seals.")
    judged = {}
    for place in bundle.attempts:
        root = Root(top.folder / place)
        found.attempts[place] = judge_root(root)
        judged[root.folder] = root, found.attempts[place]
    for place in bundle.comparisons:
        result = top.part(f"{place}/{COMPARISON}", ServerComparison)
        folders = {
            letter: (top.folder / place / side.attempt_root).resolve()
            for letter, side in sides_of(result).items()
        }
        require(set(folders.values()) <= judged.keys(), f"The trials of {place} are not here.")
        found.comparisons[place] = judge_servers(result, {x: judged[y] for x, y in folders.items()})
    return f"All {counted(len(bundle.files), 'file')} are as they were packed."


def judge_comparison_folder(folder: Path) -> JointJudgement:
    found = _Found()
    return found.judgement([check("comparison", attempts_found, folder, found)])


def attempts_found(folder: Path, found: _Found) -> str:
    """comparison.json fits the schema, and the attempts that hold its trials are there."""
    top, sides = Root(folder), {}
    result = top.part(COMPARISON, ServerComparison)
    found.chain_ends[COMPARISON] = top.sha256(COMPARISON)
    for letter, side in sides_of(result).items():
        root = Root(attempt_folder(folder, side), trials_of(result, letter))
        sides[letter] = root, judge_root(root)
        found.attempts[str(root.folder)] = sides[letter][1]
    found.comparisons[str(folder)] = judge_servers(result, sides)
    return f"The attempts of {result.a.name} and {result.b.name} are there."


def any_result(attempts: Mapping[str, Judgement]) -> str:
    """A run stands in at least one of the attempts."""
    standing = [x for x in attempts.values() for y in x.checks if y.name == "result" and y.passed]
    require(standing, "No run stands, so there is no result to vouch for.")
    return f"Attempts in which a run stands: {len(standing)} of {len(attempts)}."
