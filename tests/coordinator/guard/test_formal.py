import re

import pytest

from shared.db.digest import Digest
from tests.coordinator.guard.evidence import (
    OBJECTS,
    RECEIPT,
    assert_valid,
    failed,
    unmet,
    with_failure,
)
from tests.coordinator.guard.synthetic import Synthetic

PREPARE = "prepare.json"


def test_synthetic_evidence_is_formal(synthetic):
    judgement = assert_valid(synthetic.fixed(qps=10_000).root)
    assert (judgement.formal, judgement.build_matches, unmet(judgement)) == (
        True,
        True,
        set(),
    )
    assert judgement.formal_run == "runs/0001"
    assert sum(each.kind == "formal" for each in judgement.checks) == 9


def assert_unmet(evidence, points, said):
    judgement = evidence.reseal().judge()
    assert (judgement.formal, unmet(judgement)) == (False, points)
    assert said in next(iter(failed(judgement, "formal").values()))


def test_point_1_needs_50g(tmp_path):
    assert_unmet(Synthetic(tmp_path / "a", 49 * 2**30).fixed(), {1}, "49G, under 50G")


def test_point_1_needs_a_cleanup_that_passed_after_the_run(synthetic):
    synthetic.fixed().set("cleanup.json", "previous", lambda old: dict(list(old.items())[:2]))
    assert "cleanup has not run since runs/0001" in failed(synthetic.judge(), "formal").popitem()[1]
    with synthetic.editing("cleanup.json") as cleanup:
        cleanup.update(with_failure("The store refused."))
    assert_unmet(synthetic, {1}, "cleanup did not pass")
    synthetic.remove("cleanup.json")
    assert_unmet(synthetic, {1}, "cleanup has not run")


@pytest.mark.parametrize(
    ("name", "path", "value", "points", "said"),
    [
        (PREPARE, "source/publication", "local_rename", {2}, "by local_rename"),
        (OBJECTS, "3/parts", [], {2}, "no receipts of an upload"),
        (PREPARE, "import/executor", "mysql_load_data", {3}, "by mysql_load_data"),
        (PREPARE, "import/global_sort", False, {3}, "sorted locally"),
        (PREPARE, "tables/trade/import/global_sort_uri", None, {3}, "without Global Sort"),
        (PREPARE, "tables/trade/import/detail", {}, {3}, "no finished IMPORT INTO"),
        (PREPARE, "baseline", {"kind": "reload", "source_uri": "s3://b/x"}, {6}, "not BR"),
        (PREPARE, "baseline/summary", "", {6}, "nothing shows"),
        (PREPARE, "baseline/bytes", 0, {6}, "nothing shows"),
        (PREPARE, "statistics/tables/trade/row_count", 5, {6, 9}, "TiDB's statistics"),
        (PREPARE, "statistics/validated", False, {6, 9}, "not validated"),
        (PREPARE, "audit/0/passed", False, {9}, "load_audit"),
    ],
)
def test_a_spoiled_load_is_not_formal(synthetic, name, path, value, points, said):
    synthetic.set(name, path, value)
    assert_unmet(synthetic.fixed(), points, said)


def test_point_4_needs_33_tables(synthetic):
    synthetic.fixed().set(PREPARE, "tables/sector", ...)
    judgement = synthetic.reseal().judge()
    assert not judgement.formal
    assert failed(judgement, "formal")["4 all_tables"] == "prepare.json lacks table sector."


def test_point_4_needs_a_full_audit(tmp_path):
    sampled = Synthetic(tmp_path / "a", audit="sample").fixed()
    assert_unmet(sampled, {4}, 'needs prepare.audit = "full"')
    [said] = (
        each.detail for each in assert_valid(sampled.root).checks if each.name == "load_audit"
    )
    assert re.search(r"on a sample with (49,9\d\d|50,000) trades", said)


@pytest.mark.parametrize(
    ("path", "value"),
    [
        ("", ...),
        ("/scope", "full"),
        ("/trades", lambda trades: trades + 1),
        ("/sampled", {}),
        ("/sampled/daily_market", ...),
        ("/sampled/watch_item/key_ranges", 25),
        ("/sampled/watch_item/audited/1", lambda number: number + 1),
    ],
)
def test_a_sample_cannot_be_passed_off_as_more(tmp_path, path, value):
    sampled = Synthetic(tmp_path / "a", audit="sample")
    sampled.set(PREPARE, f"audit_coverage{path}", value)
    judgement = sampled.fixed(seconds=2).judge()
    assert "audit_coverage" in failed(judgement)["load_audit"]
    assert 4 in unmet(judgement)


