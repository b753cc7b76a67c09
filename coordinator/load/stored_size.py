"""What the loaded tables take on disk. Asking never fails a load."""

from collections.abc import Mapping

from msgspec.structs import replace

from coordinator.evidence.load import LoadedTable, LoadSoFar
from coordinator.targets.loading import SizesUnknown
from coordinator.targets.target import Target
from shared.db.errors import DbError


def record_stored_size(load: LoadSoFar, tables: Mapping[str, LoadedTable], target: Target) -> None:
    try:
        with target.connect() as connection:
            sizes = target.engine.statistics().stored_bytes(connection, tables)
    except (SizesUnknown, DbError) as error:
        load.stored_bytes, load.stored_bytes_reason = None, str(error).removesuffix(".")
        return
    load.tables = {name: replace(x, stored_bytes=sizes[name]) for name, x in tables.items()}
    load.stored_bytes, load.stored_bytes_reason = sum(sizes.values()), None
