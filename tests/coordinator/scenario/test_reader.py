import json
from contextlib import suppress
from operator import attrgetter
from urllib.parse import quote

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from coordinator.evidence.codec import document_of
from coordinator.evidence.files import to_json
from coordinator.scenario.derived import endpoints_of
from coordinator.scenario.keys import KEYS, TABLES
from coordinator.scenario.model import Scenario, TargetSettings
from coordinator.scenario.record import public_form
from coordinator.scenario.urls import parse_url, without_password
from shared.base.errors import Refusal

SIZE = 'size = "1G"\n'
URL = "target.url=mysql://u@db:4000/t"
reusing_files = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


@pytest.fixture(autouse=True)
def forget_secrets(monkeypatch):
    monkeypatch.setattr("shared.base.redaction._spellings", ())


def test_size_alone_gives_the_defaults(read):
    assert read().scenario == Scenario(name="trial", size=2**30)


@pytest.mark.parametrize(
    ("key", "spellings", "expected"),
    [
        ("size", ["50G", "50g", "50 GB", "50GiB", '" 50 gib "', "51200M", "53687091200"], 50 << 30),
        ("size", ["1.5G", "1536M"], 1536 << 20),
        ("pressure.duration", ["180", "180s", "3m", "3 Min", "2m 60s", "0.05h", '"180"'], 180),
        ("pressure.max_p99", ["50ms", "0.05"], 0.05),
        ("pressure.max_p99", ["0.05ms", "0.00005", "5e-05"], 0.00005),
        ("pressure.workload_profile", ["Hot_Symbol", "hot symbol", "HOT-SYMBOL"], "hot-symbol"),
        ("pressure.restore", ["true", "True", "yes", "ON", "1"], True),
        ("pressure.hotspot.share", ["0.5", "50%", ".5"], 0.5),
        ("pressure.steps", ["[1, 2]", "1,2", '["1", 2.0]'], (1, 2)),
        ("cleanup.drop", ["database", "[Database]", '["database"]'], ("database",)),
        ("cleanup.drop", ["[]"], ()),
        ("object_store.uri", ["s3://b1/p", "S3://b1/p/", "s3://b1//p//"], "s3://b1/p"),
        ("fleet.monitor_listen", ["tcp://[::1]:70/", "[::1]:70"], "tcp://[::1]:70"),
        ("fleet.metrics_listen", ["localhost:90", "http://127.0.0.1:90/"], "127.0.0.1:90"),
        ("name", ["1.10", '"1.10"'], "1.10"),
    ],
)
def test_spellings_give_one_value(read, key, spellings, expected):
    for spelling in spellings:
        assert attrgetter(key)(read(SIZE, f"{key}={spelling}").scenario) == expected, spelling


def test_a_windows_file_with_odd_case_reads_as_a_clean_one(read):
    clean = read('size = "1G"\n[pressure]\nmax_concurrency = 4\n').scenario
    assert read('\ufeffSize = "1G"\r\n[Pressure]\r\nmax-concurrency = 4\r\n').scenario == clean


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("size = 50G", "straight quotes"),
        ("size = \u201c50G\u201d", "straight quotes"),
        ('size\u00a0= "1G"', "invisible character"),
        (SIZE.encode("utf-16"), "Save it as UTF-8"),
        (SIZE + "#" * 70_000, "64K"),
        ("size = " + "[" * 9000, "too deeply"),
        (SIZE + SIZE, "only once"),
        (SIZE + 'SIZE = "2G"', "given twice"),
        ("", "size is missing"),
        ("size = 50", 'Add a unit, as in "50M" or "50G"'),
        ('size = "1,5G"', "Write a size"),
        ('size = "9M"', "from 10M to 1P"),
        ('[pressure]\nsize = "1G"', "size, which goes above the first [table]"),
        (SIZE + "concurrency = 4", "nearest known key is pressure.concurrency"),
        (SIZE + "[presure]", "nearest known key is pressure."),
        (SIZE + "pressure = 4", "It is a table"),
        (SIZE + "seed = true", "whole number"),
        (SIZE + 'pressure.concurrency = "1.000"', "whole number"),
        (SIZE + "pressure.rate = nan", "Give a number"),
        (SIZE + 'name = "../up"', "names a folder"),
        (SIZE + 'prepare.source_format = "parquet"', "Use csv"),
        (SIZE + "prepare.layout_version = 3", "from 1 to 2"),
        (SIZE + f"pressure.steps = {list(range(1, 70))}", "at most 64"),
        (SIZE + "target.session.autocommit = 0", "tipoc must set"),
        (SIZE + 'target.session."a;b" = 0', "letters, digits"),
        (SIZE + 'compare.a.pressure.mode = "ramp"', "same for both sides"),
        (SIZE + 'compare.a.before = "ls -l"', "list of words"),
        (SIZE + 'target.url = "mysql://u@::1:3306/t"', "in brackets"),
        (SIZE + 'target.url = "mysql://u@h:3306"', "Name a database"),
        (SIZE + 'target.url = "mysql://u@h/mysql"', "server's own"),
        (SIZE + 'target.url = "mysql://u@h/t?ssl=1"', "no options"),
        (SIZE + 'target.url = "mysql://u@h/t,mysql://u@i/t"', "as a list"),
        (SIZE + 'target.url = ["mysql://u@h/a", "mysql://u@h/b"]', "same database"),
    ],
    ids=lambda value: value[-30:] if isinstance(value, str) else "bytes",
)
def test_a_mistake_names_the_file_and_the_cure(problems, content, said):
    first = problems(content)[0]
    assert said in first
    assert "trial.toml" in first


