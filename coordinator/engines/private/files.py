"""A stopped server's files: hashed, copied and removed.

They stand in a folder's `data` only while they are whole, so a kill leaves all of them or none.
"""

import ctypes
import fcntl
import hashlib
import os
import shutil
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import suppress
from itertools import repeat
from pathlib import Path
from threading import Event

from coordinator.evidence.files import flush_folder, flush_to_disk
from shared.base.host import usable_cores
from shared.protocol.leases import Advance

DATA, UNFINISHED = "data", "new"
_CHUNK_BYTES = 2**20
_FICLONE = 0x40049409

Hashes = dict[str, str]  # SHA-256, by the path below `data`.


def sizes_in(folder: Path) -> dict[str, int]:
    data = folder / DATA
    files = (path for path in data.rglob("*") if path.is_file())
    return {path.relative_to(data).as_posix(): path.stat().st_size for path in files}


def reaches_outside(folder: Path) -> bool:
    """By a link, or by a table with a DATA DIRECTORY. A copy would lack what lies there."""
    paths = (folder / DATA, *(folder / DATA).rglob("*"))
    return any(path.is_symlink() or path.suffix == ".isl" for path in paths)


def hash_files(folder: Path, advance: Advance) -> Hashes:
    return _for_each_file(folder, lambda name, tick: _hash(folder / DATA / name, tick), advance)


def copy_files(source: Path, destination: Path, advance: Advance) -> Hashes:
    """Leaves the copy unfinished, and returns its hashes as they read there.

    `advance` hears of each byte twice.
    """
    discard_files(destination)
    new = destination / UNFINISHED
    folders = [path for path in (source / DATA).rglob("*") if path.is_dir()]
    copies = [new, *(new / path.relative_to(source / DATA) for path in sorted(folders))]
    for each in copies:
        each.mkdir(mode=0o700, parents=True)

    def copy(name: str, tick: Advance) -> str:
        _clone_or_copy(source / DATA / name, new / name, tick)
        digest = _hash(new / name, tick)
        with (new / name).open("rb") as file:
            flush_to_disk(file.fileno())
        return digest

    hashes = _for_each_file(source, copy, advance)
    for each in copies:
        flush_folder(each)
    return hashes


def finish_copy(folder: Path) -> None:
    (folder / UNFINISHED).rename(folder / DATA)
    flush_folder(folder)


def discard_files(folder: Path) -> None:
    remove_tree(folder / UNFINISHED)
    if (data := folder / DATA).is_dir() and not data.is_symlink():
        remove_tree(data.rename(folder / UNFINISHED))


def remove_folder(folder: Path) -> list[Path]:
    """Returns what else it found there, and kept."""
    discard_files(folder)
    kept = sorted(folder.iterdir())
    if not kept and not folder.is_symlink() and not folder.is_mount():
        folder.rmdir()
    return kept


def remove_tree(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)


def _for_each_file(folder: Path, work: Callable[[str, Advance], str], advance: Advance) -> Hashes:
    sizes, stopping = sizes_in(folder), Event()

    def tick(size: int) -> None:
        if stopping.is_set():  # A file may take minutes, and Ctrl-C should not.
            raise CancelledError
        advance(size)

    names = sorted(sizes, key=lambda name: -sizes[name])
    with ThreadPoolExecutor(usable_cores() + 1, "files") as pool:
        try:
            return dict(sorted(zip(names, pool.map(work, names, repeat(tick)), strict=True)))
        finally:
            stopping.set()
            pool.shutdown(cancel_futures=True)


def _chunks(path: Path, tick: Advance) -> Iterator[bytes]:
    with path.open("rb") as file:
        while chunk := file.read(_CHUNK_BYTES):
            yield chunk
            tick(len(chunk))


def _hash(path: Path, tick: Advance) -> str:
    digest = hashlib.sha256()
    for chunk in _chunks(path, tick):
        digest.update(chunk)
    return digest.hexdigest()


def _clone_or_copy(source: Path, destination: Path, tick: Advance) -> None:
    if _clone(source, destination):
        tick(source.stat().st_size)
    else:
        with destination.open("wb") as file:
            file.writelines(_chunks(source, tick))


def _clone(source: Path, destination: Path) -> bool:
    """APFS, Btrfs and XFS can let two files share their blocks, which takes no time."""
    if sys.platform == "darwin":
        return not ctypes.CDLL(None).clonefile(os.fsencode(source), os.fsencode(destination), 0)
    with source.open("rb") as old, destination.open("wb") as new, suppress(OSError):
        fcntl.ioctl(new, _FICLONE, old.fileno())
        return True
    return False
