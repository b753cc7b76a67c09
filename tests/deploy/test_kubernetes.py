"""A real API server judges the manifests. It has no node, so no pod starts."""

import json
import re
import subprocess
import tomllib
from collections import defaultdict
from contextlib import ExitStack
from functools import partial

import pytest

from tests.deploy.manifests import Manifests, kubectl, kustomization
from tests.support.servers import ROOT, TOOLS, free_port, wait_until

pytestmark = pytest.mark.full
STRICTLY = ["--validate=strict", "--warnings-as-errors"]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """kubectl, aimed at an API server on loopback."""
    folder = tmp_path_factory.mktemp("cluster")
    store, peer, port = (free_port() for _ in range(3))
    subprocess.run(["openssl", "genrsa", "-out", folder / "accounts.key", "2048"], check=True)
    (folder / "tokens.csv").write_text("test-token,tester,1,system:masters\n")
    etcd = f"""--data-dir=etcd --unsafe-no-fsync --listen-peer-urls=http://127.0.0.1:{peer}
        --listen-client-urls=http://127.0.0.1:{store}
        --advertise-client-urls=http://127.0.0.1:{store}"""
    api = f"""--etcd-servers=http://127.0.0.1:{store} --cert-dir=certs --secure-port={port}
        --bind-address=127.0.0.1 --advertise-address=127.0.0.1 --endpoint-reconciler-type=none
        --token-auth-file=tokens.csv --service-cluster-ip-range=192.0.2.0/24
        --service-account-key-file=accounts.key --service-account-signing-key-file=accounts.key
        --service-account-issuer=tests --disable-admission-plugins=ServiceAccount"""
    aim = [f"--server=https://127.0.0.1:{port}", "--token=test-token"]
    ask = partial(kubectl, folder, *aim, f"--certificate-authority={folder}/certs/apiserver.crt")
    with ExitStack() as stack:
        log = stack.enter_context((folder / "log").open("ab"))
        for program, options in (("etcd", etcd), ("kube-apiserver", api)):
            command = [TOOLS / program, *options.split()]
            server = subprocess.Popen(command, cwd=folder, env={}, stdout=log, stderr=log)
            stack.enter_context(server)
            stack.callback(server.kill)

        def is_ready():
            assert server.poll() is None, (folder / "log").read_text()
            return ask("get", "--raw=/readyz").returncode == 0

        wait_until(is_ready, 200, "the API server")
        yield ask


@pytest.fixture
def folder(tmp_path):
    return kustomization(tmp_path / "kubernetes", defaultdict(lambda: "a-secret"))


def test_the_api_server_takes_every_manifest_under_the_restricted_policy(cluster, folder):
    for source in (["-k", folder], ["-f", folder / "reader.yaml"]):
        result = cluster("apply", *source, *STRICTLY)
        assert result.returncode == 0, result.stderr
    kinds = "configmap,deployment,job,persistentvolumeclaim,pod,secret,service"
    stored = json.loads(cluster("get", kinds, "-n", "tipoc", "-o", "json").stdout)["items"]
    assert sorted(each["kind"].lower() for each in stored) == kinds.split(",")


@pytest.mark.parametrize(
    ("file", "right", "wrong", "complaint"),
    [
        ("stages.yaml", "backoffLimit", "backOffLimit", "unknown field"),
        ("stages.yaml", "name: evidence, mountPath", "name: other, mountPath", "Not found"),
        ("workers.yaml", "runAsNonRoot: true", "runAsNonRoot: false", "PodSecurity"),
    ],
)
def test_the_api_server_objects_to_a_spoiled_copy(cluster, folder, file, right, wrong, complaint):
    namespace = f"spoiled-{folder.parent.name[-1]}"
    for name, old, new in (
        (file, right, wrong),
        ("kustomization.yaml", "namespace: tipoc", f"namespace: {namespace}"),
    ):
        (folder / name).write_text((folder / name).read_text().replace(old, new))
    result = cluster("create", "-k", folder, *STRICTLY)
    assert result.returncode == 1
    assert complaint in result.stderr


def test_the_service_the_scenario_and_the_replicas_agree(folder):
    manifests = Manifests(folder)
    [scenario] = manifests.files_of(manifests.stages["run"]).values()
    fleet, service = tomllib.loads(scenario)["fleet"], manifests.by_kind["Service"]["spec"]
    listening = [value for key, value in fleet.items() if key.endswith("listen")]
    assert [int(x.rpartition(":")[2]) for x in listening] == [x["port"] for x in service["ports"]]
    assert service["selector"] == manifests.job["metadata"]["labels"]
    assert service["publishNotReadyAddresses"]
    assert fleet["expect_workers"] == manifests.replicas * int(manifests.worker["command"][-1])


def test_the_manuals_patch_resumes_at_prepare(folder):
    assert list(Manifests(folder).stages) == ["init", "prepare", "run", "cleanup"]
    page = (ROOT / "docs" / "many-machines.md").read_text()
    [patch] = re.findall(r"```yaml\n(.+?)```", page, re.DOTALL)
    with (folder / "kustomization.yaml").open("a") as file:
        file.write(patch)
    stages = Manifests(folder).stages
    assert list(stages) == ["prepare", "run", "cleanup"]
    assert stages["prepare"]["volumeMounts"]
