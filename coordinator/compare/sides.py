"""The two scenarios, the attempt of each, and whether they can be compared."""

from collections.abc import Iterator
from itertools import product
from pathlib import Path

from attrs import evolve, frozen

from coordinator.attempt.command import Invocation
from coordinator.attempt.folder import PREFIX, RUNS, Attempt
from coordinator.engines.contact import choose_routes, is_one_database
from coordinator.evidence.receipt import MANIFEST
from coordinator.scenario.derived import endpoints_of, profile_of
from coordinator.scenario.entries import read_file, read_options
from coordinator.scenario.model import Scenario
from coordinator.scenario.reader import name_of, read_scenario
from coordinator.stages.attempt_search import find_attempt
from coordinator.stages.resolve_attempt import existing_attempt, require_turn
from shared.base.errors import Refusal
from shared.base.phrases import format_size
from shared.db.errors import DbError
from shared.world.sizing import plan_world

_ONE_DATABASE_CURE = (
    "Give each its own target.url. "
    'To compare two settings of one server, use pressure.mode = "compare".'
)


@frozen
class Request:
    """One call of `tipoc-compare`, as it was typed."""

    a: Path
    b: Path
    pairs: int
    options: tuple[str, ...]  # Each --set.
    restore: bool
    out: Path | None
    as_json: bool
    dry_run: bool


@frozen
class Side:
    file: Path
    scenario: Scenario
    attempt: Attempt | None  # None if it needs a new one.
    warnings: list[str]

    @property
    def name(self) -> str:
        return self.scenario.name

    @property
    def is_prepared(self) -> bool:
        attempt = self.attempt
        return bool(attempt and (attempt.attached_to or attempt.has_passed("prepare")))


@frozen
class Sides:
    a: Side
    b: Side
    restore: bool

    def __iter__(self) -> Iterator[Side]:
        return iter((self.a, self.b))


def read_sides(request: Request) -> Sides:
    """Raises Refusal, with the problems of both."""
    found, problems = [], []
    for file in (request.a, request.b):
        try:
            found.append(_read_side(file, request.options))
        except Refusal as refusal:
            problems += refusal.problems
    if problems := problems or list(_mismatches(*found)):
        raise Refusal(*dict.fromkeys(problems))
    restore = request.restore or any(side.scenario.pressure.restore for side in found)
    if not restore and any(side.scenario.pressure.has_sql_events for side in found):
        raise Refusal(
            "pressure.events has SQL, which only a restore can undo before the next trial. "
            "Add --restore."
        )
    for side in found:
        if side.attempt and side.is_prepared:
            pressure = evolve(side.scenario.pressure, restore=restore)
            require_turn("run", evolve(side.scenario, pressure=pressure), side.attempt)
    return Sides(found[0], found[1], restore)


def require_two_databases(sides: Sides) -> None:
    """Asks the servers, since one may have several addresses. A dry run does not."""
    if not all(side.scenario.target.url for side in sides):
        return
    try:
        of_a, of_b = ([x.control for x in choose_routes(side.scenario.target)] for side in sides)
        shared = [pair for pair in product(of_a, of_b) if is_one_database(*pair)]
    except (Refusal, DbError):
        return  # The first stage of that side meets the same fault, and explains it.
    for a, b in shared[:1]:
        raise Refusal(
            f"Both scenarios name database {a.database} of one server, at {a.address} and at "
            f"{b.address}. {_ONE_DATABASE_CURE}"
        )


def _read_side(file: Path, options: tuple[str, ...]) -> Side:
    written, given = read_file(file), read_options(options)
    name = name_of(file, [*written, *given])
    if any((RUNS / name).glob(f"{PREFIX}*/{MANIFEST}")):
        attempt = find_attempt("run", file, name, name_is_set=False)
        if _can_go_on(attempt):
            call = Invocation("run", file, attempt.root, options, as_json=False, dry_run=False)
            reading, attempt = existing_attempt(call)
            return Side(file, reading.scenario, attempt, reading.warnings)
    reading = read_scenario(file, written, given)
    return Side(file, reading.scenario, None, reading.warnings)


def _can_go_on(attempt: Attempt) -> bool:
    if attempt.attached_to:
        return attempt.init_receipt.claims_pass and "database" not in attempt.dropped()
    if attempt.has_passed("prepare"):
        return not attempt.began_dropping_database()
    return attempt.init_receipt.claims_pass and not attempt.dropped()


def _mismatches(a: Side, b: Side) -> Iterator[str]:
    if a.name.casefold() == b.name.casefold():
        yield (
            f"Both scenarios are named {a.name}, and each side needs an attempt of its own. "
            "Give each its own file, with its own file name or `name`."
        )
    of_a, of_b = (
        {(x.address, x.database) for x in endpoints_of(side.scenario.target)} for side in (a, b)
    )
    for address, database in sorted(of_a & of_b)[:1]:
        yield f"Both scenarios name database {database} at {address}. {_ONE_DATABASE_CURE}"
    for side in (a, b):
        if (mode := side.scenario.pressure.mode) != "fixed":
            yield (
                f"{side.file}: pressure.mode is {mode}, and each trial is a fixed run. "
                "Add --set pressure.mode=fixed."
            )
        if not side.scenario.pressure.declared_mix.has_built_in:
            yield (
                f"{side.file} runs only queries, and a comparison judges by statement_qps, in "
                "which no query counts. Keep some of the built-in transactions."
            )
    first, second = a.scenario, b.scenario
    if first.size != second.size:
        sizes = [f"{format_size(x.size)} ({x.size} bytes)" for x in (first, second)]
        yield f"The size is {sizes[0]} in {a.file} and {sizes[1]} in {b.file}. Give both one size."
    if first.seed != second.seed:
        yield (
            f"The seed is {first.seed} in {a.file} and {second.seed} in {b.file}. "
            "Give both one seed."
        )
    if first.pressure.declared_mix.scaled() != second.pressure.declared_mix.scaled():
        yield (
            f"{a.file} and {b.file} have different mixes, so their rates would count different "
            "work. Give both one pressure.mix, and the same weights for any queries."
        )
    if (first.size, first.seed) == (second.size, second.seed):
        world = plan_world(first.size, first.seed)
        if profile_of(first.pressure, world) != profile_of(second.pressure, world):
            yield (
                f"{a.file} and {b.file} would send different requests. Give both the same "
                "pressure.workload_profile, pressure.hotspot and pressure.lineage_seed."
            )
