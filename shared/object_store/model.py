"""What every store offers, and the receipts it gives."""

from collections.abc import Callable, Generator, Iterator
from pathlib import Path
from typing import Literal, Protocol

from attrs import evolve, field, frozen

from shared.base.errors import Failure

S3_SCHEME = "s3://"
READ_CHUNK_BYTES = 2**20

Buffer = bytes | bytearray | memoryview
Addressing = Literal["path", "virtual"]  # The bucket is in the URL's path, or in its host's name.


class StoreError(Failure):
    """This process, as opposed to the database server, could not use the store."""


@frozen
class StoreSpec:
    uri: str  # An absolute folder, or s3://bucket/prefix.
    endpoint: str | None = None
    region: str | None = None
    # Without keys, the usual AWS settings of the machine that opens the store apply.
    access_key: str | None = field(default=None, repr=False)
    secret_key: str | None = field(default=None, repr=False)
    session_token: str | None = field(default=None, repr=False)
    addressing: Addressing | None = None  # By default, by path where there is an endpoint.

    @property
    def is_s3(self) -> bool:
        return self.uri.startswith(S3_SCHEME)

    @property
    def bucket(self) -> str:
        return self.uri.removeprefix(S3_SCHEME).partition("/")[0]

    @property
    def prefix(self) -> str:
        """Empty or ending in a slash, so that `trade` never takes in `trade_history`."""
        path = self.uri.removeprefix(S3_SCHEME).partition("/")[2].strip("/")
        return f"{path}/" if path else ""

    def child(self, *names: str) -> "StoreSpec":
        return evolve(self, uri="/".join([self.uri.rstrip("/"), *names]))

    def uri_of(self, key: str) -> str:
        if self.is_s3:
            return f"{S3_SCHEME}{self.bucket}/{self.prefix}{key}"
        return (Path(self.uri) / key).as_uri()


@frozen
class PartReceipt:
    number: int
    bytes: int
    md5: str
    etag: str
    rolling_sha256: str  # Of the object from its first byte to the end of this part.


@frozen
class ObjectReceipt:
    key: str
    uri: str
    bytes: int
    sha256: str
    parts: tuple[PartReceipt, ...] = ()
    rows: int = 0  # A store knows no rows: whoever wrote them fills this in.


@frozen
class Deletion:
    objects: int
    kept: tuple[str, ...] = ()  # Keys of what was found there and is someone else's.
    remains: str | None = None  # What a versioned bucket still holds of the deleted objects.


class ObjectWriter(Protocol):
    def write(self, data: Buffer) -> None:
        """Take a copy of `data`, which the caller may then reuse."""

    def finish(self) -> ObjectReceipt:
        """Make the object appear, whole and durable."""

    def abort(self) -> None:
        """Discard an unfinished object. Never raises, and does nothing after `finish`."""


class Store(Protocol):
    """Keys are relative to the spec, and no method reaches outside it."""

    spec: StoreSpec

    def create(self, key: str, expected_bytes: int) -> ObjectWriter: ...

    def read(self, key: str) -> Generator[bytes, None, None]: ...

    def list(self) -> Iterator[tuple[str, int]]:
        """The key and size of every finished object."""

    def unfinished_uploads(self) -> int: ...

    def sweep(self) -> int:
        """Abort every unfinished upload, and return how many there were."""

    def delete(self, is_ours: Callable[[str], bool] = lambda key: True) -> Deletion:
        """Delete the objects with such keys, their earlier versions, and unfinished uploads."""
