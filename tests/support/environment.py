"""The environment of every test, so that none depends on that of whoever starts them."""

import os
import re

# Where programs, libraries and caches are, and what the test runner itself is told.
_KEPT = re.compile(
    r"PATH|HOME|USER|LOGNAME|TMPDIR|XDG_CACHE_HOME|NUMBA_CACHE_DIR"
    r"|(DY)?LD_LIBRARY_PATH|(PYTEST|TIPOC_TEST)_\w+"
)
# The tests that are pointed at a real cluster need its secrets.
_FOR_A_REAL_CLUSTER = re.compile(r"TIPOC_DB_PASSWORD|AWS_\w+")
_FIXED = {
    "LANG": "C.UTF-8",
    "OPENBLAS_NUM_THREADS": "1",  # numpy's threads would only spin.
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
}


def isolated(environment):
    is_real = environment.get("TIPOC_TEST_TIDB")
    kept = {
        name: value
        for name, value in environment.items()
        if _KEPT.fullmatch(name) or (is_real and _FOR_A_REAL_CLUSTER.fullmatch(name))
    }
    return kept | _FIXED
