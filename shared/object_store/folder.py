"""A store in a local folder. An object is written aside, flushed, and renamed into place."""

import hashlib
import os
import sys
import uuid
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from shared.object_store.model import (
    READ_CHUNK_BYTES,
    Buffer,
    Deletion,
    ObjectReceipt,
    StoreError,
    StoreSpec,
)

UPLOADS = ".uploads"
_DRAFTS = f"{UPLOADS}/" + "[0-9a-f]" * 32


@contextmanager
def _explained(action: str, path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StoreError(
            f"tipoc could not {action} {path}: {error.strerror}. "
            "Check the folder's free space and permissions, then run the stage again."
        ) from error


class FolderWriter:
    def __init__(self, spec: StoreSpec, key: str) -> None:
        self._spec, self._key = spec, key
        self._path = Path(spec.uri) / key
        self._draft = Path(spec.uri) / UPLOADS / uuid.uuid4().hex
        self._sha256 = hashlib.sha256()
        with _explained("write", self._path):
            self._draft.parent.mkdir(parents=True, exist_ok=True)
            self._file = self._draft.open("xb")

    def write(self, data: Buffer) -> None:
        self._sha256.update(data)
        with _explained("write", self._path):
            self._file.write(data)

    def finish(self) -> ObjectReceipt:
        with _explained("write", self._path):
            with self._file:
                self._file.flush()
                os.fsync(self._file.fileno())
                if sys.platform == "linux" and hasattr(os, "posix_fadvise"):
                    # The check then reads the disk, and the next object reuses these pages.
                    os.posix_fadvise(self._file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
                size = self._file.tell()
            self._path.parent.mkdir(parents=True, exist_ok=True)
            # If a power cut undoes the rename, resume misses the object and makes it again.
            self._draft.replace(self._path)
        uri = self._spec.uri_of(self._key)
        return ObjectReceipt(self._key, uri, size, self._sha256.hexdigest())

    def abort(self) -> None:
        with suppress(OSError):
            self._file.close()
        with suppress(OSError):
            self._draft.unlink()


class FolderStore:
    def __init__(self, spec: StoreSpec) -> None:
        self.spec = spec
        self._root = Path(spec.uri)

    def create(self, key: str, expected_bytes: int) -> FolderWriter:
        return FolderWriter(self.spec, key)

    def read(self, key: str) -> Generator[bytes, None, None]:
        path = self._root / key
        with _explained("read", path), path.open("rb", buffering=0) as file:
            while chunk := file.read(READ_CHUNK_BYTES):
                yield chunk

    def list(self) -> Iterator[tuple[str, int]]:
        with _explained("list", self._root):
            for path in self._root.rglob("*"):
                key = path.relative_to(self._root)
                if key.parts[0] != UPLOADS and path.is_file():
                    yield key.as_posix(), path.stat().st_size

    def unfinished_uploads(self) -> int:
        return sum(1 for _ in self._root.glob(_DRAFTS))

    def sweep(self) -> int:
        drafts = tuple(self._root.glob(_DRAFTS))
        with _explained("clear", self._root / UPLOADS):
            for draft in drafts:
                draft.unlink(missing_ok=True)
        return len(drafts)

    def delete(self, is_ours: Callable[[str], bool] = lambda key: True) -> Deletion:
        """The folder itself may be a link. No link inside it is followed or removed."""
        if not os.path.lexists(self._root):
            return Deletion(0)
        count, kept, used = 0, [], {self._root, self._root / UPLOADS}
        with _explained("delete", self._root):
            self.sweep()
            for path in _entries(self._root):
                key = path.relative_to(self._root).as_posix()
                if is_ours(key) and not path.is_symlink():
                    path.unlink()
                    count += 1
                    used.add(path.parent)
                else:
                    kept.append(key)
        for folder in sorted(used, reverse=True):
            with suppress(OSError):  # It is a link, or not empty.
                folder.rmdir()
        return Deletion(count, tuple(sorted(kept)))


def _entries(folder: Path) -> Iterator[Path]:
    for path in folder.iterdir():
        if path.is_dir() and not path.is_symlink():
            yield from _entries(path)
        else:
            yield path
