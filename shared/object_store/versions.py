"""In a bucket with versioning, a delete only hides an object. This removes what it hid."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from attrs import frozen
from botocore.exceptions import ClientError

from shared.base.phrases import format_size
from shared.object_store.model import StoreSpec

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client

KEYS_IN_A_DELETE = 1000
_CURE = "Allow s3:ListBucketVersions and s3:DeleteObjectVersion, and lift any lock on them."


@frozen
class _Version:
    path: str
    id: str
    bytes: int = 0


def delete_versions(
    client: "S3Client", spec: StoreSpec, is_ours: Callable[[str], bool], left_markers: bool
) -> str | None:
    """Returns what remains, in words. `left_markers` says that a delete has shown versioning."""
    try:
        versions, markers = _listed(client, spec, is_ours)
    except ClientError:
        if not (left_markers or _is_versioned(client, spec.bucket)):
            return None
        return (
            "The bucket keeps versions, and these keys may not list them, "
            f"so every byte under {spec.uri} remains. {_CURE}"
        )
    if left := _delete(client, spec.bucket, versions):
        size = format_size(sum(each.bytes for each in left))
        return (
            f"The bucket keeps versions, and {len(left):,} of them ({size}) remain under "
            f"{spec.uri}, since the store would not delete them. {_CURE}"
        )
    _delete(client, spec.bucket, markers)  # Only now: without its marker, a version comes back.
    return None


def _listed(
    client: "S3Client", spec: StoreSpec, is_ours: Callable[[str], bool]
) -> tuple[list[_Version], list[_Version]]:
    versions, markers = [], []
    pages = client.get_paginator("list_object_versions")
    for page in pages.paginate(Bucket=spec.bucket, Prefix=spec.prefix):
        versions += [
            _Version(x["Key"], x["VersionId"], x["Size"]) for x in page.get("Versions", ())
        ]
        markers += [_Version(x["Key"], x["VersionId"]) for x in page.get("DeleteMarkers", ())]

    def ours(found: list[_Version]) -> list[_Version]:
        return [each for each in found if is_ours(each.path.removeprefix(spec.prefix))]

    return ours(versions), ours(markers)


def _is_versioned(client: "S3Client", bucket: str) -> bool:
    with suppress(ClientError):
        return "Status" in client.get_bucket_versioning(Bucket=bucket)
    return False


def _delete(client: "S3Client", bucket: str, versions: Sequence[_Version]) -> list[_Version]:
    """Returns those that are left."""
    left = []
    for start in range(0, len(versions), KEYS_IN_A_DELETE):
        batch = versions[start : start + KEYS_IN_A_DELETE]
        with suppress(ClientError):  # This request always carries a CRC, which some stores refuse.
            reply = client.delete_objects(
                Bucket=bucket,
                Delete={"Objects": [{"Key": x.path, "VersionId": x.id} for x in batch]},
            )
            failed = {error["Key"] for error in reply.get("Errors", ())}
            batch = [each for each in batch if each.path in failed]
        for each in batch:
            try:
                client.delete_object(Bucket=bucket, Key=each.path, VersionId=each.id)
            except ClientError:
                left.append(each)
    return left
