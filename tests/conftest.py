import os
import signal

import pytest
from hypothesis import settings

from tests.support.servers import SqlServer

os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
# A shell's background job ignores SIGINT, and so would every program that a test interrupts.
signal.signal(signal.SIGINT, signal.default_int_handler)
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def mariadb(tmp_path_factory):
    with SqlServer(tmp_path_factory.mktemp("mariadb")) as server:
        yield server


@pytest.fixture(scope="session")
def mysql(tmp_path_factory):
    with SqlServer(tmp_path_factory.mktemp("mysql"), "mysql") as server:
        yield server


@pytest.fixture(scope="session", params=["mariadb", pytest.param("mysql", marks=pytest.mark.full)])
def sql_server(request):
    """Each real server in turn."""
    return request.getfixturevalue(request.param)
