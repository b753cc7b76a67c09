"""One call of `tipoc-compare`, as it was typed."""

from pathlib import Path
from typing import NamedTuple


class Request(NamedTuple):
    a: Path
    b: Path
    pairs: int
    options: tuple[str, ...]  # Each --set.
    restore: bool
    out: Path | None
    as_json: bool
    dry_run: bool
