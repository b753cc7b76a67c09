"""From a token to its request. Workload profiles act here and nowhere else."""

from worker.emulators.lineage.lineage import Lineage

__all__ = ["Lineage"]
