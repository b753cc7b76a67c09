"""The tables' schema, kept as its differences from the standard one."""

from attrs import Factory, frozen

from coordinator.evidence.values import Sha256
from coordinator.scenario.schema_keys import TableOptions


@frozen
class SchemaChange:
    table: str
    part: str  # Such as "index i_t_ca_id_dts", "column t_qty" or "options".
    definition: str | None  # None if the table lacks that part.


@frozen
class RecordedSchema:
    """As prepare or a restore left it."""

    changes: list[SchemaChange] = Factory(list)
    after_load: list[str] = Factory(list)  # The statements that are in effect.
    # CREATE TABLE for each table that was changed by hand between init and the end of the load.
    definitions: dict[str, str] = Factory(dict)


@frozen(kw_only=True)
class WindowSchema:
    """Read from the server, as the window opens."""

    digest: Sha256
    differences: list[str]  # From the standard schema, a sentence each.
    by_hand: list[str] = Factory(list)  # What has changed since prepare or the last restore.
    table_options: TableOptions = None
    after_load: list[str] = Factory(list)
