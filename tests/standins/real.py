"""A real cluster in the stand-in's place."""

import os
from urllib.parse import parse_qsl, unquote, urlsplit

from shared.db.connections import connect
from shared.db.dialects.mysql.ddl import quote_name
from shared.db.endpoint import Endpoint
from shared.db.queries import query
from tests.standins.tidb import Cluster

VARIABLE = "TIPOC_TEST_TIDB"  # Such as mysql://root@127.0.0.1:4000?pd=127.0.0.1:2379


class RealTidb(Cluster):
    def __init__(self, url):
        parts = urlsplit(url)
        if parts.scheme != "mysql" or not (parts.username and parts.hostname):
            raise ValueError(f"{VARIABLE} is no mysql://USER@HOST:PORT")
        user, port = unquote(parts.username), parts.port or 4000
        password = unquote(parts.password or "") or os.environ.get("TIPOC_DB_PASSWORD", "")
        self.endpoint = Endpoint(user, "mysql", parts.hostname, port, password)
        self.database = unquote(parts.path.strip("/"))
        options = dict(parse_qsl(parts.query))
        self.pd, self.cloud = options.get("pd"), options.get("cloud")
        if self.cloud not in (None, "dedicated", "essential", "starter"):
            raise ValueError(f"{VARIABLE} names no tier of TiDB Cloud")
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
        with connect(self.endpoint, select_database=False) as connection:
            return query(connection, "SELECT VERSION()")[0][0]

    def environment(self):
        return {"PATH": os.environ["PATH"], "TIPOC_DB_PASSWORD": self.endpoint.password}
