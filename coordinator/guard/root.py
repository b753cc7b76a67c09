"""Reads an attempt root that nobody vouches for. Nothing outside it is opened or written."""

import csv
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import orjson
from attrs import Factory, define

from coordinator.attempt import MANIFEST, numbered_folders
from coordinator.evidence.files import read_json, sha256_of
from coordinator.evidence.schema import schema_problem
from coordinator.fleet.replay import Replay
from coordinator.guard.checks import MALFORMED, Document, Unsound, require
from shared.build import build_id
from shared.errors import Refusal
from shared.workload.families import Family

PREPARE, CLEANUP = "prepare.json", "cleanup.json"
_COUNTS = ("window", "second", "statements", "transactions", "retries", "errors", *Family)
_LATENCIES = ("p50_ms", "p99_ms", "max_ms")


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
            for number, line in enumerate(file, 1):
                if may_be_torn and not line.endswith(b"\n"):
                    return
                try:
                    entry = dict(orjson.loads(line))
                except MALFORMED as error:
                    raise Unsound(f"Line {number} of {name} is damaged.") from error
                if number == 1:
                    self.require_ours(name, entry)
                yield number, entry

    def require_ours(self, name: str, document: Document) -> None:
        ours, theirs = self.manifest["attempt_id"], document.get("attempt_id")
        require(theirs == ours, f"{name} belongs to attempt {theirs}, and this one is {ours}.")

    def journal(self, run: str) -> JournalRecord:
        """A kill or a full disk may cut the last line, which then counts as never written."""
        if run not in self._journals:
            name, record = f"{run}/events.jsonl", JournalRecord()
            for number, entry in self.lines(name, may_be_torn=True):
                try:
                    record.replay.feed(entry)
                    if entry["event"] == "phase_began":
                        window = record.replay.windows[-1].opened["window"]
                        record.phases_at_s.setdefault(window, {})[entry["phase"]] = entry["at_s"]
                except MALFORMED as error:
                    raise Unsound(f"Line {number} of {name} is no possible event.") from error
            self._journals[run] = record
        return self._journals[run]

    def intervals(self, run: str) -> dict[int, list[Document]]:
        """By window."""
        name, windows = f"{run}/intervals.csv", defaultdict(list)
        with self.path(name).open(encoding="utf-8", errors="replace", newline="") as file:
            rows = csv.DictReader(file)
            try:
                for text in rows:
                    row: Document = {key: int(text[key]) for key in _COUNTS}
                    require(min(row.values()) >= 0, f"{name} has a negative count.")
                    row |= {key: float(text[key]) if text[key] else None for key in _LATENCIES}
                    windows[row["window"]].append(row)
            except (csv.Error, *MALFORMED) as error:
                raise Unsound(f"Line {rows.line_num} of {name} is damaged.") from error
        return dict(windows)


def claims_pass(receipt: Document) -> bool:
    return receipt["status"] == "pass" and not receipt["failures"]


def is_unfinished(receipt: Document) -> bool:
    """Written ahead by a stage that was then killed: its side files went on growing."""
    ending = receipt["status"], *receipt["failures"]
    return ending == ("interrupted", f"tipoc {receipt['stage']} did not finish.")


def is_present_build(receipt: Document) -> bool:
    """Only then must names and calibrated figures be those that this build knows."""
    return bool(receipt["build"] == build_id())
