"""Table options, statements after the load, and changes made by hand."""

import json
import signal
import sys

import pytest

from coordinator.load.after_load import run_statements
from shared.base.errors import Failure
from tests.coordinator.guard.evidence import assert_honest, assert_valid
from tests.coordinator.load.loads import Load, not_resumed
from tests.support.cli import Tipoc
from tests.support.fleets import running, settings
from tests.support.servers import databases, files_by_table, tables_in, url_of, wait_until
from tests.system.survival import codes, text_of

SHORT = {"pressure__warmup": 0, "pressure__duration": 1}
SECRET = "s3cr3tWord"
RESTORE = settings(pressure__restore="true")
INDEX = "CREATE INDEX i_mine ON trade (t_qty, t_dts)"
HAS_INDEX = "SHOW INDEX FROM trade WHERE Key_name = 'i_mine'"
ADDED = "Table trade has the added index i_mine (t_qty,t_dts)."
LOOK_FOR_THE_INDEX = f"""
import sys, MySQLdb
link = MySQLdb.connect(host="127.0.0.1", port=int(sys.argv[1]), user="root", database=sys.argv[2])
print(bool(link.cursor().execute({HAS_INDEX!r})), file=open("seen", "a"))
"""


def after_load(*statements):
    return settings(schema__after_load=json.dumps(statements))


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ("ROW_FORMAT=NO_SUCH_FORMAT", "NO_SUCH_FORMAT"),
        ("COMMENT='mine'", "Leave COMMENT out"),
        ("ROW_FORMAT=DYNAMIC; DROP TABLE broker", "holds a statement"),
    ],
)
def test_bad_table_options_are_refused_and_leave_nothing(mariadb, tmp_path, options, said):
    endpoint = mariadb.unused_database()
    chosen = settings(target__url=url_of(endpoint), schema__table_options__trade=options)
    message = Tipoc(tmp_path).refuses("init", *chosen)
    assert "table trade" in message
    assert said in message
    assert endpoint.database not in databases(mariadb)
    assert not (tmp_path / "runs").exists()


@pytest.mark.parametrize(
    "line",
    [
        f"schema.after_load = [\"CREATE USER u IDENTIFIED BY '{SECRET}'\"]",
        f"schema.table_options = \"CONNECTION='mysql://u:{SECRET}@127.0.0.1/d/t'\"",
    ],
)
def test_sql_with_a_secret_is_refused_before_anything_is_stored(mariadb, tmp_path, line):
    url = url_of(mariadb.unused_database())
    result = Tipoc(tmp_path, f'size = "10M"\ntarget.url = "{url}"\n{line}').run("init", "--json")
    assert result.returncode == 2
    assert SECRET not in result.stdout + result.stderr
    assert not (tmp_path / "runs").exists()


@pytest.mark.full
def test_compression_and_partitions_pass_all_stages_and_outlast_a_restore(mariadb, tmp_path):
    compressed, partitioned = "ROW_FORMAT=COMPRESSED", "PARTITION BY HASH (t_id) PARTITIONS 4"
    load = Load(tmp_path, mariadb, schema__table_options=compressed, **SHORT)
    load.passes("cleanup")
    load.passes("init", *settings(schema__table_options__trade=partitioned))
    load.sql("CREATE INDEX i_early ON broker (b_num_trades)")
    prepared = load.passes("prepare")
    on_disk = files_by_table(mariadb.folder / "data" / load.endpoint.database)
    assert prepared["stored_bytes"] == pytest.approx(on_disk.total(), rel=0.2)
    for name, table in prepared["tables"].items():
        assert table["stored_bytes"] == pytest.approx(on_disk[name], rel=0.2), name
    first, second = load.passes("run"), load.passes("run", *RESTORE)
    assert first["schema"] == second["schema"]
    assert not {"schema_changed", "schema_not_restored"} & {*codes(first), *codes(second)}
    options = dict(
        load.sql(
            "SELECT table_name, create_options FROM information_schema.tables"
            " WHERE table_schema = DATABASE()"
        )
    )
    assert options.pop("trade") == "partitioned"
    assert [each.upper() for each in options.values()] == [compressed] * 32
    assert load.sql("SHOW INDEX FROM broker WHERE Key_name = 'i_early'")
    assert (
        "Table trade has the options PARTITION BY HASH (t_id) PARTITIONS 4." in second["departures"]
    )
    assert "at init" in load.refuses("run", *settings(schema__table_options="ENGINE=Aria"))
    load.passes("cleanup")
    assert not tables_in(mariadb, load.endpoint)
    assert_valid(load.root)


