"""Reads an attempt root that nobody vouches for. Nothing outside it is opened or written."""

from collections.abc import Iterator
from pathlib import Path

import orjson
from attrs import Factory, define

from coordinator.attempt import MANIFEST, numbered_folders
from coordinator.evidence.files import read_json, sha256_of
from coordinator.evidence.limits import MOST_NESTING, MOST_WINDOWS, bounded_lines, nests_too_deeply
from coordinator.evidence.schema import schema_problem
from coordinator.fleet.replay import Replay
from coordinator.guard.checks import MALFORMED, Document, Unsound, require, within_memory
from coordinator.guard.intervals import Seconds, read_intervals
from shared.build import build_id
from shared.errors import Refusal

PREPARE, CLEANUP = "prepare.json", "cleanup.json"
_MOST_PROBLEMS = 1000


@define
class JournalRecord:
    replay: Replay = Factory(Replay)
    phases_at_s: dict[int, dict[str, float]] = Factory(dict)  # By window, on the journal's clock.


class Root:
    """Files go by their names in the chain, such as runs/0001/receipt.json."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        self.runs = [f"runs/{run.name}" for run in numbered_folders(self.folder / "runs")]
        self._documents: dict[str, tuple[Document, str | None]] = {}
        self._hashes: dict[str, str] = {}
        self._journals: dict[str, JournalRecord] = {}

    def has(self, name: str) -> bool:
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

    def document(self, name: str, definition: str) -> Document:
        if name not in self._documents:
            try:
                document = read_json(self.path(name))
            except Refusal as refusal:
                raise Unsound(str(refusal).replace(f"{self.folder}/", "")) from refusal
            with within_memory(name):
                self._documents[name] = document, schema_problem(document, definition)
        document, problem = self._documents[name]
        require(not problem, f"{name} does not fit the schema: {problem}.")
        return document

    @property
    def manifest(self) -> Document:
        return self.document(MANIFEST, "manifest")

    @property
    def prepare(self) -> Document:
        return self.document(PREPARE, "prepare")

    @property
    def prepared(self) -> Document:
        """The receipt of a prepare that says it passed. The checks then see whether it did."""
        receipt = self.prepare
        require(claims_pass(receipt), " ".join(["prepare did not pass.", *receipt["failures"][:1]]))
        return receipt

    def receipt(self, run: str) -> Document:
        return self.document(f"{run}/receipt.json", "run_receipt")

    def receipts(self) -> dict[str, Document]:
        """Those that are there, in the order of the chain."""
        names = {PREPARE: "prepare", **{f"{run}/receipt.json": "run_receipt" for run in self.runs}}
        names[CLEANUP] = "cleanup"
        found = {name: self.document(name, kind) for name, kind in names.items() if self.has(name)}
        return {MANIFEST: self.manifest, **found}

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
                    self.require_ours(name, entry)
                yield number, entry

    def require_ours(self, name: str, document: Document) -> None:
        ours, theirs = self.manifest["attempt_id"], document.get("attempt_id")
        require(theirs == ours, f"{name} belongs to attempt {theirs}, and this one is {ours}.")

    def journal(self, run: str) -> JournalRecord:
        """A kill or a full disk may cut the last line, which then counts as never written."""
        if run not in self._journals:
            name = f"{run}/events.jsonl"
            with within_memory(name):
                self._journals[run] = self._replayed(name)
        return self._journals[run]

    def _replayed(self, name: str) -> JournalRecord:
        record = JournalRecord()
        for number, entry in self.lines(name, may_be_torn=True):
            try:
                record.replay.feed(entry)
                if entry["event"] == "phase_began":
                    window = record.replay.windows[-1].opened["window"]
                    record.phases_at_s.setdefault(window, {})[entry["phase"]] = entry["at_s"]
            except MALFORMED as error:
                raise Unsound(f"Line {number} of {name} is no possible event.") from error
            _require_possible(name, record.replay)
        return record

    def intervals(self, run: str) -> dict[int, Seconds]:
        """By window."""
        name = f"{run}/intervals.csv"
        return read_intervals(self.path(name), name)


def _require_possible(name: str, replay: Replay) -> None:
    """A replay keeps each window and each problem, so an endless file must not add them freely."""
    problems = len(replay.problems)
    for window in replay.windows[-1:]:
        problems += len(window.dm_problems) + len(window.cleanup_problems)
    if len(replay.windows) > MOST_WINDOWS:
        raise Unsound(f"{name} holds more than a run can: {MOST_WINDOWS:,} windows.")
    if problems > _MOST_PROBLEMS:
        raise Unsound(f"{name} breaks the rules of leases over {_MOST_PROBLEMS:,} times.")


def claims_pass(receipt: Document) -> bool:
    return receipt["status"] == "pass" and not receipt["failures"]


def is_unfinished(receipt: Document) -> bool:
    """Written ahead by a stage that was then killed: its side files went on growing."""
    ending = receipt["status"], *receipt["failures"]
    return ending == ("interrupted", f"tipoc {receipt['stage']} did not finish.")


def is_present_build(receipt: Document) -> bool:
    """Only then must names and calibrated figures be those that this build knows."""
    return bool(receipt["build"] == build_id())
