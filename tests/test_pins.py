"""The tested versions lie within what the package says it needs."""

import tomllib

from packaging.requirements import Requirement

from tests.support.servers import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
NEEDED = {each.name: each.specifier for each in map(Requirement, PROJECT["dependencies"])}


def test_each_dependency_is_pinned_within_its_bounds():
    lines = (ROOT / "constraints.txt").read_text().lower().replace("_", "-").splitlines()
    pins = dict(x.partition(";")[0].split("==") for x in lines if "==" in x.partition(";")[0])
    assert [name for name, bounds in NEEDED.items() if pins[name] not in bounds] == []


def test_clients_that_tipoc_cannot_use_are_ruled_out():
    assert "2.2.5" not in NEEDED["mysqlclient"]
    assert "2.0" not in NEEDED["pymysql"]
