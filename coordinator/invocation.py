"""One call of `tipoc`, as it was typed."""

from pathlib import Path
from typing import NamedTuple


class Invocation(NamedTuple):
    stage: str
    scenario: Path
    attempt_root: Path | None
    options: tuple[str, ...]  # Each --set.
    as_json: bool
    dry_run: bool
