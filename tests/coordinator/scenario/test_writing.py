import re
from pathlib import Path

from attrs import evolve

from coordinator.evidence.codec import decode, document_of
from coordinator.scenario.model import Scenario
from coordinator.scenario.reader import load_scenario
from coordinator.scenario.record import public_form
from coordinator.scenario.writing import as_shareable_file
from tests.support.servers import ROOT

SECRET = "s3cr3t-word"
WITH_SECRETS = f"""
size = 10485761
target.url = "mysql://bench:{SECRET}@db1/tipoc"
target.host_metrics = ["http://me:{SECRET}@db1:9100"]
target.tls = "verify"
target.tls_ca = "ca.pem"
pressure.mode = "sweep"
pressure.events = [{{at = 1, name = "stop", command = ["./stop.sh", "{SECRET}"]}}]
analytics.url = "mysql://bench:{SECRET}@db2/tipoc"
[[sweep.cases]]
name = "one"
before = ["./scale.sh", "-p{SECRET}"]
pressure.events = [{{at = 2, name = "halt", command = ["./halt.sh", "{SECRET}"]}}]
[[sweep.cases]]
name = "two"
before = ["mysql", "-p{SECRET}"]
"""


def written_and_read(scenario, folder):
    """By way of its stored form, as a document has it."""
    text = as_shareable_file(decode(document_of(public_form(scenario)), Scenario))
    (folder / "again.toml").write_text(text)
    return text, load_scenario(folder / "again.toml")


def test_each_example_of_the_manual_is_written_back_as_the_same_scenario(tmp_path):
    manual = "".join(page.read_text() for page in ROOT.glob("docs/*.md"))
    examples = re.findall(r"```toml\n(.*?)```", manual, re.DOTALL)
    examples.append('pressure = {mode = "manual", duration = 180}\nlabel = "a \\"b\\" 東京"')
    assert len(examples) > 10
    for name in re.findall(r'file = "([\w./-]+)"', "".join(examples)):
        Path(tmp_path, name).write_text("SELECT 1")
    for example in examples:
        (path := tmp_path / "example.toml").write_text(example)
        server = [] if "target.url" in example else ["target.url=mysql://bench@db1/tipoc"]
        scenario = public_form(load_scenario(path, ["size=1G", *server]))
        text, again = written_and_read(scenario, tmp_path)
        # A path or a note is cut, and a second writing shows that all else is the same.
        assert as_shareable_file(again) == text
        if not re.search(r'"/|"~|note =|external_id', example):
            assert again == evolve(scenario, note=""), example


def test_no_password_argument_or_folder_is_written(tmp_path):
    (path := tmp_path / "mine.toml").write_text(WITH_SECRETS)
    scenario = load_scenario(path)
    text, again = written_and_read(scenario, tmp_path)
    assert text == as_shareable_file(scenario)
    assert SECRET not in text
    assert tmp_path.name not in text
    assert again == public_form(scenario)
