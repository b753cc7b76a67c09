import pytest

from coordinator.attempt.folder import Attempt
from coordinator.evidence.files import write_json
from coordinator.scenario.model import PressureSettings, Scenario
from coordinator.stages.resolve_attempt import require_turn
from shared.base.errors import Refusal
from tests.support.receipts import put_receipt

PLAIN = Scenario("trial", 10 * 2**20)
RESTORING = Scenario("trial", 10 * 2**20, pressure=PressureSettings(restore=True))


@pytest.fixture
def attempt(tmp_path):
    put_receipt(tmp_path, "manifest.json")
    return Attempt.open(tmp_path)


def refused(stage, scenario, attempt):
    with pytest.raises(Refusal) as refusal:
        require_turn(stage, scenario, attempt)
    return str(refusal.value)


def test_each_stage_waits_for_the_one_before_to_pass(attempt):
    assert "Run `tipoc prepare` first" in refused("run", PLAIN, attempt)
    put_receipt(attempt.root, "prepare.json", status="interrupted")
    assert "Run `tipoc prepare` first" in refused("run", PLAIN, attempt)
    require_turn("prepare", PLAIN, attempt)
    (attempt.root / "runs" / "0001").mkdir(parents=True)
    assert "runs have changed its world" in refused("prepare", PLAIN, attempt)
    put_receipt(attempt.root, "manifest.json", status="interrupted")
    attempt = Attempt.open(attempt.root)
    assert "init did not pass" in refused("prepare", PLAIN, attempt)
    require_turn("cleanup", PLAIN, attempt)


def test_only_a_restoring_run_may_follow_a_cleanup_that_kept_the_baseline(attempt):
    put_receipt(attempt.root, "prepare.json")
    cleanup = {"dropped": ["database"], "database_dropped_after_runs": 0}
    write_json(attempt.root / "cleanup.json", cleanup)
    assert "pressure.restore=true" in refused("run", PLAIN, attempt)
    assert "cleaned up" in refused("prepare", PLAIN, attempt)
    require_turn("run", RESTORING, attempt)
    (attempt.root / "runs" / "0001").mkdir(parents=True)
    require_turn("run", PLAIN, attempt)
    write_json(attempt.root / "cleanup.json", cleanup | {"dropped": ["database", "baseline"]})
    assert "cannot be restored" in refused("run", RESTORING, attempt)
