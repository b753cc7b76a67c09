"""What init proves of a PostgreSQL, a pooler or a relative, and how it gets in."""

from contextlib import contextmanager

import pytest
from attrs import evolve

from coordinator.engines.contact import choose_routes, is_one_database
from coordinator.engines.open_target import open_target
from coordinator.engines.postgresql.proofs import isolation_problems
from coordinator.scenario.model import Scenario, TargetSettings
from coordinator.targets import ownership
from shared.base.errors import Refusal
from shared.db.connections import connect
from shared.db.queries import query
from tests.coordinator.guard.evidence import assert_honest
from tests.support.certificates import certify
from tests.support.cli import Tipoc, stage_environment
from tests.support.pgbouncer import pgbouncer
from tests.support.postgresql import PostgresqlServer, hand_over
from tests.support.servers import databases, tables_in, url_of, wait_until
from tests.support.targets import target_at
from tests.system.conftest import SHORT_RUN, prepared_on

pytestmark = pytest.mark.full


def on(endpoint, folder, more=""):
    text = f'{SHORT_RUN}fleet.local_workers = 1\ntarget.url = "{url_of(endpoint)}"\n{more}'
    return Tipoc(folder, text)


def sql(endpoint, *statements):
    with connect(endpoint) as connection:
        return [query(connection, each) for each in statements][-1]


def route_to(endpoint, **settings):
    return choose_routes(TargetSettings(url=(url_of(endpoint),), **settings))[0]


@contextmanager
def opened(endpoint, folder, **settings):
    target = TargetSettings(url=(url_of(endpoint),), **settings)
    scenario = Scenario("trial", 10 * 2**20, target=target)
    with stage_environment(folder, scenario) as env, open_target(env) as target:
        yield env, target


def test_pgbouncer_in_session_mode_carries_all_four_stages(postgresql, tmp_path):
    endpoint = postgresql.account()
    with pgbouncer(postgresql, endpoint.user, pool_mode="session") as port:
        pooled = evolve(endpoint, port=port)
        assert is_one_database(endpoint, pooled)
        cli = prepared_on(tmp_path, pooled)
        assert cli.passes("run", "--set", "pressure.restore=true")["restored"]
        cli.passes("cleanup")
    assert tables_in(postgresql, endpoint) == {}
    assert_honest(cli.root)


@pytest.mark.parametrize(
    "settings",
    [
        {"pool_mode": "transaction"},
        {"pool_mode": "transaction", "server_round_robin": 1, "min_pool_size": 4},
        {"pool_mode": "statement"},
    ],
    ids=["transaction", "round robin", "statement"],
)
def test_pgbouncer_in_another_mode_is_refused_with_the_cure(postgresql, tmp_path, settings):
    endpoint = postgresql.account()
    with pgbouncer(postgresql, endpoint.user, **settings) as port:
        said = on(evolve(endpoint, port=port), tmp_path).refuses("init")
        left = f"""SELECT FROM pg_locks JOIN pg_stat_activity USING (pid)
            WHERE usename = '{endpoint.user}' AND locktype = 'advisory'"""
        assert sql(postgresql.endpoint, left) == []
    assert "Set PgBouncer's pool_mode to session" in said
    assert endpoint.database not in databases(postgresql)


def test_a_lock_that_only_reports_success_is_refused(postgresql):
    endpoint = postgresql.new_database()
    route_to(endpoint)
    sql(
        endpoint,
        "CREATE FUNCTION public.pg_try_advisory_lock(bigint) RETURNS boolean RETURN true",
        f"ALTER DATABASE {endpoint.database} SET search_path = public, pg_catalog",
    )
    with pytest.raises(Refusal, match="do not keep a second session out"):
        route_to(endpoint)


class Misread:
    """A real session, which takes one level for another."""

    def __init__(self, connection, asked, given):
        self.run = lambda sql, args: connection.run(sql.replace(asked, given), args)


@pytest.mark.parametrize(
    "levels", [("READ COMMITTED", "REPEATABLE READ"), ("REPEATABLE READ", "READ COMMITTED")]
)
def test_another_level_than_the_one_asked_for_is_found(postgresql, levels):
    endpoint = postgresql.new_database()
    with connect(endpoint) as reader, connect(endpoint) as writer:
        query(writer, "CREATE TABLE t (id INT)")
        assert list(isolation_problems(reader, writer, "t")) == []
        [problem] = isolation_problems(Misread(reader, *levels), writer, "t")
    assert problem.startswith(f"A transaction at {levels[0]} ")


