import os
import signal
import sys
from contextlib import chdir

import pytest
from hypothesis import settings

from tests.support.environment import isolated
from tests.support.order import rank_of
from tests.support.postgresql import PostgresqlServer
from tests.support.servers import SqlServer

_environment = isolated(os.environ)
os.environ.clear()
os.environ.update(_environment)
sys.dont_write_bytecode = False  # Or each worker of each run would rewrite every assertion again.
# A shell's background job ignores SIGINT, and so would every program that a test interrupts.
signal.signal(signal.SIGINT, signal.default_int_handler)
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_configure(config):
    config.addinivalue_line("markers", "timed: a full test that judges timing, and needs a core")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: rank_of(item.path))


@pytest.fixture(scope="session", autouse=True)
def _in_an_empty_folder(tmp_path_factory):
    """Commands look for `runs/` where they start, and a checkout may have the demo's."""
    with chdir(tmp_path_factory.mktemp("start")):
        yield


@pytest.fixture(scope="session")
def mariadb(tmp_path_factory):
    with SqlServer(tmp_path_factory.mktemp("mariadb")) as server:
        yield server


@pytest.fixture(scope="session")
def mysql(tmp_path_factory):
    with SqlServer(tmp_path_factory.mktemp("mysql"), "mysql") as server:
        yield server


@pytest.fixture(scope="session")
def postgresql(tmp_path_factory):
    with PostgresqlServer(tmp_path_factory.mktemp("postgresql")) as server:
        yield server


def _in_turn(*others):
    return ["mariadb", *(pytest.param(each, marks=pytest.mark.full) for each in others)]


@pytest.fixture(scope="session", params=_in_turn("mysql"))
def sql_server(request):
    """Each real server of MySQL's family in turn."""
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session", params=_in_turn("mysql", "postgresql"))
def any_server(request):
    """Each real server in turn."""
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session", params=_in_turn("postgresql"))
def each_family(request):
    """One real server of each protocol in turn."""
    return request.getfixturevalue(request.param)
