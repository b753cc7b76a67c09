"""A store under one prefix of an S3 bucket."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, suppress
from itertools import islice

from botocore.exceptions import BotoCoreError, ClientError

from shared.object_store.model import READ_CHUNK_BYTES, Deletion, StoreSpec
from shared.object_store.multipart import MultipartWriter
from shared.object_store.s3_client import client_for, error_code, explained, store_error
from shared.object_store.versions import KEYS_IN_A_DELETE, delete_versions

MOST_BREAKS = 10  # Of one body in a row, with no byte between them.


class S3Store:
    def __init__(self, spec: StoreSpec, *, patient: bool) -> None:
        self.spec = spec
        self._bucket, self._prefix = spec.bucket, spec.prefix
        self._client = client_for(spec, patient=patient)

    def create(self, key: str, expected_bytes: int) -> MultipartWriter:
        return MultipartWriter(self._client, self.spec, key, expected_bytes)

    def read(self, key: str) -> Generator[bytes, None, None]:
        """boto3 retries a request but not its body, so a broken body goes on from its last byte."""
        path, offset, breaks = self._prefix + key, 0, 0
        while True:
            with explained(self.spec, "read", key):
                reply = (
                    self._client.get_object(Bucket=self._bucket, Key=path, Range=f"bytes={offset}-")
                    if offset
                    else self._client.get_object(Bucket=self._bucket, Key=path)
                )
            try:
                with closing(reply["Body"]) as body:
                    for chunk in body.iter_chunks(READ_CHUNK_BYTES):
                        offset, breaks = offset + len(chunk), 0
                        yield chunk
                return
            except BotoCoreError as error:
                breaks += 1
                if breaks == MOST_BREAKS:
                    raise store_error(self.spec, "read", key, error) from None

    def list(self) -> Iterator[tuple[str, int]]:
        pages = self._client.get_paginator("list_objects_v2")
        with explained(self.spec, "list"):
            for page in pages.paginate(Bucket=self._bucket, Prefix=self._prefix):
                for found in page.get("Contents", ()):
                    yield found["Key"].removeprefix(self._prefix), found["Size"]

    def unfinished_uploads(self) -> int:
        return len(self._uploads())

    def sweep(self) -> int:
        uploads = self._uploads()
        with explained(self.spec, "abort the unfinished uploads under"):
            for path, upload_id in uploads:
                try:
                    self._client.abort_multipart_upload(
                        Bucket=self._bucket, Key=path, UploadId=upload_id
                    )
                except ClientError as error:
                    if error_code(error) != "NoSuchUpload":  # Its worker got there first.
                        raise
        return len(uploads)

    def delete(self, is_ours: Callable[[str], bool] = lambda key: True) -> Deletion:
        self.sweep()
        keys = [key for key, _ in self.list()]
        paths = [self._prefix + key for key in keys if is_ours(key)]
        rest, left_markers = iter(paths), False
        with explained(self.spec, "delete"):
            while batch := tuple(islice(rest, KEYS_IN_A_DELETE)):
                left_markers |= self._delete_together(batch)
            remains = delete_versions(self._client, self.spec, is_ours, left_markers)
        return Deletion(len(paths), tuple(key for key in keys if not is_ours(key)), remains)

    def _delete_together(self, paths: Sequence[str]) -> bool:
        """True if the store only hid them, behind delete markers."""
        left_markers = False
        with suppress(ClientError):  # This request always carries a CRC, which some stores refuse.
            reply = self._client.delete_objects(
                Bucket=self._bucket, Delete={"Objects": [{"Key": path} for path in paths]}
            )
            left_markers = any(each.get("DeleteMarker") for each in reply.get("Deleted", ()))
            paths = [error["Key"] for error in reply.get("Errors", ())]
        for path in paths:
            deleted = self._client.delete_object(Bucket=self._bucket, Key=path)
            left_markers |= deleted.get("DeleteMarker", False)
        return left_markers

    def _uploads(self) -> Sequence[tuple[str, str]]:
        # MinIO finds no upload by a folder's prefix, only by an exact key or with no prefix.
        with explained(self.spec, "list the unfinished uploads under"):
            if found := self._uploads_asking_for(self._prefix):
                return found
            try:
                return self._uploads_asking_for("")
            except ClientError as error:
                if error_code(error) != "AccessDenied":  # Keys may be confined to the prefix.
                    raise
                return ()

    def _uploads_asking_for(self, prefix: str) -> Sequence[tuple[str, str]]:
        pages = self._client.get_paginator("list_multipart_uploads")
        return [
            (upload["Key"], upload["UploadId"])
            for page in pages.paginate(Bucket=self._bucket, Prefix=prefix)
            for upload in page.get("Uploads", ())
            if upload["Key"].startswith(self._prefix)
        ]
