"""What holds for every kind of store."""

import hashlib
import random
import subprocess
import sys

import pytest

from shared.object_store import StoreError, open_store
from tests.shared.object_store.support import put


def test_an_object_appears_only_when_finished_and_matches_its_receipt(place):
    store, data = open_store(place), random.Random(1).randbytes(11 * 2**20)
    writer = store.create("trade/0-0.csv", len(data))
    buffer = bytearray(700_000)
    for start in range(0, len(data), len(buffer)):
        piece = data[start : start + len(buffer)]
        buffer[: len(piece)] = piece
        writer.write(memoryview(buffer)[: len(piece)])
    assert (list(store.list()), store.unfinished_uploads()) == ([], 1)

    receipt = writer.finish()
    writer.abort()

    assert (list(store.list()), store.unfinished_uploads()) == ([("trade/0-0.csv", len(data))], 0)
    assert b"".join(store.read("trade/0-0.csv")) == data
    assert (receipt.bytes, receipt.sha256) == (len(data), hashlib.sha256(data).hexdigest())
    assert receipt.uri.startswith("s3://" if place.is_s3 else "file://")


def test_abort_ends_only_its_own_upload_and_sweep_ends_the_rest(place):
    store = open_store(place)
    mine, _theirs = store.create("trade/a.csv", 1), store.create("trade/a.csv", 1)
    mine.write(b"x")
    mine.abort()
    assert store.sweep() == 1
    assert (list(store.list()), store.unfinished_uploads()) == ([], 0)


def test_a_late_duplicate_is_harmless(place):
    store = open_store(place)
    late = store.create("trade/a.csv", 4)
    late.write(b"1,2\n")
    first = put(store, "trade/a.csv", b"1,2\n")
    assert late.finish().sha256 == first.sha256
    assert list(store.list()) == [("trade/a.csv", 4)]


def test_deleting_spares_a_neighbour_whose_name_starts_the_same(place):
    ours, neighbour = open_store(place.child("trade")), open_store(place.child("trade_history"))
    drafts = [store.create("open.csv", 1) for store in (ours, neighbour)]
    for store in (ours, neighbour):
        put(store, "a.csv", b"1\n")

    assert (ours.delete().objects, ours.delete().objects) == (1, 0)

    assert (list(ours.list()), ours.unfinished_uploads()) == ([], 0)
    assert (list(neighbour.list()), neighbour.unfinished_uploads()) == ([("a.csv", 2)], 1)
    for draft in drafts:
        draft.abort()


def test_a_missing_object_is_named(place):
    with pytest.raises(StoreError, match=r"could not read .*trade/none\.csv"):
        list(open_store(place).read("trade/none.csv"))


def test_a_folder_store_does_not_import_boto3(tmp_path):
    program = (
        "import sys; from shared.object_store import *;"
        "open_store(with_keys(StoreSpec(sys.argv[1]))).create('a', 1).finish();"
        "sys.exit('botocore' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program, tmp_path]).returncode == 0
