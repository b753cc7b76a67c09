"""A stopped server's files: hashed, copied and removed.

They stand in a folder's `data` only while they are whole, so a kill leaves all of them or none.
"""

import ctypes
import fcntl
import os
import shutil
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from coordinator.evidence.files import flush_folder, flush_to_disk, sha256_of
from shared.base.host import usable_cores
from shared.protocol.tasks import Advance

DATA, UNFINISHED = "data", "new"
_FICLONE = 0x40049409

Hashes = dict[str, str]  # SHA-256, by the path below `data`.


def sizes_in(folder: Path) -> dict[str, int]:
    data = folder / DATA
    files = (path for path in data.rglob("*") if path.is_file())
    return {path.relative_to(data).as_posix(): path.stat().st_size for path in files}


def hash_files(folder: Path, advance: Advance) -> Hashes:
    return _for_each_file(folder, lambda name: sha256_of(folder / DATA / name), advance)


def copy_files(source: Path, destination: Path, advance: Advance) -> Hashes:
    """Leaves the copy unfinished, and returns its hashes as they read there."""
    discard_files(destination)
    new = destination / UNFINISHED
    folders = [path for path in (source / DATA).rglob("*") if path.is_dir()]
    copies = [new, *(new / path.relative_to(source / DATA) for path in sorted(folders))]
    for each in copies:
        each.mkdir(mode=0o700, parents=True)

    def copy(name: str) -> str:
        _clone_or_copy(source / DATA / name, new / name)
        digest = sha256_of(new / name)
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


def _for_each_file(folder: Path, work: Callable[[str], str], advance: Advance) -> Hashes:
    sizes = sizes_in(folder)

    def do(name: str) -> tuple[str, str]:
        digest = work(name)
        advance(sizes[name])
        return name, digest

    with ThreadPoolExecutor(usable_cores() + 1, "files") as pool:
        try:
            return dict(sorted(pool.map(do, sorted(sizes, key=lambda name: -sizes[name]))))
        finally:
            pool.shutdown(cancel_futures=True)


def _clone_or_copy(source: Path, destination: Path) -> None:
    """APFS, Btrfs and XFS can let two files share their blocks, which takes no time."""
    if sys.platform == "darwin":
        if not ctypes.CDLL(None).clonefile(os.fsencode(source), os.fsencode(destination), 0):
            return
    else:
        with source.open("rb") as old, destination.open("wb") as new, suppress(OSError):
            fcntl.ioctl(new, _FICLONE, old.fileno())
            return
    shutil.copyfile(source, destination)
