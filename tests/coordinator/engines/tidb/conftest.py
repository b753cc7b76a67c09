import os
from contextlib import ExitStack

import pytest

from tests.coordinator.engines.tidb.bench import Bench
from tests.standins.real import VARIABLE, RealTidb
from tests.standins.tidb import Tidb
from tests.support.s3 import minio, moto_s3, s3_server

__all__ = ["minio", "moto_s3", "s3_server"]


@pytest.fixture
def standin(mariadb, tmp_path):
    """For tests that have the cluster act out a fault."""
    with Tidb(mariadb, tmp_path / "tiup") as cluster:
        yield cluster


@pytest.fixture
def tidb(request):
    """The stand-in, or the real cluster that the environment names."""
    if url := os.environ.get(VARIABLE):
        with RealTidb(url) as cluster:
            yield cluster
    else:
        yield request.getfixturevalue("standin")


@pytest.fixture
def bench_on(moto_s3, tmp_path, monkeypatch):
    with ExitStack() as stack:

        def bench_on(cluster, store=moto_s3, **settings):
            for name, value in (store.env | cluster.environment()).items():
                monkeypatch.setenv(name, value)
            return stack.enter_context(Bench(cluster, store, tmp_path / "attempt", settings))

        yield bench_on
