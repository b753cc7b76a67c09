"""Connecting works as it does with the mysql client."""

import pytest
from attrs import evolve

from coordinator.engines.contact import choose_routes, probe_servers
from coordinator.scenario.model import TargetSettings
from shared.base.errors import Refusal
from shared.db.connections import connect
from shared.db.queries import query
from tests.support.certificates import certify
from tests.support.cli import Tipoc
from tests.support.servers import SqlServer, global_settings, url_of
from tests.system.conftest import SHORT_RUN


@pytest.fixture(scope="module", params=["mariadb", pytest.param("mysql", marks=pytest.mark.full)])
def server(request, tmp_path_factory):
    """Its certificate names localhost, and no address."""
    folder = tmp_path_factory.mktemp("tls")
    authority = certify(folder, "authority")
    signed = ["-CA", "authority.pem", "-CAkey", "authority.key"]
    signed += ["-addext", "basicConstraints=CA:FALSE", "-addext", "subjectAltName=DNS:localhost"]
    options = [f"--ssl-cert={certify(folder, 'db', *signed)}", f"--ssl-key={folder}/db.key"]
    with SqlServer(folder / "s", request.param, [*options, f"--ssl-ca={authority}"]) as server:
        server.authority = authority
        yield server


def reach(endpoint, **target):
    routes = choose_routes(TargetSettings(url=(url_of(endpoint),), **target))
    return probe_servers([route.control for route in routes])[0].writers[0]


def test_a_certificate_for_localhost_verifies_for_that_name_alone(server):
    endpoint, verify = server.unused_database(), {"tls": "verify", "tls_ca": server.authority}
    by_name = reach(evolve(endpoint, host="localhost"), **verify)
    with connect(by_name, select_database=False) as connection:
        assert query(connection, "SELECT @@port") == [(endpoint.port,)]
    with pytest.raises(Refusal, match=r"target\.tls"):
        reach(endpoint, **verify)


def test_tls_off_is_named_where_it_is_the_cause_and_only_there(server, monkeypatch):
    endpoint = server.unused_database()
    with global_settings(server, require_secure_transport=1):
        with pytest.raises(Refusal, match=f'{endpoint.address} .* target.tls = "off"'):
            reach(endpoint, tls="off")
        assert reach(endpoint).tls == "required"
        monkeypatch.setenv("TIPOC_DB_PASSWORD", "a wrong password")
        with pytest.raises(Refusal, match="Check the user and the password"):
            reach(endpoint, tls="off")


@pytest.mark.full
def test_four_stages_go_through_a_unix_socket(mariadb, tmp_path):
    (tmp_path / "db.sock").symlink_to(mariadb.folder / "data" / "sql.sock")
    endpoint = evolve(mariadb.unused_database(), host="localhost", port=1)
    target = f'target.url = "{url_of(endpoint)}"\ntarget.socket = "db.sock"'
    tipoc = Tipoc(tmp_path, f"{SHORT_RUN}fleet.local_workers = 1\n{target}")
    assert "correct target.socket" in tipoc.refuses("init", "--set", "target.socket=absent")
    *_, run, _ = map(tipoc.passes, ("init", "prepare", "run", "cleanup"))
    assert run["topology"]["front_ends"] == [str(tmp_path / "db.sock")]
