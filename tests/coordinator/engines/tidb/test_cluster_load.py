"""The stand-in's rows have the names that TiKV's and TiDB's source give them."""

from contextlib import closing

import pytest

from coordinator.engines.tidb.reader import PROCESS
from coordinator.targets.host_source import NoReading


def source_of(bench):
    [(endpoint, reader)] = bench.target.engine.readers(list).items()
    return closing(reader.host_source(endpoint))


def test_nodes_on_one_machine_give_one_load(standin, bench_on):
    with source_of(bench_on(standin)) as source:
        [(machine, load)] = source.read().items()
    assert (machine.address, machine.memory_bytes) == ("127.0.0.1", 32 * 2**30)
    assert (load.cpu_share, load.disk_busy_share) == pytest.approx((0.35, 0.2))


def test_a_refusal_names_the_grant_and_is_final(standin, bench_on):
    with source_of(bench_on(standin).as_user("ALL")) as source, pytest.raises(NoReading) as raised:
        source.read()
    assert (raised.value.grant, raised.value.is_final) == (PROCESS, True)
