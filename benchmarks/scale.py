"""Generation alone, by real workers, to a store that discards. Nothing is imported."""

from benchmarks.report import MB, print_table
from benchmarks.s3_sink import S3Sink
from benchmarks.watching import MemoryWatch
from shared.base.errors import Failure


def measure(lab):
    lab.compile_once()
    memory = MemoryWatch()
    with S3Sink() as sink:
        store = "object_store.uri=s3://sink/bench", f"object_store.endpoint={sink.endpoint}"
        product = lab.new_product(*store, env=sink.env)
        source, used_s = product.generate(memory)
    lab.discard(product)
    received = sum(sink.sizes.values()), len(sink.sizes)
    if received != (source["bytes"], source["object_count"]):
        raise Failure(f"The store got {received} bytes and objects, which is not the receipt's.")
    print(f"Generation only, of {lab.options.size}. The store shares the workers' cores.")
    size, seconds = source["bytes"] / MB, source["generation_seconds"]
    print_table(
        ("bytes", "objects", "seconds", "CPU seconds", "MB/s", "MB/CPU-s"),
        [(source["bytes"], source["object_count"], seconds, used_s, size / seconds, size / used_s)],
    )
    print_table(("process", "peak MB"), [(role, peak / MB) for role, peak in memory.peaks.items()])
