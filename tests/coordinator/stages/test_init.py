import hashlib
import json
import resource
import socket

import pytest
from attrs import evolve

from shared.db.connections import connect
from shared.db.endpoint import Endpoint
from shared.db.queries import query
from tests.support.cli import Tipoc
from tests.support.receipts import put_receipt
from tests.support.servers import databases, free_port, tables_in, url_of
from tests.support.targets import target_at


def on(endpoint, folder, more=""):
    return Tipoc(folder, f'size = "10M"\ntarget.url = "{url_of(endpoint)}"\n{more}')


def test_a_dry_run_for_100t_needs_no_server_and_writes_nothing(tmp_path):
    cli = Tipoc(
        tmp_path,
        f"""size = "100T"
        target.url = "mysql://u:hunter@127.0.0.1:{free_port()}/t"
        object_store = {{uri = "s3://bucket/p", endpoint = "http://127.0.0.1:{free_port()}"}}""",
    )
    receipt = cli.passes("init", "--dry-run")
    assert 100 * 2**40 <= receipt["plan"]["bytes"] <= 105 * 2**40
    assert receipt["plan"]["enough_for_parallel_import"]
    assert len(receipt["plan"]["tables"]) == 33
    assert receipt["world"]["trial"] is False
    assert "hunter" not in json.dumps(receipt)
    assert list(tmp_path.iterdir()) == [cli.scenario]


def test_init_marks_33_tables_and_cleanup_drops_only_those(any_server, tmp_path):
    endpoint = evolve(any_server.endpoint, database=any_server.unused_database().database + "-x")
    cli = on(endpoint, tmp_path, f"prepare.layout_version = {any_server.LAST_LAYOUT}")
    manifest = cli.passes("init")
    assert manifest == json.loads((cli.root / "manifest.json").read_text())
    marks = tables_in(any_server, endpoint)
    mark = f"tipoc format 1 attempt {manifest['attempt_id']} size {10 * 2**20} seed 1"
    assert marks.pop("trade_request") == f"{mark} load begun"
    assert list(marks.values()) == [mark] * 32

    assert f"attempt {manifest['attempt_id']}, which made them" in cli.refuses("init")
    with connect(endpoint) as connection:
        query(connection, "DROP TABLE broker")
        query(connection, "CREATE TABLE broker (mine INT)")
    assert "not this attempt's (1: broker)" in cli.refuses("prepare")
    assert not (cli.root / "prepare.json").exists()

    receipt = cli.passes("cleanup")
    assert tables_in(any_server, endpoint) == {"broker": ""}
    digest = hashlib.sha256((cli.root / "manifest.json").read_bytes()).hexdigest()
    assert receipt["previous"] == {"manifest.json": digest}


@pytest.mark.full
def test_what_is_set_at_init_holds_and_cleanup_follows_its_policy(mariadb, tmp_path):
    endpoint, password = mariadb.unused_database(), "p@ss/w+rd=:#?"
    with connect(mariadb.endpoint) as connection:
        account = f"{endpoint.database}@localhost"
        query(connection, f"CREATE USER {account} IDENTIFIED BY %s", (password,))
        needed = "SELECT, INSERT, UPDATE, DELETE, CREATE, ALTER, DROP"
        query(connection, f"GRANT {needed} ON {endpoint.database}.* TO {account}")
    url = f"mysql://{endpoint.database}:{password}@localhost:{endpoint.port}/{endpoint.database}"
    cli = Tipoc(tmp_path, "")
    cli.passes("init", "--set", f"target.url={url}", "--set", "size=10M", "--set", "name=other")
    cli.name = "other"
    (cli.root / "checkpoints").mkdir(exist_ok=True)
    (cli.root / "checkpoints" / "units.jsonl").touch()  # As a prepare that was killed leaves it.
    source = cli.root / "data" / "source" / "trade" / "00000000-000000.csv"
    source.parent.mkdir(parents=True)
    source.touch()

    assert "TIPOC_DB_PASSWORD" in cli.refuses("cleanup")
    cli.env["TIPOC_DB_PASSWORD"] = password
    changed = cli.refuses("cleanup", "--set", "size=20M", "--set", "prepare.layout_version=2")
    assert "size was 10M (10485760 bytes) at init, and is 20M" in changed
    assert "prepare.layout_version was 1 at init, and is 2" in changed
    assert len(tables_in(mariadb, endpoint)) == 33

    assert cli.passes("cleanup", "--set", "cleanup.drop=database")["dropped"] == ["database"]
    assert tables_in(mariadb, endpoint) == {}
    assert source.exists()
    assert len(cli.passes("cleanup")["dropped"]) == 4
    assert not source.exists()
    assert not any("w+rd" in path.read_text() for path in cli.root.rglob("*.*"))


