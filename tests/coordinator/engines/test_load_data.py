import threading
from contextlib import suppress
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from coordinator.attempt.console import Console
from coordinator.engines.mysql import load_data
from coordinator.engines.mysql.statistics import InnodbStatistics
from coordinator.engines.streamed_import import cut_at_lines
from coordinator.scenario.model import LOAD_DATA, PrepareSettings, Scenario
from coordinator.targets.database_lock import end_leftover_sessions, enlist
from coordinator.targets.loading import TableSource
from shared.base.dialect import ServerKind
from shared.base.errors import Failure
from shared.db.errors import DbError
from shared.db.queries import query
from shared.object_store import StoreSpec, folder
from shared.protocol.generation import SourceObject
from shared.world.catalog import TABLES
from tests.support.servers import wait_until
from tests.support.targets import target_at

GOOD = b'"AA","Energy"\n"BB","Caf\xc3\xa9 \\"\\\\\\n"\n'


@pytest.fixture
def target(sql_server):
    endpoints = (sql_server.new_database(),)
    target = target_at(*endpoints)
    sql(target, target.dialect.create_table_sql(TABLES["sector"], 1))
    return target


def sql(target, statement):
    with target.connect() as connection:
        return query(connection, statement)


def importer_at(target):
    scenario = Scenario("x", 2**20, prepare=PrepareSettings(import_executor=LOAD_DATA))
    env = SimpleNamespace(scenario=scenario, attempt=SimpleNamespace(layout=1))
    return target.engine.importer(env, 1)


def load(target, tmp_path, data, rows):
    (tmp_path / "sector").mkdir(exist_ok=True)
    (tmp_path / "sector/a.csv").write_bytes(data)
    stored = SourceObject("sector/a.csv", len(data), "", rows)
    source = TableSource("sector", (), StoreSpec(str(tmp_path)), (stored,), None)
    receipts, progress = [], []
    importer = importer_at(target)
    importer.import_tables([source], progress.append, lambda _, receipt: receipts.append(receipt))
    assert sum(progress) == len(data)
    return receipts


@given(st.lists(st.text("ab\n", max_size=9).map(str.encode)), st.integers(1, 20))
def test_pieces_keep_every_byte_and_end_with_a_line(chunks, least):
    pieces = list(cut_at_lines(chunks, least))
    assert b"".join(pieces) == b"".join(chunks)
    assert all(piece.endswith(b"\n") for piece in pieces[:-1])


def in_small_pieces(monkeypatch):
    monkeypatch.setattr(load_data, "PIECE_BYTES", 5)
    monkeypatch.setattr(folder, "READ_CHUNK_BYTES", 3)


def test_an_object_loads_in_several_pieces(target, tmp_path, monkeypatch):
    in_small_pieces(monkeypatch)
    monkeypatch.setattr(load_data, "LARGEST_BYTES", 0)
    [receipt] = load(target, tmp_path, GOOD, 2)
    assert (receipt.rows, receipt.adopted) == (2, False)
    assert sql(target, "SELECT * FROM sector ORDER BY 1") == [
        ("AA", "Energy"),
        ("BB", 'Café "\\\n'),
    ]


def test_mariadb_takes_a_table_in_one_statement_and_other_servers_in_pieces(
    target, tmp_path, monkeypatch
):
    def loads():
        return int(sql(target, "SHOW GLOBAL STATUS LIKE 'Com_load'")[0][1])

    in_small_pieces(monkeypatch)
    before = loads()
    [receipt] = load(target, tmp_path, GOOD, 2)
    assert (receipt.rows, receipt.adopted) == (2, False)
    assert loads() - before == (1 if target.kind is ServerKind.MARIADB else 2)
    assert sql(target, "SELECT * FROM sector FORCE INDEX (i_sc_name) ORDER BY 2") == [
        ("BB", 'Café "\\\n'),
        ("AA", "Energy"),
    ]


@pytest.mark.parametrize("bad", [b'"AA","Again"\n', b'"CCC","Long key"\n'])
def test_a_fault_in_a_bulk_insert_is_named_by_a_load_in_pieces(target, tmp_path, monkeypatch, bad):
    in_small_pieces(monkeypatch)
    with pytest.raises(Failure, match=r"sector failed in the server, after row 2 of .*a\.csv"):
        load(target, tmp_path, GOOD + bad, 3)


def test_a_bulk_insert_that_the_server_turns_down_gives_way_to_pieces(
    target, tmp_path, monkeypatch
):
    in_small_pieces(monkeypatch)
    refuse = "IF NOT @@unique_checks AND NEW.sc_id = 'BB' THEN SIGNAL SQLSTATE '45000'; END IF"
    sql(target, f"CREATE TRIGGER full_disk BEFORE INSERT ON sector FOR EACH ROW {refuse}")
    [receipt] = load(target, tmp_path, GOOD, 2)
    assert (receipt.rows, sql(target, "SELECT COUNT(*) FROM sector")) == (2, [(2,)])


