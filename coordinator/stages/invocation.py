"""One call of `tipoc`, as it was typed."""

from pathlib import Path
from typing import NamedTuple

from coordinator.evidence.stage_names import StageName


class Invocation(NamedTuple):
    stage: StageName
    scenario: Path | None
    attempt_root: Path | None
    options: tuple[str, ...]  # Each --set.
    as_json: bool
    dry_run: bool
    attach: bool = False