def test_all_mistakes_come_at_once_with_key_and_value(problems):
    found = problems(
        'size = "big"\nfleet.local_workers = 0\n[pressure]\nconcurency = 4', "pressure.mode=fast"
    )
    assert len(found) == 4
    assert 'size = "big"' in found[0]
    assert found[1].endswith("The nearest known key is pressure.concurrency.")
    assert found[2].startswith('--set: pressure.mode = "fast": Use one of')
    assert "fleet.local_workers = 0: No worker could join" in found[3]


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ([URL, "target.tls_ca=ca.pem"], "To use that file"),
        ([URL, "target.tls=verify", "target.tls_cert=c.pem"], "together"),
        (["target.tls=required"], "has no TLS"),
        (["object_store.endpoint=http://store:9000"], "No bucket"),
        ([URL, "prepare.import_executor=tidb_import_into_file"], "reads from S3"),
        ([URL, "object_store.uri=s3://b1", "baseline.kind=br"], "needs PD"),
        ([URL, "baseline.pd=pd:2379"], "BR writes to S3"),
        ([URL, "object_store.external_id=abc"], "Set object_store.role_arn"),
        ([URL, "object_store.role_arn=arn:aws:iam::1:role/r"], 'server_credentials = "own"'),
        (["object_store.uri=s3://b1", "baseline.pd=pd:2379"], "needs TiDB"),
        ([URL, "fleet.listen=tcp://*:7000"], "Set fleet.expect_workers"),
        (["fleet.listen=tcp://*:7000", "fleet.expect_workers=2"], "cannot reach the private"),
        (["fleet.local_workers=2", "fleet.expect_workers=3"], "Only 2 local workers"),
        (["fleet.monitor_listen=tcp://h:70", "fleet.metrics_listen=h:70"], "share a port"),
        (["pressure.mode=ceiling", "pressure.steps=8,4"], "rising order"),
        (["pressure.workload_profile=market-burst", "pressure.hotspot.burst_for=1m"], "Shorten"),
    ],
)
def test_contradictions_are_refused(problems, options, said):
    (problem,) = problems(SIZE, *options)
    assert said in problem


def test_a_key_that_the_mode_does_not_read_is_named(read):
    content = SIZE + "[pressure]\nsteps = [1, 2]\nhotspot.theta = 0.5"
    steps, theta = read(content).warnings
    assert "pressure.steps = [1, 2] has no effect: pressure.mode is fixed" in steps
    assert "workload_profile is canonical" in theta
    assert not read(content, "pressure.mode=ramp", "pressure.workload_profile=zipf-skew").warnings


def test_each_side_of_a_comparison_overrides_only_itself(read, tmp_path):
    compare = read(
        """size = "1G"
        target.session = {x = 1, y = 1}
        pressure = {mode = "compare", concurrency = 3, hotspot.share = 0.5}
        [compare.b]
        pressure.hotspot.size = 2
        target.session.y = "on"
        before = ["./tune", "a b"]"""
    ).scenario.compare
    assert (compare.a.pressure.hotspot.size, compare.a.session) == (10, {"x": 1, "y": 1})
    assert (compare.b.pressure.hotspot.size, compare.b.session) == (2, {"x": 1, "y": "on"})
    assert (compare.b.pressure.concurrency, compare.b.pressure.hotspot.share) == (3, 0.5)
    assert compare.b.before == (str(tmp_path / "tune"), "a b")
    assert compare.b.overrides == {"pressure.hotspot.size": 2, "target.session.y": "on"}


