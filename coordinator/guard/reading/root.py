"""Reads an attempt root that nobody vouches for. Nothing outside it is opened or written."""

from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
import orjson

from coordinator.analysis.journal.replay import Replay
from coordinator.attempt.folder import numbered_folders
from coordinator.evidence.codec import Part, decode, event_from
from coordinator.evidence.files import Document, read_json, sha256_of
from coordinator.evidence.limits import MOST_NESTING, MOST_WINDOWS, bounded_lines, nests_too_deeply
from coordinator.evidence.load import Load
from coordinator.evidence.manifest import Manifest
from coordinator.evidence.receipt import (
    CLEANUP,
    EXPORT,
    INTERVALS,
    JOURNAL,
    MANIFEST,
    PREPARE,
    READINGS,
    RUN_RECEIPT,
    Export,
    OtherRun,
    Receipt,
)
from coordinator.evidence.run import RunReceipt
from coordinator.evidence.side_files import HISTOGRAMS
from coordinator.evidence.world_state import WORLD_STATE
from coordinator.guard.checks import MALFORMED, Unsound, require, within_memory
from coordinator.guard.reading.histograms import Latencies, read_latencies
from coordinator.guard.reading.intervals import SecondTotals, read_intervals
from shared.base.build import build_id
from shared.base.errors import Refusal

NO_LOAD = (
    "The load is not in this evidence: the attempt was attached to tables that another loaded."
)
_MOST_PROBLEMS = 1000
_OF_ALL_RUNS = (CLEANUP, WORLD_STATE, EXPORT)


def run_number(run: str) -> int:
    return int(run.removeprefix("runs/"))


