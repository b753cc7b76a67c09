"""The Kubernetes manifests, as a user who has filled in the secrets gets them."""

import base64
import shutil
import subprocess

import yaml

from tests.support.servers import ROOT, TOOLS

DEPLOY = ROOT / "deploy"


def fill_in(example, values):
    """The text of an env file. Every variable that the example leaves empty must be given."""
    lines = example.read_text().splitlines()
    return "".join(f"{x}{values[x[:-1]] if x.endswith('=') else ''}\n" for x in lines)


def kustomization(folder, secrets):
    shutil.copytree(DEPLOY / "kubernetes", folder)
    (folder / "secrets.env").write_text(fill_in(folder / "secrets.env.example", secrets))
    return folder


def kubectl(home, *arguments):
    """With an environment of its own, it knows of no cluster but one named in the arguments."""
    command = [TOOLS / "kubectl", *arguments]
    return subprocess.run(command, env={"HOME": str(home)}, capture_output=True, text=True)


class Manifests:
    def __init__(self, folder):
        rendered = kubectl(folder, "kustomize", folder)
        assert rendered.returncode == 0, rendered.stderr
        self.by_kind = {each["kind"]: each for each in yaml.safe_load_all(rendered.stdout)}
        self.job = self.by_kind["Job"]["spec"]["template"]
        pod = self.job["spec"]
        self.stages = {each["name"]: each for each in pod["initContainers"] + pod["containers"]}
        [self.worker] = self.by_kind["Deployment"]["spec"]["template"]["spec"]["containers"]
        self.replicas = self.by_kind["Deployment"]["spec"]["replicas"]

    def env_of(self, container):
        env = {}
        for source in container.get("envFrom", ()):
            env |= self._secret(source["secretRef"]["name"])
        for variable in container.get("env", ()):
            source = variable["valueFrom"]["secretKeyRef"]
            env[variable["name"]] = self._secret(source["name"])[source["key"]]
        return env

    def files_of(self, container):
        """The text of the mounted ConfigMap's files, by their path from the working directory."""
        config = self.by_kind["ConfigMap"]
        [volume] = [each for each in self.job["spec"]["volumes"] if "configMap" in each]
        assert volume["configMap"]["name"] == config["metadata"]["name"]
        [mount] = [each for each in container["volumeMounts"] if each["name"] == volume["name"]]
        folder = mount["mountPath"].removeprefix(f"{container['workingDir']}/")
        return {f"{folder}/{name}": text for name, text in config["data"].items()}

    def _secret(self, name):
        secret = self.by_kind["Secret"]
        assert secret["metadata"]["name"] == name
        return {key: base64.b64decode(value).decode() for key, value in secret["data"].items()}
