"""One object streamed to S3: parts upload in the background while the caller makes more."""

import base64
import hashlib
import io
import threading
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from typing import TYPE_CHECKING

from botocore.exceptions import BotoCoreError, ClientError

from shared.object_store.model import Buffer, ObjectReceipt, PartReceipt, StoreSpec
from shared.object_store.s3_client import error_code, explained

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client

MIN_PART_BYTES = 5 * 2**20  # S3's floor.
ROOMY_PART_BYTES = 16 * 2**20  # Larger parts cost memory and gain no speed.
MOST_PARTS = 9_000  # S3 takes 10,000; the rest is for an object that outgrows its estimate.
PARTS_IN_FLIGHT = 4

# Shared by all writers, so a process holds one part for each open object and these few more.
_UPLOADERS = ThreadPoolExecutor(PARTS_IN_FLIGHT, thread_name_prefix="upload")
_UPLOAD_SLOTS = threading.Semaphore(PARTS_IN_FLIGHT)


def part_bytes_for(expected_bytes: int) -> int:
    preferred = min(max(expected_bytes // 128, MIN_PART_BYTES), ROOMY_PART_BYTES)
    return max(preferred, -(-expected_bytes // MOST_PARTS))


class MultipartWriter:
    def __init__(self, client: "S3Client", spec: StoreSpec, key: str, expected_bytes: int) -> None:
        self._client, self._spec, self._key = client, spec, key
        self._bucket, self._path = spec.bucket, spec.prefix + key
        self._part_bytes = part_bytes_for(expected_bytes)
        self._filling = io.BytesIO()
        self._sha256 = hashlib.sha256()
        self._parts: list[Future[PartReceipt]] = []
        self._failed_part: Future[PartReceipt] | None = None
        self._closed = False
        with explained(spec, "start an upload of", key):
            started = client.create_multipart_upload(Bucket=self._bucket, Key=self._path)
        self._upload_id = started["UploadId"]

    def write(self, data: Buffer) -> None:
        rest = memoryview(data).cast("B")
        while rest:
            room = self._part_bytes - self._filling.tell()
            self._filling.write(rest[:room])
            rest = rest[room:]
            if self._filling.tell() == self._part_bytes:
                self._send_part()

    def finish(self) -> ObjectReceipt:
        if self._filling.tell() or not self._parts:
            self._send_part()
        parts = tuple(part.result() for part in self._parts)
        size = sum(part.bytes for part in parts)
        with explained(self._spec, "complete", self._key):
            self._complete(parts, size)
        self._closed = True
        uri = self._spec.uri_of(self._key)
        return ObjectReceipt(self._key, uri, size, self._sha256.hexdigest(), parts)

    def abort(self) -> None:
        if self._closed:
            return
        self._closed = True
        self._filling.close()
        # A part that is still travelling could outlive the abort.
        wait([part for part in self._parts if not part.cancel()])
        with suppress(BotoCoreError, ClientError):  # The coordinator sweeps what is left.
            self._client.abort_multipart_upload(
                Bucket=self._bucket, Key=self._path, UploadId=self._upload_id
            )

    def _send_part(self) -> None:
        if self._failed_part:
            self._failed_part.result()
        body, self._filling = self._filling.getvalue(), io.BytesIO()
        self._sha256.update(body)
        _UPLOAD_SLOTS.acquire()
        part = _UPLOADERS.submit(self._upload, len(self._parts) + 1, body, self._sha256.hexdigest())
        part.add_done_callback(self._part_ended)
        self._parts.append(part)

    def _part_ended(self, part: Future[PartReceipt]) -> None:
        if not part.cancelled() and part.exception():
            self._failed_part = part
        _UPLOAD_SLOTS.release()

    def _upload(self, number: int, body: bytes, rolling_sha256: str) -> PartReceipt:
        md5 = hashlib.md5(body, usedforsecurity=False)
        with explained(self._spec, f"upload part {number} of", self._key):
            stored = self._client.upload_part(
                Bucket=self._bucket,
                Key=self._path,
                UploadId=self._upload_id,
                PartNumber=number,
                Body=body,
                ContentMD5=base64.b64encode(md5.digest()).decode(),
            )
        return PartReceipt(number, len(body), md5.hexdigest(), stored["ETag"], rolling_sha256)

    def _complete(self, parts: tuple[PartReceipt, ...], size: int) -> None:
        try:
            self._client.complete_multipart_upload(
                Bucket=self._bucket,
                Key=self._path,
                UploadId=self._upload_id,
                MultipartUpload={
                    "Parts": [{"PartNumber": part.number, "ETag": part.etag} for part in parts]
                },
            )
        except ClientError as error:
            # After a lost reply, the retry finds the upload gone because it did complete.
            if error_code(error) != "NoSuchUpload":
                raise
            stored = self._client.head_object(Bucket=self._bucket, Key=self._path)
            if stored["ContentLength"] != size:
                raise
