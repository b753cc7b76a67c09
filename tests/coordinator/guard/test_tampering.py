"""Each forgery is tried as it is, where the chain objects, and with every hash put right."""

import os
import random

import pytest

from coordinator.guard.reading import root as root_module
from tests.coordinator.guard.evidence import (
    INTERVALS,
    JOURNAL,
    OBJECTS,
    PLAN,
    RECEIPT,
    failed,
    objections,
)

PREPARE, OTHER = "prepare.json", "f" * 64


def more(value):
    return type(value)(int(value) + 1)


def edit(name, path, value):
    return lambda evidence: evidence.set(name, path, value)


def relabel_size(evidence, size=50 * 2**30):
    for name in ("manifest.json", PREPARE, PLAN, RECEIPT):
        evidence.set(name, "world/size", size)
    for path in ("size", "scenario/size", "bound/size"):
        evidence.set("manifest.json", path, size)
    evidence.set(PLAN, "scenario/size", size)


def shorten_the_window(evidence):
    """The same work in less time, with every rate in the receipt worked out anew."""
    evidence.set(PLAN, "scenario/pressure/duration", 1.25)
    with evidence.editing(RECEIPT) as receipt:
        speed = receipt["throughput"]
        speed["elapsed_seconds"] = 1.25
        for key in ("statement_qps", "transactions_per_second", "trade_results_per_second"):
            speed[key] *= 2 / 1.25


def inflate_everywhere(evidence, extra=10**6):
    evidence.set(INTERVALS, "0/statements", lambda old: int(old) + extra)
    with evidence.editing(RECEIPT) as receipt:
        receipt["throughput"]["executed_statement_count"] += extra
        receipt["throughput"]["statement_qps"] += extra / 2
        receipt["all_transactions"]["statements"] += extra
        receipt["transactions"]["trade_status"]["statements"] += extra


def flatten_the_latency(evidence):
    evidence.set(RECEIPT, "all_transactions/latency_ms", lambda old: dict.fromkeys(old, 0.01))


def claim_a_restore(evidence):
    evidence.set(PLAN, "scenario/pressure/restore", True)
    evidence.set(RECEIPT, "restored", True)


def place_of(journal, **fields):
    return next(n for n, entry in enumerate(journal) if fields.items() <= entry.items())


def overlap_leases(evidence):
    with evidence.editing(JOURNAL) as journal:
        second = journal[place_of(journal, event="lease_granted", kind="ce_tokens") + 1]["epoch"]
        for entry in journal:
            if entry.get("epoch") == second:
                entry.update(start=entry["start"] - 10, stop=entry["stop"] - 10)


def clean_up_early(evidence):
    with evidence.editing(JOURNAL) as journal:
        last_step = journal.pop(place_of(journal, event="lease_finished", kind="dm_step", start=11))
        journal.insert(place_of(journal, kind="trade_cleanup") + 1, last_step)


def hide_an_outage(evidence):
    with evidence.editing(JOURNAL) as journal:
        outage = {"at_s": 1.0, "event": "outage_began", "endpoint": "db:4000", "reason": "Gone."}
        journal.insert(place_of(journal, phase="drain"), outage)


def hide_a_lost_worker(evidence):
    """The accounts own up to what was written off, and lost_workers does not."""
    with evidence.editing(JOURNAL) as journal:
        lease = journal[place_of(journal, event="lease_finished", kind="trade_ids")]
        lease["event"], used = "lease_written_off", lease.pop("used")
    with evidence.editing(RECEIPT) as receipt:
        account, size = receipt["leases"]["kinds"]["trade_ids"], lease["stop"] - lease["start"]
        account["used"] -= used
        account["returned"] -= size - used
        account["written_off"] += size


def in_journal(fields, **changes):
    def change(evidence):
        with evidence.editing(JOURNAL) as journal:
            entry = journal[place_of(journal, **fields)]
            entry |= changes
            if not changes:
                journal.remove(entry)

    return change


