import ssl
from base64 import b64encode
from types import SimpleNamespace

import pytest

from coordinator.observe.hosts import exporter
from coordinator.observe.hosts.counters import load_between
from coordinator.observe.hosts.exporter import Exporter, parse_page
from coordinator.observe.hosts.poller import Poller
from coordinator.scenario.exporter_urls import parse_exporter_url, read_exporter_urls
from coordinator.scenario.record import public_form
from coordinator.scenario.values import Mistake
from coordinator.stages.next_command import _options
from coordinator.targets.host_source import NoReading
from shared.base.clock import monotonic
from tests.support.certificates import certify
from tests.support.conditions import scenario_of
from tests.support.exporters import OK, endless, page_after, serving, silent, working
from tests.support.ports import free_port
from tests.support.servers import wait_until

URL = parse_exporter_url("db1")


def at(server, login=""):
    return Exporter(parse_exporter_url(f"http://{login}{server.address}"))


def reason_of(source):
    with pytest.raises(NoReading) as raised:
        source.read()
    return str(raised.value)


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    monkeypatch.setattr(exporter, "PATIENCE_S", 60)


@pytest.mark.parametrize(
    ("typed", "asked"),
    [
        ("db1", [("http", "db1", 9100, "/metrics")]),
        ("HTTPS://DB1/", [("https", "db1", 443, "/metrics")]),
        ("http://[::1]:9/m?collect[]=cpu", [("http", "::1", 9, "/m?collect[]=cpu")]),
        ("[a:1, http://b:2/x]", [("http", "a", 1, "/metrics"), ("http", "b", 2, "/x")]),
        ("http://u:a,b@c/?#@db1:7", [("http", "db1", 7, "/metrics")]),
        ([], []),
    ],
)
def test_urls_as_people_type_them(typed, asked):
    found = map(parse_exporter_url, read_exporter_urls(typed))
    assert [(x.scheme, x.host, x.port, x.path) for x in found] == asked


@pytest.mark.parametrize(
    "typed",
    [
        "file:///metrics",
        "u:s3cr3t@db1",
        "http://db1/metrics?token=s3cr3t",
        "http://db1:0",
        "http://u:s3cr3t@a,http://u:s3cr3t@b",
        ["db1:9100", "http://db1:9100/metrics"],
    ],
)
def test_other_urls_are_refused_without_being_repeated(typed):
    with pytest.raises(Mistake) as raised:
        read_exporter_urls(typed)
    assert "s3cr3t" not in str(raised.value)


def test_a_password_goes_to_the_exporter_and_not_to_the_evidence():
    scenario = scenario_of("target.host_metrics=http://u:s3cr3t%20@x@db1:9100/metrics")
    assert public_form(scenario).target.host_metrics == ("http://u@db1:9100/metrics",)
    assert "s3cr3t" not in repr(scenario)
    with serving(working) as server:
        at(server, "u:s3cr3t%20@x@").read()
    assert server.asked == [("/metrics", f"Basic {b64encode(b'u:s3cr3t @x').decode()}")]


def test_a_command_to_repeat_lacks_the_password_and_says_so():
    option, said = "target.host_metrics=http://u:s3cr3t@db1:9100", []
    env = SimpleNamespace(scenario=scenario_of(option), console=SimpleNamespace(say=said.append))
    words = _options(SimpleNamespace(options=[option]), env, {})
    assert words == ["--set", 'target.host_metrics=["http://u@db1:9100"]']
    assert "leaves out the exporters' passwords" in said[0]


def test_a_password_goes_only_to_a_certificate_that_is_trusted(tmp_path, monkeypatch, request):
    certificate = certify(tmp_path, "exporter", "-addext", "subjectAltName=IP:127.0.0.1")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, tmp_path / "exporter.key")
    request.addfinalizer(exporter._tls_context.cache_clear)
    with serving(working, tls) as server:
        source = Exporter(parse_exporter_url(f"https://u:s3cr3t@{server.address}"))
        assert "SSL_CERT_FILE" in reason_of(source)
        assert not server.asked
        monkeypatch.setenv("SSL_CERT_FILE", certificate)
        exporter._tls_context.cache_clear()
        source.read()
        assert [each.cpu_share for each in source.read().values()] == [pytest.approx(0.2)]


