"""The receipts are one attempt's, none is missing, and none has changed since a later one."""

from coordinator.attempt import MANIFEST
from coordinator.guard.checks import Document, require, require_same
from coordinator.guard.root import CLEANUP, PREPARE, Root, claims_pass, is_unfinished
from coordinator.run.world_state import TRADE_IDS_FOR_A_WINDOW
from shared.world.trades import loaded_trade_id

_WORLD_STATE = "world-state.json"


def receipts(root: Root) -> str:
    found = root.receipts()
    require(claims_pass(root.manifest), "init did not pass.")
    require(PREPARE in found, f"{PREPARE} is missing.")
    for name, receipt in found.items():
        root.require_ours(name, receipt)
        require_same(f"The name in {name}", receipt["name"], root.manifest["name"], MANIFEST)
        require(
            (receipt["status"] == "pass") != bool(receipt["failures"]),
            f"{name} has status {receipt['status']} and {len(receipt['failures'])} failures.",
        )
    for run in root.runs:
        # A run writes a receipt ahead of its first window, so only one killed sooner has none.
        began = root.has(f"{run}/intervals.csv") or _first_trade_ids(root, run)
        name = f"{run}/receipt.json"
        require(name in found or not began, f"{name} is missing, though the run had begun.")
    return f"{len(found)} receipts fit the schema and belong to this attempt."


def hashes(root: Root) -> str:
    found, count = root.receipts(), 0
    for place, (name, receipt) in enumerate(found.items()):
        sealed = receipt["previous"] | ({} if is_unfinished(receipt) else receipt["files"])
        for other, sha256 in sealed.items():
            require(root.has(other), f"{other} is missing, and {name} holds its hash.")
            require(root.sha256(other) == sha256, f"{other} is not the file that {name} sealed.")
        earlier = list(found)[:place]
        if name == CLEANUP:  # Runs may follow it.
            last = max((n for n, each in enumerate(earlier) if each in sealed), default=0)
            earlier = earlier[: last + 1]
        unsealed = [each for each in (*earlier, *_side_files(root, name)) if each not in sealed]
        require(not unsealed, f"{name} does not hold the hash of {', '.join(unsealed[:3])}.")
        count += len(sealed)
    return f"{count} hashes match, from {MANIFEST} to {list(found)[-1]}."


def _side_files(root: Root, name: str) -> list[str]:
    """Those that the guard goes by."""
    if name == PREPARE and claims_pass(root.prepare):
        return [root.prepare["source"]["objects_file"]]
    run = name.removesuffix("/receipt.json")
    if run == name or is_unfinished(root.receipt(run)):
        return []
    files = (f"{run}/{file}" for file in (MANIFEST, "events.jsonl", "intervals.csv"))
    return [file for file in files if root.has(file)]


def no_run_hidden(root: Root) -> str:
    """Each window takes the next block of trade ids, so one that was taken away leaves a gap."""
    seen = in_doubt = 0
    for number, run in enumerate(root.runs, 1):
        require(run == f"runs/{number:04}", f"runs/{number:04} is missing, and {run} is there.")
        for first_trade_id in _first_trade_ids(root, run):
            before = windows_before(root.manifest["world"], first_trade_id)
            require(
                seen <= before <= seen + in_doubt,
                f"By its trade ids, a window of {run} followed {before} others. "
                f"The journals show {seen}.",
            )
            seen, in_doubt = before + 1, 0
        in_doubt += _may_have_taken_another(root, run)
    if root.has(_WORLD_STATE):
        taken = root.document(_WORLD_STATE, "world_state")["windows"]
        require(
            seen <= taken <= seen + in_doubt,
            f"{_WORLD_STATE} counts {taken} windows. The journals show {seen}.",
        )
    return f"{len(root.runs)} run(s) and {seen} window(s) follow each other without a gap."


def _may_have_taken_another(root: Root, run: str) -> bool:
    """A run that was cut short may have taken a block, and not lived to journal it."""
    if not root.has(f"{run}/receipt.json") or claims_pass(root.receipt(run)):
        return False
    return root.receipt(run).get("mode") != "fixed" or not _first_trade_ids(root, run)


def windows_before(world: Document, first_trade_id: int) -> int:
    loaded = loaded_trade_id(world["loaded_trades"] - 1) // TRADE_IDS_FOR_A_WINDOW
    return first_trade_id // TRADE_IDS_FOR_A_WINDOW - loaded - 1


def _first_trade_ids(root: Root, run: str) -> list[int]:
    if not root.has(f"{run}/events.jsonl"):
        return []
    return [window.opened["first_trade_id"] for window in root.journal(run).replay.windows]
