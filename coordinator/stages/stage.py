"""What a stage is given to work with, and the receipt that it fills."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

from attrs import define, field

from coordinator.attempt import MANIFEST, Attempt
from coordinator.console import Console
from coordinator.evidence.files import sha256_of, write_json
from coordinator.interrupts import Interrupts
from shared.build import build_id
from shared.scenario.model import Scenario

Status = Literal["pass", "fail", "interrupted"]
_RECEIPT_NAMES = {"init": MANIFEST, "run": "receipt.json"}


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


@define
class Context:
    stage: str
    scenario: Scenario
    attempt: Attempt
    folder: Path  # Where this stage's evidence goes.
    console: Console = field(factory=Console)
    interrupts: Interrupts = field(factory=Interrupts)
    receipt: dict[str, Any] = field(factory=dict)
    failures: list[str] = field(factory=list)  # Any sentence here fails the stage.
    _sealed: list[Path] = field(factory=list, init=False)
    _started_at: str = field(factory=_now, init=False)

    @property
    def receipt_path(self) -> Path:
        return self.folder / _RECEIPT_NAMES.get(self.stage, f"{self.stage}.json")

    def seal(self, path: Path) -> None:
        """Have the receipt hold this side file's SHA-256, as the file is when the stage ends."""
        self._sealed.append(path.absolute())

    def stamp(self, status: Status) -> None:
        """Complete `receipt` with what every receipt has."""
        header = {
            "stage": self.stage,
            "status": status,
            "failures": self.failures,
            "warnings": self.console.warnings,
            "attempt_id": self.attempt.id,
            "name": self.attempt.name,
            "build": build_id(),
            "started_at": self._started_at,
            "ended_at": _now(),
            "previous": self._hashes(self._earlier_receipts()),
            "files": self._hashes(self._sealed),
        }
        self.receipt = header | self.receipt | header

    def write_receipt(self, status: Status) -> None:
        self.stamp(status)
        write_json(self.receipt_path, self.receipt)

    def write_ahead(self) -> None:
        """Put the receipt so far on disk, so that it stands even if this process is killed."""
        self.stamp("interrupted")
        unfinished = [f"tipoc {self.stage} did not finish."]
        write_json(self.receipt_path, self.receipt | {"failures": unfinished})

    def _earlier_receipts(self) -> list[Path]:
        # A cleanup's receipt is replaced by the next one's, so nothing is chained to it.
        root = self.attempt.root
        runs = [run / "receipt.json" for run in self.attempt.run_folders() if run != self.folder]
        in_order = [root / MANIFEST, root / "prepare.json", *runs]
        return in_order[: {"init": 0, "prepare": 1}.get(self.stage)]

    def _hashes(self, paths: list[Path]) -> dict[str, str]:
        root = self.attempt.root
        return {p.relative_to(root).as_posix(): sha256_of(p) for p in paths if p.is_file()}
