"""Secrets stay where they belong, through the commands as users run them."""

import json
import os
import stat
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress

import psutil
import pytest

from shared.db.connections import connect
from shared.db.queries import query
from tests.coordinator.engines.tidb.conftest import standin  # noqa: F401
from tests.coordinator.engines.tidb.on_tidb import OnTidb
from tests.coordinator.guard.evidence import assert_honest
from tests.support.certificates import certify
from tests.support.cli import Tipoc
from tests.support.fleets import lent_machine, settings
from tests.support.receipts import put_receipt
from tests.support.s3 import moto_s3  # noqa: F401
from tests.support.servers import ROOT, free_port, url_of
from tests.system.conftest import SHORT_RUN

MARK = "hunter2x"  # In every secret, and nowhere else.
COMPARE = settings(pressure__mode="compare")
# It fails, so a comparison runs it and measures nothing.
NOTE_AND_FAIL = "import sys; print(*sys.argv[1:], file=open('heard', 'a')); sys.exit(sys.argv[1])"


def secret(name):
    return f"{MARK}-{name}-0123456789"


def noting(*arguments):
    return json.dumps([sys.executable, "-c", NOTE_AND_FAIL, *arguments])


def on(server, folder, more="", **options):
    url = url_of(server.unused_database())
    return Tipoc(folder, f'{SHORT_RUN}target.url = "{url}"\n{more}', **options)


def module(name, *arguments, env=None):
    command = [sys.executable, "-m", name, *map(str, arguments)]
    env = os.environ | (env or {})
    return subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True, timeout=120)


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ('target.url = "Server=db;Uid=u;Pwd={}"', "target.url"),
        ('target.url = "mysql -h db -u root -p{}"', "target.url"),
        ('target.url = "mysql://db/t?user=u&pwd={}"', "target.url"),
        ('target.url = "{}"', "target.url"),
        ('target.url = "mysql://u@[{}]/t"', "target.url"),
        ('target.url = "postgresql://u@db/t?password={}"', "target.url"),
        ('target.url = "host=db user=u password={}"', "target.url"),
        ("target.url = Server=db;Uid=u;Pwd={}", "line 2"),
        ('target = "mysql://u:{}@db/t"', "target"),
        ('"mysql://u:{}@db/t" = 1', "is not a key"),
        ('seed = "Pwd={}"', "seed"),
        ('object_store.endpoint = "http://store/?sig={}"', "object_store.endpoint"),
        ('object_store.uri = "s3://b1/p?sig={}"', "object_store.uri"),
        ('compare.a.before = "sshpass -p {} ssh"', "compare.a.before"),
        ('baseline.extra_args = "--key {}"', "baseline.extra_args"),
    ],
)
def test_a_refusal_names_the_key_and_not_its_value(tmp_path, line, named):
    said = Tipoc(tmp_path, f'size = "10M"\n{line.format(MARK)}').refuses("init")
    assert named in said
    assert MARK not in said


@pytest.mark.parametrize(
    "call",
    [
        "coordinator.cli init {url}",
        "coordinator.cli run Server=db;Pwd={mark}",
        "coordinator.cli {url}",
        "coordinator.cli init x.toml {url}",
        "coordinator.cli init deploy/scenarios/demo.toml --set mysql://db/t?pwd={mark}",
        "coordinator.cli run deploy/scenarios/demo.toml --attempt-root {url}",
        "coordinator.guard.cli --attempt-root {url}",
        "coordinator.monitor.cli --connect {url}",
        "worker.cli --coordinator tcp://u:{mark}@127.0.0.1:1",
    ],
)
def test_a_url_in_the_wrong_place_is_not_repeated(call):
    words = call.format(url=f"mysql://db/t?user=u&pwd={MARK}", mark=MARK).split()
    result = module(*words, env={"TIPOC_FLEET_KEY": secret("fleet")})
    assert result.returncode == 2
    assert MARK not in result.stdout + result.stderr