def test_init_gives_all_problems_at_once_and_leaves_nothing(postgresql, tmp_path):
    endpoint = postgresql.account()
    sql(postgresql.endpoint, f"ALTER ROLE {endpoint.user} NOCREATEDB CONNECTION LIMIT 50")
    more = """target.session = {no_such_setting = 1, work_mem = "8MB", jit = false, no.such = 1}
        prepare.layout_version = 2
        pressure.concurrency = 400
        pressure.presplit = true"""
    said = on(endpoint, tmp_path, more).refuses("init")
    for problem in (
        f'ALTER ROLE "{endpoint.user}" CREATEDB',
        "target.session.no_such_setting",
        "target.session.no.such",
        "Use layout 1",
        "pressure.presplit splits Regions",
        "max_connections allows 297",
        "the role's CONNECTION LIMIT allows 50",
    ):
        assert problem in said
    assert "work_mem" not in said
    assert "jit" not in said
    assert endpoint.database not in databases(postgresql)


def test_a_role_that_may_enter_only_its_own_database_still_excludes_others(postgresql, tmp_path):
    endpoint = postgresql.account()
    as_admin = evolve(endpoint, user="postgres")
    sql(postgresql.endpoint, f"CREATE DATABASE {endpoint.database}")
    sql(as_admin, "REVOKE CREATE ON SCHEMA public FROM PUBLIC")
    assert "GRANT CREATE ON SCHEMA" in on(endpoint, tmp_path / "cli").refuses("init")
    try:
        sql(as_admin, "REVOKE CONNECT ON DATABASE postgres FROM PUBLIC")
        with opened(endpoint, tmp_path / "one") as (_, target):
            assert "may not connect to the database" in ownership.drop_database_if_empty(target)
            with pytest.raises(Refusal, match="Another tipoc stage"), opened(as_admin, tmp_path):
                pass
        with pytest.raises(Refusal, match="Create it yourself"):
            route_to(evolve(endpoint, database="absent"))
    finally:
        sql(as_admin, "GRANT CONNECT ON DATABASE postgres TO PUBLIC")


def test_a_socket_is_named_by_its_file_or_by_its_folder(postgresql, tmp_path):
    for path in (postgresql.socket, postgresql.home):
        endpoint = route_to(postgresql.new_database(), socket=str(path)).bulk
        assert sql(endpoint, "SELECT inet_client_addr()") == [(None,)]


def test_no_default_of_the_database_reaches_a_session_or_hides_from_the_record(postgresql):
    endpoint = postgresql.new_database()
    odd = {"datestyle": "German", "lock_timeout": "1ms", "synchronous_commit": "off"}
    odd |= {"quote_all_identifiers": "on", "standard_conforming_strings": "off"}
    sql(endpoint, *(f"ALTER DATABASE {endpoint.database} SET {x} = '{odd[x]}'" for x in odd))
    texts = r"SELECT DATE '2005-01-03'::text, quote_ident('a'), '\n'"
    assert sql(endpoint, texts) == [("2005-01-03", "a", r"\n")]
    found = target_at(endpoint).all_variables()
    assert (found["synchronous_commit"], found["lock_timeout"]) == ("off", "1ms")


def test_tls_is_used_where_it_is_demanded_and_a_standby_is_known(tmp_path):
    server = PostgresqlServer(tmp_path / "primary", ["ssl=on", "ssl_cert_file=server.pem"])
    trusted = certify(server.data, "server", "-addext", "subjectAltName=IP:127.0.0.1")
    hand_over(server.data / "server.key")
    rules = server.data / "pg_hba.conf"
    rules.write_text(f"hostnossl secure all 127.0.0.1/32 reject\n{rules.read_text()}")
    with server:
        plain, secure = server.new_database(), evolve(server.endpoint, database="secure")
        sql(server.endpoint, "CREATE DATABASE secure")
        assert (route_to(plain).bulk.tls, route_to(secure).bulk.tls) == ("off", "required")
        verified = route_to(secure, tls="verify", tls_ca=trusted).bulk
        assert sql(verified, "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()") == [
            (True,)
        ]
        with pytest.raises(Refusal, match=r"leave target\.tls out"):
            route_to(secure, tls="off")
        with pytest.raises(Refusal, match=r"certificate verify failed.*Check target\.tls"):
            route_to(secure, tls="verify", tls_ca=certify(tmp_path, "stranger"))

        strict = ["default_transaction_isolation=serializable"]  # A standby cannot give that.
        with PostgresqlServer(tmp_path / "standby", strict, standby_of=server) as standby:
            copy = evolve(plain, port=standby.endpoint.port)
            target = target_at(plain, copy)
            assert (target.topology.standbys, len(target.topology.by_server())) == ((copy,), 2)
            assert not is_one_database(plain, copy)
            with target.connect_to(copy, select_database=False) as outside:
                assert not target.engine.has_no_source(outside)
                sql(plain, "CREATE TABLE late ()")
                wait_until(lambda: "late" in target.engine.catalog.comments(outside))
