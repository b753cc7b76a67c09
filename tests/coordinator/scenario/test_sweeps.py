"""How a sweep's axes and cases are read."""

import json

import pytest

from coordinator.analysis.sweep.plan import cells_of
from coordinator.evidence.codec import decode, document_of
from coordinator.experiments.sweep import describe
from coordinator.scenario.entries import as_toml, read_options
from coordinator.scenario.model import Scenario
from coordinator.scenario.record import public_form
from coordinator.stages.overrides import Overrides

SWEEP = 'size = "1G"\ntarget.url = "mysql://u@db1/tipoc"\npressure.mode = "sweep"\n[sweep]\n'
SESSIONS = 'vary."pressure.concurrency" = [4, 16]\n'
CASES = """
[[sweep.cases]]
name = "one"
x = 1
before = ["./scale", "--password=s3cret"]
[[sweep.cases]]
name = "three"
x = 3
before = ["./scale", "3"]
pressure.mix.trade_order = 500
analytics = {sessions = 1, url = "mysql://u:s3cret@db2/tipoc"}
"""


def names(reading):
    return [cell.name for cell in cells_of(reading.scenario.sweep)]


def test_two_axes_make_a_grid_in_the_order_given(read):
    reading = read(f'{SWEEP}vary."target.session.sort_buffer_size" = [1, "2"]\n{SESSIONS}')
    cells = reading.scenario.sweep.cells
    assert [(x.session["sort_buffer_size"], x.pressure.concurrency) for x in cells] == [
        *((1, 4), (1, 16), (2, 4), (2, 16))
    ]
    assert names(reading)[1] == "sort_buffer_size = 1, 16 sessions"
    assert not reading.warnings


@pytest.mark.parametrize(
    "option",
    [
        "sweep.vary.pressure.concurrency=[4,16]",
        'sweep.vary."pressure.concurrency"=4, 16',
        'sweep.vary={"pressure.concurrency" = ["4", 16]}',
        "sweep.vary={Pressure.Concurrency = [4, 16]}",
    ],
)
def test_an_axis_reads_the_same_however_it_is_typed(read, option):
    assert read(SWEEP, option) == read(SWEEP + SESSIONS)


def test_a_row_of_a_table_may_be_an_axis_and_an_empty_list_takes_one_away(read):
    text = f"{SWEEP}{SESSIONS}vary.pressure.mix.trade_order = [0, 7]"
    cells = read(
        text, "sweep.vary.pressure.concurrency=[]", "pressure.mix=standard"
    ).scenario.sweep.cells
    assert [(x.pressure.mix["trade_order"], x.pressure.mix["trade_status"]) for x in cells] == [
        *((0, 190), (7, 190))
    ]


def test_cases_are_the_first_axis_and_their_secrets_stay_private(read, tmp_path):
    scenario = read(SWEEP + SESSIONS + CASES).scenario
    cells = cells_of(scenario.sweep)
    assert [(x.values["case"], x.x) for x in cells] == [*[("one", 1)] * 2, *[("three", 3)] * 2]
    assert cells[2].variant.before == (str(tmp_path / "scale"), "3")
    assert "s3cret" in cells[2].variant.pressure.analytics.url[0]
    stored = document_of(public_form(scenario))
    assert "s3cret" not in json.dumps(stored) + " ".join(describe(scenario))
    again = cells_of(decode(json.loads(json.dumps(stored)), Scenario).sweep)
    assert [x[:4] for x in again] == [x[:4] for x in cells]


def test_options_with_passwords_are_kept_without_them_and_read_again():
    urls = ["mysql://u:s3cret@db2/tipoc", "mysql://u:s3cret@db3/tipoc"]
    cases = [{"name": "a", "analytics.url": urls[0]}, {"name": "b", "pressure.mix": "read-only"}]
    options = [f"sweep.vary.queries.q.url={as_toml(urls)}", f"sweep.cases={as_toml(cases)}"]
    kept = Overrides.of(read_options(options)).public
    assert "s3cret" not in str(kept)
    assert Overrides.of(read_options([f"{k}={as_toml(x)}" for k, x in kept.items()])).public == kept