def test_two_pages_give_the_load_between_them():
    load = {"cpu": 0.75, "steal": 0.25, "disk": 0.5, "disk_ms": 8}
    (machine, before), (_, after) = (parse_page(URL, page_after(x, **load), x) for x in (10, 12))
    assert (machine.cores, machine.memory_bytes, machine.cpu_model) == (4, 2**34, "Some <b> CPU")
    found = load_between(before, after)
    assert (found.cpu_share, found.steal_share, found.memory_share) == (0.75, 0.25, 0.75)
    assert (found.disk_busy_share, found.disk_requests_per_s) == (0.5, 500)
    assert (found.disk_latency_ms, found.network_bytes_per_s) == (8, 2e6)
    assert found.non_server_share is None

    _, rebooted = parse_page(URL, page_after(1, **load), 13)
    found = load_between(after, rebooted)
    assert (found.cpu_share, found.disk_busy_share, found.network_bytes_per_s) == (None,) * 3


def test_a_series_that_comes_back_or_barely_moves_gives_no_figure():
    def load(*pages):
        return load_between(*(parse_page(URL, x, at_s)[1] for at_s, x in enumerate(pages)))

    series = '{cpu="0",mode="user"}'
    gap = page_after(1000).replace(f"{series} 200.0", f"{series} NaN")
    assert load(gap, page_after(1001)).cpu_share is None
    barely = page_after(1).replace("} 500\n", "} 1e-320\n")
    assert load(page_after(0), barely).disk_latency_ms is None


@pytest.mark.parametrize(
    ("answer", "said"),
    [
        (endless, "over 8M"),
        (lambda _: [OK, page_after(1, cores=4000).encode()], "over 20,000 figures"),
        (lambda _: [OK, 2 * page_after(1).encode()], "a core more than once"),
        (lambda _: [OK, b"<html>s3cr3t</html>"], "no node_cpu_seconds_total"),
        (lambda _: [OK, b'node_cpu_seconds_total{cpu="0"} NaN\n'], "no node_cpu_seconds_total"),
        (lambda _: [OK, b'node_cpu_seconds_total{cpu="0"} s3cr3t\n'], "not in Prometheus's"),
        (lambda _: [b"HTTP/1.0 200 OK\r\nContent-Length: 99\r\n\r\nnode"], "broke off"),
        (lambda _: [b"HTTP/1.0 401 s3cr3t\r\n\r\n"], "user and password"),
        (lambda _: [b"HTTP/1.0 503 s3cr3t\r\n\r\n"], "answered 503"),
        (lambda _: [b"s3cr3t\r\n"], "not HTTP"),
    ],
)
def test_a_bad_answer_is_named_and_not_quoted(answer, said):
    with serving(answer) as server:
        reason = reason_of(at(server))
    assert said in reason
    assert "s3cr3t" not in reason


def test_an_absent_a_silent_and_a_trickling_exporter_are_given_up(monkeypatch):
    def trickling(server):
        yield OK
        while not server.closing.wait(0.01):
            yield b"#"

    assert "reached" in reason_of(at(SimpleNamespace(address=f"127.0.0.1:{free_port()}")))
    monkeypatch.setattr(exporter, "PATIENCE_S", 0.2)
    for answer in (silent, trickling):
        with serving(answer) as server:
            assert "took over" in reason_of(at(server))


def test_neither_a_redirect_nor_a_proxy_leads_to_another_address(monkeypatch):
    with serving(working) as other:
        monkeypatch.setenv("http_proxy", f"http://{other.address}")
        moved = f"HTTP/1.0 302 Found\r\nLocation: http://{other.address}/metrics\r\n\r\n"
        with serving(lambda _: [moved.encode()]) as server:
            assert "redirect" in reason_of(at(server))
    assert (len(server.asked), other.asked) == (1, [])


def test_polling_goes_on_after_a_bad_answer():
    def flaky(server):
        return working(server) if server.asked[1:] else [b"HTTP/1.0 503 Busy\r\n\r\n"]

    with serving(flaky) as server:
        poller = Poller(at(server), SimpleNamespace(number=3, duration_s=600, seconds=600), 1)
        poller.start(monotonic())
        wait_until(lambda: poller.seen)
        poller.stop()
    second = poller.seen[0].second
    assert (second.window, second.address, second.cpu_share) == (3, server.address, 0.2)
    assert "503" in poller.problem.reason
