from coordinator.evidence.observation import Blocker
from tests.support.observed import observed

OWN = Blocker(session=7, user="app", other_client=False, sql=None, statement="a.b")


def test_lock_waits_that_the_server_does_not_time_are_not_called_zero():
    seen = {"blocked_seconds": 3, "blockers": [OWN], "lock_wait_ms": None, "lock_waits": None}
    [text] = [x.text for x in observed(server=seen).diagnosis if x.code == "lock_wait"]
    assert text.startswith("Sessions were seen in long waits for row locks at 3 readings, most")
