"""Wrong answers fail a run, and damage is found and remembered."""

import shutil

import pytest

from tests.coordinator.guard.evidence import assert_honest, assert_valid
from tests.support.cli import Tipoc
from tests.support.fleets import OPEN_ENDED, journal_of, newest_run, running, settings
from tests.system.conftest import prepared_on
from tests.system.survival import codes, sql, text_of

pytestmark = pytest.mark.full

FULL_AUDIT = settings(pressure__audit="full")
UNTIL_FINISHED = settings(pressure__duration=OPEN_ENDED, pressure__rate=200)
BROKER = "UPDATE broker SET b_num_trades = b_num_trades + {} ORDER BY b_id LIMIT 1"
CASH = "UPDATE customer_account SET ca_bal = ca_bal + {} ORDER BY ca_id LIMIT 1"


@pytest.fixture(scope="module")
def world(mariadb, tmp_path_factory):
    tipoc = prepared_on(tmp_path_factory.mktemp("damage"), mariadb.unused_database())
    yield tipoc
    assert_honest(tipoc.root)


def run_with_a_change(tipoc, statement):
    with running(tipoc, "run", *UNTIL_FINISHED) as stage:
        stage.until_second(0)
        sql(tipoc, statement)
        return stage.finish().receipt(status=1)


def run_to_a_wrong_answer(tipoc):
    with running(tipoc, "run", *UNTIL_FINISHED) as stage:
        stage.until_measured("security_detail", figure="errors")
        return stage.finish().receipt(status=1), stage.stderr


@pytest.mark.parametrize(
    ("change", "place"),
    [
        (BROKER, "b_num_trades"),
        (CASH, "ca_bal"),
        ("UPDATE holding_summary SET hs_qty = hs_qty + {} LIMIT 1", "hs_qty"),
    ],
)
def test_a_change_since_the_last_stage_is_refused(world, change, place):
    sql(world, change.format(5))
    try:
        refusal = world.refuses("run")
    finally:
        sql(world, change.format(-5))
    assert "damaged_world" in refusal
    assert place in refusal


def test_a_wrong_answer_fails_the_run_and_names_the_statement(world):
    sql(world, "UPDATE financial SET fi_co_id = -fi_co_id WHERE fi_co_id % 10 = 1")
    try:
        receipt, printed = run_to_a_wrong_answer(world)
    finally:
        sql(world, "UPDATE financial SET fi_co_id = -fi_co_id WHERE fi_co_id < 0")
    assert codes(receipt, "failure")[0] == "wrong_answer"
    assert ".financial" in text_of(receipt, "wrong_answer")
    assert f"{receipt['outcomes']['errors']} wrong answer" in printed


def test_a_type_that_always_fails_stays_in_the_table(world):
    sql(world, "UPDATE financial SET fi_co_id = -fi_co_id")
    try:
        receipt, printed = run_to_a_wrong_answer(world)
    finally:
        sql(world, "UPDATE financial SET fi_co_id = -fi_co_id")
    [row] = [line.split() for line in printed.splitlines() if line.startswith("security_detail")]
    assert (row[1], row[-1]) == ("0", f"{receipt['transactions']['security_detail']['errors']:,}")
    assert f"Errors:   {receipt['outcomes']['errors']:,} errors" in printed


def test_a_failed_audit_is_remembered_until_a_full_one_passes(world):
    receipt = run_with_a_change(world, BROKER.format(5))
    assert set(codes(receipt, "failure")) == {"audit_failed"}
    assert "damaged_world" in world.refuses("run")
    with running(world, "run", *FULL_AUDIT) as stage:
        receipt = stage.receipt(status=1)
    assert codes(receipt, "failure")[0] == "damaged_world"
    assert "throughput" not in receipt
    sql(world, BROKER.format(-5))
    assert world.passes("run", *FULL_AUDIT)["start_check"] == "full_audit"


def test_only_a_restore_clears_a_changed_cash_balance(world):
    run_with_a_change(world, CASH.format(1))
    assert "No audit can tell" in world.refuses("run", *FULL_AUDIT)
    assert world.passes("run", *settings(pressure__restore="true"))["start_check"] == "restored"


def test_a_run_skips_the_trade_ids_that_a_copy_of_its_attempt_has_used(world, tmp_path):
    copy = Tipoc(shutil.copytree(world.folder, tmp_path / "copy"), world.scenario.read_text())
    theirs = copy.passes("run")
    ours = world.passes("run")
    assert ours["leases"]["first_trade_id"] >= theirs["leases"]["next_trade_id"]
    assert "Another copy" in text_of(ours, "other_copy")
    assert ours["evolved"]
    assert "trade_ids_skipped" in [entry["event"] for entry in journal_of(newest_run(world))]
    assert_valid(world.root)
