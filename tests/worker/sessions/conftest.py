import shutil
from contextlib import ExitStack

import pytest
from attrs import evolve

from tests.support.certificates import certify
from tests.support.postgresql import PostgresqlServer, hand_over
from tests.support.proxy import Proxy
from tests.support.servers import SqlServer
from tests.support.sessions import Rig
from tests.worker.sessions.bank import FORMS, Bank


@pytest.fixture(scope="session", params=["mariadb", pytest.param("mysql", marks=pytest.mark.full)])
def secure(request, tmp_path_factory):
    """A server whose certificate names 127.0.0.1, and whose endpoint verifies it."""
    folder = tmp_path_factory.mktemp("tls")
    authority = certify(folder, "authority")
    signed = ["-CA", "authority.pem", "-CAkey", "authority.key"]
    signed += ["-addext", "basicConstraints=CA:FALSE"]
    certificate = certify(folder, "server", *signed, "-addext", "subjectAltName=IP:127.0.0.1")
    files = {"ca": authority, "cert": certificate, "key": folder / "server.key"}
    if request.param == "postgresql":
        server = PostgresqlServer(folder / "server", ["ssl=on", "listen_addresses=127.0.0.1,::1"])
        for name, path in files.items():
            server.options.append(f"ssl_{name}_file={hand_over(shutil.copy(path, server.home))}")
    else:
        options = [f"--ssl-{name}={path}" for name, path in files.items()]
        server = SqlServer(folder / "server", request.param, options)
        server.options.append("--bind-address=127.0.0.1,::1")
    with server:
        certify(folder, "client", *signed)
        server.endpoint = evolve(server.endpoint, tls="verify", tls_ca=authority)
        yield server


@pytest.fixture
def marks_alone(monkeypatch):
    """Nothing but its low-water mark wakes a session, so one that is too high hangs its trip."""
    monkeypatch.setattr("worker.sessions.loop.QUIET_S", 3600)


@pytest.fixture
def bank(sql_server):
    with Bank(sql_server) as bank:
        yield bank


@pytest.fixture
def proxy(bank):
    with Proxy(bank.endpoint) as proxy:
        yield proxy


@pytest.fixture(params=FORMS)
def form(request):
    return FORMS[request.param]


@pytest.fixture
def open_rig(bank, form):
    with ExitStack() as stack:
        yield lambda *endpoints, **options: stack.enter_context(
            Rig(endpoints or [bank.endpoint], bank.kind, **form | options)
        )