FORGERIES = {
    "edited rate": (edit(RECEIPT, "throughput/statement_qps", more), "throughput", "statement_qps"),
    "edited result rate": (
        edit(RECEIPT, "throughput/trade_results_per_second", more), "throughput", "trade_results"
    ),
    "edited interval": (
        edit(INTERVALS, "0/statements", more), "throughput", "executed_statement_count"
    ),
    "dropped second": (edit(INTERVALS, "1", ...), "throughput", "2 seconds once"),
    "shorter window": (shorten_the_window, "throughput", "elapsed_seconds"),
    "rate edited everywhere": (inflate_everywhere, "throughput", "the whole run only"),
    "better latency": (
        flatten_the_latency, "throughput", "p99 latency"
    ),
    "hidden blocked": (edit(RECEIPT, "outcomes/blocked", 1), "throughput", "blocked"),
    "relabelled size": (relabel_size, "world", "world.load_units"),
    "slightly larger size": (
        lambda evidence: relabel_size(evidence, 11 * 2**20), "world", "is given as"
    ),
    "size in one place": (edit("manifest.json", "size", 50 * 2**30), "world", "world.size"),
    "other seed": (edit("manifest.json", "seed", 2), "world", "world.seed"),
    "other layout": (edit(PREPARE, "layout_version", 2), "world", "layout_version"),
    "removed table": (edit(PREPARE, "tables/watch_item", ...), "tables", "lacks table watch_item"),
    "more rows": (edit(PREPARE, "tables/holding/rows", more), "tables", "digest of holding"),
    "other digest in the server": (
        edit(PREPARE, "tables/trade/target/digest", OTHER), "tables", "not the generator's"
    ),
    "short import": (edit(PREPARE, "tables/trade/import/rows", 1), "tables", "its import"),
    "more bytes": (edit(PREPARE, "tables/trade/bytes", more), "objects", "tables.trade.bytes"),
    "larger source": (edit(PREPARE, "source/bytes", more), "objects", "source.bytes"),
    "source relabelled as S3": (
        edit(PREPARE, "source/uri", "s3://b/x"), "objects", "is not in s3://"
    ),
    "lost object": (edit(OBJECTS, "1", ...), "objects", "has no receipt"),
    "other object": (edit(OBJECTS, "1/sha256", OTHER), "objects", "differ on"),
    "unread objects": (edit(PREPARE, "source/verified", False), "objects", "not read back"),
    "lost index": (edit(PREPARE, "indexes/0", ...), "load_audit", "late indexes"),
    "failed load audit": (edit(PREPARE, "audit/3/passed", False), "load_audit", "failed"),
    "missing receipt": (
        lambda evidence: evidence.remove(RECEIPT), "receipts", "receipt.json is missing"
    ),
    "missing prepare": (
        lambda evidence: evidence.remove(PREPARE), "receipts", "prepare.json is missing"
    ),
    "missing manifest": (
        lambda evidence: evidence.remove("manifest.json"), "receipts", "manifest.json is missing"
    ),
    "missing intervals": (
        lambda evidence: evidence.remove(INTERVALS), "receipt", "intervals.csv is missing"
    ),
    "another attempt's receipt": (
        edit(RECEIPT, "attempt_id", "other"), "receipts", "belongs to attempt other"
    ),
    "another attempt's journal": (
        edit(JOURNAL, "0/attempt_id", "other"), "receipt", "belongs to attempt other"
    ),
    "another run's receipt": (edit(RECEIPT, "run", "0002"), "receipt", "number"),
    "pass with failures": (
        edit(RECEIPT, "failures", ["No."]), "receipts", "status pass and 1 failures"
    ),
    "other profile": (
        edit(PLAN, "scenario/pressure/workload_profile", "hot-symbol"),
        "receipt", "workload_profile"
    ),
    "lowered minimum": (
        edit(PLAN, "scenario/pressure/min_statement_qps", 10**9), "verdict", "required_min_qps"
    ),
    "overlapping leases": (overlap_leases, "leases", "overlaps"),
    "lease never ended": (
        in_journal({"event": "lease_finished", "kind": "ce_tokens"}), "leases", "never ended"
    ),
    "tokens unaccounted": (
        in_journal({"event": "lease_finished", "kind": "ce_tokens"}, used=1),
        "leases", "account of ce_tokens"
    ),
    "hidden outage": (hide_an_outage, "leases", "number of outages"),
    "hidden loss": (hide_a_lost_worker, "leases", "lost_workers lacks w"),
    "journal cut short": (in_journal({"event": "window_closed"}), "leases", "ends before"),
    "longer window": (
        in_journal({"event": "window_opened"}, duration_s=180), "leases", "pressure lasted"
    ),
    "cleanup before the rotation ends": (
        clean_up_early, "causality", "before the DM rotation ended"
    ),
    "history out of order": (
        edit(RECEIPT, "temporal_closeout/history/out_of_order", 1),
        "causality", "1 are out of order"
    ),
    "skewed mix": (edit(INTERVALS, "0/trade_status", 10**5), "mix", "The mix is off"),
    "failed audit": (edit(RECEIPT, "audit/0/passed", False), "audit", "failed"),
    "no audit": (edit(RECEIPT, "audit", []), "audit", "no audit check"),
    "many errors": (edit(RECEIPT, "outcomes/errors", 500), "audit", "ended in error"),
    "claimed restore": (edit(RECEIPT, "restored", True), "receipt", "restored is given as True"),
    "claimed and planned restore": (claim_a_restore, "start", "no restore"),
}  # fmt: skip


OF_THE_RULES = [
    name
    for name, (_, check, _) in FORGERIES.items()
    if check in ("causality", "mix", "audit", "verdict")
]


