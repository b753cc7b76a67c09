"""Gives each stripe of a window's trade ids Regions of its own, spread over the stores."""

import time
from collections.abc import Iterator

from coordinator.attempt.console import Console
from coordinator.attempt.environment import FindingLog
from coordinator.evidence.window import Presplit
from coordinator.targets.target import Target
from shared.base.errors import Failure
from shared.base.finding_codes import Code
from shared.base.phrases import some
from shared.db.dialects.mysql.ddl import quote_name
from shared.db.errors import DbError
from shared.db.queries import query
from shared.world.catalog import TABLES
from shared.world.schema import Kind, Table
from shared.world.trade_stripes import TradeStripes

_SPLIT_LIMIT_S = 300  # TiDB's own, by default, for each statement: tidb_wait_split_region_timeout.


def split_regions(
    target: Target, stripes: TradeStripes, console: Console, findings: FindingLog
) -> Presplit:
    """TiDB scatters what it has split, and answers once that is done."""
    started_s, regions, ratios = time.monotonic(), 0, []
    short: set[str] = set()
    statements = [(x.name, sql) for x in TABLES.values() for sql in _statements(x, stripes)]
    with (
        target.connect() as connection,
        console.waiting("TiDB to scatter the new Regions", _SPLIT_LIMIT_S * len(statements)),
    ):
        for table, sql in statements:
            try:
                [(count, ratio)] = query(connection, sql)
            except DbError as error:
                raise Failure(
                    f"TiDB would not split the Regions of {table}: {error.text}. "
                    "Put that right, or leave pressure.presplit out."
                ) from error
            regions += int(count)
            if count < stripes.count:  # TiDB only logs a split that fails or times out.
                short.add(table)
            if count:  # With nothing to scatter, TiDB gives a ratio of 0.
                ratios.append(float(ratio))
    if short:
        findings.warn(
            Code.NOT_SPLIT,
            f"TiDB split fewer Regions of {some(sorted(short))} than there are stripes. Unless an "
            "earlier run had split them, new trades may crowd on one store: see TiDB's log.",
        )
    ratio = min(ratios, default=0.0)
    if regions and ratio < 1:
        findings.warn(
            Code.NOT_SCATTERED,
            f"TiDB scattered only {ratio:.0%} of one table's new Regions in time, so new trades "
            "may still crowd on one store. See whether PD's scheduling is paused or limited.",
        )
    return Presplit(regions, ratio, round(time.monotonic() - started_s, 3))


def _statements(table: Table, stripes: TradeStripes) -> Iterator[str]:
    def holds_trade_ids(column: str) -> bool:
        return column == "t_id" or table.columns[column].references == "trade"

    def points(rest: str) -> str:
        return ", ".join(f"({start}{rest})" for start in stripes.starts)

    split = f"SPLIT TABLE {quote_name(table.name)}"
    if holds_trade_ids(table.key[0]):
        # A table's key must be given whole, and an index's need not.
        kinds = (table.columns[column].kind for column in table.key[1:])
        lowest = "".join(", 0" if kind is Kind.INTEGER else ", ''" for kind in kinds)
        yield f"{split} BY {points(lowest)}"
    for index in (*table.indexes, *table.late_indexes):
        if holds_trade_ids(index.columns[0]):
            yield f"{split} INDEX {quote_name(index.name)} BY {points('')}"
