"""The release numbers of TiDB and BR."""

import re
from typing import NamedTuple


class Release(NamedTuple):
    major: int
    minor: int
    patch: int

    def __str__(self) -> str:
        return f"v{self.major}.{self.minor}.{self.patch}"

    @property
    def series(self) -> tuple[int, int]:
        return self.major, self.minor


def release_in(text: str) -> Release | None:
    """From TiDB's VERSION() or BR's --version. Some hosted clusters name no release."""
    found = re.search(r"(?:-TiDB-|Release Version: )v(\d+)\.(\d+)\.(\d+)", text)
    return Release(*map(int, found.groups())) if found else None
