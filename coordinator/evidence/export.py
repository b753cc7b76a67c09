"""export.json: the last link in the chain of an exported attempt."""

from attrs import frozen

from coordinator.evidence.receipt import Owner
from coordinator.evidence.values import Sha256

EXPORT = "export.json"


@frozen
class Export(Owner):
    """It also seals what no receipt does: the reports, and a killed run's side files."""

    run: str  # The last that was packed, such as runs/0003.
    files: dict[str, Sha256]  # Every other file in the export.
