"""The private MariaDB's baseline: a copy of its stopped, verified files."""

import errno
import shutil
from collections.abc import Sequence

from coordinator.attempt.environment import Environment
from coordinator.engines.private import contents as private_contents
from coordinator.engines.private import files as server_files
from coordinator.engines.private.files import DATA, Hashes
from coordinator.engines.private.server import PrivateServer
from coordinator.evidence.findings import note
from coordinator.evidence.load import FileCopy, KeptSource, RestoreDetail, TakenBaseline
from coordinator.targets.loading import Baseline
from coordinator.targets.locations import file_copy_folder, source_store
from coordinator.targets.target import Target
from shared.base.errors import Failure, Refusal
from shared.base.finding_codes import Code
from shared.base.phrases import format_size, some

_ROOM_TO_GROW = 0.25  # Of the files' size, for the trades of later runs.
_LEAST_ROOM_BYTES = 128 * 2**20
_OUTSIDE = "The private MariaDB has files outside its own folder, so a restore reloads."


class FileBaseline(Baseline):
    kind = "files"
    is_exact_copy = True

    def __init__(self, env: Environment, target: Target, server: PrivateServer) -> None:
        self._env, self._target, self._server = env, target, server
        self._folder = file_copy_folder(env.attempt)

    def take(self) -> FileCopy | KeptSource:
        """The server stays stopped. Without room for a copy, the source is the baseline."""
        server, folder = self._server, self._folder
        source_uri = source_store(self._env.scenario, self._env.attempt).uri_of("")
        server.stop()
        if server_files.reaches_outside(server.folder):
            self._tell(_OUTSIDE)
            return KeptSource(source_uri)
        folder.mkdir(mode=0o700, exist_ok=True)
        server_files.discard_files(folder)
        size = sum(server_files.sizes_in(server.folder).values())
        needed = size + max(_ROOM_TO_GROW * size, _LEAST_ROOM_BYTES)
        if shutil.disk_usage(folder).free >= needed:
            try:
                return FileCopy(source_uri, size, self._seal(size))
            except OSError as error:
                if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                    raise
        server_files.remove_folder(folder)
        self._tell(
            f"A copy of the private MariaDB's files needs {format_size(needed)} of free disk, "
            "so none was kept. A restore will reload the tables, which takes longer."
        )
        return KeptSource(source_uri)

    def _seal(self, size: int) -> Hashes:
        with self._env.console.progress("copy files", 3 * size) as bar:
            hashes = server_files.hash_files(self._server.folder, bar.advance)
            copied = server_files.copy_files(self._server.folder, self._folder, bar.advance)
        if unlike := _unlike(copied, hashes):
            raise Failure(f"The copy in {self._folder} differs in {unlike}. Check the disk.")
        server_files.finish_copy(self._folder)
        return hashes

    def statements_due(
        self, of_prepare: Sequence[str], further: Sequence[str]
    ) -> tuple[Sequence[str], int]:
        return [*of_prepare, *further], len(of_prepare)  # The files hold all but what a SET did.

    def can_serve(self, taken: TakenBaseline) -> bool:
        if not isinstance(taken, FileCopy):
            return False
        if not (self._folder / DATA).is_dir():
            self._tell("The copy of the private MariaDB's files is gone, so a restore reloads.")
            return False
        if server_files.reaches_outside(self._server.folder):
            self._tell(_OUTSIDE)
            return False
        with self._target.connect(select_database=False) as connection:
            others = private_contents.in_system_tables(connection)
        if others := private_contents.in_files(self._env.attempt) + others:
            self._tell(f"The server also holds {some(others)}, which a restore keeps by reloading.")
        return not others

    def check(self, taken: TakenBaseline) -> None:
        assert isinstance(taken, FileCopy)
        with self._env.console.progress("verify files", taken.bytes) as bar:
            found = server_files.hash_files(self._folder, bar.advance)
        if unlike := _unlike(found, taken.files):
            raise Refusal(
                f"The copy in {self._folder} is not as prepare sealed it: it differs in {unlike}. "
                "Nothing was dropped. Delete that folder, and the restore will reload the tables."
            )

    def restore(self, taken: TakenBaseline) -> RestoreDetail:
        assert isinstance(taken, FileCopy)
        server = self._server
        with server.restarted():
            server.kill()
            with self._env.console.progress("copy files", 2 * taken.bytes) as bar:
                copied = server_files.copy_files(self._folder, server.folder, bar.advance)
            if unlike := _unlike(copied, taken.files):
                raise Failure(
                    f"The restored files differ from the sealed ones in {unlike}. Check the disk. "
                    "No run can start until a restore passes."
                )
            server_files.finish_copy(server.folder)
        return RestoreDetail(files=copied)

    def _tell(self, text: str) -> None:
        if (finding := note(Code.NO_FILE_COPY, text)) not in self._env.findings.all:
            self._env.findings.add(finding)
            self._env.console.say(text)


def _unlike(found: Hashes, sealed: Hashes) -> str:
    names = sorted({name for name, _ in found.items() ^ sealed.items()})
    return some([ascii(name)[1:-1] for name in names]) if names else ""