def assert_rejected(evidence, name):
    forge, check, said = FORGERIES[name]
    forge(evidence)
    naive = evidence.judge()
    assert not naive.valid
    assert "chain" in failed(naive)
    resealed = evidence.reseal().judge()
    assert not resealed.valid
    assert said in objections(resealed)[check]


@pytest.mark.parametrize("name", FORGERIES)
def test_a_forgery_is_rejected_even_with_its_hashes_resealed(present, name):
    assert_rejected(present, name)


@pytest.mark.parametrize("name", [name for name in FORGERIES if name not in OF_THE_RULES])
def test_hashes_counts_rates_and_leases_are_held_in_an_earlier_releases_evidence(kept, name):
    assert_rejected(kept, name)


def test_resealing_alone_spoils_nothing_but_moves_the_end_of_the_chain(kept):
    before, after = kept.judge(), kept.reseal().judge()
    assert after.valid
    assert after.chain_ends != before.chain_ends


@pytest.mark.parametrize("path", ["previous", "files"])
def test_a_receipt_cannot_leave_the_chain(kept, path):
    kept.remove("cleanup.json")
    kept.set(RECEIPT, path, {})
    assert "does not hold the hash of" in failed(kept.judge())["chain"]


@pytest.mark.parametrize(
    ("name", "path", "check"),
    [
        (PREPARE, "audit/0", "load_audit"),
        (RECEIPT, "audit/0", "audit"),
        (RECEIPT, "query_evidence/trade_cleanup.f1.submitted", "throughput"),
    ],
)
def test_names_are_held_only_to_the_build_that_wrote_them(
    synthetic, monkeypatch, name, path, check
):
    synthetic.fixed(seconds=2).set(name, path, ...)
    assert check in objections(synthetic.reseal().judge())
    monkeypatch.setattr(root_module, "build_id", lambda: "a later build")
    assert synthetic.judge().valid


FILES = ["manifest.json", PREPARE, OBJECTS, PLAN, RECEIPT, JOURNAL, INTERVALS, "cleanup.json"]


@pytest.mark.parametrize("name", FILES)
def test_a_damaged_file_is_a_sentence(kept, name):
    path = kept.root / name
    intact = path.read_bytes()
    for content in (b"", intact[: len(intact) // 2], b"\xff\0" * 9 + b"\n", b"[[1]]\n"):
        path.write_bytes(content)
        assert any(name in detail for detail in failed(kept.judge()).values())
    path.unlink()
    os.mkfifo(path)
    assert f"{name} is not a file." in failed(kept.judge()).values()


def test_a_later_format_asks_for_an_upgrade(kept):
    kept.set(RECEIPT, "format_version", 2)
    assert "Upgrade tipoc" in failed(kept.judge())["receipts"]


def test_nothing_outside_the_root_is_read(kept):
    (kept.root.parent / "beside").write_text("")
    kept.set("cleanup.json", "files", {"../beside": OTHER})
    assert failed(kept.judge()) == {"chain": "../beside leads out of the attempt root."}


def paths_in(value, way=()):
    items = value.items() if isinstance(value, dict) else enumerate(value)
    for key, inner in list(items)[: 2 if len(value) > 30 and way else None]:
        yield "/".join(map(str, (*way, key)))
        if isinstance(inner, dict | list) and len(way) < 2:
            yield from paths_in(inner, (*way, key))


@pytest.mark.parametrize("name", FILES)
def test_no_value_of_the_wrong_type_crashes_the_guard(present, name):
    """The chain is resealed, so that only the value itself can give the file away."""
    draw, intact = random.Random(name), present.read(name)
    paths = [path for path in paths_in(intact) if name != INTERVALS or "/" in path]
    paths = [path for path in paths if path.split("/")[0] not in ("previous", "files")]
    for path in draw.sample(paths, 6):
        for value in ([[{"x": []}]], draw.choice([None, "x", -1, 1e308, [], {"x": []}, True])):
            present.write(name, intact)
            present.set(name, path, value)
            judgement = present.reseal().judge()
            assert all(each.detail for each in judgement.checks)
            if value == [[{"x": []}]]:  # The others may be of the right type, and this never is.
                assert not judgement.valid, path
                assert failed(judgement).keys() - {"chain"}, path


def test_a_mistyped_value_is_named(kept):
    kept.set(RECEIPT, "throughput/statement_qps", "fast")
    said = failed(kept.reseal().judge())["receipts"]
    assert said.startswith(f"{RECEIPT} does not fit the schema: ")
    assert "throughput.statement_qps" in said


@pytest.mark.parametrize(("p95", "p999", "valid"), [(0, 0, True), (-1, 0, False), (0, 1, False)])
def test_p95_and_p999_must_lie_between_their_neighbours(kept, p95, p999, valid):
    with kept.editing(RECEIPT) as receipt:
        latency = receipt["all_transactions"]["latency_ms"]
        latency.update(p95=latency["p90"] + p95, p999=latency["max"] + p999)
    assert kept.reseal().judge().valid == valid
