import pytest

from coordinator.fleet.journal import Journal
from coordinator.fleet.server import FleetServer
from coordinator.fleet.tasks import Completed, GaveUp, Tasks
from shared.protocol.leases import LeaseKind
from shared.protocol.messages import Dismissed, Finished, Hello, Rejected, Renew, Renewed, Sync


@pytest.fixture
def fleet_server(tmp_path):
    journal = Journal(tmp_path / "events.jsonl", "attempt")
    fleet_server = FleetServer(
        "prepare", "build", 10, journal, lambda member: fleet_server.fenced(member)
    )
    yield fleet_server
    journal.close()
    assert journal.replay.problems == []


def one_task(fleet_server, local_only=False):
    fleet_server.activity = Tasks(
        fleet_server, LeaseKind.GENERATION, [7], lambda n: f"unit {n}", local_only
    )


def news(fleet_server, kind):
    queue = fleet_server.activity.news
    return [each for _ in range(queue.qsize()) if isinstance(each := queue.get(), kind)]


def join(fleet_server, key, local=True):
    """A function that sends one of that worker's messages."""
    fleet_server.answer(Hello(key, "host", 1, "build"), local=local)
    return lambda kind, *fields: fleet_server.answer(kind(key, *fields), local=local)


def test_a_worker_of_another_build_is_refused_by_name(fleet_server):
    reply = fleet_server.answer(Hello("k", "node7", 1, "other"), local=False)
    assert isinstance(reply, Rejected)
    assert "node7 is build other" in reply.reason
    assert fleet_server.live() == []


def test_a_worker_that_renews_while_its_work_hangs_loses_its_task(fleet_server):
    one_task(fleet_server)
    hung, other = join(fleet_server, "hung"), join(fleet_server, "other")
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
    assert news(fleet_server, Completed) == [Completed(7, "done")]


def test_a_task_is_given_up_at_its_third_failure(fleet_server):
    one_task(fleet_server)
    worker = join(fleet_server, "k")
    leases = worker(Sync).leases
    for _ in range(3):
        assert news(fleet_server, GaveUp) == []
        leases = worker(Sync, [Finished(leases[0].epoch, 0, problem="The disk is full.")]).leases
    assert news(fleet_server, GaveUp) == [
        GaveUp("Generation task 7 failed 3 times, last on host: The disk is full.")
    ]


def test_a_task_for_a_local_folder_goes_to_no_remote_worker(fleet_server):
    one_task(fleet_server, local_only=True)
    assert join(fleet_server, "far", local=False)(Sync).leases == []
    assert len(join(fleet_server, "near")(Sync).leases) == 1
