"""A machine's load, from its Prometheus node_exporter."""

import math
import re
import ssl
import threading
from base64 import b64encode
from collections import Counter, defaultdict
from contextlib import closing
from functools import cache
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException, HTTPSConnection

from prometheus_client.parser import text_string_to_metric_families
from prometheus_client.samples import Sample

from coordinator.evidence.hosts import HostLoad
from coordinator.observe.hosts.counters import Counters, Disk, load_between
from coordinator.scenario.exporter_urls import ExporterUrl
from coordinator.targets.host_source import HostSource, Machine, NoReading
from shared.base.clock import monotonic
from shared.base.phrases import format_size
from shared.base.redaction import redact

PATIENCE_S = 5
MOST_BYTES = 8 * 2**20
MOST_SAMPLES = 20_000  # Of those that are read. A machine has eight for each core.
_LONGEST_MODEL = 80
_CPU, _BUSY = "node_cpu_seconds_total", "node_disk_io_time_seconds_total"
_REQUESTS = ("node_disk_reads_completed_total", "node_disk_writes_completed_total")
_WAITS = ("node_disk_read_time_seconds_total", "node_disk_write_time_seconds_total")
_NETWORK = ("node_network_receive_bytes_total", "node_network_transmit_bytes_total")
_MEMORY, _AVAILABLE = "node_memory_MemTotal_bytes", "node_memory_MemAvailable_bytes"
_MODEL, _NAME = "node_cpu_info", "node_uname_info"
_NAMES = (_CPU, _BUSY, *_REQUESTS, *_WAITS, *_NETWORK, _MEMORY, _AVAILABLE, _MODEL, _NAME)
# The parser is slow, and most of a page is of no use here.
_WANTED = re.compile(rf"\n((?:{'|'.join(_NAMES)})[{{ ][^\r\n]{{1,1000}})(?=\r?\n)")
# Threads that compute at once would crowd the coordinator's own out of the interpreter.
_ONE_AT_A_TIME = threading.Lock()


class Exporter(HostSource):
    name = "node_exporter"

    def __init__(self, url: ExporterUrl) -> None:
        self.what = f"the exporter at {url.address}"
        self._url = url
        self._before: Counters | None = None

    def read(self) -> dict[Machine, HostLoad]:
        page, at_s = self._page(), monotonic()
        with _ONE_AT_A_TIME:
            machine, after = parse_page(self._url, page, at_s)
        before, self._before = self._before, after
        return {machine: load_between(before, after)} if before else {}

    def _page(self) -> str:
        """http.client follows no redirect and uses no proxy, so only this address is asked."""
        url, deadline_s, page = self._url, monotonic() + PATIENCE_S, bytearray()
        login = b64encode(f"{url.user}:{url.password}".encode()).decode()
        headers = {"Authorization": f"Basic {login}"} if url.user else {}
        try:
            with closing(_connection(url)) as connection:
                connection.request("GET", url.path, headers=headers)
                with connection.getresponse() as response:
                    _require_ok(response.status)
                    while chunk := response.read1(2**16):
                        page += chunk
                        if len(page) > MOST_BYTES:
                            raise _oversized(f"Its page is over {format_size(MOST_BYTES)}")
                        if monotonic() > deadline_s:
                            raise TimeoutError
                    if response.length:
                        raise NoReading("Its page broke off.")
        except TimeoutError:
            raise NoReading(f"It took over {PATIENCE_S} s to answer.") from None
        except ssl.SSLCertVerificationError as error:
            raise NoReading(
                f"Its certificate was refused: {error.verify_message.rstrip('.')}. Name the host "
                "as the certificate does, and put a private authority's file in SSL_CERT_FILE.",
                is_final=True,
            ) from None
        except OSError as error:
            raise NoReading(f"It could not be reached: {error.strerror or 'no answer'}.") from None
        except HTTPException:  # Its text would quote the answer.
            raise NoReading("Its answer is not HTTP. Check the URL's scheme and port.") from None
        return page.decode(errors="replace")


def _connection(url: ExporterUrl) -> HTTPConnection:
    if url.scheme == "http":
        return HTTPConnection(url.host, url.port, timeout=PATIENCE_S)
    with _ONE_AT_A_TIME:
        context = _tls_context()
    return HTTPSConnection(url.host, url.port, timeout=PATIENCE_S, context=context)


@cache
def _tls_context() -> ssl.SSLContext:
    """Loading the system's authorities costs more than a reading does."""
    return ssl.create_default_context()


def _require_ok(status: int) -> None:
    if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
        raise NoReading(
            f"It answered {status}. Put its user and password in the URL. tipoc stores no "
            "password, so run needs the scenario file or --set again.",
            is_final=True,
        )
    if HTTPStatus.MULTIPLE_CHOICES <= status < HTTPStatus.BAD_REQUEST:
        text = "It answered with a redirect, which tipoc does not follow. Give the final URL."
        raise NoReading(text, is_final=True)
    if status != HTTPStatus.OK:
        raise NoReading(f"It answered {status}.")


def _oversized(fact: str) -> NoReading:
    cure = "End the URL with ?collect[]=cpu&collect[]=diskstats&collect[]=meminfo&collect[]=netdev"
    return NoReading(f"{fact}. {cure}", is_final=True)


def parse_page(url: ExporterUrl, page: str, at_s: float) -> tuple[Machine, Counters]:
    samples = _samples(page)

    def added(label: str, *names: str) -> dict[str, float]:
        totals: Counter[str] = Counter()
        for name in names:
            for each in samples[name]:
                totals.update({each.labels.get(label, ""): each.value})
        return dict(totals)

    def text(name: str, label: str) -> str | None:
        found = next((each.labels.get(label) for each in samples[name]), None)
        return " ".join(redact(found).split())[:_LONGEST_MODEL] if found else None

    if not samples[_CPU]:
        raise NoReading(f"Its page has no {_CPU}. Give the URL of a node_exporter's metrics.")
    cpu_series = {(each.labels.get("cpu"), each.labels.get("mode")) for each in samples[_CPU]}
    if len(cpu_series) < len(samples[_CPU]):
        raise NoReading("Its page has a core more than once. Give each machine's own exporter.")
    busy, requests, waits = (added("device", *names) for names in ([_BUSY], _REQUESTS, _WAITS))
    memory, available = (added("", name).get("") for name in (_MEMORY, _AVAILABLE))
    machine = Machine(
        url.address,
        url.host,
        hostname=text(_NAME, "nodename"),
        cores=len(added("cpu", _CPU)),
        memory_bytes=int(memory) if memory else None,
        cpu_model=text(_MODEL, "model_name"),
    )
    return machine, Counters(
        at_s=at_s,
        cpu_s=added("mode", _CPU),
        cpu_series=len(cpu_series),
        disks={x: Disk(busy.get(x), requests.get(x, 0), waits.get(x, 0)) for x in busy | requests},
        network_bytes=added("device", *_NETWORK),
        memory_share=max(0, 1 - available / memory) if memory and available is not None else None,
    )


def _samples(page: str) -> dict[str, list[Sample]]:
    lines = _WANTED.findall(f"\n{page}\n")
    if len(lines) > MOST_SAMPLES:
        raise _oversized(f"Its page has over {MOST_SAMPLES:,} figures of cores and devices")
    samples = defaultdict(list)
    try:
        for family in text_string_to_metric_families("\n".join(lines) + "\n"):
            for each in family.samples:
                if 0 <= each.value < math.ldexp(1, 63):
                    samples[each.name].append(each)
    except (ValueError, IndexError):  # Its text would quote the page.
        raise NoReading("Its page is not in Prometheus's text format.") from None
    return samples
