"""The late indexes on TiDB, and whether it has room to sort them.

ADD INDEX takes no workspace of its own. Unless the server's tidb_cloud_storage_uri is set, it sorts
in each node's temp-dir. Links and mounts can hide that folder's true disk, so tipoc only warns.
"""

import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import PurePosixPath
from typing import NamedTuple

from MySQLdb.constants import ER

from coordinator.attempt.console import Console
from coordinator.targets.target import Target
from shared.base.errors import Failure
from shared.base.phrases import format_size
from shared.base.waiting import polls
from shared.db.dialects.mysql.dialect import is_on
from shared.db.errors import DbError
from shared.db.queries import Connection, query
from shared.world.catalog import TABLES

_NO_ROOM_TO_SORT = 8256
CURE = (
    "Free some space, or point TiDB's temp-dir at a larger disk, or sort in the store with "
    "SET GLOBAL tidb_cloud_storage_uri = 's3://BUCKET/PREFIX?...' and tidb_enable_dist_task on."
)
_ENTRY_BYTES = 80  # An estimate of an index entry's key and value, uncompressed.
_KEPT_FREE = 0.1  # With less than this share of the disk free, TiDB will not start.
_WORTH_A_GUESS_BYTES = 2**30
# The URI may hold keys, so only its length comes back.
_SETTINGS = """SELECT LENGTH(@@global.tidb_cloud_storage_uri), @@global.tidb_enable_dist_task,
    @@global.tidb_ddl_enable_fast_reorg, @@global.tidb_ddl_disk_quota"""
_FOLDERS = """SELECT INSTANCE, VALUE FROM information_schema.CLUSTER_CONFIG
    WHERE TYPE = 'tidb' AND `KEY` = 'temp-dir'"""
_DISKS = """SELECT INSTANCE, DEVICE_NAME, NAME, VALUE FROM information_schema.CLUSTER_HARDWARE
    WHERE TYPE = 'tidb' AND DEVICE_TYPE = 'disk' AND NAME IN ('path', 'total', 'free')"""


class _Room(NamedTuple):
    where: str
    total: int
    free: int


def index_sort_warnings(target: Target, rows: Mapping[str, int]) -> list[str]:
    needed = _ENTRY_BYTES * sum(rows[name] * len(TABLES[name].late_indexes) for name in rows)
    rooms = []
    with target.connect(select_database=False) as connection, suppress(DbError):
        [(has_uri, distributed, ingests, quota)] = query(connection, _SETTINGS)
        if not is_on(ingests) or (has_uri and is_on(distributed)):
            return []
        needed = min(needed, int(quota))  # At its quota, TiDB empties the folder and goes on.
        rooms = list(_rooms(connection))
    start = f"TiDB will sort the late indexes on its own disk, in about {format_size(needed)}"
    if not rooms and needed >= _WORTH_A_GUESS_BYTES:
        return [
            f"{start}. tipoc could not see how much is free in temp-dir: that takes the CONFIG "
            "privilege, and TiDB lists no disk for a container's own files. "
            f"Check it yourself. If it is short: {CURE}"
        ]
    return [
        f"{start}, and wants a tenth of that disk left free. {room.where} has "
        f"{format_size(room.free)} free of {format_size(room.total)}. {CURE}"
        for room in rooms
        if room.free < needed + room.total * _KEPT_FREE
    ]


def _rooms(connection: Connection) -> Iterator[_Room]:
    """A device is listed again, under the same name, for each place where it is mounted."""
    mounts: dict[str, dict[str, str]] = {}
    sizes: dict[tuple[str, str, str], int] = {}
    for node, device, name, value in query(connection, _DISKS):
        if name == "path":
            mounts.setdefault(node, {})[value] = device
        else:
            sizes[node, device, name] = int(value)
    for node, folder in query(connection, _FOLDERS):
        if above := [x for x in mounts.get(node, {}) if PurePosixPath(folder).is_relative_to(x)]:
            device = mounts[node][max(above, key=len)]
            total, free = (sizes[node, device, name] for name in ("total", "free"))
            yield _Room(f"{folder} on {node}", total, free)


def add_index(connection: Connection, sql: str, name: str, console: Console) -> None:
    """TiDB cancels a dead coordinator's job once its session is killed, but not at once."""
    for look, _ in enumerate(polls(math.inf, 0.1, longest_pause_s=5.0)):
        try:
            query(connection, sql)
            return
        except DbError as error:
            if error.number == _NO_ROOM_TO_SORT:
                problem = f"TiDB could not sort index {name}: {error.text}."
                raise Failure(f"{problem} {CURE} Then run the stage again.") from error
            if error.number != ER.DUP_KEYNAME:
                raise
            if "background job" not in str(error):
                return
        if not look:
            console.say(
                f"Waiting for an earlier stage's job on index {name} to end. "
                "ADMIN SHOW DDL JOBS shows how far it is."
            )
