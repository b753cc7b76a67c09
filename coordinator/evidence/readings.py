"""readings.json: a run's own record of what it read from workers and servers, and how it ended.

No later receipt seals the last one, so the guard holds a receipt to this side file.
"""

from pathlib import Path
from typing import Self

import orjson
from attrs import frozen

from coordinator.evidence.codec import document_of
from coordinator.evidence.experiments import CeilingRun, RampRun, SearchLimits
from coordinator.evidence.files import FORMAT_VERSION, write_whole
from coordinator.evidence.findings import Finding
from coordinator.evidence.receipt import READINGS, Status
from coordinator.evidence.run import RunReceipt
from coordinator.evidence.window import WindowResult


@frozen(kw_only=True)
class Readings:
    build: str
    started_at: str
    status: Status
    findings: list[Finding]
    search: SearchLimits | None  # The server's room for sessions bounds it.
    windows: list[WindowResult]

    @classmethod
    def of(cls, receipt: RunReceipt) -> Self:
        header, result = receipt.header, receipt.result
        return cls(
            build=header.build,
            started_at=header.started_at,
            status=header.status,
            findings=header.findings,
            search=result.search if isinstance(result, CeilingRun | RampRun) else None,
            windows=[each.result for each in receipt.windows],
        )

    def write(self, folder: Path) -> None:
        document = {"format_version": FORMAT_VERSION, **document_of(self)}
        write_whole(folder / READINGS, [orjson.dumps(document), b"\n"])
