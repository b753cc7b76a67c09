import pytest

from shared import redaction
from shared.scenario.commands import without_secrets
from shared.scenario.derived import sessions_asked
from shared.scenario.entries import read_options
from shared.scenario.record import overrides_to_keep, public_form


@pytest.fixture(autouse=True)
def forgetful(monkeypatch):
    monkeypatch.setattr(redaction, "_spellings", ())


@pytest.mark.parametrize(
    "words",
    [
        ["mysql", "-p{}", "-e", "SET GLOBAL x = 1"],
        ["mysql", "--password={}"],
        ["tool", "--api-key", "{}", "--verbose"],
        ["env", "MYSQL_PWD={}", "mysql"],
        ["sh", "-c", "mysql -p{} -P3306 -e 'SELECT 1'"],
        ["sh", "-c", "GITHUB_TOKEN={} deploy --secret {} now"],
        ["curl", "-u", "admin:{}", "-H", "Authorization: Bearer {}"],
    ],
)
def test_a_commands_secrets_are_hidden_and_nothing_else(words):
    given = [word.replace("{}", "hunter") for word in words]
    assert without_secrets(given) == [word.replace("{}", "***") for word in words]


def test_a_secret_with_a_space_is_hidden_whole():
    assert without_secrets(["mysql", "-pa b", "--token", "c d"])[1::2] == ["-p***", "***"]
    assert without_secrets(["sh", "-c", "mysql -p'a b' db"])[2] == "mysql -p*** db"


def test_an_ordinary_command_stays_as_it_is():
    words = ["ssh", "-p", "22", "db", "mkdir -p x && mysql --port=1 -e 'SET GLOBAL a=1'", ""]
    assert without_secrets(words) == words


def test_neither_a_manifest_nor_a_kept_override_holds_the_secret(read):
    option = 'compare.b.before=["mysql", "-pshort"]'
    scenario = read('size = "1G"\npressure.mode = "compare"', option).scenario
    assert scenario.compare.b.before == ("mysql", "-pshort")
    assert public_form(scenario)["compare"]["b"]["before"] == ["mysql", "-p***"]
    assert overrides_to_keep(read_options([option])) == {"compare.b.before": ["mysql", "-p***"]}


@pytest.mark.parametrize("mode", ["ceiling", "ramp"])
def test_steps_above_max_concurrency_are_left_out_unless_all_are(read, problems, mode):
    text = f'size = "1G"\npressure.mode = "{mode}"\npressure.steps = [8, 64]'
    assert sessions_asked(read(text, "pressure.max_concurrency=10").scenario) == 8
    assert "Every step is above" in problems(text, "pressure.max_concurrency=7")[0]