class Root:
    """Files go by their names in the chain, such as runs/0001/receipt.json.

    With `chosen`, it is read as the export of those runs would be.
    """

    def __init__(self, folder: Path, chosen: Collection[str] | None = None) -> None:
        self.folder, self._chosen = folder.resolve(), chosen
        self._parts: dict[tuple[str, type], Any] = {}
        self._hashes: dict[str, str] = {}
        self._journals: dict[str, Replay] = {}
        self._latencies: dict[str, dict[int, Latencies]] = {}

    @cached_property
    def runs(self) -> list[str]:
        return [x for x in self._folders if self._chosen is None or x in self._chosen]

    @property
    def is_a_choice(self) -> bool:
        return self._chosen is not None

    @cached_property
    def _folders(self) -> list[str]:
        return [f"runs/{run.name}" for run in numbered_folders(self.folder / "runs")]

    @cached_property
    def export(self) -> Export | None:
        whole = self if self._chosen is None else Root(self.folder)
        return whole.part(EXPORT, Export) if whole.has(EXPORT) else None

    @cached_property
    def other_runs(self) -> list[OtherRun] | None:
        """Those that are left out, up to the last that is not. None if this is all there is."""
        left_out = self.export.other_runs if self.export else None
        if self._chosen is None:
            return left_out
        last = max(map(run_number, self.runs), default=0)
        here = (x for x in self._folders if x not in self.runs and run_number(x) < last)
        elsewhere = (x for x in left_out or () if run_number(x.run) < last)
        return sorted([*map(self._as_other, here), *elsewhere], key=lambda x: run_number(x.run))

    def _as_other(self, run: str) -> OtherRun:
        name = f"{run}/{RUN_RECEIPT}"
        if not self.has(name):
            return OtherRun(run, None, "interrupted")
        return OtherRun(run, self.sha256(name), self.part(name, Receipt).status)

    def has(self, name: str) -> bool:
        if self._chosen is not None and name in _OF_ALL_RUNS:
            return False
        return (self.folder / name).exists()

    def path(self, name: str) -> Path:
        require(self.has(name), f"{name} is missing.")
        path = (self.folder / name).resolve()
        require(path.is_relative_to(self.folder), f"{name} leads out of the attempt root.")
        require(path.is_file(), f"{name} is not a file.")
        return path

    def sha256(self, name: str) -> str:
        if name not in self._hashes:
            self._hashes[name] = sha256_of(self.path(name))
        return self._hashes[name]

    def sha256_in_chain(self, name: str) -> str:
        """A cut manifest stands for the whole one, as long as it is as it was packed."""
        found, export = self.sha256(name), self.export if name == MANIFEST else None
        if export and export.uncut_manifest and export.files.get(name) == found:
            return export.uncut_manifest
        return found

    def part(self, name: str, kind: type[Part]) -> Part:
        return self._decoded(name, kind, lambda document: decode(document, kind))

    def _decoded(self, name: str, kind: type[Part], of: Callable[[Document], Part]) -> Part:
        if (name, kind) not in self._parts:
            try:
                with within_memory(name):
                    self._parts[name, kind] = of(read_json(self.path(name)))
            except Refusal as refusal:
                raise Unsound(str(refusal).replace(f"{self.folder}/", "")) from refusal
            except msgspec.ValidationError as error:
                raise Unsound(f"{name} does not fit the schema: {str(error)[:200]}.") from error
        part: Part = self._parts[name, kind]
        return part

    def header(self, name: str) -> Receipt:
        if name.endswith(RUN_RECEIPT):
            return self.receipt(name.removesuffix(f"/{RUN_RECEIPT}")).header
        return self.part(name, Receipt)

    def headers(self) -> dict[str, Receipt]:
        """The headers of the receipts that are there, in the order of the chain."""
        later = (PREPARE, *(f"{run}/{RUN_RECEIPT}" for run in self.runs), CLEANUP)
        return {name: self.header(name) for name in (MANIFEST, *filter(self.has, later))}

    def receipt(self, run: str) -> RunReceipt:
        return self._decoded(f"{run}/{RUN_RECEIPT}", RunReceipt, RunReceipt.of)

    def remember(self, run: str, receipt: RunReceipt) -> None:
        """One that the caller has read, so that what it shows is what was judged."""
        self._parts[f"{run}/{RUN_RECEIPT}", RunReceipt] = receipt

    def has_readings(self, run: str) -> bool:
        return self.has(f"{run}/{READINGS}")

    @property
    def manifest(self) -> Manifest:
        return self.part(MANIFEST, Manifest)

    @property
    def is_attached(self) -> bool:
        with suppress(Unsound, OSError):  # The check of the receipts tells what is wrong.
            return self.manifest.attached is not None
        return False

    @property
    def prepared(self) -> Load:
        """The load of a prepare that says it passed. The checks then see whether it did."""
        require(not self.is_attached, NO_LOAD)
        header = self.header(PREPARE)
        require(header.claims_pass, " ".join(["prepare did not pass.", *header.failures[:1]]))
        return self.part(PREPARE, Load)

    def is_of_this_build(self, name: str) -> bool:
        """Only then must names and calibrated figures be those that this build knows."""
        return self.header(name).build == build_id()

    def lines(self, name: str, may_be_torn: bool = False) -> Iterator[tuple[int, Document]]:
        """The numbered entries of a JSON Lines file, whose first names the attempt."""
        with self.path(name).open("rb") as file:
            for number, line in bounded_lines(file, name):
                if may_be_torn and not line.endswith(b"\n"):
                    return
                try:
                    entry = dict(orjson.loads(line))
                except MALFORMED as error:
                    raise Unsound(f"Line {number} of {name} is damaged.") from error
                brackets = line.count(b"[") + line.count(b"{")  # Few lines need a closer look.
                if brackets > MOST_NESTING and nests_too_deeply(entry):
                    raise Unsound(f"Line {number} of {name} nests over {MOST_NESTING} deep.")
                if number == 1:
                    self.require_ours(name, entry.get("attempt_id"))
                yield number, entry

    def require_ours(self, name: str, attempt_id: object) -> None:
        ours = self.header(MANIFEST).attempt_id
        require(
            attempt_id == ours, f"{name} belongs to attempt {attempt_id}, and this one is {ours}."
        )

    def journal(self, run: str) -> Replay:
        """A kill or a full disk may cut the last line, which then counts as never written."""
        if run not in self._journals:
            name = f"{run}/{JOURNAL}"
            with within_memory(name):
                self._journals[run] = self._replayed(name)
        return self._journals[run]

    def _replayed(self, name: str) -> Replay:
        replay = Replay()
        for number, entry in self.lines(name, may_be_torn=True):
            try:
                if event := event_from(entry):
                    replay.feed(event)
            except MALFORMED as error:
                raise Unsound(f"Line {number} of {name} is no possible event.") from error
            _require_possible(name, replay)
        return replay

    def latencies(self, run: str) -> dict[int, Latencies] | None:
        """Each window's latencies, or None for a run of the first release."""
        name = f"{run}/{HISTOGRAMS}"
        if not (self.receipt(run).rules or self.has(name)):
            return None
        if run not in self._latencies:
            self._latencies[run] = read_latencies(self.path(name), self._aside(run))
        return self._latencies[run]

    def intervals(self, run: str, types: Collection[str]) -> dict[int, SecondTotals]:
        """Each window's totals, by its number."""
        name = f"{run}/{INTERVALS}"
        return read_intervals(self.path(name), name, types, self._aside(run))

    def _aside(self, run: str) -> dict[int, list[str]]:
        return {each.result.window: each.result.aside for each in self.receipt(run).windows}


def _require_possible(name: str, replay: Replay) -> None:
    """A replay keeps each window and each problem, so an endless file must not add them freely."""
    problems = len(replay.problems)
    for window in replay.windows[-1:]:
        problems += len(window.dm_problems) + len(window.cleanup_problems)
    if len(replay.windows) > MOST_WINDOWS:
        raise Unsound(f"{name} holds more than a run can: {MOST_WINDOWS:,} windows.")
    if problems > _MOST_PROBLEMS:
        raise Unsound(f"{name} breaks the rules of leases over {_MOST_PROBLEMS:,} times.")