def test_a_relative_path_starts_at_the_file(read, tmp_path):
    target = read(SIZE + 'target = {tls = "verify", tls_ca = "clé/ca.pem"}', URL).scenario.target
    assert target.tls_ca == str(tmp_path / "clé" / "ca.pem")


def test_urls_and_the_password_from_the_environment(monkeypatch):
    monkeypatch.setenv("TIPOC_DB_PASSWORD", "outside")
    urls = ("mysql://u@[::1]:4000/my-db/", "MySQL://v:100%@localhost/my-db")
    first, second = endpoints_of(TargetSettings(urls))
    assert (first.address, first.database, first.password) == ("[::1]:4000", "my-db", "outside")
    assert (second.user, second.port, second.password) == ("v", 3306, "100%")
    assert endpoints_of(TargetSettings(("TiDB://u@h/d",)))[0].port == 4000


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ('pressure = {mode = "ramp", steps = "512,1,024"}', "A comma parts two entries"),
        ('target.url = "tidb://u@a/d, tidb://u:p@b/d"', "Give several URLs as a list"),
        ('target.url = "tidb://u:p@a/d,tidb://u:p@b/d"', "Give several URLs as a list"),
    ],
)
def test_a_comma_is_never_misread(problems, line, said):
    assert said in "".join(problems(SIZE + line))


@reusing_files
@given(st.text("aZ9 !\"#$&'()*+,-./:;<=>?@[\\]^_`{|}~é", min_size=1))
def test_any_punctuation_in_a_password_works_raw_or_encoded(password):
    for written in (password, quote(password, safe="")):
        url = f"mysql://user:{written}@host:1/db"
        assert parse_url(url).password == password
        assert without_password(url) == "mysql://user@host:1/db"


@pytest.mark.parametrize(
    "line",
    [
        'target.url = "mysql://u:hunter@h:99999/t"',
        'target.url = "u:hunter@h/t"',
        'target.url = ["oracle://u:hun/ter@h/t"]',
        "target.url = mysql://u:hunter@h/t",
        'target.password = "hunter"',
        'object_store.uri = "s3://b1/p?secret-access-key=hunter"',
    ],
)
def test_a_refusal_shows_no_secret(problems, line):
    assert "hun" not in "".join(problems(SIZE + line))


scalars = st.one_of(
    st.booleans(),
    st.integers(),
    st.floats(allow_nan=False, allow_infinity=False),
    st.text(max_size=12),
    st.from_regex(r"(mysql://|s3://|tcp://|http://)?[0-9a-z:@/.%\[\] ]{0,12}", fullmatch=True),
    st.sampled_from(["compare", "market-burst", "br", "2G", "5s", "\u0663", "\u00b2", "1e400"]),
)
keys = st.sampled_from([*KEYS, *sorted(TABLES), "target.session.x", "compare.b.before"])


@settings(reusing_files, max_examples=400)
@given(st.dictionaries(keys, scalars | st.lists(scalars, max_size=3), max_size=2))
def test_any_value_gives_a_storable_scenario_or_a_refusal_either_way_it_is_given(read, pairs):
    written = {"size": '"1G"'} | {k: json.dumps(v, ensure_ascii=False) for k, v in pairs.items()}
    in_file = by_option = None
    with suppress(Refusal):
        in_file = read("\n".join(f"{key} = {text}" for key, text in written.items())).scenario
        by_option = read("", *(f"{key}={text}" for key, text in written.items())).scenario
    if in_file:
        assert json.loads(to_json(document_of(public_form(in_file))))["size"] == in_file.size
        assert by_option == in_file or "compare.b.before" in pairs


@reusing_files
@given(st.data())
def test_a_damaged_file_gives_a_scenario_or_a_refusal(read, data):
    content = bytearray(b'size = "1G"\n[pressure]\nsteps = [1, 2]\n[target]\nurl = "mysql://u@h/t"')
    content[data.draw(st.slices(len(content)).filter(lambda cut: cut.step in (None, 1)))] = (
        data.draw(st.binary(max_size=3))
    )
    with suppress(Refusal):
        assert read(bytes(content)).scenario.size >= 10 * 2**20


def test_an_extensions_setting_is_a_session_variable(read):
    text = f'{SIZE}[target.session]\nauto_explain.log_analyze = true\n"citus.x" = 2'
    session = read(text, "target.session.citus.y=3").scenario.target.session
    assert session == {"auto_explain.log_analyze": True, "citus.x": 2, "citus.y": 3}
