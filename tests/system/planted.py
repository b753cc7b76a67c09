"""Faults to plant in a server, each of which is taken out again."""

import threading
import time
from contextlib import contextmanager, suppress

import psutil

from shared.db.connections import connect
from shared.db.queries import query
from shared.world.catalog import TABLES


@contextmanager
def useless_index(endpoint, table, name, column):
    """Under its own name, so that the hints still find it."""
    declared = TABLES[table]
    [index] = [each for each in (*declared.indexes, *declared.late_indexes) if each.name == name]
    with connect(endpoint) as admin:

        def rebuild(*columns):
            of_table = f" ON {table}" if endpoint.protocol == "mysql" else ""
            query(admin, f"DROP INDEX {name}{of_table}")
            query(admin, f"CREATE INDEX {name} ON {table} ({', '.join(columns)})")

        rebuild(column)
        try:
            yield
        finally:
            rebuild(*index.columns)


@contextmanager
def restarted_with(server, *options):
    usual = server.options

    def restart(options):
        server.process.terminate()
        server.process.wait()
        server.options = options
        server.start()

    restart([*usual, *options])
    try:
        yield
    finally:
        restart(usual)


@contextmanager
def repeating(action, threads=1):
    """`action` is called with an event that is set when the block ends."""
    over = threading.Event()
    started = [threading.Thread(target=action, args=[over]) for _ in range(threads)]
    for thread in started:
        thread.start()
    try:
        yield
    finally:
        over.set()
        for thread in started:
            thread.join()


def heavy_client(endpoint, secret):
    limit = "SET STATEMENT max_statement_time = 99 FOR " if endpoint.protocol == "mysql" else ""

    def report(over):
        with connect(endpoint) as connection:
            while not over.is_set():
                query(
                    connection,
                    f"{limit}SELECT COUNT(*) FROM security AS a, security AS b "
                    "WHERE CONCAT(a.s_name, b.s_name) <> %s",
                    [secret],
                )

    return repeating(report, threads=2)


def starving(workers):
    def starve(over):
        with suppress(psutil.NoSuchProcess):
            while not over.wait(0.03):
                for worker in workers:
                    worker.suspend()
                time.sleep(0.15)
                for worker in workers:
                    worker.resume()

    return repeating(starve)