def test_an_unreachable_server_is_refused_and_leaves_no_folder(each_family, tmp_path):
    cli = on(evolve(each_family.unused_database(), port=free_port()), tmp_path)
    assert "Start the server, or correct target.url" in cli.refuses("init")
    assert list(tmp_path.iterdir()) == [cli.scenario]


def test_preflight_gives_all_problems_at_once_with_both_numbers(sql_server, tmp_path):
    endpoint = sql_server.unused_database()
    endpoint = evolve(endpoint, user=endpoint.database)
    with connect(sql_server.endpoint) as admin, socket.create_server(("127.0.0.1", 0)) as taken:
        query(admin, f"CREATE USER {endpoint.user}@localhost WITH MAX_USER_CONNECTIONS 50")
        query(admin, f"GRANT SELECT, INSERT ON {endpoint.database}.* TO {endpoint.user}@localhost")
        cli = on(
            endpoint,
            tmp_path,
            f"""target.session.no_such_variable = 1
            pressure = {{concurrency = 2000, prepared_statements = true}}
            fleet = {{local_workers = 2, metrics_listen = "127.0.0.1:{taken.getsockname()[1]}"}}""",
        )
        query(admin, "SET GLOBAL local_infile = OFF")
        try:
            said = cli.refuses(
                "init",
                *("--set", "size=900T"),
                preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256)),
            )
        finally:
            query(admin, "SET GLOBAL local_infile = ON")
    for problem in (
        "of disk for the CSV",
        "Address already in use",
        "local_infile is OFF",
        "lacks UPDATE, DELETE, CREATE, ALTER, DROP on",
        "no_such_variable",
        "open files in one process, and the hard limit is 256",
        "2,000 CE sessions on 2 workers come to",
        "max_connections allows 1000",
        "max_user_connections allows 50",
        "max_prepared_stmt_count is 16382",
    ):
        assert problem in said
    assert endpoint.database not in databases(sql_server)
    assert list(tmp_path.iterdir()) == [cli.scenario]


def with_connections(server, folder, limit):
    """An attempt whose user may have no more, and whose pressure needs 11."""
    endpoint = server.unused_database()
    endpoint = evolve(endpoint, user=endpoint.database)
    with connect(server.endpoint) as admin:
        query(admin, f"CREATE USER {endpoint.user}@localhost WITH MAX_USER_CONNECTIONS {limit}")
        query(admin, f"GRANT ALL ON {endpoint.database}.* TO {endpoint.user}@localhost")
    pressure = "pressure = {concurrency = 4, warmup = 0, duration = 2}"
    return on(endpoint, folder, f"fleet.local_workers = 1\n{pressure}")


def test_the_audit_and_the_load_each_count_against_the_connection_limit(mariadb, tmp_path):
    said = with_connections(mariadb, tmp_path, 11).refuses(
        "init", "--set", "prepare.import_threads=9"
    )
    assert "9 threads comes to 13 connections" in said
    assert "The audit comes to 12 connections" in said
    assert "CE sessions" not in said


def test_later_stages_check_what_has_changed_since_init(mariadb, tmp_path):
    cli = with_connections(mariadb, tmp_path, 12)
    cli.passes("init")
    changes = (
        "prepare.import_threads=9",
        f"baseline.pd=127.0.0.1:{free_port()}",
        "baseline.storage_uri=s3://bucket",
    )
    said = cli.refuses("prepare", *(f"--set={change}" for change in changes))
    assert "lower prepare.import_threads" in said
    assert "BR works only on TiDB" in said
    assert not (cli.root / "data" / "source").exists()

    put_receipt(cli.root, "prepare.json")
    said = cli.refuses("run", "--set=pressure.restore=true", f"--set={changes[0]}")
    assert "lower prepare.import_threads" in said


@pytest.mark.parametrize(
    ("version", "refused"),
    [
        ("5.7.44", True),
        ("8.0.36", False),
        ("10.3.9-MariaDB", True),
        ("11.4.2-MariaDB", False),
        ("PostgreSQL 13.9", True),
        ("PostgreSQL 14.0 (Debian 14.0-1)", False),
    ],
)
def test_an_old_server_is_refused(version, refused):
    engine = target_at(Endpoint("root", "tpce"), version=version).engine
    assert bool(engine.version_problems()) is refused


@pytest.mark.parametrize("tls", ["required", "verify"])
def test_init_never_goes_on_in_clear_text_when_tls_is_asked_for(each_family, tmp_path, tls):
    endpoint = each_family.unused_database()
    assert "Check target.tls" in on(endpoint, tmp_path, f'target.tls = "{tls}"').refuses("init")
    assert endpoint.database not in databases(each_family)
