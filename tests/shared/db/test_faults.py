import pytest

from shared.db.dialects.mysql.faults import db_error
from shared.db.errors import Fault

SWITCH = "All queries have been blocked while function 'group_replication_set_as_primary()' is"


@pytest.mark.parametrize(
    ("number", "words", "fault"),
    [
        (4094, SWITCH, Fault.UNAVAILABLE),
        (
            3100,
            "Error on observer while running replication hook 'before_commit'.",
            Fault.UNAVAILABLE,
        ),
        (3796, "The option group_replication_consistency cannot be used", Fault.UNAVAILABLE),
        (3032, "The server is currently in offline mode", Fault.UNAVAILABLE),
        (3989, "Schema 'tpce' is in read only mode.", Fault.READ_ONLY),
        (1290, "The server is running with the --super-read-only option", Fault.READ_ONLY),
        (1290, "The server is running with the NO_ENGINE_SUBSTITUTION option", Fault.REJECTED),
        (1180, "wsrep_max_ws_rows exceeded", Fault.TOO_LARGE),
        (1180, "Got error 6 during COMMIT", Fault.UNEXPLAINED),
        (
            8254,
            "Quarantined and interrupted because of being in runaway watch list",
            Fault.THROTTLED,
        ),
        (9006, "GC life time is shorter than transaction duration", Fault.INTERRUPTED),
        # MySQL and MariaDB give these numbers to different errors.
        (4094, "Could not obtain a value", Fault.REJECTED),
        (4151, "Access denied, this account is locked", Fault.BARRED),
        (4151, "Unexpected end of input found", Fault.REJECTED),
    ],
)
def test_each_error_has_its_class(number, words, fault):
    assert db_error(number, words).fault is fault
