"""From an attempt root to the guard's receipt."""

from contextlib import suppress
from pathlib import Path

from attrs import asdict

from coordinator.attempt import MANIFEST
from coordinator.guard import chain, load
from coordinator.guard.checks import Document, Unsound, check, require
from coordinator.guard.points import formal_points
from coordinator.guard.root import CLEANUP, PREPARE, Root
from coordinator.guard.runs import Run, judge_run
from shared.build import build_id
from shared.errors import Refusal


def judge(folder: Path) -> Document:
    root = _open(folder)
    runs = [judge_run(root, name) for name in root.runs]
    evidence = [
        check("receipts", chain.receipts, root),
        check("chain", chain.hashes, root),
        check("no_run_hidden", chain.no_run_hidden, root),
        check("world", load.world, root),
        check("tables", load.tables, root),
        check("objects", load.objects, root),
        check("load_audit", load.finishing, root),
        *(each for run in runs for each in run.checks),
        check("result", _result, runs),
    ]
    points, formal_run = formal_points(root, runs, evidence)
    identity = _identity(root)
    build_matches = identity["builds"] == [build_id()]
    return {
        "valid": all(each.passed for each in evidence),
        "formal": build_matches and all(each.passed for each in points),
        "build_matches": build_matches,
        "build": build_id(),
        **identity,
        "formal_run": formal_run or None,
        "runs": [
            {"run": run.name, "mode": run.mode, "outcome": run.outcome, "detail": run.detail}
            for run in runs
        ],
        "checks": [asdict(each) for each in (*evidence, *points)],
    }


def _open(folder: Path) -> Root:
    try:
        root = Root(folder)
        if any(map(root.has, (MANIFEST, PREPARE, CLEANUP))) or root.runs:
            return root
    except OSError as error:
        raise Refusal(f"Cannot read {folder}: {error.strerror}.") from error
    raise Refusal(
        f"{folder} holds no attempt. Name the folder that `tipoc init` made, "
        "such as runs/NAME/attempt-0001."
    )


def _result(runs: list[Run]) -> str:
    standing = sum(run.stands for run in runs)
    require(runs, "The attempt has no run yet, so there is no result to vouch for.")
    require(standing, "No run stands, so there is no result to vouch for.")
    return f"Runs that stand: {standing} of {len(runs)}."


def _identity(root: Root) -> Document:
    with suppress(Unsound, OSError):
        receipts = root.receipts()
        builds = {receipt["build"] for receipt in receipts.values()}
        # A resumed prepare may have taken over units that an earlier build generated.
        builds.update(receipts.get(PREPARE, {}).get("source", {}).get("builds", ()))
        sealed = {name for receipt in receipts.values() for name in receipt["previous"]}
        return {
            "attempt_id": root.manifest["attempt_id"],
            "builds": sorted(builds),
            "chain_ends": {name: root.sha256(name) for name in receipts if name not in sealed},
        }
    return {"attempt_id": None, "builds": [], "chain_ends": {}}
