"""Commands as people type them, stretches, and what a long run prints."""

import random
import sys
from types import SimpleNamespace

import pytest
from attrs import evolve
from click.testing import CliRunner

from coordinator.analysis.journal.replay import WindowRecord
from coordinator.analysis.journal.stretches import stretches_of
from coordinator.evidence.events import Marked, PressureChanged, WindowOpened
from coordinator.monitor.cli import monitor
from coordinator.run.parts.events import Events
from coordinator.run.progress import growth_sentence, line_every_s
from coordinator.scenario.commands import Command
from coordinator.scenario.model import PressureEvent
from coordinator.scenario.steering import SteeringCommand, read_steering
from coordinator.targets.resource_estimate import SessionRoom
from shared.base.clock import monotonic
from shared.base.errors import Refusal
from shared.base.phrases import format_duration
from shared.protocol.messages import Steer
from shared.protocol.window import Phase
from tests.coordinator.run.windows import START, WITH_A_REPLICA, result_of, serving
from tests.support.servers import wait_until


@pytest.mark.parametrize(
    ("typed", "fields"),
    [
        (" Sessions = 16 ", {"sessions": 16}),
        ("rate=2.5", {"rate": 2.5}),
        ("PAUSE", {"paused": True}),
        ("resume\n", {"paused": False}),
        ("mark=a=b, Zoë", {"mark": "a=b, Zoë"}),
        ("finish", {"finish": True}),
    ],
)
def test_a_command_is_read(typed, fields):
    assert read_steering(typed) == SteeringCommand(**fields)


@pytest.mark.parametrize(
    ("typed", "cure"),
    [
        ("sessions=0", "from 1 to"),
        ("sessions=1,000", "whole number"),
        ("rate=nan", "Give a number"),
        ("mark=" + "x" * 81, "at most 80"),
        *((typed, "Give one of") for typed in ("", "stop", "pause=1", "sessions", "mark= ")),
    ],
)
def test_a_mistake_is_refused_with_its_cure(typed, cure):
    with pytest.raises(Refusal, match=cure):
        read_steering(typed)


def test_the_monitors_key_cannot_steer():
    result = CliRunner().invoke(monitor, ["--connect", "tcp://127.0.0.1:1", "--send", "finish"])
    assert (result.exit_code, "only watches" in result.output) == (2, True)


def test_a_window_that_has_not_begun_takes_no_command(tmp_path):
    with serving(tmp_path) as server:
        assert "still opening" in server.steer(Steer("finish")).reason
        assert server.activity.plan.duration_s == 60


@pytest.mark.parametrize(
    ("room", "said"),
    [
        (SessionRoom(20 + 10 + 1, 20), "Pressure: 20 sessions."),
        (SessionRoom(20 + 10, 20), "The server has no room"),
        (SessionRoom(999, 19), "The replicas have no room"),
        (SessionRoom(2 * 20 + 10, 999, reads_at_primary=1), "The server has no room"),
    ],
)
def test_the_primary_and_the_replicas_each_need_room_for_their_own_sessions(tmp_path, room, said):
    start = evolve(START, mode="manual", room=room)
    with serving(tmp_path, start, sessions=WITH_A_REPLICA) as server:
        server.activity.phase = Phase.PRESSURE
        assert said in str(server.steer(Steer("sessions=20")))


def test_no_event_starts_at_or_after_an_early_finish_and_a_warning_names_them(tmp_path):
    command, console = Command([sys.executable, "-Sc", ""]), SimpleNamespace(say=print, log=print)
    seconds = {"stop": 0.5, "in closeout": 1, "start": 50}
    planned, journal = [PressureEvent(at, name, command) for name, at in seconds.items()], []
    events = Events(planned, console, journal.append, SimpleNamespace(after_event=print))
    with serving(tmp_path) as server:
        window = server.activity
        window.phase = Phase.PRESSURE
        server.steer(Steer("finish"))
        events.open(window)
        events.start(monotonic() - 2)
        wait_until(lambda: journal, what="the first event")
        events.finish()
        window.zero_s = monotonic()
        result = result_of(server, events)
    assert [each.name for each in result.events] == ["stop"]
    [text] = [each.text for each in result.findings if each.code == "events_skipped"]
    assert "did not run: 'in closeout', 'start'." in text


def test_stretches_cover_the_window_once_and_end_in_the_last_pressure():
    for seed in range(200):
        rng = random.Random(seed)
        record, length_s = (
            WindowRecord(WindowOpened(1, 2, 5, 60, 0, 0, 0, 8, 0, 0, None, True, 1)),
            rng.uniform(1, 20),
        )
        for second in sorted(rng.choices(range(-5, 25), k=rng.randrange(8))):
            change = PressureChanged(second, rng.randint(1, 9), None, rng.random() < 0.3)
            record.changes.append(rng.choice([change, Marked(second, "here")]))
        found = stretches_of(record, length_s)
        assert [x.second for x in found] == [0, *(x.second + x.seconds for x in found[:-1])]
        assert found[-1].second + found[-1].seconds == pytest.approx(length_s)
        changes = [x for x in record.changes if isinstance(x, PressureChanged)]
        counts = [x.concurrency for x in changes if x.from_second < length_s]
        assert found[-1].concurrency == [2, *counts][-1]


def test_a_long_run_prints_few_lines_with_times_as_people_read_them():
    assert sum(not second % line_every_s(second) for second in range(1, 43_201)) < 130
    said = [format_duration(x) for x in (0.5, 180, 330, 3600, 7530, 43_200, 90_000)]
    assert said == ["0.5 s", "180 s", "5 min 30 s", "1 h", "2 h 5 min", "12 h", "1 d 1 h"]


def test_growth_is_estimated_and_a_disk_that_would_fill_is_named():
    roomy = growth_sentence(2**30 / 3600, 12 * 3600, 2**40)
    assert "about 1G an hour, and 12G in all" in roomy
    assert "full" not in roomy
    assert "full in about 5 h" in growth_sentence(2**30 / 3600, 12 * 3600, 5 * 2**30)
