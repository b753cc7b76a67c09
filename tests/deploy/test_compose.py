"""Compose judges the file. No engine runs it."""

import json
import os
import shutil
import socket
import subprocess
import tomllib
from contextlib import ExitStack

import boto3
import pytest
from botocore.config import Config

from tests.deploy.manifests import DEPLOY, fill_in
from tests.support.cli import TIPOC
from tests.support.namespaces import Network
from tests.support.s3 import is_serving
from tests.support.servers import ROOT, TOOLS, wait_until

pytestmark = pytest.mark.full
SECRETS = {"TIPOC_FLEET_KEY": "long-fleet-secret", "MINIO_ROOT_PASSWORD": "store-secret"}


@pytest.fixture
def folder(tmp_path):
    folder = shutil.copytree(DEPLOY / "compose", tmp_path / "deploy" / "compose")
    (folder / ".env").write_text(fill_in(folder / "env.example", SECRETS))
    return folder


def config(folder):
    command = [TOOLS / "docker-compose", "--profile=cleanup", "config", "--format=json"]
    env = {"HOME": str(folder)}
    return subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)


def services_in(folder):
    result = config(folder)
    assert (result.returncode, result.stderr) == (0, "")
    return json.loads(result.stdout)["services"]


def test_the_workers_dial_the_stages_and_no_secret_is_on_a_command_line(folder):
    services = services_in(folder)
    fleet = tomllib.loads((folder / "scenario.toml").read_text())["fleet"]
    worker = services["worker"]
    assert fleet["expect_workers"] == worker["deploy"]["replicas"] * int(worker["command"][-1])
    for name in ("prepare", "run"):
        [alias] = services[name]["networks"]["default"]["aliases"]
        assert fleet["listen"].replace("0.0.0.0", alias) in worker["command"]
        assert worker["environment"].items() <= services[name]["environment"].items()
    commands = str([(each["command"], each["entrypoint"]) for each in services.values()])
    assert not any(secret in commands for secret in SECRETS.values())


def test_each_image_is_built_by_one_service_and_never_pulled_instead(folder):
    services = services_in(folder)
    ours = {name: each for name, each in services.items() if "tipoc:" in each.get("image", "")}
    assert [name for name, each in ours.items() if "build" in each] == ["ready"]
    assert {each["pull_policy"] for each in ours.values()} == {"never"}
    assert "image" not in services["minio"]
    assert "minio-server" in (folder / services["minio"]["build"]["dockerfile"]).read_text()


def test_the_init_command_takes_the_scenario(folder):
    _, *arguments = services_in(folder)["init"]["command"]
    env = os.environ | {"PYTHONPATH": str(ROOT)}
    subprocess.run([*TIPOC, *arguments, "--dry-run"], cwd=folder, env=env, check=True)


@pytest.mark.parametrize(
    ("file", "right", "wrong", "complaint"),
    [
        ("compose.yaml", "stop_grace_period", "grace_period", "grace_period"),
        ("compose.yaml", "depends_on: [tikv]", "depends_on: [kv]", 'undefined service "kv"'),
        (".env", "long-fleet-secret", "", "TIPOC_FLEET_KEY"),
    ],
)
def test_compose_objects_to_a_spoiled_copy(folder, file, right, wrong, complaint):
    (folder / file).write_text((folder / file).read_text().replace(right, wrong))
    result = config(folder)
    assert result.returncode != 0
    assert complaint in result.stderr


def test_minios_command_makes_the_bucket_and_the_wait_ends_once_both_ports_answer(folder):
    services = services_in(folder)
    store, keys = services["minio"], services["init"]["environment"]
    env = store["environment"] | {"PATH": f"{TOOLS}:{os.environ['PATH']}", "HOME": str(folder)}
    env["MINIO_UPDATE"] = "off"
    with Network(folder) as network, ExitStack() as stack:
        minio, tidb = network.add("minio"), network.add("tidb")

        def start(command):
            process = subprocess.Popen([*minio.prefix, *command], cwd=folder, env=env)
            stack.enter_context(process)
            stack.callback(process.terminate)
            return process

        start(store["entrypoint"])
        ready = start(services["ready"]["command"])
        with minio.entered():
            client = boto3.client(
                "s3",
                endpoint_url=f"http://{minio.address}:9000",
                region_name="us-east-1",
                aws_access_key_id=keys["AWS_ACCESS_KEY_ID"],
                aws_secret_access_key=keys["AWS_SECRET_ACCESS_KEY"],
                config=Config(retries={"total_max_attempts": 1}),
            )
            wait_until(lambda: is_serving(client), 120, "MinIO to start")
            client.put_object(Bucket="tipoc", Key="compose/probe", Body=b"")
        assert ready.poll() is None
        with tidb.entered(), socket.create_server((tidb.address, 4000)):
            assert ready.wait(60) == 0
