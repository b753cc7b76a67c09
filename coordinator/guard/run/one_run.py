"""What the guard says against one run, for the commands that show and compare runs."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from coordinator.evidence.receipt import CLEANUP, EXPORT, RUN_RECEIPT, Export, Receipt
from coordinator.evidence.run import RunReceipt
from coordinator.guard import chain
from coordinator.guard.checks import Unsound, check, require, require_same
from coordinator.guard.reading.histograms import require_percentiles
from coordinator.guard.reading.root import Root
from coordinator.guard.run.outcome import judge_run
from coordinator.guard.run.readings import require_as_recorded


def objection(folder: Path, receipt: RunReceipt) -> str | None:
    """All the checks that bear on this run. Damage to another run does not count against it."""
    return _first_objection(folder, receipt, _in_full)


def quick_objection(folder: Path, receipt: RunReceipt) -> str | None:
    """It reads no file that grows with the run's length, and nothing outside the run's folder."""
    return _first_objection(folder, receipt, _quickly)


def _first_objection(
    folder: Path, receipt: RunReceipt, find: Callable[[Root, str], None]
) -> str | None:
    def checked() -> str:
        place = folder.resolve()
        root = Root(place.parent.parent)
        run = place.relative_to(root.folder).as_posix()
        root.remember(run, receipt)
        find(root, run)
        return ""

    return check("", checked).detail or None


def _quickly(root: Root, run: str) -> None:
    receipt = root.receipt(run)
    chain.require_consistent(RUN_RECEIPT, receipt.header)
    require_as_recorded(root, run)
    for window in (each.result for each in receipt.windows if receipt.stands):
        speed = window.throughput
        rate = speed.executed_statement_count / speed.elapsed_seconds
        require_same("statement_qps", speed.statement_qps, rate, "its count")
        latencies = None if root.has_readings(run) else root.latencies(run)
        if latencies is not None:
            require_percentiles(window, latencies.get(window.window, {}))


def _in_full(root: Root, run: str) -> None:
    require(
        run in root.runs,
        "It is not in its attempt's folder, so it cannot be checked. "
        "`tipoc-results export` moves a run with all that it needs.",
    )
    name = f"{run}/{RUN_RECEIPT}"
    header = root.header(name)
    root.require_ours(name, header.attempt_id)
    chain.require_consistent(name, header)
    chain.require_own_files_sealed(root, name)
    require_as_sealed(root, run)
    judged = judge_run(root, run)
    require(judged.outcome != "rejected", judged.detail)


def require_as_sealed(root: Root, run: str) -> None:
    name = f"{run}/{RUN_RECEIPT}"
    for sealer, sha256 in _seals_of(root, run).items():
        require(root.sha256(name) == sha256, f"{name} is not the file that {sealer} sealed.")


def _seals_of(root: Root, run: str) -> dict[str, str]:
    """The hashes of its receipt in the files that follow it in the chain."""
    name, seals = f"{run}/{RUN_RECEIPT}", {}
    later = [f"{each}/{RUN_RECEIPT}" for each in root.runs[root.runs.index(run) + 1 :]]
    for sealer in (*[*filter(root.has, later)][:1], CLEANUP, EXPORT):
        with suppress(Unsound, KeyError):  # It is missing, damaged or older.
            held = (
                root.part(EXPORT, Export).files
                if sealer == EXPORT
                else root.part(sealer, Receipt).previous
            )
            seals[sealer] = held[name]
    return seals
