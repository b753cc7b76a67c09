"""TLS on both transports."""

import random

import pytest
from attrs import evolve

from shared.base.dialect import ServerKind
from shared.db.connections import connect
from shared.db.dialects.mysql.probes import refuses_pipelining
from shared.db.dialects.mysql.python_tls import login_problem
from shared.db.queries import query
from tests.support.certificates import certify
from tests.support.marks import EVERY_SERVER
from tests.support.proxy import Proxy
from tests.support.sessions import Rig, fatal_problem
from tests.worker.sessions.bank import BALANCE, FORMS, Bank, deposit, job_of, statement
from worker.sessions.engine import JobStatus
from worker.transactions.statement import INT, TEXT

on_every_server = pytest.mark.parametrize("secure", EVERY_SERVER, indirect=True)
PASSWORD = "pässw€rd"


@pytest.fixture(params=["tuned-binary", "tuned-text", "plain-text"])
def form(request):
    return FORMS[request.param]


@pytest.fixture
def bank(secure):
    with Bank(secure) as bank:
        yield bank


def cipher_of(bank, rig):
    sql = bank.own(
        "SHOW SESSION STATUS LIKE 'Ssl_cipher'",
        "SELECT '', CONCAT(cipher) FROM pg_stat_ssl WHERE pid = pg_backend_pid()",
    )
    status = statement(sql, TEXT, TEXT)
    return rig.run(job_of([status()])).outcome[0][0][1]


@on_every_server
def test_tls_is_used_exactly_when_asked_for(bank, open_rig):
    assert cipher_of(bank, open_rig())
    assert cipher_of(bank, open_rig(evolve(bank.endpoint, tls="required", tls_ca=None)))
    assert cipher_of(bank, open_rig(evolve(bank.endpoint, tls="off"))) == ""


@on_every_server
def test_a_certificate_from_another_authority_is_refused(bank, form, tmp_path):
    for authority in certify(tmp_path, "stranger"), None:
        endpoint = evolve(bank.endpoint, tls_ca=authority)
        assert "target.tls" in fatal_problem(Rig([endpoint], bank.kind, **form))


@on_every_server
def test_a_certificate_for_another_name_is_refused(bank, form):
    assert "target.tls" in fatal_problem(
        Rig([evolve(bank.endpoint, host="::1")], bank.kind, **form)
    )


@pytest.mark.parametrize("tls", ["required", "verify"])
def test_a_server_without_tls_is_refused(mariadb, form, tls):
    with Proxy(evolve(mariadb.endpoint, tls=tls)) as proxy:
        assert "target.tls" in fatal_problem(Rig([proxy.endpoint], ServerKind.MARIADB, **form))
    assert proxy.requests == [] or form.get("transport") == "plain"


def test_an_account_may_demand_a_client_certificate(secure, bank, form, open_rig, tmp_path):
    user, folder = bank.endpoint.database, secure.folder.parent
    with connect(secure.endpoint) as admin:
        for host in ("localhost", "'127.0.0.1'"):
            query(admin, f"CREATE USER {user}@{host} IDENTIFIED BY %s REQUIRE X509", [PASSWORD])
            query(admin, f"GRANT ALL ON {user}.* TO {user}@{host}")
    without = evolve(bank.endpoint, user=user, password=PASSWORD)
    signed = evolve(without, tls_cert=f"{folder}/client.pem", tls_key=f"{folder}/client.key")
    forged = evolve(without, tls_cert=certify(tmp_path, "x"), tls_key=f"{tmp_path}/x.key")

    assert open_rig(signed).run(deposit(1)).status is JobStatus.DONE
    assert "Access denied" in fatal_problem(Rig([without], bank.kind, **form))
    with Rig([forged], bank.kind, **form) as rig:
        rig.until(lambda: rig.events)
        assert rig.engine.connected(rig) == 0


@pytest.mark.parametrize("secure", ["mariadb"], indirect=True)
def test_mariadb_describes_columns_no_more_often_than_without_tls(bank):
    sent = statement("SHOW SESSION STATUS LIKE 'Bytes_sent'", TEXT, INT)

    def bytes_sent(tls):
        with Rig([evolve(bank.endpoint, tls=tls)], bank.kind, **FORMS["tuned-binary"]) as rig:
            rig.run(job_of([BALANCE(1), sent()]))
            [(_, before)], *_, [(_, after)] = rig.run(
                job_of([sent(), *[BALANCE(1)] * 100, sent()])
            ).outcome
        return after - before

    assert bytes_sent("verify") < 1.5 * bytes_sent("off")


def _flip_the_last_bit(data):
    return data[:-1] + bytes([data[-1] ^ 1])


@pytest.mark.parametrize("spoil", [lambda x: x[:3], lambda x: x[:12], _flip_the_last_bit])
@on_every_server
def test_a_record_that_is_cut_or_changed_loses_only_the_connection(bank, proxy, open_rig, spoil):
    rig = open_rig(proxy.endpoint)
    rig.run(deposit(1))
    proxy.spoil_reply = spoil
    job = rig.run(deposit(2))
    assert (job.status, job.retries, rig.engine.reconnects) == (JobStatus.DONE, 1, 1)
    assert bank.state() == ([2, 0, 0], [1, 2])
    assert rig.events == [], "one lost connection is no outage"


@on_every_server
def test_records_may_arrive_in_any_pieces_and_a_trip_may_fill_many(bank, proxy, open_rig):
    rig, draw = open_rig(proxy.endpoint), random.Random(1)
    echo = statement("SELECT {text:text}, {n:int}", TEXT, INT)
    long = "é€x" * 150_000
    assert rig.run(job_of([echo(long, 1), BALANCE(1)])).outcome == [[(long, 1)], [(0,)]]
    proxy.piece_size = lambda: draw.randint(1, 40)
    trip = [echo("a" * n, n) for n in range(20)]
    assert rig.run(job_of(trip)).outcome == [[("a" * n, n)] for n in range(20)]


def test_the_trials_before_a_run_pass_over_tls_and_an_outage_fails_neither(secure):
    with Proxy(secure.endpoint) as proxy:
        assert (login_problem(proxy.endpoint), refuses_pipelining(proxy.endpoint)) == (None, False)
        assert len(proxy.upstream_ports) == 2, "each passes at its first try"
    assert (login_problem(proxy.endpoint), refuses_pipelining(proxy.endpoint)) == (None, False)
