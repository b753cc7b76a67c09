"""What a report is made from: a run's files, and those of its attempt."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from math import ceil
from pathlib import Path
from typing import TypeVar

from attrs import Factory, evolve, frozen

from coordinator.evidence import side_files
from coordinator.evidence.codec import read_part
from coordinator.evidence.experiments import LabelledWindow
from coordinator.evidence.files import sha256_of
from coordinator.evidence.hosts import HostSecond
from coordinator.evidence.limits import bounded_lines
from coordinator.evidence.load import Load
from coordinator.evidence.manifest import Manifest
from coordinator.evidence.observation import ServerSecond
from coordinator.evidence.receipt import INTERVALS, MANIFEST, PREPARE, RUN_RECEIPT, Receipt
from coordinator.evidence.run import RunManifest, RunReceipt
from coordinator.scenario.derived import pressures
from coordinator.scenario.model import Scenario
from shared.base.errors import Refusal

Row = TypeVar("Row")
_MOST_PLANS = 10_000  # Of one window.
_SPARE_SECONDS = 600  # A small excess is for the guard to name.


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
    host_seconds: dict[int, list[HostSecond]] = Factory(dict)
    plans: list[side_files.Plan] = Factory(list)

    @property
    def writes(self) -> bool:
        return self.scenario is None or self.scenario.pressure.declared_mix.writes


def read_result(folder: Path) -> Evidence:
    """Without the files that grow with the run's length."""
    root, plan, path = folder.parents[1], folder / MANIFEST, folder / RUN_RECEIPT
    receipt = RunReceipt.read(path)
    scenario = read_part(plan, RunManifest).scenario if plan.exists() else None
    attempt = read_part(root / MANIFEST, Manifest)
    return Evidence(
        receipt=receipt,
        receipt_sha256=sha256_of(path),
        attempt=attempt,
        prepared=None if attempt.attached else read_part(root / PREPARE, Load),
        prepared_by=None if attempt.attached else read_part(root / PREPARE, Receipt).build,
        scenario=scenario,
        windows=receipt.windows,
        seconds={},
    )


def read_evidence(folder: Path) -> Evidence:
    evidence = read_result(folder)
    receipt, scenario = evidence.receipt, evidence.scenario
    most = _most_rows(receipt, scenario)
    seconds = defaultdict(list)
    with suppress(FileNotFoundError), (folder / INTERVALS).open("rb") as file:
        lines = (line for _, line in bounded_lines(file, INTERVALS))
        for second in _at_most(most, side_files.read_seconds(lines, INTERVALS, ()), INTERVALS):
            seconds[second.window].append(second)
    server_seconds = defaultdict(list)
    readings = side_files.read_server_seconds(folder)
    for reading in _at_most(most * _addresses(scenario), readings, side_files.SERVER_SECONDS):
        server_seconds[reading.window].append(reading)
    most_plans = (len(receipt.windows) + 1) * _MOST_PLANS
    host_seconds = defaultdict(list)
    for load in side_files.read_host_seconds(folder):
        host_seconds[load.window].append(load)
    return evolve(
        evidence,
        seconds=dict(seconds),
        server_seconds=dict(server_seconds),
        host_seconds=dict(host_seconds),
        plans=list(_at_most(most_plans, side_files.read_plans(folder), side_files.PLANS)),
    )


def _most_rows(receipt: RunReceipt, scenario: Scenario | None) -> int:
    """Of a file of seconds. After a kill, it may go on beyond the receipt."""
    seconds = sum(ceil(each.result.throughput.elapsed_seconds) for each in receipt.windows)
    if scenario and receipt.header.is_unfinished:
        seconds += ceil(max(each.duration for each in pressures(scenario)))
    return seconds + _SPARE_SECONDS


def _addresses(scenario: Scenario | None) -> int:
    return max(1, len(scenario.target.url) + len(scenario.target.read_url)) if scenario else 1


def _at_most(most: int, rows: Iterable[Row], name: str) -> Iterator[Row]:
    for number, row in enumerate(rows):
        if number == most:
            raise Refusal(f"{name} has more lines than this run can have. Put back a good copy.")
        yield row
