"""No engine builds the image here, so these read its recipe."""

import re
import shutil
import tomllib

from shared.base.build import build_id, hash_source
from tests.deploy.manifests import DEPLOY
from tests.support.servers import ROOT

RECIPE = (DEPLOY / "Dockerfile").read_text()
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]


def test_the_image_is_the_same_build_as_the_checkout(tmp_path):
    copied = " ".join(re.findall(r"^COPY (.+) /source/", RECIPE, re.MULTILINE)).split()
    let_in = re.findall(r"^!(.+)", (DEPLOY / "Dockerfile.dockerignore").read_text(), re.MULTILINE)
    assert copied == let_in
    assert {"pyproject.toml", PROJECT["readme"]} <= set(copied)
    for name in copied:
        if (ROOT / name).is_dir():
            shutil.copytree(ROOT / name, tmp_path / name, ignore=shutil.ignore_patterns("*.pyc"))
    assert hash_source(tmp_path) == build_id()


def test_the_manifests_name_this_release_and_the_images_user():
    [user] = re.findall(r"^USER (\d+):", RECIPE, re.MULTILINE)
    files = [*DEPLOY.glob("*/*.yaml"), DEPLOY / "Dockerfile"]
    text = "".join(path.read_text() for path in files)
    assert set(re.findall(r"runAsUser: (\d+)", text)) == {user} != {"0"}
    assert set(re.findall(r"(?:tipoc:|newTag: )(\d[\d.]+)", text)) == {PROJECT["version"]}
