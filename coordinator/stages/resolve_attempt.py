"""Before a stage starts: its scenario, its attempt, and whether it is this stage's turn."""

import re
from pathlib import Path

from attrs import evolve

from coordinator.attempt.folder import Attempt, next_folder
from coordinator.attempt.holdings import began_dropping_database
from coordinator.evidence.stage_names import StageName
from coordinator.scenario.derived import restores_first
from coordinator.scenario.entries import Entry, read_file, read_options
from coordinator.scenario.model import Scenario
from coordinator.scenario.reader import Reading, name_of, read_scenario
from coordinator.scenario.record import require_bound
from coordinator.scenario.values import Mistake, http_url
from coordinator.stages.attempt_search import PREFIX, RUNS, find_attempt
from coordinator.stages.invocation import Invocation
from coordinator.stages.overrides import Overrides, held_overrides
from shared.base.errors import Refusal


def new_attempt(call: Invocation) -> tuple[Reading, Attempt]:
    options = read_options(call.options)
    reading = read_scenario(call.scenario, read_file(call.scenario), options)
    root = call.attempt_root or next_folder(RUNS / reading.scenario.name, PREFIX)
    _require_utf8(call.scenario.resolve(), root.resolve())
    require_empty(root)
    attempt = Attempt.new(root, reading.scenario, Overrides.of(options).origin(call.scenario))
    return _with_store_endpoint(reading), attempt


def _require_utf8(*paths: Path) -> None:
    for path in paths:
        if re.search(r"[\ud800-\udfff]", str(path)):
            raise Refusal(f"The path {str(path)!a} is not UTF-8, as evidence must be. Rename it.")


def require_empty(root: Path) -> None:
    if root.exists() and any(root.iterdir()):
        raise Refusal(f"{root} is not empty. Give init a new folder, or leave --attempt-root out.")


def existing_attempt(call: Invocation) -> tuple[Reading, Attempt]:
    written, options = read_file(call.scenario), read_options(call.options)
    try:
        attempt = _find(call, written, options)
    except Refusal:
        if any(entry.key == "size" for entry in (*written, *options)):
            read_scenario(call.scenario, written, options)  # A bad name is the likelier cause.
        raise
    held = held_overrides(attempt, options, runs_commands=call.stage != "cleanup")
    reading = read_scenario(call.scenario, written, held, options)
    require_bound(reading.scenario, attempt.manifest.bound)
    return _with_store_endpoint(reading), attempt


def _with_store_endpoint(reading: Reading) -> Reading:
    """Settled here, once, so that workers, TiDB and BR all take the keys to the same store."""
    scenario, store = reading.scenario, reading.scenario.object_store
    uses_s3 = store.uri or scenario.baseline.storage_uri or scenario.prepare.global_sort_uri
    if store.endpoint or not uses_s3:
        return reading
    from shared.object_store.s3_client import configured_endpoint  # boto3 is slow to import.

    try:
        found = configured_endpoint()
        store = evolve(store, endpoint=found and http_url(found))
    except (Mistake, ValueError):
        raise Refusal(
            "AWS_ENDPOINT_URL, or endpoint_url in the AWS profile, is no store's address. "
            "Write it as http://HOST:PORT or https://HOST, with no keys in it."
        ) from None
    return evolve(reading, scenario=evolve(scenario, object_store=store))


def _find(call: Invocation, written: list[Entry], options: list[Entry]) -> Attempt:
    if call.attempt_root:
        return Attempt.open(call.attempt_root)
    name = name_of(call.scenario, [*written, *options])
    name_is_set = any(entry.key == "name" for entry in options)
    return find_attempt(call.stage, call.scenario, name, name_is_set=name_is_set)


def require_turn(stage: StageName, scenario: Scenario, attempt: Attempt) -> None:
    if stage in ("init", "cleanup"):
        return
    start_anew = "Open a new attempt with `tipoc init`."
    if not attempt.init_receipt.claims_pass:
        raise Refusal(f"init did not pass in {attempt.root}. Run `tipoc cleanup`. {start_anew}")
    dropped = set(attempt.dropped())
    if stage == "prepare":
        if dropped:
            raise Refusal(f"The attempt in {attempt.root} has been cleaned up. {start_anew}")
        if attempt.run_folders():
            raise Refusal(
                f"The attempt in {attempt.root} is prepared, and runs have changed its world. "
                "To get the prepared world back, use `tipoc run` with --set pressure.restore=true."
            )
        return

    if "baseline" in dropped and (restores_first(scenario) or began_dropping_database(attempt)):
        raise Refusal(
            f"cleanup has dropped the baseline of {attempt.root}, "
            f"so its world cannot be restored. {start_anew}"
        )
    if not attempt.has_passed("prepare"):
        raise Refusal(f"The attempt in {attempt.root} is not prepared. Run `tipoc prepare` first.")
    if began_dropping_database(attempt) and not restores_first(scenario):
        raise Refusal(
            f"cleanup has dropped the database of {attempt.root}, and kept the baseline. "
            "Add --set pressure.restore=true to bring it back."
        )