def test_a_table_that_would_outlast_the_others_is_not_loaded_in_bulk(mariadb, monkeypatch):
    monkeypatch.setattr(load_data, "usable_cores", lambda: 4)
    target = target_at(mariadb.endpoint)
    sizes = {"long": 600, "middling": 300, "tiny": 5, "other": 95}
    sources = [
        TableSource(name, (), StoreSpec("/"), (SourceObject(name, size, "", 0),), None)
        for name, size in sizes.items()
    ]
    assert load_data.bulk_tables(target, sources, 2, 10) == {"long", "middling", "other"}
    assert load_data.bulk_tables(target, sources, 64, 10) == {"middling", "other"}
    assert importer_at(target).may_bulk
    for version in ("10.11.6-MariaDB", "11.4.2-MariaDB", "11.8.0", "8.0.11-TiDB-v8.5.6"):
        older = target_at(mariadb.endpoint, version=version)
        assert not importer_at(older).may_bulk


@pytest.mark.parametrize(
    "bad",
    [
        b'"AA","Again"\n',
        b'"CCC","Long key"\n',
        b'"CC"\n',
        b'"CC","a","b"\n',
        b'"CC",\\N\n',
        b'"CC","cut',
    ],
)
def test_a_warning_fails_the_load_and_commits_nothing(target, tmp_path, bad):
    with pytest.raises(Failure, match=r"LOAD DATA into table sector failed .*sector/a\.csv"):
        load(target, tmp_path, GOOD + bad, 3)
    assert sql(target, "SELECT * FROM sector") == []


def test_a_wrong_row_count_fails_the_load(target, tmp_path):
    with pytest.raises(Failure, match=r"took 2 rows .* receipt says 3"):
        load(target, tmp_path, GOOD, 3)


def test_a_server_that_refuses_local_files_gets_its_cure(target, tmp_path):
    sql(target, "SET GLOBAL local_infile = OFF")
    try:
        with pytest.raises(Failure, match="SET GLOBAL local_infile = ON"):
            load(target, tmp_path, GOOD * 10_000, 2)
    finally:
        sql(target, "SET GLOBAL local_infile = ON")


def test_a_dead_coordinators_statement_is_ended_and_a_bystander_is_not(target):
    def write_slowly():
        with suppress(DbError):
            query(leftover, "INSERT INTO sector SELECT 'ZZ', SLEEP(200)")

    def sleepers():
        return sql(target, "SELECT 1 FROM information_schema.processlist WHERE info LIKE 'INSERT%'")

    with target.connect() as leftover, target.connect() as bystander:
        enlist(leftover, target)
        leftover.begin()
        writer = threading.Thread(target=write_slowly)
        writer.start()
        wait_until(sleepers)
        end_leftover_sessions(target, Console())
        assert sleepers() == []
        assert query(bystander, "SELECT COUNT(*) FROM sector") == [(0,)]
        writer.join()


def test_statistics_pass_for_an_empty_table_and_fail_when_stale(target):
    statistics = InnodbStatistics()
    with target.connect() as connection:
        query(connection, "ALTER TABLE sector STATS_AUTO_RECALC=0")
        statistics.analyze(connection, "sector")
        assert statistics.validate(connection, {"sector": 0})["sector"].valid

        query(connection, "INSERT INTO sector VALUES " + ",".join(f"({n}, {n})" for n in range(99)))
        assert not statistics.validate(connection, {"sector": 99})["sector"].valid
        query(connection, "FLUSH TABLES sector")
        stale = statistics.validate(connection, {"sector": 99})["sector"]
        assert not stale.valid
        assert "sector" in stale.problem

        statistics.analyze(connection, "sector")
        assert statistics.validate(connection, {"sector": 99})["sector"].valid
        with pytest.raises(Failure, match="ANALYZE TABLE absent failed"):
            statistics.analyze(connection, "absent")


@pytest.mark.parametrize("true_rows", [20, 990])
def test_a_rough_estimate_alone_does_not_fail_the_statistics(target, true_rows):
    statistics = InnodbStatistics()
    with target.connect() as connection:
        query(connection, "INSERT INTO sector VALUES " + ",".join(f"({n}, {n})" for n in range(99)))
        statistics.analyze(connection, "sector")
        judged = statistics.validate(connection, {"sector": true_rows})["sector"]
    assert (judged.valid, judged.row_count) == (True, 99)
