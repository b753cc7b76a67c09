"""Where compiled code is kept from one process to the next."""

import os
from functools import cache
from pathlib import Path
from tempfile import gettempdir


@cache
def cache_root() -> Path | None:
    """The first folder that is this user's own to write: the cache holds code that will run."""
    home_cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
    for folder in (
        Path(os.environ.get("NUMBA_CACHE_DIR") or home_cache) / "tipoc",
        Path(gettempdir()) / f"tipoc-cache-{os.getuid()}",
    ):
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError:
            continue
        if folder.lstat().st_uid == os.getuid() and os.access(folder, os.W_OK):
            return folder
    return None
