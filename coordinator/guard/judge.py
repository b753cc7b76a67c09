"""From an attempt root to the guard's receipt."""

from contextlib import suppress
from pathlib import Path

from msgspec import UNSET

from coordinator.analysis.verdict.formal import is_within_reach
from coordinator.analysis.verdict.version import RULES
from coordinator.evidence.bundle import BUNDLE
from coordinator.evidence.receipt import (
    CLEANUP,
    EXPORT,
    MANIFEST,
    PREPARE,
    GuardCheck,
    Judgement,
    OtherRunCount,
    RunJudgement,
)
from coordinator.guard import chain, load
from coordinator.guard.checks import MALFORMED, Unsound, check, require
from coordinator.guard.points import formal_points
from coordinator.guard.reading.root import Root
from coordinator.guard.run.one_run import require_as_sealed
from coordinator.guard.run.outcome import CheckedRun, judge_run
from shared.base.build import build_id
from shared.base.errors import Refusal


def judge(folder: Path) -> Judgement:
    return judge_root(_open(folder))


def judge_root(root: Root) -> Judgement:
    runs = [judge_run(root, name) for name in root.runs]
    evidence = [
        check("receipts", chain.receipts, root),
        check("chain", chain.hashes, root),
        *([check("export", chain.export_unchanged, root)] if root.has(EXPORT) else []),
        *([check("sealed_later", _sealed_later, root)] if root.is_a_choice else []),
        check("no_run_hidden", chain.no_run_hidden, root),
        *_load_checks(root),
        *(each for run in runs for each in run.checks),
        check("result", _result, runs),
    ]
    points, formal_run = formal_points(root, runs, evidence)
    attempt_id, builds, chain_ends = _identity(root)
    build_matches = builds == [build_id()]
    return Judgement(
        valid=all(each.passed for each in evidence),
        formal=build_matches and all(each.passed for each in points),
        build_matches=build_matches,
        build=build_id(),
        rules=RULES,
        attempt_id=attempt_id,
        builds=builds,
        chain_ends=chain_ends,
        formal_run=formal_run or None,
        formal_within_reach=_aims_at_formal(root),
        attached=root.is_attached,
        other_runs=_other_runs(root),
        manifest_is_cut=_is_cut(root),
        runs=[
            RunJudgement(
                run=run.name,
                mode=run.mode,
                outcome=run.outcome,
                detail=run.detail,
                rules=run.rules,
                findings=run.notes,
            )
            for run in runs
        ],
        checks=[*evidence, *points],
    )


def _sealed_later(root: Root) -> str:
    """If only some runs were chosen, each is as the next receipt of the attempt sealed it."""
    whole = Root(root.folder)
    for run in root.runs:
        require_as_sealed(whole, run)
    return "No later receipt holds another hash of a chosen run."


def _load_checks(root: Root) -> list[GuardCheck]:
    if root.is_attached:
        return [check("attached_world", load.attached_world, root)]
    return [
        check("world", load.world, root),
        check("tables", load.tables, root),
        check("objects", load.objects, root),
        check("load_audit", load.finishing, root),
    ]


def _other_runs(root: Root) -> OtherRunCount | None:
    with suppress(Unsound, OSError, *MALFORMED):  # The check of the chain tells what is wrong.
        return None if root.other_runs is None else OtherRunCount.of(root.other_runs)
    return None


def _is_cut(root: Root) -> bool:
    with suppress(Unsound, OSError):
        return bool(root.export and root.export.uncut_manifest)
    return False


def _aims_at_formal(root: Root) -> bool:
    with suppress(Unsound, OSError):
        manifest = root.manifest
        server_fits = manifest.target is not UNSET and manifest.target.kind.facts.can_be_formal
        return is_within_reach(manifest.size, server_fits) and not root.is_attached
    return False


def _open(folder: Path) -> Root:
    try:
        root = Root(folder)
        if root.runs or any(map(root.has, (MANIFEST, PREPARE, CLEANUP))):
            return root
    except OSError as error:
        raise Refusal(f"Cannot read {folder}: {error.strerror}.") from error
    if root.has(BUNDLE):
        raise Refusal(f"{folder} is a bundle of several results. Name it with --bundle.")
    raise Refusal(
        f"{folder} holds no attempt. Name the folder that `tipoc init` made, "
        "such as runs/NAME/attempt-0001."
    )


def _result(runs: list[CheckedRun]) -> str:
    """At least one run passed, was only too slow, or measured a loss of commits."""
    standing = sum(run.is_checked for run in runs)
    require(runs, "The attempt has no run yet, so there is no result to vouch for.")
    require(standing, "No run stands, so there is no result to vouch for.")
    return f"Runs that stand: {standing} of {len(runs)}."


def _identity(root: Root) -> tuple[str | None, list[str], dict[str, str]]:
    """The attempt's id, the builds that made it, and the hashes at which its chain ends."""
    with suppress(Unsound, OSError):
        receipts = root.headers()
        builds = {receipt.build for receipt in receipts.values()}
        with suppress(Unsound):
            # A resumed prepare may have taken over units that an earlier build generated.
            builds.update(root.prepared.source.builds)
        sealed = {name for receipt in receipts.values() for name in receipt.previous}
        ends = {name: root.sha256(name) for name in receipts if name not in sealed}
        if root.has(EXPORT):
            ends = {EXPORT: root.sha256(EXPORT)}
        return receipts[MANIFEST].attempt_id, sorted(builds), ends
    return None, [], {}
