"""A real cluster in the stand-in's place."""

import os
from urllib.parse import parse_qs, unquote, urlsplit

from shared.base.dialect import quote_name
from shared.db.connections import connect
from shared.db.endpoint import Endpoint
from shared.db.queries import query
from tests.standins.tidb import Cluster

VARIABLE = "TIPOC_TEST_TIDB"  # Such as mysql://root@127.0.0.1:4000?pd=127.0.0.1:2379


class RealTidb(Cluster):
    def __init__(self, url):
        parts = urlsplit(url)
        password = unquote(parts.password or "")
        self.endpoint = Endpoint(parts.username, "mysql", parts.hostname, parts.port, password)
        [self.pd] = parse_qs(parts.query)["pd"]
        self._databases = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with connect(self.endpoint) as connection:
            for name in self._databases:
                query(connection, f"DROP DATABASE IF EXISTS {quote_name(name)}")

    def unused_database(self):
        endpoint = super().unused_database()
        self._databases.append(endpoint.database)
        return endpoint

    def version(self):
        with connect(self.endpoint) as connection:
            return query(connection, "SELECT VERSION()")[0][0]

    def environment(self):
        return {"PATH": os.environ["PATH"], "TIPOC_DB_PASSWORD": self.endpoint.password}
