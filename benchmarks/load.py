"""From an empty database to indexed tables, against EGenLoader and its scripts."""

from functools import partial

from benchmarks.report import MB, Row, column, interleave, spread
from benchmarks.tpce_mysql import FOREIGN_KEYS
from shared.db.connections import connect
from shared.db.queries import query

VERIFICATION = ("verify_source", "verify_tables")
AFTER_INDEXES = ("analyze", "audit", "baseline")
METHOD = """\
tipoc's time is that of the commands init and prepare, less the steps that the peer lacks:
verification (objects, digests), ANALYZE, audit and baseline. The worlds differ in bytes, so rates
are compared. The peer's scripts run as they are, on one connection; tipoc loads on several.
One of them adds foreign keys, unchecked, and the indexes that they need. tipoc has no foreign keys,
so one row leaves that script out, though the peer's driver needs some of those indexes."""


def measure(lab):
    lab.compile_once()
    print(METHOD)
    sides = {"tipoc": partial(_tipoc, lab)}
    if lab.peer:
        sides["tpce-mysql"] = partial(_peer, lab.peer)
    results = interleave(lab.options.pairs, sides)
    ours, theirs = partial(column, results["tipoc"]), partial(column, results.get("tpce-mysql"))
    print(f"Verification: {spread(ours('verification s'))} s,", end=" ")
    print(f"which is {spread(ours('verification %'))}% of prepare.", end=" ")
    print(f"The audit takes {spread(ours('audit %'))}% more.")
    peer = "tpce-mysql"
    return [
        Row("to indexed tables, MB a second", ours("MB/s"), peer, theirs("MB/s"), at_least=1.2),
        Row("the same, the peer without foreign keys", ours("MB/s"), peer, theirs("MB/s, no keys")),
        Row("the same, all of init and prepare", ours("MB/s, all"), peer, theirs("MB/s")),
    ]


def _tipoc(lab):
    product = lab.load_afresh()
    steps = product.prepare_receipt["step_seconds"]
    size, all_s = product.prepare_receipt["source"]["bytes"] / MB, sum(product.seconds.values())
    verification_s = sum(steps[name] for name in VERIFICATION)
    indexed_s = all_s - verification_s - sum(steps[name] for name in AFTER_INDEXES)
    return {
        "MB": size,
        "secondary indexes": _secondary_indexes(product.endpoint),
        "to indexed s": indexed_s,
        "MB/s": size / indexed_s,
        "MB/s, all": size / all_s,
        "verification s": verification_s,
        "verification %": 100 * verification_s / product.seconds["prepare"],
        "audit %": 100 * steps["audit"] / product.seconds["prepare"],
        "init": product.seconds["init"],
        **steps,
    }


def _peer(peer):
    size, steps = peer.load()
    size, all_s = size / MB, sum(steps.values())
    return {
        "MB": size,
        "trade days": peer.days,
        "secondary indexes": _secondary_indexes(peer.endpoint),
        "to indexed s": all_s,
        "MB/s": size / all_s,
        "MB/s, no keys": size / (all_s - steps[FOREIGN_KEYS]),
        **steps,
    }


def _secondary_indexes(endpoint):
    with connect(endpoint) as connection:
        [(count,)] = query(
            connection,
            "SELECT COUNT(DISTINCT table_name, index_name) FROM information_schema.statistics "
            "WHERE table_schema = DATABASE() AND index_name <> 'PRIMARY'",
        )
    return count
