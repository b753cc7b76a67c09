"""What is recorded of a window's conditions, and how two sides' are compared."""

import json
from functools import partial
from typing import Annotated

import pytest
from attrs import asdict, evolve, frozen

from coordinator.analysis.comparison.conditions import conditions_of, scenario_conditions
from coordinator.analysis.comparison.likeness import Measured, likeness_of
from coordinator.analysis.comparison.likeness_findings import likeness_findings
from coordinator.attempt.console import Console
from coordinator.attempt.environment import FindingLog
from coordinator.evidence.codec import decode, document_of
from coordinator.evidence.experiments import Pair, Trial
from coordinator.evidence.files import to_json
from coordinator.evidence.window import EventResult
from coordinator.experiments.compare import tell_differences
from coordinator.scenario.model import SIDE_LETTERS, Scenario
from coordinator.scenario.record import public_form
from coordinator.scenario.values import Key
from shared.base.dialect import ServerKind
from tests.support.conditions import EVENT, USUAL, having, scenario_of, window_under
from tests.support.receipts import window

WITH_SECRETS = (
    "target.url=mysql://u:s3cr3t-1@db.invalid/tipoc",
    "target.read_url=mysql://u:s3cr3t-2@replica.invalid/tipoc",
    "target.session.some_plugin_login=s3cr3t-3",
    "schema.after_load=ALTER TABLE trade ADD INDEX `s3cr3t-4` (t_qty)",
    "pressure.mode=compare",
    'compare.a.before=["true", "s3cr3t-5"]',
    'compare.b.before=["PASSWORD=s3cr3t-6 true"]',
    "compare.b.pressure.mix.trade_order=1",
    "compare.b.pressure.think_time=2",
    "note=s3cr3t-7",
    EVENT,
)


def said(a, b):
    found = likeness_findings(likeness_of([Measured(a)], [Measured(b)]), SIDE_LETTERS)
    return {each.code: each.text for each in found}


@frozen
class LaterScenario(Scenario):
    fan_speed: Annotated[int, Key(int)] = 1
    fan_script: Annotated[str, Key(str, free_text=True)] = ""
    fan_colour: Annotated[str, Key(str, no_effect=True)] = ""


def later(**keys):
    return window_under(LaterScenario(**asdict(scenario_of(), recurse=False), **keys))


def test_a_new_scenario_key_is_compared_without_anyone_listing_it():
    assert "fan_speed is 1 on A and 2 on B" in said(later(), later(fan_speed=2))["pressure_differs"]
    text = said(later(fan_script="s3cr3t-a"), later(fan_script="s3cr3t-b"))["pressure_differs"]
    assert "fan_script" in text
    assert "s3cr3t" not in text
    assert said(later(), later(fan_colour="red")) == {}
    assert "fan_speed" in said(having(), later())["not_known_alike"]


def with_replicas(*replicas):
    recorded = conditions_of(scenario_of(), None, None, USUAL, replicas)
    return evolve(having(), conditions=evolve(having().conditions, variables=recorded.variables))


def test_the_replicas_variables_are_compared_in_any_order():
    small, large = ({"innodb_buffer_pool_size": x, "server_id": x} for x in ("8", "256"))
    text = said(with_replicas(small, large), with_replicas(large, large))["memory_differs"]
    assert "replica innodb_buffer_pool_size is 256 / 8 on A and 256 on B" in text
    assert "server_id" not in str(said(with_replicas(small), with_replicas(large)))
    assert said(with_replicas(small, large), with_replicas(large, small)) == {}
    assert said(with_replicas(), with_replicas(small)) == {}  # target.read_url tells of that.
    assert with_replicas({"wsrep_sst_auth": "u:s3cr3t"}) == having()


def test_no_secret_enters_the_record():
    scenario = scenario_of(*WITH_SECRETS)
    secret = {"wsrep_sst_auth": "u:s3cr3t", "init_connect": "SET @p = 's3cr3t'", "new": "s3cr3t"}
    secret |= dict.fromkeys(("report_password", "ldap_bind_root_pwd", "s3_secret_key"), "480913")
    public = {"sql_mode": "ANSI", "long_query_time": "1.500000", "max_password_errors": "3"}
    public |= {"sql_require_primary_key": "OFF", "max_seeks_for_key": "9", "offset": "-1"}
    for side in (scenario.compare.a, scenario.compare.b):
        recorded = conditions_of(scenario, side, None, secret | public)
        assert recorded.variables == public
        assert "s3cr3t" not in str(document_of(recorded))


