import pytest

from coordinator.evidence.codec import document_of
from coordinator.scenario.commands import Command, Flags, as_data, holds_command
from coordinator.scenario.derived import sessions_asked
from coordinator.scenario.record import public_form


@pytest.mark.parametrize(
    ("words", "public"),
    [
        (["sshpass", "-p", "hunter", "ssh"], ["sshpass"]),
        (["env", "DB_PASS=hunter", "mysql"], ["env"]),
        (["ssh", "-p2222"], ["ssh"]),
        (["DB_PASS=hunter", "mysql"], ["***"]),
        (["mysql -phunter"], ["***"]),
        ([], []),
    ],
)
def test_only_the_programs_name_is_public(read, words, public):
    scenario = read(f'size = "1G"\npressure.mode = "compare"\ncompare.b.before = {words}').scenario
    assert scenario.compare.b.before == tuple(words)
    assert list(document_of(public_form(scenario))["compare"]["b"]["before"]) == public
    assert "hunter" not in repr(scenario)


def test_a_command_is_found_and_cut_at_any_depth():
    value = [{"at": 5, "command": Command(("kill", "hunter"))}, Flags(("--a=hunter", "--b", "c"))]
    assert holds_command(value)
    assert not holds_command([{"at": 5, "words": ("kill", "hunter")}])
    assert as_data(value) == [{"at": 5, "command": ["kill"]}, ["--a", "--b"]]
    assert as_data(value, in_full=True)[0]["command"] == ["kill", "hunter"]


@pytest.mark.parametrize(
    "arguments", [["hunter"], ["-phunter"], ["DB_PASS=hunter"], ["-c", "mysql -phunter-2 db"]]
)
def test_a_command_that_repeats_an_argument_is_masked(arguments):
    said = Command(("tool", *arguments)).masked_in("tool: denied for hunter-2")
    assert said.removesuffix("-2") == "tool: denied for ***"


@pytest.mark.parametrize("mode", ["ceiling", "ramp"])
def test_steps_above_max_concurrency_are_left_out_unless_all_are(read, problems, mode):
    text = f'size = "1G"\npressure.mode = "{mode}"\npressure.steps = [8, 64]'
    assert sessions_asked(read(text, "pressure.max_concurrency=10").scenario) == 8
    assert "Every step is above" in problems(text, "pressure.max_concurrency=7")[0]
