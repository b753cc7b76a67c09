"""Stages through a front end with ProxySQL's habits."""

import pytest

from tests.standins.strict_proxy import strict_proxy
from tests.support.cli import Tipoc
from tests.support.fleets import settings
from tests.support.servers import databases, url_of
from tests.system.survival import text_of

pytestmark = pytest.mark.full


def test_a_front_end_that_cannot_pipeline_gets_one_command_at_a_time(prepared):
    with strict_proxy(prepared.endpoint) as proxy:
        through = settings(target__url=url_of(proxy.endpoint))
        receipt = prepared.passes("run", *through)
        assert proxy.hang_ups == 2  # The trial, and its repeat.
        refusal = prepared.refuses("run", *through, *settings(pressure__prepared_statements="true"))
    assert proxy.endpoint.address in text_of(receipt, "no_pipelining")
    assert receipt["outages"] == []
    topology = receipt["topology"]
    assert (topology["statement_form"], topology["batch_statements"]) == ("text", False)
    assert "Leave pressure.prepared_statements out" in refusal


def test_a_load_through_it_is_refused_with_the_cure(mariadb, tmp_path):
    endpoint = mariadb.unused_database()
    with strict_proxy(endpoint) as proxy:
        tipoc = Tipoc(tmp_path, f'size = "10M"\ntarget.url = "{url_of(proxy.endpoint)}"')
        refusal = tipoc.refuses("init")
    assert f"{proxy.endpoint.address}: This front end does not pass LOAD DATA LOCAL" in refusal
    assert "the server's own address" in refusal
    assert endpoint.database not in databases(mariadb)
