"""What no single key of a query can tell."""

from collections.abc import Iterator

from coordinator.scenario.derived import pressures
from coordinator.scenario.model import ONE_WINDOW, PressureSettings, Scenario
from coordinator.scenario.queries.analytics import ANALYTICS
from coordinator.scenario.queries.declarations import lanes_of, parser_dialect
from coordinator.scenario.query_keys import MOST_CARDS, MOST_QUERIES, QuerySettings
from coordinator.scenario.row_keys import ALL
from coordinator.scenario.urls import parse_url
from shared.db.session_settings import LEVEL_VARIABLES
from shared.workload.transaction_types import TransactionType

Conflict = tuple[tuple[str, ...], str]  # The keys at odds, and the cure.

# A query gets a column of its name in intervals.csv, beside these and the built-in types.
INTERVAL_COLUMNS = """
    window second statements transactions retries errors p50_ms p99_ms max_ms outage workers
    mee_backlog worker_cpu_seconds in_flight oldest_in_flight_ms held_back time
""".split()  # noqa: SIM905
_TAKEN: dict[str, str] = {
    **dict.fromkeys(INTERVAL_COLUMNS, "a column of intervals.csv"),
    **dict.fromkeys(map(str, TransactionType), "a built-in transaction"),
    ALL: "the row for all transactions",
}


def query_conflicts(scenario: Scenario) -> Iterator[Conflict]:
    """Its keys are as the scenario has them, and a side may have overridden them."""
    for pressure in pressures(scenario):
        taken = dict.fromkeys(ANALYTICS if pressure.analytics.sessions else (), "an analytic query")
        for name, query in pressure.queries.items():
            if owner := (_TAKEN | taken).get(name):
                yield (), f"queries.{name}: {owner} has that name. Give the query another."
            for keys, cure in _of_query(query):
                yield tuple(f"queries.{name}.{key}" for key in keys), f"queries.{name}: {cure}"
        yield from _of_window(scenario, pressure)


def _of_query(query: QuerySettings) -> Iterator[Conflict]:
    if not (query.sql or query.file):
        yield ("sql", "file"), "It has no SQL. Give it sql or file."
    if (query.weight, query.sessions) == (None, None) or (query.weight and query.sessions):
        yield (
            ("weight", "sessions"),
            "Give it either a weight, for cards in the deck, or sessions of its own.",
        )
    elif query.sessions is None and (query.rate or query.url or query.session):
        yield (
            ("rate", "url", "sessions"),
            "With a weight it runs in the customers' sessions, so it takes no rate, url or "
            "session. Leave those out, or give it sessions.",
        )
    if query.writes and LEVEL_VARIABLES & query.session.keys():
        yield ("writes",), "tipoc sets the level of a query that writes. Use pressure.isolation."


def _of_window(scenario: Scenario, pressure: PressureSettings) -> Iterator[Conflict]:
    queries, lanes, target = pressure.queries.values(), lanes_of(pressure), scenario.target
    if len(queries) > MOST_QUERIES:
        yield (), f"It has {len(queries)} queries. Give at most {MOST_QUERIES}."
    if sum(each.weight or 0 for each in queries) > MOST_CARDS:
        yield (), f"The queries' weights come to over {MOST_CARDS:,}. Lower them."
    for lane in (each for each in lanes if each.settings.url):
        keys, urls = (f"{lane.key}.url", "target.url"), lane.settings.url
        if parser_dialect(urls) != parser_dialect(target.url):
            yield keys, f"{lane.key}.url is of another protocol than the target. Give one like it."
        elif lane.key == "analytics" and not target.url:
            yield keys, "The private MariaDB has no replica. Set target.url to the primary."
        elif (
            lane.key == "analytics"
            and len({parse_url(x[0]).database for x in (urls, target.url)}) > 1
        ):
            yield keys, "The analytics read tipoc's tables. Name the same database in both URLs."
    keys = ("pressure.concurrency", "pressure.mode")
    if not pressure.concurrency and not lanes:
        yield keys[:1], "Nothing would run. Give 1 or more, or give a query sessions of its own."
    elif not pressure.concurrency and pressure.rate:
        yield (keys[0], "pressure.rate"), "No customer session could keep a rate. Leave it out."
    has_queries = lanes or pressure.running_queries
    needs_trading = pressure.mode not in (*ONE_WINDOW, "sweep")
    if has_queries and needs_trading and not pressure.declared_mix.has_built_in:
        yield (
            (*keys, "pressure.mix"),
            f"The {pressure.mode} mode judges by statement_qps, in which no query counts. Keep "
            "some of the built-in transactions, or make a fixed run.",
        )
