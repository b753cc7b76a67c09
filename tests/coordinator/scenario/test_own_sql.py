"""`schema.*` may touch only tipoc's tables, and a refusal repeats none of it."""

import json

import pytest
from attrs import evolve
from hypothesis import given
from hypothesis import strategies as st

from coordinator.analysis.table_schema import changes_between, in_words, schema_of
from coordinator.scenario.model import SchemaSettings
from coordinator.scenario.own_sql import OwnSql, is_setting
from coordinator.scenario.record import bound_values, require_bound
from shared.base.errors import Refusal

X = "s3cr3tWord"
SIZE = 'size = "1G"\n'
TRIGGER = "CREATE TRIGGER t BEFORE INSERT ON trade FOR EACH ROW"
ALLOWED = [
    "CREATE INDEX i ON trade (t_qty, t_dts DESC) COMMENT 'from; a, join' ALGORITHM=INPLACE",
    "create unique index if not exists `on` using btree on `tipoc` . `trade`(t_id);",
    "-- why\n# and how\n/* DROP USER u; */ DROP INDEX i ON tipoc.trade ; -- done",
    "ALTER TABLE trade ADD KEY i (t_qty), DROP INDEX j, ALGORITHM=INPLACE, LOCK=NONE",
    "ALTER TABLE trade RENAME INDEX i TO j, ALTER INDEX k INVISIBLE",
    "ALTER TABLE security ADD COLUMN c INT AS (EXTRACT(YEAR FROM s_start_date)) COMMENT 'it''s'",
    "ALTER TABLE trade ADD FOREIGN KEY (t_ca_id) REFERENCES customer_account (ca_id) "
    "ON UPDATE CASCADE ON DELETE SET NULL, ADD CHECK (t_qty > 0.5)",
    "ALTER ONLINE TABLE trade WAIT 5 ENGINE=InnoDB ROW_FORMAT=COMPRESSED, KEY_BLOCK_SIZE=8",
    "ALTER TABLE trade CONVERT TO CHARACTER SET latin1 COLLATE latin1_bin",
    "ALTER TABLE trade DROP PRIMARY KEY, ADD PRIMARY KEY (t_id) PARTITION BY KEY () PARTITIONS 4",
    "ALTER TABLE trade REORGANIZE PARTITION a, b INTO (PARTITION c VALUES LESS THAN MAXVALUE)",
    "ALTER TABLE trade REMOVE PARTITIONING",
    "ALTER TABLE trade ORDER BY t_dts, t_id",
    "ALTER TABLE trade SET TIFLASH REPLICA 1",
    "ALTER TABLE trade SET TIFLASH REPLICA 2 LOCATION LABELS 'zone', 'rack'",
    "ALTER TABLE trade PARTITION p0 PLACEMENT POLICY = `east`",
    "ALTER TABLE charge CACHE",
    "/*!40000 ALTER TABLE `trade` DISABLE KEYS */",
    "CREATE INDEX i ON trade (t_qty) /*!80000 INVISIBLE */ /*M!100600 IGNORED */",
    "ANALYZE TABLE trade, broker PERSISTENT FOR ALL",
    "ANALYZE TABLE trade UPDATE HISTOGRAM ON t_qty, t_dts WITH 16 BUCKETS",
    "OPTIMIZE LOCAL TABLE trade",
    "SPLIT TABLE trade INDEX i BETWEEN (0) AND (1000) REGIONS 16",
    "SPLIT PARTITION TABLE trade BY (1), (2)",
    "CREATE PLACEMENT POLICY IF NOT EXISTS p PRIMARY_REGION=\"a\" REGIONS='a,b' FOLLOWERS=2",
    "ALTER PLACEMENT POLICY p FOLLOWERS=4",
    "DROP PLACEMENT POLICY IF EXISTS p",
    "SET foreign_key_checks = 0, SESSION sort_buffer_size = 2 * @@global.sort_buffer_size",
    "SET @@session.sql_mode = '', @@unique_checks := 0, @n = (SELECT MAX(t_id) FROM trade)",
    "SET NAMES utf8mb4 COLLATE utf8mb4_bin",
    "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED, READ WRITE",
    "SET STATEMENT max_statement_time = 60, lock_wait_timeout = 5 FOR ALTER TABLE trade FORCE",
    "DROP TRIGGER IF EXISTS tipoc.t",
    f"{TRIGGER} SET NEW.t_qty = NEW.t_qty, @seen = IF(NEW.t_qty > 1, 'a', 'b')",
    "/*!50003 CREATE*/ /*!50017 DEFINER=`root`@`%`*/ /*!50003 TRIGGER t AFTER UPDATE ON trade "
    "FOR EACH ROW UPDATE broker b JOIN customer_account a USING (x) SET b.n = 1, b.m = 2 */",
    f"""{TRIGGER} body: BEGIN
        DECLARE n, m INT DEFAULT 0;
        DECLARE CONTINUE HANDLER FOR NOT FOUND, SQLSTATE '23000' SET n = 1;
        SELECT COUNT(*), 1 INTO n, m FROM holding h FORCE INDEX (i), (SELECT 1 FROM DUAL) d
            WHERE h.h_qty IN (1, 2) ORDER BY 1, 2 FOR UPDATE;
        IF CASE WHEN n THEN 1 END THEN SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'no; DROP';
        ELSEIF n > 1 THEN LEAVE body;
        ELSE INSERT INTO charge (a, b) VALUES (1, 2), (3, 4) ON DUPLICATE KEY UPDATE a = 1, b = 2;
        END IF;
        WHILE n > 0 DO DELETE FROM trade_request WHERE tr_t_id = NEW.t_id; END WHILE;
    END body""",
]
KIND, SESSION, FOREIGN = "not of an allowed kind", "beyond its own session", "outside tipoc's"
REFUSED = [
    (f"CREATE USER u IDENTIFIED BY '{X}'", KIND),
    (f"CREATE OR REPLACE DEFINER = u PROCEDURE p() SELECT '{X}'", KIND),
    (f"GRANT ALL ON *.* TO {X}", KIND),
    (f"ALTER USER {X} ACCOUNT LOCK", KIND),
    (f"{X}", KIND),
    ("CREATE TABLE mine (a INT)", KIND),
    ("DROP TABLE trade", KIND),
    ("USE other", KIND),
    ("DELETE FROM trade_history WHERE th_t_id % 2 = 0", KIND),
    ("ANALYZE DELETE FROM other.t", KIND),
    (f"EXECUTE IMMEDIATE '{X}'", KIND),
    (f"SET STATEMENT a = 1 FOR DROP USER {X}", KIND),
    (f"/* ALTER TABLE trade */ DROP USER {X}", KIND),
    (f"/*!DROP USER {X}*/", KIND),
    (f"/*M!100100 DROP USER {X} */", KIND),
    (f"/*!99999 ALTER TABLE trade */ DROP USER {X}", KIND),
    (f"/*T![placement] ALTER TABLE trade */ DROP USER {X}", KIND),
    ("SET GLOBAL innodb_flush_log_at_trx_commit = 0", SESSION),
    ("set/**/global/**/sync_binlog=0", SESSION),
    ("SET /*!40000 GLOBAL */ sync_binlog = 0", SESSION),
    ("SET sql_mode = '', @@GLOBAL.sync_binlog = 0", SESSION),
    ("SET @@global.`sync_binlog` = 0", SESSION),
    ("SET @@global . sync_binlog = 0", SESSION),
    ("SET a = 1--1, GLOBAL sync_binlog = 0", SESSION),
    ("SET PERSIST sync_binlog = 0", SESSION),
    ("SET GLOBAL TRANSACTION READ ONLY", SESSION),
    ("SET CONFIG tikv `split.qps-threshold` = 1", SESSION),
    (f"SET PASSWORD = PASSWORD('{X}')", SESSION),
    (f"SET PASSWORD FOR u = '{X}'", SESSION),
    (f"{TRIGGER} BEGIN IF 1 THEN SET GLOBAL sync_binlog = 0; END IF; END", SESSION),
    (f"ANALYZE TABLE trade; DROP USER {X}", "several statements"),
    (f"ALTER TABLE {X}.trade FORCE", FOREIGN),
    ("ALTER TABLE `tipoc.trade` FORCE", FOREIGN),
    (f"CREATE INDEX i ON {X} (a)", FOREIGN),
    ("DROP INDEX i ON `other`.`trade`", FOREIGN),
    ("OPTIMIZE TABLE trade, other.trade", FOREIGN),
    ("DROP TRIGGER other.t", FOREIGN),
    ("ALTER TABLE trade ADD FOREIGN KEY (t_id) REFERENCES other.t (id)", FOREIGN),
    ("SET @a = other.purge()", FOREIGN),
    ("SET @a = NEXT VALUE FOR other.s", FOREIGN),
    ("CREATE TRIGGER t AFTER INSERT ON other.trade FOR EACH ROW SET @a = 1", FOREIGN),
    (f"{TRIGGER} INSERT other.log VALUES (1)", FOREIGN),
    (f"{TRIGGER} BEGIN SET @a = 1; UPDATE broker, other.t SET t.a = 1; END", FOREIGN),
    (f"{TRIGGER} UPDATE broker JOIN (charge, other.t) SET t.a = 1", FOREIGN),
    (f"{TRIGGER} DELETE t FROM broker JOIN charge ON 1, other.t t", FOREIGN),
    (f"{TRIGGER} DELETE FROM broker USING other.t AS broker", FOREIGN),
    (f"{TRIGGER} BEGIN DECLARE EXIT HANDLER FOR 1062 UPDATE other.t SET a = 1; END", FOREIGN),
    (f"{TRIGGER} BEGIN CALL {X}(); END", "has a trigger that"),
    (f"{TRIGGER} SET @a = 1; DROP USER {X}", "has a trigger that"),
    (f"{TRIGGER} SELECT 1 INTO OUTFILE '/tmp/{X}'", "a file of the server"),
    ("ALTER TABLE trade FORCE, RENAME TO other.trade", "renames a table"),
    ("ALTER TABLE trade EXCHANGE PARTITION p WITH TABLE other.t", "renames a table"),
    ("ALTER TABLE sector COMMENT='mine'", "Leave COMMENT out"),
    (f"ALTER TABLE trade ADD c INT, CONNECTION='{X}'", "option that is not allowed"),
    (f"ALTER TABLE trade ADD PARTITION (PARTITION p CONNECTION='{X}')", "option that is not"),
    (f"ANALYZE TABLE trade -- from mysql://u:{X}@db/tipoc", "seems to hold a password"),
    (f"SET @a = 'x\\', GLOBAL {X} = 0 -- '", "a backslash before a quote"),
    (f"ANALYZE TABLE trade /* {X}", "not closed"),
    (f"SET @a = {'(' * 2000}1{')' * 2000}", "too deeply"),
]
ALLOWED_OPTIONS = [
    "ROW_FORMAT=COMPRESSED KEY_BLOCK_SIZE 8, engine = 'aria' DEFAULT CHARACTER SET = latin1;",
    "`PAGE_COMPRESSED`='ON' DATA DIRECTORY = '/mnt/fast' -- for the NVMe",
    "/*T![placement] PLACEMENT POLICY=`p` */ /*T! SHARD_ROW_ID_BITS=4 PRE_SPLIT_REGIONS=2 */",
    "/*!50100 PARTITION BY LINEAR HASH (t_id DIV 4) PARTITIONS 8 */",
    "PARTITION BY RANGE COLUMNS (t_id) SUBPARTITION BY KEY (t_id) (PARTITION a VALUES LESS THAN "
    "(5) ENGINE = InnoDB (SUBPARTITION b), PARTITION c VALUES LESS THAN MAXVALUE COMMENT 'new')",
]
REFUSED_OPTIONS = [
    f"CONNECTION='mysql://u:{X}@db/other/t'",
    f"ENGINE=FEDERATED CONNECTION='mysql://u:{X}@db/other/t'",
    f"ENGINE={X}",
    f"PASSWORD '{X}'",
    f"/*!50100 CONNECTION='{X}' */",
    f"PARTITION BY HASH (t_id) (PARTITION a CONNECTION = '{X}')",
    f"PARTITION BY HASH (t_id) PARTITIONS 2 SELECT * FROM {X}.t",
    f"ROW_FORMAT=DYNAMIC; DROP USER {X}",
    f"UNION=({X}.t)",
    f"DATA DIRECTORY='s3://u:{X}@bucket'",
    "TTL = t_dts + INTERVAL 1 DAY",
]


