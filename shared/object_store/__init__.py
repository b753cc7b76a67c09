"""Where generated objects live: a local folder or an S3 prefix, behind one interface."""

from shared.object_store.folder import FolderStore
from shared.object_store.model import (
    Deletion,
    ObjectReceipt,
    ObjectWriter,
    PartReceipt,
    Store,
    StoreError,
    StoreSpec,
)

__all__ = [
    "Deletion",
    "ObjectReceipt",
    "ObjectWriter",
    "PartReceipt",
    "Store",
    "StoreError",
    "StoreSpec",
    "open_store",
    "with_keys",
]


def open_store(spec: StoreSpec, *, patient: bool = True) -> Store:
    """A patient store rides out a minute of faults; the other kind answers a preflight quickly."""
    if not spec.is_s3:
        return FolderStore(spec)
    from shared.object_store.s3 import S3Store  # boto3 is slow to import, and large.

    return S3Store(spec, patient=patient)


def with_keys(spec: StoreSpec) -> StoreSpec:
    """`spec` with this machine's current AWS keys, for a worker or a server that has none."""
    if not spec.is_s3:
        return spec
    from shared.object_store.s3_client import add_keys

    return add_keys(spec)
