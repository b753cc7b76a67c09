"""An attempt's folder: where it is, what stands in it, and who may work in it."""

import fcntl
import os
import re
import shutil
import tempfile
import uuid
from collections.abc import Container, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

import msgspec
from attrs import frozen

from coordinator.evidence.codec import decode, read_part
from coordinator.evidence.files import read_json
from coordinator.evidence.load import FileCopy, Load, TemplateCopy
from coordinator.evidence.manifest import Manifest, Origin
from coordinator.evidence.receipt import CLEANUP, MANIFEST, PREPARE, RECEIPT_FILES, Cleanup, Receipt
from coordinator.scenario.model import Scenario
from shared.base.errors import Refusal
from shared.world.scale import World
from shared.world.sizing import plan_world

LAST_SEEN = "last-seen.json"
_RUNTIME_POINTER = "data/runtime"
_LONGEST_POINTER = 255
_RESERVES = {"cleanup-reserve": 2**18, "reserve": 4 * 2**20}  # A failed stage frees only the last.
_LEFT_BY_INIT = {
    *(MANIFEST, CLEANUP, f".{MANIFEST}.draft", LAST_SEEN, "logs", "data"),
    *(f"logs/{name}.log" for name in ("init", "mariadb", "cleanup")),
    *(f"data/{name}" for name in ("mariadb", "private-overrides.json", "runtime", *_RESERVES)),
}
_RUNTIME_PREFIX = "tipoc-"
# A socket's whole path has 103 bytes on macOS, and MariaDB's installer splits paths at spaces.
_FIT_FOR_SOCKETS = re.compile(r"[\w/.-]{1,50}", re.ASCII)

RUNS = Path("runs")
PREFIX = "attempt-"
MOST_LISTED = 10


@frozen
class Attempt:
    root: Path
    id: str
    name: str
    world: World
    layout: int
    origin: Origin
    stored: tuple[Receipt, Manifest] | None = None  # None until init has written it.
    attached_to: str | None = None  # The attempt that loaded the tables, if this one did not.

    @property
    def table_owner(self) -> str:
        """The id in the mark of this attempt's tables."""
        return self.attached_to or self.id

    @classmethod
    def new(cls, root: Path, scenario: Scenario, origin: Origin) -> "Attempt":
        """Nothing is written yet."""
        world = plan_world(scenario.size, scenario.seed)
        identity = uuid.uuid4().hex[:16]
        return cls(
            root.absolute(), identity, scenario.name, world, scenario.prepare.layout_version, origin
        )

    @classmethod
    def open(cls, root: Path) -> "Attempt":
        path = root / MANIFEST
        if not path.is_file():
            raise Refusal(f"{root} holds no attempt: it has no {MANIFEST}. Run `tipoc init` first.")
        document = read_json(path)
        try:
            header, manifest = stored = decode(document, Receipt), decode(document, Manifest)
        except msgspec.ValidationError as error:
            raise Refusal(
                f"{path} is not an attempt's manifest ({error}). Name the folder that "
                "`tipoc init` made."
            ) from error
        world, layout = manifest.world.world, manifest.layout_version
        owner = manifest.attached.loaded_by if manifest.attached else None
        return cls(
            root.absolute(), header.attempt_id, header.name, world, layout, manifest, stored, owner
        )

    @property
    def init_receipt(self) -> Receipt:
        assert self.stored, "init has not written it yet"
        return self.stored[0]

    @property
    def manifest(self) -> Manifest:
        assert self.stored, "init has not written it yet"
        return self.stored[1]

    @property
    def checkpoints(self) -> Path:
        return self.root / "checkpoints"

    @property
    def logs(self) -> Path:
        return self.root / "logs"

    @property
    def data(self) -> Path:
        return self.root / "data"

    @property
    def runtime(self) -> Path:
        """A short, private folder for sockets. It lasts as long as the stage."""
        folder = runtime_folder(self.root)
        assert folder, "no stage is at work on this attempt"
        return folder

    def has_reserve(self) -> bool:
        return (self.data / "reserve").exists()

    def hold_reserve(self) -> None:
        """Set some disk aside, so that a full disk stops neither a receipt nor a cleanup."""
        for name, size in _RESERVES.items():
            if not (self.data / name).exists():
                (self.data / name).write_bytes(os.urandom(size))

    def release_reserve(self, *, for_cleanup: bool = False) -> None:
        for name in _RESERVES if for_cleanup else ["reserve"]:
            (self.data / name).unlink(missing_ok=True)

    def has_passed(self, stage: Literal["prepare", "cleanup"]) -> bool:
        path = self.root / RECEIPT_FILES[stage]
        return path.exists() and read_part(path, Receipt).claims_pass

    def load(self) -> Load | None:
        """The load, or None until a prepare has passed."""
        return read_part(self.root / PREPARE, Load) if self.has_passed("prepare") else None

    def cleanup(self) -> Cleanup:
        """The last cleanup's record, which is empty if there has been none."""
        path = self.root / CLEANUP
        return read_part(path, Cleanup) if path.exists() else Cleanup()

    def run_folders(self) -> list[Path]:
        """The runs' folders, oldest first."""
        return numbered_folders(self.root / "runs")

    def dropped(self) -> list[str]:
        """All that cleanups have set out to drop."""
        return self.cleanup().dropped

    def gone(self) -> set[str]:
        """The kinds of `cleanup.drop` that cleanup has removed in full, and no run restored."""
        kinds = set(self.cleanup().gone)
        return kinds if self.began_dropping_database() else kinds - {"database"}

    def began_dropping_database(self) -> bool:
        """Since the last run: a run after such a cleanup began with a restore."""
        return self.cleanup().database_dropped_after_runs == len(self.run_folders())

    def held(self) -> list[str]:
        """The kinds of data that it still holds, as far as its files tell."""
        locations = self.manifest.plan.locations
        began_loading = (self.checkpoints / "locations.json").exists()
        removed = self.gone()
        kinds = [] if self.attached_to else ["database", *(locations if began_loading else ())]
        return [kind for kind in kinds if kind not in removed]

    def has_lost_baseline(self, dropped: Container[str]) -> bool:
        """Dropping a copy of the files or of the database still leaves the source to reload."""
        if "baseline" not in dropped:
            return False
        load = self.load()
        return "source" in dropped or not (
            load and isinstance(load.baseline, FileCopy | TemplateCopy)
        )

    @property
    def made_database(self) -> bool:
        target = self.manifest.target
        return target is not msgspec.UNSET and target.created_database