def listed(*statements, key="schema.after_load"):
    return f"{key}={json.dumps(statements)}"


@pytest.mark.parametrize("sql", ALLOWED)
def test_a_statement_on_tipocs_tables_is_kept_as_it_was_written(read, sql):
    assert read(SIZE, listed(sql)).scenario.schema.after_load == (sql,)


@pytest.mark.parametrize(("sql", "why"), REFUSED, ids=lambda text: text[:60])
def test_any_other_is_refused_by_its_number(problems, sql, why):
    [problem] = problems(SIZE, listed("ANALYZE TABLE trade", sql))
    assert problem.startswith("--set: schema.after_load: Statement 2")
    assert why in problem
    assert X.lower() not in problem.lower()


@pytest.mark.parametrize("options", ALLOWED_OPTIONS)
def test_options_that_keep_a_table_in_its_server_are_allowed(read, options):
    scenario = read(f"{SIZE}schema.table_options = {json.dumps(options)}").scenario
    assert scenario.schema.table_options == options


@pytest.mark.parametrize("form", ["= {}", "= {{trade = {}}}"])
@pytest.mark.parametrize("options", REFUSED_OPTIONS)
def test_other_options_are_refused(problems, form, options):
    [problem] = problems(f"{SIZE}schema.table_options {form.format(json.dumps(options))}")
    assert "schema.table_options: The text" in problem
    assert X.lower() not in problem.lower()


