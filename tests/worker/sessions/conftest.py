from contextlib import ExitStack

import pytest

from tests.support.proxy import Proxy
from tests.support.sessions import Rig
from tests.worker.sessions.bank import FORMS, Bank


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
