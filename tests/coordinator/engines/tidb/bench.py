"""An attempt with three tiny tables, for calling the TiDB parts in this process."""

from contextlib import ExitStack
from urllib.parse import quote, quote_plus

from attrs import evolve

from coordinator.engines.tidb.importer import TidbImporter
from coordinator.engines.tidb.release import release_in
from coordinator.scenario.model import BaselineSettings, Scenario, StoreSettings, TargetSettings
from coordinator.targets import ownership
from coordinator.targets.loading import TableSource
from coordinator.targets.locations import sort_workspace, source_store
from shared.db.connections import connect
from shared.db.queries import query, query_named
from shared.protocol.generation import SourceObject
from shared.world.catalog import TABLES
from tests.support.cli import stage_environment
from tests.support.digests import csv_line
from tests.support.s3 import REGION, SECRET_KEY
from tests.support.servers import url_of
from tests.support.targets import target_at

AWKWARD = ["", "NULL", "\\N", 'a "quote", a comma', "back\\slash", "two\nlines\r", "grün 証券"]
ROWS = {
    "sector": [(f"S{n}", text) for n, text in enumerate(AWKWARD)],
    "industry": [("I1", "One", "S1"), ("I2", "Two", "S2"), ("I3", "Three", "S2")],
    "status_type": [("ACTV", "Active"), ("CMPT", "Completed")],
}


def assert_no_secret(text):
    for spelling in (SECRET_KEY, quote(SECRET_KEY, safe=""), quote_plus(SECRET_KEY)):
        assert spelling[:12] not in text


class Bench(ExitStack):
    def __init__(self, cluster, store, root, settings):
        super().__init__()
        self.cluster, self.store, self.bucket = cluster, store, store.new_bucket()
        self.endpoint = cluster.unused_database()
        scenario = Scenario(
            "bench",
            10 * 2**20,
            target=TargetSettings((url_of(self.endpoint),)),
            object_store=StoreSettings(f"s3://{self.bucket}/a b+c", store.endpoint, REGION),
            baseline=BaselineSettings(
                pd=cluster.pd, tiup_component=f"br:{release_in(cluster.version())}"
            ),
        )
        self.env = self.enter_context(stage_environment(root, scenario))
        for section, values in settings.items():
            self.change(section, **values)

    @property
    def target(self):
        return target_at(self.endpoint, version=self.cluster.version())

    def change(self, section, **values):
        scenario = self.env.scenario
        changed = evolve(getattr(scenario, section), **values)
        self.env = evolve(self.env, scenario=evolve(scenario, **{section: changed}))

    def as_user(self, privileges):
        """Go on as a new user, with these privileges on the database. For the stand-in."""
        name = self.endpoint.database
        self.cluster.ask(f"CREATE USER {name}@'127.0.0.1'")
        self.cluster.ask(f"GRANT {privileges} ON {name}.* TO {name}@'127.0.0.1'")
        self.endpoint = evolve(self.endpoint, user=name)
        return self

    def sql(self, statement):
        with connect(self.endpoint) as connection:
            return query(connection, statement)

    def rows(self, table):
        return self.sql(f"SELECT * FROM {table} ORDER BY 1")

    def jobs(self):
        """The table and status of each of this database's jobs, oldest first."""
        with connect(self.cluster.endpoint) as connection:
            shown = query_named(connection, "SHOW IMPORT JOBS")
        prefix = f"`{self.endpoint.database}`."
        return [
            (job["Target_Table"].removeprefix(prefix).strip("`"), job["Status"])
            for job in shown
            if job["Target_Table"].startswith(prefix)
        ]

    def publish(self):
        """Create the tables, and store each one's rows in two objects."""
        ownership.create_tables(self.target, self.env.attempt, ROWS)
        spec, client = source_store(self.env.scenario, self.env.attempt), self.store.client()
        self.sources = {}
        for table, rows in ROWS.items():
            objects = []
            for number, part in enumerate((rows[:1], rows[1:])):
                key = f"{table}/{number}.csv"
                body = b"".join(csv_line(TABLES[table], row) + b"\n" for row in part)
                client.put_object(Bucket=self.bucket, Key=spec.prefix + key, Body=body)
                objects.append(SourceObject(key=key, bytes=len(body), sha256="", rows=len(part)))
            workspace = sort_workspace(self.env.scenario, self.env.attempt).child(table)
            columns = tuple(TABLES[table].columns)
            self.sources[table] = TableSource(table, columns, spec, tuple(objects), workspace)
        return self

    def load(self, advance=lambda _: None):
        """Import the tables. Their receipts stay in `receipts`, even after a failure."""
        self.receipts = {}

        def imported(source, receipt):
            self.receipts[source.table] = receipt

        importer = TidbImporter(self.env, self.target)
        importer.import_tables(list(self.sources.values()), advance, imported)
        return self.receipts