def is_abandoned(root: Path) -> bool:
    """Whether all that it holds is what an init left that was killed before it made any table."""
    found = {
        path.relative_to(root).as_posix()
        for name in ("*", "logs/*", "data/*")
        for path in root.glob(name)
    }
    if not ({"logs"} <= found <= _LEFT_BY_INIT):
        return False
    if MANIFEST not in found:
        return True
    with suppress(Refusal):
        attempt = Attempt.open(root)
        return not attempt.init_receipt.claims_pass and attempt.manifest.target is msgspec.UNSET
    return False


def numbered_folders(parent: Path, prefix: str = "") -> list[Path]:
    found = {path: path.name.removeprefix(prefix) for path in parent.glob(f"{prefix}*/")}
    numbers = {path: int(number) for path, number in found.items() if number.isdecimal()}
    return sorted(numbers, key=numbers.__getitem__)


def next_folder(parent: Path, prefix: str = "") -> Path:
    taken = numbered_folders(parent, prefix)
    last = int(taken[-1].name.removeprefix(prefix)) if taken else 0
    return parent / f"{prefix}{last + 1:04}"


def runtime_folder(root: Path) -> Path | None:
    """Where the stage at work on `root` keeps its sockets. A killed stage leaves a stale one."""
    pointer = root / _RUNTIME_POINTER
    try:
        with pointer.open("rb") as file:
            content = file.read(_LONGEST_POINTER + 1)
    except (FileNotFoundError, NotADirectoryError):
        return None
    text = content.decode(errors="surrogateescape")
    if len(content) > _LONGEST_POINTER or not text.isprintable():
        raise Refusal(
            f"{pointer} is damaged: it should hold a folder's path, of up to {_LONGEST_POINTER} "
            "bytes. Delete it once no stage is at work on this attempt."
        )
    folder = Path(text)
    return folder if folder.name.startswith(_RUNTIME_PREFIX) and folder.is_dir() else None


def try_lock(descriptor: int) -> bool:
    """The lock ends with the last process that holds the descriptor, however that one ends."""
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


@contextmanager
def opened_folder(folder: Path) -> Iterator[int]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


@contextmanager
def locked(root: Path) -> Iterator[None]:
    with opened_folder(root) as descriptor:
        if not try_lock(descriptor):
            raise Refusal(
                f"Another tipoc stage is at work on {root}. Wait for it to end, or stop it."
            )
        yield


@contextmanager
def runtime_for(attempt: Attempt) -> Iterator[None]:
    """Make `attempt.runtime`, and say in the attempt root where it is."""
    remove_stale_runtime(attempt.root)
    base = tempfile.gettempdir()
    base = base if _FIT_FOR_SOCKETS.fullmatch(base) else "/tmp"
    pointer = attempt.root / _RUNTIME_POINTER
    with (
        tempfile.TemporaryDirectory("", _RUNTIME_PREFIX, base, True) as folder,
        locked(Path(folder)),
    ):
        try:
            pointer.write_text(folder)
            yield
        finally:
            pointer.unlink(missing_ok=True)


def remove_stale_runtime(root: Path) -> None:
    folder = runtime_folder(root)
    if folder and folder.stat().st_uid == os.getuid():
        with opened_folder(folder) as descriptor:
            # A copy of an attempt root may point at the folder of a stage that is still at work.
            if try_lock(descriptor):
                shutil.rmtree(folder, ignore_errors=True)
    (root / _RUNTIME_POINTER).unlink(missing_ok=True)


def attempt_roots(name: str | None = None) -> list[Path]:
    """A name's attempts, oldest first, and never none. Without a name, only one may exist."""
    folders = sorted(RUNS.glob("*/")) if name is None else [RUNS / name]
    by_name = [
        roots
        for folder in folders
        if (roots := [x for x in numbered_folders(folder, PREFIX) if (x / MANIFEST).exists()])
    ]
    if not by_name:
        raise Refusal(
            f"There is no attempt in {RUNS / (name or '')}. Run `tipoc init` first, or name one "
            "with --attempt-root. With only a prepared database, use `tipoc init --attach`."
        )
    if len(by_name) > 1:
        raise Refusal(
            f"{RUNS} holds attempts of {len(by_name)} names. Name one with --attempt-root. "
            "The newest of each name are:",
            *(str(roots[-1]) for roots in by_name[:MOST_LISTED]),
        )
    return by_name[0]


def newest_root() -> Path:
    return attempt_roots()[-1]
