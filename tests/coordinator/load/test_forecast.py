import re

import pytest

from coordinator.attempt import console
from coordinator.load.steps import Forecast, Steps
from coordinator.scenario.reader import load_scenario


@pytest.fixture
def forecast(tmp_path):
    (path := tmp_path / "a.toml").write_text('size = "1G"\ntarget.url = "mysql://me@db/tipoc"')
    return Forecast(load_scenario(path, []))


def test_once_the_server_works_its_pace_alone_counts(forecast):
    quick, slow = ({"generate": x, "verify_source": 1, "import": 100} for x in (1, 900))
    assert forecast.seconds_left(quick, 0.5) == forecast.seconds_left(slow, 0.5) > 200
    assert forecast.seconds_left(slow, 0.01) > forecast.seconds_left(quick, 0.01)


def test_what_an_earlier_prepare_did_is_neither_pace_nor_work(forecast):
    fresh = forecast.seconds_left({"import": 0, "verify_tables": 10}, 0.5)
    for step in ("generate", "verify_source", "import"):
        forecast.reduce(step, 0)
    assert forecast.seconds_left({"generate": 0.1}, 1) is None
    assert forecast.seconds_left({"import": 0, "verify_tables": 10}, 0.5) > 3 * fresh


def test_a_steps_progress_shows_the_time_left_for_the_whole_stage(forecast, capsys, monkeypatch):
    monkeypatch.setattr(console, "PIPE_PROGRESS_EVERY_S", 0)
    screen = console.Console()
    with Steps(screen, forecast)("import"), screen.progress("import", 100) as bar:
        bar.advance(50)
    assert re.search(r" left; whole stage: about 0:00:\d\d left\n", capsys.readouterr().err)