@pytest.mark.parametrize("mode", ["compare", "fixed"])  # The manifest keeps an unused side too.
@pytest.mark.parametrize(
    "sql", ["SET GLOBAL innodb_flush_log_at_trx_commit = 0", "ALTER PLACEMENT POLICY p FOLLOWERS=4"]
)
def test_what_would_outlast_a_sides_trial_belongs_in_its_before(problems, mode, sql):
    of_b = listed(sql, key="compare.b.schema.after_load")
    [problem] = problems(SIZE, f"pressure.mode={mode}", of_b)
    assert "in a `before` command" in problem


def test_the_database_that_may_be_named_is_the_targets(read, problems):
    url = "target.url=mysql://u@db/bench"
    assert read(SIZE, url, listed("ANALYZE TABLE bench.trade"))
    assert "character 15" in problems(SIZE, url, listed("ANALYZE TABLE tipoc.trade"))[0]


def test_options_that_differ_from_inits_are_not_repeated(read):
    """Release 0.2.0 stored any, and a cleanup reads any."""
    plain = read(SIZE).scenario
    secret = evolve(plain, schema=SchemaSettings(f"CONNECTION='mysql://u:{X}@h/d/t'"))
    for now, at_init in ((plain, secret), (secret, plain)):
        with pytest.raises(Refusal, match="at init") as refusal:
            require_bound(now, bound_values(at_init))
        assert X not in str(refusal.value)


