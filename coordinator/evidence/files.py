"""Evidence on disk: files that are written whole or not at all, and files that only grow."""

import csv
import errno
import fcntl
import hashlib
import io
import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
import orjson

from coordinator.evidence import limits
from shared.base.errors import Refusal
from shared.base.phrases import format_size

Document = Mapping[str, object]

FORMAT_VERSION = 1
_UNSUPPORTED = (errno.EINVAL, errno.ENOSYS, errno.ENOTSUP, errno.ENOTTY, errno.EOPNOTSUPP)
_SMALL_BYTES = 2**20
_JSON_STYLE = orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE | orjson.OPT_NON_STR_KEYS


def flush_to_disk(descriptor: int) -> None:
    if sys.platform == "darwin":
        with _where_supported():
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)  # There, fsync stops at the drive's cache.
            return
    os.fsync(descriptor)


def flush_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        with _where_supported():
            os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def _where_supported() -> Iterator[None]:
    """SMB and FUSE volumes lack some kinds of flush. A flush that fails is still an error."""
    try:
        yield
    except OSError as error:
        if error.errno not in _UNSUPPORTED:
            raise


def write_whole(path: Path, pieces: Iterable[bytes], mode: int = 0o666) -> None:
    if not path.parent.is_dir():
        path.parent.mkdir(parents=True, exist_ok=True)
        flush_folder(path.parent.parent)
    draft = path.with_name(f".{path.name}.draft")
    try:
        with open(draft, "wb", opener=partial(os.open, mode=mode)) as file:
            file.writelines(pieces)
            file.flush()
            flush_to_disk(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    flush_folder(path.parent)


def require_absent(path: Path) -> None:
    """Refuses a name of the user's that is taken. A link counts, wherever it leads."""
    if os.path.lexists(path):
        raise Refusal(f"{path} already exists, and was left as it is. Give another name.")


def write_new(path: Path, pieces: Iterable[bytes]) -> None:
    """Never replaces a file, not even one that appears meanwhile."""
    require_absent(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    file = path.open("xb")
    try:
        with file:
            file.writelines(pieces)
            file.flush()
            flush_to_disk(file.fileno())
    except BaseException:
        path.unlink()
        raise
    flush_folder(path.parent)


def write_text(path: Path, text: str) -> None:
    write_whole(path, [text.encode()])


def write_lines(path: Path, lines: Iterable[str]) -> None:
    """For a file too long to hold in memory."""
    write_whole(path, (f"{line}\n".encode() for line in lines))


def to_json(document: Document) -> bytes:
    stamped = {"format_version": FORMAT_VERSION, **document}
    return orjson.dumps(stamped, option=_JSON_STYLE)


def write_json(path: Path, document: Document) -> None:
    write_whole(path, [to_json(document)])


def _most_bytes(path: Path) -> int:
    if path.name not in ("receipt.json", "readings.json"):
        return limits.DOCUMENT_BYTES
    with suppress(Refusal):
        return limits.receipt_bytes(read_json(path.with_name("manifest.json")))
    return limits.receipt_bytes({})


def _is_shallow(document: Any) -> bool:
    """Indentation shows the depth, several times faster than a walk. False leaves it open."""
    with suppress(orjson.JSONEncodeError):
        deep = b"\n" + b"  " * (limits.MOST_NESTING - 1)
        return deep not in orjson.dumps(document, option=orjson.OPT_INDENT_2)
    return False


def _decoded(path: Path) -> Any:
    if path.exists() and not path.is_file():
        raise Refusal(f"{path} is not a file. Put back a good copy.")
    size = path.stat().st_size
    most = _most_bytes(path) if size > limits.DOCUMENT_BYTES else limits.DOCUMENT_BYTES
    if size > most:
        raise Refusal(
            f"{path} has {format_size(size)}, and may have at most {format_size(most)}. "
            "Put back a good copy."
        )
    with suppress(RecursionError):
        document = msgspec.json.decode(path.read_bytes())  # Unlike orjson, it raises MemoryError.
        if (size < _SMALL_BYTES and _is_shallow(document)) or not limits.nests_too_deeply(document):
            return document
    raise Refusal(f"{path} nests its values over {limits.MOST_NESTING} deep. Put back a good copy.")


def read_json(path: Path) -> Document:
    try:
        document = _decoded(path)
    except OSError as error:
        raise Refusal(f"Cannot read {path}: {error.strerror}.") from error
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise Refusal(f"{path} is damaged ({error}). Put back a good copy.") from error
    except MemoryError:
        raise Refusal(f"{path} does not fit in memory. Allow this process more.") from None
    version = document.get("format_version") if isinstance(document, dict) else None
    if type(version) is not int or version < 1:
        raise Refusal(f"{path} has no format_version, so tipoc did not write it.")
    if version > FORMAT_VERSION:
        raise Refusal(
            f"{path} has format_version {version}, and this tipoc reads up to {FORMAT_VERSION}. "
            "Upgrade tipoc."
        )
    return dict(document)


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class AppendOnlyFile:
    """A kill or a full disk can tear only the last line, which readers then pass over."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._file = path.open("ab")

    def add(self, line: bytes) -> None:
        self._file.write(line + b"\n")

    def add_row(self, cells: Iterable[object]) -> None:
        """A line of CSV. None is an empty cell."""
        text = io.StringIO()
        csv.writer(text, lineterminator="").writerow(cells)
        self.add(text.getvalue().encode())

    def flush(self) -> None:
        self._file.flush()

    def close(self) -> None:
        with self._file:
            self._file.flush()
            flush_to_disk(self._file.fileno())


def whole_lines(lines: Iterable[bytes]) -> Iterator[bytes]:
    return (line for line in lines if line.endswith(b"\n"))
