"""Which connections use TLS. "Another host" is an address in a namespace of the test's own."""

from contextlib import ExitStack

import pytest
from attrs import evolve

from shared.db.connections import connect
from shared.db.queries import query
from tests.coordinator.engines.tidb.on_tidb import OnTidb
from tests.standins.tidb import Tidb
from tests.support.certificates import certify
from tests.support.cli import Tipoc
from tests.support.namespaces import Network
from tests.support.proxy import Proxy
from tests.support.s3 import ACCESS_KEY, S3Server
from tests.support.servers import SqlServer, url_of
from tests.system.conftest import SHORT_RUN


def on(endpoint, folder, more=""):
    text = f'{SHORT_RUN}fleet.local_workers = 1\ntarget.url = "{url_of(endpoint)}"\n{more}'
    return Tipoc(folder, text)


def with_tls(folder, *options, kind="mariadb"):
    files = [f"--ssl-cert={certify(folder, 'server')}", f"--ssl-key={folder}/server.key"]
    return SqlServer(folder / "server", kind, [*files, *options])


def account(server, requirement=""):
    endpoint = server.unused_database()
    name = endpoint.database
    with connect(server.endpoint) as admin:
        for host in ("localhost", "'%'"):
            query(admin, f"CREATE USER {name}@{host} {requirement}")
            query(admin, f"GRANT ALL ON {name}.* TO {name}@{host}")
    return evolve(endpoint, user=name)


def aborted_handshakes(server):
    with connect(server.endpoint) as admin:
        return int(query(admin, "SHOW GLOBAL STATUS LIKE 'Aborted_connects'")[0][1])


class ProxyAt(Proxy):
    """It listens at a host's own address too, so that a client takes it for another machine."""

    def __init__(self, upstream, host):
        super().__init__(upstream, "0.0.0.0")
        self.endpoint = evolve(self.endpoint, host=host.address)


@pytest.fixture
def host(tmp_path):
    with Network(tmp_path) as network:
        host = network.add("db")
        with host.entered():
            yield host


@pytest.mark.parametrize("tls", ["required", "verify"])
def test_a_server_without_tls_is_refused_before_any_login(mariadb, tmp_path, tls):
    with Proxy(mariadb.unused_database()) as proxy:
        said = on(proxy.endpoint, tmp_path, f'target.tls = "{tls}"').refuses("init")
    assert "the server offers no TLS" in said
    assert proxy.requests == []


@pytest.mark.full
def test_mysql_without_tls_is_never_sent_the_password_in_clear(tmp_path):
    with SqlServer(tmp_path / "server", "mysql", ["--tls-version="]) as server:
        endpoint = account(server, "IDENTIFIED WITH caching_sha2_password BY 'hunter2x'")
        with Proxy(endpoint) as proxy:
            cli = on(proxy.endpoint, tmp_path)
            cli.env["TIPOC_DB_PASSWORD"] = "hunter2x"
            assert "offers no TLS" in cli.refuses("init", "--set", "target.tls=required")
            cli.passes("init")
    assert b"hunter2x" not in b"".join(proxy.requests)


@pytest.mark.full
def test_on_this_host_auto_uses_tls_only_where_it_is_demanded(tmp_path):
    with with_tls(tmp_path) as server:
        for requirement, in_clear in (("", True), ("REQUIRE SSL", False)):
            with Proxy(account(server, requirement)) as proxy:
                manifest = on(proxy.endpoint, tmp_path).passes("init")
            assert manifest["scenario"]["target"]["tls"] == "auto"
            assert (b"CREATE TABLE" in b"".join(proxy.requests)) is in_clear


@pytest.mark.full
@pytest.mark.parametrize("kind", ["mariadb", "mysql"])
def test_on_another_host_the_coordinator_uses_tls_and_pressure_stays_plain(host, tmp_path, kind):
    with with_tls(tmp_path, kind=kind) as server, ProxyAt(account(server), host) as proxy:
        cli = on(proxy.endpoint, tmp_path)
        for stage in ("init", "prepare", "run"):
            before = aborted_handshakes(server)
            receipt = cli.passes(stage)
            assert aborted_handshakes(server) == before + 1
    sent = b"".join(proxy.requests)
    # A pressure session reads whose tables it has reached.
    assert b"CREATE TABLE" not in sent.replace(b"SHOW CREATE TABLE", b"")
    assert b"LOAD DATA" in sent
    assert (receipt["topology"]["transport"], receipt["topology"]["tls"]) == ("tuned", "off")


@pytest.mark.full
def test_a_server_that_demands_tls_gets_it_for_loading_and_pressure_too(host, tmp_path):
    with with_tls(tmp_path) as server, ProxyAt(account(server), host) as proxy:
        with connect(server.endpoint) as admin:
            query(admin, "SET GLOBAL require_secure_transport = ON")
        cli = on(proxy.endpoint, tmp_path)
        *_, receipt = map(cli.passes, ("init", "prepare", "run"))
    assert (receipt["topology"]["transport"], receipt["topology"]["tls"]) == ("tuned", "required")


@pytest.mark.full
def test_a_login_that_only_mysqlclient_can_do_gets_the_plain_transport(tmp_path):
    login = "IDENTIFIED VIA mysql_old_password USING PASSWORD('hunter2x') REQUIRE SSL"
    with with_tls(tmp_path, "--skip-secure-auth") as server:
        cli = on(account(server, login), tmp_path)
        cli.env["TIPOC_DB_PASSWORD"] = "hunter2x"
        *_, receipt = map(cli.passes, ("init", "prepare", "run"))
    assert (receipt["topology"]["transport"], receipt["topology"]["tls"]) == ("plain", "required")
    assert "plain_transport" in [each["code"] for each in receipt["findings"]]


@pytest.mark.full
def test_the_stores_keys_go_to_another_host_in_clear_only_with_tls_off(host, tmp_path):
    with ExitStack() as stack:
        server = stack.enter_context(SqlServer(tmp_path / "server"))
        tidb = stack.enter_context(Tidb(server, tmp_path / "tiup"))
        store = stack.enter_context(S3Server(tmp_path / "store"))
        cli = OnTidb(tmp_path / "user", tidb, store)
        proxy = stack.enter_context(ProxyAt(cli.endpoint, host))
        text = cli.scenario.read_text().replace(url_of(cli.endpoint), url_of(proxy.endpoint))
        cli.scenario.write_text(text)

        said = cli.refuses("init", "--set", f"baseline.pd={host.address}:1")
        assert "BR would send the store's keys in clear" in said
        assert f"{proxy.endpoint.address} offers no TLS, so the store's keys" in said
        assert 'tls = "off"' in said
        assert 'server_credentials = "own"' in said
        assert ACCESS_KEY.encode() not in b"".join(proxy.requests)

        cli.passes("init", "--set", "target.tls=off", "--set", "baseline.kind=reload")
        assert ACCESS_KEY.encode() in b"".join(proxy.requests)
        auto = ("--set", "target.tls=auto")
        assert "would reach it in clear" in cli.refuses("prepare", *auto)
        cli.passes("prepare")
        restoring = ("--set", "pressure.restore=true")
        assert "would reach it in clear" in cli.refuses("run", *auto, *restoring)