def test_point_5_allows_no_other_empty_table(synthetic):
    """The rest of the evidence agrees that it is empty."""
    with synthetic.editing(PREPARE) as prepared, synthetic.editing(OBJECTS) as objects:
        table, nothing = prepared["tables"]["watch_item"], {"rows": 0, "digest": Digest().hex}
        for place in (table, table["target"], table["import"]):
            place |= nothing
        table["digest_total"] = Digest().total_hex
        prepared["empty_tables"].append("watch_item")
        prepared["statistics"]["tables"]["watch_item"]["row_count"] = 0
        next(x for x in objects[1:] if x["key"].startswith("watch_item/"))["rows"] = 0
    assert_unmet(synthetic.fixed(), {5}, "watch_item")


def test_point_7_allows_no_blocked_statement(synthetic):
    with synthetic.fixed().fixed(seconds=2).editing(RECEIPT) as receipt:
        receipt["throughput"]["blocked_statement_count"] = receipt["outcomes"]["blocked"] = 1
    assert_unmet(synthetic, {7, 8, 9}, "The server rejected 1 statement")
    with synthetic.editing(RECEIPT) as receipt:
        receipt.update(with_failure("The server rejected 1 statement."))
    assert_unmet(synthetic, {7, 8}, "The server rejected 1 statement")


@pytest.mark.parametrize("minimum", [0, 10_000])
def test_point_8_needs_10000_whatever_the_scenario_asks(synthetic, minimum):
    assert_unmet(synthetic.fixed(qps=9_999, minimum=minimum), {8}, "9,999.0 statements a second")


def test_a_higher_minimum_of_the_scenarios_own_does_not_matter(synthetic):
    assert synthetic.fixed(qps=12_000, minimum=20_000).judge().formal


@pytest.mark.parametrize(
    ("runs", "said"),
    [
        (lambda x: x.fixed(seconds=179), "lasted 179 s"),
        (lambda x: x.fixed(profile="hot-symbol"), "profile hot-symbol"),
        (lambda x: x.fixed(seconds=2).fixed(), "an evolved world"),
        (lambda x: x.steps("ceiling", {1: 20_000}), "a ceiling run"),
    ],
)
def test_points_7_and_8_need_one_long_canonical_fixed_run_on_a_fresh_world(synthetic, runs, said):
    assert_unmet(runs(synthetic), {7, 8}, said)


def test_a_run_that_departs_from_the_standard_workload_is_valid_and_not_formal(synthetic):
    synthetic.fixed().set("runs/0001/manifest.json", "scenario/pressure/index_hints", False)
    with synthetic.editing("runs/0001/receipt.json") as receipt:
        receipt["topology"]["index_hints"] = False
        receipt.update(standard=False, departures=["The SQL has no hints."])
    assert_unmet(synthetic, {7, 8}, "departed from the standard workload")


def test_a_writing_window_cannot_pass_for_a_read_only_one(synthetic):
    with synthetic.fixed().editing("runs/0001/events.jsonl") as journal:
        next(each for each in journal if each["event"] == "window_opened")["writes"] = False
    assert "Whether it writes" in failed(synthetic.reseal().judge())["runs/0001 leases"]


def test_a_later_run_on_the_restored_world_is_the_one_named(synthetic):
    judgement = synthetic.fixed(qps=9_000).fixed(qps=90_000).fixed(restore=True).judge()
    assert (judgement.formal, judgement.formal_run) == (True, "runs/0003")
    synthetic.set("runs/0003/receipt.json", "restore/tables/trade/rows", 1)
    said = failed(synthetic.reseal().judge())["runs/0003 start"]
    assert said == "Table trade was not the generator's after the restore."


@pytest.mark.parametrize(
    ("name", "path", "value"),
    [
        ("manifest.json", "build", "old"),
        (RECEIPT, "build", "old"),
        (PREPARE, "source/builds/0", "old"),
    ],
)
def test_another_builds_evidence_is_valid_and_no_current_pass(synthetic, name, path, value):
    if name == PREPARE:
        synthetic.set(name, path, value)
    synthetic.fixed().set(name, path, value)
    judgement = synthetic.reseal().judge()
    assert (judgement.valid, unmet(judgement)) == (True, set())
    assert (judgement.build_matches, judgement.formal) == (False, False)


def test_a_backup_without_the_hash_of_its_metadata_is_not_valid(synthetic):
    synthetic.fixed().set(PREPARE, "baseline/meta_sha256", ...)
    judgement = synthetic.reseal().judge()
    assert (judgement.valid, judgement.formal) == (False, False)
    assert "meta_sha256" in failed(judgement, "formal")["6 statistics_and_br"]