def test_a_password_in_the_servers_own_definition_is_not_repeated():
    """Such tables may be those of release 0.2.0, to which a new attempt is attached."""
    shown = "CREATE TABLE `trade` (\n  `a` int\n) ENGINE=InnoDB"
    plain = schema_of("trade", shown)
    secret = schema_of("trade", f"{shown} CONNECTION='mysql://u:{X}@h/d/t'")
    for before, after in ((plain, secret), (secret, plain)):
        [sentence] = in_words(changes_between(before, after), before)
        assert "mysql://u:***@h/d/t" in sentence


def test_a_setting_is_known_behind_a_comment():
    assert is_setting("/* fast */ SET unique_checks = 0")
    assert is_setting("/*!40014 SET@a=0 */")
    assert not is_setting("SET /**/ STATEMENT a = 1 FOR ALTER TABLE trade FORCE")


@given(st.data(), st.sampled_from(["statement", "options"]))
def test_no_garbled_text_breaks_the_check_or_is_repeated(data, kind):
    words = data.draw(st.sampled_from(ALLOWED + ALLOWED_OPTIONS)).split(" ")
    for extra in data.draw(st.lists(st.sampled_from([X, *"(),;.'`:", "/*!", "*/"]), max_size=3)):
        words.insert(data.draw(st.integers(0, len(words))), extra)
    text = " ".join(words[: data.draw(st.integers(1, len(words)))])
    assert X not in (OwnSql("schema.after_load", kind, "It", text).problem("tipoc") or "")