def test_the_manifests_scenario_gives_the_same_conditions():
    scenario = scenario_of(
        *WITH_SECRETS,
        "target.session.long_query_time=2.0",
        "target.session.sql_log_bin=false",
        "schema.table_options.trade=ROW_FORMAT=COMPACT",
        'compare.a.pressure.events=[{at = 2, command = ["/no such/program", "x"]}]',
        "compare.a.pressure.rate=0.1",
    )
    stored = decode(json.loads(to_json(document_of(public_form(scenario)))), Scenario)
    a, b = (scenario_conditions(scenario, x) for x in (scenario.compare.a, scenario.compare.b))
    assert a != b
    assert [a, b] == [scenario_conditions(stored, x) for x in (stored.compare.a, stored.compare.b)]


def test_what_always_differs_or_has_no_effect_is_left_out():
    options = ("target.url=mysql://other@elsewhere.invalid:4/db", "label=new", "pressure.steps=[4]")
    ids = ("port", "report_port", "server_id", "gtid_domain_id")
    a = having("pressure.prepared_statements=true", "target.tls=off", **dict.fromkeys(ids, "1"))
    a, b = (
        evolve(x, topology=evolve(x.topology, tls="off"))
        for x in (a, having(*options, **dict.fromkeys(ids, "2")))
    )
    assert said(a, b) == {}


def test_a_number_is_alike_however_it_is_written():
    assert said(having(x="10", y="0.5"), having(x="10.000000", y="0.500000")) == {}
    assert (
        "x is 10 on A and 100 on B" in said(having(x="10.0"), having(x="100"))["variables_differ"]
    )


def test_other_rows_are_another_world():
    b = evolve(having(), conditions=evolve(having().conditions, tables={"trade": "1" * 64}))
    assert "the rows differ in trade" in said(having(), b)["world_differs"]


def test_another_mix_is_named_and_the_same_shares_are_not():
    def dealing(**deck):
        return evolve(having(), deck=deck)

    assert "mix is standard on A" in said(having(), dealing(trade_order=1))["pressure_differs"]
    assert said(dealing(trade_order=1), dealing(trade_order=2)) == {}


def test_what_was_not_recorded_is_not_taken_to_be_alike():
    assert "earlier release" in said(window(), window())["not_known_alike"]
    attached = evolve(having(), conditions=evolve(having().conditions, tables={}))
    assert "attached attempt" in said(having(), attached)["not_known_alike"]
    event = EventResult(exit_status=0, seconds=1, problem=None, name="e", program="true", second=1)
    eventful = evolve(having(EVENT), events=[event])
    assert "arguments" in said(eventful, eventful)["not_known_alike"]
    tidb = evolve(having(), server=evolve(having().server, kind=ServerKind.TIDB))
    assert "settings_not_compared" in said(having(), tidb)


def test_an_earlier_release_is_compared_in_what_it_has():
    old = window(server=evolve(window().server, variables={"innodb_buffer_pool_size": str(2**23)}))
    found = said(old, having())
    assert found.keys() == {"memory_differs", "pressure_differs", "not_known_alike"}
    assert found["pressure_differs"].endswith(": pressure.observe is false on A and true on B.")
    assert "8M on A and 128M on B" in found["memory_differs"]


def test_hundreds_of_differences_take_a_few_lines_and_all_are_kept():
    def server(own, value):
        variables = {f"{kind}_{n}": value for n in range(200) for kind in (own, "shared")}
        switch = ",".join(f"flag_{n}={value if n == 30 else 'on'}" for n in range(40))
        return having(optimizer_switch=switch, innodb_flush_log_at_trx_commit=value, **variables)

    a, b = server("mysql", "1"), server("maria", "2")
    assert len(likeness_of([Measured(a)], [Measured(b)]).differences) == 602
    found = said(a, b)
    assert list(found) == ["durability_differs", "variables_differ"]
    assert len(found["variables_differ"]) < 600
    assert "(flag_30=1, ...) on A and (flag_30=2, ...) on B" in found["variables_differ"]
    assert "Only B has maria_0, maria_1 and 198 more." in found["variables_differ"]


@pytest.mark.parametrize(("flush", "warned"), [("1", []), ("0", ["durability_differs"])])
def test_the_compare_mode_warns_only_of_what_was_not_declared_and_only_once(flush, warned):
    scenario = scenario_of("pressure.mode=compare", "compare.b.pressure.concurrency=9", EVENT)
    findings = FindingLog(Console())
    tell = partial(tell_differences, findings, Console(), scenario)
    a = window_under(scenario, scenario.compare.a)
    b = window_under(scenario, scenario.compare.b, innodb_flush_log_at_trx_commit=flush)
    pairs = [Pair(1, "AB", Trial(a), Trial(b))]
    assert tell(pairs, tell(pairs, ())) == set()
    assert [each.code for each in findings.all] == [*warned, "declared_differences"]
    assert "pressure.concurrency is 8 on A and 9 on B" in findings.all[-1].text
