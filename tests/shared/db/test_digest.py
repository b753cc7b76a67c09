from datetime import date, datetime, timedelta
from decimal import Decimal

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from shared.base.dialect import ServerKind
from shared.db.connections import DIALECTS, connect
from shared.db.digest import Digest, digest_from_sql
from shared.db.queries import query
from shared.world import schema
from shared.world.catalog import TABLES
from shared.world.key_ranges import KeyRange, key_ranges
from tests.support.digests import csv_line, digest_of_lines
from tests.support.worlds import connect_to_load, load_csv, load_world, small_world
from worker.generate.cells import from_values
from worker.generate.encoder import Encoder

SAMPLE = schema.Table(
    "sample",
    ("id",),
    {
        "id": schema.INT,
        "number": schema.BIGINT.or_null(),
        "money": schema.decimal(15, 2).or_null(),
        "rate": schema.decimal(6, 5),
        "day": schema.DATE.or_null(),
        "moment": schema.DATETIME.or_null(),
        "code": schema.code(8).or_null(),
        "words": schema.text(200).or_null(),
        "body": schema.BLOB.or_null(),
    },
)
EPOCH = datetime(1970, 1, 1)
AWKWARD = [
    None,
    "",
    "NULL",
    "\\N",
    "N",
    '"',
    '""',
    "\\",
    '\\"',
    "a,b",
    '","',
    "\n",
    "\\n",
    "\r\n",
    "\n\\.\n",
    "\0",
    " ",
    "é𝄞",
    "'",
]
cell_rows = st.lists(
    st.tuples(
        st.none() | st.integers(-(10**16) + 1, 10**16 - 1),
        st.none() | st.integers(-(10**15) + 1, 10**15 - 1),
        st.integers(-999_999, 999_999),
        st.none() | st.integers(-300_000, 2_900_000),
        st.none() | st.integers(-(10**13), 10**14),
        st.none() | st.text("ABLNUZ019_", max_size=8),
        st.sampled_from(AWKWARD) | st.text(max_size=200),
        st.none() | st.binary(max_size=200),
    ),
    min_size=1,
    max_size=8,
)


def as_python(identifier, number, money, rate, day, moment, *texts):
    return (
        identifier,
        number,
        None if money is None else Decimal(money).scaleb(-2),
        Decimal(rate).scaleb(-5),
        None if day is None else EPOCH.date() + timedelta(days=day),
        None if moment is None else EPOCH + timedelta(milliseconds=moment),
        *texts,
    )


def in_server(connection, sql):
    return digest_from_sql(query(connection, sql)[0])


def test_literal_vectors_fix_the_line_and_the_digest():
    row = (
        1,
        None,
        Decimal("-0.5"),
        Decimal("0.15"),
        date(2005, 1, 3),
        datetime(2005, 1, 3, 9, 0, 0, 70_000),
        "",
        'a"\\\r\né',
        b"\xff",
    )
    assert csv_line(SAMPLE, row) == (
        b'1,\\N,-0.50,0.15000,2005-01-03,2005-01-03 09:00:00.070,"","a\\"\\\\\\r\\n\xc3\xa9","\xff"'
    )
    # SHA-256("abc") is the standard's own example. Twice over, it wraps past 2**256.
    assert digest_of_lines([b"abc"]) == Digest(
        1, "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"
    )
    twice = digest_of_lines([b"abc"]) + digest_of_lines([b"abc"])
    assert twice == Digest(2, "74f02d7f1e039fd4828281bcbb5c44476006c3472c2ef5396821fec3e4002b5a")
    assert Digest().hex == "fd9259b622ad543ed11bd7b5af39f500529ec67a11bef89ce1f073d3b4d4bfa1"
    assert twice.hex == "27be431aaedd0cfdfab40c40a43dd28580258454ae9bd5716ad809d01ad8a6da"


@pytest.mark.parametrize("layout", [1, 2])
def test_compiled_python_and_sql_forms_agree(any_server, layout, tmp_path):
    kind = ServerKind(any_server.kind)
    is_postgresql = kind is ServerKind.POSTGRESQL
    if is_postgresql and layout == 2:
        pytest.skip("PostgreSQL has no layout 2")
    with connect_to_load(any_server.new_database()) as connection:
        query(connection, DIALECTS[kind].create_table_sql(SAMPLE, layout))

        @settings(max_examples=40)
        @given(cell_rows)
        @example([(0, 0, 0, 0, 1, "NULL", t, t if t is None else t.encode()) for t in AWKWARD])
        @example(
            [(10**n, 1 - 10**n, -1, -1, -1, "", "x" * n, bytes(range(256))) for n in range(16)]
        )
        def check(drawn):
            if is_postgresql:  # Its text cannot hold a zero byte, which its blobs can.
                drawn = [
                    (*row, text and text.replace("\0", "0"), blob) for *row, text, blob in drawn
                ]
            cells = [(n, *row) for n, row in enumerate(drawn)]
            rows = [as_python(*row) for row in cells]
            expected = digest_of_lines(csv_line(SAMPLE, row) for row in rows)
            (chunk,) = Encoder(layout).chunks(from_values(SAMPLE, cells))
            assert chunk.digest == expected
            (tmp_path / "sample.csv").write_bytes(chunk.data)
            query(connection, "DELETE FROM sample")
            load_csv(connection, SAMPLE, tmp_path / "sample.csv", layout)
            names = ", ".join(SAMPLE.columns)
            assert query(connection, f"SELECT {names} FROM sample ORDER BY id") == rows
            assert in_server(connection, DIALECTS[kind].digest_sql(SAMPLE, KeyRange())) == expected
            if layout == 2:
                assert (
                    in_server(connection, DIALECTS[kind].stored_digest_sql(SAMPLE, KeyRange()))
                    == expected
                )

        check()


def test_awkward_texts_stay_distinct():
    lines = {csv_line(SAMPLE, as_python(1, 0, 0, 0, 0, 0, "", text, None)) for text in AWKWARD}
    assert len(lines) == len(AWKWARD)


@pytest.mark.full
def test_key_ranges_add_up_to_the_generators_digest_and_notice_changes(sql_server):
    endpoint, world = sql_server.new_database(), small_world()
    tables, kind = load_world(endpoint, world, layout=2), ServerKind(sql_server.kind)
    with connect(endpoint) as connection:

        def parts(name, sql_of=DIALECTS[kind].digest_sql):
            table = TABLES[name]
            ranges = key_ranges(table, world, 3)
            return [in_server(connection, sql_of(table, each)) for each in ranges]

        for name, result in tables.items():
            for sql_of in (DIALECTS[kind].digest_sql, DIALECTS[kind].stored_digest_sql):
                found = parts(name, sql_of)
                assert sum(found, Digest()) == result.digest, name
                assert len(found) == 1 or min(p.count for p in found) >= result.rows / 4, name

        moved = DIALECTS[kind].stored_digest_sql(TABLES["broker"], KeyRange())
        assert query(connection, moved)[0][-1] == 0
        query(connection, "UPDATE broker SET b_comm_total = b_comm_total + 0.01 LIMIT 1")
        assert sum(parts("broker"), Digest()) != tables["broker"].digest
        assert query(connection, moved)[0][-1] == 1

        query(connection, "INSERT INTO watch_list (wl_id, wl_c_id) VALUES (-1, 1), (9e18, 1)")
        assert sum(parts("watch_list"), Digest()).count == tables["watch_list"].rows + 2
