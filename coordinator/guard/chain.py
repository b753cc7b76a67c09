"""The receipts are one attempt's, none is missing, and none has changed since a later one."""

import re
from collections.abc import Mapping

from coordinator.evidence.events import WindowOpened
from coordinator.evidence.findings import Judged, texts_of
from coordinator.evidence.limits import MOST_WINDOWS
from coordinator.evidence.receipt import (
    CLEANUP,
    EXPORT,
    INTERVALS,
    JOURNAL,
    MANIFEST,
    PREPARE,
    READINGS,
    RECEIPT_FILES,
    RUN_RECEIPT,
    Cleanup,
    Export,
    Receipt,
)
from coordinator.evidence.side_files import SIDE_FILES
from coordinator.evidence.world_state import WORLD_STATE, WorldState, counted_windows
from coordinator.guard.checks import require, require_same
from coordinator.guard.reading.root import Root, run_number
from coordinator.scenario.model import ONE_WINDOW
from shared.base.phrases import counted

_OF_FILE_MANAGERS = re.compile(r"\.DS_Store|\._.*|Thumbs\.db|desktop\.ini")


def receipts(root: Root) -> str:
    """Every receipt fits the schema and belongs to this attempt, and none is missing."""
    found = root.headers()
    require(found[MANIFEST].claims_pass, "init did not pass.")
    require(root.manifest.target, f"{MANIFEST} names no target.")
    if root.is_attached:
        require(PREPARE not in found, f"An attached attempt has no {PREPARE}, and this one has.")
    else:
        require(PREPARE in found, f"{PREPARE} is missing.")
    for name, receipt in found.items():
        root.require_ours(name, receipt.attempt_id)
        require(name.endswith(RECEIPT_FILES[receipt.stage]), f"{name} is another stage's receipt.")
        require_same(f"The name in {name}", receipt.name, found[MANIFEST].name, MANIFEST)
        require_consistent(name, receipt)
    if CLEANUP in found:
        root.part(CLEANUP, Cleanup)
    for run in root.runs:
        # A run writes a receipt ahead of its first window, so only one killed sooner has none.
        began = root.has(f"{run}/{INTERVALS}") or _opened_windows(root, run)
        name = f"{run}/{RUN_RECEIPT}"
        require(name in found or not began, f"{name} is missing, though the run had begun.")
    return f"{len(found)} receipts fit the schema and belong to this attempt."


def require_consistent(name: str, receipt: Receipt) -> None:
    require(
        (receipt.status == "pass") != bool(receipt.failures),
        f"{name} has status {receipt.status} and {len(receipt.failures)} failures.",
    )
    require_texts_of_findings(name, receipt)


def require_texts_of_findings(name: str, judged: Judged) -> None:
    texts = texts_of(judged.findings, "failure"), texts_of(judged.findings, "warning")
    require(
        (judged.failures, judged.warnings) == texts,
        f"The failures and warnings of {name} are not those of its findings.",
    )


def hashes(root: Root) -> str:
    """Every hash in `previous` and `files` matches, and none is left out."""
    found, count = root.headers(), 0
    left_out = {x.run: x.receipt_sha256 for x in root.other_runs or ()}
    for place, (name, receipt) in enumerate(found.items()):
        sealed = receipt.previous | ({} if receipt.is_unfinished else receipt.files)
        earlier = list(found)[:place]
        if name == CLEANUP:  # Runs may follow it.
            last = max((n for n, each in enumerate(earlier) if each in sealed), default=0)
            earlier = earlier[: last + 1]
        count += len(sealed)
        for run, sha256 in left_out.items():
            if receipt.stage == "run" and run_number(run) < run_number(name.rpartition("/")[0]):
                other = f"{run}/{RUN_RECEIPT}"
                require(
                    sealed.pop(other, None) == sha256,
                    f"{other} is not the file that {name} sealed.",
                )
        _require_sealed(root, name, sealed, [*earlier, *_side_files(root, name)])
    return f"{count} hashes match, from {MANIFEST} to {list(found)[-1]}."


