"""Evidence on disk: written whole or not at all, flushed, and free of secrets."""

import fcntl
import hashlib
import os
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import orjson

from shared.errors import Refusal
from shared.redaction import redact, redact_values

FORMAT_VERSION = 1
_JSON_STYLE = orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE | orjson.OPT_NON_STR_KEYS


def flush_to_disk(descriptor: int) -> None:
    if sys.platform == "darwin":
        fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)  # There, fsync stops at the drive's cache.
    else:
        os.fsync(descriptor)


def _flush_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def write_whole(path: Path, pieces: Iterable[bytes]) -> None:
    if not path.parent.is_dir():
        path.parent.mkdir(parents=True, exist_ok=True)
        _flush_folder(path.parent.parent)
    draft = path.with_name(f".{path.name}.draft")
    try:
        with draft.open("wb") as file:
            file.writelines(pieces)
            file.flush()
            flush_to_disk(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    _flush_folder(path.parent)


def write_text(path: Path, text: str) -> None:
    write_whole(path, [redact(text).encode()])


def write_lines(path: Path, lines: Iterable[str]) -> None:
    """For a file too long to hold in memory."""
    write_whole(path, (f"{redact(line)}\n".encode() for line in lines))


def to_json(document: Mapping[str, Any]) -> bytes:
    stamped = {"format_version": FORMAT_VERSION, **document}
    return orjson.dumps(redact_values(stamped), option=_JSON_STYLE)


def write_json(path: Path, document: Mapping[str, Any]) -> None:
    write_whole(path, [to_json(document)])


def read_json(path: Path) -> dict[str, Any]:
    try:
        document = orjson.loads(path.read_bytes())
    except OSError as error:
        raise Refusal(f"Cannot read {path}: {error.strerror}.") from error
    except orjson.JSONDecodeError as error:
        raise Refusal(f"{path} is damaged ({error}). Put back a good copy.") from error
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