def test_a_password_that_equals_the_name_spoils_neither_output_nor_evidence(mariadb, tmp_path):
    name = "bench-2025"
    url = url_of(mariadb.account(name))
    env = {"TIPOC_DB_PASSWORD": name}
    cli = Tipoc(tmp_path, f'size = "10M"\ntarget.url = "{url}"', env, name)
    result = cli.run("init", "--json")
    assert f"Next:     tipoc prepare {name}.toml" in result.stderr
    assert json.loads(result.stdout)["name"] == name
    assert "***" not in (cli.root / "manifest.json").read_text()

    # As release 0.1.0 stored such an attempt.
    manifest = cli.root / "manifest.json"
    manifest.write_text(manifest.read_text().replace(name, "***"))
    cli.passes("cleanup")


@pytest.mark.parametrize(("length", "accepted"), [(1, False), (15, False), (16, True)])
def test_a_fleet_key_has_16_characters_or_more(mariadb, tmp_path, length, accepted):
    address, env = f"tcp://127.0.0.1:{free_port()}", {"TIPOC_FLEET_KEY": "k" * length}
    cli = on(mariadb, tmp_path, f'fleet = {{listen = "{address}", expect_workers = 1}}', env=env)
    if accepted:
        cli.passes("init")
        return
    assert "TIPOC_FLEET_KEY has fewer than 16 characters" in cli.refuses("init")
    worker = module("worker.cli", "--coordinator", address, env=env)
    assert (worker.returncode, "fewer than 16" in worker.stderr) == (2, True)


@pytest.mark.full
def test_a_command_set_at_init_is_kept_privately_and_never_run_in_part(mariadb, tmp_path):
    cli = on(mariadb, tmp_path, "fleet.local_workers = 1")
    sides = settings(compare__a__before=noting("-p", MARK), compare__b__before=noting(f"P={MARK}"))
    manifest = cli.passes("init", *COMPARE, *sides)
    assert manifest["scenario"]["compare"]["a"]["before"] == [sys.executable]
    assert MARK not in json.dumps(manifest)
    [private] = [path for path in (cli.root / "data").glob("*.json") if MARK in path.read_text()]
    assert stat.S_IMODE(private.stat().st_mode) == 0o600
    cli.passes("prepare")

    private.rename(tmp_path / "aside")
    assert f"{private}, which is gone" in cli.refuses("run")
    assert not (tmp_path / "heard").exists()
    (tmp_path / "aside").rename(private)
    assert cli.run("run").returncode == 1
    assert set((tmp_path / "heard").read_text().splitlines()) == {f"-p {MARK}", f"P={MARK}"}

    private.unlink()
    cli.passes("cleanup")


def test_a_released_attempts_commands_hold_unless_they_were_masked(mariadb, tmp_path):
    cli = on(mariadb, tmp_path)
    manifest = cli.passes("init", *COMPARE)
    manifest.pop("private_overrides", None)
    manifest["scenario"]["target"]["tls"] = "off"
    manifest["overrides"] |= {"compare.a.before": ["env", MARK], "compare.b.before": ["x", "-p***"]}
    (cli.root / "manifest.json").write_text(json.dumps(manifest))
    put_receipt(cli.root, "prepare.json")
    assert "compare.b.before held a secret at init" in cli.refuses("run", "--dry-run")
    planned = cli.passes("run", "--dry-run", "--set", 'compare.b.before=["true"]')
    assert planned["scenario"]["compare"]["a"]["before"] == ["env"]
    cli.passes("cleanup")


@pytest.mark.parametrize("variable", ["AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3", "AWS_CONFIG_FILE"])
def test_an_endpoint_in_the_aws_settings_becomes_the_scenarios(tmp_path, variable):
    endpoint = f"http://127.0.0.1:{free_port()}"
    (tmp_path / "config").write_text(f"[default]\nendpoint_url = {endpoint}\n")
    env = {variable: str(tmp_path / "config") if "FILE" in variable else endpoint}
    cli = Tipoc(tmp_path, 'size = "10M"\nobject_store.uri = "s3://b1/p"', env)
    assert cli.passes("init", "--dry-run")["scenario"]["object_store"]["endpoint"] == endpoint
    cli.env["AWS_ENDPOINT_URL_S3"] = f"http://u:{MARK}@127.0.0.1:1"
    assert MARK not in cli.refuses("init", "--dry-run")


