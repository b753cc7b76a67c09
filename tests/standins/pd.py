"""PD's HTTP API, and under /standin the way by which the stand-in BR reaches the cluster."""

from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import orjson


class _Request(BaseHTTPRequestHandler):
    def do_GET(self):
        cluster = self.server.cluster
        if self.path == "/pd/api/v1/stores":
            store = {"id": 1, "address": "127.0.0.1:20160", "state_name": "Up"}
            status = {"start_ts": f"{cluster.started:%Y-%m-%dT%H:%M:%S}+08:00"}
            stores = [store | {"id": number + 1} for number in range(cluster.play.stores)]
            listed = [{"store": each, "status": status} for each in stores]
            self._reply({"count": len(listed), "stores": listed})
        elif self.path == "/pd/api/v1/operators":
            names = cluster.play.operators()
            self._reply([f"{name} {{mv peer: store [1] to [2]}} (kind:region)" for name in names])
        elif self.path.startswith("/standin/"):
            analyzed = cluster.statistics.analyzed
            self._reply(
                {
                    "port": cluster.backend.port,
                    "release": cluster.play.release,
                    "fault": cluster.play.br_fault,
                    "registered": self._database() in cluster.restore_registry,
                    "statistics": {x: analyzed.get(n) for x, n in self._table_ids().items()},
                }
            )
        else:
            self.send_error(404)

    def do_POST(self):
        news = orjson.loads(self.rfile.read(int(self.headers["Content-Length"])))
        registry, restored = self.server.cluster.restore_registry, news.get("statistics", {})
        (registry.add if news.get("registered") else registry.discard)(self._database())
        for table, table_id in self._table_ids().items():
            if restored.get(table):
                self.server.cluster.statistics.analyzed[table_id] = restored[table]
        self._reply({})

    def _database(self):
        return self.path.removeprefix("/standin/")

    def _table_ids(self):
        wanted = self._database()
        ids = self.server.cluster.table_ids()
        return {table: number for (database, table), number in ids.items() if database == wanted}

    def _reply(self, document):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(orjson.dumps(document))

    def log_message(self, *_):
        pass


class Pd(ThreadingHTTPServer):
    def __init__(self, cluster):
        super().__init__(("127.0.0.1", 0), _Request)
        self.cluster = cluster