def require_own_files_sealed(root: Root, name: str) -> None:
    """A run's receipt must seal its side files, and the receipts of init and prepare."""
    receipt, stages = root.header(name), [each for each in (MANIFEST, PREPARE) if root.has(each)]
    sealed = {each: sha256 for each, sha256 in receipt.previous.items() if each in stages}
    sealed |= {} if receipt.is_unfinished else receipt.files
    _require_sealed(root, name, sealed, [*stages, *_side_files(root, name)])


def _require_sealed(root: Root, name: str, sealed: dict[str, str], due: list[str]) -> None:
    for other, sha256 in sealed.items():
        require(root.has(other), f"{other} is missing, and {name} holds its hash.")
        found = root.sha256_in_chain(other)
        require(found == sha256, f"{other} is not the file that {name} sealed.")
    unsealed = [each for each in due if each not in sealed]
    require(not unsealed, f"{name} does not hold the hash of {', '.join(unsealed[:3])}.")


def _side_files(root: Root, name: str) -> list[str]:
    """A receipt's side files that the guard or the report goes by."""
    header = root.header(name)
    if name == PREPARE and header.claims_pass:
        return [root.prepared.source.objects_file]
    if header.stage != "run" or header.is_unfinished:
        return []
    folder = name.removesuffix(RUN_RECEIPT)
    files = (folder + file for file in (MANIFEST, JOURNAL, INTERVALS, READINGS, *SIDE_FILES))
    return [file for file in files if root.has(file)]


def no_run_hidden(root: Root) -> str:
    """No run was deleted. Windows are counted over the attempt, so that would leave a gap."""
    seen = in_doubt = 0
    left_out = [each.run for each in root.other_runs or ()]
    in_order = sorted([*root.runs, *left_out], key=run_number)
    require(in_order[-1:] == root.runs[-1:], f"{EXPORT} names a run after the last that is there.")
    for number, run in enumerate(in_order, 1):
        require(run == f"runs/{number:04}", f"runs/{number:04} is missing, and {run} is there.")
        if run in left_out:
            in_doubt += MOST_WINDOWS
            continue
        for opened in _opened_windows(root, run):
            before, _ = counted_windows(opened, root.manifest.world.world)
            require(
                seen <= before <= seen + in_doubt,
                f"By its own count, a window of {run} followed {before} others. "
                f"The journals show {seen}.",
            )
            seen, in_doubt = before + 1, 0
        in_doubt += _may_have_opened_another(root, run)
    if root.has(WORLD_STATE):
        taken = root.part(WORLD_STATE, WorldState).windows
        require(
            seen <= taken <= seen + in_doubt,
            f"{WORLD_STATE} counts {taken} windows. The journals show {seen}.",
        )
    return f"{counted(len(in_order), 'run')} and {counted(seen, 'window')} have no gap."


def _may_have_opened_another(root: Root, run: str) -> bool:
    """A run that was cut short may have counted a window, and not lived to journal it."""
    if not root.has(f"{run}/{RUN_RECEIPT}") or root.receipt(run).header.claims_pass:
        return False
    return root.receipt(run).mode not in ONE_WINDOW or not _opened_windows(root, run)


def _opened_windows(root: Root, run: str) -> list[WindowOpened]:
    if not root.has(f"{run}/{JOURNAL}"):
        return []
    return [window.opened for window in root.journal(run).windows]


def export_unchanged(root: Root) -> str:
    """In an export, every file has the hash that export.json holds, and none was added."""
    export = root.part(EXPORT, Export)
    root.require_ours(EXPORT, export.attempt_id)
    require_as_packed(root, EXPORT, export.files, only_those=export.other_runs is not None)
    unsealed = [name for name in root.headers() if name not in export.files]
    require(not unsealed, f"{EXPORT} does not hold the hash of {', '.join(unsealed[:3])}.")
    return f"All {len(export.files)} files, with the reports, are as they were packed."


def require_as_packed(root: Root, seal: str, files: Mapping[str, str], only_those: bool) -> None:
    for name, sha256 in files.items():
        require(root.sha256(name) == sha256, f"{name} is not the file that {seal} sealed.")
    for path in root.folder.rglob("*") if only_those else ():
        name, is_folder = path.relative_to(root.folder).as_posix(), path.is_dir()
        require(
            name in files
            or name == seal
            or (is_folder and not path.is_symlink())
            or _OF_FILE_MANAGERS.fullmatch(path.name),
            f"{name} was not packed. Move it out of the folder.",
        )