@pytest.mark.full
def test_workers_and_tidb_get_the_endpoint_of_the_coordinators_environment(
    standin,  # noqa: F811
    moto_s3,  # noqa: F811
    tmp_path,
):
    cli, address = OnTidb(tmp_path / "user", standin, moto_s3), f"tcp://127.0.0.1:{free_port()}"
    text = cli.scenario.read_text().replace(f'endpoint = "{moto_s3.endpoint}", ', "")
    fleet = f'fleet = {{listen = "{address}", expect_workers = 1}}'
    cli.scenario.write_text(text.replace("fleet.local_workers = 1", fleet))
    cli.env |= {"AWS_ENDPOINT_URL": moto_s3.endpoint, "TIPOC_FLEET_KEY": secret("fleet")}
    # Seen first in a dry run, so that no fault can send a request off this machine.
    planned = cli.passes("init", "--dry-run")
    assert planned["scenario"]["object_store"]["endpoint"] == moto_s3.endpoint
    elsewhere = {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{free_port()}"}
    cli.passes("init")
    with lent_machine(address, tmp_path / "log", key=secret("fleet"), env=elsewhere):
        prepared = cli.passes("prepare")
    assert f"127.0.0.1%3A{moto_s3.port}" in " ".join(prepared["baseline"]["command"])


@contextmanager
def command_lines_of_grandchildren():
    """Those that tipoc composes. Its own is the user's, and so is a `before` command's."""
    seen, done = set(), threading.Event()

    def watch():
        while not done.wait(0.02):
            for child in psutil.Process().children():
                with suppress(psutil.Error):
                    own = child.cmdline()
                    lines = [each.cmdline() for each in child.children(recursive=True)]
                    seen.update(" ".join(x) for x in lines if x != own and NOTE_AND_FAIL not in x)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield seen
    finally:
        done.set()
        watcher.join()


@pytest.mark.full
def test_a_servers_password_is_found_nowhere(each_family, tmp_path):
    password = secret("p@ss/w+rd=: '\\#?")
    url = url_of(each_family.account(password))
    cli = Tipoc(tmp_path, f'{SHORT_RUN}fleet.local_workers = 1\ntarget.url = "{url}"')
    said = [
        cli.refuses("init", f"--set=target.url={url.replace('@', f':{x}@')}") for x in ("", MARK)
    ]
    assert all("Check the user and the password" in each for each in said)
    with command_lines_of_grandchildren() as command_lines:
        said.append(cli.passes("init", f"--set=target.url={url.replace('@', f':{password}@')}"))
        cli.env["TIPOC_DB_PASSWORD"] = password
        said += [cli.passes("prepare"), cli.passes("run", *settings(pressure__restore=True))]
        said.append(cli.passes("cleanup"))
    assert_honest(cli.root)
    assert any("worker.process" in line for line in command_lines)
    said += [path.read_text(errors="replace") for path in cli.root.rglob("*") if path.is_file()]
    assert MARK not in str([said, command_lines])


@pytest.mark.full
@pytest.mark.timeout(900)
def test_planted_secrets_are_found_nowhere(mariadb, standin, moto_s3, tmp_path):  # noqa: F811
    cli = OnTidb(tmp_path / "user", standin, moto_s3)
    host = standin.endpoint.address
    urls = []
    for number, password in enumerate((secret("url"), secret("variable"))):
        user = f"{cli.endpoint.database}{number}"
        with connect(mariadb.endpoint) as admin:
            query(admin, f"CREATE USER {user}@localhost IDENTIFIED BY %s", [password])
            query(admin, f"GRANT ALL ON *.* TO {user}@localhost")
        urls.append(f"mysql://{user}{'' if number else ':' + password}@{host}/{user[:-1]}")
    fleet, monitor = (f"tcp://127.0.0.1:{free_port()}" for _ in range(2))
    cli.scenario.write_text(
        cli.scenario.read_text().replace(json.dumps(url_of(cli.endpoint)), json.dumps(urls))
        + f'fleet.listen = "{fleet}"\nfleet.monitor_listen = "{monitor}"\n'
        + f"fleet.expect_workers = 2\ncompare.a.before = {noting(secret('file'))}\n"
    )
    cli.env |= {
        "TIPOC_DB_PASSWORD": secret("variable"),
        "TIPOC_FLEET_KEY": secret("fleet"),
        "TIPOC_MONITOR_KEY": secret("monitor"),
        "AWS_ACCESS_KEY_ID": secret("access"),
        "AWS_SECRET_ACCESS_KEY": secret("aws/+="),
        "AWS_SESSION_TOKEN": secret("token"),
    }
    certificate = certify(tmp_path, "client")
    key = (tmp_path / "client.key").read_text()
    said = []

    def stage(status, *arguments):
        result = cli.run(*arguments)
        assert result.returncode == status, result.stderr
        said.append(result.stdout + result.stderr)

    side_b = settings(compare__b__before=noting(f"DB_PASS={secret('init')}"))
    with (
        command_lines_of_grandchildren() as command_lines,
        lent_machine(fleet, tmp_path / "worker.log", key=secret("fleet")),
    ):
        wrong = f"mysql://nobody:{secret('wrong')}@{host}/{cli.endpoint.database}"
        stage(2, "init", *settings(target__url=wrong))
        stage(2, "init", *settings(target__url=f"Server=db;Pwd={secret('dsn')}"))
        stage(2, "init", *settings(target__password=secret("key")))
        stage(2, "init", *settings(target__session__no_such=f"s3://b?key={secret('session')}"))
        stage(2, "init", *settings(object_store__server_endpoint=f"http://127.0.0.1:{free_port()}"))
        flags = settings(baseline__extra_args=json.dumps(["--crypter.key", secret("br")]))
        stage(2, "init", *flags)
        stage(0, "init", *flags, "--dry-run", "--json")
        tls = settings(target__tls="required", target__tls_cert=certificate)
        stage(2, "init", *tls, *settings(target__tls_key=tmp_path / "client.key"))
        stage(0, "init", "--json", *side_b)
        standin.play.failing_tables.add("sector")
        stage(1, "prepare", "--json")
        standin.play.failing_tables.clear()
        stage(0, "prepare", "--json")
        stage(0, "run", "--json", *settings(pressure__restore=True))
        stage(0, "run", "--dry-run", *COMPARE)
        stage(2, "run", *COMPARE, *settings(compare__a__before=f'["mysql -p{secret("word")}"]'))
        stage(1, "run", "--json", *COMPARE)
        stage(1, "run", *COMPARE, *settings(compare__a__before=noting(secret("run"))))
        stage(0, "cleanup", "--json")
    said.append(module("coordinator.guard.cli", "--attempt-root", cli.root).stdout)
    assert_honest(cli.root)

    heard = set((cli.folder / "heard").read_text().split())
    assert heard == {secret("file"), f"DB_PASS={secret('init')}", secret("run")}
    assert any("worker.process" in line for line in command_lines)
    assert any("backup full" in line for line in command_lines)
    files = [tmp_path / "worker.log", *(path for path in cli.root.rglob("*") if path.is_file())]
    places = {str(path): path.read_text(errors="replace") for path in files}
    places |= {f"output {number}": text for number, text in enumerate(said)}
    places["command lines"] = "\n".join(command_lines)
    needles = (MARK, key.splitlines()[5])
    assert [name for name, text in places.items() if any(x in text for x in needles)] == []
