"""`export`: an attempt's evidence up to one run, packed for someone else to check."""

import re
import shutil
import tarfile
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from coordinator.evidence.codec import write_parts
from coordinator.evidence.files import require_absent, sha256_of, write_new
from coordinator.evidence.receipt import (
    EXPORT,
    INTERVALS,
    JOURNAL,
    MANIFEST,
    PREPARE,
    RUN_RECEIPT,
    Export,
    Judgement,
)
from coordinator.evidence.run import RunManifest
from coordinator.guard.checks import Unsound, require
from coordinator.guard.judge import judge
from coordinator.guard.reading.root import Root
from coordinator.report.evidence import read_evidence
from coordinator.report.page import REPORT, write_report
from coordinator.results.stored_runs import read_run
from coordinator.scenario.commands import Flags
from coordinator.scenario.model import Scenario
from coordinator.scenario.own_sql import sql_in, sql_of
from shared.base.errors import Refusal

_OF_A_RUN = (MANIFEST, RUN_RECEIPT, JOURNAL, INTERVALS, REPORT)
_BLOCK_BYTES = 2**20


def export(folder: Path, output: Path, with_commands: bool = False) -> Judgement:
    """Returns what the guard makes of the packed files."""
    if not (named := re.fullmatch(r"([^.].*)\.(?i:tgz|tar\.gz)", output.name)):
        raise Refusal(f"-o takes a name such as evidence.tgz, and {output} is not one.")
    require_absent(output)
    read_run(folder)
    folder = folder.resolve()
    root, run = Root(folder.parent.parent), f"{folder.parent.name}/{folder.name}"
    if run not in root.runs:
        raise Refusal(f"{folder} is not in its attempt's folder. Name the run where it was made.")
    runs = root.runs[: root.runs.index(run) + 1]
    with TemporaryDirectory(prefix="tipoc-export-") as scratch:
        copy = Path(scratch, "copy")
        try:
            if not with_commands:
                _require_no_secrets(root, runs)
            _copy(root, runs, copy)
        except Unsound as error:
            raise _unfit(root, error.problems) from error
        _seal(copy, root.header(MANIFEST).attempt_id, run)
        judgement = judge(copy)
        # A failed run may be handed over, for diagnosis. Damaged evidence may not.
        faults = [x for x in judgement.checks if x.kind == "evidence" and not x.passed]
        if problems := [each.detail for each in faults if each.name != "result"]:
            raise _unfit(root, problems)
        packed = Path(scratch, "packed")
        with tarfile.open(packed, "w:gz") as archive:
            archive.add(copy, named[1], filter=_without_owner)
        with packed.open("rb") as file:
            write_new(output, iter(partial(file.read, _BLOCK_BYTES), b""))
    return judgement


def _unfit(root: Root, problems: Sequence[str]) -> Refusal:
    return Refusal(
        f"The evidence in {root.folder} is damaged, so nothing was packed. {problems[0]} "
        "tipoc-guard shows all that is wrong."
    )


def _names(root: Root, runs: Sequence[str]) -> Iterator[str]:
    """Only what is known to be evidence. A cleanup and the world's state tell of later runs."""
    yield from (MANIFEST, PREPARE)
    yield from _sealed_in(root, PREPARE, "prepare")
    for run in runs:
        yield from filter(root.has, (f"{run}/{name}" for name in _OF_A_RUN))
        if root.has(receipt := f"{run}/{RUN_RECEIPT}"):
            yield from _sealed_in(root, receipt, run)


def _sealed_in(root: Root, receipt: str, folder: str) -> list[str]:
    return [name for name in root.header(receipt).files if Path(name).is_relative_to(folder)]


def _copy(root: Root, runs: Sequence[str], copy: Path) -> None:
    for run in runs:
        (copy / run).mkdir(parents=True)  # Also one that left no file, or there would be a gap.
    for name in set(_names(root, runs)):
        require(root.path(name) == root.folder / name, f"{name} is a link to another file.")
        (copy / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(root.path(name), copy / name)
    for folder in (copy / run for run in runs):
        if (folder / RUN_RECEIPT).exists() and not (folder / REPORT).exists():
            write_report(read_evidence(folder), folder)


def _seal(copy: Path, attempt_id: str, run: str) -> None:
    files = sorted(path for path in copy.rglob("*") if path.is_file())
    hashes = {path.relative_to(copy).as_posix(): sha256_of(path) for path in files}
    write_parts(copy / EXPORT, Export(attempt_id, run, hashes))


def _require_no_secrets(root: Root, runs: Sequence[str]) -> None:
    """Earlier releases stored what may be one, and no sealed file can be cleared of it."""
    plans = filter(root.has, (f"{run}/{MANIFEST}" for run in runs))
    scenarios = {MANIFEST: root.manifest.scenario}
    scenarios |= {name: root.part(name, RunManifest).scenario for name in plans}
    places = {
        "arguments": _with_arguments(root, scenarios),
        "SQL": _with_other_sql(root, scenarios),
    }
    if found := [f"the {what} of {', '.join(where)}" for what, where in places.items() if where]:
        raise Refusal(
            f"An earlier release stored {' and '.join(found)}, which may hold a secret. Read what "
            "is there. If it may be handed over, add --with-commands."
        )


def _with_other_sql(root: Root, scenarios: Mapping[str, Scenario]) -> list[str]:
    """Where there is SQL that `schema.*` no longer allows."""
    stored = {name: list(sql_of(scenario)) for name, scenario in scenarios.items()}
    stored[MANIFEST] = root.manifest.own_sql
    if not root.is_attached and (schema := root.prepared.schema):
        stored[PREPARE] = list(sql_in({"schema.after_load": schema.after_load}))
    scenario = root.manifest.scenario
    found = (
        f"{x.key} in {name}" for name in stored for x in stored[name] if x.problem_in(scenario)
    )
    return list(dict.fromkeys(found))


def _with_arguments(root: Root, scenarios: Mapping[str, Scenario]) -> list[str]:
    found = [
        f"{key} in {MANIFEST}"
        for key, words in root.manifest.overrides.items()
        if key.endswith(".before") and isinstance(words, list) and words[1:]
    ]
    for name, scenario in scenarios.items():
        sides = {"compare.a.before": scenario.compare.a, "compare.b.before": scenario.compare.b}
        found += [f"{key} in {name}" for key, side in sides.items() if side and side.before[1:]]
        if list(flags := scenario.baseline.extra_args) != Flags(flags).public:
            found.append(f"baseline.extra_args in {name}")
    return found


def _without_owner(entry: tarfile.TarInfo) -> tarfile.TarInfo:
    entry.uid, entry.gid, entry.uname, entry.gname = 0, 0, "", ""
    entry.mode = 0o755 if entry.isdir() else 0o644
    return entry
