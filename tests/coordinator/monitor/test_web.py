"""The live page: what it draws of made-up snapshots, and whom its server answers."""

import html
import re
import resource
import signal
import socket
from contextlib import ExitStack
from http.client import HTTPConnection

import psutil
import pytest

from coordinator.evidence.events import (
    CommandBegan,
    Marked,
    PhaseBegan,
    PressureChanged,
    TradeIdsSkipped,
    WindowShortened,
    WorkerExpelled,
)
from coordinator.evidence.findings import failure, warning
from coordinator.evidence.receipt import Receipt
from coordinator.monitor.ending import Ending
from coordinator.monitor.watcher import Absence
from coordinator.monitor.web.chart import chart_of, marks_in_view
from coordinator.monitor.web.history import SECONDS_KEPT, History
from shared.base.finding_codes import Code
from tests.coordinator.monitor.snapshots import HOSTILE, scene, second, server_second, window
from tests.coordinator.monitor.viewers import PAGE, seen, text_of
from tests.support.servers import free_port


@pytest.fixture
def fleet(tmp_path):
    with scene(tmp_path) as made:
        yield made


def short_window(seconds, **fields):
    """A second is one percent of its axis."""
    return window(warmup_s=0, duration_s=100, seconds=seconds, **fields)


def test_the_page_has_the_snapshots_figures(fleet):
    fleet.expel("w1")
    fleet.findings.under_way = [warning(Code.STALL, "Work stood still.")]
    text = text_of(fleet.typed_snapshot(window=window()))
    for expected in (
        "Measuring 0:42 of 3:00",
        "12,345 statements a second",
        "23.4 ms p99",
        "Trade-Order 10 1.0 2.0",
        "Rows read a second 900",
        "w2 live db-driver",
        "ce_tokens 2 2 1",
        "Stall Work stood still.",
        "w1 expelled: silent for 10 s",
    ):
        assert expected in text


def test_users_text_stays_text(tmp_path):
    with scene(tmp_path, name=HOSTILE) as fleet:
        fleet.join(host=HOSTILE)
        fleet.findings.under_way = [warning(Code.OUTAGE, HOSTILE)]
        fleet.server.journal.record(CommandBegan(HOSTILE))
        shown = window(down=[HOSTILE], servers=[server_second(address=HOSTILE)], measuring_at_s=0)
        page = PAGE.draw(seen(fleet.typed_snapshot(window=shown)))
    assert "<img" not in page
    assert page.count("<script") == 1
    assert " style=" not in page  # The server's policy would block it.
    assert html.unescape(page).count(HOSTILE) >= 8


def test_lines_and_shades_lie_at_their_seconds(fleet):
    seconds = [second(0, statements=400), second(1, statements=100)]
    seconds += [second(2, statements=0, workers=0), second(3, statements=0, outage=True)]
    seconds += [second(n, statements=0, p99_ms=None) for n in (4, 5)]
    stalls = [{"second": 3, "seconds": 3, "held_back": False}]
    chart = chart_of(seen(fleet.typed_snapshot(window=short_window(seconds, stalls=stalls))).window)
    speed, latency = chart.panels
    assert list(speed.y.ticks.values()) == ["0", "100", "200", "300", "400", "500"]
    assert speed.path(*speed.lines) == "M0 20H1V80H2M3 100H4H5H6"
    p99 = next(line for line in latency.lines if line.name == "p99")
    assert latency.path(p99).endswith("H4")
    spans = [(span.style, *span.x) for span in chart.spans]
    assert spans == [("gap", 2, 3), ("stall", 4, 6), ("outage", 3, 4)]


def test_any_event_but_a_routine_one_is_marked_at_its_second(fleet):
    events = [
        CommandBegan("before the window", at_s=30),
        WorkerExpelled("w1", "it died", at_s=50),
        CommandBegan("at the same time", at_s=50.5),
        PhaseBegan("drain", 0, at_s=52),
        TradeIdsSkipped(1, 2, at_s=53),  # The monitor has no sentence for it.
    ]
    fleet.server.journal.recent.extend(events)
    snapshot = fleet.typed_snapshot(window=short_window([], measuring_at_s=40), at_s=60)
    shown = seen(snapshot, snapshot).window
    chart = chart_of(shown)
    assert chart.flags == [(10, 1, True), (13, 2, False)]
    assert chart.flag_rows() == [0, 1]
    assert [len(mark.lines) for mark in marks_in_view(shown)] == [2, 1]


def test_a_command_is_marked_where_it_takes_effect_and_every_mark_keeps_its_words(fleet):
    events = [Marked(n, f"number {n}.", at_s=40 + n - 1.05) for n in range(2, 22)]
    events += [PressureChanged(30, 4, None, False, at_s=69.1), WindowShortened(42, at_s=80.1)]
    fleet.server.journal.recent.extend(events)
    snapshot = fleet.typed_snapshot(window=short_window([], measuring_at_s=40), at_s=90)
    assert [flag.x for flag in chart_of(seen(snapshot).window).flags] == [*range(2, 22), 30, 42]
    text = text_of(snapshot)
    assert all(f"{n - 1} 0:{n:02} Mark: number {n}." in text for n in range(2, 22))


def test_a_past_stall_does_not_hide_the_load(fleet):
    shown = window(stalls=[{"second": 5, "seconds": 3, "held_back": False}])
    assert "at second 5. 16 customer sessions on" in text_of(fleet.typed_snapshot(window=shown))


