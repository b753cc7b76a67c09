"""How the latest stage of an attempt ended, and which attempt is the newest."""

from contextlib import suppress
from pathlib import Path

from attrs import Factory, frozen

from coordinator.attempt.folder import PREFIX, RUNS, numbered_folders
from coordinator.evidence.codec import read_part
from coordinator.evidence.load import Load
from coordinator.evidence.receipt import MANIFEST, PREPARE, RUN_RECEIPT, Receipt
from coordinator.evidence.run import RunReceipt
from coordinator.report.formats import moment
from coordinator.report.headline import Headline, headline_of


@frozen
class Ending:
    receipt: Receipt
    attempt: str  # Its folder's name.
    run: str | None = None
    headline: Headline | None = None  # Of a run.
    step_seconds: dict[str, float] = Factory(dict)  # Of a prepare that passed.

    @property
    def outcome(self) -> str:
        """Such as "passed, with a stall of 15 s"."""
        said = "passed" if self.receipt.claims_pass else "failed"
        if self.receipt.status == "interrupted":
            said = "was interrupted"
        return said + (self.headline.qualifier if self.headline else "")

    @property
    def dateline(self) -> str:
        receipt = self.receipt
        stage = f"Run {self.run}" if self.run else receipt.stage.capitalize()
        return f"{stage} of {receipt.name}, in {self.attempt}, ended at {moment(receipt.ended_at)}."


def latest_receipt(root: Path) -> Path:
    """It may not exist."""
    if runs := numbered_folders(root / "runs"):
        return runs[-1] / RUN_RECEIPT
    return root / (PREPARE if (root / PREPARE).exists() else MANIFEST)


def read_ending(root: Path, path: Path) -> Ending:
    attempt = root.resolve().name
    if path.name == RUN_RECEIPT:
        run = RunReceipt.read(path)
        return Ending(run.header, attempt, path.parent.name, headline_of(run))
    receipt = read_part(path, Receipt)
    if receipt.stage == "prepare" and receipt.claims_pass:
        return Ending(receipt, attempt, step_seconds=read_part(path, Load).step_seconds)
    return Ending(receipt, attempt)


def newest_beside(root: Path) -> Path:
    """The newest attempt of the same name, which may be `root` itself."""
    attempts = numbered_folders(root.parent, PREFIX) if root.name.startswith(PREFIX) else []
    return next((each for each in reversed(attempts) if (each / MANIFEST).exists()), root)


def latest_at_work(root: Path) -> Path:
    """Of each name's newest attempt, the one on which a stage last began or ended."""

    def touched_ns(attempt: Path) -> int:
        with suppress(OSError):  # A stage keeps a pointer in data/ for as long as it lasts.
            return (attempt / "data").stat().st_mtime_ns
        return 0

    others = (newest_beside(folder / PREFIX) for folder in RUNS.glob("*/"))
    return max([newest_beside(root), *others], key=touched_ns)