def test_a_query_may_come_from_another_file_in_each_cell(read, problems, tmp_path):
    for name, sql in {"a": "SELECT 1", "b": "SELECT 2", "c": "DROP TABLE trade"}.items():
        (tmp_path / f"{name}.sql").write_text(sql)
    text = f'{SWEEP}vary."queries.q.file" = ["a.sql", "b.sql"]\n[queries.q]\nweight = 1'
    reading = read(text)
    assert [x.pressure.queries["q"].sql for x in reading.scenario.sweep.cells] == [
        *(("SELECT 1",), ("SELECT 2",))
    ]
    assert names(reading) == ["queries.q.file = a.sql", "queries.q.file = b.sql"]
    assert "Statement 1" in problems(text.replace("b.sql", "c.sql"))[0]
    assert "Cannot read" in problems(text.replace("b.sql", "d.sql"))[0]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "A sweep needs an axis"),
        ("vary.pressure.concurency = [1, 2]", "nearest known key is pressure.concurrency."),
        ("vary.size = [1, 2]", "the same for all cells. Set size instead"),
        ('vary."pressure.max_p99" = [1, 2]', "the same for all cells"),
        ('vary.before = [["a"], ["b"]]', "Only a case has that"),
        ("vary = [1, 2]", "It is a table"),
        ("vary.pressure.concurrency = 4", "two values or more"),
        ('vary.pressure.concurrency = [4, "many"]', "Value 2: Give a whole number"),
        ('vary.pressure.warmup = [60, "1m"]', "Value 2 is the same as an earlier one"),
        ('vary.target.global.x = ["1G", "2G", "1024M"]', "Value 3 is the same"),
        ('vary.target.global.x = [1024, "1kB"]', "Value 2 is the same"),
        ('vary.target.global.x = ["1min", "60s"]', "Value 2 is the same"),
        ('vary.target.global.x = ["ON", true]', "Value 2 is the same"),
        ('vary.target.session.x = ["4MB", "4096kB"]', "Value 2 is the same"),
        (f"vary.pressure.concurrency = {[*range(1, 66)]}", "Give at most 64"),
        (
            f"{SESSIONS}vary.pressure.warmup = {[*range(33)]}",
            "66 cells, and a sweep has at most 64",
        ),
        (f"rounds = 9\nvary.pressure.warmup = {[*range(30)]}", "sweep.rounds to 8 or less"),
        (f"{SESSIONS}vary.pressure.warmup = [1, 2]\n{CASES}", "one axis or two"),
        (f"vary.analytics.sessions = [2, 3]\n{CASES}", "which is also an axis"),
        ('cases = {name = "a"}', "Write [[sweep.cases]]"),
        ('cases = [{name = "a"}]', "two cases or more"),
        ('cases = [{name = "a"}, {name = "a"}]', "Two cases have one name"),
        ('cases = [{name = "a"}, {x = 2}]', "Case 2: It has no name"),
        ('cases = [{name = "a"}, {name = "b", x = 2}]', "Only some cases have an x"),
        ('cases = [{name = "a", x = 0}, {name = "b", x = 2}]', "Case 1: For x: Give a value"),
        ('cases = [{name = "a"}, {name = "b", seed = 2}]', "Case 2: seed is not a key of a case"),
        ('vary.schema.after_load = [[], ["ANALYZE TABLE trade"]]', 'Set sweep.restore to "each"'),
        ('restore = "each"\nvary.schema.after_load = [[], ["DROP DATABASE x"]]', "Statement 1"),
        ('vary.pressure.events = [[], {at = 1, sql = "ANALYZE TABLE trade"}]', "sweep.restore"),
    ],
)
def test_a_mistake_is_named_once_with_its_cure(problems, text, said):
    [problem] = problems(SWEEP + text)
    assert said in problem


def test_values_that_only_look_alike_are_kept(read):
    reading = read(SWEEP + 'vary.target.global.x = ["1m", "1s", "1ms", "1G", 60, 1, 0, "local"]')
    assert len(reading.scenario.sweep.cells) == 8


@pytest.mark.parametrize(
    ("shared", "a", "b", "named"),
    [
        ("pressure.rate=9", "x = 1", "x = 2, pressure.think_time = 1", 'In the case "b": A rate'),
        ("pressure.rate=9", "pressure.think_time = 2", "pressure.think_time = 1", 'cases "a"'),
        ("target.global.fsync=off", "x = 1", "x = 2", None),
    ],
)
def test_a_conflict_names_the_cases_that_bring_it_about(problems, shared, a, b, named):
    [problem] = problems(f'{SWEEP}cases = [{{name = "a", {a}}}, {{name = "b", {b}}}]', shared)
    assert named in problem if named else "In the case" not in problem


def test_some_cell_must_trade(problems):
    options = ("pressure.concurrency=0", "sweep.vary.analytics.sessions=1,2")
    assert "in which no query counts" in problems(SWEEP, *options)[0]


def test_another_mode_only_warns_of_a_sweep(read):
    reading = read(SWEEP + SESSIONS, "pressure.mode=fixed")
    assert reading.scenario.sweep.cells == ()
    assert "pressure.mode is fixed, not sweep" in reading.warnings[0]


def test_a_dry_run_lists_the_cells_and_the_time(read):
    text = f"{SWEEP}vary.analytics.sessions = [0, 2]\nvary.pressure.concurrency = [8, 0]"
    lines = describe(read(text, "pressure.warmup=8", "pressure.duration=110").scenario)
    assert lines[1:3] == [
        "  0 analytic sessions, 8 customer sessions: 8 sessions, 8 s of warm-up, then 110 s "
        "measured.",
        "  0 analytic sessions, 0 customer sessions: nothing would run.",
    ]
    assert lines[-2].startswith("The rounds take about 18 min,")  # Three cells, three times.
    assert lines[-1].endswith("10 pairs, which take about 40 min more.")
