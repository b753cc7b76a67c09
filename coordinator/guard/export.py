"""No file of an export has changed since it was packed."""

from coordinator.evidence.export import EXPORT, Export
from coordinator.guard.checks import require
from coordinator.guard.root import Root


def unchanged(root: Root) -> str:
    """In an export, every file has the hash that export.json holds."""
    export = root.part(EXPORT, Export)
    root.require_ours(EXPORT, export.attempt_id)
    for name, sha256 in export.files.items():
        require(root.sha256(name) == sha256, f"{name} is not the file that {EXPORT} sealed.")
    unsealed = [name for name in root.headers() if name not in export.files]
    require(not unsealed, f"{EXPORT} does not hold the hash of {', '.join(unsealed[:3])}.")
    return f"All {len(export.files)} files, with the reports, are as they were packed."
