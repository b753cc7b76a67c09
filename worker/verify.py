"""A verification lease: read some stored objects back, and report what they hold."""

from shared.object_store import open_store
from shared.protocol.tasks import Advance
from shared.protocol.verification import VerificationResult, VerificationTask, read_back


def verify(task: VerificationTask, advance: Advance) -> VerificationResult:
    return read_back(open_store(task.store), task.objects, advance)
