"""`make test-tidb`: a small world through every stage on a user's cluster, and one file about it.

Its arguments are scenario keys, as KEY=VALUE. The file holds the output, receipts and logs.
"""

import json
import os
import platform
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from urllib.parse import quote

from attrs import asdict, frozen

from coordinator.engines.tidb.release import release_in
from coordinator.observe.hosts.watch import NOT_SEEN
from shared.base.redaction import redact, remember
from shared.db.errors import DbError
from tests.standins.real import VARIABLE, RealTidb
from tests.support.cli import Tipoc
from tests.support.s3 import REGION, S3Server

REPORT = "tidb-trial.json"
_ON_CLOUD = "On TiDB Cloud, end the URL in ?cloud=dedicated, ?cloud=essential or ?cloud=starter."
USAGE = (
    "Name the cluster: make test-tidb TIDB_URL='mysql://root@127.0.0.1:4000?pd=127.0.0.1:2379'\n"
    + _ON_CLOUD
)
_SHARED_TIERS = ("essential", "starter")
# What TiDB Cloud shows to nobody: on any tier, and on the shared ones.
_HIDDEN = {"the nodes' hardware", "the nodes' load", "the nodes' settings"}
_HIDDEN_IF_SHARED = {"the cluster's nodes", "the cluster's topology", "the statement summary"}
_SECRETS = ("TIPOC_DB_PASSWORD", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")
_LOG_LINES = 500
# The observer reads TiDB every ten seconds, and needs two readings for a rate.
_SCENARIO = """size = "10M"
target.url = {url}
pressure = {{ concurrency = 4, warmup = 2, duration = 25 }}
fleet.local_workers = 1
"""


@frozen
class Step:
    name: str
    passed: bool
    seconds: float = 0
    output: str = ""
    result: object = None


class Trial:
    def __init__(self, folder, cluster, env):
        endpoint = cluster.unused_database()
        database = cluster.database or endpoint.database
        url = f"mysql://{quote(endpoint.user, safe='')}@{endpoint.address}/{quote(database)}"
        self.tipoc = Tipoc(folder, _SCENARIO.format(url=json.dumps(url)), env)
        self.cluster, self.steps = cluster, []

    def all_steps(self, settings):
        """A step that fails ends the trial only if the later ones cannot do without it."""
        pd = [f"baseline.pd={self.cluster.pd}"] if self.cluster.pd else []
        if not self.stage("init", "init", *pd, *self._br(settings), *settings):
            return
        try:
            if self.stage("prepare", "prepare"):
                if receipt := self.stage("run", "run"):
                    self.observer(receipt)
                self.stage("restore", "run", "pressure.restore=true")
                if self.cluster.cloud not in _SHARED_TIERS:  # They split no Regions.
                    self.stage("presplit", "run", "pressure.presplit=true")
        finally:
            self.stage("cleanup", "cleanup")
        guard = self.tipoc.tool("guard", "--attempt-root", self.tipoc.root)
        self.add(Step("guard", not guard.returncode, output=guard.stdout + guard.stderr))

    def _br(self, settings):
        """BR must be of the cluster's release."""
        if not self.cluster.pd or any("tiup_component" in each for each in settings):
            return []
        with suppress(DbError):  # init says what is wrong.
            if release := release_in(self.cluster.version()):
                return [f"baseline.tiup_component=br:{release}"]
        return []

    def stage(self, name, stage, *settings):
        """Its receipt, if it passed."""
        print(f"{name} ...", flush=True)
        started_s, result = time.monotonic(), None
        with self.tipoc.start(stage, "--json", *(f"--set={each}" for each in settings)) as process:
            stdout, stderr = process.communicate()
        with suppress(ValueError):
            result = json.loads(stdout)
        seconds = round(time.monotonic() - started_s, 1)
        self.add(Step(name, not process.returncode, seconds, stderr, result))
        return None if process.returncode else result

    def observer(self, receipt):
        activity, cluster = receipt["server_activity"], receipt["server"]["cluster"]
        unread = [x for part in (activity, cluster) if part for x in part["unreadable"]]
        # It follows from another entry, or from a run too short for a reading.
        unread = [each for each in unread if each["what"] != NOT_SEEN.what]
        lines = [f"Not read: {each['what']}: {each['reason']}" for each in unread]
        cloud, is_shared = self.cluster.cloud, self.cluster.cloud in _SHARED_TIERS
        hidden = (_HIDDEN if cloud else set()) | (_HIDDEN_IF_SHARED if is_shared else set())
        passed = all(each["what"] in hidden for each in unread)
        if not (activity and (activity["nodes"] or is_shared)):
            passed = False
            lines.append("The observer recorded no TiDB cluster.")
        if not (passed or cloud):
            lines.append(_ON_CLOUD)
        self.add(Step("observer", passed, output="\n".join(lines)))

    def add(self, step):
        self.steps.append(step)
        print(f"{step.name}: {'passed' if step.passed else 'FAILED'}", flush=True)
        if not step.passed:
            print(redact(step.output), flush=True)

    def report(self):
        logs = sorted(self.tipoc.folder.glob("runs/*/*/logs/*.log"))
        return {
            "format_version": 1,
            "platform": platform.platform(),
            "python": platform.python_version(),
            "steps": [asdict(step) for step in self.steps],
            "logs": {
                x.name: x.read_text(errors="replace").splitlines()[-_LOG_LINES:] for x in logs
            },
        }


def _masked(value):
    """tipoc keeps secrets out of all this, but the file is for when tipoc is at fault."""
    if isinstance(value, dict):
        return {name: _masked(each) for name, each in value.items()}
    if isinstance(value, list):
        return list(map(_masked, value))
    return redact(value) if isinstance(value, str) else value


def main(settings):
    try:
        cluster = RealTidb(os.environ.get(VARIABLE, ""))
    except ValueError:
        print(USAGE, file=sys.stderr)
        return 2
    Path("runs").mkdir(exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix="tidb-trial-", dir="runs")).resolve()
    env = cluster.environment()
    with ExitStack() as stack:
        if not any(each.startswith("object_store.uri=") for each in settings):
            store = stack.enter_context(S3Server(folder / "store"))
            env |= store.env | {"AWS_SESSION_TOKEN": ""}
            keys = {
                "uri": f"s3://{store.new_bucket()}",
                "endpoint": store.endpoint,
                "region": REGION,
            }
            settings = [*(f"object_store.{name}={x}" for name, x in keys.items()), *settings]
        for name in _SECRETS:
            remember((os.environ | env).get(name))
        trial = Trial(folder, cluster, env)
        try:
            trial.all_steps(settings)
        finally:
            (folder / REPORT).write_text(json.dumps(_masked(trial.report()), indent=1))
            print(f"The file for a bug report is {folder / REPORT}")
    return 0 if all(step.passed for step in trial.steps) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
