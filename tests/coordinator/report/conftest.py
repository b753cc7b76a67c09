import os
from pathlib import Path

import pytest

from tests.coordinator.report.runs import NAME, Run
from tests.support.cli import Tipoc
from tests.support.fleets import newest_run
from tests.support.servers import url_of
from tests.system.conftest import SHORT_RUN


@pytest.fixture(scope="session")
def real(mariadb, tmp_path_factory):
    """One real run, from a home that cannot be written to."""
    url = url_of(mariadb.unused_database())
    scenario = f'name = "{NAME}"\n{SHORT_RUN}target.url = "{url}"\nfleet.local_workers = 1'
    tipoc = Tipoc(tmp_path_factory.mktemp("reported"), scenario, name=NAME)
    tipoc.passes("init")
    tipoc.passes("prepare")
    # The kernels stay where they are. test_compiled.py has them do without a home.
    usual = os.environ.get("XDG_CACHE_HOME") or str(Path.home() / ".cache")
    tipoc.env["NUMBA_CACHE_DIR"] = os.environ.get("NUMBA_CACHE_DIR") or usual
    tipoc.env |= dict.fromkeys(("HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME"), "/dev/null/home")
    tipoc.ended = tipoc.run("run", "--set", "pressure.workload_profile=hot-symbol")
    assert tipoc.ended.returncode == 0, tipoc.ended.stderr
    tipoc.first_run = newest_run(tipoc)
    return tipoc


@pytest.fixture
def run(real, tmp_path):
    return Run(real.first_run, tmp_path)
