import hashlib
import itertools
import random
import threading
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import pytest
from attrs import evolve
from hypothesis import given
from hypothesis import strategies as st

from shared.object_store import StoreError, open_store
from shared.object_store.multipart import MIN_PART_BYTES, PARTS_IN_FLIGHT, part_bytes_for
from tests.shared.object_store.support import put
from tests.support.s3 import FlakyProxy
from tests.support.servers import free_port

DATA = random.Random(2).randbytes(2 * MIN_PART_BYTES + 17)


def store_behind(proxy, server):
    spec = server.spec(f"s3://{server.new_bucket()}/p")
    return open_store(evolve(spec, endpoint=proxy.endpoint))


def test_each_part_has_a_receipt_with_a_rolling_checksum(s3_server):
    store = open_store(s3_server.spec(f"s3://{s3_server.new_bucket()}"))
    ends = [MIN_PART_BYTES, 2 * MIN_PART_BYTES, len(DATA)]
    expected = [
        (n, b - a, hashlib.md5(DATA[a:b]).hexdigest(), hashlib.sha256(DATA[:b]).hexdigest())
        for n, (a, b) in enumerate(itertools.pairwise([0, *ends]), 1)
    ]
    parts = put(store, "a.csv", DATA).parts
    assert [(p.number, p.bytes, p.md5, p.rolling_sha256) for p in parts] == expected


@given(st.integers(1, 5 * 2**40))
def test_any_object_fits_the_limits_of_s3(size):
    part_bytes = part_bytes_for(size)
    assert 5 * 2**20 <= part_bytes <= 5 * 2**30
    assert size * 1.05 / part_bytes <= 10_000


def test_writing_goes_on_while_a_part_uploads(moto_s3):
    arrived, release = threading.Event(), threading.Event()

    def hold_parts(method, *_):
        if method == "PUT":
            arrived.set()
            release.wait(60)

    with FlakyProxy(moto_s3, hold_parts) as proxy:
        writer = store_behind(proxy, moto_s3).create("a.csv", len(DATA))
        writer.write(DATA)
        assert arrived.wait(60)
        assert proxy.played.total() == 1  # Only the upload's creation has been answered.
        release.set()
        assert writer.finish().bytes == len(DATA)


@pytest.mark.full
def test_seven_open_objects_of_1g_hold_a_bounded_number_of_parts(minio):
    store = open_store(minio.spec(f"s3://{minio.new_bucket()}"))
    writers = [store.create(f"t{n}/a.csv", 2**30) for n in range(7)]
    block = bytes(2**20)
    tracemalloc.start()
    try:
        for _, writer in itertools.product(range(60), writers):
            writer.write(block)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
        for writer in writers:
            writer.abort()
    assert peak < (len(writers) + PARTS_IN_FLIGHT + 4) * part_bytes_for(2**30) < 150 * 2**20
    assert store.unfinished_uploads() == 0


@pytest.mark.parametrize("fault", ["503", "drop", "lose reply", "cut body"])
def test_every_request_may_fail_once(s3_server, no_backoff, fault):
    seen = set()

    def first_time(method, path, _headers):
        fresh = (method, path) not in seen
        seen.add((method, path))
        return fault if fresh else None

    with FlakyProxy(s3_server, first_time) as proxy:
        store = store_behind(proxy, s3_server)
        receipt = put(store, "a.csv", DATA)
        assert receipt.sha256 == hashlib.sha256(DATA).hexdigest()
        assert b"".join(store.read("a.csv")) == DATA
        assert store.delete().objects == 1
        assert proxy.played[fault] >= 7
    assert s3_server.keys(store.spec.bucket) == s3_server.open_uploads(store.spec.bucket) == []


def test_a_store_that_refuses_the_newer_checksum_headers_works(moto_s3):
    def refuse(_method, _path, headers):
        return "400" if any("checksum" in name.lower() for name in headers) else None

    with FlakyProxy(moto_s3, refuse) as proxy:
        store = store_behind(proxy, moto_s3)
        put(store, "a.csv", b"1\n")
        assert b"".join(store.read("a.csv")) == b"1\n"
        assert proxy.played["400"] == 0
        store.delete()
    assert moto_s3.keys(store.spec.bucket) == []


def test_a_part_that_never_arrives_fails_the_object(moto_s3, no_backoff):
    with FlakyProxy(moto_s3, lambda _, path, __: "503" if "Number=2" in path else None) as proxy:
        store = store_behind(proxy, moto_s3)
        writer = store.create("a.csv", len(DATA))
        writer.write(DATA)
        with pytest.raises(StoreError, match="could not upload part 2"):
            writer.finish()
        writer.abort()
        assert (list(store.list()), store.unfinished_uploads()) == ([], 0)


def test_an_unreachable_store_is_blamed_on_our_side(moto_s3, no_backoff):
    spec = evolve(moto_s3.spec("s3://bucket/p"), endpoint=f"http://127.0.0.1:{free_port()}")
    with pytest.raises(StoreError, match=r"tipoc itself, not the database server.*\.endpoint"):
        list(open_store(spec).list())


@pytest.mark.full
def test_wrong_keys_name_the_cure_and_not_the_secret(minio):
    spec = evolve(minio.spec(f"s3://{minio.new_bucket()}"), secret_key="wr/ong+secret=")
    with pytest.raises(StoreError, match="Check AWS_ACCESS_KEY_ID") as raised:
        list(open_store(spec).list())
    assert "wr/ong" not in f"{raised.value} {spec!r}"


@pytest.mark.full
def test_eight_readers_outlast_a_store_that_is_down_for_20_seconds(moto_s3):
    back_s = 0

    def down(*_):
        return "503" if time.monotonic() < back_s else None

    with FlakyProxy(moto_s3, down) as proxy, ThreadPoolExecutor(8) as pool:
        store = store_behind(proxy, moto_s3)
        put(store, "object", b"its bytes")
        back_s = time.monotonic() + 20
        read = list(pool.map(lambda _: b"".join(store.read("object")), range(8)))
    assert read == [b"its bytes"] * 8
    assert time.monotonic() > back_s
