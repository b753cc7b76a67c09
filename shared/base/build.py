"""Which tipoc this is."""

import hashlib
from functools import cache
from pathlib import Path

SHOWN_DIGITS = 12
_PACKAGES = ("coordinator", "shared", "worker")
_SOURCE_SUFFIXES = {".py", ".html", ".j2", ".jinja", ".css", ".tcss", ".js", ".json", ".txt"}


def hash_source(root: Path) -> str:
    digest = hashlib.sha256()
    files = (path for package in _PACKAGES for path in (root / package).rglob("[!.]*"))
    for path in sorted(path for path in files if path.suffix in _SOURCE_SUFFIXES):
        digest.update(path.relative_to(root).as_posix().encode() + b"\0")
        digest.update(hashlib.sha256(path.read_bytes()).digest())
    return digest.hexdigest()


@cache
def build_id() -> str:
    """A hash of the installed source: the same from a checkout and from its wheel."""
    return hash_source(Path(__file__).parents[2])
