"""What a stage must offer, and the module that offers it for each."""

from pathlib import Path
from typing import Protocol, assert_never

from coordinator.attempt.environment import Environment
from coordinator.evidence.stage_names import StageName
from coordinator.stages.receipt_writer import ReceiptWriter


class Stage(Protocol):
    def describe(self, env: Environment, receipt: ReceiptWriter) -> list[str]:
        """For a dry run."""

    def execute(self, env: Environment, receipt: ReceiptWriter) -> None: ...

    def finish(self, env: Environment, receipt: Path) -> None:
        """Called once the receipt is written, however the stage ended."""


def load_stage(name: StageName) -> Stage:
    """Only now, since each imports much that the others do not need."""
    match name:
        case "init":
            from coordinator.stages import init

            return init
        case "prepare":
            from coordinator.stages import prepare

            return prepare
        case "run":
            from coordinator.stages import run

            return run
        case "cleanup":
            from coordinator.stages import cleanup

            return cleanup
        case _:
            assert_never(name)
