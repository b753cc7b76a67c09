from shared.db.dialects.mysql.probes import refuses_pipelining
from tests.standins.strict_proxy import strict_proxy
from tests.support.proxy import Proxy


def test_only_a_front_end_that_hangs_up_refuses_pipelining(sql_server):
    assert not refuses_pipelining(sql_server.endpoint)
    with strict_proxy(sql_server.endpoint) as proxy:
        assert refuses_pipelining(proxy.endpoint)


def test_a_lost_connection_or_an_outage_is_no_refusal(mariadb):
    with Proxy(mariadb.endpoint) as proxy:
        proxy.cut_at(b"DO SLEEP", "before")
        assert not refuses_pipelining(proxy.endpoint)
        assert sum(b"DO SLEEP" in request for request in proxy.requests) == 2
    assert not refuses_pipelining(proxy.endpoint)
