"""Finds what earlier releases stored, and this one would not."""

from collections.abc import Mapping

from coordinator.evidence.receipt import (
    MANIFEST,
    PREPARE,
)
from coordinator.evidence.run import RunManifest
from coordinator.guard.reading.root import Root
from coordinator.scenario.commands import Flags
from coordinator.scenario.model import Scenario
from coordinator.scenario.own_sql import sql_in, sql_of
from shared.base.errors import Refusal


def require_no_secrets(root: Root) -> None:
    """Earlier releases stored what may be one, and no sealed file can be cleared of it."""
    scenarios = _scenarios(root)
    _refuse_for(arguments=_with_arguments(root, scenarios), SQL=_with_other_sql(root, scenarios))


def require_no_secret_sql(root: Root) -> None:
    """For a document, which shows a scenario's SQL, but never a command's arguments."""
    _refuse_for(SQL=_with_other_sql(root, _scenarios(root)))


def _scenarios(root: Root) -> dict[str, Scenario]:
    plans = filter(root.has, (f"{run}/{MANIFEST}" for run in root.runs))
    of_runs = {name: root.part(name, RunManifest).scenario for name in plans}
    return {MANIFEST: root.manifest.scenario, **of_runs}


def _refuse_for(**places: list[str]) -> None:
    if found := [f"the {what} of {', '.join(where)}" for what, where in places.items() if where]:
        raise Refusal(
            f"An earlier release stored {' and '.join(found)}, which may hold a secret. Read what "
            "is there. If it may be handed over, add --with-commands."
        )


def _with_other_sql(root: Root, scenarios: Mapping[str, Scenario]) -> list[str]:
    """Where there is SQL that `schema.*` no longer allows."""
    stored = {name: list(sql_of(scenario)) for name, scenario in scenarios.items()}
    stored[MANIFEST] = root.manifest.own_sql
    if not root.is_attached and (schema := root.prepared.schema):
        stored[PREPARE] = list(sql_in({"schema.after_load": schema.after_load}))
    scenario = root.manifest.scenario
    found = (
        f"{x.key} in {name}" for name in stored for x in stored[name] if x.problem_in(scenario)
    )
    return list(dict.fromkeys(found))


def _with_arguments(root: Root, scenarios: Mapping[str, Scenario]) -> list[str]:
    found = [
        f"{key} in {MANIFEST}"
        for key, words in root.manifest.overrides.items()
        if key.endswith(".before") and isinstance(words, list) and words[1:]
    ]
    for name, scenario in scenarios.items():
        sides = {"compare.a.before": scenario.compare.a, "compare.b.before": scenario.compare.b}
        found += [f"{key} in {name}" for key, side in sides.items() if side and side.before[1:]]
        if list(flags := scenario.baseline.extra_args) != Flags(flags).public:
            found.append(f"baseline.extra_args in {name}")
    return found
