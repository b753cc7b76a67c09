"""The scenarios and the commands that repeat an item."""

import shlex
from collections.abc import Sequence
from pathlib import PurePosixPath

from attrs import evolve, frozen

from coordinator.results.document.subjects import Subject
from coordinator.results.items import ComparisonItem, Item
from coordinator.scenario.commands import holds_command
from coordinator.scenario.model import Scenario
from coordinator.scenario.writing import as_shareable_file


@frozen
class Recipe:
    files: dict[str, str]  # By name.
    commands: list[str]
    remarks: list[str]


def recipe_of(item: Item, subjects: Sequence[Subject]) -> Recipe | None:
    """None if it ended before it had written its plan."""
    scenarios = {_file_name(x): _with_the_loads_sql(x.scenario, x) for x in subjects if x.scenario}
    if len(scenarios) < len(subjects):
        return None
    words = [*map(shlex.quote, scenarios)]
    commands = [f"tipoc {stage} {words[0]}" for stage in ("init", "prepare", "run")]
    if isinstance(item, ComparisonItem):
        pairs, restore = item.result.comparison.planned_pairs, " --restore" * item.result.restore
        commands = [f"tipoc-compare {' '.join(words)} --pairs {pairs}{restore}"]
    commands += (f"tipoc cleanup {word}" for word in words)
    remarks = {
        "Passwords are left out. Put them in the URLs, or in TIPOC_DB_PASSWORD.": any(
            each.target.url for each in scenarios.values()
        ),
        "The arguments of its commands are left out, so add them.": holds_command(scenarios),
        "Steer it with tipoc-monitor, as its stretches show.": any(
            each.pressure.mode == "manual" for each in scenarios.values()
        ),
    }
    files = {name: as_shareable_file(each) for name, each in scenarios.items()}
    return Recipe(files, commands, [text for text, applies in remarks.items() if applies])


def _with_the_loads_sql(scenario: Scenario, subject: Subject) -> Scenario:
    """What prepare ran stays in effect, even for a run whose scenario does not name it."""
    root = subject.attempt.root
    if root.is_attached or not (prepared := root.prepared.schema):
        return scenario
    further = (sql for sql in scenario.schema.after_load if sql not in prepared.after_load)
    schema = evolve(scenario.schema, after_load=(*prepared.after_load, *further))
    return evolve(scenario, schema=schema)


def _file_name(subject: Subject) -> str:
    return f"{PurePosixPath(subject.attempt.place).parent.name}.toml"
