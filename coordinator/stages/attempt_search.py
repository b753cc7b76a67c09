"""Which attempt a stage means when it is given no --attempt-root."""

import json
import shlex
from pathlib import Path

from coordinator.attempt.folder import (
    MOST_LISTED,
    PREFIX,
    RUNS,
    Attempt,
    attempt_roots,
    is_abandoned,
    numbered_folders,
)
from coordinator.evidence.receipt import MANIFEST
from coordinator.scenario.record import is_stored_as
from shared.base.errors import Refusal


def find_without_file(stage: str, name: str | None) -> Attempt:
    roots = attempt_roots(name)
    newest = Attempt.open(roots[-1])
    holders = list(filter(Attempt.held, _readable(roots))) if stage == "cleanup" else []
    if len(holders) > 1:
        raise Refusal(
            f"{len(holders)} attempts in {roots[-1].parent} still hold data. "
            "Name the one to clean up with --attempt-root.",
            *map(_description, holders[-MOST_LISTED:]),
        )
    return newest


def find_attempt(stage: str, file: Path, name: str, *, name_is_set: bool) -> Attempt:
    folders = numbered_folders(RUNS / name, PREFIX)
    roots = [each for each in folders if (each / MANIFEST).exists() or not is_abandoned(each)]
    named = _readable(roots)
    own = [each for each in named if _is_made_by(each, file)]
    if not name_is_set:
        own += [each for each in _made_by(file) if "name" in each.origin.overrides]
    # An attempt that can't be read may be the one that is meant, unless this file made a later one.
    for root in reversed(roots):
        if any(each.root == root.absolute() for each in own):
            break
        Attempt.open(root)
    if own or (named and stage != "cleanup"):
        return max(own, key=_opened_at) if own else named[-1]
    if not named:
        raise Refusal(
            f"There is no attempt in {RUNS / name}. Run `tipoc init {file}` first, "
            "or name one with --attempt-root. With only a prepared database, add --attach to init."
        )
    holders = [each for each in named if each.held()]
    if len(holders) == 1:
        return holders[0]
    raise Refusal(
        f"{file} made no attempt in {RUNS / name}, and {len(holders) or 'none'} of those there "
        "still hold data. Name the one to clean up with --attempt-root.",
        *(_description(each) for each in (holders or named)[-MOST_LISTED:]),
    )


def leftovers(file: Path | None, cleaned: Attempt, policy: tuple[str, ...]) -> list[str]:
    """A sentence for each other attempt that holds data, and that no other file would find."""
    others = {each.root.resolve(): each for each in (_made_by(file) if file else ())}
    for each in _readable(numbered_folders(RUNS / cleaned.name, PREFIX)):
        if not Path(each.origin.scenario_file).is_file():
            others[each.root.resolve()] = each
    others.pop(cleaned.root.resolve(), None)
    sentences = []
    for attempt in sorted(others.values(), key=_opened_at):
        try:
            kinds = attempt.held()
        except Refusal as refusal:
            sentences.append(str(refusal))
            continue
        words = ["tipoc", "cleanup", *([str(file)] if file else [])]
        words += ["--attempt-root", _shown(attempt)]
        if not {*kinds, "baseline"} <= set(policy):
            words += ["--set", f"cleanup.drop={json.dumps(sorted({*kinds, 'baseline'}))}"]
        if kinds:
            sentences.append(
                f"{_shown(attempt)} still holds data ({', '.join(kinds)}). "
                f"To remove it: {shlex.join(words)}"
            )
    return sentences


def _readable(roots: list[Path]) -> list[Attempt]:
    attempts = []
    for root in roots:
        try:
            attempts.append(Attempt.open(root))
        except Refusal:
            continue
    return attempts


def _made_by(file: Path) -> list[Attempt]:
    """Under any name."""
    roots = [manifest.parent for manifest in RUNS.glob(f"*/{PREFIX}*/{MANIFEST}")]
    return [each for each in _readable(roots) if _is_made_by(each, file)]


def _is_made_by(attempt: Attempt, file: Path) -> bool:
    return is_stored_as(str(file.resolve()), attempt.origin.scenario_file)


def _opened_at(attempt: Attempt) -> str:
    return attempt.init_receipt.started_at


def _shown(attempt: Attempt) -> str:
    return str(attempt.root.relative_to(Path.cwd()))


def _description(attempt: Attempt) -> str:
    return (
        f"{_shown(attempt)}, made by {attempt.origin.scenario_file or 'init without a file'} at "
        f"{_opened_at(attempt)}, holds {', '.join(attempt.held()) or 'no data'}."
    )
