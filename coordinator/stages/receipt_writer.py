"""Writes a stage's receipt from the parts that the stage records."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from pathlib import Path

from coordinator.attempt.environment import Environment
from coordinator.evidence.codec import document_of
from coordinator.evidence.files import Document, sha256_of, write_json
from coordinator.evidence.findings import Finding, failure
from coordinator.evidence.receipt import (
    MANIFEST,
    PREPARE,
    RECEIPT_FILES,
    RUN_RECEIPT,
    Receipt,
    Status,
)
from shared.base.build import build_id
from shared.base.finding_codes import Code


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


class ReceiptWriter:
    def __init__(self, env: Environment, folder: Path) -> None:
        self.folder = folder  # Where this stage's evidence goes.
        self.path = folder / RECEIPT_FILES[env.stage]
        # It is given the final document, and writes a side file that the receipt then seals.
        self.before_sealing: Callable[[Document], None] | None = None
        self._env = env
        self._parts: dict[type, object] = {}
        self._sealed: list[Path] = []
        self._started_at = _now()

    def record(self, *parts: object) -> None:
        """Each takes the place of any earlier part of its type."""
        self._parts.update((type(part), part) for part in parts)

    def forget(self, kind: type) -> None:
        self._parts.pop(kind, None)

    def seal(self, *paths: Path) -> None:
        """Have the receipt hold these side files' SHA-256, as they are when the stage ends."""
        self._sealed += (path.absolute() for path in paths)

    def document(self, status: Status, findings: Sequence[Finding]) -> Document:
        env, is_unfinished = self._env, any(x.code == Code.UNFINISHED for x in findings)
        header = Receipt(
            stage=env.stage,
            status=status,
            attempt_id=env.attempt.id,
            name=env.attempt.name,
            build=build_id(),
            started_at=self._started_at,
            ended_at=_now(),
            previous=self._hashes(self._earlier_receipts()),
            files={} if is_unfinished else self._hashes(self._sealed),
            findings=list(findings),
        )
        # First for its place in the file, and last because a fixed run's window has findings too.
        return document_of(header, *self._parts.values(), header)

    def write(self, status: Status) -> None:
        if self.before_sealing:
            try:
                self.before_sealing(self.document(status, self._env.findings.all))
            except OSError:
                if status == "pass":  # On a full disk, a failure's receipt matters more.
                    raise
        write_json(self.path, self.document(status, self._env.findings.all))

    def write_ahead(self) -> None:
        """Put the receipt so far on disk, so that it stands even if this process is killed."""
        unfinished = failure(Code.UNFINISHED, f"tipoc {self._env.stage} did not finish.")
        others = [each for each in self._env.findings.all if each.severity != "failure"]
        write_json(self.path, self.document("interrupted", [unfinished, *others]))

    def _earlier_receipts(self) -> list[Path]:
        # A cleanup's receipt is replaced by the next one's, so nothing is chained to it.
        attempt = self._env.attempt
        runs = [run / RUN_RECEIPT for run in attempt.run_folders() if run != self.folder]
        in_order = [attempt.root / MANIFEST, attempt.root / PREPARE, *runs]
        return in_order[: {"init": 0, "prepare": 1}.get(self._env.stage)]

    def _hashes(self, paths: list[Path]) -> dict[str, str]:
        root = self._env.attempt.root
        return {p.relative_to(root).as_posix(): sha256_of(p) for p in paths if p.is_file()}
