"""Before a stage starts: its scenario, its attempt, and whether it is this stage's turn."""

import re
from contextlib import suppress
from pathlib import Path

from attrs import evolve

from coordinator.attempt.command import Invocation
from coordinator.attempt.folder import (
    PREFIX,
    RUNS,
    Attempt,
    is_abandoned,
    locked,
    next_folder,
    numbered_folders,
)
from coordinator.evidence.receipt import MANIFEST
from coordinator.evidence.stage_names import StageName
from coordinator.scenario.derived import restores_first
from coordinator.scenario.entries import Entry, read_file, read_options
from coordinator.scenario.model import Scenario
from coordinator.scenario.reader import Reading, name_of, read_scenario
from coordinator.scenario.record import require_bound
from coordinator.scenario.values import Mistake, http_url
from coordinator.stages.attempt_search import find_attempt, find_without_file
from coordinator.stages.overrides import Overrides, held_overrides
from coordinator.stages.stored_scenario import stored_entries
from shared.base.errors import Refusal
from shared.world.scale import SMALLEST_SIZE

# The default of an attached attempt, whose tables are another's.
_KEEPS_TABLES = Entry("cleanup.drop", ["source", "sort_workspace", "baseline"], "--attach", Path())


def new_attempt(call: Invocation) -> tuple[Reading, Attempt]:
    written, options = _written(call.scenario), read_options(call.options)
    owner = None
    if call.attach:
        reading, from_tables, owner = _read_attached(call.scenario, written, options)
        options = [*from_tables, *options]  # So that they hold for later stages.
    else:
        reading = read_scenario(call.scenario, written, options)
    root = call.attempt_root or _next_root(RUNS / reading.scenario.name)
    _require_utf8(*(path.resolve() for path in (call.scenario, root) if path))
    require_empty(root)
    origin = Overrides.of(options).origin(call.scenario, written)
    attempt = Attempt.new(root, reading.scenario, origin)
    return _with_store_endpoint(reading), evolve(attempt, attached_to=owner)


def _written(file: Path | None) -> list[Entry]:
    return read_file(file) if file else []


def _read_attached(
    file: Path | None, written: list[Entry], options: list[Entry]
) -> tuple[Reading, list[Entry], str]:
    """Also what the tables add to the scenario, and the id of the attempt that loaded them."""
    from coordinator.stages import attach  # It imports much that no other call needs.

    any_size = Entry("size", SMALLEST_SIZE, "--attach", Path.cwd())
    tables = attach.find_tables(read_scenario(file, [any_size], written, options).scenario)
    given = {entry.key for entry in (*written, *options)}
    if tables.mark.size is None and "size" not in given:
        raise Refusal(
            "An earlier release loaded these tables, and did not record their size. Give the size "
            "with which it loaded them, such as --set size=1G, and the seed if it was not 1."
        )
    from_tables = [entry for entry in tables.entries() if entry.key not in given]
    reading = read_scenario(file, [_KEEPS_TABLES], from_tables, written, options)
    attach.require_as_marked(tables, reading.scenario)
    return reading, from_tables, tables.mark.attempt_id


def _next_root(parent: Path) -> Path:
    """A killed init's folder is used again, unless it got as far as a manifest."""
    for last in numbered_folders(parent, PREFIX)[-1:]:
        if is_abandoned(last) and not (last / MANIFEST).exists():
            with suppress(Refusal, FileNotFoundError), locked(last):  # Its init may be at work.
                return last
    return next_folder(parent, PREFIX)


def _require_utf8(*paths: Path) -> None:
    for path in paths:
        if re.search(r"[\ud800-\udfff]", str(path)):
            raise Refusal(f"The path {str(path)!a} is not UTF-8, as evidence must be. Rename it.")


def require_empty(root: Path) -> None:
    if root.exists() and any(root.iterdir()) and not is_abandoned(root):
        raise Refusal(f"{root} is not empty. Give init a new folder, or leave --attempt-root out.")


def existing_attempt(call: Invocation) -> tuple[Reading, Attempt]:
    written, options = _written(call.scenario), read_options(call.options)
    try:
        attempt = _find(call, written, options)
    except Refusal:
        if any(entry.key == "size" for entry in (*written, *options)):
            read_scenario(call.scenario, written, options)  # A bad name is the likelier cause.
        raise
    runs_commands = call.stage != "cleanup"
    held = held_overrides(attempt, options, runs_commands=runs_commands)
    if not call.scenario:
        given = {*attempt.origin.overrides, *(entry.key for entry in (*held, *options))}
        written = stored_entries(attempt, given, runs_commands=runs_commands)
    defaults = [_KEEPS_TABLES] if attempt.attached_to else []
    layers = (defaults, written, held, options)
    reading = read_scenario(call.scenario, *layers, stage=call.stage, stored_sql=_sql_of(attempt))
    require_bound(reading.scenario, attempt.manifest.bound)
    return _with_store_endpoint(reading), attempt


def _sql_of(attempt: Attempt) -> set[str]:
    stored = {each.text for each in attempt.manifest.own_sql}
    with suppress(Refusal):  # A damaged prepare.json is for the stage that needs it to report.
        if (load := attempt.load()) and load.schema:
            stored.update(load.schema.after_load)
    return stored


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
    if not call.scenario:
        return find_without_file(call.stage, name if name_is_set else None)
    return find_attempt(call.stage, call.scenario, name, name_is_set=name_is_set)


def require_turn(stage: StageName, scenario: Scenario, attempt: Attempt) -> None:
    if stage in ("init", "cleanup"):
        return
    start_anew = "Open a new attempt with `tipoc init`."
    if not attempt.init_receipt.claims_pass:
        raise Refusal(f"init did not pass in {attempt.root}. Run `tipoc cleanup`. {start_anew}")
    dropped = set(attempt.dropped())
    if attempt.attached_to:
        if "database" in dropped:
            raise Refusal(f"cleanup has dropped the tables of {attempt.root}. {start_anew}")
        if stage == "run" and restores_first(scenario):
            raise Refusal(
                "This attempt was attached to its tables, so it has no baseline to restore. Make "
                "a fixed run or a ramp without pressure.restore, or run from the attempt that "
                "loaded them, or load a new world with `tipoc init` and `tipoc prepare`."
            )
        return
    if stage == "prepare":
        if dropped:
            raise Refusal(f"The attempt in {attempt.root} has been cleaned up. {start_anew}")
        if attempt.run_folders():
            raise Refusal(
                f"The attempt in {attempt.root} is prepared, and runs have changed its world. "
                "To get the prepared world back, use `tipoc run` with --set pressure.restore=true."
            )
        return

    if attempt.has_lost_baseline(dropped) and (
        restores_first(scenario) or attempt.began_dropping_database()
    ):
        raise Refusal(
            f"cleanup has dropped the baseline of {attempt.root}, "
            f"so its world cannot be restored. {start_anew}"
        )
    if not attempt.has_passed("prepare"):
        raise Refusal(f"The attempt in {attempt.root} is not prepared. Run `tipoc prepare` first.")
    if attempt.began_dropping_database() and not restores_first(scenario):
        raise Refusal(
            f"cleanup has dropped the database of {attempt.root}, and kept the baseline. "
            "Add --set pressure.restore=true to bring it back."
        )
