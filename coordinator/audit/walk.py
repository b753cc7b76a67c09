"""One pass over a join, which judges every check that needs that join."""

from collections.abc import Mapping

from attrs import field, frozen

from coordinator.audit.checks import OFFENDERS_SHOWN, AuditCheck, Offenders
from coordinator.audit.scope import Scope, hinted_query
from shared.db.queries import Queryable, Row


@frozen
class RowCheck(AuditCheck):
    broken: str  # True of an offending row. NULL counts as sound, so compare with <=>.
    shows: str  # The columns that explain the offence.


@frozen
class Walk:
    key: str  # The columns that name a row.
    source: str  # What follows FROM, to the end of its WHERE, with `{scope[...]}` conditions.
    checks: tuple[RowCheck, ...]
    totals: Mapping[str, str] = field(factory=dict)  # Aggregates to bring back on the way.
    totals_by: str | None = None

    def inspect(self, connection: Queryable, scope: Scope, offenders: Offenders) -> list[Row]:
        """Record offenders in `offenders`, and return the totals, with `walked` rows."""
        source = self.source.format(scope=scope)
        columns = [
            "COUNT(*) AS walked",
            *(f"{total} AS {name}" for name, total in self.totals.items()),
            *(
                f"COUNT(CASE WHEN {check.broken} THEN 1 END) AS {check.name}"
                for check in self.checks
            ),
        ]
        sql = f"{', '.join(columns)} FROM {source}"
        if self.totals_by:
            sql = f"{self.totals_by}, {sql} GROUP BY {self.totals_by}"
        groups = hinted_query(connection, f"SELECT {sql}")
        for check in self.checks:
            if any(group[check.name] for group in groups) and offenders.wants_more(check):
                sql = f"""
                    SELECT {self.key}, {check.shows} FROM {source} AND ({check.broken})
                    ORDER BY {self.key} LIMIT {OFFENDERS_SHOWN}"""
                for row in hinted_query(connection, sql):
                    offenders.add(check, row)
        return groups


def total(groups: list[Row], name: str) -> int:
    return sum(int(group[name] or 0) for group in groups)
