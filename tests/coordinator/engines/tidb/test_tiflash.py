"""On the stand-in, which lists TiFlash replicas and has none."""

import pytest

from tests.coordinator.engines.tidb.on_tidb import OnTidb
from tests.support.fleets import settings
from tests.system.survival import codes

pytestmark = pytest.mark.full
ENGINES = "tidb_isolation_read_engines"


def test_replicas_are_awaited_and_only_the_analytics_may_read_them(standin, moto_s3, tmp_path):
    tipoc = OnTidb(tmp_path / "user", standin, moto_s3)
    tipoc.passes("init", *settings(schema__after_load="ALTER TABLE trade SET TIFLASH REPLICA 1"))
    progress = [0.2, 0.9]
    standin.play.tiflash_progress = lambda: progress.pop(0) if progress else 1.0
    tipoc.passes("prepare")
    assert not progress

    short = settings(pressure__warmup=0, pressure__duration=2, pressure__rate=50)
    restoring = [*short, *settings(pressure__restore="true")]
    standin.play.tiflash_progress = lambda: 0.5
    said = tipoc.run("run", *restoring, *settings(target__replica_timeout=1))
    assert (said.returncode, "TiFlash still lacks rows of trade" in said.stderr) == (1, True)

    standin.play.tiflash_progress = lambda: 1.0
    analytics = {"analytics__sessions": 1, f"analytics__session__{ENGINES}": "tiflash,tidb"}
    receipt = tipoc.passes("run", *restoring, *settings(**analytics))
    assert receipt["topology"]["variables"][ENGINES] == "tikv,tidb"
    assert receipt["analytics"]["sessions"] == 1
    assert "schema_not_restored" not in codes(receipt)
