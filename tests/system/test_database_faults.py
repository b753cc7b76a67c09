"""The database and its front ends meet real faults in mid-run."""

import json
import shutil
from contextlib import contextmanager

import pytest
from attrs import evolve, fields

from coordinator.run.window import PHASE_LIMIT_S
from shared.db.connections import connect, dialect_at
from shared.db.queries import query
from shared.db.session_settings import SessionSettings
from tests.coordinator.guard.evidence import assert_honest
from tests.support.certificates import certify
from tests.support.fleets import journal_of, lent_machine, newest_run, running, settings
from tests.support.marks import on_each_family
from tests.support.postgresql import PostgresqlServer, hand_over
from tests.support.proxy import Proxy
from tests.support.servers import SqlServer, free_port, url_of, wait_until
from tests.system.conftest import prepared_on
from tests.system.survival import (
    TTL_S,
    fleet_changes,
    impatient,
    intervals,
    mid_run,
    survived,
    with_reply_timeout,
)

pytestmark = pytest.mark.full
SESSIONS = 14  # Of two workers: 8 for customers, 4 for the market and 2 for maintenance.


@contextmanager
def secure_mariadb(folder, files):
    options = [f"--ssl-{name}={path}" for name, path in files.items()]
    with SqlServer(folder, options=[*options, "--innodb-flush-log-at-trx-commit=1"]) as server:
        endpoint = server.unused_database()
        with connect(server.endpoint) as connection:
            query(connection, "CREATE USER bench@'127.0.0.1' REQUIRE X509")
            query(connection, f"GRANT ALL ON {endpoint.database}.* TO bench@'127.0.0.1'")
        yield server, endpoint


@contextmanager
def secure_postgresql(folder, files):
    server = PostgresqlServer(folder, ["ssl=on"])
    for name, path in files.items():
        server.options.append(f"ssl_{name}_file={hand_over(shutil.copy(path, server.home))}")
    (server.data / "pg_hba.conf").write_text(
        "hostssl all bench all trust clientcert=verify-ca\nhost all postgres all trust\n"
    )
    with server:
        with connect(server.endpoint) as connection:
            query(connection, "CREATE ROLE bench LOGIN CREATEDB")
        yield server, server.unused_database()


def secure_world(start_server, tmp_path_factory):
    folder = tmp_path_factory.mktemp("secure")
    authority = certify(folder, "authority")
    signed = ["-CA", authority, "-CAkey", folder / "authority.key"]
    signed += ["-addext", "basicConstraints=CA:FALSE"]
    certificate = certify(folder, "server", *signed, "-addext", "subjectAltName=IP:127.0.0.1")
    (folder / "client").mkdir()
    (folder / "client" / "authority.pem").write_text((folder / "authority.pem").read_text())
    certify(folder / "client", "client", *signed)
    files = {"ca": authority, "cert": certificate, "key": folder / "server.key"}
    tls = """
        target.tls = "verify"
        target.tls_ca = "client/authority.pem"
        target.tls_cert = "client/client.pem"
        target.tls_key = "client/client.key"
    """
    with start_server(folder / "server", files) as (server, endpoint):
        tipoc = prepared_on(folder, evolve(endpoint, user="bench"), tls)
        tipoc.endpoint, tipoc.server = endpoint, server
        yield tipoc
        assert_honest(tipoc.root)


@pytest.fixture(scope="module")
def secure_on_mariadb(tmp_path_factory):
    yield from secure_world(secure_mariadb, tmp_path_factory)


@pytest.fixture(scope="module")
def secure_on_postgresql(tmp_path_factory):
    yield from secure_world(secure_postgresql, tmp_path_factory)


@pytest.fixture
def secure(request):
    """A world on a durable server of its own, whose user needs TLS and a client certificate."""
    return request.getfixturevalue(f"secure_on_{getattr(request, 'param', 'mariadb')}")


def session_ids(tipoc):
    with connect(tipoc.endpoint, select_database=False) as connection:
        listed = "SELECT id FROM information_schema.processlist WHERE db = %s"
        if tipoc.endpoint.protocol == "postgresql":  # Only a worker's sessions have a lock there.
            listed = """SELECT pid FROM pg_locks JOIN pg_stat_activity USING (pid)
                WHERE locktype = 'advisory' AND datname = %s"""
        return {row[0] for row in query(connection, listed, [tipoc.endpoint.database])}


@on_each_family("secure")
def test_a_remote_worker_verifies_tls_without_the_coordinators_files(secure, tmp_path):
    address = f"tcp://127.0.0.1:{free_port()}"
    fleet = {"fleet__listen": address, "fleet__expect_workers": 1, "fleet__local_workers": 0}
    with (
        lent_machine(address, tmp_path / "log"),
        mid_run(secure, pressure__rate=100, **fleet) as (stage, _),
    ):
        hidden = (secure.folder / "client").rename(secure.folder / "hidden")
        try:
            before = session_ids(secure)
            with connect(secure.server.endpoint) as connection:
                for session in before:
                    dialect_at(secure.endpoint).end_session(connection, session)
            wait_until(lambda: len(session_ids(secure) - before) >= len(before), 60, "new sessions")
        finally:
            hidden.rename(secure.folder / "client")
        receipt = survived(stage)
    assert len(before) == 13
    assert receipt["topology"]["transport"] == "tuned"
    assert "PRIVATE KEY" not in json.dumps(receipt) + (tmp_path / "log").read_text()


def test_a_run_is_refused_by_a_certificate_of_another_authority(secure, tmp_path):
    stranger = certify(tmp_path, "stranger")
    assert "target.tls" in secure.refuses("run", *settings(target__tls_ca=stranger))


