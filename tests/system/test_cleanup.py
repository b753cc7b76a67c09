"""cleanup removes only what it can prove is this attempt's."""

import json
import shlex
from types import SimpleNamespace

import pytest
from attrs import evolve

from shared.db.connections import connect
from shared.db.queries import query
from tests.coordinator.load.loads import Load
from tests.support.cli import Tipoc
from tests.support.proxy import Proxy
from tests.support.s3 import FlakyProxy, minio, moto_s3, s3_server  # noqa: F401
from tests.support.servers import SqlServer, databases, free_port, tables_in, url_of
from tests.system.conftest import SHORT_RUN

SEVEN = "SELECT, INSERT, UPDATE, DELETE, CREATE, ALTER, DROP"


class Bench(Tipoc):
    """Each call names its own scenario file, from one working directory."""

    def __init__(self, folder):
        super().__init__(folder, name="bench")

    def write(self, path, endpoint):
        (self.folder / path).parent.mkdir(exist_ok=True)
        text = f'{SHORT_RUN}fleet.local_workers = 1\ntarget.url = "{url_of(endpoint)}"'
        (self.folder / path).write_text(text)
        return self.using(path)

    def using(self, path):
        self.scenario = SimpleNamespace(name=path)
        return self

    def attempt(self, number):
        return self.folder / "runs" / "bench" / f"attempt-{number:04}"


def files_under(folder):
    return sorted(str(x.relative_to(folder)) for x in folder.rglob("*") if x.is_file())


def at(endpoint):
    return "--set", f"target.url={url_of(endpoint)}"


@pytest.fixture(scope="module")
def other_server(tmp_path_factory):
    with SqlServer(tmp_path_factory.mktemp("other")) as server:
        yield server


@pytest.mark.full
def test_of_two_files_of_one_name_each_takes_its_own_attempt(mariadb, other_server, tmp_path):
    cli, old = Bench(tmp_path), mariadb.unused_database()
    new = evolve(other_server.endpoint, database=old.database)
    first = cli.write("old/bench.toml", old).passes("init")
    cli.write("new/bench.toml", new).passes("init")
    cli.passes("prepare")
    assert cli.using("old/bench.toml").passes("cleanup")["attempt_id"] == first["attempt_id"]
    assert old.database not in databases(mariadb)
    cli.using("new/bench.toml").passes("run", "--set", "pressure.restore=true")


@pytest.mark.full
def test_after_a_move_cleanup_takes_only_the_single_attempt_with_data(mariadb, tmp_path):
    cli, ids = Bench(tmp_path), []
    for _ in range(2):
        cli.write("old/bench.toml", mariadb.unused_database())
        ids.append(cli.passes("init", *at(mariadb.unused_database()))["attempt_id"])
    (tmp_path / "old").rename(tmp_path / "moved")
    cli.using("moved/bench.toml")
    planned = cli.passes("prepare", "--dry-run")
    assert planned["attempt_id"] == ids[1]
    assert "audit a sample" in " ".join(planned["actions"])
    said = cli.refuses("cleanup")
    assert "attempt-0001, made by" in said
    assert "attempt-0002, made by" in said
    assert not list(tmp_path.glob("runs/*/*/cleanup.json"))
    cli.passes("cleanup", "--attempt-root", cli.attempt(2))
    assert cli.passes("cleanup")["attempt_id"] == ids[0]
    assert "none of those there still hold data" in cli.refuses("cleanup")


@pytest.mark.full
def test_cleanup_names_an_earlier_attempt_that_holds_data_and_its_command(tmp_path):
    cli = Tipoc(tmp_path)
    first, second = (cli.passes("init")["attempt_id"] for _ in range(2))
    command = "tipoc cleanup trial.toml --attempt-root runs/trial/attempt-0001"
    for _ in range(2):
        result = cli.run("cleanup", "--json")
        assert (result.returncode, json.loads(result.stdout)["attempt_id"]) == (0, second)
        assert f"attempt-0001 still holds data (database). To remove it: {command}" in result.stderr
    notes = tmp_path / "runs/trial/attempt-0001/data/mariadb/notes.txt"
    notes.write_text("mine")
    receipt = cli.passes("cleanup", *command.split()[3:])
    assert receipt["attempt_id"] == first
    assert list(notes.parent.iterdir()) == [notes]
    assert str(notes) in receipt["kept"][0]["what"]
    assert "still holds data" not in cli.run("cleanup").stderr


@pytest.mark.parametrize(
    "released", [pytest.param(False, marks=pytest.mark.full), True], ids=["new", "released"]
)
def test_a_server_without_the_tables_is_refused_and_a_failover_is_not(
    mariadb, other_server, tmp_path, released
):
    load = Load(tmp_path, mariadb)
    if released:
        (load.root / "last-seen.json").unlink(missing_ok=True)
    else:
        load.passes("prepare")
    before = files_under(load.root / "data")
    for port in (other_server.endpoint.port, free_port()):
        said = load.refuses("cleanup", *at(evolve(load.endpoint, port=port)))
        assert f"last seen at {load.endpoint.address}" in said
        assert """--set 'cleanup.drop=["source","sort_workspace","baseline"]'""" in said
    assert files_under(load.root / "data") == before
    assert not (load.root / "cleanup.json").exists()
    assert len(tables_in(mariadb, load.endpoint)) == 33

    with Proxy(load.endpoint) as failover:
        load.passes("cleanup", *at(failover.endpoint))
    assert load.endpoint.database not in databases(mariadb)
    load.passes("cleanup")


