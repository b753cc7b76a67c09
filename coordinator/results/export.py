"""`export`: chosen results, their loads and their document, packed for someone else to check."""

import os
import re
import shutil
import tarfile
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from attrs import evolve, frozen

from coordinator.evidence.bundle import BUNDLE, DOCUMENT, Bundle
from coordinator.evidence.codec import write_parts
from coordinator.evidence.experiments import COMPARISON
from coordinator.evidence.files import require_absent, sha256_of, write_new, write_text
from coordinator.evidence.receipt import (
    EXPORT,
    INTERVALS,
    JOURNAL,
    MANIFEST,
    PREPARE,
    RUN_RECEIPT,
    Export,
)
from coordinator.guard.comparison import with_attempts_in
from coordinator.guard.reading.root import Root
from coordinator.report.comparison import draw_comparison
from coordinator.report.evidence import read_evidence
from coordinator.report.page import REPORT, write_report
from coordinator.results.cut_manifest import cut_manifest, cut_paths, tells_of_other_runs
from coordinator.results.document.page import draw_document
from coordinator.results.items import ChosenAttempt, ComparisonItem, Selection, select
from coordinator.results.stored_secrets import require_no_secrets
from shared.base.errors import Refusal

_OF_A_RUN = (MANIFEST, RUN_RECEIPT, JOURNAL, INTERVALS)  # A killed run's receipt seals none.
_BLOCK_BYTES = 2**20


@frozen
class Packed:
    attempts: list[ChosenAttempt]
    chain_ends: dict[str, str]  # The one hash, by the name of its file.


def export(
    folders: Sequence[Path],
    output: Path,
    title: str | None = None,
    intro: str = "",
    with_commands: bool = False,
) -> Packed:
    if not (named := re.fullmatch(r"([^.].*)\.(?i:tgz|tar\.gz)", output.name)):
        raise Refusal(f"-o takes a name such as evidence.tgz, and {output} is not one.")
    require_absent(output)
    selection = select(folders, vet=None if with_commands else require_no_secrets)
    with TemporaryDirectory(prefix="tipoc-export-") as scratch:
        seal = _fill(Path(scratch, "copy"), selection, title, intro)
        packed = Path(scratch, "packed")
        with tarfile.open(packed, "w:gz", compresslevel=6) as archive:
            archive.add(seal.parent, named[1], filter=_without_owner)
        with packed.open("rb") as file:
            write_new(output, iter(partial(file.read, _BLOCK_BYTES), b""))
        return Packed(selection.attempts, {seal.name: sha256_of(seal)})


def _fill(copy: Path, selection: Selection, title: str | None, intro: str) -> Path:
    """Returns the file that seals all the others."""
    exports = {x.place: _copy_attempt(x.root, copy / x.place) for x in selection.attempts}
    comparisons = [item for item in selection.items if isinstance(item, ComparisonItem)]
    for item in comparisons:
        _copy_comparison(item, copy)
    select([copy / item.place for item in selection.items])  # The guard judges the copy too.
    document = draw_document(selection, title, intro)
    if len(selection.items) == 1 and not comparisons:
        # Its attempt is the top, so --attempt-root takes it.
        [(place, sealed)] = exports.items()
        write_text(copy / place / DOCUMENT, document)
        write_parts(copy / place / EXPORT, evolve(sealed, files=_hashes(copy / place, EXPORT)))
        return copy / place / EXPORT
    write_text(copy / DOCUMENT, document)
    bundle = Bundle([*exports], [item.place for item in comparisons], _hashes(copy, BUNDLE))
    write_parts(copy / BUNDLE, bundle)
    return copy / BUNDLE


def _names(root: Root) -> Iterator[str]:
    """Only what is known to be evidence of the load, or of a chosen run."""
    yield from filter(root.has, (MANIFEST, PREPARE))
    if root.has(PREPARE):
        yield from _sealed_in(root, PREPARE, "prepare")
    for run in root.runs:
        yield from filter(root.has, (f"{run}/{name}" for name in _OF_A_RUN))
        yield from _sealed_in(root, f"{run}/{RUN_RECEIPT}", run)


def _sealed_in(root: Root, receipt: str, folder: str) -> list[str]:
    return [name for name in root.header(receipt).files if Path(name).is_relative_to(folder)]


def _copy_attempt(root: Root, copy: Path) -> Export:
    for name in set(_names(root)):
        if root.path(name) != root.folder / name:
            raise Refusal(f"{root.folder / name} is a link to another file, so nothing was packed.")
        (copy / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(root.path(name), copy / name)
    if tells_of_other_runs(root):
        cut_manifest(copy / MANIFEST)
    cut_paths(copy / MANIFEST)
    for run in root.runs:  # No hash vouches for a stored report.
        write_report(read_evidence(copy / run), copy / run)
    in_chain = root.sha256_in_chain(MANIFEST)
    sealed = Export(
        attempt_id=root.header(MANIFEST).attempt_id,
        run=root.runs[-1] if root.runs else "",
        files=_hashes(copy, EXPORT),
        other_runs=root.other_runs,
        uncut_manifest=None if in_chain == sha256_of(copy / MANIFEST) else in_chain,
    )
    write_parts(copy / EXPORT, sealed)
    return sealed


def _copy_comparison(item: ComparisonItem, copy: Path) -> None:
    """No receipt seals it, so its paths can become those in the bundle."""
    roots = {x: Path(os.path.relpath(y.place, item.place)) for x, y in item.attempts.items()}
    result, folder = with_attempts_in(item.result, roots), copy / item.place
    write_parts(folder / COMPARISON, result)
    write_text(folder / REPORT, draw_comparison(result, folder))


def _hashes(folder: Path, seal: str) -> dict[str, str]:
    files = sorted(x for x in folder.rglob("*") if x.is_file() and x != folder / seal)
    return {path.relative_to(folder).as_posix(): sha256_of(path) for path in files}


def _without_owner(entry: tarfile.TarInfo) -> tarfile.TarInfo:
    entry.uid, entry.gid, entry.uname, entry.gname = 0, 0, "", ""
    entry.mode = 0o755 if entry.isdir() else 0o644
    return entry
