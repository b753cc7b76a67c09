"""Attempts to load, through the command line or in this process."""

import hashlib
import json
import signal
import sys
from contextlib import contextmanager
from unittest.mock import patch

from coordinator.attempt.environment import Environment
from coordinator.attempt.folder import Attempt
from coordinator.engines.open_target import open_target
from coordinator.scenario.reader import load_scenario
from shared.db.connections import connect
from shared.db.queries import query
from shared.world.customers import FIRST_ID
from shared.world.trades import loaded_trade_id
from tests.support.cli import Tipoc
from tests.support.servers import ROOT, url_of, wait_until


class Load(Tipoc):
    """A 10M attempt, already through init. `settings` are scenario keys, with `__` for a dot."""

    def __init__(self, folder, server, s3=None, source=ROOT, endpoint=None, **settings):
        keys = {"size": "10M", "fleet.local_workers": 1}
        if server:  # Or else the private one.
            self.server, self.endpoint = server, endpoint or server.unused_database()
            keys["target.url"] = url_of(self.endpoint)
        if s3:
            self.bucket = s3.new_bucket()
            keys["object_store.uri"] = f"s3://{self.bucket}/loads"
            keys["object_store.endpoint"] = s3.endpoint
        keys |= {key.replace("__", "."): value for key, value in settings.items()}
        text = "".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items())
        super().__init__(folder, text, {"PYTHONPATH": str(source), **(s3.env if s3 else {})})
        self.passes("init")

    def sql(self, statement, args=None):
        with connect(self.endpoint) as connection:
            return query(connection, statement, args)

    def fails(self, stage, *arguments):
        """The failures, as one text."""
        result = self.run(stage, "--json", *arguments)
        assert result.returncode == 1, result.stderr
        return "\n".join(json.loads(result.stdout)["failures"])

    def objects(self, table):
        return sorted((self.root / "data" / "source" / table).iterdir())

    def table_states(self):
        paths = (self.root / "checkpoints" / "tables").glob("*.json")
        return {path.stem: json.loads(path.read_text())["state"] for path in paths}

    def table_ids(self):
        """A table gets a new one whenever it is emptied or recreated."""
        return dict(self.sql(self.server.TABLE_IDS))

    def running(self, verb):
        return self.sql(self.server.RUNNING, [f"{verb}%"])

    def kill_prepare_when(self, condition):
        with (
            (self.folder / "killed.err").open("a") as errors,
            self.start("prepare", stdout=errors, stderr=errors) as process,
        ):
            try:
                wait_until(lambda: condition() or process.poll() is not None, 240)
                assert process.poll() is None, (self.folder / "killed.err").read_text()
            finally:
                process.kill()

    def kill_at(self, point, stage, *arguments):
        """`point` is the name of a step, or the path of a file that the stage will make."""
        kind = "step" if isinstance(point, str) else "file"
        program = [sys.executable, "-m", "tests.support.killed_stage", kind, point]
        with (
            patch.object(self, "program", program),
            (self.folder / "killed.err").open("a") as errors,
            self.start(stage, *arguments, stdout=errors, stderr=errors) as process,
        ):
            assert process.wait() == -signal.SIGKILL, (self.folder / "killed.err").read_text()

    def kill_prepare_at(self, step):
        self.kill_at(step, "prepare")

    def environment(self, stage, *overrides):
        scenario = load_scenario(self.scenario, list(overrides))
        return Environment(stage, scenario, Attempt.open(self.root))

    @contextmanager
    def restoring(self, *overrides):
        env = self.environment("run", "pressure.restore=true", *overrides)
        with open_target(env) as target:
            yield env, target


def digests(receipt):
    return {table: entry["digest"] for table, entry in receipt["tables"].items()}


def not_resumed(receipt):
    return {table for table, entry in receipt["tables"].items() if not entry["resumed"]}


def _flip_a_bit(lines):
    line = bytearray(lines[1])
    line[line.index(b'"') + 1] ^= 1
    lines[1] = bytes(line)


def _swap_for_a_copy(lines):
    """Of a row of the same length, so that the object's size does not give it away."""
    twin = next(n for n in range(1, len(lines)) if len(lines[n]) == len(lines[0]))
    lines[twin] = lines[0]


OBJECT_DAMAGE = {
    "changed byte": _flip_a_bit,
    "lost row": lambda lines: lines.pop(1),
    "copied row": _swap_for_a_copy,
}


def damage_object(path, kind):
    lines = path.read_bytes().splitlines(keepends=True)
    OBJECT_DAMAGE[kind](lines)
    path.write_bytes(b"".join(lines))


# Each kind in a table of its own, so that one check must name all three.
TABLE_DAMAGE = {
    "customer": [
        f"UPDATE customer SET c_l_name = CONCAT('#', SUBSTR(c_l_name, 2)) WHERE c_id = {FIRST_ID}"
    ],
    "settlement": [f"DELETE FROM settlement WHERE se_t_id = {loaded_trade_id(0)}"],
    "zip_code": [
        "DELETE FROM zip_code WHERE zc_code ="
        " (SELECT * FROM (SELECT MIN(zc_code) FROM zip_code) AS lowest)",
        "INSERT INTO zip_code SELECT * FROM zip_code LIMIT 1",
    ],
}


def damage_tables(load):
    load.sql(load.server.DROP_KEY.format("zip_code"))
    for statements in TABLE_DAMAGE.values():
        for statement in statements:
            load.sql(statement)


def assert_published(load, server, receipt):
    """The bucket holds the receipts' objects and no more, and this machine holds none."""
    listed = [each["uri"] for entry in receipt["tables"].values() for each in entry["objects"]]
    assert sorted(listed) == [f"s3://{load.bucket}/{key}" for key in server.keys(load.bucket)]
    assert server.open_uploads(load.bucket) == []
    assert list(load.folder.rglob("*.csv")) == []
    side_file = (load.root / receipt["source"]["objects_file"]).read_bytes()
    assert hashlib.sha256(side_file).hexdigest() == receipt["files"]["prepare/objects.jsonl"]
    objects = [json.loads(line) for line in side_file.splitlines()[1:]]
    assert sorted(each["uri"] for each in objects) == sorted(listed)
    assert all(each["parts"][-1]["rolling_sha256"] == each["sha256"] for each in objects)


def stall_load_of_broker(load):
    """A session with a lock for which the import of `broker` will wait."""
    holder = connect(load.endpoint)
    query(holder, "BEGIN")
    query(holder, load.server.BLOCK_INSERTS.format("broker"))
    return holder


def kill_with_only_broker_unloaded(load):
    with stall_load_of_broker(load):
        load.kill_prepare_when(lambda: len(load.table_states()) == 32)
