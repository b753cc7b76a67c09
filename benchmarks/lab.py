"""What the benchmarks share: the options, one server, and the prepared worlds on it."""

import compileall
import os
import shutil
import socket
from contextlib import ExitStack
from functools import cached_property
from itertools import count
from pathlib import Path

import psutil
from attrs import evolve, frozen

from benchmarks.product import Product
from benchmarks.tpce_mysql import TpceMysql, check_build
from coordinator.scenario.reader import load_scenario
from shared.base.errors import Refusal
from shared.base.host import usable_memory_bytes
from shared.db.connections import connect
from shared.db.dialects.mysql.ddl import quote_name
from shared.db.queries import query
from shared.world.sizing import plan_world
from tests.support.certificates import certify
from tests.support.servers import ROOT, SqlServer
from tests.system.released import unpack_release

RELEASE = "0.2.0"  # The one to compare with.
SHOWN_VARIABLES = (
    "version",
    "innodb_buffer_pool_size",
    "innodb_log_file_size",
    "innodb_flush_log_at_trx_commit",
    "innodb_doublewrite",
    "innodb_io_capacity",
    "log_bin",
    "query_cache_type",
)


@frozen
class Options:
    size: str
    pairs: int
    seconds: int
    warmup: int
    sessions: int
    minutes: float
    fleet: int
    orders: tuple[int, ...]
    settings: tuple[str, ...]
    tpce_mysql: Path | None
    tpce_mysql_port: int


class Lab:
    def __init__(self, options, folder):
        self.options, self.folder = options, folder
        self._stack, self._numbers = ExitStack(), count(1)
        self._loaded, self._compiled = {}, []
        (path := folder / "size.toml").write_text("")
        scenario = load_scenario(path, [f"size={options.size}", *options.settings])
        self.world = plan_world(scenario.size, scenario.seed)
        if options.tpce_mysql:
            check_build(options.tpce_mysql)

    @property
    def cache_mib(self):
        """Both tipoc's world and the peer's fit in it."""
        return min(max(6 * (self.world.size // 2**20), 1024), usable_memory_bytes() // 2**21)

    @property
    def log_mib(self):
        return min(max(self.world.size // 2**20, 96), 2048)

    @cached_property
    def server(self):
        settings = [
            f"--innodb-buffer-pool-size={self.cache_mib}M",
            f"--innodb-log-file-size={self.log_mib}M",
            "--innodb-io-capacity=2000",
            "--max-prepared-stmt-count=200000",
        ]
        server = SqlServer(self.folder / "server", options=settings)
        if self.options.tpce_mysql:
            server.endpoint = evolve(server.endpoint, port=_free(self.options.tpce_mysql_port))
        self._stack.enter_context(server)
        with connect(server.endpoint) as connection:
            values = dict(query(connection, "SHOW GLOBAL VARIABLES"))
        shown = ", ".join(f"{name}={values[name]}" for name in SHOWN_VARIABLES)
        print(f"Server, over loopback TCP and on the same cores: {shown}.")
        print(
            f"World: {self.options.size}{', a trial' * self.world.trial}, "
            f"{self.world.customers:,} customers, {self.world.trade_days:.2f} trade days.",
            flush=True,
        )
        return server

    @property
    def server_process(self):
        return psutil.Process(self.server.process.pid)

    @cached_property
    def peer(self):
        """None without a build."""
        build = self.options.tpce_mysql
        return build and TpceMysql(build, self.folder / "peer", self.server, self.world)

    @cached_property
    def release(self):
        """The environment in which the commands are those of RELEASE."""
        (folder := self.folder / "release").mkdir()
        unpack_release(folder, RELEASE)
        for source in (folder, *(ROOT / each.name for each in folder.iterdir())):
            compileall.compile_dir(source, quiet=1)
        return {"PYTHONPATH": str(folder)}

    def source_of(self, name):
        return Path(self.release["PYTHONPATH"]) if name == RELEASE else ROOT

    def offer_tls(self):
        """Not from the start, since a peer's client library might take it up unasked."""
        server, certificate = self.server, certify(self.folder, "tls")
        server.process.terminate()
        server.process.wait()
        server.options.remove("--skip-ssl")
        server.options += [f"--ssl-cert={certificate}", f"--ssl-key={self.folder}/tls.key"]
        server.start()

    def new_product(self, *settings, env=None, private=False, server=None):
        """An attempt that is not yet opened, on a database of its own."""
        folder = self.folder / f"tipoc-{next(self._numbers)}"
        settings = (f"size={self.options.size}", *self.options.settings, *settings)
        endpoint = None if private else (server or self.server).unused_database()
        return Product(folder, endpoint, settings, env)

    def discard(self, product):
        if endpoint := product.endpoint:
            with connect(self.server.endpoint) as connection:
                query(connection, f"DROP DATABASE IF EXISTS {quote_name(endpoint.database)}")
        shutil.rmtree(product.folder)

    def load_afresh(self, name="tipoc"):
        """Replace the prepared world of this source or of RELEASE, and return the new one."""
        self.unload(name)
        product = self.new_product(env=self.release if name == RELEASE else None)
        os.sync()
        product.load()
        self._loaded[name] = product
        return product

    def unload(self, name):
        if product := self._loaded.pop(name, None):
            self.discard(product)

    def loaded(self, name):
        return self._loaded.get(name) or self.load_afresh(name)

    @property
    def prepared(self):
        return self.loaded("tipoc")

    def compile_once(self, env=None):
        """Compiled code is cached for each installation, so no measured round should pay for it."""
        if env in self._compiled:
            return
        self._compiled.append(env)
        product = self.new_product("size=10M", "fleet.local_workers=1", env=env)
        product.load()
        product.stage("run", ["pressure.warmup=0", "pressure.duration=2"])
        self.discard(product)

    def window(self, *settings, env=None):
        """One run on the prepared world, as the options ask unless `settings` say otherwise."""
        options = self.options
        settings = (f"pressure.concurrency={options.sessions}", *settings)
        return self.prepared.window(
            options.warmup, options.seconds, settings, self.server_process, env
        )

    def close(self):
        self._stack.close()


def _free(port):
    """The peer dials this port whatever it is told, so nobody else may be listening there."""
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind(("127.0.0.1", port))
        except OSError as error:
            raise Refusal(
                f"tpce-mysql dials port {port}, which can't be had: {error.strerror}. Free it, "
                "or build tpce-mysql for another port and give that in --tpce-mysql-port."
            ) from error
    return port