@pytest.mark.full
def test_tables_that_are_gone_for_good_are_no_dead_end(mariadb, tmp_path):
    load = Load(tmp_path, mariadb)
    with Proxy(load.endpoint) as moved:
        load.passes("prepare", *at(moved.endpoint))
    load.sql(f"DROP DATABASE {load.endpoint.database}")
    said = load.refuses("cleanup")
    assert f"last seen at {moved.endpoint.address}" in said
    load.passes("cleanup", *shlex.split(said.rpartition("the rest with ")[2].rstrip(".\n")))
    assert files_under(load.root / "data") == []


@pytest.mark.full
def test_a_cleanup_that_was_killed_after_the_drop_can_be_repeated(mariadb, other_server, tmp_path):
    load = Load(tmp_path, mariadb)
    written_ahead = load.passes("cleanup") | {"status": "interrupted", "gone": []}
    (load.root / "cleanup.json").write_text(json.dumps(written_ahead))
    load.refuses("cleanup", *at(evolve(load.endpoint, port=other_server.endpoint.port)))
    load.passes("cleanup")


@pytest.mark.parametrize(
    ("privileges", "added", "reason"),
    [
        (SEVEN, ["PROCEDURE", "EVENT"], "cannot see whether"),
        (f"{SEVEN}, EVENT", ["PROCEDURE"], "cannot see whether"),
        (f"{SEVEN}, ALTER ROUTINE", ["EVENT"], "cannot see whether"),
        (f"{SEVEN}, EVENT, ALTER ROUTINE", ["PROCEDURE"], "it holds routines"),
        (f"{SEVEN}, EVENT, ALTER ROUTINE", [], None),
    ],
    ids=["seven", "events", "routines", "both", "empty"],
)
def test_the_database_stays_unless_it_is_proved_empty(
    sql_server, tmp_path, privileges, added, reason
):
    endpoint = sql_server.unused_database()
    name, bodies = endpoint.database, {"PROCEDURE": "()", "EVENT": "ON SCHEDULE EVERY 1 DAY DO"}
    with connect(sql_server.endpoint) as admin:
        query(admin, f"CREATE USER {name}@localhost")
        query(admin, f"GRANT {privileges} ON {name}.* TO {name}@localhost")
        cli = Tipoc(tmp_path, f'size = "10M"\ntarget.url = "{url_of(evolve(endpoint, user=name))}"')
        cli.passes("init")
        for kind in added:
            query(admin, f"CREATE {kind} {name}.theirs {bodies[kind]} SELECT 1")
        result = cli.run("cleanup")
        assert result.returncode == 0
        assert tables_in(sql_server, endpoint) == {}
        assert (name in databases(sql_server)) is bool(reason)
        for kind in added:
            query(admin, f"DROP {kind} {name}.theirs")
    assert (reason or "and the database, which init made") in result.stderr


@pytest.mark.full
@pytest.mark.parametrize("linked", [False, True], ids=["folder", "symlink"])
def test_only_the_attempts_objects_leave_the_source(mariadb, tmp_path, linked):
    load = Load(tmp_path / "user", mariadb)
    folder = source = load.root / "data" / "source"
    if linked:
        (folder := tmp_path / "bigger disk").mkdir()
        source.symlink_to(folder)
    count = load.passes("prepare")["source"]["object_count"]
    mine = [".uploads/mine", "notes.txt", "trade/00000000-000999.csv", "trade/mine.csv"]
    for name in mine:
        (folder / name).write_text("mine")
    result = load.run("cleanup")
    assert result.returncode == 0, result.stderr
    assert files_under(folder) == mine
    assert f"source: {count} objects" in result.stderr
    assert all(f"source/{name}" in result.stderr for name in mine)
    assert source.is_symlink() is linked


def test_a_source_on_a_disk_that_is_away_is_not_called_removed(mariadb, tmp_path):
    load = Load(tmp_path, mariadb)
    (load.root / "data" / "source").symlink_to(tmp_path / "unmounted")
    assert "could not delete" in load.fails("cleanup")


def versioned_load(folder, mariadb, store):
    load = Load(folder, mariadb, store)
    versioning = {"Status": "Enabled"}
    store.client().put_bucket_versioning(Bucket=load.bucket, VersioningConfiguration=versioning)
    load.receipt = load.passes("prepare")
    return load


def versions_in(store, bucket):
    listed = store.client().list_object_versions(Bucket=bucket)
    return [each["Key"] for kind in ("Versions", "DeleteMarkers") for each in listed.get(kind, ())]


@pytest.mark.full
def test_a_versioned_bucket_loses_the_attempts_versions_or_says_what_remains(
    mariadb,
    s3_server,  # noqa: F811
    tmp_path,
):
    load = versioned_load(tmp_path, mariadb, s3_server)
    source = load.receipt["source"]
    theirs = source["uri"].removeprefix(f"s3://{load.bucket}/") + "notes.txt"
    for body in (b"one", b"two"):
        s3_server.client().put_object(Bucket=load.bucket, Key=theirs, Body=body)

    def cleanup_refused(*words):
        def fault(_method, path, _headers):
            return "400" if any(word in path for word in words) else None

        with FlakyProxy(s3_server, fault) as proxy:
            receipt = load.passes("cleanup", "--set", f"object_store.endpoint={proxy.endpoint}")
        assert "source" not in [each["kind"] for each in receipt["removed"]]
        return receipt["warnings"][0]

    assert f"every byte under {source['uri'][:-1]} remains" in cleanup_refused("?version")
    assert f"{source['object_count']} of them (10" in cleanup_refused("?delete", "versionId")
    assert s3_server.keys(load.bucket) == [theirs]

    receipt = load.passes("cleanup")
    assert versions_in(s3_server, load.bucket) == [theirs] * 2
    assert theirs in receipt["kept"][0]["what"]
    assert (receipt["warnings"], "source" in receipt["gone"]) == ([], True)
