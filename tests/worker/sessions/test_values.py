"""Every transport and statement form carries the same values both ways."""

import random
from datetime import datetime, timedelta
from decimal import Decimal

import pytest

from tests.support.marks import on_every_server
from tests.worker.sessions.bank import BALANCE, job_of, statement
from worker.sessions.engine import JobStatus
from worker.transactions.statement import DATE, INT, MONEY, RATE, TEXT, TIME

TABLE = """CREATE TABLE sample (id INT PRIMARY KEY, big BIGINT,
    words {}, money DECIMAL(15, 2), rate DECIMAL(6, 5), moment {}(3), day DATE)"""
STORE = statement("""INSERT INTO sample VALUES
    ({id:int}, {big:int}, {words:text}, {money:money}, {rate:rate}, {moment:time}, {day:date})""")
LOAD = statement("SELECT * FROM sample ORDER BY id", INT, INT, TEXT, MONEY, RATE, TIME, DATE)
WORDS = [
    "",
    "O'Hara",
    'a"b',
    "\\",
    "\\'; DROP TABLE sample; -- ",
    "%s ? {a:int}",
    "\0\n\x1a",
    "né😀",
]


def make_table(bank):
    types = bank.own(("MEDIUMTEXT CHARSET utf8mb4", "DATETIME"), ("TEXT", "TIMESTAMP"))
    bank.query(TABLE.format(*types))


def samples(bank, count):
    words = [each.replace("\0", bank.own("\0", "")) for each in WORDS]
    draw = random.Random(1)
    return [
        (
            number,
            draw.choice([0, -1, 2**63 - 1, draw.randrange(-(2**62), 2**62)]),
            words[number % len(words)] * draw.choice([1, 1, 40]),
            draw.choice([0, -5, draw.randrange(-(10**14), 10**14)]),
            draw.randrange(-999_999, 999_999),
            draw.randrange(-(10**12), 5 * 10**12)
            // (unit := draw.choice([1, 1000, 86_400_000]))
            * unit,
            draw.randrange(-40_000, 50_000),
        )
        for number in range(count)
    ]


@on_every_server
@pytest.mark.parametrize(
    ("sql_mode", "conforming"),
    [("STRICT_ALL_TABLES", False), ("NO_BACKSLASH_ESCAPES,ANSI_QUOTES", True)],
)
def test_values_survive_the_round_trip_under_any_sql_mode(bank, open_rig, sql_mode, conforming):
    make_table(bank)
    rows = samples(bank, 200)
    default = f"DATABASE {bank.endpoint.database} SET standard_conforming_strings = {conforming}"
    bank.query(bank.own("DO 0", f"ALTER {default}"))
    rig = open_rig(variables=bank.own({"sql_mode": sql_mode}, {}))
    job = rig.run(job_of([STORE(*row) for row in rows], [LOAD(), LOAD()], writes=True))
    assert (job.problem, job.outcome) == ("", [rows, rows])
    epoch = datetime(1970, 1, 1)
    assert bank.query("SELECT words, money, rate, moment, day FROM sample ORDER BY id") == [
        (
            words,
            Decimal(money) / 100,
            Decimal(rate) / 100_000,
            epoch + timedelta(milliseconds=moment),
            (epoch + timedelta(days=day)).date(),
        )
        for _, _, words, money, rate, moment, day in rows
    ]


def test_nulls_narrow_integers_sums_and_repeated_placeholders(bank, open_rig):
    bank.query("""CREATE TABLE narrow (a TINYINT, b TINYINT UNSIGNED, c SMALLINT, d MEDIUMINT,
        e INT UNSIGNED, f INT, g DATE, h CHAR(1), i DECIMAL(9, 4))""")
    bank.query("INSERT INTO narrow VALUES (-3, 200, -300, -70000, 4e9, NULL, NULL, NULL, -1.2399)")
    every = statement("SELECT * FROM narrow", INT, INT, INT, MONEY, INT, INT, DATE, TEXT, MONEY)
    sums = statement("SELECT SUM(b), SUM(f), COUNT(*) FROM narrow", INT, MONEY)
    twice = statement("SELECT a FROM narrow WHERE a < {n:int} AND b > {n:int} LIMIT {m:int}", INT)
    trip = [every(), sums(), twice(5, 1), twice(-5, 1), statement("SELECT * FROM account")()]
    assert open_rig().run(job_of(trip, trip)).outcome == [
        [(-3, 200, -300, -7_000_000, 4_000_000_000, None, None, None, -123)],
        [(200, None)],
        [(-3,)],
        [],
        3,
    ]


@on_every_server
def test_a_200_kb_result_and_a_trip_larger_than_the_send_buffer(bank, open_rig):
    make_table(bank)
    rows = [(number, 0, 'x"' * 100_000, 0, 0, 0, 0) for number in range(40)]
    first = statement("SELECT words FROM sample WHERE id = 0", TEXT)
    counted = statement("SELECT words FROM sample WHERE id < 3")
    job = job_of([STORE(*row) for row in rows], [first(), counted(), BALANCE(1)], writes=True)
    assert open_rig().run(job).outcome == [[(rows[0][2],)], 3, [(0,)]]


@on_every_server
def test_replies_may_be_cut_at_any_byte(bank, proxy, open_rig):
    make_table(bank)
    rows = samples(bank, 3)
    rig = open_rig(proxy.endpoint)
    rig.until_connected()
    proxy.piece_size = lambda: 1
    stored, rejected, after = rig.run_all(
        [
            job_of([STORE(*row) for row in rows], [LOAD(), BALANCE(1)], writes=True),
            job_of([BALANCE(1), STORE(*rows[0]), BALANCE(2)], writes=True),
            job_of([BALANCE(3)]),
        ]
    )
    assert stored.outcome == [rows, [(0,)]]
    assert (rejected.status, "uplicate" in rejected.problem) == (JobStatus.BLOCKED, True)
    assert after.outcome == [[(0,)]]


@pytest.mark.parametrize(
    ("sql", "kinds"),
    [
        ("SELECT 'abc'", [INT]),
        ("SELECT 'abc'", [TIME]),
        ("SELECT 1", [INT, INT]),
        ("SELECT X'FF'", [TEXT]),
        ("DELETE FROM note", [INT]),
    ],
)
@on_every_server
def test_a_result_of_the_wrong_kind_blocks_and_leaves_the_session_usable(
    bank, open_rig, sql, kinds
):
    if kinds == [TEXT] and bank.own(False, True):
        sql, kinds = "SELECT CAST('NaN' AS NUMERIC)", [MONEY]  # Its text is always UTF-8.
    wrong, after = open_rig().run_all(
        [job_of([statement(sql, *kinds)(), BALANCE(1)]), job_of([BALANCE(1)])]
    )
    assert wrong.status is JobStatus.BLOCKED
    assert "not of the kinds" in wrong.problem
    assert after.outcome == [[(0,)]]