@pytest.mark.full
def test_prepare_resumes_once_a_statement_is_corrected(mariadb, tmp_path):
    load = Load(tmp_path, mariadb, **SHORT)
    dropped, wrong = "DROP INDEX i_t_s_symb_dts ON trade", "CREATE INDEX i ON broker (nothing)"
    said = load.fails("prepare", *after_load(dropped, wrong))
    assert "Statement 2 of schema.after_load" in said
    assert "Key column 'nothing' doesn't exist" in said

    ids = load.table_ids()
    with load.restoring() as (env, target):  # As an earlier release may have stored them.
        with pytest.raises(Failure, match="removed the ownership mark of table sector") as failure:
            run_statements(env, target, ["ALTER TABLE sector COMMENT='mine'"])
        load.sql(str(failure.value).partition("Put it back with ")[2].partition(". Then")[0])
        with pytest.raises(Failure, match="made mine"):
            run_statements(env, target, ["CREATE TABLE mine (a INT)"])
        load.sql("DROP TABLE mine")

    rounding = "ALTER TABLE charge MODIFY ch_chrg DECIMAL(10, 0)"
    said = load.fails("prepare", *after_load(dropped, rounding))
    assert "Table charge fails the check after schema.after_load" in said
    assert load.table_ids()["trade"] == ids["trade"]

    receipt = load.passes("prepare", *after_load(INDEX))
    assert not_resumed(receipt) == {"trade", "charge"}
    assert receipt["schema"]["after_load"] == [INDEX]
    steps = list(receipt["step_seconds"])
    assert steps.index("index") < steps.index("after_load") < steps.index("analyze")
    run = load.passes("run", *RESTORE)
    assert run["departures"] == ["schema.after_load ran 1 statement.", ADDED]
    assert load.sql(HAS_INDEX)
    assert_valid(load.root)


@pytest.fixture(scope="module")
def load(mariadb, tmp_path_factory):
    load = Load(tmp_path_factory.mktemp("load"), mariadb, **SHORT)
    load.passes("prepare")
    return load


@pytest.mark.full
def test_a_change_by_hand_is_shown_and_no_restore_undoes_it_unasked(load):
    load.sql(INDEX)
    receipt = load.passes("run")
    assert (receipt["standard"], receipt["schema"]["differences"]) == (False, [ADDED])
    assert ADDED in text_of(receipt, "schema_changed")
    ids = load.table_ids()
    for arguments in (RESTORE, settings(pressure__mode="compare")):
        said = load.refuses("run", *arguments)
        assert ADDED in said
        assert "schema.after_load" in said
    assert load.table_ids() == ids
    load.sql("ALTER TABLE trade_type ROW_FORMAT=COMPRESSED")
    only_named = after_load(INDEX, "ANALYZE TABLE trade_type")
    assert "options ROW_FORMAT=COMPRESSED" in load.refuses("run", *RESTORE, *only_named)
    load.sql("ALTER TABLE trade_type ROW_FORMAT=DEFAULT")
    ids = load.table_ids()
    assert "pressure.restore=true" in load.refuses("run", *after_load(INDEX))
    assert load.table_ids() == ids

    kept = load.passes("run", *RESTORE, *after_load(INDEX))
    assert kept["schema"]["digest"] == receipt["schema"]["digest"]
    assert "schema_changed" not in codes(kept)
    assert "allowed kind" in load.refuses("run", *RESTORE, *after_load("CREATE TABLE mine (a INT)"))


@pytest.mark.full
def test_an_index_of_side_b_exists_in_its_trials_alone(load):
    look = [sys.executable, "-c", LOOK_FOR_THE_INDEX, load.endpoint.port, load.endpoint.database]
    chosen = settings(
        pressure__mode="compare",
        pressure__events=f"[{{at = 0, command = {json.dumps(look)}}}]",
        compare__b__schema__after_load=INDEX,
    )
    seen = load.folder / "seen"
    with running(load, "run", *chosen) as stage:
        wait_until(lambda: seen.exists() and len(seen.read_text().split()) > 3, 200, "four trials")
        stage.process.send_signal(signal.SIGINT)
        receipt = stage.receipt(status=130)
    assert seen.read_text().split()[:4] == ["False", "True", "True", "False"]
    a, b = (receipt["pairs"][0][side] for side in "ab")
    assert (a["standard"], b["schema"]["differences"]) == (True, [ADDED])
    assert "schema_changed" not in codes(receipt)
    assert "B is not the standard workload" in stage.stderr
    assert_honest(load.root)
