"""What a report is made from: a run's files, and those of its attempt."""

from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from attrs import Factory, frozen

from coordinator.evidence import side_files
from coordinator.evidence.codec import read_part
from coordinator.evidence.experiments import LabelledWindow
from coordinator.evidence.files import sha256_of
from coordinator.evidence.load import Load
from coordinator.evidence.manifest import Manifest
from coordinator.evidence.observation import ServerSecond
from coordinator.evidence.receipt import INTERVALS, MANIFEST, PREPARE, RUN_RECEIPT, Receipt
from coordinator.evidence.run import RunManifest, RunReceipt
from coordinator.scenario.model import Scenario


@frozen
class Evidence:
    receipt: RunReceipt
    receipt_sha256: str
    attempt: Manifest
    prepared: Load | None  # None in an attempt that was attached to its tables.
    prepared_by: str | None  # The build.
    scenario: Scenario | None  # None if the run ended before it had written its plan.
    windows: list[LabelledWindow]
    seconds: dict[int, list[side_files.Second]]  # By window.
    server_seconds: dict[int, list[ServerSecond]] = Factory(dict)
    plans: list[side_files.Plan] = Factory(list)

    @property
    def writes(self) -> bool:
        return self.scenario is None or self.scenario.pressure.declared_mix.writes


def read_evidence(folder: Path) -> Evidence:
    root, plan, path = folder.parents[1], folder / MANIFEST, folder / RUN_RECEIPT
    receipt = RunReceipt.read(path)
    seconds = defaultdict(list)
    with suppress(FileNotFoundError), (folder / INTERVALS).open("rb") as file:
        for second in side_files.read_seconds(file, INTERVALS, types=()):
            seconds[second.window].append(second)
    server_seconds = defaultdict(list)
    for reading in side_files.read_server_seconds(folder):
        server_seconds[reading.window].append(reading)
    attempt = read_part(root / MANIFEST, Manifest)
    return Evidence(
        receipt=receipt,
        receipt_sha256=sha256_of(path),
        attempt=attempt,
        prepared=None if attempt.attached else read_part(root / PREPARE, Load),
        prepared_by=None if attempt.attached else read_part(root / PREPARE, Receipt).build,
        scenario=read_part(plan, RunManifest).scenario if plan.exists() else None,
        windows=receipt.windows,
        seconds=dict(seconds),
        server_seconds=dict(server_seconds),
        plans=list(side_files.read_plans(folder)),
    )
