"""[queries.NAME] and [analytics], as people write them."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from coordinator.analysis.comparison.conditions import scenario_conditions
from coordinator.analysis.comparison.likeness import declared_differences
from coordinator.analysis.verdict.departures import planned_departures
from coordinator.evidence.side_files import IntervalFile
from coordinator.scenario.commands import as_data
from coordinator.scenario.entries import read_file, read_options
from coordinator.scenario.queries.analytics import ANALYTICS
from coordinator.scenario.queries.declarations import declarations_of
from coordinator.scenario.queries.rules import INTERVAL_COLUMNS
from coordinator.scenario.queries.sql_text import parse
from coordinator.scenario.query_keys import LONGEST_QUERY, MOST_QUERIES
from coordinator.scenario.reader import read_scenario
from coordinator.scenario.record import public_form
from coordinator.stages.overrides import Overrides
from shared.workload.deck import STANDARD_MIX
from shared.workload.queries import Input, Source
from shared.workload.transaction_types import TransactionType

SIZE = 'size = "1G"\n'
POSTGRESQL = 'target.url = "postgresql://bench@db/tipoc"\n'
REPORT = "-- Who holds it?\nSELECT h_qty\nFROM holding WHERE h_s_symb = {symbol}"


def scenario(sql, more="weight = 5", top="", name="mine"):
    return f"{SIZE}{top}[queries.{name}]\nsql = {json.dumps(sql)}\n{more}\n"


def query_of(reading):
    [declared] = declarations_of(reading.scenario, reading.scenario.pressure)
    return declared.query


def test_a_weight_adds_cards_and_sessions_do_not(read):
    text = scenario("SELECT 1") + '[queries.Daily-Report]\nsql = "SELECT 2"\nsessions = 2'
    pressure = read(text, "analytics.sessions=3").scenario.pressure
    assert pressure.declared_mix.weights == STANDARD_MIX.weights | {"mine": 5}
    assert planned_departures(pressure) == [
        "Analytic queries run in 3 sessions.",
        "The query daily_report has 2 sessions.",
        "The query mine has a weight of 5.",
    ]
    alone = read(text, "pressure.concurrency=0").scenario.pressure
    assert (list(alone.running_queries), alone.declared_mix.deck_size) == (["daily_report"], 0)
    assert (
        planned_departures(
            read(text, "queries.mine.weight=0", "queries.daily_report.sessions=0").scenario.pressure
        )
        == []
    )


def test_braces_in_strings_names_and_comments_are_text(read):
    sql = (
        "SELECT '{account}',  `{trade}`, CONCAT('{id:', {account}, '}'), '50%' /* {date} */\n"
        "FROM t WHERE a IN ({choice:O'Brien| a--b |'); DROP TABLE trade}, {ACCOUNT}) "
        "AND b = 1-{int:-5..5} # {symbol}"
    )
    query = query_of(read(scenario(sql)))
    choices = ("O'Brien", "a--b", "'); DROP TABLE trade")
    assert query.inputs == (
        Input(Source.ACCOUNT),
        Input(Source.CHOICE, choices=choices),
        Input(Source.INT, -5, 5),
    )
    assert query.statements[0].with_values(["7", "?", "-3"]) == (
        "SELECT '{account}',  `{trade}`, CONCAT('{id:', 7, '}'), '50%' /* {date} */\n"
        "FROM t WHERE a IN (?, 7) AND b = 1- -3 # {symbol}\n"
    )


def test_no_value_joins_its_neighbour():
    sql = "SELECT {int:1..2}e1, {choice:a}'b' WHERE a!={int:-2..2}AND b={trade}"
    assert parse(sql, "mysql").pieces == ("SELECT ", " e1, ", " 'b' WHERE a!= ", " AND b=", "")


@given(st.lists(st.sampled_from([*"{}';-#/* a\n", "{account}", "{int:1..2}", "--"]), max_size=12))
def test_no_string_is_ever_changed(parts):
    sql = "SELECT '{}', ".format("".join(parts).replace("'", "''"))
    for dialect in ("mysql", "postgres"):
        assert parse(sql + "{trade}", dialect).pieces == (sql, "")


@pytest.mark.parametrize(
    "saved",
    [
        b"\xef\xbb\xbf" + REPORT.encode(),
        REPORT.replace("\n", "\r\n").encode() + b";\r\n",
        f"\n\n{REPORT} ;;\n-- The end; really.\n".encode(),
        f"{REPORT};\n/* {{nothing}} */\n\n".encode(),
    ],
)
def test_a_file_as_people_save_it_gives_the_same_query(read, tmp_path, saved):
    (tmp_path / "report.sql").write_bytes(saved)
    found = read(f'{SIZE}[queries.mine]\nfile = "report.sql"\nweight = 5').scenario
    assert found == read(scenario(REPORT)).scenario


def test_a_file_may_hold_a_transaction_and_cleanup_does_not_need_it(read, problems, tmp_path):
    text, file = f'{SIZE}[queries.mine]\nfile = "a.sql"\nsessions = 1', tmp_path / "a.sql"
    file.write_text("SELECT ';';\nSELECT 2;\n")
    assert [x.id for x in query_of(read(text)).statements] == ["user.mine.1", "user.mine.2"]
    assert read(text, "queries.mine.sql=SELECT 3").scenario.pressure.queries["mine"].sql == (
        "SELECT 3",
    )
    for content, said in (
        ("SELECT 1".encode("utf-16"), "Save it as UTF-8"),
        ("SELECT 1".encode("utf-16-le"), "Save it as UTF-8"),
        (b"-- Nothing yet.", "lacks a statement"),
        (b"SELECT 1" + b" " * LONGEST_QUERY, "at most 65,536 characters"),
        (b"SELECT 1;" * 33, "at most 32 statements"),
    ):
        file.write_bytes(content)
        [problem] = problems(text)
        assert "queries.mine.file" in problem
        assert said in problem
    file.unlink()
    assert "No such file" in problems(text)[0]
    path = tmp_path / "trial.toml"
    assert read_scenario(path, read_file(path), stage="cleanup")


@pytest.mark.parametrize(
    ("top", "sql"),
    [
        ("", "INSERT INTO mine SELECT t_id FROM trade WHERE t_id = {trade}"),
        ("", "UPDATE mine JOIN trade ON t_id = id SET total = t_qty, mine.t_qty = 1"),
        ("", "DELETE m FROM mine m JOIN trade t ON t_id = id"),
        ("", "DELETE FROM mine WHERE id IN (SELECT t_id FROM trade)"),
        ("", "UPDATE crm.customer SET seen = 1"),
        ("", "SELECT * FROM mine FOR UPDATE"),
        ("", "UPDATE LOW_PRIORITY IGNORE mine SET a = 1"),
        ("", "DELETE QUICK IGNORE FROM mine"),
        ("", "UPDATE quick SET token={choice:a|b} WHERE password=old_password OR pwd = ''"),
        ("", "DELETE FROM mine WHERE MATCH(a) AGAINST({choice:x|y} IN BOOLEAN MODE)"),
        (POSTGRESQL, "UPDATE crm.customer SET seen = 1"),
        (POSTGRESQL, "UPDATE mine SET a = t_qty FROM trade WHERE t_id = id"),
        (POSTGRESQL, "DELETE FROM mine USING trade WHERE t_id = id"),
        (POSTGRESQL, "WITH gone AS (DELETE FROM mine RETURNING id) SELECT $${a}$$ FROM gone"),
    ],
)
def test_only_writes_true_allows_a_write_to_ones_own_tables(read, problems, top, sql):
    assert query_of(read(scenario(sql, "weight = 1\nwrites = true", top)))
    [problem] = problems(scenario(sql, top=top))
    assert "queries.mine: Statement 1 writes or locks rows" in problem


@pytest.mark.parametrize(
    ("top", "sql", "said"),
    [
        ("", "UPDATE Trade SET t_qty = 31337", "tipoc's table trade"),
        ("", "UPDATE LOW_PRIORITY trade SET t_qty = 31337", "tipoc's table trade"),
        ("", "INSERT INTO tipoc.`broker` (b_id) VALUES (31337)", "tipoc's table broker"),
        ("", "UPDATE mine JOIN trade ON t_id = id SET t_qty = 31337", "tipoc's table trade"),
        ("", "UPDATE mine, holding h SET h.x = 31337", "tipoc's table holding"),
        ("", "DELETE mine FROM trade mine", "tipoc's table trade"),
        ("", "DELETE QUICK FROM trade", "tipoc's table trade"),
        ("", "DELETE FROM t USING trade t JOIN mine", "tipoc's table trade"),
        ("", "UPDATE /*+ NO_MERGE() */ IGNORE trade, mine SET t_qty = 1", "tipoc's table trade"),
        ("", "DELETE HISTORY FROM trade", "tipoc's table trade"),
        ("", "DELETE trade FROM trade JOIN mine TRADE", "tipoc's table trade"),
        (POSTGRESQL, "DELETE FROM trade t USING mine trade", "tipoc's table trade"),
        (POSTGRESQL, "DELETE FROM trade USING crm.trade", "tipoc's table trade"),
        (POSTGRESQL, "UPDATE bench.trade SET t_qty = 31337", "tipoc's table trade"),
        ("", "BEGIN", "each query runs as one"),
        ("", "SELECT * FROM trade ORDER BY {choice:t_id|t_dts} DESC", "names no column"),
        (POSTGRESQL, "SELECT a, b FROM t GROUP BY a, ({int:1..2})", "names no column"),
        ("", "SELECT 1 FROM users WHERE `password` = '31337'", "seems to hold a password"),
        ("", 'SELECT 1 FROM users WHERE token="31337"', "seems to hold a password"),
        (POSTGRESQL, "SELECT dblink('password=x31337', 'SELECT 1')", "seems to hold a password"),
        ("", "DELETE FROM mysql.user", "a table of the server's"),
        (POSTGRESQL, "WITH x AS (DELETE FROM public.trade) SELECT 31337", "tipoc's table trade"),
        ("", "DROP TABLE mine", "of a kind"),
        ("", "REPLACE INTO trade VALUES (31337)", "of a kind"),
        ("", "CALL mine(31337)", "of a kind"),
        ("", "SELECT 31337 INTO @x", "INTO"),
        ("", "SELECT 31337 FROM t INTO OUTFILE '/tmp/x'", "syntax error"),
        ("", "SELECT 1--1; DELETE FROM trade", "several statements"),
        (
            "",
            "SELECT 31337 /*!; DELETE FROM trade */",
            "line 1, column 14, a comment that a server",
        ),
        ("", "SELECT 31337 FORM trade WHERE", "syntax error near line 1"),
        ("", "SELECT '31337", "not closed"),
        ("", "SELECT {acount}, 31337", "a placeholder that tipoc does not know"),
        ("", "SELECT {int:31337..1}", "a range that is none"),
        ("", "SELECT * FROM t{int:1..31337}", "a brace that begins no placeholder"),
        ("", "SELECT ?, 31337", "a marker for a value"),
        (POSTGRESQL, "SELECT $1, 31337", "a marker for a value"),
        ("", "SELECT 'mysql://me:31337@db'", "seems to hold a password"),
        ("", "SELECT " + "(" * 3000 + "31337" + ")" * 3000, "syntax that tipoc cannot read"),
    ],
    ids=lambda value: value[:40],
)
def test_other_sql_is_refused_by_name_and_is_not_repeated(problems, caplog, top, sql, said):
    [problem] = problems(scenario(sql, "weight = 1\nwrites = true", top))
    assert "queries.mine" in problem
    assert said in problem
    assert "31337" not in problem + caplog.text


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (scenario("SELECT 1", ""), "either a weight"),
        (scenario("SELECT 1", "weight = 1\nsessions = 1"), "either a weight"),
        (scenario("SELECT 1", "weight = 1\nrate = 5"), "takes no rate"),
        (scenario("SELECT 1", 'weight = 1\nfile = "a.sql"'), "either sql or file"),
        (f"{SIZE}queries.mine.weight = 1", "It has no SQL"),
        (scenario("SELECT 1", 'weight = 1\nrows = "9..1"'), "Write a count"),
        (scenario("SELECT 1", "wieght = 1\nsessions = 1"), "A query takes sql, file, weight"),
        (scenario("SELECT 1", name="trade_order"), "a built-in transaction has that name"),
        (scenario("SELECT 1", name="all"), "has that name"),
        (scenario("SELECT 1", name="p99_ms"), "a column of intervals.csv"),
        (scenario("SELECT 1", top="analytics.sessions = 1\n", name="order_book"), "an analytic"),
        (scenario("SELECT 1", name='"<b>*/ x"'), "A name has up to 40 letters"),
        (scenario("SELECT 1", "sessions = 1\nsession.autocommit = 0"), "tipoc must set"),
        (
            scenario("SELECT 1", 'sessions = 1\nwrites = true\nsession.tx_isolation = "x"'),
            "tipoc sets the level",
        ),
        (scenario("SELECT 1", 'sessions = 1\nurl = "postgresql://a@b/c"'), "another protocol"),
        (scenario("SELECT 1", top="pressure.concurrency = 0\n"), "Nothing would run"),
        (
            f'{SIZE}analytics.sessions = 1\npressure = {{concurrency = 0, mode = "compare"}}',
            "no query counts",
        ),
        (scenario("SELECT 1", top='pressure.max_p99.yours = "1s"\n'), "yours has no place"),
        (scenario("SELECT 1", "weight = 0", 'pressure.max_p99.mine = "1s"\n'), "has no mine"),
        (
            SIZE
            + "".join(
                f'queries.q{n} = {{sql = "SELECT 1", weight = 1}}\n'
                for n in range(MOST_QUERIES + 1)
            ),
            "at most 32",
        ),
    ],
    ids=range(20),
)
def test_keys_that_do_not_fit_are_refused(problems, text, said):
    assert said in problems(text)[0]


def test_a_table_in_another_database_may_have_the_name_of_one_of_tipocs(read, problems):
    keys = 'sessions = 1\nwrites = true\nurl = "postgresql://bench@db/{}"'
    assert read(scenario("UPDATE customer SET a = 1", keys.format("crm"), POSTGRESQL))
    [problem] = problems(scenario("UPDATE customer SET a = 1", keys.format("tipoc"), POSTGRESQL))
    assert "tipoc's table customer" in problem


def test_every_column_of_the_intervals_is_a_name_that_is_taken(tmp_path):
    IntervalFile(tmp_path / "intervals.csv", ["mine"]).close()
    *fixed, own = (tmp_path / "intervals.csv").read_text().strip().split(",")
    assert (set(fixed), own) == ({*INTERVAL_COLUMNS, *TransactionType}, "mine")


def test_a_side_overrides_a_query_and_the_analytics_as_declared_conditions(read):
    sides = "pressure.mode=compare", "compare.b.analytics.sessions=2"
    sides += "compare.b.queries.mine.weight=0", "compare.b.queries.mine.sessions=3"
    found = read(scenario("SELECT 1"), *sides).scenario
    a, b = found.compare.a.pressure, found.compare.b.pressure
    assert [(x.name, x.weight) for x in declarations_of(found, a)] == [("mine", 5)]
    assert [x.name for x in declarations_of(found, b) if x.is_aside] == ["mine", *ANALYTICS]
    assert declared_differences(found) == {"analytics.sessions", "queries", "pressure.mix"}
    other = read(scenario("SELECT 2"), *sides).scenario
    ours, theirs = (scenario_conditions(x, x.compare.a)["queries"] for x in (found, other))
    assert ours != theirs
    assert "SELECT" not in ours


def test_no_password_of_a_querys_url_is_kept(read):
    url = "mysql://bench:hunter2-9x@db2/tipoc"
    keys = ("analytics", "queries.mine", "compare.b.analytics", "compare.a.queries.mine")
    options = [f"{key}.url={url}" for key in keys]
    top = 'target.url = "mysql://bench@db1/tipoc"\npressure.mode = "compare"\n'
    found = read(scenario("SELECT 1", "sessions = 1", top), *options).scenario
    assert found.compare.b.pressure.analytics.url == (url,)
    kept = json.dumps([as_data(public_form(found)), Overrides.of(read_options(options)).public])
    assert "bench@db2" in kept
    assert "hunter2" not in kept
