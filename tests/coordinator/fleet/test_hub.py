import pytest

from coordinator.fleet.hub import Hub
from coordinator.fleet.journal import Journal
from coordinator.fleet.tasks import Completed, GaveUp, Tasks
from shared.leases import LeaseKind
from shared.protocol import Dismissed, Finished, Hello, Rejected, Renew, Renewed, Sync


@pytest.fixture
def hub(tmp_path):
    journal = Journal(tmp_path / "events.jsonl", "attempt")
    hub = Hub("prepare", "build", 10, journal, lambda member: hub.fenced(member))
    yield hub
    journal.close()
    assert journal.replay.problems == []


def one_task(hub, local_only=False):
    hub.activity = Tasks(hub, LeaseKind.GENERATION, [7], lambda n: f"unit {n}", local_only)


def news(hub, kind):
    queue = hub.activity.news
    return [each for _ in range(queue.qsize()) if isinstance(each := queue.get(), kind)]


def join(hub, key, local=True):
    """A function that sends one of that worker's messages."""
    hub.answer(Hello(key, "host", 1, "build"), local=local)
    return lambda kind, *fields: hub.answer(kind(key, *fields), local=local)


def test_a_worker_of_another_build_is_refused_by_name(hub):
    reply = hub.answer(Hello("k", "node7", 1, "other"), local=False)
    assert isinstance(reply, Rejected)
    assert "node7 is build other" in reply.reason
    assert hub.live() == []


def test_a_worker_that_renews_while_its_work_hangs_loses_its_task(hub):
    one_task(hub)
    hung, other = join(hub, "hung"), join(hub, "other")
    [first] = hung(Sync).leases
    assert isinstance(hung(Renew, 299.0, 0.0, 0), Renewed)
    assert other(Sync).leases == []
    assert hung(Renew, 301.0, 0.0, 0) == Dismissed()

    directive = other(Sync)
    [second] = directive.leases
    assert directive.tasks == {second.epoch: "unit 7"}
    assert hung(Sync, [Finished(first.epoch, 1, "late")]) == Dismissed()
    for _ in range(2):  # A resend counts once.
        other(Sync, [Finished(second.epoch, 1, "done")])
    assert news(hub, Completed) == [Completed(7, "done")]


def test_a_task_is_given_up_at_its_third_failure(hub):
    one_task(hub)
    worker = join(hub, "k")
    leases = worker(Sync).leases
    for _ in range(3):
        assert news(hub, GaveUp) == []
        leases = worker(Sync, [Finished(leases[0].epoch, 0, problem="The disk is full.")]).leases
    assert news(hub, GaveUp) == [
        GaveUp("Generation task 7 failed 3 times, last on host: The disk is full.")
    ]


def test_a_task_for_a_local_folder_goes_to_no_remote_worker(hub):
    one_task(hub, local_only=True)
    assert join(hub, "far", local=False)(Sync).leases == []
    assert len(join(hub, "near")(Sync).leases) == 1