def test_a_long_window_keeps_more_than_a_snapshot_holds_but_not_all(fleet):
    history = History()
    for stop in range(120, 1021, 100):
        stalls = [{"second": 500, "seconds": 9, "held_back": False}] * (stop == 520)
        seconds = [second(number) for number in range(stop - 120, stop)]
        shown = window(duration_s=43_200, seconds=seconds, stalls=stalls)
        history.take(fleet.typed_snapshot(window=shown))
        if stop == 520:  # The next snapshot no longer has the stall's seconds.
            later = [second(number) for number in range(508, 628)]
            history.take(fleet.typed_snapshot(window=window(duration_s=43_200, seconds=later)))
            assert history.window.stalled == set(range(500, 509))
    assert sorted(history.window.seconds) == list(range(1020 - SECONDS_KEPT, 1020))
    ticks = chart_of(history.window).panels[0].x.ticks
    assert list(ticks.values()) == ["8:00", "10:00", "12:00", "14:00", "16:00"]


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"down": ["db:3306"]}, "Outage 0:42 of 3:00 Unreachable: db:3306."),
        ({"stalls": [{"second": 39, "seconds": 3, "held_back": False}]}, "Stalled 0:42"),
        ({"stalls": [{"second": 38, "seconds": 3, "held_back": False}]}, "Measuring 0:42"),
        ({"elapsed_s": 80}, "As of 8 s ago"),
        ({"servers": [server_second(second=30)]}, "db:3306 read 11 s ago"),
    ],
)
def test_trouble_and_old_figures_are_named(fleet, fields, said):
    assert said in text_of(fleet.typed_snapshot(window=window(**fields)))
    assert " s ago" not in text_of(fleet.typed_snapshot(window=window()))


def test_an_ended_run_stays_in_view_with_its_verdict_until_the_next_begins(fleet):
    receipt = Receipt(
        **dict.fromkeys(("name", "build", "started_at"), ""),
        attempt_id=fleet.typed_snapshot().attempt_id,
        ended_at="2025-03-04T05:06:07+00:00",
        stage="run",
        status="fail",
        findings=[failure(Code.LOST_COMMITS, "Commits were lost.")],
        previous={},
        files={},
    )
    first = fleet.typed_snapshot(window=window())
    ended = Absence("Idle.", Ending(receipt, "attempt-0001", "0001"))
    assert "Waiting for a stage Idle." in text_of(Absence("Idle."))
    assert "No stage is answering" in text_of(first, Absence("Silent."))
    for expected in ("The run stage failed", "Failure Commits were lost.", "12,345"):
        assert expected in text_of(first, ended)
    following = text_of(first, ended, fleet.typed_snapshot(run="0002"))
    assert "Run 0002" in following
    assert not re.search("12,345|lost", following)


def test_the_server_is_private_read_only_and_answers_only_to_its_own_names(monitors, tmp_path):
    def ask(host, path="/", method="GET"):
        connection = HTTPConnection("127.0.0.1", port, timeout=30)
        connection.request(method, path, headers={"Host": host})
        with connection.getresponse() as reply:
            return reply.status, reply.read().decode()

    port = free_port()
    with monitors.start("--attempt-root", tmp_path, "--web", port) as process:
        assert f"http://127.0.0.1:{port}/" in process.stderr.readline()
        assert listening(process) == {"127.0.0.1"}
        with socket.create_connection(("127.0.0.1", port)) as idle:
            idle.send(b"GET / HT")
            for host in (f"127.0.0.1:{port}", "LOCALHOST:9000", "[::1]"):
                status, page = ask(host)
                assert (status, "Waiting for a stage" in page) == (200, True)
        for host in ("example.test", f"127.0.0.1.example.test:{port}", "a@localhost", ""):
            status, page = ask(host)
            assert (status, "--web NAME:PORT" in page) == (403, True)
        assert ask("localhost", "/live.html")[0] == 404
        assert ask("localhost", method="POST")[0] == 501
        process.send_signal(signal.SIGINT)
        assert (process.wait(30), process.stderr.read()) == (130, "")


def test_slow_viewers_neither_end_the_monitor_nor_shut_another_out(monitors, tmp_path):
    def few_files():
        resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))

    port, arguments = free_port(), ("--attempt-root", tmp_path, "--web")
    with monitors.start(*arguments, port, preexec_fn=few_files) as process, ExitStack() as stack:
        process.stderr.readline()
        for _ in range(280):
            stack.enter_context(socket.create_connection(("127.0.0.1", port))).send(b"GET / HT")
        connection = HTTPConnection("127.0.0.1", port, timeout=60)
        connection.request("GET", "/")
        with connection.getresponse() as reply:
            assert "Waiting for a stage" in reply.read().decode()
        assert psutil.Process(process.pid).num_fds() < 200
        assert process.poll() is None


def listening(process):
    sockets = psutil.Process(process.pid).net_connections("tcp")
    return {each.laddr.ip for each in sockets if each.status == psutil.CONN_LISTEN}


def test_a_bad_address_is_refused_with_its_cure(monitors, tmp_path):
    def refusal(*arguments):
        return monitors.run("--attempt-root", tmp_path, "--web", *arguments, status=2)

    assert "from 1 to 65535" in refusal("70000")
    assert "PORT or HOST:PORT" in refusal("localhost")
    assert "Leave out --json" in refusal("8080", "--json")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "Give --web a free port" in refusal(taken.getsockname()[1])
