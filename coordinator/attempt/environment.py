"""What a stage and its steps are given to work with."""

from attrs import Factory, frozen

from coordinator.attempt.console import Console
from coordinator.attempt.folder import Attempt
from coordinator.attempt.interrupts import Interrupts
from coordinator.evidence.findings import Finding, failure, texts_of, warning
from coordinator.evidence.stage_names import StageName
from coordinator.scenario.derived import only_reads
from coordinator.scenario.model import Scenario
from shared.base.finding_codes import Code


class FindingLog:
    """What the steps of a stage have found. Any failure here fails the stage."""

    def __init__(self, console: Console) -> None:
        self.all: list[Finding] = []
        self.under_way: list[Finding] = []  # For monitors: an open window's warnings so far.
        self._console = console

    def add(self, *findings: Finding) -> None:
        """A warning is shown at once, and failures together at the stage's end."""
        self.all += findings
        for text in texts_of(findings, "warning"):
            self._console.warn(text)

    def warn(self, code: Code, text: str) -> None:
        self.add(warning(code, text))

    def fail(self, code: Code, *texts: str) -> None:
        self.add(*(failure(code, text) for text in texts))

    @property
    def failures(self) -> list[str]:
        return texts_of(self.all, "failure")


@frozen
class Environment:
    stage: StageName
    scenario: Scenario
    attempt: Attempt
    console: Console = Factory(Console)
    interrupts: Interrupts = Factory(Interrupts)
    findings: FindingLog = Factory(lambda self: FindingLog(self.console), takes_self=True)

    @property
    def only_reads(self) -> bool:
        """Whether this stage writes nothing to the database, nor prepares for a run that does."""
        is_for_a_run = self.stage == "run" or (self.stage == "init" and self.attempt.attached_to)
        return bool(is_for_a_run) and only_reads(self.scenario)
