"""A run's receipt says what its manifest and its readings say. This needs none of its seconds."""

from collections.abc import Iterator

from coordinator.evidence.codec import document_of
from coordinator.evidence.receipt import MANIFEST, READINGS, RUN_RECEIPT
from coordinator.evidence.run import FirstWindow, Readings, RunManifest
from coordinator.evidence.side_files import HISTOGRAMS
from coordinator.evidence.upgrade import SECOND_RELEASE_RULES
from coordinator.guard.checks import require, require_same
from coordinator.guard.reading.root import Root


def require_as_recorded(root: Root, run: str) -> None:
    receipt = root.receipt(run)
    if not receipt.start:  # It ended before it had a manifest, and has no figures.
        return
    header, plan = receipt.header, root.part(f"{run}/{MANIFEST}", RunManifest)
    if plan.rules is None:  # Made before 0.3.0, and so without readings.
        if root.has(f"{run}/{HISTOGRAMS}") or receipt.rules > SECOND_RELEASE_RULES:
            require_same(
                "The number of its rules", receipt.rules, SECOND_RELEASE_RULES, "its files"
            )
        return
    require_same("The number of its rules", receipt.rules, plan.rules, "its manifest")
    name = f"{run}/{READINGS}"
    # A kill or a full disk leaves none, and such a run counts for nothing.
    if header.is_unfinished or not (root.has(name) or receipt.stands):
        return
    stated, recorded = document_of(Readings.of(receipt)), document_of(root.part(name, Readings))
    for path, given, found in differences("", stated, recorded):
        require_same(path.removeprefix("."), given, found, READINGS)
    if receipt.first_window:
        first = receipt.windows[0].result
        require(
            receipt.first_window == FirstWindow(first.server, first.topology, first.workers),
            f"The server, topology and workers of {RUN_RECEIPT} are not its first window's.",
        )


def differences(path: str, a: object, b: object) -> Iterator[tuple[str, object, object]]:
    if a == b:
        return
    if isinstance(a, dict) and isinstance(b, dict):
        for key in a | b:
            yield from differences(f"{path}.{key}", a.get(key, "absent"), b.get(key, "absent"))
    elif isinstance(a, list) and isinstance(b, list):
        yield f"The number of {path.removeprefix('.')}", len(a), len(b)
        for place, pair in enumerate(zip(a, b, strict=False)):
            yield from differences(f"{path}[{place}]", *pair)
    else:
        yield path, a, b
