import pytest

from coordinator.scenario import workers
from coordinator.scenario.workers import expected_workers, most_local_workers, pressure_workers

FAR = "mysql://u@db.example.com/t"
NEAR = "mysql://u@127.0.0.1/t"
QUERY = 'queries.q = {sql = "SELECT 1", sessions = 6'


@pytest.fixture
def on_cores(read, monkeypatch):
    def on_cores(cores, text="", *options):
        monkeypatch.setattr(workers, "usable_cores", lambda: cores)
        return read(f'size = "1G"\n{text}', *options).scenario

    return on_cores


@pytest.mark.parametrize(
    ("cores", "url", "by_sessions"),
    [
        (1, None, {1: 1, 64: 1}),
        (2, None, {1: 1, 8: 1, 9: 2, 4096: 2}),
        (2, NEAR, {8: 1, 16: 2}),
        (2, "postgresql://u@LocalHost/t", {8: 1}),
        (2, "mysql://u@[::1]:3306/t", {8: 1}),
        (2, FAR, {2: 1, 3: 2, 8: 2}),
        (10, NEAR, {1: 1, 8: 4, 16: 5, 40: 5, 64: 8, 256: 10}),
        (10, FAR, {1: 1, 8: 4, 16: 8, 64: 10}),
    ],
)
def test_a_run_gets_the_workers_that_its_sessions_need(on_cores, cores, url, by_sessions):
    for sessions, count in by_sessions.items():
        target = f'target.url = "{url}"' if url else ""
        scenario = on_cores(cores, target, f"pressure.concurrency={sessions}")
        assert pressure_workers(scenario) == expected_workers(scenario) == count
        assert most_local_workers(scenario) == cores


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("pressure = {rate = 100, concurrency = 12}", 6),
        ('pressure = {mode = "ceiling"}', 32),
        ('pressure = {mode = "ceiling", max_concurrency = 20}', 10),
        ('pressure = {mode = "ceiling", search = "rate", concurrency = 12}', 6),
        ('pressure = {mode = "ramp", steps = [2, 6, 14]}', 7),
        ('pressure = {mode = "manual", concurrency = 1}', 32),
        ('pressure.mode = "compare"\ncompare.b.pressure.concurrency = 18', 9),
        ('pressure.mode = "compare"\ncompare.b.analytics.sessions = 4', 6),
        ('pressure.mode = "sweep"\nsweep.vary."pressure.concurrency" = [2, 22, 4]', 11),
        (f"{QUERY}}}\nanalytics.sessions = 2", 8),
        (f"{QUERY}}}\npressure.concurrency = 0", 3),
        ("fleet.local_workers = 40", 40),
        ("fleet.local_workers = 1\npressure.concurrency = 500", 1),
        ("fleet.expect_workers = 7", 7),
        ('fleet = {listen = "tcp://*:7000", expect_workers = 7}', 0),
        ('fleet = {listen = "tcp://*:7000", expect_workers = 7, local_workers = 2}', 2),
    ],
)
def test_the_busiest_window_decides_unless_the_fleet_is_given(on_cores, text, count):
    assert pressure_workers(on_cores(32, f'target.url = "{FAR}"\n{text}')) == count


@pytest.mark.parametrize(
    "text",
    [
        f'target.url = ["{NEAR}", "{FAR}"]',
        f'target = {{url = "{NEAR}", read_url = "{FAR}"}}',
        f'target.url = "{NEAR}"\n{QUERY}, url = "{FAR}"}}\npressure.concurrency = 2',
    ],
)
def test_one_address_elsewhere_lifts_the_bound_of_this_machines_cores(on_cores, text):
    assert pressure_workers(on_cores(2, text)) == 2
    assert pressure_workers(on_cores(2, text.replace("db.example.com", "127.0.0.2"))) == 1
