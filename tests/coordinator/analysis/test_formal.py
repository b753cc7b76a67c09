import pytest

from coordinator.analysis.verdict.formal import load_audit, obstacles
from coordinator.scenario.reader import load_scenario
from shared.base.dialect import ServerKind
from tests.support.servers import ROOT

SCENARIOS = ROOT / "deploy" / "scenarios"
MAC_MINI = SCENARIOS / "formal-mac-mini.toml"


@pytest.mark.parametrize("name", ["formal-mac-mini", "formal-fleet"])
@pytest.mark.parametrize("kind", [None, ServerKind.TIDB])
def test_nothing_stands_in_the_way_of_the_formal_scenarios(name, kind):
    scenario = load_scenario(SCENARIOS / f"{name}.toml", [])
    assert obstacles(scenario, kind) == []
    assert "baseline" not in scenario.cleanup.drop


@pytest.mark.parametrize(
    "setting",
    [
        "size=49G",
        "prepare.import_executor=mysql_load_data",
        "prepare.global_sort=false",
        "prepare.audit=sample",
        "pressure.mode=ceiling",
        "pressure.workload_profile=hot-symbol",
        "pressure.duration=179",
        "pressure.rate=400",
    ],
)
def test_each_obstacle_names_its_key(setting):
    [obstacle] = obstacles(load_scenario(MAC_MINI, [setting]), ServerKind.TIDB)
    assert setting.partition("=")[0] in obstacle


@pytest.mark.parametrize(
    ("settings", "kind", "audit"),
    [
        ([], ServerKind.TIDB, "full"),
        (["size=49G"], ServerKind.TIDB, "sample"),
        ([], ServerKind.MYSQL, "sample"),
        ([], ServerKind.POSTGRESQL, "sample"),
        (["prepare.audit=sample"], ServerKind.TIDB, "sample"),
        (["prepare.audit=full", "size=1G"], ServerKind.MARIADB, "full"),
    ],
)
def test_the_audit_is_full_by_default_only_where_a_formal_pass_may_follow(settings, kind, audit):
    assert load_audit(load_scenario(MAC_MINI, settings), kind) == audit


def test_the_store_the_server_and_the_baseline_count_too(tmp_path):
    path = tmp_path / "plain.toml"
    path.write_text('size = "50G"\ntarget.url = "mysql://root@127.0.0.1:4000/d"')
    store, baseline = obstacles(load_scenario(path, []), ServerKind.TIDB)
    assert "object_store.uri" in store
    assert "baseline.pd" in baseline
    [server] = obstacles(load_scenario(MAC_MINI, []), ServerKind.MYSQL)
    assert "not TiDB" in server