@on_each_family("secure")
def test_a_database_restart_is_an_outage_inside_the_window(secure):
    with mid_run(secure) as (stage, _):
        secure.server.kill()
        stage.until_outage()
        down_in = int(stage.second()) + 2
        stage.until_second(down_in + 1)
        secure.server.start()
        stage.until_working()
        receipt = survived(stage)
    [outage] = receipt["outages"]
    assert outage["recovery_seconds"] > 2
    assert fleet_changes(receipt) == []
    rows = intervals(secure)
    assert (rows[down_in]["outage"], rows[down_in]["statements"]) == ("1", "0")
    assert rows[-1]["outage"] == "0"
    assert any(int(row["statements"]) for row in rows[down_in:])
    assert [e["event"] for e in journal_of(newest_run(secure))].count("outage_ended") == 1


def test_commits_whose_wait_for_a_standby_was_ended_are_unknown_and_never_lost(
    secure_on_postgresql,
):
    def wait_for_standbys(names):
        query(admin, "ALTER SYSTEM SET synchronous_standby_names = %s", [names])
        query(admin, "SELECT pg_reload_conf()")

    tipoc, waiting = secure_on_postgresql, "SELECT pid FROM pg_stat_activity WHERE wait_event = %s"
    with mid_run(tipoc, pressure__rate=100) as (stage, _), connect(tipoc.server.endpoint) as admin:
        try:
            wait_for_standbys("absent")
            wait_until(lambda: len(query(admin, waiting, ["SyncRep"])) >= 2)
            (cancelled,), (ended,), *_ = query(admin, waiting, ["SyncRep"])
            query(admin, f"SELECT pg_cancel_backend({cancelled}), pg_terminate_backend({ended})")
            wait_until(lambda: not {cancelled, ended} & session_ids(tipoc))
        finally:
            wait_for_standbys("")
        stage.until_working()
        receipt = survived(stage)
    assert (receipt["outcomes"]["unknown"], receipt["outages"]) == (2, [])
    assert not receipt["durability"]["lost"]


@pytest.fixture
def front_ends(prepared):
    with Proxy(prepared.endpoint) as first, Proxy(prepared.endpoint) as second:
        yield first, second


def urls(front_ends):
    return json.dumps([url_of(each.endpoint) for each in front_ends])


def sessions_through(tipoc, front_ends):
    """As the server sees them."""
    with connect(tipoc.endpoint, select_database=False) as connection:
        listed = "SELECT host FROM information_schema.processlist WHERE db = %s"
        hosts = query(connection, listed, [tipoc.endpoint.database])
    ports = {int(host.rpartition(":")[2]) for (host,) in hosts}
    return [len(ports & each.upstream_ports) for each in front_ends]


def test_sessions_spread_fail_over_and_return_and_the_audit_needs_only_one(prepared, front_ends):
    def until_sessions(are_placed):
        """A worker whose market falls behind opens more."""

        def look():
            counts = sessions_through(prepared, front_ends)
            return sum(counts) >= SESSIONS and are_placed(*counts)

        wait_until(look, what="the sessions to move")

    def evenly(at_first, at_second):
        return min(at_first, at_second) >= SESSIONS / 2

    first, second = front_ends
    with mid_run(prepared, target__url=urls(front_ends), pressure__rate=200) as (stage, _):
        until_sessions(evenly)
        second.stop()
        until_sessions(lambda _, at_second: at_second == 0)
        stage.until(lambda now: now["window"]["down"], "the outage to show")
        second.start()
        until_sessions(evenly)
        stage.until(lambda now: not now["window"]["down"], "the outage to end")
        first.stop()
        stage.until(lambda now: now["window"]["down"], "the next outage")
        stage.until_a_second(lambda x: x["statements"], "work through the second alone")
        receipt = survived(stage)
    recovered = {x["endpoint"]: x["recovery_seconds"] is not None for x in receipt["outages"]}
    assert recovered == {second.endpoint.address: True, first.endpoint.address: False}


def test_a_front_end_that_hangs_for_good_cannot_keep_a_run_from_ending(
    prepared, front_ends, monkeypatch
):
    assert fields(SessionSettings).reply_timeout_s.default < PHASE_LIMIT_S
    monkeypatch.setattr(prepared, "program", with_reply_timeout(12))
    first, _ = front_ends
    with mid_run(prepared, target__url=urls(front_ends)) as (stage, _):
        first.flowing.clear()
        receipt = survived(stage)
    [outage] = receipt["outages"]
    assert (outage["endpoint"], outage["recovery_seconds"]) == (first.endpoint.address, None)
    # A session at the other front end may wait just as long, for a hung session's lock.
    silent = [each for each in receipt["unanswered"] if each["endpoint"] == first.endpoint.address]
    assert silent
    assert outage["second"] <= max(each["second"] for each in silent)
    assert fleet_changes(receipt) == []


def test_a_server_that_stays_down_fails_the_run_and_the_next_one_recovers(
    prepared, front_ends, monkeypatch
):
    only, _ = front_ends
    with monkeypatch.context() as patch:
        patch.setattr(prepared, "program", impatient("window", "PHASE_LIMIT_S = 5"))
        with mid_run(prepared, target__url=urls([only]), fleet__lease_ttl=TTL_S) as (stage, _):
            stage.until_measured("trade_order", 20)
            only.stop()
            receipt = stage.finish().receipt(status=1)
    assert "did not drain" in receipt["failures"][0]
    assert only.endpoint.address in receipt["failures"][0]
    assert receipt["audit"] == []
    assert [outage["recovery_seconds"] for outage in receipt["outages"]] == [None]
    with running(prepared, "run") as stage:
        assert survived(stage)["recovery"]["cancelled_trades"] > 0
