"""A query from the plan, as a transaction. Its request is the values of its inputs."""

from collections.abc import Sequence

from shared.workload.queries import Query, QueryStatement, Source
from shared.workload.transaction_types import Declaration
from worker.transactions.statement import (
    ANY_NUMBER,
    DATE,
    INT,
    TEXT,
    Clock,
    Procedure,
    Statement,
    Transaction,
    between,
    require,
)

Values = Sequence[int | str]

_KINDS = {Source.SYMBOL: TEXT, Source.CHOICE: TEXT, Source.DATE: DATE}


def query_procedure(declared: Declaration, begin_reading: Sequence[str]) -> Procedure:
    """One that writes is opened and committed like any other, and nothing can probe its COMMIT.

    One that only reads brings its own BEGIN and COMMIT, so a single statement takes one trip.
    """
    query = declared.query
    assert query
    steps = [(_statement(each, query), [*dict.fromkeys(each.inputs)]) for each in query.statements]
    begin = [] if declared.writes else [_control(sql)() for sql in begin_reading]
    end = [] if declared.writes else [_control("COMMIT")()]
    last = steps[-1][0]

    def run(values: Values, _clock: Clock) -> Transaction[int | None]:
        ahead = begin
        for statement, inputs in steps:
            call = statement(*[values[place] for place in inputs])
            results = yield [*ahead, call, *(end if statement is last else ())]
            answer, ahead = results[len(ahead)], []
        return _trades_seen(answer, query) if query.is_analytic else None

    if declared.writes:
        return Procedure(declared.name, run, writes=True, isolation=declared.isolation)
    return Procedure(declared.name, run)


def _control(sql: str) -> Statement:
    return Statement.as_written(sql, [sql], [], ANY_NUMBER)


def _statement(written: QueryStatement, query: Query) -> Statement:
    is_last = written is query.statements[-1]
    statement = Statement.as_written(
        written.id,
        written.pieces,
        [(f"v{place}", _KINDS.get(query.inputs[place].source, INT)) for place in written.inputs],
        between(*query.rows) if query.rows and is_last else ANY_NUMBER,
        reads=(INT, INT) if query.is_analytic else (),
    )
    statement.small = [f"v{place}" for place, each in enumerate(query.inputs) if each.is_small]
    return statement


def _trades_seen(rows: Sequence[tuple[int, int]], query: Query) -> int | None:
    for _, mismatch in rows:
        require(
            mismatch == 0,
            f"its answer fits no one moment of a sound world: {query.invariant}: {mismatch}",
        )
    return rows[0][0] if rows else None
